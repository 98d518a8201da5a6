/* How the hardware source gets a fork server into a program. */
#ifndef HARNESS_HARDWARE_LAUNCHING_H
#define HARNESS_HARDWARE_LAUNCHING_H

#include "harness/launcher.h"

/* For a program that takes no preloaded agent, and for options that need the runtime. The native
 * source's runtime translates its start-up, which is not traced, and lets each run go on in the
 * program's own code. */
extern const struct launcher in_place_launcher;

/* NULL if none serves the options, as `why` says. */
const struct launcher *hardware_launcher(const struct program *program,
                                         const struct target_options *options, struct error *why);

#endif
