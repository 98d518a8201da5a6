/* Writes a report's files so that each is whole, and a failure replaces none. */
#ifndef CLI_COVER_OUTPUTS_H
#define CLI_COVER_OUTPUTS_H

#include "report/output/output.h"

#include <limits.h>

enum output_kind {
    OUTPUT_DRCOV,
    OUTPUT_LCOV,
    OUTPUT_JSON,
    OUTPUT_HTML,
    OUTPUT_COUNT,
};

struct output {
    const char *path; /* NULL if it is not wanted; "-" is standard output */
    const char *leaf; /* if set, `path` is a folder, made if need be, and this the file in it */
    report_writer *write;
};

bool output_is_standard(const struct output *output);

/* `path`, with `leaf` if there is one. False if that is too long. */
bool output_file(const struct output *output, char path[PATH_MAX]);

/* With no report, this only checks, which leaves nothing behind and spares the user a long run. */
bool outputs_write(const struct output outputs[OUTPUT_COUNT], const struct report *report,
                   struct error *error);

#endif
