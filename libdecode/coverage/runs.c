#include "libdecode/coverage/runs.h"

#include <string.h>

/* The hot loop reads whole vectors, which may reach past the end of a run. */
#define SLACK 64

static void place(struct runs *runs, struct run_entry entry)
{
    uint32_t hash = run_hash(runs->bytes.items + entry.offset);

    entry.tag = run_tag(hash);
    for (uint32_t probe = 0; probe < RUN_MAX_PROBES; probe++) {
        struct run_entry *slot = &runs->entries[(hash + probe) & runs->entry_mask];
        if (slot->size && (slot->tag != entry.tag || slot->state != entry.state))
            continue;
        runs->entry_count += !slot->size;
        if (entry.size > slot->size)
            *slot = entry;
        return;
    }
}

static size_t count_slots(const struct runs *runs)
{
    return runs->entries ? (size_t)runs->entry_mask + 1 : 0;
}

static bool reserve_entries(struct runs *runs)
{
    struct run_entry *old = runs->entries;
    size_t old_size = count_slots(runs), size = old ? old_size * 2 : 8 * RUN_MAX_ENTRIES;

    if (runs->entry_count + RUN_MAX_ENTRIES < old_size / 2)
        return true;
    struct run_entry *entries = table_new(runs->bytes.pool, size * sizeof *entries);
    if (!entries)
        return false;
    runs->entries = entries;
    runs->entry_mask = (uint32_t)(size - 1);
    runs->entry_count = 0;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].size)
            place(runs, old[i]);
    pool_release(runs->bytes.pool, old, old_size * sizeof *old);
    return true;
}

/* The run that is being written at the end of the arrays. */
struct draft {
    uint32_t start, end; /* in `bytes` */
    uint32_t first_id;
    bool guarded, full;
};

/* Makes the blocks reach `offset`, after all steps so far. */
static void extend_blocks(struct runs *runs, uint32_t offset, uint32_t last_end)
{
    while (runs->blocks.count <= offset / 64)
        runs->blocks.items[runs->blocks.count++] = (struct run_block){0, runs->ids.count, last_end};
}

static void append_step(struct runs *runs, struct draft *draft, const struct step *step)
{
    uint32_t end = draft->end + step->size;

    draft->full |=
        end - draft->start > RUN_MAX_SIZE || runs->ids.count - draft->first_id == RUN_MAX_STEPS;
    if (draft->full)
        return;
    extend_blocks(runs, end, draft->end);
    runs->blocks.items[end / 64].ends |= UINT64_C(1) << end % 64;
    runs->ids.items[runs->ids.count++] = step->id;
    draft->end = end;
    draft->guarded |= step->guarded;
}

void runs_add(struct runs *runs, const struct steps *steps, const struct recording *recording,
              const struct trail *trail)
{
    struct draft draft = {runs->bytes.count, runs->bytes.count, runs->ids.count, false, false};
    struct run_entry entries[RUN_MAX_ENTRIES];
    uint32_t entry_count = 0, size = 0, single, count;

    if (trail->marks.count - recording->first_mark < 2 || runs_are_full(runs) ||
        !ARRAY_RESERVE(runs->bytes, RUN_MAX_SIZE + RUN_WINDOW + SLACK) ||
        !ARRAY_RESERVE(runs->blocks, (RUN_MAX_SIZE + RUN_WINDOW) / 64 + 2) ||
        !ARRAY_RESERVE(runs->ids, RUN_MAX_STEPS + SLACK) || !reserve_entries(runs))
        return;

    for (uint32_t i = recording->first_mark; i < trail->marks.count && !draft.full; i++) {
        if (entry_count < recording->entry_count && recording->entries[entry_count].mark == i) {
            entries[entry_count] =
                (struct run_entry){.state = recording->entries[entry_count].state,
                                   .offset = draft.end,
                                   .first = runs->ids.count};
            entry_count++;
            /* Its window may reach past the last step, and is needed to hash it again. */
            size = draft.end - draft.start + RUN_WINDOW;
        }
        const uint32_t *ids = runs_ids(runs, trail->marks.items[i], &single, &count);
        for (uint32_t k = 0; k < count; k++)
            __builtin_prefetch(step_of(steps, ids[k]));
        for (uint32_t k = 0; k < count; k++)
            append_step(runs, &draft, step_of(steps, ids[k]));
    }
    if (size < draft.end - draft.start)
        size = draft.end - draft.start;
    memcpy(runs->bytes.items + draft.start, recording->bytes, size);
    memset(runs->bytes.items + draft.start + size, 0, SLACK);
    runs->bytes.count += size;
    extend_blocks(runs, runs->bytes.count, draft.end);

    for (uint32_t i = 0; i < entry_count && entries[i].offset < draft.end; i++) {
        entries[i].size = (draft.end - entries[i].offset) & 0x7fff;
        entries[i].guarded = draft.guarded;
        place(runs, entries[i]);
    }
}

size_t runs_bytes(const struct runs *runs)
{
    return ARRAY_BYTES(runs->bytes) + ARRAY_BYTES(runs->blocks) + ARRAY_BYTES(runs->ids) +
           count_slots(runs) * sizeof *runs->entries;
}

void runs_clear(struct runs *runs)
{
    ARRAY_FREE(runs->bytes);
    ARRAY_FREE(runs->blocks);
    ARRAY_FREE(runs->ids);
    pool_release(runs->bytes.pool, runs->entries, count_slots(runs) * sizeof *runs->entries);
    runs->entries = NULL;
    runs->entry_mask = runs->entry_count = 0;
}
