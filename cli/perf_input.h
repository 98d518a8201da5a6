/* A perf.data named on the command line, with the places where this machine keeps binaries. */
#ifndef CLI_PERF_INPUT_H
#define CLI_PERF_INPUT_H

#include "cli/decode_options.h"
#include "cli/progress.h"
#include "libdecode/perf/perf.h"
#include "libdecode/tools.h"

#include <limits.h>

enum perf_cache {
    PERF_CACHE_NAMED,
    PERF_CACHE_SYSROOT,
    PERF_CACHE_HOME,
    PERF_CACHES
};

/* Set the first fields and zero the rest. It must not move while open. */
struct perf_input {
    const char *name;
    const struct image_options *image;
    const struct decode_options *decode; /* NULL but for `dump` and `flow` */
    struct progress *progress;           /* if set, erased before each message */

    struct perf_file *file;
    struct ptedge_config config; /* the file's, where no option says otherwise */
    const char **stand_ins, *caches[PERF_CACHES];
    char cache_paths[PERF_CACHES][PATH_MAX];
};

/* The descriptor must be a regular file's, and stay open. False after saying why. */
bool perf_input_open(struct perf_input *input, int descriptor);

/* False after saying that the file was recorded without branches. */
bool perf_input_check_branches(const struct perf_input *input);

/* Also after a failed open. */
void perf_input_close(struct perf_input *input);

#endif
