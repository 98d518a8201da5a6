/* What the kernel keeps for a process, beside memory and descriptors. */
#include "harness/agent/agent.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_GROUPS 1024

static struct identity own_identity(void)
{
    struct identity own = {.session = getsid(0), .priority = getpriority(PRIO_PROCESS, 0)};
    gid_t groups[MOST_GROUPS];
    int count = getgroups(MOST_GROUPS, groups);
    own.group_count = (unsigned)count;
    for (int i = 0; i < count; i++)
        own.group_hash = (own.group_hash + groups[i] + 1) * 2654435761u;
    getresuid(&own.users[0], &own.users[1], &own.users[2]);
    getresgid(&own.groups[0], &own.groups[1], &own.groups[2]);
    return own;
}

bool settings_save(struct settings *saved)
{
    saved->last_timer = agent.platform->use_timer_number();
    saved->identity = own_identity();
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &saved->actions[number]);
    sigaltstack(NULL, &saved->signal_stack);
    for (unsigned limit = 0; limit < RLIM_NLIMITS; limit++)
        getrlimit(limit, &saved->limits[limit]);
    saved->umask = umask(0);
    umask(saved->umask);

#ifdef __x86_64__
    syscall(SYS_arch_prctl, ARCH_GET_GS, &saved->gs_base);
#endif

    /* Unlike ".", this opens in a folder that may not be searched. */
    saved->directory = agent_open_aside("/proc/self/cwd", O_PATH);
    return saved->directory >= 0;
}

static bool restore_limits(const struct settings *saved)
{
    for (unsigned limit = 0; limit < RLIM_NLIMITS; limit++) {
        struct rlimit now, then = saved->limits[limit];
        if (getrlimit(limit, &now) == 0 &&
            (now.rlim_cur != then.rlim_cur || now.rlim_max != then.rlim_max) &&
            prlimit(0, limit, &then, NULL) != 0)
            return false;
    }
    return true;
}

static bool restore_directory(int saved)
{
    struct stat then, now;
    return fchdir(saved) == 0 || (fstat(saved, &then) == 0 && stat("/proc/self/cwd", &now) == 0 &&
                                  then.st_dev == now.st_dev && then.st_ino == now.st_ino);
}

void settings_restore_gs_base(const struct settings *saved)
{
#ifdef __x86_64__
    syscall(SYS_arch_prctl, ARCH_SET_GS, saved->gs_base);
#else
    (void)saved;
#endif
}

bool settings_restore(struct settings *saved)
{
    struct identity now = own_identity();
    int timer = agent.platform->use_timer_number();
    if (memcmp(&now, &saved->identity, sizeof now) != 0 || timer > saved->last_timer + 1)
        return false;
    saved->last_timer = timer;

    /* A fork inherits no timers either. */
    static const struct itimerval stopped;
    setitimer(ITIMER_REAL, &stopped, NULL);
    setitimer(ITIMER_VIRTUAL, &stopped, NULL);
    setitimer(ITIMER_PROF, &stopped, NULL);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &saved->actions[number], NULL);
    sigaltstack(&saved->signal_stack, NULL);
    umask(saved->umask);
    return restore_directory(saved->directory) && restore_limits(saved);
}
