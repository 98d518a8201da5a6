#include "harness/runtime/snapshot.h"

#include "harness/runtime/descriptors.h"
#include "harness/runtime/lessons.h"
#include "harness/runtime/modules.h"
#include "harness/runtime/originals.h"
#include "harness/runtime/pages.h"
#include "harness/runtime/pools.h"
#include "harness/runtime/read_ahead.h"
#include "harness/runtime/settings.h"
#include "harness/runtime/shared_pages.h"
#include "harness/runtime/signals.h"
#include "harness/runtime/syscalls.h"
#include "harness/runtime/trace.h"
#include "harness/runtime/vector_state.h"
#include "harness/runtime/watch.h"

#include <linux/prctl.h>
#include <sys/wait.h>

/* The threads at the entry. The first is the one that reached it, and leads each worker. */
static struct thread *threads;
static size_t thread_count;
static struct process process;
static bool has_all_descriptors, has_keyed_memory;

static struct {
    struct thread *leader; /* NULL unless this is a worker that is put back */
    _Atomic bool is_spoilt, has_children;
    _Atomic uint64_t changed_actions;
    _Atomic int exit_code;
    bool is_mask_stale; /* the kernel's differs from the snapshot's */
} worker;

static bool has_child(void)
{
    siginfo_t info;
    return SYSCALL(waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL, NULL) == 0;
}

void snapshot_take(struct thread *thread)
{
    size_t count = 1;
    read_ahead_end();
    for (struct thread *other = NULL; (other = thread_next_other(other));)
        count++;
    threads = reserve(count * sizeof *threads);
    thread_save_guest(thread);
    vector_state_open_keys();
    threads[thread_count++] = *thread;
    for (struct thread *other = NULL; (other = thread_next_other(other));)
        if (other->process == thread->process)
            threads[thread_count++] = *other;
    process = *thread->process;
    settings_save();
    has_all_descriptors = descriptors_save();
    originals_save();
    if (!has_child()) /* which may be using them */
        shared_pages_save();
    pools_open();
}

bool snapshot_complete(void)
{
    return has_all_descriptors && !has_keyed_memory && pages_save();
}

void snapshot_adopt(struct thread *thread, bool is_put_back)
{
    descriptors_rewind();
    SYSCALL(set_robust_list, thread->guest.robust_list, sizeof(struct robust_list_head));
    /* The kernel would gather pages into huge ones with no fault to tell us. */
    if (is_put_back && pages_open() && SYSCALL(prctl, PR_SET_THP_DISABLE, 1) == 0)
        worker.leader = thread;
    worker.changed_actions = 0;
    worker.has_children = false;
    worker.is_mask_stale = true;
}

void snapshot_disown(void)
{
    worker.leader = NULL;
    process.pid = 0;
}

bool snapshot_keeps_pages(void)
{
    return worker.leader != NULL;
}

bool snapshot_is_worker(void)
{
    return worker.leader && this_thread()->process == worker.leader->process;
}

void snapshot_spoil(enum lasting_change change, long number)
{
    bool counts = change == LASTING_MAPPING ? snapshot_keeps_pages() : snapshot_is_worker();
    if (counts && !atomic_exchange(&worker.is_spoilt, true))
        channel_send_event((struct event){.type = EVENT_CANNOT_UNDO,
                                          .pid = runtime.owner,
                                          .value = (int32_t)change,
                                          .call = (int32_t)number});
}

void snapshot_note_action(int signal)
{
    worker.changed_actions |= SIGNAL_BIT(signal);
}

void snapshot_note_child(void)
{
    worker.has_children = true;
}

void snapshot_note_key(void)
{
    has_keyed_memory = true;
    snapshot_spoil(LASTING_MAPPING, SYS_pkey_mprotect);
}

pid_t snapshot_former_pid(void)
{
    return process.pid ? process.pid : -1;
}

pid_t snapshot_current_id(pid_t former)
{
    const struct thread *self = this_thread();
    if (former <= 0 || !process.pid)
        return former;
    if (former == self->guest.former_tid)
        return self->tid;
    for (const struct thread *other = NULL; (other = thread_next_other(other));)
        if (former == other->guest.former_tid)
            return other->tid;
    return former;
}

/* glibc keeps the thread's id where the kernel is to clear it, and locks robust mutexes with it. */
static void update_kept_id(const struct thread *thread)
{
    pid_t kept;
    if (thread_count == 1 && thread->guest.clear_tid &&
        guest_read(&kept, thread->guest.clear_tid, sizeof kept) && kept == thread->guest.former_tid)
        guest_write(thread->guest.clear_tid, &thread->tid, sizeof kept);
}

