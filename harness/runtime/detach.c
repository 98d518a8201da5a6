/* A process that does what cannot be translated goes on natively, so that it still ends as it
 * would. Its stack holds only its own addresses, so nothing needs converting. */
#include "harness/runtime/read_ahead.h"
#include "harness/runtime/signals.h"
#include "harness/runtime/snapshot.h"
#include "harness/runtime/trace.h"
#include "harness/runtime/vector_state.h"

#include <asm/prctl.h>
#include <linux/prctl.h>

void detach_thread(struct thread *thread)
{
    struct signal_context context;
    signals_block(ALL_SIGNALS);
    for (uint32_t i = 0; i < thread->held_count; i++)
        SYSCALL(tgkill, thread->process->pid, thread->tid, thread->held[i].info.si_signo);
    context_from_guest(&context, &thread->guest);
    vector_state_save(thread->vector_state);
    context.machine.fpregs = (fpregset_t)thread->vector_state;
    SYSCALL(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0);
    SYSCALL(set_tid_address, thread->guest.clear_tid);
    SYSCALL(arch_prctl, ARCH_SET_GS, thread->guest.gs_base);
    gate_sigreturn(&context);
}

void detach(struct thread *thread, const char *reason)
{
    signals_block(~RESERVED_SIGNALS);
    threads_park_others(thread);
    read_ahead_end();
    snapshot_spoil(LASTING_DETACHED, NO_SYSCALL);
    trace_interrupt(thread);
    if (reason)
        trace_tell(thread, REQUEST_DETACH, reason);
    trace_close(thread);
    signals_uninstall(thread->process, ~UNBLOCKABLE);
    thread->process->order = ORDER_DETACH;
    futex_wake(&thread->process->order);
    detach_thread(thread);
}
