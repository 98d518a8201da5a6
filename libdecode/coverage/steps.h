/* The memo's first tier. A step is what the engine did with a few packets: from this state, these
 * bytes lead to that state by these links. */
#ifndef LIBDECODE_COVERAGE_STEPS_H
#define LIBDECODE_COVERAGE_STEPS_H

#include "libdecode/flow/walk.h"

#define STEP_MAX_SIZE 128 /* enough for a PSB+ */
#define STEP_MAX_LINKS 255

/* The engine between two steps. States are interned, so the hot loop handles only their ids. */
struct rest_state {
    struct event_state events;
    struct walk_state walk;
};

enum step_flag {
    STEP_GUARDED = 1, /* it holds only for certain addresses on top of the return stack */
    STEP_FORGETS = 2, /* it ends with an empty return stack, as a PSB+ does */
};

/* What a lookup needs. The step's bytes follow it. */
struct step_key {
    uint32_t id;
    uint32_t from; /* state */
    uint32_t size;
    uint8_t bytes[];
};

/* What taking a step needs. */
struct step_end {
    uint32_t to; /* state */
    uint8_t size;
    uint8_t flags;
};

/* What it did: ranges of `links` and `changes`. */
struct step_effect {
    uint32_t first_link, first_change;
    uint16_t link_count;
    uint8_t change_count;
    uint8_t peak; /* the most calls that were open at once; UINT8_MAX if `changes` has nothing */
};

/* All zero is empty. Id 0 is no state, and no step. */
struct steps {
    ARRAY(struct rest_state) states;
    ARRAY(uint32_t) keys; /* step_keys, end to end; `index` gives places in it */
    ARRAY(struct step_end) ends;
    ARRAY(struct step_effect) effects;
    ARRAY(uint32_t) links;
    ARRAY(struct return_change) changes; /* net: first the pops, then the pushes */
    struct index state_index, index;
    const struct graph *graph;
    bool met_compressed_return; /* until then `changes` is not worth its memory */
};

static inline const struct step_key *steps_key(const struct steps *steps, uint32_t place)
{
    return (const struct step_key *)&steps->keys.items[place];
}

static inline uint32_t mark_of_step(uint32_t step)
{
    return step * 2;
}

/* These return 0 if out of memory, or if the step is too big to keep. */
uint32_t steps_state(struct steps *steps, const struct rest_state *state);
uint32_t steps_add(struct steps *steps, uint32_t hash, uint32_t from, uint32_t to,
                   const uint8_t *bytes, size_t size, const uint32_t *marks, size_t mark_count);

/* Applies a step to the return stack. False, with the stack unchanged, if its guard fails. */
bool steps_apply_slowly(const struct steps *steps, uint32_t step, struct returns *returns);

static inline bool steps_apply(const struct steps *steps, uint32_t step, struct returns *returns)
{
    const struct step_effect *effect = &steps->effects.items[step];
    const struct return_change *changes = steps->changes.items;
    uint32_t top = returns->top, depth = returns->depth;

    /* A call and its return cancel out, unless the call pushed the oldest address off. */
    if (depth + effect->peak > RETURNS_DEPTH)
        return steps_apply_slowly(steps, step, returns);
    for (uint32_t i = effect->first_change; i < effect->first_change + effect->change_count; i++) {
        if (!returns_allow(returns, changes[i])) {
            returns->top = top;
            returns->depth = depth;
            return false;
        }
        returns_apply(returns, changes[i]);
    }
    return true;
}

size_t steps_bytes(const struct steps *steps);
void steps_clear(struct steps *steps);

#endif
