/* Sideband as text, in the formats of ptdump and ptxed. */
#ifndef CLI_SIDEBAND_PRINT_H
#define CLI_SIDEBAND_PRINT_H

#include "libdecode/tools.h"

struct sideband_format {
    bool compact, verbose, filename, offset, time, warnings, switches;
};

/* A listener that prints errors, and what the format asks for. The format must outlive it. */
struct sideband_listener sideband_printer(const struct sideband_format *format);

/* Prints a name that a trace holds, with '?' for what would control a terminal. */
void print_untrusted(FILE *out, const char *name);

#endif
