/* The TRACE argument of `dump` and `flow`, as whole buffers for the iterators. A raw trace is one
 * part. A perf.data has one for each CPU or thread, and another after each gap. */
#ifndef CLI_TRACE_PARTS_H
#define CLI_TRACE_PARTS_H

#include "cli/decode_options.h"

struct trace_part {
    const uint8_t *bytes;
    size_t size;
    struct ptedge_config config; /* the options', completed from a perf.data */
    bool starts_at_packet;       /* known to, so it can be read before its first PSB */
    bool is_from_perf;
};

struct trace_parts;

/* Opens the options' trace. Returns NULL after saying why. The options must outlive it. */
struct trace_parts *trace_parts_open(const struct decode_options *options);

/* Gives the next part, which lasts until the next call; for a perf.data, after printing a line
 * "[cpu N]" or "[thread N]". False if there is no more. */
bool trace_parts_next(struct trace_parts *parts, struct trace_part *part);

/* The image to decode the packet at `offset` of this part with. It changes with the process, and
 * where code is replaced. Ask at offset 0 and then as the flow moves on, with the offset of the
 * last packet that it has acted on, not of one that it read ahead. This is cheap, and also lets
 * the memory behind go. */
ptedge_image *trace_parts_image(struct trace_parts *parts, uint64_t offset);

/* Frees the images too. False if a part could not be read, which it has said. Takes NULL. */
bool trace_parts_close(struct trace_parts *parts);

#endif
