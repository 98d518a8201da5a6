/* The memo's first tier. A step is what the engine did with a few packets: from this state, these
 * bytes lead to that state by these links. */
#ifndef LIBDECODE_COVERAGE_STEPS_H
#define LIBDECODE_COVERAGE_STEPS_H

#include "libdecode/flow/walk.h"

#define STEP_MAX_SIZE 128 /* enough for a PSB+ */
#define STEP_MAX_LINKS 254

/* The engine between two steps. States are interned, so the hot loop handles only their ids. */
struct rest_state {
    struct event_state events;
    struct walk_state walk;
};

/* A return_change that needs no more alignment than a step has. */
struct step_change {
    uint32_t address[2], action;
};

#define STEP_NOT_SUMMED UINT8_MAX

/* The step's bytes follow this, then its links, then its net changes to the return stack. */
struct step {
    uint32_t id;
    uint32_t from, to; /* states */
    uint8_t size, link_count;
    uint8_t change_count; /* or STEP_NOT_SUMMED */
    uint8_t peak : 6;     /* the most calls that were open at once */
    bool guarded : 1;     /* it holds only for certain addresses on top of the return stack */
    bool forgets : 1;     /* it ends with an empty return stack, as a PSB+ does */
    uint8_t bytes[];
};

struct step_place {
    uint32_t place;   /* in `records` */
    uint32_t to;      /* again, as it is all that the end of a run needs */
    uint32_t regions; /* a bit for that of each block */
    uint64_t checked; /* the last epoch in which it was found current */
};

/* All zero is empty. Id 0 is no state, and no step. */
struct steps {
    ARRAY(struct rest_state) states;
    ARRAY(uint32_t) records;         /* steps, end to end; `index` gives places in it */
    ARRAY(struct step_place) places; /* by id */
    struct index state_index, index;
    struct graph *graph;
    bool sums_changes; /* not worth their memory until there is a compressed return */
};

static inline const struct step *step_at(const struct steps *steps, uint32_t place)
{
    return (const struct step *)&steps->records.items[place];
}

static inline const struct step *step_of(const struct steps *steps, uint32_t id)
{
    return step_at(steps, steps->places.items[id].place);
}

static inline const uint32_t *step_links(const struct step *step)
{
    return (const uint32_t *)(step + 1) + (step->size + 3) / 4;
}

/* 0 if out of memory. */
uint32_t steps_state(struct steps *steps, const struct rest_state *state);

/* `head` gives the states and the size. NULL if out of memory, or if the step is too big. */
const struct step *steps_add(struct steps *steps, uint32_t hash, const struct step *head,
                             const uint8_t *bytes, const uint32_t *marks, size_t mark_count);

/* Applies a step to the return stack. False, with the stack unchanged, if its guard fails. */
bool steps_apply_by_links(const struct steps *steps, const struct step *step,
                          struct returns *returns);

static inline bool steps_apply(const struct steps *steps, const struct step *step,
                               struct returns *returns)
{
    const struct step_change *changes = (const void *)(step_links(step) + step->link_count);
    uint32_t top = returns->top, depth = returns->depth;

    /* A call and its return cancel out, unless the call pushed the oldest address off. */
    if (step->change_count == STEP_NOT_SUMMED || depth + step->peak > RETURNS_DEPTH)
        return steps_apply_by_links(steps, step, returns);
    for (uint32_t i = 0; i < step->change_count; i++) {
        struct return_change change = {
            (uint64_t)changes[i].address[1] << 32 | changes[i].address[0], changes[i].action};
        if (!returns_allow(returns, change)) {
            returns->top = top;
            returns->depth = depth;
            return false;
        }
        returns_apply(returns, change);
    }
    return true;
}

bool steps_check(struct steps *steps, uint32_t id);

/* Whether the image still has the code that a step ran in. Its first state must be current. */
static inline bool steps_is_current(struct steps *steps, uint32_t id)
{
    const struct regions *regions = &steps->graph->regions;

    return !regions->suspects || !(regions->suspects & steps->places.items[id].regions) ||
           steps->places.items[id].checked == regions->epoch || steps_check(steps, id);
}

size_t steps_bytes(const struct steps *steps);
void steps_clear(struct steps *steps);

#endif
