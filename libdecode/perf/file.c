#include "libdecode/perf/file.h"

#include "libdecode/image/store.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define HOW_TO_RECORD "record with 'perf record -e intel_pt//u' or 'ptedge record'"

enum ptedge_status perf_say(struct perf_file *file, enum ptedge_status status, const char *format,
                            ...)
{
    char text[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (file->options.say)
        file->options.say(file->options.context, text);
    return status;
}

enum ptedge_status perf_read_file(struct perf_file *file, uint64_t offset, void *bytes, size_t size)
{
    if (offset >= PERF_KEPT) {
        memcpy(bytes, file->kept_bytes.items + (offset - PERF_KEPT), size);
        return PTEDGE_OK;
    }
    if (image_read_fully(file->descriptor, bytes, size, offset))
        return PTEDGE_OK;
    return perf_say(file, PTEDGE_ERROR_FILE,
                    "cannot read at offset %#" PRIx64 "; is the file still being written?", offset);
}

bool perf_has_magic(const void *bytes, size_t size)
{
    return size >= PERF_MAGIC_SIZE && memcmp(bytes, PERF_MAGIC, PERF_MAGIC_SIZE) == 0;
}

static const struct perf_event_attr *pt_event(const struct perf_file *file)
{
    for (uint32_t i = 0; i < file->events.count; i++)
        if (file->events.items[i].type == file->pt.pmu_type)
            return &file->events.items[i];
    return NULL;
}

static void configure(struct perf_file *file, const struct perf_event_attr *event)
{
    const struct perf_pt_info *pt = &file->pt;
    struct ptedge_config *config = &file->info.config;

    config->cpuid_15_eax = (uint32_t)pt->cpuid_15_eax;
    config->cpuid_15_ebx = (uint32_t)pt->cpuid_15_ebx;
    config->nominal_frequency = (uint8_t)pt->nominal_frequency;
    config->no_return_compression = (event->config & pt->no_return_compression_bit) != 0;
    if (pt->mtc_frequency_bits)
        config->mtc_frequency = (uint8_t)((event->config & pt->mtc_frequency_bits) >>
                                          __builtin_ctzll(pt->mtc_frequency_bits));
    file->info.traces_branches =
        !(event->config & PERF_PT_EXPLICIT) || event->config & PERF_PT_BRANCH;
    file->info.traces_kernel = !event->exclude_kernel;
    file->trace_has_time = event->config & pt->tsc_bit && file->clock.multiplier &&
                           event->sample_id_all && event->sample_type & PERF_SAMPLE_TIME;
}

static enum ptedge_status check_contents(struct perf_file *file)
{
    bool has_pt = file->pt.type == PERF_AUXTRACE_INTEL_PT;

    if (!file->chunks.count && file->is_incomplete)
        return perf_say(file, PTEDGE_ERROR_FORMAT, "no Intel PT data comes before that point");
    if (!has_pt)
        return perf_say(file, PTEDGE_ERROR_FORMAT, "it holds no Intel PT; " HOW_TO_RECORD);
    if (!pt_event(file))
        return perf_say(file, PTEDGE_ERROR_FORMAT,
                        "it is damaged: its Intel PT event is not described; record it again");
    if (file->lost_records)
        perf_say(file, PTEDGE_OK,
                 "perf lost %" PRIu64 " records, so some code may be unknown; give 'perf record' "
                 "a larger -m",
                 file->lost_records);
    configure(file, pt_event(file));
    return PTEDGE_OK;
}

static enum ptedge_status load(struct perf_file *file)
{
    enum ptedge_status status = perf_read_container(file);

    if (status == PTEDGE_OK)
        status = check_contents(file);
    if (status == PTEDGE_OK)
        status = perf_join_parts(file);
    if (status == PTEDGE_OK && !file->parts.count)
        status = perf_say(file, PTEDGE_ERROR_FORMAT,
                          "its Intel PT event recorded no trace; check that the program ran, and "
                          "that a snapshot or a sample was taken");
    if (status == PTEDGE_OK)
        status = perf_replay_changes(file);
    if (status == PTEDGE_OK)
        status = perf_place_filters(file);
    timeline_finish(&file->owners);
    file->info.parts = file->parts.items;
    file->info.part_count = file->parts.count;
    return status;
}

enum ptedge_status perf_open(int descriptor, const struct perf_options *options,
                             struct perf_file **file)
{
    if (!(*file = calloc(1, sizeof **file)))
        return PTEDGE_ERROR_MEMORY;
    (*file)->descriptor = descriptor;
    (*file)->options = *options;
    enum ptedge_status status = load(*file);
    if (status != PTEDGE_OK) {
        perf_close(*file);
        *file = NULL;
    }
    return status;
}

void perf_close(struct perf_file *file)
{
    if (!file)
        return;
    for (uint32_t i = 0; i < file->binaries.count; i++) {
        free(file->binaries.items[i].path);
        free(file->binaries.items[i].found);
    }
    for (uint32_t i = 0; i < file->layouts.count; i++)
        ptedge_image_free(file->layouts.items[i].image);
    for (uint32_t i = 0; i < file->revisions.count; i++)
        ptedge_image_free(file->revisions.items[i].snapshot);
    ptedge_image_free(file->revised);
    ptedge_image_free(file->base);
    index_free(&file->event_index);
    index_free(&file->binary_index);
    free(file->events.items);
    free(file->event_ids.items);
    perf_forget_filters(file);
    free(file->filter_text);
    free(file->kept_bytes.items);
    free(file->chunks.items);
    free(file->marks.items);
    free(file->spans.items);
    free(file->parts.items);
    free(file->binaries.items);
    free(file->changes.items);
    free(file->mappings.items);
    free(file->layouts.items);
    free(file->codes.items);
    free(file->revisions.items);
    free(file->owners.entries.items);
    free(file->epochs.entries.items);
    free(file);
}

const struct perf_info *perf_info(const struct perf_file *file)
{
    return &file->info;
}
