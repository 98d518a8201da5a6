# Counts the letters A in its input, and crashes if that starts with "!". Written in assembly, so
# that its code is the same on every machine.
        .globl _start
        .type _start, @function
_start: sub $64, %rsp
        xor %eax, %eax                  # read(0, stack, 64)
        xor %edi, %edi
        mov %rsp, %rsi
        mov $64, %edx
        syscall
        lea count(%rip), %rcx
        call *%rcx
        mov $231, %eax                  # exit_group
        syscall
        .size _start, . - _start

        .type count, @function
count:  cmpb $'!', (%rsi)
        jne 2f
        movb $0, 0
1:      cmpb $'A', (%rsi, %rax)
        jne 2f
        inc %edi
2:      dec %rax
        jns 1b
        ret
        .size count, . - count
