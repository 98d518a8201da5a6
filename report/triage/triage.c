#include "report/triage/triage.h"

#include "base/whole_file.h"
#include "report/triage/minimize.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

struct job {
    struct crew *crew;
    pthread_t thread;
    struct examiner *examiner;
    input_buffer buffer;
    struct error error;
};

/* The jobs take one item after another. The lock guards this and the triage. */
struct crew {
    struct triage *triage;
    pthread_mutex_t lock;
    struct job *jobs;
    struct string_set notices;
    struct index buckets_by_id;
    struct error *error;
    bool has_failed;

    bool (*work)(struct job *job, uint32_t item); /* called without the lock */
    const char *unit;
    uint32_t started, done, total;
};

static void tell(struct crew *crew, const char *text)
{
    uint32_t known = crew->notices.strings.count;

    if (text && string_set_add(&crew->notices, text) >= known)
        crew->triage->notice(crew->triage->context, text);
}

static void *run_job(void *context)
{
    struct job *job = context;
    struct crew *crew = job->crew;
    struct triage *triage = crew->triage;

    if (!job->examiner)
        job->examiner = examiner_open(&triage->target, &triage->files, &job->error);
    bool fine = job->examiner != NULL;
    pthread_mutex_lock(&crew->lock);
    while (fine && !crew->has_failed && crew->started < crew->total) {
        uint32_t item = crew->started++;
        pthread_mutex_unlock(&crew->lock);
        fine = crew->work(job, item);
        pthread_mutex_lock(&crew->lock);
        for (const char *text; (text = runner_next_notice(examiner_runner(job->examiner)));)
            tell(crew, text);
        triage->progress(triage->context, crew->unit, ++crew->done, crew->total);
    }
    if (!fine && !crew->has_failed)
        *crew->error = job->error;
    crew->has_failed |= !fine;
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static bool work_through(struct crew *crew, bool (*work)(struct job *, uint32_t), const char *unit,
                         uint32_t total)
{
    unsigned wanted = total < crew->triage->jobs ? total : crew->triage->jobs, running = 0;

    crew->work = work;
    crew->unit = unit;
    crew->total = total;
    crew->started = crew->done = 0;
    for (; running < wanted; running++) {
        crew->jobs[running].crew = crew;
        if (pthread_create(&crew->jobs[running].thread, NULL, run_job, &crew->jobs[running]) != 0)
            break;
    }
    for (unsigned i = 0; i < running; i++)
        pthread_join(crew->jobs[i].thread, NULL);
    return !crew->has_failed &&
           (running || !wanted || error_set(crew->error, "cannot start a job"));
}

static int compare_kinds(enum bug_kind a, enum bug_kind b)
{
    enum severity first = kind_facts(a)->severity, second = kind_facts(b)->severity;

    return first != second ? COMPARE(second, first) : COMPARE(a, b);
}

/* By nothing that depends on the inputs' names or order. */
static bool is_better_example(const struct bucket *one, const struct bucket *other)
{
    int order = compare_kinds(one->account.kind, other->account.kind);

    if (!order)
        order = COMPARE(one->example_size, other->example_size);
    if (!order)
        order = COMPARE(one->example_hash, other->example_hash);
    return order ? order < 0 : one->example < other->example;
}

/* Takes what it needs of the account, which the caller then frees. */
static bool add_to_bucket(struct crew *crew, struct bucket *found)
{
    struct triage *triage = crew->triage;
    uint32_t hash = (uint32_t)found->account.id, number, input = found->example;
    struct index_search search = index_search(&crew->buckets_by_id, hash);

    while ((number = index_next(&search)) &&
           triage->buckets.items[number - 1].account.id != found->account.id)
        continue;
    if (!number) {
        struct bucket empty = {.account = {.kind = BUG_NONE, .id = found->account.id}};
        if (!ARRAY_PUSH(triage->buckets, empty) ||
            !index_add(&crew->buckets_by_id, hash, number = triage->buckets.count))
            return false;
    }
    struct bucket *bucket = &triage->buckets.items[number - 1];
    if (is_better_example(found, bucket)) {
        struct account worse = bucket->account;
        found->inputs = bucket->inputs;
        *bucket = *found;
        found->account = worse;
    }
    return ARRAY_PUSH(bucket->inputs, input);
}

static bool read_input(struct job *job, uint32_t index, struct target_input *input)
{
    const char *path = job->crew->triage->inputs.items[index].path;

    if (input_read_file(path, &job->buffer, input, &job->error))
        return true;
    char *text = text_format("skipping %s: %s", path, job->error.text);
    pthread_mutex_lock(&job->crew->lock);
    tell(job->crew, text);
    pthread_mutex_unlock(&job->crew->lock);
    free(text);
    return false;
}

static bool sort_input(struct job *job, uint32_t index)
{
    struct triage_input *file = &job->crew->triage->inputs.items[index];
    struct target_input input;

    if (!read_input(job, index, &input))
        return true;
    struct bucket found = {.example = index,
                           .example_size = input.size,
                           .example_hash = XXH3_64bits(input.data, input.size)};
    bool fine = examiner_run(job->examiner, &input, file->timeout_ms, &found.account, &job->error);
    file->outcome = found.account.kind == BUG_NONE ? TRIAGE_HARMLESS : TRIAGE_IN_BUCKET;
    pthread_mutex_lock(&job->crew->lock);
    fine = fine && (file->outcome == TRIAGE_HARMLESS || add_to_bucket(job->crew, &found) ||
                    error_no_memory(&job->error));
    pthread_mutex_unlock(&job->crew->lock);
    account_free(&found.account);
    return fine;
}

static bool write_minimal(struct job *job, struct bucket *bucket)
{
    const struct triage *triage = job->crew->triage;
    const char *extension = triage->target.input_extension;
    struct whole_file file = {0};

    bucket->minimal_size = job->buffer.count;
    bucket->minimal =
        text_format("%s/%016" PRIx64 "%s%s", triage->minimal_folder, bucket->account.id,
                    extension ? "." : "", extension ? extension : "");
    if (!bucket->minimal)
        return error_no_memory(&job->error);
    bool fine =
        whole_file_open(&file, bucket->minimal) &&
        (!job->buffer.count || fwrite(job->buffer.items, job->buffer.count, 1, file.stream)) &&
        whole_file_commit(&file);
    if (!fine)
        error_set(&job->error, "cannot write %s: %s", bucket->minimal, strerror(errno));
    whole_file_discard(&file);
    return fine;
}

static bool study_bucket(struct job *job, uint32_t index)
{
    struct triage *triage = job->crew->triage;
    struct bucket *bucket = &triage->buckets.items[index];
    const struct triage_input *example = &triage->inputs.items[bucket->example];
    struct target_input input;
    bool is_minimal;

    bucket->command = repeat_command(&triage->target, &triage->surroundings,
                                     runner_target(examiner_runner(job->examiner)),
                                     &bucket->account, example->path);
    if (!read_input(job, bucket->example, &input))
        return true;
    examiner_run_alone(job->examiner, &input, example->timeout_ms, &bucket->account);
    if (!triage->minimal_folder)
        return true;
    job->buffer.count = (uint32_t)input.size;
    if (!minimize(job->examiner, &bucket->account, example->timeout_ms, &job->buffer, &is_minimal,
                  &job->error))
        return false;
    bucket->may_be_smaller = !is_minimal;
    return write_minimal(job, bucket);
}

static int compare_buckets(const void *left, const void *right)
{
    const struct account *a = &((const struct bucket *)left)->account,
                         *b = &((const struct bucket *)right)->account;

    return a->kind != b->kind ? compare_kinds(a->kind, b->kind) : COMPARE(a->id, b->id);
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static bool make_minimal_folder(const struct triage *triage, struct error *error)
{
    const char *folder = triage->minimal_folder;

    return !folder || !triage->buckets.count || mkdir(folder, 0777) == 0 || errno == EEXIST ||
           error_set(error, "cannot make the folder %s: %s; --minimize=DIR names another", folder,
                     strerror(errno));
}

bool triage_run(struct triage *triage, struct error *error)
{
    struct crew crew = {.triage = triage,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .jobs = calloc(triage->jobs, sizeof *crew.jobs),
                        .error = error};

    if (!crew.jobs)
        return error_no_memory(error);
    triage->target.jobs = triage->jobs;
    triage->target.pass_input = true;
    bool fine = work_through(&crew, sort_input, "inputs", triage->inputs.count);
    SORT(triage->buckets, compare_buckets);
    for (uint32_t i = 0; i < triage->buckets.count; i++)
        SORT(triage->buckets.items[i].inputs, compare_numbers);
    fine = fine && make_minimal_folder(triage, error) &&
           work_through(&crew, study_bucket, "bugs", triage->buckets.count);

    for (unsigned i = 0; i < triage->jobs; i++) {
        examiner_close(crew.jobs[i].examiner);
        ARRAY_FREE(crew.jobs[i].buffer);
    }
    free(crew.jobs);
    string_set_free(&crew.notices);
    index_free(&crew.buckets_by_id);
    return fine;
}

void triage_free(struct triage *triage)
{
    for (uint32_t i = 0; i < triage->buckets.count; i++) {
        struct bucket *bucket = &triage->buckets.items[i];
        account_free(&bucket->account);
        ARRAY_FREE(bucket->inputs);
        free(bucket->command);
        free(bucket->minimal);
    }
    ARRAY_FREE(triage->buckets);
    ARRAY_FREE(triage->inputs);
    code_files_free(&triage->files);
}
