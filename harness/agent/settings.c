/* What the kernel keeps for a process, beside memory and descriptors. */
#include "harness/agent/agent.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct identity own_identity(void)
{
    struct identity own = {.session = getsid(0)};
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

    saved->directory = agent_open_aside(".", O_PATH);
    return saved->directory >= 0;
}

static bool restore_limits(const struct settings *saved)
{
    for (unsigned limit = 0; limit < RLIM_NLIMITS; limit++) {
        struct rlimit now, then = saved->limits[limit];
        if (getrlimit(limit, &now) == 0 &&
            (now.rlim_cur != then.rlim_cur || now.rlim_max != then.rlim_max) &&
            setrlimit(limit, &then) != 0)
            return false;
    }
    return true;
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
    return fchdir(saved->directory) == 0 && restore_limits(saved);
}
