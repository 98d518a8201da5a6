/* Leaves a PSB+ or an interrupt out of the copy, and packs what follows as the CPU would have
 * without it: TNT packets full, and the next address compressed against the last one before. */
#include "libdecode/coverage/strip.h"

#include "libdecode/packet/parse.h"

#include <endian.h>
#include <string.h>

enum tracing {
    TRACING_UNKNOWN,
    TRACING_ON,
    TRACING_OFF,
    TRACING_INTERRUPTED, /* by a FUP, which a TIP.PGD must follow */
    TRACING_AWAY,        /* after that; a TIP.PGE must come back to the same address */
};

struct elision_scan {
    struct strip *strip;
    const uint8_t *in;
    uint8_t *out;
    uint64_t last_ip;         /* at `in` */
    unsigned bits, bit_count; /* that are not yet in the copy, at the low end */
    enum tracing tracing;
};

static const struct checkpoint plain_checkpoint = {.space = {PTEDGE_ANY_SPACE, PTEDGE_ANY_SPACE}};

/* Keeps the PSB+ at `bytes` as one of the strip's headers. NULL if it does more than restate
 * things. */
static const struct header *parse_header(struct strip *strip, const uint8_t *bytes)
{
    struct header header = {.point = plain_checkpoint};
    struct checkpoint *point = &header.point;
    struct ptedge_packet packet;
    uint8_t item_bytes = 0;

    do {
        if (packet_parse(bytes + header.size, HEADER_MAX_SIZE - header.size, strip->errata,
                         &item_bytes, &packet) != PTEDGE_OK)
            return NULL;
        enum ptedge_packet_type type = packet.type;
        memset(header.mask + header.size, 0xff,
               type == PTEDGE_PACKET_FUP || type == PTEDGE_PACKET_TSC ? 1 : packet.size);
        if (type == PTEDGE_PACKET_FUP && !header.fup && packet.size > 1)
            header.fup = header.size;
        else if (type == PTEDGE_PACKET_MODE_EXEC)
            header.mode = packet_mode(&packet);
        else if (type == PTEDGE_PACKET_PIP && point->space.cr3 == PTEDGE_ANY_SPACE)
            point->space.cr3 = packet.pip.cr3;
        else if (type == PTEDGE_PACKET_VMCS && point->space.vmcs == PTEDGE_ANY_SPACE)
            point->space.vmcs = packet.value;
        else if (type != (header.size ? PTEDGE_PACKET_PSBEND : PTEDGE_PACKET_PSB) &&
                 (!header.size || (type != PTEDGE_PACKET_PAD && type != PTEDGE_PACKET_CBR &&
                                   type != PTEDGE_PACKET_MODE_TSX && !packet_is_timing(type))))
            return NULL;
        header.size = (uint8_t)(header.size + packet.size);
    } while (packet.type != PTEDGE_PACKET_PSBEND);
    point->is_psb = true;
    point->has_ip = header.fup;
    memcpy(header.bytes, bytes, HEADER_MAX_SIZE);
    return memcpy(&strip->headers[point->has_ip], &header, sizeof header);
}

static inline bool is_header(const struct header *header, const uint8_t *bytes)
{
    uint64_t different = !header->size, words[3][2];

#pragma GCC unroll 6
    for (size_t i = 0; i < HEADER_MAX_SIZE; i += sizeof *words) {
        memcpy(words[0], bytes + i, sizeof *words);
        memcpy(words[1], header->bytes + i, sizeof *words);
        memcpy(words[2], header->mask + i, sizeof *words);
        different |= ((words[0][0] ^ words[1][0]) & words[2][0]) |
                     ((words[0][1] ^ words[1][1]) & words[2][1]);
    }
    return !different;
}

/* Reads a TIP, TIP.PGE, TIP.PGD or FUP of a valid form. */
static inline void read_ip(struct elision_scan *elision, const uint8_t *bytes)
{
    elision->last_ip = packet_expand_bytes(bytes, elision->last_ip);
    elision->in = bytes + 1 + ip_payload_size(*bytes >> 5);
}

