/* The system calls that start, signal, end and reap threads and processes. */
#include "harness/runtime/channel.h"
#include "harness/runtime/entry.h"
#include "harness/runtime/pages.h"
#include "harness/runtime/signals.h"
#include "harness/runtime/snapshot.h"
#include "harness/runtime/syscalls.h"
#include "harness/runtime/trace.h"
#include "harness/runtime/waiters.h"

#include <linux/sched.h>
#include <sys/wait.h>

#define THREAD_FLAGS_OF_CLONE                                                                      \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)

/* Any of the four calls, in clone3's terms. */
struct clone_call {
    struct clone_args args;
    size_t size;                   /* of `args` for a clone3, else 0 */
    uint64_t flags, stack_pointer; /* as the guest gave them */
};

static long read_call(struct clone_call *call, long number, const uint64_t *arguments)
{
    struct clone_args *args = &call->args;
    if (number == SYS_clone3) {
        if (arguments[1] < CLONE_ARGS_SIZE_VER0)
            return -EINVAL;
        call->size = MIN(arguments[1], sizeof *args);
        if (!guest_read(args, arguments[0], call->size))
            return -EFAULT;
        call->stack_pointer = args->stack + args->stack_size;
    } else if (number == SYS_clone) {
        *args = (struct clone_args){.flags = (uint32_t)arguments[0],
                                    .parent_tid = arguments[2],
                                    .child_tid = arguments[3],
                                    .tls = arguments[4]};
        call->stack_pointer = arguments[1];
    } else {
        args->flags = number == SYS_vfork ? CLONE_VM | CLONE_VFORK | SIGCHLD : SIGCHLD;
    }
    call->flags = args->flags;
    /* We do these ourselves. */
    args->flags &= ~(uint64_t)(CLONE_CHILD_CLEARTID | CLONE_CLEAR_SIGHAND);
    return 0;
}

/* With `child`, on its stack. Without, it returns in both processes. */
static long make_call(struct clone_call *call, struct thread *child)
{
    struct clone_args *args = &call->args;
    args->stack = child ? thread_stack(child) : 0;
    args->stack_size = child ? THREAD_STACK_SIZE : 0;
    uint64_t arguments[6] = {args->flags, args->stack + args->stack_size, args->parent_tid,
                             args->child_tid, args->tls};
    long number = call->size ? SYS_clone3 : SYS_clone;
    if (call->size) {
        arguments[0] = (uintptr_t)args;
        arguments[1] = call->size;
    }
    if (child)
        return gate_clone(number, arguments, child);
    return kernel_call(number, (long)arguments[0], (long)arguments[1], (long)arguments[2],
                       (long)arguments[3], (long)arguments[4], 0);
}

