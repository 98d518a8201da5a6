/* A fork starts with no CPU time used, but a snapshot's worker adds up that of all its runs. So the
 * target sees its clocks, and sets its limit, from the start of the run. */
#include "base/clock.h"
#include "harness/agent/agent.h"

#include <limits.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/times.h>
#include <unistd.h>

#define NS_PER_US 1000

static int (*next_clock_gettime)(clockid_t, struct timespec *);
static int (*next_getrusage)(int, struct rusage *);
static clock_t (*next_times)(struct tms *);

static struct rusage earlier;

static void find_functions(void)
{
    find_next(&next_clock_gettime, "clock_gettime");
    find_next(&next_getrusage, "getrusage");
    find_next(&next_times, "times");
}

void cpu_time_start_run(void)
{
    next_getrusage(RUSAGE_SELF, &earlier);
}

static void forget(void)
{
    earlier = (struct rusage){0};
}

static __attribute__((constructor)) void start(void)
{
    find_functions();
    pthread_atfork(NULL, NULL, forget);
}

static uint64_t ns_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * NS_PER_US;
}

static uint64_t earlier_ns(void)
{
    return ns_of(earlier.ru_utime) + ns_of(earlier.ru_stime);
}

EXPORTED int clock_gettime(clockid_t clock, struct timespec *time)
{
    find_next(&next_clock_gettime, "clock_gettime");
    int result = next_clock_gettime(clock, time);
    if (result == 0 && clock == CLOCK_PROCESS_CPUTIME_ID) {
        uint64_t used = (uint64_t)time->tv_sec * NS_PER_SECOND + (uint64_t)time->tv_nsec;
        used -= MIN(used, earlier_ns());
        *time = (struct timespec){(time_t)(used / NS_PER_SECOND), (long)(used % NS_PER_SECOND)};
    }
    return result;
}

EXPORTED clock_t clock(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * CLOCKS_PER_SEC + used.tv_nsec / NS_PER_US;
}

EXPORTED int getrusage(__rusage_who_t who, struct rusage *usage)
{
    find_functions();
    int result = next_getrusage(who, usage);
    if (result == 0 && who == RUSAGE_SELF) {
        timersub(&usage->ru_utime, &earlier.ru_utime, &usage->ru_utime);
        timersub(&usage->ru_stime, &earlier.ru_stime, &usage->ru_stime);
    }
    return result;
}

EXPORTED clock_t times(struct tms *used)
{
    find_functions();
    clock_t result = next_times(used);
    uint64_t tick = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    if (used) {
        used->tms_utime -= (clock_t)(ns_of(earlier.ru_utime) / tick);
        used->tms_stime -= (clock_t)(ns_of(earlier.ru_stime) / tick);
    }
    return result;
}

/* By their names in the library, as a 32-bit program may use either. */
EXPORTED int set_wide_limit(unsigned resource, const struct rlimit *limit) __asm__("setrlimit64");
EXPORTED int set_long_limit(unsigned resource, const unsigned long limit[2]) __asm__("setrlimit");

int set_wide_limit(unsigned resource, const struct rlimit *limit)
{
    uint64_t seconds = (earlier_ns() + NS_PER_SECOND * 9 / 10) / NS_PER_SECOND;
    if (resource == RLIMIT_CPU && limit && limit->rlim_cur < UINT32_MAX) {
        struct rlimit later = {limit->rlim_cur + seconds,
                               limit->rlim_max + (limit->rlim_max < UINT32_MAX ? seconds : 0)};
        if (prlimit(0, resource, &later, NULL) == 0)
            return 0;
    }
    return prlimit(0, resource, limit, NULL);
}

int set_long_limit(unsigned resource, const unsigned long limit[2])
{
    struct rlimit wide = {limit[0] == ULONG_MAX ? RLIM_INFINITY : limit[0],
                          limit[1] == ULONG_MAX ? RLIM_INFINITY : limit[1]};
    return set_wide_limit(resource, &wide);
}
