#include "cli/sideband.h"

#include "cli/input_file.h"
#include "cli/memory.h"
#include "cli/sideband_print.h"
#include "cli/sideband_processes.h"

#include <inttypes.h>
#include <string.h>

enum ring {
    RING_UNKNOWN,
    RING_USER,
    RING_KERNEL,
};

/* One file, and its next record. */
struct channel {
    const struct sideband_file *file;
    struct input_range input;
    size_t offset;
    struct perf_record record;
    uint64_t tsc, turn; /* of records with one time, the last to be read goes first */
    bool has_record;
    enum ring ring;
    uint32_t running, next_to_run; /* processes, or 0 */
};

struct sideband {
    const struct decode_options *options;
    struct sideband_processes processes;
    ptedge_image *switched_to;
    uint64_t turns;
    uint32_t channel_count;
    struct channel channels[];
};

static void report(const struct channel *channel, const char *severity, const char *text)
{
    printf("[%s:%016zx sideband %s: %s]\n", channel->input.path, channel->offset, severity, text);
}

/* Options give a sideband file's format, so they are to blame where it does not fit. */
static void report_error(const struct channel *channel, enum ptedge_status status)
{
    if (status != PTEDGE_OK)
        report(channel, "error",
               status == PTEDGE_ERROR_FORMAT ? "bad configuration" : ptedge_status_text(status));
}

static void report_loss(const struct sideband *sideband, const struct channel *channel,
                        const char *text)
{
    if (sideband->options->show_warnings)
        report(channel, "warning", text);
}

static enum ptedge_status parse(const struct decode_options *options, struct channel *channel)
{
    const uint8_t *bytes = channel->input.contents.bytes + channel->offset;
    uint64_t sample_type = channel->file->settings.numbers[PEVENT_SAMPLE_TYPE];

    for (uint32_t i = 0; i < options->sample_configs.count; i++) {
        const struct sample_config *config = &options->sample_configs.items[i];
        if (config->identifier != perf_record_identifier(bytes))
            continue;
        sample_type = config->sample_type;
        if (!(sample_type & PERF_SAMPLE_IDENTIFIER))
            return PTEDGE_ERROR_FORMAT;
        break;
    }
    enum ptedge_status status = perf_record_parse(bytes, sample_type, &channel->record);
    return status == PTEDGE_OK && channel->record.has_slack ? PTEDGE_ERROR_NO_SYNC : status;
}

static enum ptedge_status place_in_time(struct channel *channel)
{
    const uint64_t *numbers = channel->file->settings.numbers;
    struct perf_clock clock = {numbers[PEVENT_TIME_ZERO], (uint32_t)numbers[PEVENT_TIME_MULT],
                               (uint16_t)numbers[PEVENT_TIME_SHIFT]};
    int64_t earlier = (int64_t)numbers[PEVENT_TSC_OFFSET];

    channel->tsc = 0;
    if (!(channel->record.sample.type & PERF_SAMPLE_TIME))
        return PTEDGE_OK;
    if (channel->record.sample.time && !clock.multiplier)
        return PTEDGE_ERROR_FORMAT;
    if (__builtin_sub_overflow(perf_clock_tsc(&clock, channel->record.sample.time), earlier,
                               &channel->tsc))
        channel->tsc = earlier < 0 ? UINT64_MAX : 0;
    return PTEDGE_OK;
}

/* A fault ends the channel, and so does a record that is cut short or all zero. */
static void read_next(struct sideband *sideband, struct channel *channel)
{
    struct perf_event_header header;
    enum ptedge_status status = PTEDGE_ERROR_NO_SYNC;

    channel->offset += channel->record.header.size;
    channel->has_record = false;
    size_t left = channel->input.contents.size - channel->offset;
    if (left < sizeof header)
        return;
    memcpy(&header, channel->input.contents.bytes + channel->offset, sizeof header);
    if (header.size >= sizeof header) {
        if (!header.type || header.size > left)
            return;
        status = parse(sideband->options, channel);
    }
    if (status == PTEDGE_OK)
        status = place_in_time(channel);
    report_error(channel, status);
    channel->has_record = status == PTEDGE_OK;
    channel->turn = ++sideband->turns;
}

struct sideband *sideband_open(const struct decode_options *options)
{
    uint32_t count = options->sideband.count;
    struct sideband *sideband = calloc(1, sizeof *sideband + count * sizeof *sideband->channels);

    if (!sideband)
        out_of_memory();
    sideband->options = options;
    sideband->processes.kernel = options->kernel;
    for (uint32_t i = 0; i < count; i++) {
        struct channel *channel = &sideband->channels[sideband->channel_count++];
        channel->file = &options->sideband.items[i];
        if (!input_range_open(&channel->input, channel->file->argument)) {
            sideband_close(sideband);
            return NULL;
        }
    }
    while (count--)
        read_next(sideband, &sideband->channels[count]);
    return sideband;
}

void sideband_close(struct sideband *sideband)
{
    if (!sideband)
        return;
    for (uint32_t i = 0; i < sideband->channel_count; i++)
        input_range_close(&sideband->channels[i].input);
    sideband_processes_free(&sideband->processes);
    free(sideband);
}

/* Prints the earliest record if it is due, and returns its channel. */
static struct channel *print_due_record(struct sideband *sideband, uint64_t tsc)
{
    struct channel *first = NULL;

