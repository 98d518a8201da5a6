#include "feedback/runner.h"

#include "base/clock.h"
#include "base/string_set.h"
#include "feedback/heap_check.h"
#include "feedback/input.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

/* Runs that the user's limit does not fit, in a cold worker or to repeat another, may take several
 * times as long as any that has ended by itself. While nothing is known they get this long too. */
#define SLOWER_BY 4
#define PATIENCE_MS 10000
#define COLD_MARGIN_MS 100

/* A fuzzer's clock starts this much later, and more for a slow target. It is kept short, and does
 * not grow with the inputs: it lets slower ones into the queue, which then take most of the time.
 */
#define GRACE_MS 2
#define COLD_GRACE_MS 30
#define MAX_COLD_MS 500
#define MAX_USUAL_MS 1000

/* The usual time of a run is an average over about this many. */
#define USUAL_RUNS 16

/* The hardware is left after RUNNER_ATTEMPTS lost runs in a row, or if over one in nine are. */
#define WEIGHT_OF_LOSS 8

#define MOST_UNCONFIRMED_KEPT 1000

struct runner {
    struct target_coverage coverage; /* first, as it is the sink's context */
    struct target_sink sinks[2];
    struct runner_options options;
    struct target *target;
    struct edge_map *edges;
    struct heap_checker *heap;
    struct string_set modules, notices;
    uint32_t notices_told;
    struct index confirmed_crashes, unconfirmed_crashes, lasting_errors;
    struct runner_counters counters;
    struct input_backup backup;
    unsigned recent_losses; /* each weighs more than a whole run, which takes one off */

    /* Of the runs that ended by themselves. */
    uint64_t slowest_ms, slowest_cold_ms;
    uint64_t cold_ms;  /* what the first worker's first run took beyond its second */
    uint64_t usual_ns; /* of the recent ones */
    uint64_t least_usual_ns;
};

