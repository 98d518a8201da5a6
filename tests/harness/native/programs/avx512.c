/* The wide registers and the masks survive branches, system calls and a signal. */
#include <immintrin.h>
#include <signal.h>
#include <stdio.h>

static _Alignas(64) int table[16] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3};

static __attribute__((target("avx512f"))) void spoil(int number)
{
    __asm__ volatile("vpbroadcastd %0, %%zmm27; kmovw %0, %%k3" : : "r"(number) : "xmm27", "k3");
}

__attribute__((target("avx512f"))) int main(void)
{
    __m512i sums;
    signal(SIGTRAP, spoil);
    __asm__ volatile("mov $0x5a5a, %%r11d; kmovw %%r11d, %%k3; vpbroadcastd %%r11d, %%zmm27;"
                     "lea 1f(%%rip), %%r11; jmp *%%r11; 1: int3; mov $24, %%eax; syscall;"
                     "vpaddd %1, %%zmm27, %%zmm27%{%%k3%}; lea %1, %%r11;"
                     "vpaddd 4(%%r11)%{1to16%}, %%zmm27, %0"
                     : "=v"(sums)
                     : "m"(table)
                     : "rax", "rcx", "r11", "xmm27", "k3");
    printf("%d\n", _mm512_reduce_add_epi32(sums));
    return 0;
}
