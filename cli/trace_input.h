/* Decodes the TRACE arguments of a command: raw PT or perf.data, told apart by content. */
#ifndef CLI_TRACE_INPUT_H
#define CLI_TRACE_INPUT_H

#include "cli/perf_input.h"

/* Set the first fields and zero the rest. */
struct trace_input {
    const struct image_options *options;
    /* If set, given to ptedge_coverage_set_slots. */
    uint32_t (*slot)(void *context, const struct ptedge_edge *edge);
    void *slot_context;
    /* If set, called in place of feeding a raw trace that is a regular file. Progress is in MiB.
     * It returns false after saying what failed. */
    bool (*feed_file)(struct trace_input *input, int descriptor, uint64_t size,
                      struct progress *progress);

    ptedge_coverage *decoder; /* of raw traces */
    struct perf_input perf;   /* the last trace, if that was a perf.data, and its decoder */
    ptedge_coverage *perf_decoder;
};

/* Decodes the whole of a trace; "-" is standard input. Prints progress and warnings. Returns a
 * decoder that holds this trace's counts alone, valid until the next call, or NULL after saying why
 * nothing was decoded. Raw traces share one warm decoder. The modules that edges point to live as
 * long as the options. */
ptedge_coverage *trace_input_decode(struct trace_input *input, const char *path);

void trace_input_free(struct trace_input *input);

#endif
