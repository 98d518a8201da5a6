/* Padding, timing packets, PSBs and interrupts fall anywhere, and would make every stretch of bytes
 * unique. The path depends on none of them, so the memo is given a copy without them. */
#ifndef LIBDECODE_COVERAGE_STRIP_H
#define LIBDECODE_COVERAGE_STRIP_H

#include "libdecode/coverage/checkpoints.h"
#include "libdecode/coverage/loops.h"
#include "libdecode/coverage/reader.h"

#define STRIP_MAX_SIZE 65536
#define HEADER_MAX_SIZE 96

/* A PSB+ that was parsed. The next is mostly the same but for its address. */
struct header {
    uint8_t bytes[HEADER_MAX_SIZE], mask[HEADER_MAX_SIZE];
    uint8_t size;          /* 0 for none */
    uint8_t fup;           /* where it is, if there is one */
    enum ptedge_mode mode; /* unknown if it gives none */
    struct checkpoint point;
};

/* A lane has a bit for so many bytes, and room above them for the payload of the last. */
#define LANE_BYTES 56
#define SURVEY_LANES 64

/* What a byte would be as the first of a packet. */
enum byte_class {
    BYTE_KEPT = 0x00,    /* a packet of one byte */
    BYTE_DROPPED = 0x20, /* the same: PAD or a short CYC */
    BYTE_MTC = 0x40,
    BYTE_RARE = 0x60,
    BYTE_IP_2 = 0x80, /* a TIP, TIP.PGE or TIP.PGD with so many bytes of address */
    BYTE_IP_4 = 0xc0,
    BYTE_IP_6 = 0xe0,
};

/* The bits of a class, from the highest down. */
enum plane {
    PLANE_IP,
    PLANE_4,
    PLANE_6,
    PLANE_COUNT
};

struct byte_set {
    uint64_t lanes[SURVEY_LANES];
    uint64_t nonzero; /* a bit for each lane */
};

/* The packets from `first` up to `end`, as the vector loop sees them. It takes a rare packet for
 * one byte, and so may go astray for a while after it. From a true start on it is right again. */
struct survey {
    const uint8_t *first, *end;
    uint64_t planes[PLANE_COUNT][SURVEY_LANES], starts[SURVEY_LANES];
    struct byte_set kept;
    struct byte_set stops;      /* the rare packets, and `end` */
    struct byte_set ip_4, ip_6; /* the packets with so many bytes of address, or more */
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
    struct survey survey;
    uint8_t classes[256];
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
