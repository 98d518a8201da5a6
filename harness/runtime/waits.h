/* Under --socket, the system calls that wait. The first wait for the served socket is the entry.
 * When the target can do nothing but wait, the connection is hung up; the next time, the run ends.
 */
#ifndef HARNESS_RUNTIME_WAITS_H
#define HARNESS_RUNTIME_WAITS_H

#include "harness/runtime/sockets.h"

enum patience {
    PATIENCE_NONE,
    PATIENCE_LIMITED,
    PATIENCE_ENDLESS,
};

struct wait {
    struct thread *thread;
    long number;
    uint64_t *arguments;

    /* Makes the call. Unless it `may_block`, it gives -EAGAIN if it would. */
    long (*attempt)(struct wait *wait, bool may_block);
    void *context;

    /* What it waits to read; each may be NULL. */
    struct socket *served, *connection;
    int connection_descriptor;

    enum patience patience;
    bool is_multiplexed; /* else it has no patience if its descriptor does not block */
};

/* Notes that the wait is for this descriptor too. Takes a NULL `socket`. */
void wait_include(struct wait *wait, struct socket *socket, int descriptor);

long wait_make(struct wait *wait);

/* poll, select, epoll_wait and their kin. */
long call_multiplexed(struct thread *thread, long number, uint64_t *arguments);

/* Any other call that may block. */
long call_blocking(struct thread *thread, long number, uint64_t *arguments, enum patience patience);

/* Whether the entry is still to come, and is at the socket. */
bool wait_is_entry(void);

/* Serves here. Returns SYSCALL_DONE in each run, which begins by making the call again. */
long wait_serve(struct thread *thread);

/* For a call that got nothing. True if the target only spins. */
bool wait_is_in_vain(void);

#endif
