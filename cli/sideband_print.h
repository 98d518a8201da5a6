/* perf_event records as text, in the formats of ptdump and ptxed. */
#ifndef CLI_SIDEBAND_PRINT_H
#define CLI_SIDEBAND_PRINT_H

#include "cli/decode_options.h"
#include "libdecode/perf/record.h"

#include <stdio.h>

/* Prints a record that is at `offset` of `path`, or nothing if the format asks for nothing. */
void sideband_print(const struct sideband_format *format, const char *path, uint64_t offset,
                    uint64_t tsc, const struct perf_record *record);

/* Prints a name that a trace holds, with '?' for what would control a terminal. */
void print_untrusted(FILE *out, const char *name);

#endif
