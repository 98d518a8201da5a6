/* A packet as the columns of a line of `dump`. */
#ifndef CLI_DUMP_PACKET_H
#define CLI_DUMP_PACKET_H

#include "ptedge.h"

struct packet_text {
    const char *name;
    char payload[48];
    const char *note_label; /* of what follows from the packet, or NULL */
    char note[24];
};

void packet_describe(const struct ptedge_packet *packet, struct packet_text *text);

__attribute__((format(printf, 3, 4))) void packet_note(struct packet_text *text, const char *label,
                                                       const char *format, ...);

#endif
