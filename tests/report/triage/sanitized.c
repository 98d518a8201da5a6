/* Bugs that only a sanitizer sees. The input's first letter picks one. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *volatile block;
static volatile int size = 8, sink;

static void write_past(void)
{
    block[size] = 1;
}

static void write_further(void)
{
    block[size + 1] = 1;
}

static void fill_past(void)
{
    memset(block, 0, (size_t)size + 1);
}

static void fill_further(void)
{
    memset(block, 0, (size_t)size + 2);
}

static void add(void)
{
    sink = INT_MAX + size;
}

static void read_misaligned(void)
{
    const int *number = (int *)(block + 1);
    sink = *number;
}

int main(void)
{
    static const char letters[] = "ABCDIM";
    static void (*const bugs[])(void) = {write_past,   write_further, fill_past,
                                         fill_further, add,           read_misaligned};
    const char *letter = memchr(letters, getchar(), sizeof bugs / sizeof *bugs);
    block = calloc(1, (size_t)size);
    if (letter)
        bugs[letter - letters]();
    free(block);
    return 0;
}
