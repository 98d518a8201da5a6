/* The trace of `dump` and `flow`, part by part, and its sideband files. */
#ifndef CLI_TRACE_PARTS_H
#define CLI_TRACE_PARTS_H

#include "cli/decode_options.h"
#include "cli/trace_input.h"

/* It must not move while open. */
struct trace_parts {
    const struct decode_options *options;
    struct trace_input input;
    struct sideband_listener listener;
    struct sideband *sideband;
    const struct ptedge_part *part; /* the current one */
    bool failed;
};

/* False after saying why. The options must outlive it. Close it in any case. */
bool trace_parts_open(struct trace_parts *parts, const struct decode_options *options);

/* Moves to the next part; for a perf.data, it prints a line "[cpu N]" or "[thread N]". False if
 * there is no more. */
bool trace_parts_next(struct trace_parts *parts);

/* Frees the images too. False if a part could not be read, which it has said. */
bool trace_parts_close(struct trace_parts *parts);

#endif
