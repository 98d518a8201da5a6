#include "harness/runtime/syscalls.h"

#include "harness/runtime/descriptors.h"
#include "harness/runtime/entry.h"
#include "harness/runtime/links.h"
#include "harness/runtime/read_ahead.h"
#include "harness/runtime/settings.h"
#include "harness/runtime/signals.h"
#include "harness/runtime/snapshot.h"
#include "harness/runtime/trace.h"
#include "harness/runtime/watch.h"

#include <asm/prctl.h>
#include <linux/prctl.h>
#include <sys/uio.h>

#define LARGEST_WRITE 0x7ffff000
#define REQUEST_FEATURE 0x1023 /* ARCH_REQ_XCOMP_PERM */
#define RSEQ_CPU_AT 4
#define RSEQ_UNREGISTER 1

long call_plainly(long number, const uint64_t *arguments)
{
    settings_note(number, arguments);
    return gate_syscall(number, arguments);
}

void detach_before_call(struct thread *thread, const char *reason)
{
    thread->guest.ip -= SYSCALL_SIZE;
    detach(thread, reason);
}

/* Only AMX's tiles need asking for, and they cannot be given back. */
static long request_tiles(const uint64_t *arguments)
{
    long result = gate_syscall(SYS_arch_prctl, arguments);
    if (result == 0 && vector_state_add_tiles())
        snapshot_spoil(LASTING_SETTING, SYS_arch_prctl);
    return result;
}

static long call_arch_prctl(struct thread *thread, const uint64_t *arguments)
{
    uint64_t *base = &thread->guest.gs_base;
    switch ((int)arguments[0]) {
    case ARCH_SET_GS:
        if (arguments[1] >> 47)
            return -EPERM;
        *base = arguments[1];
        return 0;
    case ARCH_GET_GS:
        return guest_write(arguments[1], base, sizeof *base) ? 0 : -EFAULT;
    case REQUEST_FEATURE:
        return request_tiles(arguments);
    default:
        return call_plainly(SYS_arch_prctl, arguments);
    }
}

/* The kernel could not restart a critical section whose addresses mean nothing in the cache. So a
 * thread seems to be registered, as the C library expects, but never learns its CPU. */
static long call_rseq(struct thread *thread, const uint64_t *arguments)
{
    int32_t unknown_cpu = -1;
    bool registers = arguments[2] != RSEQ_UNREGISTER;
    if (registers == thread->guest.has_rseq)
        return -EINVAL;
    if (!guest_write(arguments[0] + RSEQ_CPU_AT, &unknown_cpu, sizeof unknown_cpu))
        return -EFAULT;
    thread->guest.has_rseq = registers;
    return 0;
}

/* Most of a campaign's calls write output to /dev/null, which reads none of it. */
static long call_write(const struct thread *thread, long number, const uint64_t *arguments)
{
    uint32_t descriptor = (uint32_t)arguments[0];
    struct iovec pieces[8] = {{(void *)arguments[1], arguments[2]}};
    size_t count = number == SYS_writev ? arguments[2] : 1, size = 0;
    if (!descriptor_is_null(thread->process, descriptor) || count > COUNT(pieces) ||
        (number == SYS_writev && !guest_read(pieces, arguments[1], count * sizeof *pieces)))
        return gate_syscall(number, arguments);
    for (size_t i = 0; i < count; i++) {
        size += pieces[i].iov_len;
        if (pieces[i].iov_len > LARGEST_WRITE || size > LARGEST_WRITE ||
            (uintptr_t)pieces[i].iov_base >> 47)
            return gate_syscall(number, arguments);
    }
    return (long)size;
}

static long call_runtime(struct thread *thread, uint64_t call)
{
    if (call == RUNTIME_CALL_NEXT_RUN)
        return server_next_loop(thread);
    if (call != RUNTIME_CALL_ENTRY || !entry_is_awaited())
        return -ENOSYS;
    thread->guest.registers[RAX] = 0;
    server_begin(thread);
    return SYSCALL_DONE;
}

