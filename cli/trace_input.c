#include "cli/trace_input.h"

#include "cli/memory.h"
#include "cli/sideband_print.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define MIB ((size_t)1 << 20)

void trace_input_warn(void *progress, const char *text)
{
    if (progress)
        progress_erase(progress);
    fflush(stdout);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    print_untrusted(stderr, text);
    fputc('\n', stderr);
}

static void show_progress(void *progress, uint64_t bytes)
{
    progress_update(progress, bytes / MIB);
}

void trace_input_check_memory(const char *path, enum ptedge_status status)
{
    if (status == PTEDGE_ERROR_MEMORY)
        errx(EXIT_FAILURE, "%s: out of memory; try a smaller --cache-size", path);
}

static bool has_filters(const struct ptedge_config *config)
{
    for (size_t i = 0; i < PTEDGE_FILTERS; i++)
        if (config->filters[i].kind != PTEDGE_FILTER_OFF)
            return true;
    return false;
}

/* Byte for byte, so that the results for two traces can be compared. */
static void merge_config(struct ptedge_config *config, const struct image_options *options,
                         const struct ptedge_config *recorded)
{
    memcpy(config, &options->config, sizeof *config);
    config->no_return_compression = recorded->no_return_compression;
    config->no_deferred_tips = recorded->no_deferred_tips;
    if (!options->filter_count && !has_filters(config))
        memcpy(config->filters, recorded->filters, sizeof config->filters);
    if (!options->has_cpu)
        config->errata = recorded->errata;
    if (!options->has_mtc_frequency)
        config->mtc_frequency = recorded->mtc_frequency;
    if (!config->nominal_frequency)
        config->nominal_frequency = recorded->nominal_frequency;
    if (!config->cpuid_15_eax)
        config->cpuid_15_eax = recorded->cpuid_15_eax;
    if (!config->cpuid_15_ebx)
        config->cpuid_15_ebx = recorded->cpuid_15_ebx;
}

bool trace_input_open(struct trace_input *input, const char *path)
{
    const struct image_options *given = input->options;
    struct ptedge_recording_options options = {.sysroot = given->sysroot,
                                               .binaries = given->stand_ins.items,
                                               .binary_count = given->stand_ins.count,
                                               .message = trace_input_warn,
                                               .progress = show_progress,
                                               .context = &input->progress};
    struct ptedge_config config;

    ptedge_recording_close(input->recording);
    input->extras.has_filters = given->filter_count || has_filters(&given->config);
    enum ptedge_status status =
        recording_open(path, given->image, &options, &input->extras, &input->recording);
    if (status == PTEDGE_ERROR_MEMORY)
        warnx("%s: out of memory", path);
    if (status != PTEDGE_OK)
        return false;
    const struct ptedge_recording_info *info = ptedge_recording_info(input->recording);
    input->progress = progress_start("MiB", info->size / MIB);
    merge_config(&config, given, &info->config);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): the padding is copied too */
    if (memcmp(&config, &input->config, sizeof config) != 0) {
        ptedge_coverage_free(input->decoder);
        input->decoder = NULL;
    }
    memcpy(&input->config, &config, sizeof config);
    return true;
}

/* Missing code only loses edges, but other code than what ran makes some up. */
static bool suggests_wrong_code(enum ptedge_status status)
{
    return status == PTEDGE_ERROR_INSTRUCTION || status == PTEDGE_ERROR_MISMATCH ||
           status == PTEDGE_ERROR_BAD_RETURN || status == PTEDGE_ERROR_RETURN_STACK;
}

static void warn_of_gaps(const char *name, const struct ptedge_summary *summary)
{
    const struct ptedge_error *first = &summary->first_error;
    char detail[160] = "";

    if (summary->errors)
        snprintf(detail, sizeof detail,
                 "; the first error is at offset %#" PRIx64 ", address %#" PRIx64 ": %s",
                 first->offset, first->address, ptedge_status_text(first->status));
    if (summary->errors || summary->overflows || summary->gaps)
        warnx("%s: the trace has gaps (errors: %" PRIu64 ", overflows: %" PRIu64
              ", losses: %" PRIu64 ", bytes skipped: %" PRIu64 ")%s",
              name, summary->errors, summary->overflows, summary->gaps, summary->lost_bytes,
              detail);
    if (summary->errors && suggests_wrong_code(first->status))
        warnx("%s: the trace does not fit the code, so edges may be wrong; check that this is the "
              "code that ran, at the address that it had",
              name);
}

static const char *why_empty(const struct trace_input *input, const struct ptedge_summary *summary)
{
    bool is_perf_data = ptedge_recording_info(input->recording)->is_perf_data;

    if (!summary->bytes)
        return "it is empty";
    if (input->options->filter_count && (is_perf_data || input->options->has_code))
        return "check that --filter holds code that ran, and that this code is loaded";
    return image_options_advice(input->options, is_perf_data);
}

ptedge_coverage *trace_input_decode(struct trace_input *input, const char *path)
{
    if (!trace_input_open(input, path))
        return NULL;
    if (!input->decoder) {
        input->decoder = allocated(
            ptedge_coverage_new(input->options->image, &input->config, input->options->cache_size));
        if (input->map_size)
            ptedge_coverage_set_slots(input->decoder, ptedge_edge_slot, &input->map_size);
    }
    ptedge_coverage_reset(input->decoder);
    enum ptedge_status status = ptedge_recording_decode(input->recording, input->decoder);
    progress_erase(&input->progress);
    trace_input_check_memory(path, status);
    if (status != PTEDGE_OK)
        return NULL;
    const struct ptedge_summary *summary = ptedge_coverage_summary(input->decoder);
    warn_of_gaps(path, summary);
    if (decoder_has_counts(input->decoder))
        return input->decoder;
    warnx("%s: nothing was decoded from %" PRIu64 " bytes of trace: %s", path, summary->bytes,
          why_empty(input, summary));
    return NULL;
}

void trace_input_free(struct trace_input *input)
{
    ptedge_coverage_free(input->decoder);
    ptedge_recording_close(input->recording);
}
