/* The ways between the runtime and the guest, which is the target's own code. See gate.S. */
#ifndef HARNESS_RUNTIME_GATE_H
#define HARNESS_RUNTIME_GATE_H

/* Offsets in struct thread, which the gs segment points at. */
#define THREAD_HOST_STACK 8
#define THREAD_JUMP 16
#define THREAD_CURSOR 24
#define THREAD_ATTENTION 32
#define THREAD_EXIT 36
#define THREAD_REGISTER(number) (40 + 8 * (number))
#define THREAD_FLAGS THREAD_REGISTER(16)

/* Why gate_enter returns. */
#define GATE_EXIT 0        /* a translation took an exit that is not linked */
#define GATE_INTERRUPTED 1 /* the thread needs attention, and stands before guest.ip */
#define GATE_SYSCALL 2     /* code that runs in place has made a system call */

/* What gate_syscall gives for a call that is to be made again once a signal has been handled. */
#define SYSCALL_RESTART (-512)

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct thread;

/* Loads the guest's registers, with the trace cursor in r11, and goes to the thread's `jump`. */
int gate_enter(void);

/* Makes a call that may block, unless the thread needs attention. */
long gate_syscall(long number, const uint64_t arguments[6]);

/* Makes a clone or a clone3. The child, on the stack that the arguments give, starts `child`. */
long gate_clone(long number, const uint64_t arguments[6], struct thread *child);

/* Returns how many bytes it could not copy for a fault. */
size_t gate_copy(void *to, const void *from, size_t size);

/* Makes a return from a signal with this context. */
_Noreturn void gate_sigreturn(const void *context);

/* Places that the signal handler has to know. */
extern const char gate_entering[], gate_entered[], gate_exit[], gate_interrupted[],
    gate_caught_syscall[], gate_syscall_check[], gate_syscall_done[], gate_syscall_restart[],
    gate_copying[], gate_copied[], gate_restorer[], gate_signal[];

/* For the guest's pointers, which may be bad. */
static inline bool guest_read(void *to, uint64_t address, size_t size)
{
    return gate_copy(to, (const void *)address, size) == 0;
}

static inline bool guest_write(uint64_t address, const void *from, size_t size)
{
    return gate_copy((void *)address, from, size) == 0;
}

#endif
#endif
