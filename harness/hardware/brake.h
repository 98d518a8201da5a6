/* Holds the target, which PT never does: a full ring just drops trace.
 *
 * On a CPU that it shares with the target, the reader may wait a whole time slice for its turn, and
 * a ring fills sooner. So the kernel itself stops the target: a timer on its CPU time sends SIGSTOP
 * before it can have filled the ring, and the reader sends SIGCONT once it has made room.
 *
 * A program can notice that, by SIGCHLD or EINTR. So the brake is off while runs are short.
 */
#ifndef HARNESS_HARDWARE_BRAKE_H
#define HARNESS_HARDWARE_BRAKE_H

#include "harness/hardware/events.h"

struct brake {
    const struct events *events;
    pid_t group; /* of this run's processes; 0 while it is unknown */
    bool running, start_up, engaged;
    bool ticked; /* the timer has fired in this run, or may have */
    uint64_t run_bytes;
    uint64_t runs_left; /* that start with it engaged */
};

struct brake brake_new(const struct events *events);

/* A run, or what comes before one, begins in this process group. */
void brake_start(struct brake *brake, pid_t group, bool start_up);

/* The ring has just been emptied, of so many bytes. A target that was stopped stays so until then.
 */
void brake_release(struct brake *brake, size_t bytes);

/* A run has overflowed the ring, so from now on none goes without the brake. */
void brake_insist(struct brake *brake);

/* The timer fires no more. Its last tick holds the target until the next release. */
void brake_stop(struct brake *brake);

#endif
