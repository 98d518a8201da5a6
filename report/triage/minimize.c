#include "report/triage/minimize.h"

#include "base/clock.h"

#include <string.h>
#include <sys/param.h>

#define TIME_FOR_A_BUG (60 * NS_PER_SECOND)

/* A cut input that takes this much longer than the whole one is taken for a hang. */
#define SLOWER_BY 20
#define LEAST_PATIENCE_MS 1000

/* An input this small is also tried with each stretch cut out, whatever its length. */
#define SMALL_INPUT 24

struct minimizer {
    struct examiner *examiner;
    const struct account *bug;
    unsigned timeout_ms;
    input_buffer *best, trial;
    uint64_t deadline_ns;
    struct index failures; /* so that nothing is run twice */
    struct error *error;
    bool has_failed;
};

static bool goes_on(const struct minimizer *minimizer)
{
    return !minimizer->has_failed && monotonic_ns() < minimizer->deadline_ns;
}

static bool shows_bug(struct minimizer *minimizer, const input_buffer *bytes)
{
    struct target_input input = {bytes->items, bytes->count};
    struct account account;

    minimizer->has_failed |= !examiner_run(minimizer->examiner, &input, minimizer->timeout_ms,
                                           &account, minimizer->error);
    bool is_same = account.id == minimizer->bug->id && account.kind == minimizer->bug->kind;
    account_free(&account);
    return is_same && !minimizer->has_failed;
}

static bool try_cut(struct minimizer *minimizer, uint32_t start, uint32_t size)
{
    input_buffer *best = minimizer->best, *trial = &minimizer->trial;

    trial->count = best->count - size;
    memcpy(trial->items, best->items, start);
    memcpy(trial->items + start, best->items + start + size, trial->count - start);
    uint64_t hash = XXH3_64bits(trial->items, trial->count);
    if (index_has_hash(&minimizer->failures, hash))
        return false;
    /* Twice, as one that only does so by luck would be of no use. */
    for (int runs = 0; runs < 2; runs++) {
        if (!shows_bug(minimizer, trial)) {
            index_add_hash(&minimizer->failures, hash);
            return false;
        }
    }
    best->count = trial->count;
    memcpy(best->items, trial->items, trial->count);
    return true;
}

/* From the end, which the program has often not read. */
static void cut_stretches(struct minimizer *minimizer, uint32_t size, uint32_t step)
{
    for (uint32_t end = minimizer->best->count; end && goes_on(minimizer);) {
        uint32_t cut = MIN(size, end);
        end -= try_cut(minimizer, end - cut, cut) ? cut : MIN(step, end);
    }
}

bool minimize(struct examiner *examiner, const struct account *bug, unsigned timeout_ms,
              input_buffer *bytes, bool *is_minimal, struct error *error)
{
    uint64_t start = monotonic_ns();
    struct minimizer minimizer = {
        examiner, bug, timeout_ms, bytes, .deadline_ns = start + TIME_FOR_A_BUG, .error = error};

    if (!ARRAY_RESERVE(minimizer.trial, bytes->count + 1))
        return error_no_memory(error);
    if (bug->kind != BUG_HANG && shows_bug(&minimizer, bytes))
        minimizer.timeout_ms = (unsigned)MIN(
            timeout_ms, LEAST_PATIENCE_MS + SLOWER_BY * (monotonic_ns() - start) / NS_PER_MS);
    for (uint32_t before = UINT32_MAX; bytes->count < before && goes_on(&minimizer);) {
        before = bytes->count;
        for (uint32_t size = UINT32_C(1) << 30; size; size /= 2)
            if (size < 2 * bytes->count)
                cut_stretches(&minimizer, size, size);
        bool is_stuck = bytes->count == before && before <= SMALL_INPUT;
        for (uint32_t size = before; is_stuck && size > 1; size--)
            cut_stretches(&minimizer, size, 1);
    }
    *is_minimal = goes_on(&minimizer);
    ARRAY_FREE(minimizer.trial);
    index_free(&minimizer.failures);
    return !minimizer.has_failed;
}
