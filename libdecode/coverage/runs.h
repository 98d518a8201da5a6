/* The memo's second tier. A run is a stretch of steps that has come more than once, kept as its raw
 * bytes. New bytes are compared with it, and every step that matches in full is taken unparsed. */
#ifndef LIBDECODE_COVERAGE_RUNS_H
#define LIBDECODE_COVERAGE_RUNS_H

#include "libdecode/coverage/steps.h"

#define RUN_WINDOW 32       /* the bytes that find a run */
#define RUN_TARGET_SIZE 512 /* a run is recorded until it is this long */
#define RUN_MAX_SIZE 1024
#define RUN_MAX_ENTRIES 32
#define RUN_SIGHTINGS 65536

/* The moment between two steps of a run. */
struct run_joint {
    uint32_t state;
    uint32_t offset; /* in `bytes` */
};

/* A way into a run, at any of its joints. */
struct run_entry {
    uint32_t hash; /* of the state and the window */
    uint32_t joint, offset;
    uint16_t size; /* up to the run's end; 0 in an empty slot */
    bool guarded;
};

/* All runs lie end to end. All zero is empty. */
struct runs {
    ARRAY(uint8_t) bytes;
    ARRAY(uint8_t) step_ends; /* a bit for each byte, set on the last of a step */
    ARRAY(struct run_joint) joints;
    ARRAY(uint32_t) marks;     /* of the step after each joint */
    struct run_entry *entries; /* a hash table */
    uint32_t entry_mask, entry_count;
};

/* A run in the making: the steps on the trail from `first_mark` on. */
struct recording {
    const uint8_t *bytes; /* NULL if there is none */
    uint32_t first_mark;
    uint32_t entry_count;
    struct {
        uint32_t hash, mark;
    } entries[RUN_MAX_ENTRIES];
};

/* Keeps a recording as a run, unless out of memory. */
void runs_add(struct runs *runs, const struct steps *steps, const struct recording *recording,
              const struct trail *trail);

size_t runs_bytes(const struct runs *runs);
void runs_clear(struct runs *runs);

#endif
