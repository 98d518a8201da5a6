/* The memo: answers bytes that the engine has seen before, and learns those that it has not.
 * docs/architecture.md walks through it. */
#ifndef LIBDECODE_COVERAGE_MEMO_H
#define LIBDECODE_COVERAGE_MEMO_H

#include "libdecode/coverage/loops.h"
#include "libdecode/coverage/reader.h"
#include "libdecode/coverage/runs.h"

#define MEMO_SIGHTINGS 16384

struct memo {
    struct steps steps;
    struct runs runs;
    struct recording recording;
    struct reader *reader;
    const struct loops *loops;
    bool met_timing;
    uint64_t run_bytes, step_bytes, learnt_bytes; /* decoded by each means, ever */
    uint8_t sightings[MEMO_SIGHTINGS]; /* part of the hash of each window that found no run */
};

void memo_init(struct memo *memo, struct reader *reader);

/* Move the engine's state between the reader and an id. memo_save returns 0 if out of memory. */
uint32_t memo_save(struct memo *memo);
void memo_restore(struct memo *memo, uint32_t state);

/* The size of a step that starts with a rare packet; 0 if there is none, or if it holds timing. */
size_t memo_measure_rare_step(struct memo *memo, const uint8_t *bytes);

/* Has the engine decode the `size` bytes of an unknown step, with the reader in `state`; `room`
 * bytes are there. Returns the new step, whose mark is then the last on the trail; or NULL if it
 * cannot be kept, and then the trail has its links. `*used` is the number of bytes decoded. */
const struct step *memo_learn(struct memo *memo, uint32_t state, uint32_t hash,
                              const uint8_t *bytes, size_t size, size_t room, size_t *used);

/* Makes a run of the recording, if there is one. */
void memo_end_recording(struct memo *memo);

#endif
