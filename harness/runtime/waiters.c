#include "harness/runtime/waiters.h"

#include "harness/runtime/channel.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here */
#define FOR_WAITERS(name)                                                                          \
    for (struct waiter *name = watch.shared->waiters;                                              \
         name < watch.shared->waiters + MOST_WAITERS && name->tid; name++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A parent and its child may both add the child. NULL outside a run, or if there is no room. */
static struct waiter *find_or_add(pid_t tid)
{
    for (size_t i = 0; watch_is_in_run() && i < MOST_WAITERS; i++) {
        struct waiter *waiter = &watch.shared->waiters[i];
        int32_t found = waiter->tid;
        if ((!found && atomic_compare_exchange_strong(&waiter->tid, &found, tid)) || found == tid)
            return waiter;
    }
    return NULL;
}

void waiters_reset(const struct thread *thread)
{
    FOR_WAITERS(waiter)
    *waiter = (struct waiter){0};
    find_or_add(thread->tid);
}

void waiters_add(pid_t tid, bool is_involved)
{
    struct waiter *waiter = watch.setup.port ? find_or_add(tid) : NULL;
    if (waiter)
        waiter->is_involved |= is_involved;
}

void waiter_set(const struct thread *thread, enum waiter_state state)
{
    struct waiter *own = find_or_add(thread->tid);
    if (!own)
        return;
    own->pid = thread->process->pid;
    own->state = (uint8_t)state;
    watch.shared->exchange.wakings += state == WAITER_BUSY;
    FOR_WAITERS(waiter)
    if (waiter->state == WAITER_BUSY)
        return;
    if (watch.shared->exchange.is_offered)
        channel_send(EVENT_ALL_WAIT, 0);
}

bool waiter_is_alone(const struct thread *thread)
{
    FOR_WAITERS(waiter)
    if (waiter->tid != thread->tid)
        return false;
    return true;
}

void waiters_leave(const struct thread *thread, bool whole_process)
{
    if (whole_process && thread->process->pid == watch.shared->exchange.pid)
        return; /* the run ends */
    for (const struct thread *other = NULL; whole_process && (other = thread_next_other(other));)
        if (other->process == thread->process && other->tid)
            waiter_set(other, WAITER_FOREIGN);
    /* Its end may yet wake another. */
    waiter_set(thread, WAITER_FOREIGN);
}
