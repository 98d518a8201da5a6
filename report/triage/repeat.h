/* The shell command that repeats a bug under gdb. */
#ifndef REPORT_TRIAGE_REPEAT_H
#define REPORT_TRIAGE_REPEAT_H

#include "report/triage/account.h"

/* How the target's surroundings differ from those of the user's shell. All zero is not at all. */
struct surroundings {
    const char *directory;
    ARRAY(const char *) variables; /* NAME=VALUE */
};

/* An option that brings the input in by a way that only ptedge has, or NULL. */
const char *repeat_obstacle(const struct target_options *options);

/* One printable line, for the caller to free. `input` is a path, or NULL if the target is given
 * none. NULL if gdb cannot give the input, or if out of memory. */
char *repeat_command(const struct target_options *options, const struct surroundings *surroundings,
                     struct target *target, const struct account *account, const char *input);

#endif
