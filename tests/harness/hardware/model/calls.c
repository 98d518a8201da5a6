/* The system calls, diverted by the linker's --wrap. An eventfd stands for the PT event. */
#include "tests/harness/hardware/model/model.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define CONFIG_NO_RETURN_COMPRESSION (UINT64_C(1) << 11)
#define CONFIG_PSB_PERIOD (UINT64_C(15) << 24)

MODEL_WRAP(long, syscall, long, ...);
MODEL_WRAP(int, ioctl, int, unsigned long, ...);
MODEL_WRAP(void *, mmap, void *, size_t, int, int, int, off_t);
MODEL_WRAP(int, poll, struct pollfd *, nfds_t, int);
MODEL_WRAP(int, close, int);
MODEL_WRAP(int, getrlimit, __rlimit_resource_t, struct rlimit *);
MODEL_WRAP(int, sched_setaffinity, pid_t, size_t, const cpu_set_t *);

static _Atomic int event = -1;
static int event_cpu, timer = -1; /* the real timer stays off, as it would count the stepping */
static uint64_t timer_period;

static int fail_with(int failure)
{
    errno = failure;
    return failure ? -1 : 0;
}

static int open_pt(const struct perf_event_attr *attributes, pid_t pid, int cpu)
{
    uint64_t period = (attributes->config & CONFIG_PSB_PERIOD) >> 24;
    if (event >= 0)
        return fail_with(EBUSY);
    if (!attributes->exclude_kernel)
        return fail_with(EACCES);
    /* The model writes no timing and no compressed returns. With no CPU, mmap would fail. */
    if ((attributes->config & ~CONFIG_PSB_PERIOD) != CONFIG_NO_RETURN_COMPRESSION ||
        !(MODEL_PSB_PERIODS >> period & 1) || cpu < 0)
        return fail_with(EINVAL);
    event_cpu = cpu;
    event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    driver_open(attributes, pid, event);
    return event;
}

/* Like the real one, it reads six arguments however many there are. */
__attribute__((no_sanitize("address"))) long __wrap_syscall(long number, ...)
{
    long words[6];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_capget) /* which leaves the caller with no capability */
        return fail_with(EPERM);
    if (number != SYS_perf_event_open)
        return __real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);

    const struct perf_event_attr *attributes = (const void *)words[0];
    if (fail_with((int)model_setting("MODEL_REFUSE", 0)))
        return -1;
    if (attributes->type == MODEL_PMU_TYPE)
        return open_pt(attributes, (pid_t)words[1], (int)words[2]);
    long fd = __real_syscall(number, words[0], words[1], words[2], words[3], words[4]);
    if (attributes->config == PERF_COUNT_SW_TASK_CLOCK) {
        timer = (int)fd;
        timer_period = attributes->sample_period;
    }
    if (fd >= 0)
        driver_note_dummy(attributes, (pid_t)words[1]);
    return fd;
}

int __wrap_ioctl(int fd, unsigned long request, ...)
{
    va_list list;
    va_start(list, request);
    long argument = va_arg(list, long);
    va_end(list);

    if (fd == timer)
        driver_switch_timer(fd, request == PERF_EVENT_IOC_ENABLE ? timer_period : 0);
    else if (request == PERF_EVENT_IOC_SET_OUTPUT && (int)argument == event)
        driver_take_sideband(fd);
    else if (fd != event)
        return __real_ioctl(fd, request, argument);
    else if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE)
        driver_switch(request == PERF_EVENT_IOC_ENABLE);
    else if (request == PERF_EVENT_IOC_SET_FILTER)
        return fail_with(driver_set_filters((const char *)argument));
    else
        return fail_with(ENOTTY);
    return 0;
}

void *__wrap_mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
    if (fd < 0 || fd != event)
        return __real_mmap(address, size, access, flags, fd, offset);
    return buffer_map(size, flags & MAP_SHARED ? access : PROT_NONE, (uint64_t)offset);
}

/* A perf event is readable once for each wake-up. */
int __wrap_poll(struct pollfd *fds, nfds_t count, int milliseconds)
{
    int ready = __real_poll(fds, count, milliseconds);
    eventfd_t wakeups;
    for (nfds_t i = 0; ready > 0 && i < count; i++)
        if (fds[i].fd == event && fds[i].revents)
            eventfd_read(event, &wakeups);
    return ready;
}

int __wrap_close(int fd)
{
    if (fd == timer) {
        timer = -1;
        driver_switch_timer(fd, 0);
    }
    if (fd == event) {
        event = -1;
        driver_close();
    }
    return __real_close(fd);
}

int __wrap_getrlimit(__rlimit_resource_t resource, struct rlimit *limit)
{
    int result = __real_getrlimit(resource, limit);
    if (resource == RLIMIT_MEMLOCK)
        limit->rlim_cur = (rlim_t)model_setting("MODEL_RLIMIT_KB", 0) << 10;
    return result;
}

int __wrap_sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *cpus)
{
    int result = __real_sched_setaffinity(pid, size, cpus);
    if (result == 0 && pid == 0 && event >= 0 && CPU_COUNT(cpus) == 1 &&
        CPU_ISSET((size_t)event_cpu, cpus))
        driver_preempt();
    return result;
}
