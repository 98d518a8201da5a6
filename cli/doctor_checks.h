/* What `ptedge doctor` looks at. */
#ifndef CLI_DOCTOR_CHECKS_H
#define CLI_DOCTOR_CHECKS_H

#include "harness/target.h"

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE, /* worth knowing, but fuzzing works */
    VERDICT_PROBLEM,
};

/* Prints one line of the report. False for a problem. */
__attribute__((format(printf, 3, 4))) bool doctor_say(enum verdict verdict, const char *subject,
                                                      const char *format, ...);

/* Prints a line for each check. False if fuzzing with this source and QEMU would fail. */
bool doctor_check_machine(const struct target_options *options);

/* Replaces a source of auto with the one that it stands for, and prints what stands in the way of
 * those before it. False if there is none, or if this machine lacks the chosen one. */
bool doctor_pick_source(struct target_options *options);

#endif
