/* The memo's second tier. A run is a stretch of steps that has come more than once, kept as its raw
 * bytes. New bytes are compared with it, and every step that matches in full is taken unparsed. */
#ifndef LIBDECODE_COVERAGE_RUNS_H
#define LIBDECODE_COVERAGE_RUNS_H

#include "libdecode/coverage/steps.h"

#define RUN_WINDOW 32       /* the bytes that find a run */
#define RUN_TARGET_SIZE 512 /* a run is recorded until it is this long */
#define RUN_MAX_SIZE 1024
#define RUN_MAX_ENTRIES 32
#define RUN_MAX_PROBES 16
#define RUN_SIGHTINGS 65536

/* A way into a run, before any of its steps. */
struct run_entry {
    uint32_t state;
    uint32_t offset;    /* in `bytes` */
    uint32_t mark;      /* in `marks` */
    uint16_t size : 15; /* up to the run's end; 0 in an empty slot */
    uint16_t guarded : 1;
    uint16_t tag; /* part of the window's hash */
};

/* All runs lie end to end. All zero is empty. */
struct runs {
    ARRAY(uint8_t) bytes;
    ARRAY(uint8_t) step_ends; /* a bit for each byte, set on the last of a step */
    ARRAY(uint32_t) marks;
    struct run_entry *entries; /* a hash table */
    uint32_t entry_mask, entry_count;
};

/* The state is left out so that a lookup need not wait for it. */
static inline uint32_t run_hash(const uint8_t *window)
{
    return (uint32_t)XXH3_64bits(window, RUN_WINDOW);
}

static inline uint16_t run_tag(uint32_t hash)
{
    return (uint16_t)(hash >> 16);
}

/* A run in the making: the steps on the trail from `first_mark` on. */
struct recording {
    const uint8_t *bytes; /* NULL if there is none */
    uint32_t first_mark;
    uint32_t entry_count;
    struct {
        uint32_t state, mark;
        const uint8_t *window;
    } entries[RUN_MAX_ENTRIES];
};

/* Keeps a recording as a run, unless out of memory. */
void runs_add(struct runs *runs, const struct steps *steps, const struct recording *recording,
              const struct trail *trail);

size_t runs_bytes(const struct runs *runs);
void runs_clear(struct runs *runs);

#endif
