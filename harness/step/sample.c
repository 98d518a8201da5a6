/* The program that the self-test traces. Its own branches depend on its input alone. */
#include "harness/step/sample.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define COLLATZ_START 19

static uint32_t rounds;

static unsigned halve(unsigned value)
{
    return value / 2;
}

static unsigned triple(unsigned value)
{
    return 3 * value + 1;
}

static void collatz(void)
{
    static unsigned (*const steps[])(unsigned) = {halve, triple};
    for (uint32_t round = 0; round < rounds; round++)
        for (unsigned value = COLLATZ_START; value != 1;)
            value = value % 5 ? steps[value % 2](value) : value % 2 ? triple(value) : halve(value);
}

static int by_value(const void *left, const void *right)
{
    return *(const char *)left - *(const char *)right;
}

static void call_through_libc(void)
{
    char letters[] = "edge";
    qsort(letters, sizeof letters, 1, by_value);
    collatz();
}

static void handle_signal(int number)
{
    (void)number;
    collatz();
}

static void take_signal(void)
{
    signal(SIGUSR1, handle_signal);
    raise(SIGUSR1);
}

static void *run_thread(void *unused)
{
    collatz();
    return unused;
}

static void run_beside_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_thread, NULL) != 0)
        _exit(EXIT_FAILURE);
    collatz();
    pthread_join(thread, NULL);
}

static void run_beside_child(void)
{
    pid_t child = fork();
    collatz();
    if (child == 0)
        _exit(EXIT_SUCCESS);
    waitpid(child, NULL, 0);
}

static void crash(void)
{
    collatz();
    __builtin_trap();
}

/* Exported, so that it is found in a stripped copy. */
__attribute__((visibility("default"))) int main(int argc, char **argv)
{
    static void (*const scenes[SAMPLE_SCENES])(void) = {
        [SAMPLE_BRANCHES] = call_through_libc,
        [SAMPLE_SIGNAL] = take_signal,
        [SAMPLE_THREADS] = run_beside_thread,
        [SAMPLE_CHILD] = run_beside_child,
        [SAMPLE_CRASH] = crash,
    };
    struct sample_input input;
    int file = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0 || read(file, &input, sizeof input) != sizeof input ||
        input.scene >= SAMPLE_SCENES)
        return EXIT_FAILURE;
    rounds = input.rounds;
    scenes[input.scene]();
    return EXIT_SUCCESS;
}
