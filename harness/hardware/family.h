/* Which of the keeper's descendants run the target, and which another program. */
#ifndef HARNESS_HARDWARE_FAMILY_H
#define HARNESS_HARDWARE_FAMILY_H

#include "base/array.h"

#include <sys/types.h>

enum process_role {
    ROLE_TARGET,
    ROLE_EARLY,   /* the target's too, but born before events_split_at_exec, or of one that was */
    ROLE_FOREIGN, /* runs another program */
};

struct relative {
    pid_t pid;
    enum process_role role;
    unsigned threads;
};

/* The living processes but for a root that is ROLE_TARGET. */
struct family {
    ARRAY(struct relative) members;
    pid_t root;
    bool has_strangers; /* births were missed, so a process that is not listed may be anything */
};

enum process_role family_role(const struct family *family, pid_t pid);

/* Forgets all but the root. */
void family_reset(struct family *family, pid_t root, bool has_strangers);

/* Each returns false if out of memory. A new thread has its parent's pid. */
bool family_birth(struct family *family, pid_t pid, pid_t parent, bool early);
bool family_execve(struct family *family, pid_t pid);

/* A thread of this process has ended. True if it was the last. */
bool family_death(struct family *family, pid_t pid);

#endif
