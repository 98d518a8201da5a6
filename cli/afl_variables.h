/* What AFL++'s variables, and those of its QEMU mode, ask for a target. */
#ifndef CLI_AFL_VARIABLES_H
#define CLI_AFL_VARIABLES_H

#include "harness/target.h"

/* Moves them from our environment into the options, so that they reach the target in every command,
 * and no other program. What --env has set stays, but for LD_PRELOAD, where the lists are joined.
 * Call it once. */
bool afl_variables_take(struct target_options *options, struct error *error);

#endif
