#include "feedback/solver/study.h"

#include "base/clock.h"

#define BASELINE_TIMEOUT_MS 5000
#define LONGEST_STUDY_NS (10 * NS_PER_SECOND)
#define MOST_HANGS 2

/* A trial may take this much longer than the baseline. */
#define SLOWER_BY 10
#define MARGIN_MS 100

static bool fail(struct study *study)
{
    study->has_failed = true;
    return false;
}

bool study_run(struct study *study, const struct mutant *input, uint8_t others)
{
    struct site_budgets budgets = {study->budgets.items, study->budgets.count, others};
    unsigned timeout_ms = others ? BASELINE_TIMEOUT_MS : study->timeout_ms;
    struct target_result result;

    study->runs++;
    study->trial.count = 0;
    if (study->has_failed ||
        !operands_read(study->reader, &(struct target_input){input->bytes, input->size}, budgets,
                       timeout_ms, &study->trial, &result, &study->error))
        return fail(study);
    for (uint32_t count = operand_site_count(study->reader); study->budgets.count < count;)
        if (!ARRAY_COVER(study->records, count) || !ARRAY_PUSH(study->budgets, others))
            return error_no_memory(&study->error) || fail(study);
    if (others)
        study->timeout_ms = MARGIN_MS + (unsigned)(SLOWER_BY * result.duration_ns / NS_PER_MS);
    /* The fuzzer decides whether it is real, and new. */
    if (result.crash.kind &&
        index_add_hash(&study->crashes, XXH3_64bits_withSeed(&result.crash.address,
                                                             sizeof(uint64_t), study->number)))
        propose(study, NO_SITE, input);
    study->hangs += result.timed_out;
    return !result.timed_out;
}

bool study_goes_on(const struct study *study)
{
    return !study->has_failed && study->hangs < MOST_HANGS && monotonic_ns() < study->deadline_ns;
}

void study_clear_budgets(struct study *study)
{
    for (uint32_t i = 0; i < study->budgets.count; i++)
        study->budgets.items[i] = study->records.items[i].is_checksum ? MOST_HITS : 0;
}

const struct comparison *study_find(const struct study *study, uint32_t site, unsigned hit)
{
    for (uint32_t i = 0; i < study->trial.count; i++)
        if (study->trial.items[i].site == site && study->trial.items[i].hit == hit)
            return &study->trial.items[i];
    return NULL;
}

void study_input(struct study *study, const void *input, size_t size)
{
    study->number++;
    study->edits.count = study->edit_bytes.count = study->goal_count = 0;
    study->runs = study->hangs = 0;
    study->deadline_ns = monotonic_ns() + LONGEST_STUDY_NS;
    index_free(&study->proposed);
    index_free(&study->crashes);

    /* The edits are of the input as it is repaired, so none is kept from before that. */
    mutant_set(&study->input, input, size);
    index_add_hash(&study->proposed, XXH3_64bits(input, size));
    goals_set_budgets(study);
    if (!checksums_repair(study, &study->input, MOST_HITS))
        return;
    propose(study, NO_SITE, &study->input);
    study->is_guarded = checksums_were_met(study);

    comparison_list baseline = study->trial;
    study->trial = study->baseline;
    study->baseline = baseline;
    goals_choose(study);
    checksums_discover(study);
    locate_goals(study);
    propose_series(study);
    study_clear_budgets(study);
}

void study_free(struct study *study)
{
    operand_reader_close(study->reader);
    ARRAY_FREE(study->records);
    ARRAY_FREE(study->budgets);
    ARRAY_FREE(study->baseline);
    ARRAY_FREE(study->trial);
    ARRAY_FREE(study->edits);
    ARRAY_FREE(study->edit_bytes);
    index_free(&study->proposed);
    index_free(&study->crashes);
}
