#include "feedback/heap_check.h"

#include "base/clock.h"
#include "base/text.h"
#include "feedback/extra_target.h"
#include "feedback/novelty.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* Under `new`, checks earn credit from the time of the other runs, and spend it. Those that matter
 * less need more credit in hand, and a sample costs more than it takes. */
#define TIME_SHARE 16
#define MOST_CREDIT ((int64_t)(100 * NS_PER_MS))
#define CREDIT_FOR_FULL (MOST_CREDIT / 2)
#define SAMPLE_PRICE 2
static const int64_t credit_for_light[] = {
    [NOVELTY_NONE] = INT64_MAX,
    [NOVELTY_FURTHER] = 0,
    [NOVELTY_CLASS] = -MOST_CREDIT,
    [NOVELTY_EDGE] = -2 * MOST_CREDIT,
};

/* A guarded block costs about a hundred times what glibc's does. */
#define SLOWER_BY 100
#define LEAST_PATIENCE_MS 2000
#define MOST_PATIENCE_MS 10000

/* afl-fuzz drops a crash that comes while it trims or calibrates, so one report may not do. */
#define SECONDS_OF_REPORTS 10

#define MOST_ERRORS_KEPT 1000

struct heap_checker {
    const struct runner_options *options;
    struct runner_counters *counters;
    struct string_set *notices;
    struct extra_target copy;
    bool has_given_up, has_passed;
    struct novelty *seen, *fully_seen; /* by any check, and by a full one; NULL without a map */
    int64_t credit_ns;
    uint64_t last_ns; /* when the last input was done with */
    struct index kept;
    struct index reports; /* an error's hash, plus each number below its seconds of reports */
    uint64_t next_count_ns;
    struct heap_error first_look;
};

struct heap_checker *heap_checker_new(const struct runner_options *options,
                                      struct runner_counters *counters, struct string_set *notices)
{
    struct heap_checker *checker = malloc(sizeof *checker);

    if (!checker)
        return NULL;
    *checker = (struct heap_checker){.options = options,
                                     .counters = counters,
                                     .notices = notices,
                                     .copy = extra_target_like(options),
                                     .credit_ns = MOST_CREDIT};
    /* It finds the input where the first target did. */
    checker->copy.options.pass_input = options->target.pass_input;
    checker->copy.input_file = NULL;
    checker->copy.options.checks_heap = true;
    if (options->target.heap_check == HEAP_CHECK_NEW && options->map_size) {
        checker->seen = novelty_new(options->map_size);
        checker->fully_seen = novelty_new(options->map_size);
    }
    return checker;
}

void heap_checker_free(struct heap_checker *checker)
{
    if (!checker)
        return;
    extra_target_close(&checker->copy);
    novelty_free(checker->seen);
    novelty_free(checker->fully_seen);
    index_free(&checker->reports);
    index_free(&checker->kept);
    free(checker);
}

static void tell(struct heap_checker *checker, char *text)
{
    if (text)
        string_set_add(checker->notices, text);
    free(text);
}

static bool run_copy(struct heap_checker *checker, const struct ordinary_run *run,
                     enum heap_effort effort, struct target_result *result)
{
    uint64_t slowed_ms = SLOWER_BY * run->outcome->run.duration_ns / NS_PER_MS;
    uint64_t limit_ms = checker->options->target.heap_check == HEAP_CHECK_NEW
                            ? LEAST_PATIENCE_MS + MIN(slowed_ms, MOST_PATIENCE_MS)
                            : MOST_PATIENCE_MS + slowed_ms;
    struct error error;

    if (!checker->copy.options.pass_input) /* its start-up may read, as the first target's did */
        lseek(STDIN_FILENO, 0, SEEK_SET);
    bool ran =
        input_backup_restore(run->backup, &error) && extra_target_open(&checker->copy, &error);
    if (ran)
        target_set_heap_effort(checker->copy.target, effort);
    ran = ran && extra_target_run(&checker->copy, run->input, (unsigned)MIN(limit_ms, INT32_MAX),
                                  result, &error);

    input_backup_tidy(run->backup);
    for (const char *text; ran && (text = target_next_notice(checker->copy.target));)
        string_set_add(checker->notices, text);
    if (!ran) {
        tell(checker, text_format("the heap is not checked: %s", error.text));
        checker->has_given_up = true;
    } else if (result->timed_out) {
        string_set_add(checker->notices, "a run took too long with the checking allocator, so only "
                                         "a part of it was checked");
    }
    return ran;
}

/* Call stacks are slow to take, so only the repeat of a run with an error has them. An error of
 * threads may not come again, and is no less real for that. */
static const struct heap_error *find_error(struct heap_checker *checker,
                                           const struct ordinary_run *run, enum heap_effort effort)
{
    struct target_result result;

    if (!run_copy(checker, run, effort, &result))
        return NULL;
    run->outcome->heap_checked = true;
    checker->counters->heap_checks++;
    checker->counters->light_heap_checks += effort == HEAP_EFFORT_LIGHT;
    if (!result.crash.heap)
        return NULL;
    checker->first_look = *result.crash.heap;
    bool came_again = run_copy(checker, run, HEAP_EFFORT_STACKS, &result) && result.crash.heap;
    return came_again ? result.crash.heap : &checker->first_look;
}

