/* Decides which inputs are studied, and hands out the candidates. */
#include "feedback/solver/solver.h"

#include "base/clock.h"
#include "feedback/solver/study.h"

#include <sys/param.h>

/* After a head start, studies take one part in so many of the time: more while they find edges. */
#define HEAD_START_NS ((int64_t)(500 * NS_PER_MS))
#define HEAD_START_RUNS 500 /* even on a busy machine */
#define RUNS_OF_A_STUDY 200 /* about */
#define SLOW_RUN_NS (20 * NS_PER_MS)
#define MOST_CREDIT_NS ((int64_t)(5 * NS_PER_SECOND))
#define SHARE_WHILE_FINDING 16
#define SHARE_OTHERWISE 32
#define FINDING_STUDIES 32 /* how long a find counts */

/* A solved size or count makes an input slow, and all of its edits too. */
#define SLOWER_BY 6
#define SLOW_MARGIN_NS (NS_PER_MS / 2)
#define MOST_SLOW_IN_A_ROW 6

#define MOST_LEADS 128
#define VISIT_COUNTERS (1 << 18)

/* An input is studied at its first visit, and then ever more seldom unless there is time to spare.
 */
#define VISITS_BETWEEN_STUDIES 4

/* What an input that the fuzzer has found and chosen counts as, among the leads. */
#define EDGES_OF_A_VISIT 8

/* Random mutants of an input with checksums, for each visit: more while they find something. */
#define FEWEST_MUTANTS 128
#define MOST_MUTANTS 2048

struct lead {
    uint8_t *bytes;
    size_t size;
    uint64_t new_edges;
    uint32_t site; /* that it came from, which deserves another try */
};

struct solver {
    struct runner *runner;
    bool unlimited;
    int64_t credit_ns; /* the time that studies may take, as of the next */
    uint64_t credited_ns, runs;
    uint32_t last_finding_study;
    uint16_t visits[VISIT_COUNTERS]; /* by a hash of the input */

    /* Inputs to study, the most promising last. One magic value often guards the next, and the
     * fuzzer may take long to come round to a find. */
    struct lead leads[MOST_LEADS];
    unsigned lead_count;
    uint32_t next_edit;
    unsigned mutants_left, mutants_for_a_visit;
    bool is_visit_new;

    /* Of the candidate that the fuzzer has. */
    bool is_out, is_random;
    uint32_t site;
    uint64_t edges, failures;
    unsigned slow_in_a_row; /* it and those before it */

    struct study study;
    struct mutant visited, candidate;
};

struct solver *solver_open(struct runner *runner, struct solver_options options,
                           struct error *error)
{
    struct solver *solver = calloc(1, sizeof *solver);

    if (!solver) {
        error_no_memory(error);
        return NULL;
    }
    solver->runner = runner;
    solver->unlimited = options.unlimited;
    solver->credit_ns = HEAD_START_NS;
    solver->credited_ns = monotonic_ns();
    solver->mutants_for_a_visit = MOST_MUTANTS;
    solver->study.edges = runner_edges(runner);
    solver->study.random = options.seed << 32;
    if ((solver->study.reader = operand_reader_open(options.runner, error)))
        return solver;
    free(solver);
    return NULL;
}

void solver_close(struct solver *solver)
{
    if (!solver)
        return;
    while (solver->lead_count)
        free(solver->leads[--solver->lead_count].bytes);
    study_free(&solver->study);
    free(solver);
}

static bool has_time(struct solver *solver)
{
    uint64_t now = monotonic_ns();
    bool is_finding = solver->study.number < solver->last_finding_study + FINDING_STUDIES;

    solver->credit_ns +=
        (int64_t)(now - solver->credited_ns) / (is_finding ? SHARE_WHILE_FINDING : SHARE_OTHERWISE);
    solver->credit_ns = MIN(solver->credit_ns, MOST_CREDIT_NS);
    solver->credited_ns = now;
    if (solver->study.has_failed || solver->unlimited)
        return !solver->study.has_failed;
    /* A study of a slow target holds the campaign up for seconds, so it is saved up for. */
    uint64_t run_ns = runner_usual_ns(solver->runner);
    if (run_ns > SLOW_RUN_NS)
        return solver->credit_ns >= MIN((int64_t)(RUNS_OF_A_STUDY * run_ns), MOST_CREDIT_NS);
    return solver->credit_ns > 0 || solver->runs < HEAD_START_RUNS;
}

static void add_lead(struct solver *solver, const struct mutant *input, uint32_t site,
                     uint64_t new_edges)
{
    uint16_t *visits = &solver->visits[XXH3_64bits(input->bytes, input->size) % VISIT_COUNTERS];
    unsigned earlier = (*visits)++;
    bool is_due = (earlier % VISITS_BETWEEN_STUDIES == 0 && powerof2(earlier)) ||
                  (!solver->unlimited && solver->credit_ns >= HEAD_START_NS);
    struct lead lead = {.size = input->size, .site = site, .new_edges = earlier ? 0 : new_edges};

    if (!is_due || !(lead.bytes = malloc(lead.size + 1)))
        return;
    memcpy(lead.bytes, input->bytes, lead.size);
    if (solver->lead_count == MOST_LEADS) {
        free(solver->leads[0].bytes);
        memmove(solver->leads, solver->leads + 1, --solver->lead_count * sizeof lead);
    }
    unsigned at = solver->lead_count++;
    for (; at && solver->leads[at - 1].new_edges > lead.new_edges; at--)
        solver->leads[at] = solver->leads[at - 1];
    solver->leads[at] = lead;
}

