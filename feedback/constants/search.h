/* Looks for the place in an input where each hint's token belongs. A trace holds no data, so the
 * place is found by experiment, in three steps:
 *
 * probe  Disturb ranges of the input, halving those that matter. This tells for each hint which
 *        bytes are needed to reach its branch; the others are free.
 * fill   Repeat the token through all free bytes. A token of N bytes tries every free offset in N
 *        runs, however long the input is.
 * place  Write the token at single offsets that the fills could not try.
 */
#ifndef FEEDBACK_CONSTANTS_SEARCH_H
#define FEEDBACK_CONSTANTS_SEARCH_H

#include "feedback/constants/hints.h"

#include <stdbool.h>
#include <stddef.h>

#define SEARCH_MAX_RUNS 1024
#define SEARCH_MAX_PROBES 96

/* A candidate is at most this much longer than the input. */
#define SEARCH_GROWTH 128

enum search_step {
    SEARCH_PROBE,
    SEARCH_FILL,
    SEARCH_PLACE,
    SEARCH_DONE
};

struct search_range {
    size_t start, end;
    uint32_t needed_by; /* a bit for each hint */
    bool probed;
};

struct input_search {
    const struct hints *hints;
    size_t size;
    unsigned runs;
    enum search_step step;
    uint8_t first_hits[MAX_HINTS];

    /* The first is the room past the input's end; the rest cover the input, in order. */
    struct search_range ranges[SEARCH_MAX_PROBES + 1];
    unsigned range_count, last_probed;

    uint32_t spoiled; /* hints whose branch some fill did not reach */
    unsigned hint, attempt, places_left;
};

/* Starts on an input of `size` bytes, with the hints that the proxy found for it. */
void search_start(struct input_search *search, const struct hints *hints, size_t size);

/* Writes the next candidate and returns its size, or 0 if none is left. The hints must show the
 * run of the candidate before. */
size_t search_next(struct input_search *search, const uint8_t *input, uint8_t *candidate);

#endif
