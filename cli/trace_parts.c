#include "cli/trace_parts.h"

#include "cli/input_file.h"

#include <err.h>

struct trace_parts {
    const struct decode_options *options;
    struct input_range input;
    bool given;
};

struct trace_parts *trace_parts_open(const struct decode_options *options, const char *argument)
{
    struct trace_parts *parts = calloc(1, sizeof *parts);

    if (!parts)
        errx(EXIT_FAILURE, "out of memory");
    parts->options = options;
    if (input_range_open(&parts->input, argument))
        return parts;
    trace_parts_close(parts);
    return NULL;
}

bool trace_parts_next(struct trace_parts *parts, struct trace_part *part)
{
    *part = (struct trace_part){parts->input.contents.bytes, parts->input.contents.size,
                                parts->options->image.config, false};
    bool first = !parts->given;
    parts->given = true;
    return first;
}

ptedge_image *trace_parts_image(struct trace_parts *parts, uint64_t offset)
{
    input_release(&parts->input.contents, offset);
    return parts->options->image.image;
}

bool trace_parts_close(struct trace_parts *parts)
{
    if (parts)
        input_range_close(&parts->input);
    free(parts);
    return true;
}