static inline struct checkpoint *last_checkpoint(const struct elision_scan *elision)
{
    return &elision->strip->checkpoints.items[elision->strip->checkpoints.count - 1];
}

static inline bool add_checkpoint(struct elision_scan *elision, const struct checkpoint *point)
{
    if (!ARRAY_PUSH(elision->strip->checkpoints, *point))
        return false;
    struct checkpoint *added = last_checkpoint(elision);
    added->offset = (uint32_t)(elision->out - elision->strip->copy.items);
    added->bits = (uint8_t)elision->bit_count;
    added->ip = point->has_ip ? elision->last_ip : 0;
    return true;
}

static inline bool skip_header(struct elision_scan *elision)
{
    const uint8_t *bytes = elision->in;
    const struct header *header = &elision->strip->headers[1];

    if (!is_header(header, bytes) && !is_header(--header, bytes) &&
        !(header = parse_header(elision->strip, bytes)))
        return false;
    if (header->mode && header->mode != elision->strip->mode)
        return false;
    elision->last_ip = 0;
    if (header->fup)
        read_ip(elision, bytes + header->fup);
    elision->in = bytes + header->size;
    if (elision->tracing == TRACING_AWAY && !header->fup) {
        struct checkpoint *point = last_checkpoint(elision);
        bool is_first = !point->is_psb;
        point->is_psb = true;
        point->space = header->point.space;
        return is_first;
    }
    enum tracing before = elision->tracing;
    elision->tracing = header->fup ? TRACING_ON : TRACING_OFF;
    return (before == TRACING_UNKNOWN || before == elision->tracing) &&
           add_checkpoint(elision, &header->point);
}

static inline void add_bits(struct elision_scan *elision, uint8_t packet)
{
    unsigned count = short_tnt_count(packet);

    elision->bits = elision->bits << count | (packet >> 1 ^ 1U << count);
    elision->bit_count += count;
    bool is_full = elision->bit_count >= SHORT_TNT_BITS;
    elision->bit_count -= is_full ? SHORT_TNT_BITS : 0;
    *elision->out = (uint8_t)(0x80 | elision->bits >> elision->bit_count << 1);
    elision->out += is_full;
}

/* Adds eight full TNT packets at once, if so many come next. */
static inline bool add_many_bits(struct elision_scan *elision)
{
    const uint64_t each = UINT64_MAX / UINT8_MAX, word = packet_read_word(elision->in);
    unsigned count = elision->bit_count;

    if ((word & each * 0x81) != each * 0x80)
        return false;
    uint64_t bits = word >> 1 & each * 0x3f, before = bits << 8 | (elision->bits & 0x3f);
    uint64_t joined = (before & each * ((1U << count) - 1)) << (SHORT_TNT_BITS - count) |
                      (bits >> count & each * (0x3fU >> count));
    joined = htole64(joined << 1 | each * 0x80);
    elision->out = mempcpy(elision->out, &joined, sizeof joined);
    elision->bits = (unsigned)(bits >> 56);
    elision->in += sizeof word;
    return true;
}

static inline void flush_bits(struct elision_scan *elision)
{
    struct strip *strip = elision->strip;
    uint32_t offset = (uint32_t)(elision->out - strip->copy.items), count = elision->bit_count;

    *elision->out = (uint8_t)((1U << count | (elision->bits & ((1U << count) - 1))) << 1);
    elision->out += count > 0;
    elision->bit_count = 0;
    /* Those that no bit follows belong to the next packet. */
    for (uint32_t i = strip->checkpoints.count; count && i-- &&
                                                strip->checkpoints.items[i].offset == offset &&
                                                strip->checkpoints.items[i].bits == count;) {
        strip->checkpoints.items[i].offset++;
        strip->checkpoints.items[i].bits = 0;
    }
}

static inline void write_ip(struct elision_scan *elision, unsigned opcode)
{
    uint64_t ip = elision->last_ip, changed = ip ^ elision->strip->last_ip, bytes = htole64(ip);
    unsigned form = 1U + (changed >> 16 != 0) + (changed >> 32 != 0); /* the IPBytes field */

    if (form == PTEDGE_IP_SIGNED_48 && (ip + (UINT64_C(1) << 47)) >> 48)
        form = PTEDGE_IP_FULL;
    *elision->out = (uint8_t)(form << 5 | opcode);
    memcpy(elision->out + 1, &bytes, sizeof bytes);
    elision->out += 1 + ip_payload_size(form);
}

