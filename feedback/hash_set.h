/* A set of 64-bit hashes. All zero is an empty set. */
#ifndef FEEDBACK_HASH_SET_H
#define FEEDBACK_HASH_SET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bounds a set at 64 MiB, however much code a target generates. */
#define HASH_SET_MAX_COUNT ((size_t)4 << 20)

struct hash_set {
    uint64_t *cells;
    size_t capacity, count;
};

/* Returns whether `hash` was added: false if it is there already, or there is no room. */
bool hash_set_add(struct hash_set *set, uint64_t hash);
bool hash_set_has(const struct hash_set *set, uint64_t hash);

/* Empties the set and frees its memory. */
void hash_set_clear(struct hash_set *set);

#endif
