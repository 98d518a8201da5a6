/* Writes packets as a CPU may: bits held back, TIPs deferred, and filler between any two. */
#ifndef FUZZ_GENERATOR_STREAM_H
#define FUZZ_GENERATOR_STREAM_H

#include "base/array.h"
#include "fuzz/generator/dice.h"
#include "ptedge/packet.h"

#define MAX_DEFERRED 8

struct trace {
    ARRAY(uint8_t) bytes;
};

struct stream {
    struct trace trace;
    struct dice dice;
    unsigned tnt_capacity;
    size_t padding_odds, timing_odds; /* before each packet */
    size_t long_form_odds;            /* of a packet that is longer than it needs to be */
    uint64_t last_ip;
    bool has_last_ip;
    uint64_t bits, deferred[MAX_DEFERRED];
    unsigned bit_count, deferred_count;
    uint64_t time;
};

#define PACKET(name, ...) (&(struct ptedge_packet){.type = PTEDGE_PACKET_##name, __VA_ARGS__})
#define BARE_PACKET(name) PACKET(name, .value = 0)

void trace_append(struct trace *trace, const uint8_t *bytes, size_t size);

/* These first write the bits and TIPs that are held back. */
void stream_packet(struct stream *stream, const struct ptedge_packet *packet);
void stream_ip(struct stream *stream, enum ptedge_packet_type type, uint64_t ip);

void stream_bit(struct stream *stream, bool taken);

/* A TIP that waits for the TNT packet under way, if there is one. */
void stream_deferred_tip(struct stream *stream, uint64_t ip);

#endif
