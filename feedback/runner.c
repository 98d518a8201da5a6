#include "feedback/runner.h"

#include "base/array.h"
#include "base/clock.h"
#include "feedback/hash_set.h"
#include "feedback/input.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <xxhash.h>

/* Runs that no fuzzer times (warming, repeating, confirming) get at least this long. A fresh
 * process under the emulator is many times slower than a warm one. */
#define OWN_LIMIT_MS 1000
#define OWN_LIMIT_FACTOR 4

/* Bounds what one stall of the machine can add to every later hang. */
#define MAX_COLD_MS 500
#define MAX_USUAL_MS 1000

/* The usual time of a run is an average over about this many. */
#define USUAL_RUNS 16

struct runner {
    struct target_coverage coverage; /* first, as it is the sink's context */
    struct target_sink decoding;
    struct runner_options options;
    struct target *target;
    struct edge_map *edges;
    ARRAY(char *) modules;
    struct hash_set confirmed_crashes, lasting_errors;
    struct runner_counters counters;
    struct input_backup backup;
    uint64_t cold_ms;  /* the most that a new worker's first run took beyond its second */
    uint64_t usual_ns; /* of the recent runs that ended by themselves */
};

static void begin_run(void *context)
{
    struct runner *runner = context;

    runner->decoding.begin(context);
    runner->options.observer.begin(runner->options.observer.context);
}

static bool take_trace(void *context, const struct target_stream *stream, const void *bytes,
                       size_t size)
{
    struct runner *runner = context;

    return runner->decoding.trace(context, stream, bytes, size) &&
           runner->options.observer.trace(runner->options.observer.context, stream, bytes, size);
}

static void take_gap(void *context, const struct target_stream *stream)
{
    struct runner *runner = context;

    runner->decoding.gap(context, stream);
    runner->options.observer.gap(runner->options.observer.context, stream);
}

static void note_module(void *context, const struct target_mapping *mapping)
{
    struct runner *runner = context;

    if (!mapping->traced || mapping->path[0] != '/')
        return;
    for (size_t i = 0; i < runner->modules.count; i++)
        if (strcmp(runner->modules.items[i], mapping->path) == 0)
            return;
    char *path = ARRAY_RESERVE(runner->modules, 1) ? strdup(mapping->path) : NULL;
    if (path)
        runner->modules.items[runner->modules.count++] = path;
}

static struct target_sink make_sink(struct runner *runner)
{
    struct target_sink sink = runner->decoding = target_coverage_sink(&runner->coverage);

    sink.mapping = note_module;
    if (runner->options.observer.trace) {
        sink.begin = begin_run;
        sink.trace = take_trace;
        sink.gap = take_gap;
    }
    return sink;
}

static void print_notices(struct runner *runner)
{
    for (const char *notice; (notice = target_next_notice(runner->target));)
        warnx("%s", notice);
}

static void put_own_module_first(struct runner *runner)
{
    char **paths = runner->modules.items;

    for (size_t i = 1; i < runner->modules.count; i++) {
        if (strcmp(paths[i], target_info(runner->target)->path) == 0) {
            char *own = paths[i];
            paths[i] = paths[0];
            paths[0] = own;
        }
    }
}

struct runner *runner_open(const struct runner_options *options, struct error *error)
{
    struct runner *runner = calloc(1, sizeof *runner);

    if (!runner || !(runner->edges = edge_map_new(options->map_size))) {
        snprintf(error->text, sizeof error->text, "out of memory");
        free(runner);
        return NULL;
    }
    runner->options = *options;
    runner->coverage = (struct target_coverage){
        .cache_size = options->cache_size, .slot = edge_map_slot, .slot_context = runner->edges};

    struct target_sink sink = make_sink(runner);
    runner->target = target_open(&runner->options.target, &sink, error);
    if (!runner->target) {
        runner_close(runner);
        return NULL;
    }
    put_own_module_first(runner);
    print_notices(runner);
    return runner;
}

void runner_close(struct runner *runner)
{
    if (!runner)
        return;
    ptedge_coverage_free(runner->coverage.decoder);
    target_close(runner->target);
    edge_map_free(runner->edges);
    for (size_t i = 0; i < runner->modules.count; i++)
        free(runner->modules.items[i]);
    ARRAY_FREE(runner->modules);
    hash_set_clear(&runner->confirmed_crashes);
    hash_set_clear(&runner->lasting_errors);
    input_backup_free(&runner->backup);
    free(runner);
}

