/* The ground truth: edges and instruction counts from single-stepping a native run. */
#ifndef HARNESS_STEP_STEP_H
#define HARNESS_STEP_STEP_H

#include "harness/target.h"

struct step_options {
    char **argv; /* ends with NULL; the program shares our standard streams and environment */
    /* Files whose name, less the folder, starts with one of these; with none, the program. */
    struct target_names modules;
    /* Counting starts here: an address of the program as linked, or 0 for its entry point. What
     * runs before, such as the libraries' constructors, runs at full speed. */
    uint64_t from;
};

/* An address as its module was linked. */
struct step_place {
    const char *module; /* the file's path */
    uint64_t offset;
};

/* An edge, or with no `to.module` an instruction. One with a REP prefix counts once, and one that
 * faults does not count. */
struct step_count {
    struct step_place from, to;
    uint64_t count;
};

struct step_result {
    int status;                /* of the first process, as waitpid gives it */
    struct step_count *counts; /* in the order of step_compare */
    size_t count;
    ptedge_image *files; /* owns the paths */
};

/* Runs the program, with its threads and children, until all have ended. One that it starts by
 * execve is left out. Returns false and fills `error` on failure; else free the result. */
bool step_program(const struct step_options *options, struct step_result *result,
                  struct error *error);
void step_result_free(struct step_result *result);

/* For qsort, of struct step_count: by `from`, then by `to`. */
int step_compare(const void *left, const void *right);

#endif
