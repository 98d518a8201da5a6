/* Scenes that make life hard for whoever runs the program. */
#include "scenes.h"

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void spin(int rounds)
{
    static int (*volatile call)(int) = abs;
    for (int i = 0; i < rounds; i++)
        call(i);
}

static void hang(int asleep)
{
    close(creat("hanging", 0600));
    for (;;) {
        wander(1, 100);
        if (asleep)
            pause();
    }
}

static void leave_daemon(int orphan)
{
    pid_t child = fork();
    if (child == 0) {
        setsid();
        if (!orphan || fork() == 0)
            pause();
        _exit(EXIT_SUCCESS);
    }
    if (orphan)
        waitpid(child, NULL, 0);
}

static void signal_parent(int number)
{
    kill(getppid(), number);
    hang(1);
}

static void signal_self(int number)
{
    raise(number);
}

static uint32_t next_random(uint32_t *state)
{
    return *state = *state * 1664525 + 1013904223;
}

/* Overwrites the start of each shared mapping with wild numbers, or with small and plausible ones.
 * An emulator hides its own mappings from /proc/self/maps, but not from the thread's list. */
static void scribble(int seed)
{
    uint32_t state = (uint32_t)seed;
    char line[512];
    unsigned scribbled = 0;
    FILE *maps = fopen("/proc/thread-self/maps", "r");
    while (maps && fgets(line, sizeof line, maps)) {
        if (!strstr(line, " rw-s "))
            continue;
        char *rest;
        uintptr_t start = strtoul(line, &rest, 16), size = strtoul(rest + 1, NULL, 16) - start;
        int memory = open("/proc/self/mem", O_WRONLY);
        static uint32_t words[1 << 16];
        for (size_t i = 0; i < sizeof words / sizeof *words; i++)
            words[i] = next_random(&state) >> (seed % 2 ? 29 : 0);
        scribbled +=
            pwrite(memory, words, size < sizeof words ? size : sizeof words, (off_t)start) > 0;
        close(memory);
    }
    printf("scribbled on %u\n", scribbled);
    fflush(stdout);
    wander(state, 30000);
}

static void babble(int seed)
{
    uint32_t state = (uint32_t)seed, words[7];
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++) {
        for (size_t i = 0; i < sizeof words / sizeof *words; i++)
            words[i] = next_random(&state);
        if (write(fd, words, sizeof words - 1) > 0)
            state++;
    }
}

const struct scene hostile_scenes[] = {
    {"spin", spin},           {"hang", hang},
    {"daemon", leave_daemon}, {"signal-parent", signal_parent},
    {"raise", signal_self},   {"scribble", scribble},
    {"babble", babble},       {0},
};
