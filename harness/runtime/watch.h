/* The ways in for an input that need the runtime, and the ways in which such a run ends. */
#ifndef HARNESS_RUNTIME_WATCH_H
#define HARNESS_RUNTIME_WATCH_H

#include "harness/common/watch.h"
#include "harness/runtime/thread.h"

#include <sys/stat.h>

extern struct watch {
    struct watch_setup setup;
    struct watch_memory *shared;
    const uint64_t *input; /* its size, and then its bytes */
    bool sees_calls;       /* so each goes through watch_call */
} watch;

/* Before the program is loaded. */
void watch_open(struct thread *thread);

/* At the entry, before the snapshot is taken. */
void watch_save(const struct thread *thread);

/* With the first thread as it was at the entry, and before the others start. */
void watch_begin_run(struct thread *thread);

/* Makes a system call, with all that the setup asks for. */
long watch_call(struct thread *thread, long number, uint64_t *arguments);

/* As if the guest had exited with 0. Returns SYSCALL_DONE as the next run starts. */
long watch_end_run(struct thread *thread);

static inline bool watch_is_in_run(void)
{
    return watch.shared->exchange.pid != 0;
}

static inline bool watch_is_input(const struct stat *file)
{
    return file->st_ino == watch.setup.input_inode && file->st_dev == watch.setup.input_device;
}

#endif
