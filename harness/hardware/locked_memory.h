/* Rings are locked in memory, which the kernel hands out first come, first served. */
#ifndef HARNESS_HARDWARE_LOCKED_MEMORY_H
#define HARNESS_HARDWARE_LOCKED_MEMORY_H

#include <stddef.h>

/* The largest ring of trace that leaves one as large for a target on every other CPU, and for each
 * of the `jobs` targets that this process runs at once. Never under RING_SMALLEST. */
size_t locked_memory_share(unsigned jobs);

#endif
