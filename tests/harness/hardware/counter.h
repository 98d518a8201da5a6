/* The hardware source on the real kernel, with a counter of page faults in the place of Intel PT.
 * Link with --wrap for fopen, mmap and syscall. */
#ifndef TESTS_HARNESS_HARDWARE_COUNTER_H
#define TESTS_HARNESS_HARDWARE_COUNTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXIT_SKIPPED 77

/* False, after saying so, if this user may open no event. */
bool counter_is_allowed(void);

uint64_t counter_read(void);

/* A counter has no ring of trace. From now on the start of this file is one, of at most `size`. */
void counter_set_ring(int file, size_t size);

#endif