bool solver_visit(struct solver *solver, const struct target_input *input)
{
    bool may_study = has_time(solver);
    solver->is_out = false;
    solver->is_visit_new = true;
    solver->mutants_left = 0;
    if (input->size <= LARGEST_MUTANT) {
        mutant_set(&solver->visited, input->data, input->size);
        add_lead(solver, &solver->visited, NO_SITE, EDGES_OF_A_VISIT);
        solver->mutants_left = solver->mutants_for_a_visit;
    }
    return solver->next_edit < solver->study.edits.count || solver->study.knows_checksums ||
           (solver->lead_count && may_study);
}

static uint64_t count_failures(const struct solver *solver)
{
    const struct runner_counters *counters = runner_counters(solver->runner);

    return counters->crashes + counters->hangs;
}

/* The time that a slow candidate takes is ours, and not the fuzzer's. */
static void charge_for_candidate(struct solver *solver)
{
    uint64_t usual_ns = runner_usual_ns(solver->runner);
    uint64_t run_ns = runner_counters(solver->runner)->last_run_ns;

    if (solver->unlimited || !usual_ns || run_ns < SLOWER_BY * usual_ns + SLOW_MARGIN_NS) {
        solver->slow_in_a_row = 0;
        return;
    }
    solver->credit_ns -= (int64_t)run_ns;
    if (++solver->slow_in_a_row >= MOST_SLOW_IN_A_ROW && solver->credit_ns < 0) {
        solver->next_edit = solver->study.edits.count;
        solver->mutants_left = 0;
    }
}

static void judge_candidate(struct solver *solver)
{
    uint64_t new_edges = edge_map_edges(solver->study.edges) - solver->edges;

    if (solver->is_out)
        charge_for_candidate(solver);
    if (!solver->is_out || !new_edges)
        return;
    if (solver->is_random)
        solver->mutants_for_a_visit = MOST_MUTANTS;
    else
        solver->last_finding_study = solver->study.number;
    if (solver->site != NO_SITE)
        solver->study.records.items[solver->site].visits = 0;
    if (count_failures(solver) == solver->failures && !solver->slow_in_a_row)
        add_lead(solver, &solver->candidate, solver->site, new_edges);
}

static bool next_edit(struct solver *solver)
{
    struct study *study = &solver->study;

    while (solver->next_edit < study->edits.count) {
        struct edit edit = study->edits.items[solver->next_edit++];
        if (edit.site != NO_SITE && site_is_settled(study, operand_site(study->reader, edit.site)))
            continue;
        mutant_set(&solver->candidate, study->input.bytes, study->input.size);
        mutant_splice(&solver->candidate, edit.offset, edit.removed,
                      study->edit_bytes.items + edit.bytes, edit.size);
        if (study->is_guarded)
            checksums_repair(study, &solver->candidate, 0);
        solver->site = edit.site;
        return true;
    }
    return false;
}

static bool study_lead(struct solver *solver)
{
    if (!solver->lead_count || !has_time(solver))
        return false;
    struct lead lead = solver->leads[--solver->lead_count];
    uint64_t start_ns = monotonic_ns();

    if (lead.site != NO_SITE)
        solver->study.records.items[lead.site].visits = 0;
    study_input(&solver->study, lead.bytes, lead.size);
    solver->credit_ns -= (int64_t)(monotonic_ns() - start_ns);
    solver->runs += solver->study.runs;
    solver->next_edit = 0;
    free(lead.bytes);
    return true;
}

/* The fuzzer's own mutants of such an input stop at its checksum. */
static bool next_mutant(struct solver *solver)
{
    struct study *study = &solver->study;

    if (!study->knows_checksums || !solver->mutants_left)
        return false;
    mutant_set(&solver->candidate, solver->visited.bytes, solver->visited.size);
    if (solver->is_visit_new) {
        if (!study_run(study, &solver->candidate, 0) || !checksums_were_met(study))
            return false;
        solver->is_visit_new = false;
        solver->mutants_for_a_visit = MAX(FEWEST_MUTANTS, solver->mutants_for_a_visit / 4 * 3);
    }
    solver->mutants_left--;
    mutant_havoc(&solver->candidate, &study->random);
    checksums_repair(study, &solver->candidate, 0);
    solver->site = NO_SITE;
    return true;
}

bool solver_next(struct solver *solver, struct candidate *candidate)
{
    judge_candidate(solver);
    while (!(solver->is_out = next_edit(solver)) && study_lead(solver))
        continue;
    solver->is_random = !solver->is_out;
    if (solver->is_random && !(solver->is_out = next_mutant(solver)))
        return false;
    solver->edges = edge_map_edges(solver->study.edges);
    solver->failures = count_failures(solver);
    *candidate = (struct candidate){.input = {solver->candidate.bytes, solver->candidate.size}};
    if (solver->site != NO_SITE) {
        const struct site *site = operand_site(solver->study.reader, solver->site);
        candidate->branch = site->branch_count ? site->branches[0].at.offset : site->place.offset;
    }
    return true;
}

const char *solver_failure(const struct solver *solver)
{
    return solver->study.has_failed ? solver->study.error.text : NULL;
}
