/* A program that performs the acts which its input names. Each prints what it observes, and that
 * must be the same as in a native run. */
#ifndef TESTS_HARNESS_NATIVE_PROGRAMS_ACTS_H
#define TESTS_HARNESS_NATIVE_PROGRAMS_ACTS_H

#include <signal.h>
#include <stdio.h>

#define PAGE 4096

#define SHOW(expression) printf("%s: %ld\n", #expression, (long)(expression))

struct act {
    const char *name;
    void (*perform)(void);
};

/* Each list ends with a null name. */
extern const struct act context_acts[], signal_acts[], process_acts[], file_acts[], memory_acts[],
    generated_acts[], defence_acts[];

extern char **arguments;

/* With SA_SIGINFO added to the flags. */
void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags);

/* Private and anonymous. */
void *map_pages(size_t count, int protection);

/* Waits for a child, and prints how it ended. */
void show_end(pid_t child);

#endif
