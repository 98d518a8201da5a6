/* The memo: answers bytes that the engine has seen before, and learns those that it has not.
 * docs/architecture.md walks through it. */
#ifndef LIBDECODE_COVERAGE_MEMO_H
#define LIBDECODE_COVERAGE_MEMO_H

#include "libdecode/coverage/checkpoints.h"
#include "libdecode/coverage/loops.h"
#include "libdecode/coverage/passages.h"
#include "libdecode/coverage/reader.h"

#define MEMO_SIGHTINGS 8192
#define MAX_PATIENCE 64

struct memo {
    struct phrases phrases;
    struct passages passages;
    size_t to_record; /* bytes that the open passage is still to get */
    int patience;     /* how many more lookups may fall short before a burst */
    size_t burst;     /* the size of the last */
    struct reader *reader;
    const struct loops *loops;
    /* Where the bytes are a copy with checkpoints: those that the scan has not yet passed. */
    const uint8_t *copy;
    struct checkpoint *next_point, *last_point;
    bool wants_strip;                   /* the trace has padding, timing or frequent PSBs */
    uint64_t early_psb_limit;           /* the offset before which another PSB is frequent */
    uint64_t learnt_bytes;              /* ever */
    uint16_t sightings[MEMO_SIGHTINGS]; /* part of each key that found no entry, and a count */
};

void memo_init(struct memo *memo, struct reader *reader);

/* Move the engine's state between the reader and an id. memo_save returns 0 if out of memory. */
uint32_t memo_save(struct memo *memo);
void memo_restore(struct memo *memo, uint32_t state);

/* The size of a phrase that starts with a rare packet, at `offset` of the stream; 0 if there is
 * none. */
size_t memo_measure_rare_phrase(struct memo *memo, const uint8_t *bytes, size_t room,
                                uint64_t offset);

/* Cuts a span short before the first phrase whose code has changed or whose guard fails. If it is
 * guarded, the return stack is then as after it. */
struct boundary memo_check_span(struct memo *memo, struct traits traits, struct boundary start,
                                struct boundary end);

/* Has the engine decode the `size` bytes of an unknown phrase, with the reader in `state`; `room`
 * bytes are there. Returns the new phrase, whose mark is then the last on the trail; or NULL if it
 * cannot be kept, and then the trail has its links. `*used` is the number of bytes decoded. */
const struct phrase *memo_learn(struct memo *memo, uint32_t state, uint32_t hash,
                                const uint8_t *bytes, size_t size, size_t room, size_t *used);

#endif
