/* The one CPU that a target runs on. */
#ifndef HARNESS_HARDWARE_CPU_H
#define HARNESS_HARDWARE_CPU_H

#include <stdbool.h>
#include <sys/types.h>

/* How many are online. */
unsigned cpu_count(void);

/* Of the CPUs that this thread may use, one with the fewest other targets, of any ptedge process,
 * and a fast one before a slow one.
 * `claim` gets a descriptor that tells the others of this one until it is closed, or -1. */
int cpu_claim(int *claim);

/* Sets errno on failure. */
bool cpu_pin(pid_t pid, int cpu);

/* Runs this thread on the CPU for a moment, which takes any other task off it. */
bool cpu_visit(int cpu);

#endif
