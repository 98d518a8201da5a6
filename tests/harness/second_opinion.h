/* Decodes a target's packets with libipt. */
#ifndef TESTS_HARNESS_SECOND_OPINION_H
#define TESTS_HARNESS_SECOND_OPINION_H

#include "harness/target.h"

/* There is one, for a target that unloads no code. */
struct target_sink second_opinion_sink(void);

/* Prints the last run's edges and instructions as single_step does, but with a line for each time
 * that one ran. Exits if libipt finds a fault. */
void second_opinion_print(void);

#endif