long syscall_pass(struct thread *thread, long number, uint64_t *arguments)
{
    switch (number) {
    case SYS_write:
    case SYS_pwrite64:
        if (arguments[0] && (int)arguments[0] == thread->process->own_memory)
            return call_write_own_memory(number, arguments);
        if (number == SYS_pwrite64)
            return gate_syscall(number, arguments);
        /* fall through */
    case SYS_writev:
        return call_write(thread, number, arguments);
    case SYS_close:
    case SYS_close_range:
    case SYS_dup2:
    case SYS_dup3:
    case SYS_fcntl:
    case SYS_ioctl:
        return call_on_descriptor(thread, number, arguments);

    case SYS_mmap:
        if (arguments[3] & MAP_FIXED && links_tables_lie_in(arguments[0], arguments[1]))
            detach_before_call(thread, "maps memory over the runtime's tables");
        return memory_map(arguments[0], arguments[1], (unsigned)arguments[2],
                          (unsigned)arguments[3], (int)arguments[4], arguments[5]);
    case SYS_munmap:
        return memory_unmap(arguments[0], arguments[1]);
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        return call_mprotect(number, arguments);
    case SYS_mremap:
        return call_mremap(arguments);
    case SYS_madvise:
        return call_madvise(arguments);
    case SYS_brk:
        return call_brk(arguments[0]);
    case SYS_shmat:
        return call_shmat(arguments);
    case SYS_shmdt:
        return call_shmdt(arguments[0]);

    case SYS_rt_sigaction:
        return call_sigaction(thread, arguments);
    case SYS_rt_sigprocmask:
        return call_sigprocmask(thread, arguments);
    case SYS_rt_sigpending:
        return call_sigpending(thread, arguments);
    case SYS_rt_sigtimedwait:
        return call_sigtimedwait(thread, arguments);
    case SYS_sigaltstack:
        return call_sigaltstack(thread, arguments);
    case SYS_rt_sigreturn:
        signals_return(thread);
        return SYSCALL_DONE;
    case SYS_rt_sigsuspend:
        return call_with_mask(thread, number, arguments, 0);
    case SYS_ppoll:
        return call_with_mask(thread, number, arguments, 3);
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return call_with_mask(thread, number, arguments, 4);
    case SYS_pselect6:
        return call_pselect(thread, arguments);
    case SYS_kill:
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo:
    case SYS_pidfd_send_signal:
        return call_kill(thread, number, arguments);

    case SYS_fork:
    case SYS_vfork:
    case SYS_clone:
    case SYS_clone3:
        return call_clone(thread, number, arguments);
    case SYS_execve:
    case SYS_execveat:
        return call_execve(thread, number, arguments);
    case SYS_exit:
    case SYS_exit_group:
        return call_exit(thread, number, (int)arguments[0]);
    case SYS_wait4:
    case SYS_waitid:
        return call_wait(number, arguments);

    case SYS_set_tid_address:
        thread->guest.clear_tid = arguments[0];
        return thread->tid;
    case SYS_set_robust_list:
        thread->guest.robust_list = arguments[0];
        return gate_syscall(number, arguments);
    case SYS_arch_prctl:
        return call_arch_prctl(thread, arguments);
    case SYS_rseq:
        return call_rseq(thread, arguments);

    case SYS_readlink:
    case SYS_readlinkat:
        return call_readlink(thread, number, arguments, number == SYS_readlinkat);
    case SYS_open:
    case SYS_stat:
        return call_with_path(thread, number, arguments, 0);
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_statx:
        return call_with_path(thread, number, arguments, 1);

    case SYS_clock_gettime:
    case SYS_getrusage:
    case SYS_times:
        return call_for_cpu_time(number, arguments);
    case RUNTIME_CALL:
        return call_runtime(thread, arguments[0]);
    case SYS_ptrace:
        return call_ptrace(thread, arguments);
    case SYS_seccomp:
        return call_seccomp(thread, number, arguments);
    case SYS_prctl:
        if (arguments[0] == PR_SET_SYSCALL_USER_DISPATCH)
            return -EINVAL; /* it goes by the addresses of instructions, so seem to lack it */
        if (arguments[0] == PR_SET_SECCOMP)
            return call_seccomp(thread, number, arguments);
        /* fall through */
    default:
        return call_plainly(number, arguments);
    }
}

void syscall_make(struct thread *thread)
{
    struct guest *guest = &thread->guest;
    uint64_t *registers = guest->registers;
    uint64_t arguments[6] = {registers[RDI], registers[RSI], registers[RDX],
                             registers[R10], registers[R8],  registers[R9]};

    entry_before_syscall(thread);
    trace_enter_kernel(thread);
    registers[RCX] = guest->ip;
    registers[R11] = guest->flags;
    if (thread->crash.signal)
        signals_in_crash_handler(thread);
    thread->poked = false;
    long number = (int32_t)registers[RAX], result;
    if (!read_ahead_answers(thread, number, arguments, &result))
        result = (watch.sees_calls ? watch_call : syscall_pass)(thread, number, arguments);
    if (result == SYSCALL_RESTART || (result == -EINTR && thread->poked && !thread->held_count))
        guest->ip -= SYSCALL_SIZE;
    else if (result != SYSCALL_DONE)
        registers[RAX] = (uint64_t)result;
}
