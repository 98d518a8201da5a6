/* Padding, timing packets, PSBs and interrupts fall anywhere, and would make every stretch of bytes
 * unique. The path depends on none of them, so the memo is given a copy without them. */
#ifndef LIBDECODE_COVERAGE_STRIP_H
#define LIBDECODE_COVERAGE_STRIP_H

#include "libdecode/coverage/checkpoints.h"
#include "libdecode/coverage/loops.h"
#include "libdecode/coverage/reader.h"

#define STRIP_MAX_SIZE 65536
#define STRIP_PLANES 4
#define HEADER_MAX_SIZE 96

/* A PSB+ that was parsed. The next is mostly the same but for its address. */
struct header {
    uint8_t bytes[HEADER_MAX_SIZE], mask[HEADER_MAX_SIZE];
    uint8_t size;          /* 0 for none */
    uint8_t fup;           /* where it is, if there is one */
    enum ptedge_mode mode; /* unknown if it gives none */
    struct checkpoint point;
};

struct strip {
    const uint8_t *in, *end;
    uint8_t *out;
    uint64_t last_ip;      /* at `in`, and the same at `out`; its low 16 bits mean nothing */
    enum ptedge_mode mode; /* the same */
    bool after_byte;       /* the last byte of the copy is a whole packet */
    uint32_t errata;
    ARRAY(uint8_t) copy; /* followed by LOOP_LOOKAHEAD zeros */
    ARRAY(struct checkpoint) checkpoints;
    /* For the vector loop: bits for each byte from `first` up to `classified`. */
    const uint8_t *first, *classified;
    uint8_t planes[STRIP_PLANES][STRIP_MAX_SIZE / 8 + 512];
    struct header headers[2]; /* without a FUP, and with one */
    uint64_t picks[256];      /* a byte for the number of each bit that is set in the index */
};

void strip_init(struct strip *strip, uint32_t errata);
void strip_free(struct strip *strip);

/* Copies about `wanted` of the `size` bytes that come next in the reader's stream, and returns how
 * many; none if only the reader can deal with the first. PSBs and interrupts stay unless `elides`.
 */
size_t strip_copy(struct strip *strip, const struct reader *reader, const struct loops *loops,
                  const uint8_t *bytes, size_t size, size_t wanted, bool elides);

/* Where in the `size` bytes the packet lies that was copied to `offset`, if there was no
 * checkpoint. */
size_t strip_origin(const uint8_t *bytes, size_t size, size_t offset, uint32_t errata);

/* In elision.c. Goes past the PSB+ or interrupt at `in`, if it can; else returns how far it read.
 */
const uint8_t *strip_elide(struct strip *strip);

#endif