/* Follows an IP packet. Sets `*is_done` at one that brings the copy and the trace to the same last
 * IP. */
static inline bool follow_ip(struct elision_scan *elision, bool *is_done)
{
    unsigned opcode = *elision->in & IP_OPCODE_BITS, form = *elision->in >> 5;
    enum tracing before = elision->tracing;

    if (ip_payload_size(form) < 0 || (!form && opcode != OPCODE_TIP_PGD))
        return false;
    read_ip(elision, elision->in);
    if (before == TRACING_INTERRUPTED) {
        elision->tracing = TRACING_AWAY;
        return opcode == OPCODE_TIP_PGD && !form;
    }
    if (before == TRACING_AWAY) {
        elision->tracing = TRACING_ON;
        return opcode == OPCODE_TIP_PGE && elision->last_ip == last_checkpoint(elision)->ip;
    }
    if ((before == TRACING_OFF) != (opcode == OPCODE_TIP_PGE))
        return false;
    if (opcode == OPCODE_FUP) {
        struct checkpoint point = plain_checkpoint;
        point.has_ip = point.is_interrupt = true;
        elision->tracing = TRACING_INTERRUPTED;
        return add_checkpoint(elision, &point);
    }
    flush_bits(elision);
    if ((*is_done = form))
        write_ip(elision, opcode);
    else
        *elision->out++ = OPCODE_TIP_PGD;
    elision->tracing = TRACING_OFF;
    return true;
}

/* Timing goes, and so does a MODE.Exec before a TIP.PGE, if the mode stays as it is. */
static bool skip_other(struct elision_scan *elision)
{
    struct ptedge_packet packet;
    uint8_t item_bytes = 0;

    if (elision->tracing == TRACING_UNKNOWN ||
        packet_parse(elision->in, HEADER_MAX_SIZE, elision->strip->errata, &item_bytes, &packet) !=
            PTEDGE_OK)
        return false;
    elision->in += packet.size;
    if (packet.type != PTEDGE_PACKET_MODE_EXEC ||
        (elision->tracing != TRACING_OFF && elision->tracing != TRACING_AWAY))
        return packet_is_timing(packet.type) || packet.type == PTEDGE_PACKET_CBR;
    return packet_mode(&packet) == elision->strip->mode;
}

const uint8_t *strip_elide(struct strip *strip)
{
    struct elision_scan elision = {
        .strip = strip, .in = strip->in, .out = strip->out, .last_ip = strip->last_ip};
    uint32_t checkpoints = strip->checkpoints.count;
    uint8_t last = strip->after_byte ? strip->out[-1] : 0;
    bool is_fine = true, is_done = false;

    if (is_short_tnt(last)) {
        elision.out--;
        add_bits(&elision, last);
    }
    while (is_fine && !is_done && strip->end - elision.in >= HEADER_MAX_SIZE) {
        uint8_t first = *elision.in;
        if (is_short_tnt(first)) {
            is_fine = elision.tracing == TRACING_ON;
            if (!add_many_bits(&elision))
                add_bits(&elision, *elision.in++);
        } else if (!first) {
            elision.in += __builtin_ctzll(packet_read_word(elision.in) | UINT64_C(1) << 63) / 8;
        } else if (is_ip_opcode(first)) {
            is_fine = follow_ip(&elision, &is_done);
        } else if (first == OPCODE_ESCAPE && elision.in[1] == ESCAPED_PSB) {
            is_fine = skip_header(&elision);
        } else {
            is_fine = skip_other(&elision);
        }
    }
    if (is_done) {
        strip->in = elision.in;
        strip->out = elision.out;
        strip->last_ip = elision.last_ip;
        strip->after_byte = false;
    } else {
        strip->checkpoints.count = checkpoints;
        if (last)
            strip->out[-1] = last;
    }
    return elision.in;
}
