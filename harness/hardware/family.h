/* Which of the keeper's descendants run the target, and which another program. */
#ifndef HARNESS_HARDWARE_FAMILY_H
#define HARNESS_HARDWARE_FAMILY_H

#include "base/array.h"

#include <sys/types.h>

enum kin {
    KIN_TARGET,
    KIN_EARLY,   /* the target's too, but born before events_split_at_exec, or of one that was */
    KIN_FOREIGN, /* runs another program */
};

struct relative {
    pid_t pid;
    enum kin kin;
    unsigned threads;
};

/* The living processes that are not KIN_TARGET. */
struct family {
    ARRAY(struct relative) members;
};

enum kin family_kin(const struct family *family, pid_t pid);

/* Each returns false if out of memory. A new thread has its parent's pid. */
bool family_birth(struct family *family, pid_t pid, pid_t parent, bool early);
bool family_execve(struct family *family, pid_t pid);

/* A thread of this process has ended. */
void family_death(struct family *family, pid_t pid);

#endif
