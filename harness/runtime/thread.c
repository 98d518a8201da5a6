#include "harness/runtime/thread.h"

#include "harness/runtime/signals.h"
#include "harness/runtime/trace.h"
#include "harness/runtime/vector_state.h"

#include <asm/prctl.h>
#include <linux/prctl.h>

#define MOST_THREADS 32768
#define SIGNAL_STACK_SIZE (16 * PAGE)

/* From the lowest address: a guard page, the two stacks, the thread, its packets, a guard page. */
#define BELOW_THREAD (PAGE + THREAD_STACK_SIZE + SIGNAL_STACK_SIZE)
#define THREAD_SPACING (2 * STREAM_SIZE)

_Static_assert(offsetof(struct thread, host_stack) == THREAD_HOST_STACK &&
                   offsetof(struct thread, jump) == THREAD_JUMP &&
                   offsetof(struct thread, cursor) == THREAD_CURSOR &&
                   offsetof(struct thread, attention) == THREAD_ATTENTION &&
                   offsetof(struct thread, exit) == THREAD_EXIT &&
                   offsetof(struct thread, guest.flags) == THREAD_FLAGS,
               "gate.h must match");

struct runtime runtime;
static struct thread *threads[MOST_THREADS];
static _Atomic size_t thread_count;

enum {
    UNLOCKED,
    LOCKED,
    CONTENDED
};
static _Atomic uint32_t lock;

void runtime_lock(void)
{
    uint32_t expected = UNLOCKED;
    if (atomic_compare_exchange_strong(&lock, &expected, LOCKED))
        return;
    while (atomic_exchange(&lock, CONTENDED) != UNLOCKED)
        futex_wait(&lock, CONTENDED, NULL);
}

void runtime_unlock(void)
{
    if (atomic_exchange(&lock, UNLOCKED) == CONTENDED)
        SYSCALL(futex, &lock, FUTEX_WAKE, 1);
}

static struct thread *allocate(void)
{
    uint64_t below_packets = BELOW_THREAD + page_up(sizeof(struct thread));
    uint64_t size = below_packets + STREAM_SIZE + PAGE;
    long start = reserve_aside(size, PROT_NONE, thread_count * THREAD_SPACING);
    if (failed(start) || SYSCALL(mprotect, (uint64_t)start + PAGE, size - 2 * PAGE, READ_WRITE))
        return NULL;
    struct thread *thread = (struct thread *)((uint64_t)start + BELOW_THREAD);
    thread->self = thread;
    thread->packets = (uint8_t *)start + below_packets;
    threads[thread_count] = thread;
    thread_count++;
    return thread;
}

struct thread *thread_new(struct process *process)
{
    struct thread *thread = NULL;
    for (size_t i = 0; !thread && i < thread_count; i++)
        if (!threads[i]->alive)
            thread = threads[i];
    if (!thread && (thread_count == MOST_THREADS || !(thread = allocate())))
        return NULL;
    thread->guest = (struct guest){.signal_stack.ss_flags = SS_DISABLE};
    thread->process = process ? process : &thread->own_process;
    thread->stream = NULL;
    thread->tid = thread->crash.signal = 0;
    thread->translated = thread->parked = thread->poked = thread->stepping = false;
    thread->is_unaligned = thread->is_revived = thread->has_waiting_mask = thread->tracing = false;
    thread->is_alone = thread->steps_itself = thread->clears_handlers = thread->is_ending = false;
    thread->held_count = 0;
    thread->attention = thread->alive = 1;
    return thread;
}

uint64_t thread_stack(const struct thread *thread)
{
    return (uintptr_t)thread - BELOW_THREAD + PAGE;
}

void thread_adopt(struct thread *thread)
{
    stack_t signal_stack = {.ss_sp = (char *)thread - SIGNAL_STACK_SIZE,
                            .ss_size = SIGNAL_STACK_SIZE};
    thread->tid = (pid_t)SYSCALL(set_tid_address, &thread->alive);
    if (!thread->process->pid)
        thread->process->pid = thread->tid;
    SYSCALL(arch_prctl, ARCH_SET_GS, thread);
    SYSCALL(sigaltstack, &signal_stack, NULL);
    if (runtime.in_place)
        SYSCALL(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, runtime_code_start,
                runtime_code_end - runtime_code_start, NULL);
}

void thread_start(struct thread *thread)
{
    thread_adopt(thread);
    if (thread->is_revived) {
        SYSCALL(arch_prctl, ARCH_SET_FS, thread->guest.fs_base);
        SYSCALL(set_robust_list, thread->guest.robust_list, sizeof(struct robust_list_head));
        vector_state_load(thread->vector_state);
    }
    if (thread->clears_handlers)
        signals_clear_handlers(thread);
    trace_open(thread, NULL);
    signals_apply_mask(thread);
    dispatch(thread);
}

void thread_end(struct thread *thread, int exit_code)
{
    trace_close(thread);
    signals_block(ALL_SIGNALS);
    for (;;)
        SYSCALL(exit, exit_code);
}

struct thread *thread_next_other(const struct thread *previous)
{
    const struct thread *self = this_thread();
    size_t i = 0;
    while (previous && threads[i++] != previous)
        continue;
    for (; i < thread_count; i++)
        if (threads[i] != self && threads[i]->alive)
            return threads[i];
    return NULL;
}

void threads_forget_others(void)
{
    for (struct thread *other = NULL; (other = thread_next_other(other));)
        other->alive = 0;
}

void thread_poke(struct thread *thread)
{
    thread->attention = 1;
    if (thread->tid)
        signals_poke(thread);
}

void threads_leave_translations(void)
{
    for (struct thread *other = NULL; (other = thread_next_other(other));)
        if (other->translated)
            thread_poke(other);
    for (struct thread *other = NULL; (other = thread_next_other(other));)
        while (other->translated && other->alive)
            SYSCALL(sched_yield);
}

void threads_await_others(void)
{
    static const struct timespec patience = {.tv_nsec = 2000000};
    const struct process *process = this_thread()->process;
    for (struct thread *awaited = this_thread(); awaited;) {
        awaited = NULL;
        runtime_lock();
        for (struct thread *other = NULL; (other = thread_next_other(other));) {
            if (other->process != process || other->parked)
                continue;
            awaited = other;
            if (!other->attention)
                thread_poke(other);
        }
        runtime_unlock();
        if (awaited)
            futex_wait(&awaited->alive, 1, &patience);
    }
}

void threads_park_others(struct thread *thread)
{
    uint32_t expected = ORDER_NONE;
    if (!atomic_compare_exchange_strong(&thread->process->order, &expected, ORDER_PARK))
        thread_park(thread);
    threads_await_others();
}

void thread_save_guest(struct thread *thread)
{
    SYSCALL(arch_prctl, ARCH_GET_FS, &thread->guest.fs_base);
    vector_state_save(thread->vector_state);
    thread->guest.former_tid = thread->tid;
}

void thread_park(struct thread *thread)
{
    signals_block(~RESERVED_SIGNALS);
    trace_close(thread);
    thread_save_guest(thread);
    thread->parked = true;
    futex_wake(&thread->alive);
    for (uint32_t order; (order = thread->process->order) != ORDER_DETACH;)
        futex_wait(&thread->process->order, order, NULL);
    detach_thread(thread);
}