static void make_child_of(struct guest *guest, const struct clone_call *call)
{
    guest->registers[RAX] = 0;
    if (call->stack_pointer)
        guest->registers[RSP] = call->stack_pointer;
    guest->clear_tid = call->flags & CLONE_CHILD_CLEARTID ? call->args.child_tid : 0;
    guest->robust_list = 0;
    guest->former_tid = 0;
    guest->seems_debugged = false;
    guest->has_own_parent |= !(call->flags & CLONE_THREAD);
    if (call->flags & CLONE_VM)
        guest->has_rseq = false;
    if ((call->flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM)
        guest->signal_stack = (stack_t){.ss_flags = SS_DISABLE};
}

static long share_memory(struct thread *thread, struct clone_call *call)
{
    runtime_lock();
    if (thread->process->order == ORDER_END_RUN) { /* which could not call us out of a vfork */
        thread->attention = 1;
        runtime_unlock();
        return SYSCALL_RESTART;
    }
    struct thread *child = thread_new(call->flags & CLONE_THREAD ? thread->process : NULL);
    if (child && child->process != thread->process) {
        *child->process = *thread->process;
        child->process->pid = 0;
        child->process->order = ORDER_NONE;
        pages_distrust_faults(); /* the child's are not counted as ours */
    }
    runtime_unlock();
    if (!child)
        return -EAGAIN;
    child->guest = thread->guest;
    child->clears_handlers = call->flags & CLONE_CLEAR_SIGHAND;
    make_child_of(&child->guest, call);
    signals_block(ALL_SIGNALS);
    long result = make_call(call, child);
    if (failed(result))
        child->alive = 0;
    if (!(call->flags & CLONE_THREAD))
        pages_distrust_faults();
    return result;
}

static void become_child(struct thread *thread, const struct clone_call *call,
                         struct stream *stream)
{
    threads_forget_others();
    snapshot_disown();
    entry_close();
    make_child_of(&thread->guest, call);
    thread->held_count = 0;
    thread->process->pid = 0;
    thread->process->order = ORDER_NONE;
    thread_adopt(thread);
    runtime.owner = thread->tid;
    runtime_unlock();
    if (call->flags & CLONE_CLEAR_SIGHAND)
        signals_clear_handlers(thread);
    while (stream && stream->state == STREAM_TAKEN)
        futex_wait(&stream->state, STREAM_TAKEN, NULL);
    trace_open(thread, stream);
}

/* ptedge copies its view of our code for the child, so that must not change until it has. */
static long copy_memory(struct thread *thread, struct clone_call *call)
{
    call->args.flags &= ~(uint64_t)CLONE_VFORK; /* as the child waits for us */
    runtime_lock();
    if (snapshot_keeps_pages())
        pages_look(NULL); /* while the written pages are still ours alone */
    struct stream *stream = thread->stream ? trace_take_stream() : NULL;
    signals_block(ALL_SIGNALS);
    long result = make_call(call, NULL);
    if (result == 0) {
        become_child(thread, call, stream);
        return 0;
    }
    if (stream && failed(result)) {
        stream->state = STREAM_FREE;
    } else if (stream) {
        trace_request(thread)->child = (int32_t)result;
        trace_request(thread)->child_stream = (uint32_t)(stream - runtime.shared->streams);
        trace_ask(thread, REQUEST_FORK);
    }
    runtime_unlock();
    return result;
}

long call_clone(struct thread *thread, long number, const uint64_t *arguments)
{
    struct clone_call call = {0};
    long result = read_call(&call, number, arguments);
    if (result)
        return result;
    thread->is_alone = false;
    if (!(call.flags & CLONE_THREAD))
        snapshot_note_child();
    result = call.flags & CLONE_VM ? share_memory(thread, &call) : copy_memory(thread, &call);
    signals_apply_mask(thread);
    return result;
}

bool thread_revive(struct thread *parent, const struct thread *parked)
{
    struct clone_call call = {.args.flags = THREAD_FLAGS_OF_CLONE};
    struct thread *thread = thread_new(parent->process);
    if (!thread)
        return false;
    thread->guest = parked->guest;
    thread->is_revived = true;
    memcpy(thread->vector_state, parked->vector_state, vector_state_size);
    signals_block(ALL_SIGNALS);
    long result = make_call(&call, thread);
    thread->tid = (pid_t)result; /* others may want to signal it before it runs */
    waiters_add(thread->tid, false);
    return !failed(result);
}

static bool has_other_threads(const struct thread *thread)
{
    for (const struct thread *other = NULL; (other = thread_next_other(other));)
        if (other->process == thread->process)
            return true;
    return false;
}

long call_exit(struct thread *thread, long number, int exit_code)
{
    static const uint32_t gone = 0;
    if (number == SYS_exit_group || !has_other_threads(thread)) {
        if (signals_in_crash_handler(thread))
            channel_send_crash(thread->crash.signal, thread->crash.ip);
        if (snapshot_end_run(thread, exit_code))
            return SYSCALL_DONE;
    } else if (thread->tid == thread->process->pid) {
        snapshot_spoil(LASTING_THREAD, number);
    }
    trace_close(thread);
    if (number == SYS_exit_group)
        SYSCALL(exit_group, exit_code);
    if (thread->guest.clear_tid && guest_write(thread->guest.clear_tid, &gone, sizeof gone))
        SYSCALL(futex, thread->guest.clear_tid, FUTEX_WAKE, 1);
    thread_end(thread, exit_code);
}

/* A child that runs another program has no runtime to report its crash. */
long call_wait(long number, uint64_t *arguments)
{
    siginfo_t info = {0};
    int status = 0;
    size_t index = number == SYS_wait4 ? 1 : 2;
    if (!arguments[index])
        arguments[index] = number == SYS_wait4 ? (uintptr_t)&status : (uintptr_t)&info;
    long result = gate_syscall(number, arguments);
    if (number == SYS_wait4 && result > 0 && guest_read(&status, arguments[1], sizeof status) &&
        WIFSIGNALED(status)) {
        info.si_code = CLD_KILLED;
        info.si_pid = (pid_t)result;
        info.si_status = WTERMSIG(status);
    } else if (number == SYS_waitid && result == 0) {
        guest_read(&info, arguments[2], sizeof info);
    }
    arguments[index] = 0;
    if ((info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED) &&
        CRASH_SIGNALS & SIGNAL_BIT(info.si_status))
        channel_send_event(
            (struct event){.type = EVENT_CRASHED, .pid = info.si_pid, .value = info.si_status});
    return result;
}

long call_kill(struct thread *thread, long number, uint64_t *arguments)
{
    bool names_both = number == SYS_tgkill || number == SYS_rt_tgsigqueueinfo;
    size_t signal_index = names_both ? 2 : 1;
    int signal = (int)arguments[signal_index];
    if (names_both && (pid_t)arguments[0] == snapshot_former_pid())
        arguments[0] = (uint64_t)runtime.owner;
    if (names_both || number == SYS_tkill)
        arguments[signal_index - 1] =
            (uint64_t)snapshot_current_id((pid_t)arguments[signal_index - 1]);
    pid_t victim = number == SYS_pidfd_send_signal ? 0 : (pid_t)arguments[0]; /* 0 for any */
    if (signal > 0 && signal <= SIGNAL_COUNT && CRASH_SIGNALS & SIGNAL_BIT(signal) &&
        victim != thread->process->pid && victim != thread->tid)
        channel_send_event(
            (struct event){.type = EVENT_SIGNAL_SENT, .pid = victim, .value = signal});
    return gate_syscall(number, arguments);
}
