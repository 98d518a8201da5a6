/* The system calls by which a program keeps debuggers out, or confines itself. Made for real, they
 * would stop the runtime's own signals and calls. */
#include "harness/runtime/syscalls.h"
#include "harness/runtime/trace.h"

#include <linux/seccomp.h>
#include <sys/ptrace.h>

long call_ptrace(struct thread *thread, const uint64_t *arguments)
{
    struct guest *guest = &thread->guest;
    if (arguments[0] != PTRACE_TRACEME)
        return call_plainly(SYS_ptrace, arguments);
    if (guest->has_own_parent)
        detach_before_call(thread, "has a child that asks to be debugged");
    /* The parent is ours, and the program only wants to know that nobody was first. */
    if (guest->seems_debugged)
        return -EPERM;
    guest->seems_debugged = true;
    return 0;
}

long call_seccomp(struct thread *thread, long number, const uint64_t *arguments)
{
    uint32_t mode = (uint32_t)arguments[number == SYS_prctl];
    bool confines = number == SYS_prctl ? mode == SECCOMP_MODE_STRICT ||
                                              (mode == SECCOMP_MODE_FILTER && arguments[2])
                                        : (mode == SECCOMP_SET_MODE_STRICT && !arguments[1]) ||
                                              (mode == SECCOMP_SET_MODE_FILTER && arguments[2]);
    if (!confines) /* it asks what the kernel can do */
        return gate_syscall(number, arguments);
    if (number == SYS_seccomp && arguments[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER)
        return -EINVAL;
    trace_tell(thread, REQUEST_SECCOMP, "");
    return 0;
}
