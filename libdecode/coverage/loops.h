/* The loops that use vectors. Each has one body, compiled for each kind of CPU. */
#ifndef LIBDECODE_COVERAGE_LOOPS_H
#define LIBDECODE_COVERAGE_LOOPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memo;
struct strip;
struct tally;

/* The loops may read this far past where they are. */
#define LOOP_LOOKAHEAD 192
/* Counters are searched in groups of this many. */
#define GROUP_SIZE 16

struct loops {
    /* Decodes from `bytes`, with the reader at rest, until `stop` is reached or a phrase comes that
     * cannot be kept or that passes `end`. Returns where it got to. */
    const uint8_t *(*scan)(struct memo *memo, const uint8_t *bytes, const uint8_t *stop,
                           const uint8_t *end);
    /* Does the work of strip.c for common packets, until about `stop` or a rare one. May be NULL.
     */
    void (*strip)(struct strip *strip, const uint8_t *stop);
    /* Lists the indexes of the values that are not zero, and returns how many. `groups` says where
     * to look; NULL is the first `count` groups. `list` needs room for all values. */
    size_t (*list_nonzero)(const uint32_t *values, const uint32_t *groups, size_t count,
                           uint32_t *list);
    /* Adds each phrase's slot list to the map, as often as the phrase was hit. False if out of
     * memory. */
    bool (*add_slot_lists)(struct tally *tally, const uint32_t *ids, size_t count, uint8_t *map);
};

extern const struct loops loops_scalar, loops_avx2, loops_avx512;

/* Those that this CPU runs, from the fastest at 0 to the scalar ones; then NULL. */
const struct loops *loops_at_rank(size_t rank);

static inline const struct loops *loops_best(void)
{
    return loops_at_rank(0);
}

#endif
