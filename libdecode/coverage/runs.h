/* The memo's second tier. A run is a stretch of steps that has come several times, kept as its raw
 * bytes. New bytes are compared with it, and every step that matches in full is taken unparsed. */
#ifndef LIBDECODE_COVERAGE_RUNS_H
#define LIBDECODE_COVERAGE_RUNS_H

#include "libdecode/coverage/steps.h"

#define RUN_WINDOW 32       /* the bytes that find a run */
#define RUN_TARGET_SIZE 512 /* a run is recorded until it is this long */
#define RUN_MAX_SIZE 2048
#define RUN_MAX_STEPS 127
#define RUN_MAX_ENTRIES 32
#define RUN_MAX_PROBES 16
#define RUNS_MAX_STEPS (UINT32_C(1) << 23) /* in all runs together */

/* Beside links, the memo's trail has marks for a step, and for a span of steps in a run. */
static inline uint32_t mark_of_step(uint32_t id)
{
    return id << 2;
}

static inline uint32_t mark_of_span(uint32_t first, uint32_t count)
{
    return first << 9 | count << 2 | 2;
}

static inline bool mark_is_span(uint32_t mark)
{
    return mark & 2;
}

static inline uint32_t mark_step(uint32_t mark)
{
    return mark >> 2;
}

static inline uint32_t span_first(uint32_t mark)
{
    return mark >> 9;
}

static inline uint32_t span_count(uint32_t mark)
{
    return mark >> 2 & RUN_MAX_STEPS;
}

/* A way into a run, before any of its steps. */
struct run_entry {
    uint32_t state;
    uint32_t offset;    /* in `bytes` */
    uint32_t first;     /* in `ids` */
    uint16_t size : 15; /* up to the run's end; 0 in an empty slot */
    uint16_t guarded : 1;
    uint16_t tag; /* part of the window's hash */
};

/* Where steps end, for 64 of the runs' bytes. */
struct run_block {
    uint64_t ends;     /* a bit on each byte that follows a step */
    uint32_t steps;    /* that end in earlier blocks */
    uint32_t last_end; /* of those, in `bytes` */
};

/* All runs lie end to end. All zero is empty. */
struct runs {
    ARRAY(uint8_t) bytes;
    ARRAY(struct run_block) blocks;
    ARRAY(uint32_t) ids;       /* of the steps */
    struct run_entry *entries; /* a hash table */
    uint32_t entry_mask, entry_count;
};

/* The ids of the steps that a mark stands for, which is no link. `single` is room for one. */
static inline const uint32_t *runs_ids(const struct runs *runs, uint32_t mark, uint32_t *single,
                                       uint32_t *count)
{
    *single = mark_step(mark);
    *count = mark_is_span(mark) ? span_count(mark) : 1;
    return mark_is_span(mark) ? runs->ids.items + span_first(mark) : single;
}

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
    } entries[RUN_MAX_ENTRIES];
};

/* Keeps a recording as a run, unless out of memory. */
void runs_add(struct runs *runs, const struct steps *steps, const struct recording *recording,
              const struct trail *trail);

static inline bool runs_are_full(const struct runs *runs)
{
    return runs->ids.count + RUN_MAX_STEPS >= RUNS_MAX_STEPS;
}

size_t runs_bytes(const struct runs *runs);
void runs_clear(struct runs *runs);

#endif
