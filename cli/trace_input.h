/* The TRACE arguments of a command, with their progress and their warnings. */
#ifndef CLI_TRACE_INPUT_H
#define CLI_TRACE_INPUT_H

#include "cli/image_options.h"
#include "cli/progress.h"
#include "libdecode/tools.h"

/* Set the first fields and zero the rest. It must not move once in use. */
struct trace_input {
    const struct image_options *options;
    struct recording_extras extras;
    size_t map_size; /* if set, the decoder can fill such a map */

    ptedge_recording *recording;
    struct ptedge_config config; /* the recording's, where no option says otherwise */
    struct progress progress;
    ptedge_coverage *decoder;
};

/* Opens a trace in place of the last one; "-" is standard input. False after saying why. */
bool trace_input_open(struct trace_input *input, const char *path);

/* Opens a trace and decodes it. Returns a decoder that holds this trace's counts alone, valid until
 * the next call, or NULL after saying why nothing was decoded. The decoder stays warm from trace to
 * trace. The modules that edges point to live as long as the options. */
ptedge_coverage *trace_input_decode(struct trace_input *input, const char *path);

/* Exits if a decoder ran out of memory. */
void trace_input_check_memory(const char *path, enum ptedge_status status);

/* Prints a message of the library. `progress` may be NULL. */
void trace_input_warn(void *progress, const char *text);

void trace_input_free(struct trace_input *input);

#endif
