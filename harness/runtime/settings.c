#include "harness/runtime/settings.h"

#include "harness/common/lasting_calls.h"
#include "harness/runtime/channel.h"
#include "harness/runtime/snapshot.h"

#include <asm/prctl.h>
#include <linux/prctl.h>
#include <sys/time.h>
#include <sys/times.h>

#define MICROSECONDS INT64_C(1000000)
#define TICK_MICROSECONDS 10000
#define QUERY_PERSONALITY 0xffffffff

enum setting {
    SETTING_DIRECTORY = 1 << 0,
    SETTING_UMASK = 1 << 1,
    SETTING_TIMERS = 1 << 2,
    SETTING_NAME = 1 << 3,
    SETTING_FS_BASE = 1 << 4,
};

static struct {
    int directory;
    long umask;
    char name[16];
    struct rlimit limits[RLIM_NLIMITS];
} saved;
static _Atomic unsigned changed, changed_limits;
static bool distrusts_fs_base;

/* By the earlier runs, in microseconds. */
static struct spending {
    int64_t user, system;
} spent, spent_by_children;

void settings_save(void)
{
    saved.directory = own_open("/proc/thread-self/cwd", O_PATH);
    saved.umask = SYSCALL(umask, 0);
    SYSCALL(umask, saved.umask);
    SYSCALL(prctl, PR_GET_NAME, saved.name);
    for (int i = 0; i < RLIM_NLIMITS; i++)
        SYSCALL(getrlimit, i, &saved.limits[i]);
    changed = changed_limits = 0;
}

static void note_prctl(int option)
{
    switch (option) {
    case PR_SET_NAME:
        changed |= SETTING_NAME;
        break;
    case PR_GET_NAME:
    case PR_GET_DUMPABLE:
    case PR_GET_PDEATHSIG:
    case PR_GET_KEEPCAPS:
    case PR_GET_SECCOMP:
    case PR_GET_SECUREBITS:
    case PR_GET_NO_NEW_PRIVS:
    case PR_GET_TIMERSLACK:
    case PR_GET_CHILD_SUBREAPER:
    case PR_GET_THP_DISABLE:
    case PR_CAPBSET_READ:
    case PR_SET_PTRACER:
    case PR_SET_VMA:
        break;
    default:
        snapshot_spoil(LASTING_SETTING, SYS_prctl);
    }
}

static void note_limit(long number, uint64_t resource)
{
    if (resource == RLIMIT_CPU)
        snapshot_spoil(LASTING_SETTING, number);
    if (resource < RLIM_NLIMITS)
        changed_limits |= 1u << resource;
}

static bool is_lasting(long number, const uint64_t *arguments)
{
    switch (number) {
#define LASTING_CALL(name) case SYS_##name:
        ALWAYS_LASTING_CALLS(LASTING_CALL)
        return true;
    case SYS_personality:
        return (uint32_t)arguments[0] != QUERY_PERSONALITY;
    default:
        return false;
    }
}

void settings_note(long number, const uint64_t *arguments)
{
    switch (number) {
    case SYS_chdir:
    case SYS_fchdir:
        changed |= SETTING_DIRECTORY;
        break;
    case SYS_umask:
        changed |= SETTING_UMASK;
        break;
    case SYS_alarm:
    case SYS_setitimer:
        changed |= SETTING_TIMERS;
        break;
    case SYS_arch_prctl:
        changed |= SETTING_FS_BASE;
        break;
    case SYS_setrlimit:
        note_limit(number, (uint32_t)arguments[0]);
        break;
    case SYS_prlimit64:
        if (arguments[2])
            note_limit(number, (uint32_t)arguments[1]);
        break;
    case SYS_prctl:
        note_prctl((int)arguments[0]);
        break;
    default:
        if (is_lasting(number, arguments))
            snapshot_spoil(LASTING_SETTING, number);
    }
}

void settings_distrust_fs_base(void)
{
    distrusts_fs_base = true;
}

bool settings_restore(const struct guest *leader)
{
    static const struct itimerval off;
    bool restored = true;
    for (int i = 0; changed_limits >> i; i++)
        if (changed_limits >> i & 1)
            restored &= SYSCALL(setrlimit, i, &saved.limits[i]) == 0;
    if (changed & SETTING_DIRECTORY)
        restored &= SYSCALL(fchdir, saved.directory) == 0;
    if (changed & SETTING_UMASK)
        SYSCALL(umask, saved.umask);
    for (int timer = ITIMER_REAL; changed & SETTING_TIMERS && timer <= ITIMER_PROF; timer++)
        SYSCALL(setitimer, timer, &off, NULL);
    if (changed & SETTING_NAME)
        SYSCALL(prctl, PR_SET_NAME, saved.name);
    if (changed & SETTING_FS_BASE || distrusts_fs_base)
        SYSCALL(arch_prctl, ARCH_SET_FS, leader->fs_base);
    if (changed || changed_limits)
        changed = changed_limits = 0;
    return restored;
}

static int64_t microseconds(const struct timeval *time)
{
    return time->tv_sec * MICROSECONDS + time->tv_usec;
}

static struct spending spending_of(const struct rusage *usage)
{
    return (struct spending){microseconds(&usage->ru_utime), microseconds(&usage->ru_stime)};
}

void settings_spend(const struct rusage *usage, bool had_children)
{
    struct rusage children = {0};
    spent = spending_of(usage);
    if (had_children && SYSCALL(getrusage, RUSAGE_CHILDREN, &children) == 0)
        spent_by_children = spending_of(&children);
}

/* `time` is seconds and then parts of one, of which a microsecond has `scale`. */
static void subtract(int64_t time[2], int64_t part, int64_t scale)
{
    int64_t left = MAX((time[0] * MICROSECONDS - part) * scale + time[1], 0);
    time[0] = left / (MICROSECONDS * scale);
    time[1] = left % (MICROSECONDS * scale);
}

long call_for_cpu_time(long number, const uint64_t *arguments)
{
    long result = gate_syscall(number, arguments);
    uint64_t address = arguments[number != SYS_times];
    int64_t times[4];
    size_t size = number == SYS_clock_gettime ? sizeof times / 2 : sizeof times;
    int subject = (int)arguments[0];
    bool is_leader = this_thread()->tid == runtime.owner;
    if (failed(result) || !snapshot_is_worker() || !address || !guest_read(times, address, size))
        return result;

    if (number == SYS_times) {
        const int64_t parts[] = {spent.user, spent.system, spent_by_children.user,
                                 spent_by_children.system};
        for (size_t i = 0; i < COUNT(times); i++)
            times[i] = MAX(times[i] - parts[i] / TICK_MICROSECONDS, 0);
    } else if (number == SYS_getrusage) {
        const struct spending *earlier = subject == RUSAGE_CHILDREN ? &spent_by_children : &spent;
        if (subject == RUSAGE_THREAD && !is_leader)
            return result;
        subtract(times, earlier->user, 1);
        subtract(times + 2, earlier->system, 1);
    } else if (subject == CLOCK_PROCESS_CPUTIME_ID ||
               (subject == CLOCK_THREAD_CPUTIME_ID && is_leader)) {
        subtract(times, spent.user + spent.system, 1000);
    }
    guest_write(address, times, size);
    return result;
}
