/* A target whose input says how it ends. As a library, it has a bug that needs an earlier input.
 * As a program, its second argument makes it "delete" or "empty" its input file, or be "slow". */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((visibility("default"))) int act(const uint8_t *data, size_t size);

static volatile unsigned progress;

int act(const uint8_t *data, size_t size)
{
    static int armed, started;

    if (!started++ && getenv("SLOW_START"))
        usleep(1200000);
    if (size < 2)
        return 0;
    if (data[0] == 'S')
        *(volatile int *)(uintptr_t)progress = 0;
    if (data[0] == 'A' || (data[0] == 'F' && armed))
        abort();
    armed |= data[0] == 'R';
    while (data[0] == 'H')
        pause();
    for (unsigned i = 0; data[0] == 'L' && i < data[1]; i++)
        progress++;
    return data[0] == 'X' ? 7 : 0;
}

int main(int argc, char **argv)
{
    uint8_t data[64];
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : stdin;

    if (!file)
        return 2;
    size_t size = fread(data, 1, sizeof data, file);
    const char *habit = argc > 2 ? argv[2] : "";
    if (habit[0] == 'd')
        unlink(argv[1]);
    if (habit[0] == 'e' && truncate(argv[1], 0) != 0)
        return 2;
    if (habit[0] == 's')
        usleep(300000);
    return act(data, size);
}
