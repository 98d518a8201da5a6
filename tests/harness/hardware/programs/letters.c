/* usage: letters [LIBRARY OFFSET]...
 * Exits with 10 for each run that it remembers, and 1 for each letter A in its input. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define LIBRARY_PLACE 0x10000000UL
#define LIBRARY_SIZE 0x2000

static int runs;

int count(void);

__attribute__((noinline)) int count(void)
{
    int letters = 0;
    for (int letter; (letter = getchar()) != EOF;) {
        if (letter == '!')
            abort();
        if (letter == 'A')
            letters++;
    }
    return 10 * ++runs + letters;
}

static unsigned halve(unsigned value)
{
    return value / 2;
}

/* musl's dlclose unloads nothing, so this does without it. */
static void call_in_library(const char *path, unsigned long offset)
{
    void *code = mmap((void *)LIBRARY_PLACE, LIBRARY_SIZE, PROT_READ | PROT_EXEC,
                      MAP_PRIVATE | MAP_FIXED, open(path, O_RDONLY), 0);
    ((unsigned (*)(unsigned (*)(unsigned), unsigned))(LIBRARY_PLACE + offset))(halve, 7);
    munmap(code, LIBRARY_SIZE);
}

int main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i += 2)
        call_in_library(argv[i], strtoul(argv[i + 1], NULL, 16));
    return count();
}
