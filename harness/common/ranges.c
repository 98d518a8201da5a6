#include "harness/common/ranges.h"

#include <string.h>

static size_t first_ending_from(const struct ranges *set, uint64_t address)
{
    size_t low = 0, high = (size_t)set->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set->items[middle].end < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t first_starting_after(const struct ranges *set, size_t index, uint64_t address)
{
    while (index < set->count && set->items[index].start <= address)
        index++;
    return index;
}

static bool replace(struct ranges *set, size_t first, size_t end, const struct range *with,
                    size_t count)
{
    size_t tail = (size_t)set->count - end;
    if (first + count + tail > RANGES_CAPACITY)
        return false;
    memmove(&set->items[first + count], &set->items[end], tail * sizeof *with);
    memcpy(&set->items[first], with, count * sizeof *with);
    set->count = first + count + tail;
    return true;
}

bool ranges_add(struct ranges *set, uint64_t start, uint64_t end)
{
    if (start >= end)
        return true;
    size_t first = first_ending_from(set, start), after = first_starting_after(set, first, end);
    struct range merged = {start, end};
    if (first < after && set->items[first].start < start)
        merged.start = set->items[first].start;
    if (first < after && set->items[after - 1].end > end)
        merged.end = set->items[after - 1].end;
    return replace(set, first, after, &merged, 1);
}

bool ranges_remove(struct ranges *set, uint64_t start, uint64_t end)
{
    size_t first = first_ending_from(set, start), after = first_starting_after(set, first, end);
    if (start >= end || first == after)
        return true;
    struct range kept[2] = {{0, 0}, {0, 0}};
    size_t count = 0;
    if (set->items[first].start < start)
        kept[count++] = (struct range){set->items[first].start, start};
    if (set->items[after - 1].end > end)
        kept[count++] = (struct range){end, set->items[after - 1].end};
    return replace(set, first, after, kept, count);
}

bool ranges_cover(const struct ranges *set, uint64_t start, uint64_t end)
{
    size_t index = first_ending_from(set, end);
    return index < set->count && set->items[index].start <= start;
}

void ranges_copy(struct ranges *to, const struct ranges *from)
{
    to->count = from->count;
    memcpy(to->items, from->items, (size_t)from->count * sizeof *from->items);
}