/* One input on its way through the runner. */
struct job {
    const struct target_input *input;
    uint8_t *map;
    struct target_result result;
    struct error *error;
    uint64_t first_run_ms;
};

static void set_own_limit(struct runner *runner, const struct job *job)
{
    uint64_t limit =
        OWN_LIMIT_MS + runner->options.target.timeout_ms + OWN_LIMIT_FACTOR * job->first_run_ms;

    target_set_timeout(runner->target, limit < INT32_MAX ? (unsigned)limit : INT32_MAX);
}

static void note_cold_time(struct runner *runner, const struct job *job, uint64_t warming_ms)
{
    if (!job->result.timed_out && warming_ms > job->first_run_ms + runner->cold_ms)
        runner->cold_ms = MIN(warming_ms - job->first_run_ms, MAX_COLD_MS);
}

static void note_usual_time(struct runner *runner, const struct job *job, uint64_t run_ns)
{
    uint64_t earlier = runner->usual_ns ? runner->usual_ns : run_ns;

    if (!job->result.timed_out)
        runner->usual_ns = (earlier * (USUAL_RUNS - 1) + run_ns) / USUAL_RUNS;
}

/* Once a fuzzer's clock runs nothing stops it, so it would time a repeat of the run as well. */
static uint64_t slack_ms(const struct runner *runner)
{
    return runner->cold_ms + 2 * MIN(runner->usual_ns / NS_PER_MS, MAX_USUAL_MS);
}

/* Returns the pid that will run the input, or -1. */
static pid_t warm_up(struct runner *runner, struct job *job)
{
    const struct target_counters *counters = &target_info(runner->target)->counters;
    uint64_t earlier_workers = counters->workers;
    pid_t pid = target_prepare(runner->target, job->input, job->error);

    return pid < 0 || counters->workers == earlier_workers ||
                   input_backup_restore(&runner->backup, job->error)
               ? pid
               : -1;
}

static bool run_first(struct runner *runner, struct job *job, const struct runner_clock *clock)
{
    uint64_t warming_start = monotonic_ns();
    pid_t pid = 0;

    set_own_limit(runner, job);
    input_backup_save(&runner->backup, runner->options.input_file);
    if (runner->options.warm_up && (pid = warm_up(runner, job)) < 0)
        return false;
    target_set_timeout(runner->target, clock ? 0 : runner->options.target.timeout_ms);

    uint64_t start = monotonic_ns();
    if (clock)
        clock->start(clock->context, pid, slack_ms(runner));
    bool ran = target_run(runner->target, job->input, &job->result, job->error);
    if (clock && clock->stop(clock->context, job->result.status))
        job->result.timed_out = true;
    uint64_t run_ns = monotonic_ns() - start;
    job->first_run_ms = run_ns / NS_PER_MS;
    note_usual_time(runner, job, run_ns);
    note_cold_time(runner, job, (start - warming_start) / NS_PER_MS);
    return ran;
}

static bool run_again(struct runner *runner, struct job *job)
{
    set_own_limit(runner, job);
    return input_backup_restore(&runner->backup, job->error) &&
           target_run(runner->target, job->input, &job->result, job->error);
}

static bool lost_trace(struct runner *runner, const struct job *job)
{
    const struct ptedge_summary *summary = ptedge_coverage_summary(runner->coverage.decoder);

    return job->result.lost || summary->overflows || summary->gaps;
}

/* A hash of the last run's first decoding error, or 0 if it had none. */
static uint64_t error_hash(struct runner *runner)
{
    const struct ptedge_summary *summary = ptedge_coverage_summary(runner->coverage.decoder);
    const struct ptedge_error *error = &summary->first_error;

    return summary->errors
               ? XXH3_64bits_withSeed(&error->address, sizeof error->address, error->status) | 1
               : 0;
}

/* An error that comes twice comes from the program, as when it rewrites its code. The map is then
 * the same each time, and the best that there is. */
static void accept_error(struct runner *runner, uint64_t hash)
{
    const struct ptedge_error *error =
        &ptedge_coverage_summary(runner->coverage.decoder)->first_error;

    if (hash_set_add(&runner->lasting_errors, hash) && runner->lasting_errors.count == 1)
        warnx("maps lack part of some runs: %s at 0x%" PRIx64, ptedge_status_text(error->status),
              error->address);
}

/* Repeats the run until its trace is whole, or the attempts are used up. A hang is left as it is:
 * its trace is cut at some random point anyway. */
