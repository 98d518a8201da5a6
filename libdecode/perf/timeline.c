#include "libdecode/perf/timeline.h"

bool timeline_add(struct timeline *timeline, uint64_t key, uint64_t from, uint32_t value)
{
    uint32_t order = timeline->entries.count;

    if (!ARRAY_RESERVE(timeline->entries, 1))
        return false;
    timeline->entries.items[timeline->entries.count++] =
        (struct timeline_entry){key, from, value, order};
    return true;
}

static int compare_entries(const void *first, const void *second)
{
    const struct timeline_entry *a = first, *b = second;

    if (a->key != b->key)
        return compare_numbers(a->key, b->key);
    return a->from != b->from ? compare_numbers(a->from, b->from)
                              : compare_numbers(a->order, b->order);
}

void timeline_finish(struct timeline *timeline)
{
    struct timeline_entry *entries = timeline->entries.items;
    uint32_t count = timeline->entries.count, kept = 0;

    if (!count)
        return;
    qsort(entries, count, sizeof *entries, compare_entries);
    for (uint32_t i = count - 1; i--;)
        if (entries[i].value == TIMELINE_NEXT && entries[i].key == entries[i + 1].key)
            entries[i].value = entries[i + 1].value;
    for (uint32_t i = 0; i < count; i++) {
        bool repeats = kept && entries[kept - 1].key == entries[i].key &&
                       entries[kept - 1].value == entries[i].value;
        if (!repeats && entries[i].value != TIMELINE_NEXT)
            entries[kept++] = entries[i];
    }
    timeline->entries.count = kept;
}

bool timeline_find(const struct timeline *timeline, uint64_t key, uint64_t time, uint32_t *value,
                   uint64_t *until)
{
    const struct timeline_entry *entries = timeline->entries.items;
    uint32_t count = timeline->entries.count, low = 0, high = count;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (entries[middle].key < key ||
            (entries[middle].key == key && entries[middle].from <= time))
            low = middle + 1;
        else
            high = middle;
    }
    uint32_t found = low && entries[low - 1].key == key ? low - 1 : low;
    if (found == count || entries[found].key != key)
        return false;
    *value = entries[found].value;
    if (found + 1 < count && entries[found + 1].key == key && entries[found + 1].from < *until)
        *until = entries[found + 1].from;
    return true;
}
