/* usage: acts [FILE], or acts - ACT. With no file it reads standard input. */
#include "acts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define EXIT_NO_ACT 99

char **arguments;

void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags},
              NULL);
}

void *map_pages(size_t count, int protection)
{
    return mmap(NULL, count * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void show_end(pid_t child)
{
    int status = -1;
    waitpid(child, &status, 0);
    SHOW(status);
}

static int perform(const char *name)
{
    const struct act *lists[] = {context_acts, signal_acts,    process_acts, file_acts,
                                 memory_acts,  generated_acts, defence_acts};
    for (size_t i = 0; i < sizeof lists / sizeof(const struct act *); i++) {
        for (const struct act *act = lists[i]; act->name; act++) {
            if (strcmp(act->name, name) == 0) {
                act->perform();
                return EXIT_SUCCESS;
            }
        }
    }
    return EXIT_NO_ACT;
}

int main(int argc, char **argv)
{
    arguments = argv;
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    if (argc > 2)
        return perform(argv[2]);
    FILE *input = argc > 1 ? fopen(argv[1], "r") : stdin;
    char name[32];
    return input && fscanf(input, "%31s", name) == 1 ? perform(name) : EXIT_NO_ACT;
}