static bool complete_trace(struct runner *runner, struct job *job, bool *incomplete)
{
    uint64_t earlier_error = 0;

    for (unsigned attempt = 1;; attempt++) {
        bool lost = lost_trace(runner, job);
        uint64_t error = lost ? 0 : error_hash(runner);

        runner->counters.overflows += lost;
        runner->counters.decode_errors += error != 0;
        if (error && error == earlier_error)
            accept_error(runner, error);
        *incomplete = lost || (error && !hash_set_has(&runner->lasting_errors, error));
        if (!*incomplete || job->result.timed_out || attempt == RUNNER_ATTEMPTS)
            return true;
        earlier_error = error;
        runner->counters.repeats++;
        if (!run_again(runner, job))
            return false;
    }
}

static bool crashed(const struct runner *runner, const struct target_result *result)
{
    int exit_code = runner->options.crash_exit_code;

    return !result->timed_out &&
           (WIFSIGNALED(result->status) || (exit_code && WEXITSTATUS(result->status) == exit_code));
}

static bool fill_map(struct runner *runner, struct job *job, struct runner_outcome *outcome)
{
    if (!complete_trace(runner, job, &outcome->incomplete))
        return false;

    uint64_t start = monotonic_ns();
    /* Part of a map still tells crashes and hangs apart. */
    if (!outcome->incomplete || job->result.timed_out || crashed(runner, &job->result))
        ptedge_coverage_fill(runner->coverage.decoder, job->map);
    runner->counters.fill_ns += monotonic_ns() - start;
    return true;
}

static bool confirm_crash(struct runner *runner, struct job *job, struct runner_outcome *outcome)
{
    size_t map_size = runner->options.map_size;
    uint64_t crash = XXH3_64bits_withSeed(job->map, map_size, (uint64_t)job->result.status);

    /* The fuzzer keeps no second crash with the same map, so that needs no second proof. */
    if (hash_set_has(&runner->confirmed_crashes, crash))
        return true;
    target_retire_worker(runner->target);
    memset(job->map, 0, map_size);
    if (!run_again(runner, job) || !fill_map(runner, job, outcome))
        return false;

    if (crashed(runner, &job->result))
        hash_set_add(&runner->confirmed_crashes,
                     XXH3_64bits_withSeed(job->map, map_size, (uint64_t)job->result.status));
    else if (++runner->counters.unconfirmed == 1)
        warnx("a crash did not repeat in a fresh process, and is not reported: the target keeps "
              "state between runs, or is not deterministic");
    return true;
}

bool runner_run(struct runner *runner, const struct target_input *input,
                const struct runner_clock *clock, uint8_t *map, struct runner_outcome *outcome,
                struct error *error)
{
    struct job job = {.input = input, .map = map, .error = error};

    bool ran = run_first(runner, &job, clock) && fill_map(runner, &job, outcome);
    if (ran && !job.result.fresh && crashed(runner, &job.result))
        ran = confirm_crash(runner, &job, outcome);
    print_notices(runner);
    if (!ran)
        return false;

    map[MAP_FIXED_BYTE] = 1;
    outcome->status = job.result.status;
    outcome->timed_out = job.result.timed_out;
    outcome->crashed = crashed(runner, &job.result);
    runner->counters.inputs++;
    runner->counters.hangs += outcome->timed_out;
    runner->counters.crashes += outcome->crashed;
    if (outcome->incomplete && !outcome->timed_out && ++runner->counters.incomplete == 1)
        warnx("an input lost trace %d times running; such inputs give no coverage",
              RUNNER_ATTEMPTS);
    /* The fixed byte keeps the fuzzer from noticing this itself. */
    if (runner->counters.inputs == 1 && !outcome->incomplete && !edge_map_edges(runner->edges))
        warnx("the input reached no branch in traced code, so its map is empty; check --module, "
              "--exclude and --entry");
    return true;
}

void runner_set_timeout(struct runner *runner, unsigned timeout_ms)
{
    runner->options.target.timeout_ms = timeout_ms;
}

struct target *runner_target(struct runner *runner)
{
    return runner->target;
}

struct edge_map *runner_edges(struct runner *runner)
{
    return runner->edges;
}

const struct runner_counters *runner_counters(const struct runner *runner)
{
    return &runner->counters;
}

ptedge_coverage *runner_decoder(struct runner *runner)
{
    return runner->coverage.decoder;
}

const char *runner_module(const struct runner *runner, size_t index)
{
    /* In exec mode nothing is mapped before the first run. */
    if (!runner->modules.count && !index)
        return target_info(runner->target)->path;
    return index < runner->modules.count ? runner->modules.items[index] : NULL;
}
