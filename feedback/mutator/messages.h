/* How the mutator, inside afl-fuzz, asks the proxy for candidates. The proxy has the target and its
 * edges, so all the work is done there. It never has a run to make meanwhile, as afl-fuzz waits. */
#ifndef FEEDBACK_MUTATOR_MESSAGES_H
#define FEEDBACK_MUTATOR_MESSAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Holds the number of a socket, which the proxy inherits from afl-fuzz. */
#define MUTATOR_VARIABLE "PTEDGE_MUTATOR"

#define LARGEST_MESSAGE ((size_t)2 << 20)

enum message_kind {
    MESSAGE_READY, /* from a proxy that has started */
    MESSAGE_VISIT, /* with a queue entry, and a seed as the number */
    MESSAGE_NEXT,
    MESSAGE_YES, /* answers a visit, or brings a candidate with its branch as the number */
    MESSAGE_NO,
};

struct message {
    uint32_t kind, size; /* so many bytes follow */
    uint64_t number;
};

/* Each is false if the other side has gone. `bytes` must have room for the largest message. */
bool message_send(int socket, struct message message, const void *bytes);
bool message_receive(int socket, struct message *message, void *bytes);

#endif
