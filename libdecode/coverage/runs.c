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

static bool reserve_entries(struct runs *runs)
{
    struct run_entry *old = runs->entries;
    size_t old_size = old ? (size_t)runs->entry_mask + 1 : 0,
           size = old ? old_size * 2 : 8 * RUN_MAX_ENTRIES;

    if (runs->entry_count + RUN_MAX_ENTRIES < old_size / 2)
        return true;
    struct run_entry *entries = malloc(size * sizeof *entries);
    if (!entries)
        return false;
    touch_pages(entries, size * sizeof *entries);
    memset(entries, 0, size * sizeof *entries);
    runs->entries = entries;
    runs->entry_mask = (uint32_t)(size - 1);
    runs->entry_count = 0;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].size)
            place(runs, old[i]);
    free(old);
    return true;
}

void runs_add(struct runs *runs, const struct steps *steps, const struct recording *recording,
              const struct trail *trail)
{
    uint32_t mark_count = trail->marks.count - recording->first_mark, count = 0;
    uint32_t start = runs->bytes.count, end = start;
    const uint32_t *marks = trail->marks.items + recording->first_mark;
    uint8_t flags = 0;

    if (mark_count < 2 || !ARRAY_RESERVE(runs->bytes, RUN_MAX_SIZE + RUN_WINDOW + SLACK) ||
        !ARRAY_RESERVE(runs->step_ends, RUN_MAX_SIZE / 8 + SLACK) ||
        !ARRAY_RESERVE(runs->marks, mark_count + SLACK) || !reserve_entries(runs))
        return;

    memset(runs->step_ends.items + runs->step_ends.count, 0, RUN_MAX_SIZE / 8 + 32);
    for (; count < mark_count; count++) {
        struct step_end step = steps->ends.items[mark_id(marks[count])];
        if (end - start + step.size > RUN_MAX_SIZE)
            break;
        end += step.size;
        flags |= step.flags;
        runs->step_ends.items[(end - 1) / 8] |= (uint8_t)(1U << (end - 1) % 8);
    }
    /* The last entry's window may reach past the last step, and is needed to hash it again. */
    size_t size = end - start,
           last_window =
               (size_t)(recording->entries[recording->entry_count - 1].window - recording->bytes);
    if (size < last_window + RUN_WINDOW)
        size = last_window + RUN_WINDOW;
    memcpy(runs->bytes.items + start, recording->bytes, size);
    memset(runs->bytes.items + start + size, 0, SLACK);
    memcpy(runs->marks.items + runs->marks.count, marks, count * sizeof *marks);

    for (uint32_t i = 0; i < recording->entry_count; i++) {
        uint32_t mark = recording->entries[i].mark - recording->first_mark;
        uint32_t offset = start + (uint32_t)(recording->entries[i].window - recording->bytes);
        if (mark < count)
            place(runs,
                  (struct run_entry){recording->entries[i].state, offset, runs->marks.count + mark,
                                     (end - offset) & 0x7fff, (flags & STEP_GUARDED) != 0, 0});
    }
    runs->bytes.count = start + (uint32_t)size;
    runs->step_ends.count = (runs->bytes.count + 7) / 8;
    runs->marks.count += count;
}

size_t runs_bytes(const struct runs *runs)
{
    return ARRAY_BYTES(runs->bytes) + ARRAY_BYTES(runs->step_ends) + ARRAY_BYTES(runs->marks) +
           (runs->entries ? ((size_t)runs->entry_mask + 1) * sizeof *runs->entries : 0);
}

void runs_clear(struct runs *runs)
{
    free(runs->bytes.items);
    free(runs->step_ends.items);
    free(runs->marks.items);
    free(runs->entries);
    *runs = (struct runs){0};
}
