/* Under --socket, each thread of a run shows whether it waits. The last to do so tells ptedge,
 * which asks the kernel whether all are really asleep (harness/idleness.c). */
#ifndef HARNESS_RUNTIME_WAITERS_H
#define HARNESS_RUNTIME_WAITERS_H

#include "harness/runtime/watch.h"

/* The run has only this thread. */
void waiters_reset(const struct thread *thread);

/* A new thread or process is busy until it says otherwise. */
void waiters_add(pid_t tid, bool is_involved);

void waiter_set(const struct thread *thread, enum waiter_state state);
bool waiter_is_alone(const struct thread *thread);

/* The thread is about to end, or with `whole_process` all of its process is. */
void waiters_leave(const struct thread *thread, bool whole_process);

#endif
