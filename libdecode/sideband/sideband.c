#include "libdecode/perf/record.h"
#include "libdecode/recording/trace_file.h"
#include "libdecode/sideband/processes.h"

#include <string.h>

enum cpu_ring {
    RING_UNKNOWN,
    RING_USER,
    RING_KERNEL,
};

/* One file, and its next record. */
struct sideband_channel {
    const struct sideband_file *file;
    struct mapped_bytes contents;
    size_t offset;
    struct perf_record record;
    uint64_t tsc, turn; /* of records with one time, the last to be read goes first */
    bool has_record;
    enum cpu_ring ring;
    uint32_t running, next_to_run; /* processes, or 0 */
};

struct sideband {
    struct sideband_setup setup;
    struct sideband_processes processes;
    ptedge_image *switched_to;
    uint64_t turns;
    uint32_t channel_count;
    struct sideband_channel channels[];
};

static void report(const struct sideband *sideband, const struct sideband_channel *channel,
                   bool is_error, const char *text)
{
    const struct sideband_listener *listener = sideband->setup.listener;

    listener->fault(listener->context, channel->file->range.path, channel->offset, is_error, text);
}

/* Settings give a sideband file's format, so they are to blame where it does not fit. */
static void report_error(const struct sideband *sideband, const struct sideband_channel *channel,
                         enum ptedge_status status)
{
    if (status != PTEDGE_OK)
        report(sideband, channel, true,
               status == PTEDGE_ERROR_FORMAT ? "bad configuration" : ptedge_status_text(status));
}

static enum ptedge_status parse(const struct sideband_setup *setup,
                                struct sideband_channel *channel)
{
    const uint8_t *bytes = channel->contents.bytes + channel->offset;
    uint64_t sample_type = channel->file->settings.numbers[PEVENT_SAMPLE_TYPE];

