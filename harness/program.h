/* Finds the target's file, and what it is. */
#ifndef HARNESS_PROGRAM_H
#define HARNESS_PROGRAM_H

#include "harness/target.h"

#include <limits.h>

struct program {
    char path[PATH_MAX];     /* with links resolved */
    char as_found[PATH_MAX]; /* absolute, under the name that the user gave */
    char loader[256];        /* its ELF interpreter, or empty */
    unsigned bits;
    bool dynamic;
    bool takes_agent; /* it starts through glibc's __libc_start_main, in a shared library */
};

/* Looks `name` up as a shell would. On failure errno says why. */
bool find_executable(const char *name, char path[PATH_MAX]);

bool program_find(struct program *program, const char *name, struct error *error);
/* The same, but a script stands for its interpreter: only `as_found` is the script's. */
bool program_find_or_script(struct program *program, const char *name, struct error *error);
bool program_find_library(struct program *program, const char *name, struct error *error);

bool program_is_rust(const struct program *program);

/* Whether an ELF file defines the symbol or, without `defined`, at least uses it. */
bool file_has_symbol(const char *path, const char *name, bool defined);

/* The path of one of the files that are installed with the command. */
bool find_helper(const char *name, char path[PATH_MAX], struct error *error);

#endif
