/* Finds the trace in a PERF_RECORD_SAMPLE. It comes after all other fields, whatever the comment in
 * linux/perf_event.h says of the page sizes. */
#include "libdecode/perf/record.h"

#include <string.h>

#define WORD sizeof(uint64_t)
#define BRANCH_WORDS 3
#define BRANCH_COUNTERS (UINT64_C(1) << 19) /* newer than some systems' headers */
#define FORMAT_LOST (UINT64_C(1) << 4)

struct sample_reader {
    const uint8_t *bytes;
    size_t size, offset;
    bool is_short;
};

static void skip(struct sample_reader *reader, uint64_t count, uint64_t item_size)
{
    if (item_size && count > (reader->size - reader->offset) / item_size)
        reader->is_short = true;
    else
        reader->offset += count * item_size;
}

/* 0 if the field is not there. */
static uint64_t take(struct sample_reader *reader, bool is_present, size_t size)
{
    size_t offset = reader->offset;
    uint64_t value = 0;

    skip(reader, is_present, size);
    memcpy(&value, reader->bytes + offset, reader->offset - offset);
    return value;
}

static uint64_t bits_in(uint64_t mask)
{
    return (uint64_t)__builtin_popcountll(mask);
}

static void skip_counts(struct sample_reader *reader, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? take(reader, true, WORD) : 1;

    skip(reader,
         bits_in(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)), WORD);
    skip(reader, count, WORD * (1 + bits_in(format & (PERF_FORMAT_ID | FORMAT_LOST))));
}

static void skip_branches(struct sample_reader *reader, uint64_t branch_type)
{
    uint64_t count = take(reader, true, WORD);

    skip(reader, bits_in(branch_type & PERF_SAMPLE_BRANCH_HW_INDEX), WORD);
    skip(reader, count, WORD * (BRANCH_WORDS + bits_in(branch_type & BRANCH_COUNTERS)));
}

static void skip_to_trace(struct sample_reader *reader, const struct perf_event_attr *event)
{
    uint64_t type = event->sample_type;

    if (type & PERF_SAMPLE_READ)
        skip_counts(reader, event->read_format);
    skip(reader, take(reader, type & PERF_SAMPLE_CALLCHAIN, WORD), WORD);
    skip(reader, take(reader, type & PERF_SAMPLE_RAW, sizeof(uint32_t)), 1);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(reader, event->branch_sample_type);
    if (take(reader, type & PERF_SAMPLE_REGS_USER, WORD))
        skip(reader, bits_in(event->sample_regs_user), WORD);
    uint64_t stack_size = take(reader, type & PERF_SAMPLE_STACK_USER, WORD);
    skip(reader, stack_size, 1);
    skip(reader, stack_size != 0, WORD);
    skip(reader, (type & PERF_SAMPLE_WEIGHT_TYPE) != 0, WORD);
    skip(reader, bits_in(type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION)), WORD);
    if (take(reader, type & PERF_SAMPLE_REGS_INTR, WORD))
        skip(reader, bits_in(event->sample_regs_intr), WORD);
    skip(reader,
         bits_in(type & (PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |
                         PERF_SAMPLE_CODE_PAGE_SIZE)),
         WORD);
}

bool perf_sample_parse(const uint8_t *bytes, size_t size, const struct perf_event_attr *event,
                       struct perf_sample *sample, struct perf_section *trace)
{
    struct sample_reader reader = {bytes, size, sizeof(struct perf_event_header), false};
    uint64_t type = event->sample_type;

    *sample = (struct perf_sample){.type = type};
    skip(&reader, bits_in(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)), WORD);
    sample->pid = (uint32_t)take(&reader, type & PERF_SAMPLE_TID, sizeof sample->pid);
    sample->tid = (uint32_t)take(&reader, type & PERF_SAMPLE_TID, sizeof sample->tid);
    sample->time = take(&reader, type & PERF_SAMPLE_TIME, WORD);
    skip(&reader, bits_in(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)),
         WORD);
    sample->cpu = (uint32_t)take(&reader, type & PERF_SAMPLE_CPU, WORD);
    skip(&reader, bits_in(type & PERF_SAMPLE_PERIOD), WORD);
    skip_to_trace(&reader, event);
    trace->size = take(&reader, type & PERF_SAMPLE_AUX, WORD);
    trace->offset = reader.offset;
    skip(&reader, trace->size, 1);
    return !reader.is_short;
}
