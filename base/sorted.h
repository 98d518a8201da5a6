/* Sorting and searching the arrays of array.h. */
#ifndef BASE_SORTED_H
#define BASE_SORTED_H

#include "base/array.h"

#define NO_INDEX UINT32_MAX

#define SORT(array, compare)                                                                       \
    ((array).count ? qsort((array).items, (array).count, ARRAY_ITEM_SIZE(array), compare) : (void)0)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* What follows is for items whose first member is a 64-bit address. */

static inline int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static inline uint32_t count_up_to(const void *items, uint32_t count, size_t size, uint64_t address)
{
    uint32_t low = 0, high = count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * size) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline uint32_t index_at(const void *items, uint32_t count, size_t size, uint64_t address)
{
    uint32_t i = count_up_to(items, count, size, address);
    return i && *(const uint64_t *)((const char *)items + (i - 1) * size) == address ? i - 1
                                                                                     : NO_INDEX;
}

/* In a sorted array, the index of the last item at or below `address`, or NO_INDEX. */
#define INDEX_BELOW(array, address)                                                                \
    (count_up_to((array).items, (array).count, ARRAY_ITEM_SIZE(array), address) - 1)

/* In a sorted array, the index of the last item at `address`, or NO_INDEX. */
#define INDEX_AT(array, address)                                                                   \
    index_at((array).items, (array).count, ARRAY_ITEM_SIZE(array), address)

#endif
