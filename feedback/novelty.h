/* What is new in a run, beside those that have been added. */
#ifndef FEEDBACK_NOVELTY_H
#define FEEDBACK_NOVELTY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum novelty_kind {
    NOVELTY_NONE,
    NOVELTY_FURTHER, /* an edge is taken more often than ever, or by a longer input */
    NOVELTY_CLASS,   /* an edge's count is in another of AFL++'s classes */
    NOVELTY_EDGE,
};

struct novelty;

/* `map_size` is a multiple of 64. NULL if out of memory. */
struct novelty *novelty_new(size_t map_size);
void novelty_free(struct novelty *novelty);

/* The highest kind that applies. */
enum novelty_kind novelty_of(const struct novelty *novelty, const uint8_t *map, size_t input_size);
void novelty_add(struct novelty *novelty, const uint8_t *map, size_t input_size);

/* For runs with nothing new. It is true ever more rarely for the same map, so that samples go to
 * the rare ones. */
bool novelty_takes_sample(struct novelty *novelty, const uint8_t *map);

#endif
