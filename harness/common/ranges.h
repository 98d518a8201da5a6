/* A set of addresses. It allocates nothing, and is laid out alike in 32- and 64-bit code. */
#ifndef HARNESS_COMMON_RANGES_H
#define HARNESS_COMMON_RANGES_H

#include <stdbool.h>
#include <stdint.h>

#define RANGES_CAPACITY 4096

struct range {
    uint64_t start, end;
};

/* Sorted; no two ranges touch. */
struct ranges {
    uint64_t count;
    struct range items[RANGES_CAPACITY];
};

/* Both return false, and change nothing, if the set is full. */
bool ranges_add(struct ranges *set, uint64_t start, uint64_t end);
bool ranges_remove(struct ranges *set, uint64_t start, uint64_t end);

void ranges_copy(struct ranges *to, const struct ranges *from);
bool ranges_cover(const struct ranges *set, uint64_t start, uint64_t end);

#endif
