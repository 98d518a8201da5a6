/* What surrounds the generated cases: their header, and the way in and out. */
#include "layout.h"

#define AT(offset) start + (offset)(%rip)

.macro each_register action
    .set slot, 0
    .irp name, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    \action \name
    .set slot, slot + 8
    .endr
.endm

.macro load name
    .ifnc \name, rsp
    mov AT(REGISTERS + slot), %\name
    .endif
.endm

.macro store name
    mov %\name, AT(REGISTERS + slot)
.endm

.macro vectors action, area
    mov $XSAVE_FEATURES, %eax
    xor %edx, %edx
    \action AT(\area)
.endm

/* Adds the current place to the list of cases (1) or of items (2). */
.macro listed list
.Llisted\@:
    .subsection \list
    .long .Llisted\@ - start
    .previous
.endm

    .section .note.GNU-stack, "", @progbits
    .text 1
    .balign 4
cases:
    .text 2
items:
    .text 3
items_end:
    .balign PAGE
    .skip PAGE - 4
/* An instruction whose end is in the page after the code. */
cut_short:
    .byte 0x90, 0x48, 0xb8, 0
end:

    .text 0
    .balign PAGE
start:
    .long enter - start, end - start, cases - start, items - start, items_end - start

enter:
    .irp name, rbx, rbp, r12, r13, r14, r15
    push %\name
    .endr
    mov %rsp, AT(CALLER_STACK)
    vectors xrstor, VECTORS_IN
    push AT(REGISTERS + 8 * 16)
    popf
    each_register load
    lea AT(STACK_POINTER), %rsp
    jmp *AT(CASE_ENTRY)

leave:
    each_register store
    mov AT(CALLER_STACK), %rsp
    pushf
    pop AT(REGISTERS + 8 * 16)
    vectors xsave, VECTORS_OUT
    vectors xrstor, VECTORS_IN
    cld
    .irp name, r15, r14, r13, r12, rbp, rbx
    pop %\name
    .endr
    ret
