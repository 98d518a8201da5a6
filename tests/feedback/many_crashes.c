/* usage: many_crashes LOG < INPUT
 * Crashes in one of 32 ways if the first byte is even, and adds a letter for that way to the log.
 * Each way has one edge of its own. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#define WAYS 32

/* An invalid instruction of two bytes for each way. */
__asm__(".text; traps: .rept 32; ud2; .endr");
extern const uint16_t traps[WAYS];

int main(int argc, char **argv)
{
    unsigned first = (unsigned)getchar(), way = first / 2 % WAYS;
    char letter = (char)('@' + way);

    if (first % 2 == 0 && write(open(argv[argc - 1], O_WRONLY | O_APPEND), &letter, 1) == 1)
        __asm__ volatile("jmp *%0" : : "r"(traps + way));
    return 0;
}
