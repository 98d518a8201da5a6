#include "harness/runtime/gate.h"

#include <sys/syscall.h>

#define LABEL(name) .globl name; .hidden name; name:
#define GUEST(number) %gs:THREAD_REGISTER(number)

/* All but rsp and r11. */
.macro each_register move
    \move %rax, 0; \move %rcx, 1; \move %rdx, 2; \move %rbx, 3; \move %rbp, 5; \move %rsi, 6
    \move %rdi, 7; \move %r8, 8; \move %r9, 9; \move %r10, 10; \move %r12, 12; \move %r13, 13
    \move %r14, 14; \move %r15, 15
.endm
.macro load register, number
    mov GUEST(\number), \register
.endm
.macro save register, number
    mov \register, GUEST(\number)
.endm

.macro load_arguments
    mov %rdi, %rax
    mov 16(%rsi), %rdx; mov 24(%rsi), %r10; mov 32(%rsi), %r8; mov 40(%rsi), %r9
    mov (%rsi), %rdi; mov 8(%rsi), %rsi
.endm

    .text
LABEL(_start)
    mov %rsp, %rdi
    lea first_stack_end(%rip), %rsp
    call runtime_start

LABEL(gate_enter)
    push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
    mov %rsp, %gs:THREAD_HOST_STACK
    /* A signal from here to the jump leads to gate_interrupted, so none waits unseen. */
LABEL(gate_entering)
    cmpl $0, %gs:THREAD_ATTENTION
    jne gate_interrupted
    pushq %gs:THREAD_FLAGS
    popfq
    each_register load
    mov %gs:THREAD_CURSOR, %r11
    load %rsp, 4
    jmp *%gs:THREAD_JUMP
LABEL(gate_entered)

LABEL(gate_exit)
    each_register save
    mov %r11, %gs:THREAD_CURSOR
    save %rsp, 4
    mov %gs:THREAD_HOST_STACK, %rsp
    pushfq
    popq %gs:THREAD_FLAGS
    mov $GATE_EXIT, %eax
    testl $0x40400, %gs:THREAD_FLAGS /* C code needs the alignment and direction flags clear */
    jz 2f
    jmp 1f
LABEL(gate_caught_syscall)
    mov $GATE_SYSCALL, %eax
    jmp 1f
LABEL(gate_interrupted)
    mov $GATE_INTERRUPTED, %eax
1:  mov %gs:THREAD_HOST_STACK, %rsp
    pushq $0
    popfq
2:  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
    ret

LABEL(gate_syscall)
    load_arguments
    /* Likewise from here, and when the kernel winds the call back to restart it. */
LABEL(gate_syscall_check)
    cmpl $0, %gs:THREAD_ATTENTION
    jne gate_syscall_restart
    syscall
LABEL(gate_syscall_done)
    ret
LABEL(gate_syscall_restart)
    mov $SYSCALL_RESTART, %rax
    ret

LABEL(gate_clone)
    push %rbx
    mov %rdx, %rbx
    load_arguments
    syscall
    test %rax, %rax
    jz 1f
    pop %rbx
    ret
1:  mov %rbx, %rdi
    call thread_start

LABEL(gate_copy)
    mov %rdx, %rcx
LABEL(gate_copying)
    rep movsb
LABEL(gate_copied)
    mov %rcx, %rax
    ret

LABEL(gate_signal)
    pushq $0 /* the kernel leaves the alignment flag as the guest had it */
    popfq
    jmp signals_receive

LABEL(gate_sigreturn)
    mov %rdi, %rsp
LABEL(gate_restorer)
    mov $SYS_rt_sigreturn, %eax
    syscall
    ud2

    /* Not the guest's stack, where we would leave values that it does not find natively. */
    .bss
    .balign 16
    .skip 0x20000
first_stack_end:

    .section .note.GNU-stack, "", @progbits
