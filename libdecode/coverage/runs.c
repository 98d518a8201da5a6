#include "libdecode/coverage/runs.h"

#include <string.h>

/* The hot loop reads whole vectors, which may reach past the end of a run. */
#define SLACK 64

static void place(struct runs *runs, struct run_entry entry)
{
    for (uint32_t position = entry.hash;; position++) {
        struct run_entry *slot = &runs->entries[position & runs->entry_mask];
        if (slot->size && slot->hash != entry.hash)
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

    if (runs->entry_count + RUN_MAX_ENTRIES < old_size / 3)
        return true;
    struct run_entry *entries = calloc(size, sizeof *entries);
    if (!entries)
        return false;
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
    uint32_t first_joint = runs->joints.count, start = runs->bytes.count, end = start;
    const uint32_t *marks = trail->marks.items + recording->first_mark;
    uint8_t flags = 0;

    if (mark_count < 2 || !ARRAY_RESERVE(runs->bytes, RUN_MAX_SIZE + SLACK) ||
        !ARRAY_RESERVE(runs->step_ends, RUN_MAX_SIZE / 8 + SLACK) ||
        !ARRAY_RESERVE(runs->joints, mark_count + SLACK) ||
        !ARRAY_RESERVE(runs->marks, mark_count + SLACK) || !reserve_entries(runs))
        return;

    struct run_joint *joints = runs->joints.items + first_joint;
    memset(runs->step_ends.items + runs->step_ends.count, 0, RUN_MAX_SIZE / 8 + 16);
    joints[0] = (struct run_joint){steps->all.items[mark_id(marks[0])].from, start};
    for (; count < mark_count; count++) {
        const struct step *step = &steps->all.items[mark_id(marks[count])];
        if (end - start + step->size > RUN_MAX_SIZE)
            break;
        end += step->size;
        flags |= step->flags;
        runs->step_ends.items[(end - 1) / 8] |= (uint8_t)(1U << (end - 1) % 8);
        joints[count + 1] = (struct run_joint){step->to, end};
    }
    memcpy(runs->bytes.items + start, recording->bytes, end - start);
    memset(runs->bytes.items + end, 0, SLACK);
    memcpy(runs->marks.items + first_joint, marks, count * sizeof *marks);
    runs->bytes.count = end;
    runs->step_ends.count = (end + 7) / 8;
    runs->joints.count = runs->marks.count = first_joint + count + 1;

    for (uint32_t i = 0; i < recording->entry_count; i++) {
        uint32_t joint = recording->entries[i].mark - recording->first_mark;
        if (joint < count)
            place(runs, (struct run_entry){
                            recording->entries[i].hash, first_joint + joint, joints[joint].offset,
                            (uint16_t)(end - joints[joint].offset), flags & STEP_GUARDED});
    }
}

size_t runs_bytes(const struct runs *runs)
{
    return ARRAY_BYTES(runs->bytes) + ARRAY_BYTES(runs->step_ends) + ARRAY_BYTES(runs->joints) +
           ARRAY_BYTES(runs->marks) +
           (runs->entries ? ((size_t)runs->entry_mask + 1) * sizeof *runs->entries : 0);
}

void runs_clear(struct runs *runs)
{
    free(runs->bytes.items);
    free(runs->step_ends.items);
    free(runs->joints.items);
    free(runs->marks.items);
    free(runs->entries);
    *runs = (struct runs){0};
}
