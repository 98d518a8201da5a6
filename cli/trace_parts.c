#include "cli/trace_parts.h"

#include "cli/memory.h"
#include "cli/sideband_print.h"

#include <inttypes.h>

static bool check(struct trace_parts *parts, enum ptedge_status status)
{
    if (status == PTEDGE_ERROR_MEMORY)
        out_of_memory();
    parts->failed |= status != PTEDGE_OK && status != PTEDGE_END;
    return status == PTEDGE_OK;
}

bool trace_parts_open(struct trace_parts *parts, const struct decode_options *options)
{
    const char *const *paths = options->settings.paths;
    struct sideband_setup setup = {.files = options->sideband.items,
                                   .file_count = options->sideband.count,
                                   .sample_configs = options->sample_configs.items,
                                   .sample_config_count = options->sample_configs.count,
                                   .kernel = options->kernel,
                                   .listener = &parts->listener,
                                   .message = trace_input_warn};

    *parts = (struct trace_parts){.options = options,
                                  .input = {.options = &options->image,
                                            .extras = {.range = &options->trace,
                                                       .vdso = paths[PEVENT_VDSO_X64],
                                                       .vdso32 = paths[PEVENT_VDSO_IA32],
                                                       .listener = &parts->listener}},
                                  .listener = sideband_printer(&options->format)};
    return trace_input_open(&parts->input, options->trace.path) &&
           check(parts, sideband_open(&setup, &parts->sideband));
}

bool trace_parts_next(struct trace_parts *parts)
{
    ptedge_recording *recording = parts->input.recording;
    ptedge_image *image;

    if (!check(parts, ptedge_recording_next(recording, &parts->part)) ||
        (parts->options->follows_code &&
         !check(parts, ptedge_recording_image(recording, 0, &image))))
        return false;
    const struct ptedge_part *part = parts->part;
    if (!parts->options->quiet && ptedge_recording_info(recording)->is_perf_data)
        printf("[%s %" PRIu32 "%s]\n", part->cpu == PTEDGE_NO_ID ? "thread" : "cpu",
               part->cpu == PTEDGE_NO_ID ? part->tid : part->cpu,
               part->after_gap ? ", after a gap" : "");
    return true;
}

bool trace_parts_close(struct trace_parts *parts)
{
    sideband_close(parts->sideband);
    trace_input_free(&parts->input);
    return !parts->failed;
}
