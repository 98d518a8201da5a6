/* The runtime's own descriptors, which the guest cannot close, and the events that it sends. */
#ifndef HARNESS_RUNTIME_CHANNEL_H
#define HARNESS_RUNTIME_CHANNEL_H

#include "harness/common/protocol.h"
#include "harness/runtime/thread.h"

/* Descriptors from here on are never ours, and never in a snapshot. */
#define DESCRIPTOR_LIMIT 4096

struct descriptor_set {
    uint64_t words[DESCRIPTOR_LIMIT / 64];
};

extern struct descriptor_set own_descriptors;

static inline bool descriptor_set_has(const struct descriptor_set *set, uint64_t descriptor)
{
    return descriptor < DESCRIPTOR_LIMIT && set->words[descriptor / 64] >> descriptor % 64 & 1;
}

static inline void descriptor_set_add(struct descriptor_set *set, uint64_t descriptor)
{
    set->words[descriptor / 64] |= UINT64_C(1) << descriptor % 64;
}

/* Each gives a descriptor of our own, out of the guest's way, or -1. */
int own_copy(int descriptor);
int own_open(const char *path, int flags);
void own_close(int descriptor);

/* Empty if it has none. */
void descriptor_path(int descriptor, char path[PATH_MAX]);

/* This one exits if it fails. */
int channel_open(enum channel channel, int flags);

void channel_connect(void);
void channel_send_event(struct event event);
void channel_send(enum event_type type, int value);

/* For the calling thread, which faulted at `address`. */
void channel_send_crash(int signal, uint64_t address);

/* Returns the next byte of a pipe, and exits if there is none. */
uint8_t channel_receive(int descriptor);

#endif
