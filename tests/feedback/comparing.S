/* comparing: makes one comparison in each form that a probe reads, whatever its input. The values
 * are in operands_test.c. */
    .intel_syntax noprefix
    .text
    .globl main
main:
    push rbx
    lea rbx, [rip + numbers]
    mov eax, 0x1122
    mov ecx, 1
    movabs r11, 0x8877665544332211
    cmp ah, al
    cmp r11b, 0x80
    cmp ax, 0x3344
    cmp r11, -2
    cmp r11d, [rbx + rcx * 8 - 4]
    cmp qword ptr [rip + numbers], 0x12345678
    test eax, 0x100
    test r11w, r11w
    add eax, 5      /* not a comparison, as nothing uses its flags */
    sub eax, 0x1000
    jb 1f
1:  add eax, -7
    sete dl
    xor eax, r11d
    or eax, ecx
    movsd xmm9, [rip + doubles]
    ucomisd xmm9, [rip + doubles + 8]
    fld qword ptr [rip + doubles]
    fld qword ptr [rip + doubles + 8]
    fcomip st, st(1)
    fstp st(0)
    lea rdi, [rip + first]
    lea rsi, [rip + second]
    movdqu xmm1, [rdi]
    movdqu xmm10, [rsi]
    pcmpeqb xmm1, xmm10
    mov edx, 6
    call memcmp@PLT
    mov ecx, 300
2:  cmp ecx, 1
    loop 2b
    xor eax, eax
    pop rbx
    ret

    .section .rodata
numbers:
    .long 0xa, 0xb
doubles:
    .double 1.5, -1024.25
first:
    .asciz "the first string"
second:
    .asciz "the other string"

    .section .note.GNU-stack, "", @progbits