static __attribute__((format(printf, 2, 3))) void notice(struct runner *runner, const char *format,
                                                         ...)
{
    char text[PATH_MAX + 256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    string_set_add(&runner->notices, text);
}

const char *runner_next_notice(struct runner *runner)
{
    const char *text = target_next_notice(runner->target);

    return text || runner->notices_told == runner->notices.strings.count
               ? text
               : runner->notices.strings.items[runner->notices_told++];
}

static void note_module(void *context, const struct target_mapping *mapping)
{
    struct runner *runner = context;

    if (mapping->traced && mapping->path[0] == '/')
        string_set_add(&runner->modules, mapping->path);
}

struct runner *runner_open(const struct runner_options *options, struct error *error)
{
    struct runner *runner = calloc(1, sizeof *runner);

    if (!runner || !(runner->edges = edge_map_new(options->map_size))) {
        error_no_memory(error);
        free(runner);
        return NULL;
    }
    runner->options = *options;
    runner->coverage = (struct target_coverage){.cache_size = options->cache_size,
                                                .slot = options->map_size ? edge_map_slot : NULL,
                                                .slot_context = runner->edges};
    if (!options->observe_only) {
        runner->sinks[0] = target_coverage_sink(&runner->coverage);
        runner->sinks[0].mapping = note_module;
    }
    runner->sinks[1] = options->observer;

    struct target_sink sink = target_tee_sink(runner->sinks);
    runner->heap = heap_checker_new(&runner->options, &runner->counters, &runner->notices);
    if (runner->heap)
        runner->target = target_open(&runner->options.target, &sink, error);
    else
        error_no_memory(error);
    if (runner->target)
        return runner;
    runner_close(runner);
    return NULL;
}

void runner_close(struct runner *runner)
{
    if (!runner)
        return;
    heap_checker_free(runner->heap); /* first, as each target puts back what it found at -f */
    ptedge_coverage_free(runner->coverage.decoder);
    target_close(runner->target);
    edge_map_free(runner->edges);
    string_set_free(&runner->modules);
    string_set_free(&runner->notices);
    index_free(&runner->confirmed_crashes);
    index_free(&runner->unconfirmed_crashes);
    index_free(&runner->lasting_errors);
    input_backup_free(&runner->backup);
    free(runner);
}

/* One input on its way through the runner. */
struct trial {
    const struct target_input *input;
    uint8_t *map;
    struct runner_outcome *outcome;
    struct error *error;
    unsigned attempts;
};

static uint64_t duration_ms(const struct target_result *run)
{
    return run->duration_ns / NS_PER_MS;
}

/* We also kill a parent that outlasts its child's crash. */
static bool ended_by_itself(const struct target_result *run)
{
    return !run->timed_out && run->status != SIGKILL;
}

/* Once a fuzzer's clock runs nothing stops it, so it would time a repeat of the run as well. */
static uint64_t grace_ms(const struct runner *runner)
{
    return GRACE_MS + runner->cold_ms + 2 * MIN(runner->least_usual_ns / NS_PER_MS, MAX_USUAL_MS);
}

static bool attempt(struct runner *runner, struct trial *trial, uint64_t limit_ms,
                    const struct runner_clock *clock, pid_t pid)
{
    struct target_result *run = &trial->outcome->run;

    if (trial->attempts++ && !input_backup_restore(&runner->backup, trial->error))
        return false;
    target_set_timeout(runner->target, (unsigned)MIN(limit_ms, INT32_MAX));
    if (clock)
        clock->start(clock->context, pid, grace_ms(runner));
    bool ran = target_run(runner->target, trial->input, run, trial->error);
    if (clock && clock->stop(clock->context, run->status)) {
        run->timed_out = true;
        run->crash.kind = CRASH_NONE;
    }
    input_backup_tidy(&runner->backup);
    runner->counters.last_run_ns = run->duration_ns;
    if (ran && ended_by_itself(run)) {
        runner->slowest_ms = MAX(runner->slowest_ms, duration_ms(run));
        if (run->fresh)
            runner->slowest_cold_ms = MAX(runner->slowest_cold_ms, duration_ms(run) + 1);
    }
    return ran;
}

static bool run_again(struct runner *runner, struct trial *trial)
{
    return attempt(runner, trial,
                   runner->options.target.timeout_ms + PATIENCE_MS + SLOWER_BY * runner->slowest_ms,
                   NULL, 0);
}

/* An input that hangs is not waited for much longer than a cold run has needed. */
static bool run_cold(struct runner *runner, struct trial *trial)
{
    uint64_t extra_ms = runner->slowest_cold_ms
                            ? SLOWER_BY * runner->slowest_cold_ms + COLD_MARGIN_MS
                            : PATIENCE_MS;

    return attempt(runner, trial, runner->options.target.timeout_ms + extra_ms, NULL, 0);
}

/* Whether a cold worker's run will do. The fewer are made again, the less can depend on what the
 * first attempt left behind. */
static bool cold_run_counts(const struct runner *runner, const struct target_result *run,
                            const struct runner_clock *clock)
{
    uint64_t limit_ms =
        clock ? COLD_GRACE_MS + grace_ms(runner) : runner->options.target.timeout_ms;

    if (run->crash.kind)
        return true;
    if (run->timed_out) /* a fuzzer takes only its own kill for a hang */
        return !clock && limit_ms;
    if (target_info(runner->target)->mode == TARGET_MODE_LOOP)
        return !runner->options.map_size;
    return !limit_ms || duration_ms(run) < limit_ms;
}

static void note_times(struct runner *runner, const struct target_result *run, uint64_t cold_run_ms)
{
    uint64_t earlier = runner->usual_ns ? runner->usual_ns : run->duration_ns;

    runner->usual_ns = (earlier * (USUAL_RUNS - 1) + run->duration_ns) / USUAL_RUNS;
    if (!runner->least_usual_ns && cold_run_ms > duration_ms(run))
        runner->cold_ms = MIN(cold_run_ms - duration_ms(run), MAX_COLD_MS);
    if (!runner->least_usual_ns || runner->usual_ns < runner->least_usual_ns)
        runner->least_usual_ns = runner->usual_ns;
}

static bool run_first(struct runner *runner, struct trial *trial, const struct runner_clock *clock)
{
    const struct target_result *run = &trial->outcome->run;
    pid_t pid = target_prepare(runner->target, trial->error);
    uint64_t cold_run_ms = 0;

    input_backup_save(&runner->backup, runner->options.input_file
                                           ? runner->options.input_file
                                           : runner->options.target.input_file);
    if (pid > 0 && runner->options.warm_up && target_is_cold(runner->target)) {
        if (!run_cold(runner, trial))
            return false;
        if (cold_run_counts(runner, run, clock))
            return true;
        cold_run_ms = run->timed_out ? 0 : duration_ms(run);
        pid = target_prepare(runner->target, trial->error);
    }
    if (pid < 0 || !attempt(runner, trial, runner->options.target.timeout_ms, clock, pid))
        return false;
    if (ended_by_itself(run))
        note_times(runner, run, cold_run_ms);
    return true;
}

/* A hash of the last run's first decoding error, or 0 if it had none. */
static uint64_t error_hash(const struct ptedge_summary *summary)
{
    const struct ptedge_error *error = &summary->first_error;

    return summary->errors
               ? XXH3_64bits_withSeed(&error->address, sizeof error->address, error->status) | 1
               : 0;
}

/* The source to leave the present one for, after this run; or NULL. */
static const struct source_type *weigh_loss(struct runner *runner,
                                            const struct ptedge_summary *summary)
{
    if (!summary->overflows && !summary->gaps) {
        runner->recent_losses -= runner->recent_losses > 0;
        return NULL;
    }
    runner->recent_losses += WEIGHT_OF_LOSS;
    if (runner->recent_losses < RUNNER_ATTEMPTS * WEIGHT_OF_LOSS)
        return NULL;
    runner->recent_losses = 0;
    return target_next_source(runner->target);
}

static bool change_source(struct runner *runner, const struct source_type *source,
                          struct error *error)
{
    notice(runner, "using the %s source from now on, as runs keep losing trace on the %s source",
           target_source_name(source), target_source_name(target_info(runner->target)->source));
    runner->slowest_cold_ms = runner->usual_ns = runner->least_usual_ns = 0;
    return target_change_source(runner->target, source, error);
}

/* Repeats the run until its trace is whole, or the attempts are used up. A hang is left as it is:
 * its trace is cut at some random point anyway. So is a crash, if a repeat does not have it. */
static bool complete_trace(struct runner *runner, struct trial *trial)
{
    struct runner_outcome *outcome = trial->outcome;
    uint64_t earlier_error = 0;

    for (unsigned attempts = 1;; attempts++) {
        const struct ptedge_summary *summary = ptedge_coverage_summary(runner->coverage.decoder);
        bool lost = outcome->run.lost || summary->overflows || summary->gaps;
        uint64_t error = lost ? 0 : error_hash(summary);

        runner->counters.overflows += lost;
        runner->counters.decode_errors += error != 0;
        /* An error that comes twice comes from the program, as when it rewrites its code. The
         * counts are then the same each time, and the best that there are. */
        if (error && error == earlier_error && index_add_hash(&runner->lasting_errors, error) &&
            runner->lasting_errors.count == 1)
            notice(runner, "the coverage lacks part of some runs: %s at 0x%" PRIx64,
                   ptedge_status_text(summary->first_error.status), summary->first_error.address);
        outcome->incomplete = lost || (error && !index_has_hash(&runner->lasting_errors, error));
        const struct source_type *next =
            outcome->run.timed_out ? NULL : weigh_loss(runner, summary);
        if (next && !change_source(runner, next, trial->error))
            return false;
        if (next)
            attempts = 0;
        if (!outcome->incomplete || outcome->run.timed_out || attempts == RUNNER_ATTEMPTS)
            return true;
        earlier_error = error;
        runner->counters.repeats++;
        struct target_result before = outcome->run;
        if (!run_again(runner, trial))
            return false;
        /* A death by SIGKILL may be what lost the trace. */
        if (before.crash.kind && before.crash.signal != SIGKILL && !outcome->run.crash.kind) {
            outcome->run = before;
            return true;
        }
    }
}

static bool fill_map(struct runner *runner, struct trial *trial)
{
    const struct runner_outcome *outcome = trial->outcome;

    if (!complete_trace(runner, trial))
        return false;

    uint64_t start = monotonic_ns();
    /* Part of a map still tells crashes and hangs apart. */
    if (trial->map && (!outcome->incomplete || outcome->run.timed_out || outcome->run.crash.kind))
        ptedge_coverage_fill(runner->coverage.decoder, trial->map);
    runner->counters.fill_ns += monotonic_ns() - start;
    return true;
}

static uint64_t crash_hash(const struct runner *runner, const struct trial *trial)
{
    return XXH3_64bits_withSeed(trial->map, runner->options.map_size,
                                (uint64_t)trial->outcome->run.crash.signal);
}

static void keep_unconfirmed(struct runner *runner, struct trial *trial,
                             const struct target_result *crashed, uint64_t hash)
{
    const char *folder = runner->options.unconfirmed_folder;
    char first[TARGET_ENDING_SIZE], second[TARGET_ENDING_SIZE], reason[3 * TARGET_ENDING_SIZE];

    trial->outcome->unconfirmed = true;
    runner->counters.unconfirmed++;
    notice(runner,
           "a crash did not repeat in a fresh process: the target keeps state between runs, or is "
           "not deterministic%s%s",
           folder ? "; such inputs are kept in the folder " : "", folder ? basename(folder) : "");
    if (!folder || runner->unconfirmed_crashes.count == MOST_UNCONFIRMED_KEPT ||
        !index_add_hash(&runner->unconfirmed_crashes, hash))
        return;
    snprintf(reason, sizeof reason,
             "In a process that had run other inputs, the target %s.\nIn a fresh one, it %s.\n",
             target_describe_ending(crashed, first),
             target_describe_ending(&trial->outcome->run, second));
    if (!input_keep(folder, trial->input, &runner->backup, reason))
        notice(runner, "cannot keep an input in %s: %s", folder, strerror(errno));
}

static bool confirm_crash(struct runner *runner, struct trial *trial)
{
    struct target_result crashed = trial->outcome->run;
    uint64_t hash = crash_hash(runner, trial);

    /* A fuzzer keeps no second crash with the same map, so that needs no second proof. */
    if (trial->map && index_has_hash(&runner->confirmed_crashes, hash))
        return true;
    target_retire_worker(runner->target);
    if (trial->map)
        memset(trial->map, 0, runner->options.map_size);
    if (!run_again(runner, trial) || !fill_map(runner, trial))
        return false;

    if (trial->outcome->run.crash.kind)
        index_add_hash(&runner->confirmed_crashes, crash_hash(runner, trial));
    else
        keep_unconfirmed(runner, trial, &crashed, hash);
    return true;
}

bool runner_run(struct runner *runner, const struct target_input *input,
                const struct runner_clock *clock, uint8_t *map, struct runner_outcome *outcome,
                struct error *error)
{
    struct trial trial = {.input = input, .map = map, .outcome = outcome, .error = error};
    const struct target_result *run = &outcome->run;
    uint64_t collisions = edge_map_collisions(runner->edges);

    *outcome = (struct runner_outcome){0};
    if (!run_first(runner, &trial, clock))
        return false;
    if (runner->options.observe_only)
        return true;
    if (!fill_map(runner, &trial) ||
        (run->crash.kind && !run->fresh && !confirm_crash(runner, &trial)))
        return false;

    heap_checker_consider(
        runner->heap,
        &(struct ordinary_run){.input = input,
                               .backup = &runner->backup,
                               .map = map,
                               .is_hurried = clock && duration_ms(run) >= grace_ms(runner),
                               .outcome = outcome});

    runner->counters.inputs++;
    runner->counters.hangs += run->timed_out;
    runner->counters.crashes += run->crash.kind != CRASH_NONE;
    runner->counters.incomplete += outcome->incomplete && !run->timed_out;
    if (!map)
        return true;
    map[MAP_FIXED_BYTE] = 1;
    /* afl-fuzz would drop a crash whose only new edge shares its byte with an old one. */
    if (runner->options.serves_afl_fuzz && run->crash.kind &&
        edge_map_collisions(runner->edges) != collisions)
        map[edge_map_take_spare(runner->edges)] = 1;
    if (outcome->incomplete && !run->timed_out)
        notice(runner, "an input lost trace %d times running; such inputs give no coverage",
               RUNNER_ATTEMPTS);
    /* The fixed byte keeps the fuzzer from noticing this itself. */
    if (runner->counters.inputs == 1 && !outcome->incomplete && !edge_map_edges(runner->edges))
        notice(runner, "the input reached no branch in traced code, so its map is empty; check "
                       "--module, --exclude and --entry");
    return true;
}

void runner_set_timeout(struct runner *runner, unsigned timeout_ms)
{
    runner->options.target.timeout_ms = timeout_ms;
}

void runner_set_heap_check(struct runner *runner, enum heap_check policy)
{
    runner->options.target.heap_check = policy;
}

struct target *runner_target(struct runner *runner)
{
    return runner->target;
}

struct edge_map *runner_edges(struct runner *runner)
{
    return runner->edges;
}

uint64_t runner_usual_ns(const struct runner *runner)
{
    return runner->least_usual_ns;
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
    const char *own = target_info(runner->target)->path;
    char *const *paths = runner->modules.strings.items;
    size_t count = runner->modules.strings.count;

    if (index >= count) /* in exec mode nothing is mapped before the first run */
        return index ? NULL : own;
    for (size_t i = 1; i < count; i++)
        if (strcmp(paths[i], own) == 0 && (index == 0 || index == i))
            return paths[i - index];
    return paths[index];
}
