/* Values that change over time, for each of many keys. */
#ifndef LIBDECODE_PERF_TIMELINE_H
#define LIBDECODE_PERF_TIMELINE_H

#include "base/array.h"

struct timeline_entry {
    uint64_t key, from;
    uint32_t value, order; /* of entries with one time, the last to be added wins */
};

struct timeline {
    ARRAY(struct timeline_entry) entries;
};

/* An entry with this value takes that of the one after it. */
#define TIMELINE_NEXT UINT32_MAX

/* False if out of memory. */
bool timeline_add(struct timeline *timeline, uint64_t key, uint64_t from, uint32_t value);

/* Call this between adding and finding. */
void timeline_finish(struct timeline *timeline);

/* Sets `value` to the one at a time, and lowers `until` to when that changes. A key's first value
 * also holds before its time. False if the key has none. */
bool timeline_find(const struct timeline *timeline, uint64_t key, uint64_t time, uint32_t *value,
                   uint64_t *until);

static inline int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

#endif
