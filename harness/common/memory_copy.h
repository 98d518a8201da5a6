/* A copy of a process's own writable memory. The agent makes it on the CPU, and the plugin under
 * QEMU, where the agent's code would be emulated. */
#ifndef HARNESS_COMMON_MEMORY_COPY_H
#define HARNESS_COMMON_MEMORY_COPY_H

#include "harness/common/ranges.h"

#include <stddef.h>

struct memory_copy {
    struct ranges copied;
    struct ranges untouched; /* zeroes or a file's bytes, so dropping the pages restores them */
    uint8_t *bytes;          /* a mapping of its own */
    size_t size;
};

/* Saves the ranges, each moved up by `base`. `copy` is zeroed, and it and the caller's stack lie
 * outside them. Returns false if they are too large. */
bool memory_save(struct memory_copy *copy, const struct ranges *writable, uint64_t base);

/* `pagemap` is -1, or /proc/self/pagemap to copy only the pages that this process does not still
 * share with its parent or a file. That is wrong once it has dropped any with madvise or brk. */
void memory_restore(const struct memory_copy *copy, int pagemap);

#endif
