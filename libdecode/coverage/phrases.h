/* The memo's first tier. A phrase is what the engine did with a few packets: from this state, these
 * bytes lead to that state by these links. */
#ifndef LIBDECODE_COVERAGE_PHRASES_H
#define LIBDECODE_COVERAGE_PHRASES_H

#include "libdecode/flow/walk.h"

#define PHRASE_MAX_SIZE 128 /* enough for a PSB+ */
#define PHRASE_MAX_LINKS 254

/* The engine between two phrases. States are interned, so the hot loop handles only their ids. */
struct rest_state {
    struct event_state events;
    struct walk_state walk;
};

/* A return_change that needs no more alignment than a phrase has. */
struct phrase_change {
    uint32_t address[2], action;
};

#define PHRASE_NOT_SUMMED UINT8_MAX

/* What may keep a phrase, or a passage, from holding wherever its state and bytes come. */
struct traits {
    uint32_t regions;  /* a bit for that of each block */
    bool is_guarded;   /* it holds only for certain addresses on top of the return stack */
    bool is_irregular; /* it has a compressed return or a deferred TIP */
};

/* The phrase's bytes follow this, then its links, then its net changes to the return stack. */
struct phrase {
    uint32_t id;
    uint32_t from, to; /* states */
    uint8_t size, link_count;
    uint8_t change_count; /* or PHRASE_NOT_SUMMED */
    uint8_t peak : 6;     /* the most calls that were open at once */
    bool forgets : 1;     /* it ends with an empty return stack, as a PSB+ does */
    struct traits traits;
    uint8_t bytes[];
};

struct phrase_place {
    uint32_t place; /* in `records` */
    uint32_t to;    /* again, as it is all that the end of a match needs */
};

#define RECENT_BITS 15

/* All zero is empty. Id 0 is no state, and no phrase. */
struct phrases {
    ARRAY(struct rest_state) states;
    ARRAY(uint32_t) records;           /* phrases, end to end; `index` gives places in it */
    ARRAY(struct phrase_place) places; /* by id */
    ARRAY(uint64_t) checked;           /* by id: the last epoch in which it was found current */
    ARRAY(struct phrase_place) recent; /* for bursts, by a hash of state and bytes */
    struct index state_index, index;
    struct graph *graph;
    bool sums_changes; /* not worth their memory until there is a compressed return */
};

static inline const struct phrase *phrase_at(const struct phrases *phrases, uint32_t place)
{
    return (const struct phrase *)&phrases->records.items[place];
}

static inline const struct phrase *phrase_of(const struct phrases *phrases, uint32_t id)
{
    return phrase_at(phrases, phrases->places.items[id].place);
}

static inline const uint32_t *phrase_links(const struct phrase *phrase)
{
    return (const uint32_t *)(phrase + 1) + (phrase->size + 3) / 4;
}

/* 0 if out of memory. */
uint32_t phrases_state(struct phrases *phrases, const struct rest_state *state);

/* `head` gives the states, the size and `is_irregular`. NULL if out of memory, or if the phrase is
 * too big. */
const struct phrase *phrases_add(struct phrases *phrases, uint32_t hash, const struct phrase *head,
                                 const uint8_t *bytes, const uint32_t *marks, size_t mark_count);

/* Applies a phrase to the return stack. False, with the stack unchanged, if its guard fails. */
bool phrases_apply_by_links(const struct phrases *phrases, const struct phrase *phrase,
                            struct returns *returns);

static inline bool phrases_apply(const struct phrases *phrases, const struct phrase *phrase,
                                 struct returns *returns)
{
    const struct phrase_change *changes = (const void *)(phrase_links(phrase) + phrase->link_count);
    uint32_t top = returns->top, depth = returns->depth;

    /* A call and its return cancel out, unless the call pushed the oldest address off. */
    if (phrase->change_count == PHRASE_NOT_SUMMED || depth + phrase->peak > RETURNS_DEPTH)
        return phrases_apply_by_links(phrases, phrase, returns);
    for (uint32_t i = 0; i < phrase->change_count; i++) {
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

bool phrases_check(struct phrases *phrases, const struct phrase *phrase);

/* Whether the image still has the code that a phrase ran in. Its first state must be current. */
static inline bool phrases_is_current(struct phrases *phrases, const struct phrase *phrase)
{
    return !(phrases->graph->regions.suspects & phrase->traits.regions) ||
           phrases_check(phrases, phrase);
}

size_t phrases_bytes(const struct phrases *phrases);
void phrases_clear(struct phrases *phrases);

#endif
