/* Signals. Our handler takes each that the guest handles, brings the thread to a guest instruction
 * and holds the signal (signals.c). The dispatcher then builds the frame that the kernel would have
 * (delivery.c). So the guest's handlers, masks and signal stacks are its own in all that it sees.
 */
#ifndef HARNESS_RUNTIME_SIGNALS_H
#define HARNESS_RUNTIME_SIGNALS_H

#include "harness/runtime/thread.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define ALL_SIGNALS UINT64_MAX

/* We need these, so the guest only seems to block or ignore them. */
#define RESERVED_SIGNALS                                                                           \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL) |          \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))
#define CRASH_SIGNALS (RESERVED_SIGNALS | SIGNAL_BIT(SIGABRT))

#define UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))

#define SS_AUTODISARM (1u << 31)
#define TRAP_FLAG 0x100
#define HANDLER_DEFAULT 0
#define HANDLER_IGNORE 1

/* A ucontext as the kernel has it. */
struct signal_context {
    uint64_t flags, link;
    stack_t stack;
    mcontext_t machine;
    uint64_t mask;
};

/* signals.c */

void signals_open(struct process *process);

/* Gives the kernel the action that stands for the guest's. */
void signals_install(const struct process *process, int number);

/* Gives the kernel the guest's own actions, for a process that we leave. */
void signals_uninstall(const struct process *process, uint64_t signals);
void signals_clear_handlers(struct thread *thread);

void signals_block(uint64_t mask);

/* Gives the kernel the guest's mask. */
void signals_apply_mask(struct thread *thread);

void signals_poke(const struct thread *thread);

/* A fault of the instruction at guest.ip that we noticed before the CPU did. */
void signals_raise_fault(struct thread *thread, int number, int code, uint64_t address);

void context_from_guest(struct signal_context *context, const struct guest *guest);
void context_to_guest(const struct signal_context *context, struct guest *guest);

/* delivery.c */

/* Moves the guest into the handlers of the held signals that it does not block. */
void signals_deliver(struct thread *thread);

/* Takes a held signal out of the list. */
struct held_signal signals_release(struct thread *thread, uint32_t index);

/* Ends the process with this signal. */
_Noreturn void signals_die(struct thread *thread, int number, bool is_crash);

/* Whether the guest is still inside the handler of a fault or an abort. */
bool signals_in_crash_handler(struct thread *thread);

bool is_on_signal_stack(const stack_t *stack, uint64_t stack_pointer);
void signals_return(struct thread *thread);

/* signal_calls.c */

long call_sigaction(struct thread *thread, const uint64_t *arguments);
long call_sigprocmask(struct thread *thread, const uint64_t *arguments);
long call_sigpending(const struct thread *thread, const uint64_t *arguments);
long call_sigtimedwait(struct thread *thread, const uint64_t *arguments);
long call_sigaltstack(struct thread *thread, const uint64_t *arguments);
long set_signal_stack(struct guest *guest, const stack_t *stack);

/* sigsuspend, ppoll and the like, whose argument `index` points at a mask to wait with. */
long call_with_mask(struct thread *thread, long number, uint64_t *arguments, size_t index);
long call_pselect(struct thread *thread, uint64_t *arguments);

/* The handler that the kernel calls, by way of gate_signal. */
void signals_receive(int number, siginfo_t *info, struct signal_context *context);

#endif