static void keep(struct heap_checker *checker, const struct ordinary_run *run,
                 const struct heap_error *error)
{
    const char *folder = checker->options->heap_folder;
    char summary[HEAP_SUMMARY_SIZE];

    if (!folder || checker->kept.count == MOST_ERRORS_KEPT ||
        !index_add_hash(&checker->kept, heap_error_hash(error)))
        return;
    char *stacks = heap_error_stacks(error);
    char *reason = text_format("%s\n%s", heap_error_summary(error, summary), stacks ? stacks : "");
    if (reason && input_keep(folder, run->input, run->backup, reason))
        tell(checker, text_format("found a heap error; the folder %s has an input and an account "
                                  "of each",
                                  basename(folder)));
    else
        tell(checker, text_format("cannot keep an input in %s: %s", folder, strerror(errno)));
    free(stacks);
    free(reason);
}

/* Whether afl-fuzz is better off without this error. It cannot start if every seed crashes, and it
 * never queues a crash, which would keep it from all that lies behind a silent error. */
static bool is_withheld(struct heap_checker *checker, const struct heap_error *error)
{
    uint64_t hash = heap_error_hash(error), now = monotonic_ns();
    char summary[HEAP_SUMMARY_SIZE];

    if (checker->options->target.heap_check != HEAP_CHECK_NEW || !checker->options->serves_afl_fuzz)
        return false;
    if (!checker->has_passed) {
        if (checker->counters->heap_checks == 1)
            tell(checker,
                 text_format(
                     "the first input already has an error, which counts as a crash only once "
                     "another input has none: %s",
                     heap_error_summary(error, summary)));
        return true;
    }
    if (index_has_hash(&checker->reports, hash + SECONDS_OF_REPORTS))
        return true;
    if (now >= checker->next_count_ns) {
        while (index_has_hash(&checker->reports, hash))
            hash++;
        index_add_hash(&checker->reports, hash);
        checker->next_count_ns = now + NS_PER_SECOND;
    }
    return false;
}

static const struct heap_error *check(struct heap_checker *checker, const struct ordinary_run *run,
                                      enum heap_effort effort)
{
    struct target_crash *crash = &run->outcome->run.crash;
    const struct heap_error *error = find_error(checker, run, effort);

    if (error)
        keep(checker, run, error);
    checker->has_passed |= !error && effort == HEAP_EFFORT_FULL;
    if (!error || is_withheld(checker, error))
        return NULL;
    checker->counters->heap_errors++;
    if (!crash->kind)
        *crash = (struct target_crash){CRASH_HEAP, SIGABRT, .pid = run->outcome->run.pid};
    return crash->heap = error;
}

static size_t input_size(const struct ordinary_run *run)
{
    struct stat status;

    if (run->input)
        return run->input->size;
    if (run->backup->path)
        return run->backup->saved.count;
    return fstat(STDIN_FILENO, &status) == 0 ? (size_t)status.st_size : 0;
}

/* What a run is worth. */
struct plan {
    bool checks, is_sample;
    enum heap_effort effort;
};

static struct plan plan_for(struct heap_checker *checker, const struct ordinary_run *run,
                            size_t size)
{
    int64_t credit = checker->credit_ns;
    bool is_full = credit >= CREDIT_FOR_FULL;
    enum novelty_kind kind =
        novelty_of(is_full ? checker->fully_seen : checker->seen, run->map, size);

    if (run->is_hurried && kind < NOVELTY_CLASS)
        return (struct plan){0};
    if (!is_full)
        return (struct plan){.checks = credit >= credit_for_light[kind],
                             .effort = HEAP_EFFORT_LIGHT};
    if (kind != NOVELTY_NONE)
        return (struct plan){.checks = true};
    return (struct plan){.checks =
                             credit == MOST_CREDIT && novelty_takes_sample(checker->seen, run->map),
                         .is_sample = true};
}

static void check_if_new(struct heap_checker *checker, const struct ordinary_run *run)
{
    uint64_t now = monotonic_ns();

    if (checker->last_ns)
        checker->credit_ns =
            MIN(checker->credit_ns + (int64_t)(now - checker->last_ns) / TIME_SHARE, MOST_CREDIT);
    checker->last_ns = now;

    size_t size = input_size(run);
    struct plan plan = plan_for(checker, run, size);
    if (!plan.checks)
        return;
    bool is_first = !checker->copy.target; /* the start of the copy is free */
    const struct heap_error *error = check(checker, run, plan.effort);
    novelty_add(checker->seen, run->map, size);
    if (!error && plan.effort == HEAP_EFFORT_FULL)
        novelty_add(checker->fully_seen, run->map, size);
    checker->last_ns = monotonic_ns();
    checker->counters->heap_check_ns += checker->last_ns - now;
    if (!is_first)
        checker->credit_ns -=
            (int64_t)(checker->last_ns - now) * (plan.is_sample ? SAMPLE_PRICE : 1);
}

void heap_checker_consider(struct heap_checker *checker, const struct ordinary_run *run)
{
    enum heap_check policy = checker->options->target.heap_check;

    if (policy <= HEAP_CHECK_OFF || checker->has_given_up || run->outcome->run.timed_out)
        return;
    if (policy == HEAP_CHECK_NEW && checker->seen && checker->fully_seen)
        check_if_new(checker, run);
    else
        check(checker, run, HEAP_EFFORT_FULL);
}
