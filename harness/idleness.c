/* Ends a run under --socket once all of its threads are asleep, with nothing to wake them.
 *
 * Each thread shows when it waits. But one that has been woken shows that only when it next runs,
 * whereas the kernel knows at once. So the kernel has the last word, and no timer is needed. */
#include "harness/state.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* After so many, what runs is taken for another program, and is left the CPU. */
#define MOST_HASTY_CHECKS 200

enum activity {
    ACTIVITY_NONE,
    ACTIVITY_UNSETTLED, /* no thread will tell us when that changes */
    ACTIVITY_BUSY,
};

/* As ps shows it; 'X' if the thread is gone. */
static int kernel_state(pid_t tid)
{
    char path[64], text[128] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", tid, tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 'X';
    const char *name_end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    return name_end && name_end[1] && name_end[2] != 'Z' ? (unsigned char)name_end[2] : 'X';
}

/* A thread that sleeps on a timer is at work if it has the input, or may be about to get it. */
static bool is_at_work(const struct waiter *waiter, const struct exchange *exchange)
{
    return waiter->state == WAITER_BUSY || (waiter->state == WAITER_SLEEPS && !exchange->is_over &&
                                            (waiter->is_involved || !exchange->is_read));
}

static enum activity survey(const struct watch_memory *watch)
{
    for (size_t i = 0; i < MOST_WAITERS && watch->waiters[i].tid; i++) {
        int state = kernel_state(watch->waiters[i].tid);
        if (state != 'X' && is_at_work(&watch->waiters[i], &watch->exchange))
            return ACTIVITY_BUSY;
        if (state != 'X' && state != 'S')
            return ACTIVITY_UNSETTLED;
    }
    return ACTIVITY_NONE;
}

/* One that has left the runtime would die of it. */
static bool poke(const struct waiter *waiter)
{
    siginfo_t info = {.si_signo = SIGBUS, .si_code = SI_QUEUE};
    info.si_int = POKE_VALUE;
    return waiter->state != WAITER_FOREIGN &&
           syscall(SYS_rt_tgsigqueueinfo, waiter->pid, waiter->tid, SIGBUS, &info) == 0;
}

/* The target may have written here, so the ids must be those of one of its threads. */
static bool is_of_run(const struct target *target, const struct waiter *waiter)
{
    return waiter->pid == target->run_pid ||
           (waiter->pid > 0 && getsid(waiter->pid) == target->keeper.pid);
}

static bool order(const struct target *target, enum verdict verdict)
{
    struct watch_memory *watch = target->watch;
    watch->exchange.verdict = (uint8_t)verdict;
    for (size_t i = 0; i < MOST_WAITERS && watch->waiters[i].tid; i++) {
        struct waiter waiter = watch->waiters[i];
        if ((verdict == VERDICT_HANG_UP ? waiter.state == WAITER_WANTS_MORE
                                        : waiter.pid == target->run_pid) &&
            is_of_run(target, &waiter) && poke(&waiter))
            return true;
    }
    return false;
}

static enum activity check(const struct target *target)
{
    const struct watch_memory *watch = target->watch;
    uint32_t wakings = watch->exchange.wakings;
    /* Twice, as a thread that ends wakes another without a word. */
    enum activity activity = survey(watch);
    if (activity == ACTIVITY_NONE)
        activity = survey(watch);
    if (activity != ACTIVITY_NONE || wakings != watch->exchange.wakings)
        return activity == ACTIVITY_NONE ? ACTIVITY_UNSETTLED : activity;
    if (watch->exchange.is_hung_up || !order(target, VERDICT_HANG_UP))
        order(target, VERDICT_END_RUN);
    return ACTIVITY_NONE;
}

int idleness_check(struct target *target, int longest_ms)
{
    const struct exchange *exchange = &target->watch->exchange;
    if (!target->tracing || target->run_done || !exchange->is_offered ||
        exchange->verdict == VERDICT_END_RUN || check(target) != ACTIVITY_UNSETTLED) {
        target->idle_checks = 0;
        return longest_ms;
    }
    sched_yield();
    return ++target->idle_checks < MOST_HASTY_CHECKS || !longest_ms ? 0 : 1;
}
