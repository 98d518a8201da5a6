/* The memo's second tier. A passage is a stretch of phrases that has come several times, kept as
 * its bytes. New bytes are compared with it, and every phrase that matches in full is taken
 * unparsed. */
#ifndef LIBDECODE_COVERAGE_PASSAGES_H
#define LIBDECODE_COVERAGE_PASSAGES_H

#include "libdecode/coverage/phrases.h"

#define SPAN_MAX_PHRASES 127
#define PASSAGES_MAX_PHRASES                                                                       \
    (UINT32_C(1) << 21)            /* in all; more would mostly be of inputs long past */
#define PASSAGES_MAX_APPENDED 1024 /* bytes at a time */

/* Beside links, the memo's trail has marks for a phrase, and for a span of phrases in a passage. */
static inline uint32_t mark_of_phrase(uint32_t id)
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

static inline uint32_t mark_phrase(uint32_t mark)
{
    return mark >> 2;
}

static inline uint32_t span_first(uint32_t mark)
{
    return mark >> 9;
}

static inline uint32_t span_count(uint32_t mark)
{
    return mark >> 2 & SPAN_MAX_PHRASES;
}

/* A place between two phrases of the passages. */
struct boundary {
    uint32_t offset; /* in `bytes` */
    uint32_t index;  /* in `ids`, of the next phrase */
};

/* A way into a passage. */
struct entry {
    uint32_t state; /* 0 for no entry */
    uint32_t passage;
    struct boundary start;
};

struct passage {
    uint32_t end;         /* in `bytes` */
    struct traits traits; /* of all its phrases, or more */
    struct entry next;    /* what came after it */
};

/* Where phrases end, for 64 of the passages' bytes. */
struct end_marks {
    uint64_t ends;          /* a bit on each byte that follows a phrase */
    struct boundary before; /* the last in earlier bytes */
};

/* All passages lie end to end, and the last may still grow. All zero is empty. */
struct passages {
    ARRAY(uint8_t) bytes;
    ARRAY(struct end_marks) ends;
    ARRAY(uint32_t) ids; /* of the phrases */
    ARRAY(struct passage) all;
    ARRAY(struct entry) entries;
    struct index index;  /* of `entries`, from 1 */
    uint32_t open_state; /* in which the last passage ends; 0 once it is closed */
    struct entry cursor; /* where the last match ended */
};

/* The ids of the phrases that a mark stands for, which is no link. `single` is room for one. */
static inline const uint32_t *passages_ids(const struct passages *passages, uint32_t mark,
                                           uint32_t *single, uint32_t *count)
{
    *single = mark_phrase(mark);
    *count = mark_is_span(mark) ? span_count(mark) : 1;
    return mark_is_span(mark) ? passages->ids.items + span_first(mark) : single;
}

/* The last boundary at or before `offset`. */
static inline __attribute__((always_inline)) struct boundary
passages_boundary(const struct passages *passages, uint32_t offset)
{
    const struct end_marks *marks = &passages->ends.items[offset / 64];
    uint64_t ends = marks->ends << (63 - offset % 64);

    return (struct boundary){ends ? offset - (uint32_t)__builtin_clzll(ends) : marks->before.offset,
                             marks->before.index + (uint32_t)__builtin_popcountll(ends)};
}

/* 0 if there is none. */
static inline uint32_t passages_find(const struct passages *passages, uint32_t hash, uint32_t state)
{
    struct index_search search = index_search(&passages->index, hash);
    uint32_t id;

    while ((id = index_next(&search)) && passages->entries.items[id - 1].state != state)
        ;
    return id;
}

/* Makes the last passage one that ends in `state`, with room to append once. False if there is
 * none. */
bool passages_open(struct passages *passages, uint32_t state);

/* Adds an entry at the end of the open passage. */
void passages_add_entry(struct passages *passages, uint32_t hash);

/* These append to the open passage: one phrase, or those from an entry up to a boundary. */
void passages_append(struct passages *passages, const struct phrase *phrase);
void passages_repeat(struct passages *passages, const struct entry *from, struct boundary end,
                     uint32_t end_state);

size_t passages_bytes(const struct passages *passages);
void passages_clear(struct passages *passages);

static inline bool passages_are_full(const struct passages *passages)
{
    return passages->ids.count + PASSAGES_MAX_APPENDED >= PASSAGES_MAX_PHRASES;
}

#endif
