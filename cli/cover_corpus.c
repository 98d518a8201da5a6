#include "cli/cover_corpus.h"

#include "cli/memory.h"
#include "cli/progress.h"
#include "cli/warning.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRIES_WHEN_TRACE_IS_LOST 3
#define LARGE_ALLOCATION (128 << 10)

/* What the jobs share. The lock guards all but the options. */
struct pool {
    const struct cover_options *options;
    pthread_mutex_t lock;
    struct report *report;
    struct progress progress;
    uint32_t started, finished;
    bool failed;
    ARRAY(char *) said;
};

struct contents {
    ARRAY(uint8_t) bytes;
};

struct job {
    struct target_coverage coverage; /* first, as it is the sink's context */
    struct pool *pool;
    pthread_t thread;
    struct target *target;
    ptedge_image *image;
    struct contents current;
    struct contents harmless; /* of the last input that neither crashed nor hung */
};

/* Every job meets the same trouble, but the user needs telling once. Call it under the lock. */
static void say_once(struct pool *pool, const char *text)
{
    for (uint32_t i = 0; i < pool->said.count; i++)
        if (strcmp(pool->said.items[i], text) == 0)
            return;
    PUSH(pool->said, allocated(strdup(text)));
    progress_erase(&pool->progress);
    warn_printable("%s", text);
}

static bool open_decoder(void *context, ptedge_image *image, const struct ptedge_config *config)
{
    struct job *job = context;
    job->image = image;
    return target_coverage_sink(&job->coverage).open(context, image, config);
}

/* A library that was loaded but never ran belongs in the report too. */
static void note_mapping(void *context, const struct target_mapping *mapping)
{
    struct job *job = context;
    const struct ptedge_module *module;
    if (!mapping->traced || ptedge_image_module(job->image, mapping->path, &module) != PTEDGE_OK)
        return;
    pthread_mutex_lock(&job->pool->lock);
    if (!report_add_module(job->pool->report, module, &(struct error){0}))
        out_of_memory();
    pthread_mutex_unlock(&job->pool->lock);
}

/* Returns what is wrong with the file, or NULL. */
static const char *read_input(struct job *job, const char *path)
{
    struct stat status;
    const char *fault = NULL;
    FILE *file = fopen(path, "re");
    if (!file)
        return strerror(errno);
    job->current.bytes.count = 0;
    if (fstat(fileno(file), &status) != 0 || (uint64_t)status.st_size > TARGET_MAX_INPUT) {
        fault = "it is larger than 256 MiB";
    } else if (!ARRAY_RESERVE(job->current.bytes, (size_t)status.st_size + 1)) {
        out_of_memory();
    } else {
        job->current.bytes.count =
            (uint32_t)fread(job->current.bytes.items, 1, (size_t)status.st_size, file);
        fault = ferror(file) ? strerror(errno) : NULL;
    }
    fclose(file);
    return fault;
}

static bool run_input(struct job *job, struct target_result *result, struct error *error)
{
    struct target_input input = {job->current.bytes.items, job->current.bytes.count};
    struct target_input warming = {job->harmless.bytes.items, job->harmless.bytes.count};
    /* Warming keeps a cold worker from timing out. A library's worker is never put back, though,
     * so there it would hide what only the first call runs. */
    bool warm = !job->pool->options->target.library;
    for (unsigned tries = 1;; tries++) {
        if ((warm && target_prepare(job->target, warming.data ? &warming : &input, error) < 0) ||
            !target_run(job->target, &input, result, error))
            return false;
        if (tries == TRIES_WHEN_TRACE_IS_LOST || result->timed_out ||
            !(result->lost || ptedge_coverage_summary(job->coverage.decoder)->overflows))
            return true;
    }
}

static void keep_as_harmless(struct job *job)
{
    struct contents spare = job->harmless;
    job->harmless = job->current;
    job->current = spare;
}

/* Call it under the lock, which it gives up while the input runs. */
static bool take_next_input(struct job *job, struct error *error)
{
    struct pool *pool = job->pool;
    uint32_t index = pool->started++;
    struct report_input *input = &pool->report->inputs.items[index];
    struct target_result result = {0};

    pthread_mutex_unlock(&pool->lock);
    const char *fault = read_input(job, input->path);
    bool ran = !fault && run_input(job, &result, error);
    pthread_mutex_lock(&pool->lock);

    if (fault) {
        input->outcome = OUTCOME_SKIPPED;
        progress_erase(&pool->progress);
        warn_printable("skipping %s: %s", input->path, fault);
    } else if (ran) {
        input->outcome = result.timed_out             ? OUTCOME_HUNG
                         : WIFSIGNALED(result.status) ? OUTCOME_CRASHED
                                                      : OUTCOME_EXITED;
        input->incomplete = result.lost;
        ran = report_add_run(pool->report, index, job->coverage.decoder, job->image, error);
        if (input->outcome == OUTCOME_EXITED)
            keep_as_harmless(job);
    }
    for (const char *notice; (notice = target_next_notice(job->target));)
        say_once(pool, notice);
    progress_update(&pool->progress, ++pool->finished);
    return fault || ran;
}

static void *run_job(void *context)
{
    struct job *job = context;
    struct pool *pool = job->pool;
    struct error error;
    struct target_sink sink = target_coverage_sink(&job->coverage);
    sink.open = open_decoder;
    sink.mapping = note_mapping;
    job->target = target_open(&pool->options->target, &sink, &error);

    pthread_mutex_lock(&pool->lock);
    bool fine = job->target != NULL;
    if (fine)
        pool->report->source = target_source_name(target_info(job->target)->source);
    while (fine && !pool->failed && pool->started < pool->report->inputs.count)
        fine = take_next_input(job, &error);
    if (!fine && !pool->failed) {
        progress_erase(&pool->progress);
        warnx("%s", error.text);
        pool->failed = true;
    }
    pthread_mutex_unlock(&pool->lock);

    ptedge_coverage_free(job->coverage.decoder);
    target_close(job->target);
    ARRAY_FREE(job->current.bytes);
    ARRAY_FREE(job->harmless.bytes);
    return NULL;
}

bool cover_run_corpus(const struct cover_options *options, struct report *report)
{
    struct pool pool = {.options = options,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .report = report,
                        .progress = progress_start("inputs", report->inputs.count)};
    unsigned count = options->jobs < report->inputs.count ? options->jobs : report->inputs.count;
    /* Left to adapt, malloc would keep the jobs' caches once freed, under the analysis. */
    mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION);
    struct job *jobs = zeroed(count, sizeof *jobs);
    for (unsigned i = 0; i < count; i++) {
        jobs[i] = (struct job){.coverage.cache_size = options->image.cache_size, .pool = &pool};
        if ((errno = pthread_create(&jobs[i].thread, NULL, run_job, &jobs[i])))
            err(EXIT_FAILURE, "cannot start %u jobs; lower -j", count);
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(jobs[i].thread, NULL);
    progress_erase(&pool.progress);
    free(jobs);
    while (pool.said.count)
        free(pool.said.items[--pool.said.count]);
    ARRAY_FREE(pool.said);
    return !pool.failed;
}
