#include "harness/step/self_test.h"

#include "harness/hardware/cpu.h"
#include "harness/hardware/ring.h"
#include "harness/state.h"
#include "harness/step/sample.h"
#include "harness/step/step.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define RUN_LIMIT_MS 60000
#define TRIES 3 /* as a campaign repeats a run that lost trace */
#define LONG_RUNS_NS UINT64_C(2000000000)

static const char *const scene_names[SAMPLE_SCENES] = {
    [SAMPLE_BRANCHES] = "plain branches", [SAMPLE_SIGNAL] = "a signal",
    [SAMPLE_THREADS] = "a thread",        [SAMPLE_CHILD] = "a child process",
    [SAMPLE_CRASH] = "a crash",
};

struct session {
    char program[PATH_MAX], *argv[3];
    uint64_t first_traced; /* for step_options */
    struct target_coverage coverage;
    struct target *target;
    struct self_test_totals *totals;
    struct error *error;
    cpu_set_t all_cpus;
};

/* As in a campaign, where afl-fuzz pins itself, the proxy and the target together. */
static void share_one_cpu(struct session *session)
{
    int claim;
    sched_getaffinity(0, sizeof session->all_cpus, &session->all_cpus);
    cpu_pin(0, cpu_claim(&claim));
    if (claim >= 0)
        close(claim);
}

static bool begin(struct session *session, const struct target_options *chosen)
{
    struct program program;
    char main_address[PLACE_SIZE];
    share_one_cpu(session);
    if (!find_helper("sample64", session->program, session->error) ||
        !program_find(&program, session->program, session->error) ||
        !place_resolve(&program, "--entry", "main", main_address, session->error))
        return false;
    if (chosen->mode != TARGET_MODE_EXEC)
        session->first_traced = strtoull(main_address + strlen("@"), NULL, 16);

    session->argv[0] = session->program;
    session->argv[1] = "@@";
    struct target_options options = {.argv = session->argv,
                                     .source = chosen->source,
                                     .mode = chosen->mode,
                                     .qemu = chosen->qemu,
                                     .timeout_ms = RUN_LIMIT_MS,
                                     .pass_input = true};
    session->coverage.cache_size = PTEDGE_DEFAULT_CACHE_SIZE;
    struct target_sink sink = target_coverage_sink(&session->coverage);
    session->target = target_open(&options, &sink, session->error);
    return session->target != NULL;
}

static void end(struct session *session)
{
    ptedge_coverage_free(session->coverage.decoder);
    target_close(session->target);
    sched_setaffinity(0, sizeof session->all_cpus, &session->all_cpus);
}

