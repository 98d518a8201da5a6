/* The memo: answers bytes that the engine has seen before, and learns those that it has not.
 * docs/architecture.md walks through it. */
#ifndef LIBDECODE_COVERAGE_MEMO_H
#define LIBDECODE_COVERAGE_MEMO_H

#include "libdecode/coverage/reader.h"
#include "libdecode/coverage/runs.h"

/* The hot loop may read this far past where it is, so the engine takes the last bytes of a piece.
 */
#define MEMO_LOOKAHEAD (STEP_MAX_SIZE + 32)

struct memo;

/* Decodes from `bytes`, with the reader at rest, until `stop` is reached or a step comes that
 * cannot be kept. The MEMO_LOOKAHEAD bytes after `stop` must be readable. Returns where it got to.
 */
typedef const uint8_t *memo_scan(struct memo *memo, const uint8_t *bytes, const uint8_t *stop);

struct memo {
    struct steps steps;
    struct runs runs;
    struct recording recording;
    struct reader *reader;
    memo_scan *scan;
    uint64_t run_bytes, step_bytes, learnt_bytes; /* decoded by each means, ever */
    uint8_t sightings[RUN_SIGHTINGS]; /* part of the hash of each window that found no run */
};

/* One body, compiled twice. */
memo_scan memo_scan_scalar, memo_scan_avx2;

void memo_init(struct memo *memo, struct reader *reader);

/* Move the engine's state between the reader and an id. memo_save returns 0 if out of memory. */
uint32_t memo_save(struct memo *memo);
void memo_restore(struct memo *memo, uint32_t state);

/* The size of a step that starts with a rare packet; 0 if there is none. `*is_timing` says that the
 * bytes are a timing packet instead. */
size_t memo_measure_rare_step(const struct memo *memo, const uint8_t *bytes, bool *is_timing);

/* Has the engine decode the `size` bytes of an unknown step, with the reader in `state`. Returns
 * the new step, whose mark is then the last on the trail; or 0 if it cannot be kept, and then the
 * trail has its links. `*used` is the number of bytes decoded. */
uint32_t memo_learn(struct memo *memo, uint32_t state, uint32_t hash, const uint8_t *bytes,
                    size_t size, size_t *used);

/* Makes a run of the recording, if there is one. */
void memo_end_recording(struct memo *memo);

#endif
