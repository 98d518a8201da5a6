#include "report/triage/examiner.h"

#include "base/clock.h"
#include "report/triage/history.h"
#include "report/triage/repeat.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define CACHE_SIZE ((size_t)8 << 20)
#define ERRORS_SIZE 65536

/* To follow the calls slows a run, so the first try is short and decides no hang. */
#define LONGER_BY 4
#define LOOKS_AT_HANG 3
#define SLOWED_BY 200

/* A hang whose trace differs by less than this when it is given more time is only waiting. */
#define IDLE_BYTES 32768

/* Where a crash depends on addresses, it may not come each time. */
#define TRIES_ALONE 3

struct examiner {
    struct target_options options;
    struct code_files *files;
    struct history history;
    struct runner *runner;
    struct runner_outcome outcome;
    char errors[ERRORS_SIZE];
};

struct examiner *examiner_open(const struct target_options *options, struct code_files *files,
                               struct error *error)
{
    struct examiner *examiner = calloc(1, sizeof *examiner);

    if (!examiner) {
        error_no_memory(error);
        return NULL;
    }
    examiner->options = *options;
    examiner->options.show_output = false;
    examiner->files = examiner->history.facts.files = files;
    struct runner_options wanted = {.target = examiner->options,
                                    .cache_size = CACHE_SIZE,
                                    .observer = history_sink(&examiner->history)};
    wanted.target.explains_crashes = wanted.target.stateless = true;
    wanted.target.heap_check =
        options->heap_check == HEAP_CHECK_OFF ? HEAP_CHECK_OFF : HEAP_CHECK_ALL;
    if ((examiner->runner = runner_open(&wanted, error)))
        return examiner;
    examiner_close(examiner);
    return NULL;
}

void examiner_close(struct examiner *examiner)
{
    if (!examiner)
        return;
    runner_close(examiner->runner);
    history_free(&examiner->history);
    free(examiner);
}

struct runner *examiner_runner(struct examiner *examiner)
{
    return examiner->runner;
}

static bool run(struct examiner *examiner, const struct target_input *input, uint64_t limit_ms,
                enum history_pace pace, struct error *error)
{
    examiner->history.pace = pace;
    runner_set_timeout(examiner->runner, (unsigned)MIN(limit_ms, INT32_MAX));
    return runner_run(examiner->runner, input, NULL, NULL, &examiner->outcome, error) &&
           (history_finish(&examiner->history, &examiner->outcome.run) || error_no_memory(error));
}

static bool give_account(struct examiner *examiner, bool is_stuck, struct account *account,
                         struct error *error)
{
    struct target *target = runner_target(examiner->runner);
    struct evidence evidence = {&examiner->outcome.run, target, &examiner->history,
                                target_errors(target, examiner->errors, ERRORS_SIZE), is_stuck};

    account_free(account);
    return account_make(account, &evidence, examiner->files) || error_no_memory(error);
}

struct extent {
    uint64_t bytes, edges;
};

static void count_edge(void *count, const struct ptedge_edge *edge)
{
    *(uint64_t *)count += edge->kind != PTEDGE_EDGE_START && edge->kind != PTEDGE_EDGE_STOP;
}

static struct extent extent_of_run(struct examiner *examiner)
{
    ptedge_coverage *decoder = runner_decoder(examiner->runner);
    struct extent extent = {.bytes = ptedge_coverage_summary(decoder)->bytes};

    ptedge_coverage_edges(decoder, count_edge, &extent.edges);
    return extent;
}

/* After a first try that ran out of time. `waiting` is the account if more time adds nothing. */
static bool examine_slow_run(struct examiner *examiner, const struct target_input *input,
                             unsigned timeout_ms, struct account *account, struct account *waiting,
                             struct error *error)
{
    const struct target_result *result = &examiner->outcome.run;
    struct extent seen = extent_of_run(examiner);

