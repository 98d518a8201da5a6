#include "feedback/pool.h"

#include "base/string_set.h"
#include "feedback/input.h"

#include <pthread.h>
#include <string.h>

/* The lock guards all but `work`. */
struct runner_pool {
    const struct pool_work *work;
    pthread_mutex_t lock;
    uint32_t started;
    struct string_set notices;
    struct error *error;
    bool failed;
};

static void fail(struct runner_pool *pool, const struct error *error)
{
    if (!pool->failed)
        *pool->error = *error;
    pool->failed = true;
}

static void note_mapping(void *context, const struct target_mapping *mapping)
{
    struct runner_pool *pool = context;
    struct error error;

    pthread_mutex_lock(&pool->lock);
    if (!pool->failed && !pool->work->mapped(pool->work->context, mapping, &error))
        fail(pool, &error);
    pthread_mutex_unlock(&pool->lock);
}

static void note_code(void *context, struct target_code *code)
{
    struct runner_pool *pool = context;
    struct error error;

    pthread_mutex_lock(&pool->lock);
    if (!pool->failed && pool->work->generated &&
        !pool->work->generated(pool->work->context, code, &error))
        fail(pool, &error);
    pthread_mutex_unlock(&pool->lock);
}

static void pass_on_notices(struct runner_pool *pool, struct runner *runner)
{
    for (const char *text; (text = runner_next_notice(runner));) {
        uint32_t known = pool->notices.strings.count;
        if (string_set_add(&pool->notices, text) >= known)
            pool->work->notice(pool->work->context, text);
    }
}

/* Call it under the lock, which it gives up while the input runs. */
static bool run_next(struct runner_pool *pool, struct runner *runner, input_buffer *buffer,
                     struct error *error)
{
    const struct pool_work *work = pool->work;
    uint32_t index = pool->started++;
    const char *path = work->path(work->context, index);
    struct target_input input;
    struct runner_outcome outcome;

    if (work->checks_heap && !work->runner.target.heap_check)
        runner_set_heap_check(runner, work->checks_heap(work->context, index) ? HEAP_CHECK_ALL
                                                                              : HEAP_CHECK_OFF);
    pthread_mutex_unlock(&pool->lock);
    bool readable = input_read_file(path, buffer, &input, error);
    bool ran = readable && runner_run(runner, &input, NULL, NULL, &outcome, error);
    pthread_mutex_lock(&pool->lock);

    pass_on_notices(pool, runner);
    if (!readable)
        work->skipped(work->context, index, error->text);
    return !readable || pool->failed ||
           (ran && work->ran(work->context, index, runner, &outcome, error));
}

static void *run_job(void *context)
{
    struct runner_pool *pool = context;
    struct runner_options options = pool->work->runner;
    input_buffer buffer = {0};
    struct error error;

    options.target.jobs = pool->work->jobs;
    options.observer =
        (struct target_sink){.context = pool, .mapping = note_mapping, .code = note_code};
    struct runner *runner = runner_open(&options, &error);
    bool fine = runner != NULL;

    pthread_mutex_lock(&pool->lock);
    while (fine && !pool->failed && pool->started < pool->work->count)
        fine = run_next(pool, runner, &buffer, &error);
    if (!fine)
        fail(pool, &error);
    pthread_mutex_unlock(&pool->lock);

    runner_close(runner);
    ARRAY_FREE(buffer);
    return NULL;
}

bool pool_run(const struct pool_work *work, struct error *error)
{
    struct runner_pool pool = {.work = work, .lock = PTHREAD_MUTEX_INITIALIZER, .error = error};
    unsigned wanted = work->jobs < work->count ? work->jobs : work->count, running = 0;
    pthread_t *threads = calloc(wanted + 1, sizeof *threads);

    if (!threads)
        return error_no_memory(error);
    pthread_mutex_lock(&pool.lock);
    while (running < wanted && pthread_create(&threads[running], NULL, run_job, &pool) == 0)
        running++;
    if (running < wanted)
        pool.failed = !error_set(error, "cannot start %u jobs; lower -j", wanted);
    pthread_mutex_unlock(&pool.lock);
    while (running)
        pthread_join(threads[--running], NULL);
    free(threads);
    string_set_free(&pool.notices);
    return !pool.failed;
}
