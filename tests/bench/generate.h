/* Makes a trace set as a fuzzing campaign would, with the emulated source. */
#ifndef TESTS_BENCH_GENERATE_H
#define TESTS_BENCH_GENERATE_H

#include <stddef.h>

struct generation {
    const char *folder;
    char **command;     /* "@@" is the input */
    const char *module; /* the one that is traced; NULL for the program */
    const char *seed;   /* each input is a mutant of this file */
    size_t count;
};

/* Exits with a message on error. */
void generate_set(const struct generation *generation);

#endif
