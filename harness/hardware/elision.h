/* Cuts another program's packets out of a stream. Those that follow still depend on two things in
 * them, the last address and the execution mode, so a few packets that run no code stand in. */
#ifndef HARNESS_HARDWARE_ELISION_H
#define HARNESS_HARDWARE_ELISION_H

#include "ptedge/packet.h"

#define ELISION_STAND_IN_SIZE (4 * PTEDGE_PACKET_MAX_SIZE)

/* All zero has left out nothing. */
struct elision {
    uint64_t last_ip;
    unsigned ip_bits; /* how many low bits of it the elided packets have set */
    struct ptedge_packet mode;
    uint8_t unparsed[PTEDGE_PACKET_MAX_SIZE];
    size_t unparsed_size;
};

/* Takes the next bytes to leave out, split anywhere. False if they are no packets. */
bool elision_add(struct elision *elision, const uint8_t *bytes, size_t size);

/* Writes the stand-in, returns its size, and starts afresh. */
size_t elision_finish(struct elision *elision, uint8_t stand_in[ELISION_STAND_IN_SIZE]);

#endif
