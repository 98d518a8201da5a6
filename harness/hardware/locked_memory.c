#include "harness/hardware/locked_memory.h"

#include "harness/hardware/cpu.h"
#include "harness/hardware/pmu.h"
#include "harness/hardware/ring.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool has_no_limit(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return sets[0].effective >> CAP_IPC_LOCK & 1 || pmu_setting("perf_event_paranoid") < 0;
}

/* A user has an allowance for each CPU, and beyond that each process has its own limit. Whoever
 * comes first may use up all of the allowance, so the two do not add up. */
size_t locked_memory_share(unsigned jobs)
{
    if (has_no_limit())
        return RING_LARGEST;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    uint64_t cpus = cpu_count(), own = limit.rlim_cur / (jobs ? jobs : 1);
    uint64_t allowance = (uint64_t)pmu_setting("perf_event_mlock_kb") << 10;
    if (jobs > cpus)
        allowance = allowance * cpus / jobs;

    size_t size = RING_LARGEST;
    while (size > RING_SMALLEST && size + RING_OVERHEAD > (own > allowance ? own : allowance))
        size /= 2;
    return size;
}
