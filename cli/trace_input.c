#include "cli/trace_input.h"

#include "cli/input_file.h"
#include "cli/memory.h"
#include "libdecode/tools.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

struct opened_trace {
    const char *name;
    int descriptor;
    bool is_file; /* and read from its start */
    uint64_t file_size;
    uint8_t head[PERF_MAGIC_SIZE]; /* already read */
    size_t head_size;
    struct progress progress;
};

static bool open_trace(struct opened_trace *trace)
{
    struct stat status;
    ssize_t size = 1;

    if ((trace->descriptor = input_file_open(trace->name)) < 0)
        return false;
    trace->is_file = fstat(trace->descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                     lseek(trace->descriptor, 0, SEEK_CUR) == 0;
    trace->file_size = trace->is_file ? (uint64_t)status.st_size : 0;
    trace->progress = progress_start("MiB", trace->file_size / MIB);
    while (trace->head_size < sizeof trace->head &&
           (size = read(trace->descriptor, trace->head + trace->head_size,
                        sizeof trace->head - trace->head_size)) > 0)
        trace->head_size += (size_t)size;
    if (size < 0)
        warn("cannot read %s", trace->name);
    return size >= 0;
}

static ptedge_coverage *new_decoder(const struct trace_input *input,
                                    const struct ptedge_config *config)
{
    ptedge_coverage *decoder =
        ptedge_coverage_new(input->options->image, config, input->options->cache_size);

    if (!decoder)
        out_of_memory();
    if (input->slot)
        ptedge_coverage_set_slots(decoder, input->slot, input->slot_context);
    return decoder;
}

static void check_memory(struct opened_trace *trace, enum ptedge_status status)
{
    if (status != PTEDGE_ERROR_MEMORY)
        return;
    progress_erase(&trace->progress);
    errx(EXIT_FAILURE, "%s: out of memory; try a smaller --cache-size", trace->name);
}

static bool feed_raw(ptedge_coverage *decoder, struct opened_trace *trace)
{
    static uint8_t piece[MIB];
    size_t held = trace->head_size;
    uint64_t done = 0;
    ssize_t size;

    memcpy(piece, trace->head, held);
    for (; (size = read(trace->descriptor, piece + held, sizeof piece - held)) > 0 || held;
         held = 0) {
        held += size > 0 ? (size_t)size : 0;
        check_memory(trace, ptedge_coverage_feed(decoder, 0, piece, held));
        progress_update(&trace->progress, (done += held) / MIB);
    }
    int failure = size < 0 ? errno : 0;
    check_memory(trace, ptedge_coverage_end(decoder));
    progress_erase(&trace->progress);
    if ((errno = failure))
        warn("cannot read %s", trace->name);
    return !failure;
}

static ptedge_coverage *decode_raw(struct trace_input *input, struct opened_trace *trace)
{
    if (!input->decoder)
        input->decoder = new_decoder(input, &input->options->config);
    ptedge_coverage_reset(input->decoder);
    bool fine = input->feed_file && trace->is_file
                    ? input->feed_file(input, trace->descriptor, trace->file_size, &trace->progress)
                    : feed_raw(input->decoder, trace);
    return fine ? input->decoder : NULL;
}

static void show_progress(void *progress, uint64_t bytes)
{
    progress_update(progress, bytes / MIB);
}

static ptedge_coverage *decode_perf(struct trace_input *input, struct opened_trace *trace)
{
    if (!trace->is_file) {
        int copy = input_spool(trace->descriptor, trace->name, trace->head, trace->head_size);
        if (copy < 0)
            return NULL;
        close(trace->descriptor);
        trace->descriptor = copy;
    }
    input->perf = (struct perf_input){.name = trace->name, .image = input->options};
    if (!perf_input_open(&input->perf, trace->descriptor) ||
        !perf_input_check_branches(&input->perf))
        return NULL;
    trace->progress = progress_start("MiB", perf_info(input->perf.file)->trace_size / MIB);
    input->perf.progress = &trace->progress;
    input->perf_decoder = new_decoder(input, &input->perf.config);
    enum ptedge_status status =
        perf_decode(input->perf.file, input->perf_decoder, show_progress, &trace->progress);
    check_memory(trace, status);
    progress_erase(&trace->progress);
    input->perf.progress = NULL;
    return status == PTEDGE_OK ? input->perf_decoder : NULL;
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
    if (!summary->bytes)
        return "it is empty";
    if (input->options->filter_count && (input->perf.file || input->options->has_code))
        return "check that --filter holds code that ran, and that this code is loaded";
    return image_options_advice(input->options, input->perf.file != NULL);
}

static void forget_perf(struct trace_input *input)
{
    ptedge_coverage_free(input->perf_decoder);
    input->perf_decoder = NULL;
    perf_input_close(&input->perf);
}

ptedge_coverage *trace_input_decode(struct trace_input *input, const char *path)
{
    struct opened_trace trace = {.name = path};
    ptedge_coverage *decoder = NULL;

    forget_perf(input);
    if (open_trace(&trace))
        decoder = perf_has_magic(trace.head, trace.head_size) ? decode_perf(input, &trace)
                                                              : decode_raw(input, &trace);
    if (trace.descriptor >= 0)
        close(trace.descriptor);
    if (!decoder)
        return NULL;
    const struct ptedge_summary *summary = ptedge_coverage_summary(decoder);
    warn_of_gaps(path, summary);
    if (decoder_has_counts(decoder))
        return decoder;
    warnx("%s: nothing was decoded from %" PRIu64 " bytes of trace: %s", path, summary->bytes,
          why_empty(input, summary));
    return NULL;
}

void trace_input_free(struct trace_input *input)
{
    forget_perf(input);
    ptedge_coverage_free(input->decoder);
}