static void drop_signals(struct thread *thread)
{
    uint64_t all = ALL_SIGNALS;
    signals_block(~RESERVED_SIGNALS);
    while (SYSCALL(rt_sigtimedwait, &all, NULL, &(struct timespec){0}, sizeof all) > 0)
        continue;
    thread->held_count = 0;
    thread->has_waiting_mask = false;
}

void snapshot_begin_run(struct thread *thread)
{
    if (worker.is_mask_stale || thread->held_count)
        drop_signals(thread);
    thread->guest = threads->guest;
    thread->crash.signal = 0;
    thread->is_alone = threads->is_alone;
    shared_pages_restore();
    vector_state_load(threads->vector_state);
    update_kept_id(thread);
    trace_open(thread, NULL);
    watch_begin_run(thread);
    runtime_lock();
    if (!runtime.in_place)
        modules_refresh();
    for (size_t i = 1; i < thread_count; i++)
        if (!thread_revive(thread, &threads[i]))
            fatal("ptedge's runtime cannot start the target's threads", NULL);
    runtime_unlock();
    if (worker.is_mask_stale || thread_count > 1)
        signals_apply_mask(thread);
}

static void restore_actions(struct process *current)
{
    for (int number = 1; worker.changed_actions; number++) {
        if (!(worker.changed_actions & SIGNAL_BIT(number)))
            continue;
        worker.changed_actions &= ~SIGNAL_BIT(number);
        current->actions[number] = process.actions[number];
        signals_install(current, number);
    }
}

/* Returns whether the worker is fit for more runs. */
static bool restore(struct thread *thread)
{
    struct rusage usage;
    if (worker.has_children && has_child())
        snapshot_spoil(LASTING_CHILD, NO_SYSCALL);
    else if (!settings_restore(&threads->guest))
        snapshot_spoil(LASTING_SETTING, NO_SYSCALL);
    else if (!descriptors_restore())
        snapshot_spoil(LASTING_DESCRIPTOR, NO_SYSCALL);
    else if (!originals_restore(&usage))
        snapshot_spoil(LASTING_MAPPING, NO_SYSCALL);
    if (worker.is_spoilt)
        SYSCALL(exit_group, worker.exit_code);

    /* A signal that the run left blocked must not meet the snapshot's action. */
    worker.is_mask_stale =
        thread->guest.signal_mask || threads->guest.signal_mask || thread->held_count;
    restore_actions(thread->process);
    thread->process->null_descriptors = process.null_descriptors;
    thread->process->own_memory = 0;
    if (thread->guest.robust_list != threads->guest.robust_list)
        SYSCALL(set_robust_list, threads->guest.robust_list, sizeof(struct robust_list_head));
    settings_spend(&usage, worker.has_children);
    return pages_end_run() && !modules_are_crowded();
}

void snapshot_obey_end(struct thread *thread)
{
    if (thread != worker.leader)
        thread_end(thread, 0);
    read_ahead_end(); /* a run may end with no system call */
    trace_close(thread);
    threads_await_others();
    thread->process->order = ORDER_NONE;
    if (worker.is_spoilt)
        SYSCALL(exit_group, worker.exit_code);
    if (!restore(thread))
        channel_send(EVENT_WORKER_WORN, 0);
    if (worker.has_children) {
        lessons_learn();
        channel_send(EVENT_FORKED, 0);
        worker.has_children = false;
    }
    channel_send(EVENT_RUN_DONE, W_EXITCODE(worker.exit_code, 0));
    server_await_run();
    worker.is_mask_stale |= thread->held_count != 0;
    snapshot_begin_run(thread);
}

/* A thread may be waiting for such a child in vfork, where no poke reaches it. */
static bool shares_memory_with_child(const struct thread *thread)
{
    for (const struct thread *other = NULL; (other = thread_next_other(other));)
        if (other->process != thread->process)
            return true;
    return false;
}

bool snapshot_end_run(struct thread *thread, int exit_code)
{
    uint32_t expected = ORDER_NONE;
    if (!snapshot_is_worker() || worker.is_spoilt)
        return false;
    runtime_lock();
    if (worker.has_children && shares_memory_with_child(thread)) {
        runtime_unlock();
        snapshot_spoil(LASTING_CHILD, NO_SYSCALL);
        return false;
    }
    if (atomic_compare_exchange_strong(&thread->process->order, &expected, ORDER_END_RUN)) {
        worker.exit_code = exit_code & 0xff;
        if (thread != worker.leader)
            thread_poke(worker.leader);
    }
    runtime_unlock();
    if (expected != ORDER_NONE && expected != ORDER_END_RUN)
        return false;
    snapshot_obey_end(thread);
    return true;
}
