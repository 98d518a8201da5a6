/* Crashes in 32 ways, for the 32 first bytes after 'A'. Each way has one edge of its own. */
#include <stdint.h>
#include <stdio.h>

#define WAYS 32

/* An invalid instruction of two bytes for each way. */
__asm__(".text; traps: .rept 32; ud2; .endr");
extern const uint16_t traps[WAYS];

int main(void)
{
    unsigned way = (unsigned)getchar() - 'B';

    if (way < WAYS)
        __asm__ volatile("jmp *%0" : : "r"(traps + way));
    return 0;
}
