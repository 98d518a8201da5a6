/* Writes a report's files so that each is whole, and a failure replaces none. */
#ifndef REPORT_OUTPUT_FILES_H
#define REPORT_OUTPUT_FILES_H

#include "report/output/output.h"

struct output {
    const char *path; /* NULL if it is not wanted; "-" is standard output */
    const char *leaf; /* if set, `path` is a folder, made if need be, and this the file in it */
    void (*write)(const struct report *report, FILE *out);
};

bool output_is_standard(const struct output *output);

/* `path`, with `leaf` if there is one. The caller frees it. */
char *output_file(const struct output *output);

/* Both say what fails. Checking leaves nothing behind, and spares the user a long run. */
bool outputs_check(const struct output *outputs, size_t count);
bool outputs_write(const struct output *outputs, size_t count, const struct report *report);

#endif
