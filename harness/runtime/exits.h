/* The places where a run ends early: each --exit, and under --input-in the function's return.
 * Translated code comes to the dispatcher there, and code that runs in place meets a breakpoint. */
#ifndef HARNESS_RUNTIME_EXITS_H
#define HARNESS_RUNTIME_EXITS_H

#include "harness/runtime/watch.h"

/* As ptedge answers for a mapping: 0 for each that is not in it. */
void exits_add(const uint64_t addresses[MOST_EXITS]);

/* At the entry, and as each run begins. */
void exits_save(const struct thread *thread);
void exits_arm(void);

/* No block may run into an exit, and none may be linked to it. */
bool exit_lies_in(uint64_t start, uint64_t end);

bool exit_is_reached(const struct guest *guest);

/* For code that runs in place, before signals are delivered. Ends the run at a breakpoint. */
void exits_catch(struct thread *thread);

#endif