static bool step(struct session *session, struct sample_input input, struct step_result *truth)
{
    int file = memfd_create("input", 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct step_options options = {.argv = (char *[]){session->program, path, NULL},
                                   .from = session->first_traced};
    bool written = file >= 0 && write(file, &input, sizeof input) == sizeof input;
    if (!written)
        error_set(session->error, "cannot make an input: %s", strerror(errno));
    bool stepped = written && step_program(&options, truth, session->error);
    if (file >= 0)
        close(file);
    return stepped;
}

/* Returns what the run lost, or NULL. */
static const char *loss_of(struct session *session, const struct target_result *result)
{
    if (!result->lost)
        return ptedge_coverage_summary(session->coverage.decoder)->overflows
                   ? "the CPU dropped packets"
                   : NULL;
    const char *last = "no cause is known";
    for (const char *notice; (notice = target_next_notice(session->target));)
        last = notice;
    return last;
}

static bool trace(struct session *session, struct sample_input input, int expected_status)
{
    const char *name = scene_names[input.scene], *loss = NULL;
    struct target_result result;
    for (int try = 1;; try++) {
        if (!target_run(session->target, &(struct target_input){&input, sizeof input}, &result,
                        session->error))
            return false;
        const char *now = loss_of(session, &result);
        if (!now)
            break;
        loss = loss ? loss : now;
        if (try == TRIES)
            return error_set(session->error, "with %s, %d runs in a row lost trace: %s", name,
                             TRIES, loss);
    }
    const struct ptedge_summary *summary = ptedge_coverage_summary(session->coverage.decoder);
    if (summary->errors)
        return error_set(session->error, "with %s, the trace does not decode: %s", name,
                         ptedge_status_text(summary->first_error.status));
    /* Only one of the two may dump core. */
    if ((result.status | WCOREFLAG) != (expected_status | WCOREFLAG))
        return error_set(session->error,
                         "with %s, the wait status is %#x, but %#x when single-stepped", name,
                         (unsigned)result.status, (unsigned)expected_status);
    session->totals->runs++;
    session->totals->trace_bytes += summary->bytes;
    return true;
}

struct edge_comparison {
    const struct step_result *truth;
    uint64_t *traced; /* a count for each of the truth's */
    struct step_count invented;
};

static struct step_place place_of(const struct ptedge_location *location)
{
    return (struct step_place){location->module ? location->module->path : "", location->offset};
}

static void match_edge(void *context, const struct ptedge_edge *edge)
{
    struct edge_comparison *comparison = context;
    const struct step_result *truth = comparison->truth;
    if (edge->kind == PTEDGE_EDGE_START || edge->kind == PTEDGE_EDGE_STOP)
        return;
    struct step_count key = {place_of(&edge->from), place_of(&edge->to), edge->count};
    const struct step_count *known =
        bsearch(&key, truth->counts, truth->count, sizeof key, step_compare);
    if (known)
        comparison->traced[known - truth->counts] += edge->count;
    else
        comparison->invented = key;
}

static bool differ(struct session *session, const char *name, const struct step_count *edge,
                   uint64_t traced, uint64_t stepped)
{
    return error_set(session->error,
                     "with %s, the edge %#" PRIx64 " -> %#" PRIx64 " has a count of %" PRIu64
                     ", but of %" PRIu64 " when single-stepped",
                     name, edge->from.offset, edge->to.offset, traced, stepped);
}

static bool check(struct session *session, struct sample_input input,
                  const struct step_result *truth)
{
    const char *name = scene_names[input.scene];
    if (!truth->count)
        return error_set(session->error, "with %s, single-stepping saw nothing", name);
    if (!trace(session, input, truth->status))
        return false;
    struct edge_comparison comparison = {.truth = truth,
                                         .traced = calloc(truth->count, sizeof(uint64_t))};
    if (!comparison.traced)
        return error_no_memory(session->error);
    bool equal =
        ptedge_coverage_edges(session->coverage.decoder, match_edge, &comparison) == PTEDGE_OK ||
        error_no_memory(session->error);
    if (equal && comparison.invented.count)
        equal = differ(session, name, &comparison.invented, comparison.invented.count, 0);
    for (size_t i = 0; equal && i < truth->count; i++) {
        const struct step_count *stepped = &truth->counts[i];
        if (stepped->to.module && stepped->count != comparison.traced[i])
            equal = differ(session, name, stepped, comparison.traced[i], stepped->count);
        session->totals->branches += comparison.traced[i];
    }
    free(comparison.traced);
    return equal;
}

bool self_test_scenes(const struct target_options *options, struct self_test_totals *totals,
                      struct error *error)
{
    struct session session = {.totals = totals, .error = error};
    struct step_result truths[SAMPLE_SCENES] = {0};
    bool passed = begin(&session, options);
    for (uint32_t scene = 0; passed && scene < SAMPLE_SCENES; scene++) {
        struct sample_input input = {scene, 1};
        passed = step(&session, input, &truths[scene]) && check(&session, input, &truths[scene]);
    }
    for (uint32_t scene = 0; passed && scene < SAMPLE_SCENES; scene++)
        passed = check(&session, (struct sample_input){scene, 1}, &truths[scene]);
    for (size_t i = 0; i < SAMPLE_SCENES; i++)
        step_result_free(&truths[i]);
    end(&session);
    return passed;
}

/* From the counts of N rounds to those of 2N, given those of none. */
static void double_rounds(struct step_result *truth, const struct step_result *without)
{
    for (struct step_count *it = truth->counts; it < truth->counts + truth->count; it++) {
        const struct step_count *fixed =
            bsearch(it, without->counts, without->count, sizeof *it, step_compare);
        it->count += it->count - (fixed ? fixed->count : 0);
    }
}

bool self_test_long_runs(const struct target_options *options, struct self_test_totals *totals,
                         struct error *error)
{
    struct session session = {.totals = totals, .error = error};
    struct step_result without = {0}, truth = {0};
    struct sample_input input = {SAMPLE_BRANCHES, 1};
    bool passed = begin(&session, options) &&
                  step(&session, (struct sample_input){SAMPLE_BRANCHES, 0}, &without) &&
                  step(&session, input, &truth);
    for (uint64_t deadline = monotonic_ns() + LONG_RUNS_NS; passed;) {
        input.rounds *= 2;
        double_rounds(&truth, &without);
        passed = check(&session, input, &truth);
        if (totals->trace_bytes > 2 * RING_LARGEST || monotonic_ns() > deadline)
            break;
    }
    step_result_free(&truth);
    step_result_free(&without);
    end(&session);
    return passed;
}
