/* The guest's descriptors: those that it had at the snapshot are put back after each run. */
#ifndef HARNESS_RUNTIME_DESCRIPTORS_H
#define HARNESS_RUNTIME_DESCRIPTORS_H

#include "harness/runtime/channel.h"

/* For a process's `null_descriptors`. */
uint64_t descriptors_find_null(void);

static inline bool descriptor_is_null(const struct process *process, uint32_t descriptor)
{
    return descriptor < 64 && process->null_descriptors >> descriptor & 1;
}

/* close, close_range, dup2, dup3, fcntl and ioctl. */
long call_on_descriptor(struct thread *thread, long number, const uint64_t *arguments);

/* In the fork server. False if there are too many. */
bool descriptors_save(void);

/* A new worker shares offsets and flags with the workers before it. */
void descriptors_rewind(void);

bool descriptors_restore(void);

#endif
