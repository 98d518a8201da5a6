#include "harness/hardware/events.h"

#include "harness/hardware/cpu.h"
#include "harness/source.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ANY_CPU (-1)
#define CLOCK_TOLERANCE_NS 20000 /* less than it takes to move to another CPU and do anything */

/* The ring holds several periods of the timer: a tick that finds the target in the kernel is
 * dropped, and the next may be too. */
#define FASTEST_BYTES_PER_US 1500
#define TICKS_PER_RING 6
#define SHORTEST_TICK_US 50 /* or the target would do little but stop */

static struct perf_event_attr dummy(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TID,
        .sample_id_all = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}

static int open_event(struct perf_event_attr *attributes, pid_t pid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void close_event(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static int open_anchor(pid_t pid, int cpu)
{
    struct perf_event_attr attributes = dummy();
    attributes.disabled = 1;
    return open_event(&attributes, pid, cpu);
}

static int open_sideband(pid_t pid, int cpu)
{
    struct perf_event_attr attributes = dummy();
    attributes.inherit = attributes.task = attributes.comm = attributes.comm_exec = 1;
    attributes.mmap = attributes.mmap2 = 1;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    return open_event(&attributes, pid, cpu);
}

static int open_stopwatch(pid_t pid)
{
    struct perf_event_attr attributes = dummy();
    attributes.inherit = 1;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    return open_event(&attributes, pid, ANY_CPU);
}

static int open_timer(pid_t pid, int cpu, size_t ring_size)
{
    uint64_t period_us = ring_size / TICKS_PER_RING / FASTEST_BYTES_PER_US;
    struct perf_event_attr attributes = dummy();
    attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    attributes.sample_period = 1000 * (period_us > SHORTEST_TICK_US ? period_us : SHORTEST_TICK_US);
    attributes.inherit = attributes.disabled = 1;
    return open_event(&attributes, pid, cpu);
}

static int open_trace(const struct pmu *pmu, pid_t pid, int cpu, size_t ring_size)
{
    struct perf_event_attr attributes = dummy();
    attributes.type = pmu->type;
    attributes.config = pmu->config;
    attributes.inherit = attributes.disabled = attributes.enable_on_exec = 1;
    attributes.watermark = 1;
    attributes.wakeup_watermark = 1; /* at each record */
    attributes.aux_watermark = (uint32_t)(ring_size / WAKEUPS_PER_RING);
    return open_event(&attributes, pid, cpu);
}

/* The watermark is fixed when the event opens, so each size of ring needs its own. */
static bool open_mapped_trace(struct events *events, const struct pmu *pmu, pid_t pid, size_t size,
                              struct error *error)
{
    int failure;
    do {
        close_event(&events->trace);
        events->trace = open_trace(pmu, pid, events->cpu, size);
        if (events->trace < 0)
            return pmu_explain_refusal(errno, error);
        failure = ring_map(&events->ring, events->trace, size);
        size /= 2;
    } while ((failure == EPERM || failure == ENOMEM) && size >= RING_SMALLEST);

    if (failure == EPERM)
        return error_set(error, "no locked memory is left for Intel PT's ring; " RING_REMEDY);
    return !failure || error_set(error, "cannot map Intel PT's ring: %s", strerror(failure));
}

bool events_open(struct events *events, const struct pmu *pmu, pid_t keeper, int cpu,
                 size_t largest_ring, struct error *error)
{
    *events = (struct events){.cpu = cpu};
    events->trace = events->sideband = events->stopwatch = events->timer = -1;
    events->root_anchor = events->exec_splitter = -1;
    events->keeper_anchor = open_anchor(keeper, cpu);
    if (events->keeper_anchor < 0)
        return pmu_explain_refusal(errno, error);
    if (!open_mapped_trace(events, pmu, keeper, largest_ring, error))
        return false;
    events->sideband = open_sideband(keeper, cpu);
    if (events->sideband < 0 || (events->stopwatch = open_stopwatch(keeper)) < 0 ||
        (events->timer = open_timer(keeper, cpu, events->ring.trace_size)) < 0)
        return pmu_explain_refusal(errno, error);
    if (ioctl(events->sideband, PERF_EVENT_IOC_SET_OUTPUT, events->trace) != 0)
        return error_set(error, "cannot follow the target's mappings: %s", strerror(errno));
    return (ioctl(events->timer, PERF_EVENT_IOC_SET_OUTPUT, events->trace) == 0 &&
            fcntl(events->timer, F_SETSIG, SIGSTOP) == 0 &&
            fcntl(events->timer, F_SETFL, O_ASYNC) == 0) ||
           error_set(error, "cannot set a timer on the target: %s", strerror(errno));
}

void events_close(struct events *events)
{
    ring_unmap(&events->ring);
    events_forget_root(events);
    close_event(&events->timer);
    close_event(&events->stopwatch);
    close_event(&events->sideband);
    close_event(&events->trace);
    close_event(&events->keeper_anchor);
}

bool events_switch(const struct events *events, bool on)
{
    return ioctl(events->trace, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) == 0;
}

bool events_aim_timer(const struct events *events, pid_t group)
{
    return fcntl(events->timer, F_SETOWN, -group) == 0 &&
           ioctl(events->timer, group ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) == 0;
}

/* Off and on again would miss what other threads do in between. */
void events_flush(const struct events *events)
{
    if (!cpu_visit(events->cpu)) {
        events_switch(events, false);
        events_switch(events, true);
    }
}

bool events_split_at_exec(struct events *events, pid_t root)
{
    struct perf_event_attr attributes = dummy();
    attributes.inherit = attributes.disabled = attributes.enable_on_exec = 1;
    events->root_anchor = open_anchor(root, events->cpu);
    events->exec_splitter = open_event(&attributes, root, events->cpu);
    return events->root_anchor >= 0 && events->exec_splitter >= 0;
}

void events_forget_root(struct events *events)
{
    close_event(&events->exec_splitter);
    close_event(&events->root_anchor);
}

static bool read_time(int event, int64_t *nanoseconds)
{
    int64_t count_and_time[2];
    if (read(event, count_and_time, sizeof count_and_time) != sizeof count_and_time)
        return false;
    *nanoseconds = count_and_time[1];
    return true;
}

/* The sideband's own enabled time would not do: it lacks what a task that has ended spent
 * elsewhere. A task that runs between the two reads only makes the difference too small. */
bool events_missed_time(struct events *events)
{
    int64_t anywhere, on_our_cpu, before = events->time_elsewhere;
    if (!read_time(events->stopwatch, &anywhere) || !read_time(events->sideband, &on_our_cpu))
        return false;
    if (anywhere - on_our_cpu > before)
        events->time_elsewhere = anywhere - on_our_cpu;
    return events->time_elsewhere > before + CLOCK_TOLERANCE_NS;
}