    for (uint32_t i = 0; i < setup->sample_config_count; i++) {
        const struct sample_config *config = &setup->sample_configs[i];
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

static enum ptedge_status place_in_time(struct sideband_channel *channel)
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
static void read_next(struct sideband *sideband, struct sideband_channel *channel)
{
    struct perf_event_header header;
    enum ptedge_status status = PTEDGE_ERROR_NO_SYNC;

    channel->offset += channel->record.header.size;
    channel->has_record = false;
    size_t left = channel->contents.size - channel->offset;
    if (left < sizeof header)
        return;
    memcpy(&header, channel->contents.bytes + channel->offset, sizeof header);
    if (header.size >= sizeof header) {
        if (!header.type || header.size > left)
            return;
        status = parse(&sideband->setup, channel);
    }
    if (status == PTEDGE_OK)
        status = place_in_time(channel);
    report_error(sideband, channel, status);
    channel->has_record = status == PTEDGE_OK;
    channel->turn = ++sideband->turns;
}

enum ptedge_status sideband_open(const struct sideband_setup *setup, struct sideband **out)
{
    const struct ptedge_recording_options options = {.message = setup->message};
    uint32_t count = setup->file_count;
    struct sideband *sideband = calloc(1, sizeof *sideband + count * sizeof *sideband->channels);
    enum ptedge_status status = PTEDGE_OK;

    if (!(*out = sideband))
        return PTEDGE_ERROR_MEMORY;
    sideband->setup = *setup;
    sideband->processes.kernel = setup->kernel;
    for (uint32_t i = 0; status == PTEDGE_OK && i < count; i++) {
        struct sideband_channel *channel = &sideband->channels[sideband->channel_count++];
        struct trace_file input;
        channel->file = &setup->files[i];
        if ((status = trace_file_open(&input, channel->file->range.path, &options)) == PTEDGE_OK)
            status = trace_file_map(&input, &channel->file->range, &channel->contents);
        trace_file_close(&input);
    }
    while (status == PTEDGE_OK && count--)
        read_next(sideband, &sideband->channels[count]);
    return status;
}

void sideband_close(struct sideband *sideband)
{
    if (!sideband)
        return;
    for (uint32_t i = 0; i < sideband->channel_count; i++)
        mapped_bytes_unmap(&sideband->channels[i].contents);
    sideband_processes_free(&sideband->processes);
    free(sideband);
}

/* Lists the earliest record if it is due, and returns its channel. */
static struct sideband_channel *list_due_record(struct sideband *sideband, uint64_t tsc)
{
    struct sideband_channel *first = NULL;

    for (uint32_t i = 0; i < sideband->channel_count; i++) {
        struct sideband_channel *channel = &sideband->channels[i];
        if (channel->has_record && channel->tsc <= tsc &&
            (!first || channel->tsc < first->tsc ||
             (channel->tsc == first->tsc && channel->turn > first->turn)))
            first = channel;
    }
    if (first)
        sideband->setup.listener->record(sideband->setup.listener->context, first->file->range.path,
                                         first->offset, first->tsc, &first->record);
    return first;
}

void sideband_list_until(struct sideband *sideband, uint64_t tsc)
{
    for (struct sideband_channel *channel; (channel = list_due_record(sideband, tsc));)
        read_next(sideband, channel);
}

static void plan_switch(struct sideband_channel *channel, uint32_t process)
{
    channel->next_to_run = process == channel->running ? 0 : process;
}

static void make_switch(struct sideband *sideband, struct sideband_channel *channel)
{
    if (!channel->next_to_run)
        return;
    channel->running = channel->next_to_run;
    channel->next_to_run = 0;
    const struct sideband_process *process = &sideband->processes.all.items[channel->running - 1];
    sideband->switched_to = process->image;
    sideband->setup.listener->switched(sideband->setup.listener->context, process->pid);
}

/* The records that concern only the CPU that was traced. */
static void apply_to_cpu(struct sideband *sideband, struct sideband_channel *channel)
{
    const struct perf_record *record = &channel->record;
    uint32_t type = record->header.type, pid = record->body.thread.pid;
    bool is_out = record->header.misc & PERF_RECORD_MISC_SWITCH_OUT;

    if (type == PERF_RECORD_AUX &&
        record->body.aux.flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL)) {
        report(sideband, channel, false, "trace lost");
    } else if (type == PERF_RECORD_ITRACE_START) {
        plan_switch(channel, sideband_process_find(&sideband->processes, pid));
        make_switch(sideband, channel);
    } else if (type == PERF_RECORD_SWITCH_CPU_WIDE && is_out) {
        plan_switch(channel, sideband_process_find(&sideband->processes, pid));
    } else if ((type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) && !is_out) {
        if (record->sample.type & PERF_SAMPLE_TID)
            plan_switch(channel, sideband_process_find(&sideband->processes, record->sample.pid));
        else if (type == PERF_RECORD_SWITCH)
            report_error(sideband, channel, PTEDGE_ERROR_FORMAT);
    }
}

static void apply_mapping(struct sideband *sideband, const struct sideband_channel *channel)
{
    /* The kernel patches itself, so its files do not hold what ran. */
    if ((channel->record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
        return;
    enum ptedge_status status =
        sideband_process_map(&sideband->processes, &channel->file->settings, &channel->record);
    if (status == PTEDGE_ERROR_NO_CODE)
        report(sideband, channel, false, "image section lost");
    else
        report_error(sideband, channel, status);
}

static void apply(struct sideband *sideband, struct sideband_channel *channel)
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
        report(sideband, channel, false, "sideband lost");
        break;
    default:
        if (channel->file->primary)
            apply_to_cpu(sideband, channel);
    }
}

static enum cpu_ring ring_after(const struct sideband_channel *channel,
                                const struct ptedge_event *event)
{
    uint64_t address = event->has_to ? event->to : event->at;
    bool is_kernel = address >= channel->file->settings.numbers[PEVENT_KERNEL_START];

    if (event->has_to)
        return is_kernel ? RING_KERNEL : RING_USER;
    switch (event->type) {
    case PTEDGE_EVENT_DISABLED:
        if (channel->ring == RING_UNKNOWN)
            return RING_UNKNOWN;
        return channel->ring == RING_KERNEL ? RING_USER : RING_KERNEL;
    case PTEDGE_EVENT_ASYNC_DISABLED:
        return is_kernel ? RING_USER : RING_KERNEL;
    case PTEDGE_EVENT_PAGING:
        return RING_KERNEL;
    default:
        if (!event->has_at)
            return RING_UNKNOWN;
        return is_kernel ? RING_KERNEL : RING_USER;
    }
}

/* A process switch waits for the kernel. */
bool sideband_follow(struct sideband *sideband, const struct ptedge_event *event,
                     ptedge_image **image)
{
    sideband->switched_to = *image;
    for (struct sideband_channel *channel;
         (channel = list_due_record(sideband, event->time.tsc));) {
        apply(sideband, channel);
        read_next(sideband, channel);
    }
    for (uint32_t i = 0; i < sideband->channel_count; i++) {
        struct sideband_channel *channel = &sideband->channels[i];
        enum cpu_ring before = channel->ring;
        channel->ring = ring_after(channel, event);
        if (before != RING_USER || channel->ring != RING_USER)
            make_switch(sideband, channel);
    }
    *image = sideband->switched_to;
    return !sideband->processes.out_of_memory;
}
