/* Writes a command's files so that each is whole, and a failure replaces none. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include "base/error.h"

#include <limits.h>
#include <stdio.h>

#define MOST_OUTPUTS 4

struct output {
    const char *path; /* NULL if it is not wanted; "-" is standard output */
    const char *leaf; /* if set, `path` is a folder, made if need be, and this the file in it */
};

bool output_is_standard(const struct output *output);

/* `path`, with `leaf` if there is one. False if that is too long. */
bool output_file(const struct output *output, char path[PATH_MAX]);

/* Fills the output with that index. */
typedef bool output_writer(const void *subject, size_t index, FILE *out, struct error *error);

bool outputs_write(const struct output *outputs, size_t count, output_writer *write,
                   const void *subject, struct error *error);

/* Leaves nothing behind, and spares the user a long run whose result cannot be kept. */
bool outputs_check(const struct output *outputs, size_t count, struct error *error);

#endif