    if (!give_account(examiner, true, waiting, error) ||
        !run(examiner, input, timeout_ms, HISTORY_NEVER, error))
        return false;
    struct extent whole = extent_of_run(examiner);
    bool hangs = result->timed_out;
    uint64_t limit_ms = timeout_ms + (hangs ? 0 : SLOWED_BY * result->duration_ns / NS_PER_MS);
    if (!hangs && !result->crash.kind) {
        bool fine = give_account(examiner, false, account, error);
        target_retire_worker(runner_target(examiner->runner)); /* its trace was not followed */
        return fine;
    }
    target_retire_worker(runner_target(examiner->runner));

    /* The loop may begin later than the first try got. */
    for (unsigned looks = 1; looks < LOOKS_AT_HANG && (!hangs || seen.edges < whole.edges);
         looks++) {
        if (!run(examiner, input, limit_ms, HISTORY_AT_ONCE, error) ||
            !give_account(examiner, false, account, error) ||
            !give_account(examiner, true, waiting, error))
            return false;
        if (!result->timed_out)
            return true;
        seen = extent_of_run(examiner);
        limit_ms *= LONGER_BY;
    }
    if (whole.bytes + IDLE_BYTES > seen.bytes && whole.bytes < seen.bytes + IDLE_BYTES) {
        struct account busy = *account;
        *account = *waiting;
        *waiting = busy;
    }
    return true;
}

bool examiner_run(struct examiner *examiner, const struct target_input *input, unsigned timeout_ms,
                  struct account *account, struct error *error)
{
    struct account waiting = {0};

    *account = (struct account){0};
    bool fine =
        run(examiner, input, (timeout_ms + LONGER_BY - 1) / LONGER_BY, HISTORY_AT_ONCE, error) &&
        give_account(examiner, false, account, error) &&
        (!examiner->outcome.run.timed_out ||
         examine_slow_run(examiner, input, timeout_ms, account, &waiting, error));
    account_free(&waiting);
    return fine;
}

static void run_untraced(const struct target_options *options, const struct target_input *input,
                         struct account *account)
{
    struct error error;
    struct target_result result;
    struct target *target = target_open(options, NULL, &error);
    bool is_hang = account->kind == BUG_HANG;
    /* These end as if all were well, unless a debugger looks. */
    bool is_hidden = account->how == CRASH_CHILD || account->how == CRASH_HANDLED;

    for (unsigned tries = 0; target && tries < TRIES_ALONE; tries++) {
        if (!target_run(target, input, &result, &error))
            break;
        target_describe_ending(&result, account->alone_ending);
        bool repeats = is_hang ? result.timed_out : result.crash.kind != CRASH_NONE;
        account->alone = repeats ? REPEAT_YES : is_hidden ? REPEAT_HIDDEN : REPEAT_NO;
        if (account->alone != REPEAT_NO || result.timed_out)
            break;
    }
    if (account->alone == REPEAT_UNTRIED)
        snprintf(account->alone_ending, TARGET_ENDING_SIZE, "%.*s", TARGET_ENDING_SIZE - 1,
                 error.text);
    target_close(target);
}

void examiner_run_alone(struct examiner *examiner, const struct target_input *input,
                        unsigned timeout_ms, struct account *account)
{
    const struct target_options *given = &examiner->options;
    struct target_options options = {.argv = given->argv,
                                     .is_alone = true,
                                     .mode = TARGET_MODE_EXEC,
                                     .environment = given->environment,
                                     .follow_exec = given->follow_exec,
                                     .timeout_ms = timeout_ms,
                                     .pass_input = given->pass_input || target_takes_input(given),
                                     .input_extension = given->input_extension,
                                     .input_file = given->input_file};
    char **driver = NULL;

    memcpy(options.crash_exits, given->crash_exits, sizeof options.crash_exits);
    if (given->library)
        options.argv = driver = target_driver_command(runner_target(examiner->runner));
    if (options.argv && !repeat_obstacle(given))
        run_untraced(&options, input, account);
    else
        snprintf(account->alone_ending, TARGET_ENDING_SIZE, "only ptedge can give the input by %s",
                 options.argv ? repeat_obstacle(given) : "--library");
    target_driver_command_free(driver);
}