    for (uint32_t i = 0; i < sideband->channel_count; i++) {
        struct channel *channel = &sideband->channels[i];
        if (channel->has_record && channel->tsc <= tsc &&
            (!first || channel->tsc < first->tsc ||
             (channel->tsc == first->tsc && channel->turn > first->turn)))
            first = channel;
    }
    if (first)
        sideband_print(&sideband->options->format, first->input.path, first->offset, first->tsc,
                       &first->record);
    return first;
}

void sideband_print_until(struct sideband *sideband, uint64_t tsc)
{
    for (struct channel *channel; (channel = print_due_record(sideband, tsc));)
        read_next(sideband, channel);
}

static void plan_switch(struct channel *channel, uint32_t process)
{
    channel->next_to_run = process == channel->running ? 0 : process;
}

static void make_switch(struct sideband *sideband, struct channel *channel)
{
    if (!channel->next_to_run)
        return;
    channel->running = channel->next_to_run;
    channel->next_to_run = 0;
    const struct sideband_process *process = &sideband->processes.all.items[channel->running - 1];
    sideband->switched_to = process->image;
    if (sideband->options->show_switches)
        printf("[context: pid-%" PRIx32 "]\n", process->pid);
}

/* The records that concern only the CPU that was traced. */
static void apply_to_cpu(struct sideband *sideband, struct channel *channel)
{
    const struct perf_record *record = &channel->record;
    uint32_t type = record->header.type, pid = record->body.thread.pid;
    bool is_out = record->header.misc & PERF_RECORD_MISC_SWITCH_OUT;

    if (type == PERF_RECORD_AUX && record->body.aux.flags & PERF_AUX_FLAG_TRUNCATED) {
        report_loss(sideband, channel, "trace lost");
    } else if (type == PERF_RECORD_ITRACE_START) {
        plan_switch(channel, sideband_process_find(&sideband->processes, pid));
        make_switch(sideband, channel);
    } else if (type == PERF_RECORD_SWITCH_CPU_WIDE && is_out) {
        plan_switch(channel, sideband_process_find(&sideband->processes, pid));
    } else if ((type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) && !is_out) {
        if (record->sample.type & PERF_SAMPLE_TID)
            plan_switch(channel, sideband_process_find(&sideband->processes, record->sample.pid));
        else if (type == PERF_RECORD_SWITCH)
            report_error(channel, PTEDGE_ERROR_FORMAT);
    }
}

static void apply_mapping(struct sideband *sideband, const struct channel *channel)
{
    /* The kernel patches itself, so its files do not hold what ran. */
    if ((channel->record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
        return;
    enum ptedge_status status =
        sideband_process_map(&sideband->processes, &channel->file->settings, &channel->record);
    if (status == PTEDGE_ERROR_NO_CODE)
        report_loss(sideband, channel, "image section lost");
    else
        report_error(channel, status);
}

static void apply(struct sideband *sideband, struct channel *channel)
{
    const struct perf_record *record = &channel->record;
    struct sideband_processes *processes = &sideband->processes;

    switch (record->header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        apply_mapping(sideband, channel);
        break;
    case PERF_RECORD_FORK:
        if (record->body.task.pid != record->body.task.parent_pid)
            sideband_process_start(processes, record->body.task.pid,
                                   sideband_process_find(processes, record->body.task.parent_pid));
        break;
    case PERF_RECORD_COMM:
        if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
            uint32_t process = sideband_process_start(processes, record->body.thread.pid, 0);
            if (channel->file->primary)
                plan_switch(channel, process);
        }
        break;
    case PERF_RECORD_LOST:
        report_loss(sideband, channel, "sideband lost");
        break;
    default:
        if (channel->file->primary)
            apply_to_cpu(sideband, channel);
    }
}

static enum ring ring_after(const struct channel *channel, enum sideband_place place,
                            uint64_t address)
{
    bool is_kernel = address >= channel->file->settings.numbers[PEVENT_KERNEL_START];

    switch (place) {
    case SIDEBAND_AT:
        return is_kernel ? RING_KERNEL : RING_USER;
    case SIDEBAND_LEFT_FROM:
        return is_kernel ? RING_USER : RING_KERNEL;
    case SIDEBAND_LEFT:
        if (channel->ring == RING_UNKNOWN)
            return RING_UNKNOWN;
        return channel->ring == RING_KERNEL ? RING_USER : RING_KERNEL;
    case SIDEBAND_IN_KERNEL:
        return RING_KERNEL;
    default:
        return RING_UNKNOWN;
    }
}

ptedge_image *sideband_event(struct sideband *sideband, uint64_t tsc, enum sideband_place place,
                             uint64_t address)
{
    sideband->switched_to = NULL;
    for (struct channel *channel; (channel = print_due_record(sideband, tsc));) {
        apply(sideband, channel);
        read_next(sideband, channel);
    }
    for (uint32_t i = 0; i < sideband->channel_count; i++) {
        struct channel *channel = &sideband->channels[i];
        enum ring before = channel->ring;
        channel->ring = ring_after(channel, place, address);
        if (before != RING_USER || channel->ring != RING_USER)
            make_switch(sideband, channel);
    }
    return sideband->switched_to;
}
