#include "libdecode/perf/record.h"

#include <string.h>

#define WORD 8

static const struct {
    bool known, named;
    uint8_t size;
} bodies[] = {
    [PERF_RECORD_MMAP] = {true, true, 32},
    [PERF_RECORD_LOST] = {true, false, 16},
    [PERF_RECORD_COMM] = {true, true, 8},
    [PERF_RECORD_EXIT] = {true, false, 24},
    [PERF_RECORD_THROTTLE] = {true, false, 24},
    [PERF_RECORD_UNTHROTTLE] = {true, false, 24},
    [PERF_RECORD_FORK] = {true, false, 24},
    [PERF_RECORD_MMAP2] = {true, true, 64},
    [PERF_RECORD_AUX] = {true, false, 24},
    [PERF_RECORD_ITRACE_START] = {true, false, 8},
    [PERF_RECORD_LOST_SAMPLES] = {true, false, 8},
    [PERF_RECORD_SWITCH] = {true, false, 0},
    [PERF_RECORD_SWITCH_CPU_WIDE] = {true, false, 8},
};

/* In the order of the file, where each takes a word. */
static const struct {
    uint64_t bit;
    size_t offset, size;
} sample_fields[] = {
    {PERF_SAMPLE_TID, offsetof(struct perf_sample, pid), 8},
    {PERF_SAMPLE_TIME, offsetof(struct perf_sample, time), 8},
    {PERF_SAMPLE_ID, offsetof(struct perf_sample, id), 8},
    {PERF_SAMPLE_STREAM_ID, offsetof(struct perf_sample, stream_id), 8},
    {PERF_SAMPLE_CPU, offsetof(struct perf_sample, cpu), 4},
    {PERF_SAMPLE_IDENTIFIER, offsetof(struct perf_sample, identifier), 8},
};
#define SAMPLE_FIELDS (sizeof sample_fields / sizeof *sample_fields)

static bool is_known(uint32_t type)
{
    return type < sizeof bodies / sizeof *bodies && bodies[type].known;
}

static size_t sample_size(uint64_t sample_type)
{
    size_t size = 0;

    for (size_t i = 0; i < SAMPLE_FIELDS; i++)
        size += sample_type & sample_fields[i].bit ? WORD : 0;
    return size;
}

static size_t padded_size(const char *name)
{
    return name ? strlen(name) / WORD * WORD + WORD : 0;
}

enum ptedge_status perf_record_parse(const uint8_t *bytes, uint64_t sample_type,
                                     struct perf_record *record)
{
    *record = (struct perf_record){0};
    memcpy(&record->header, bytes, sizeof record->header);
    if (!is_known(record->header.type))
        return PTEDGE_OK;

    size_t size = record->header.size, body_size = bodies[record->header.type].size;
    size_t used = sizeof record->header + body_size;
    if (bodies[record->header.type].named) {
        if (used >= size || !memchr(bytes + used, 0, size - used))
            return PTEDGE_ERROR_PACKET;
        record->name = (const char *)bytes + used;
    }
    used += padded_size(record->name) + sample_size(sample_type);
    if (used > size)
        return PTEDGE_ERROR_NO_SYNC;
    memcpy(&record->body, bytes + sizeof record->header, body_size);
    record->has_slack = used < size;

    record->sample.type = sample_type;
    const uint8_t *word = bytes + size - sample_size(sample_type);
    for (size_t i = 0; i < SAMPLE_FIELDS; i++) {
        if (sample_type & sample_fields[i].bit) {
            memcpy((uint8_t *)&record->sample + sample_fields[i].offset, word,
                   sample_fields[i].size);
            word += WORD;
        }
    }
    return PTEDGE_OK;
}

size_t perf_record_encode(const struct perf_record *record, uint8_t *out, size_t capacity)
{
    struct perf_event_header header = record->header;
    size_t body_size = is_known(header.type) ? bodies[header.type].size : 0;
    size_t name_at = sizeof header + body_size, at = name_at + padded_size(record->name);
    size_t size = at + sample_size(record->sample.type);

    if (size > capacity || size > UINT16_MAX)
        return 0;
    header.size = (uint16_t)size;
    memset(out, 0, size);
    memcpy(out, &header, sizeof header);
    memcpy(out + sizeof header, &record->body, body_size);
    if (record->name)
        memcpy(out + name_at, record->name, strlen(record->name) + 1);
    for (size_t i = 0; i < SAMPLE_FIELDS; i++) {
        if (record->sample.type & sample_fields[i].bit) {
            memcpy(out + at, (const uint8_t *)&record->sample + sample_fields[i].offset,
                   sample_fields[i].size);
            at += WORD;
        }
    }
    return size;
}

uint64_t perf_record_identifier(const uint8_t *bytes)
{
    struct perf_event_header header;
    uint64_t identifier = 0;

    memcpy(&header, bytes, sizeof header);
    if (header.size >= sizeof header + WORD)
        memcpy(&identifier, bytes + header.size - WORD, WORD);
    return identifier;
}

uint64_t perf_clock_tsc(const struct perf_clock *clock, uint64_t time)
{
    /* Time 0 marks what perf made up for processes that were running already. */
    if (!time)
        return 0;
    time -= clock->zero;
    return (time / clock->multiplier << clock->shift) +
           (time % clock->multiplier << clock->shift) / clock->multiplier;
}

uint64_t perf_clock_time(const struct perf_clock *clock, uint64_t tsc)
{
    uint64_t low = tsc & ((UINT64_C(1) << clock->shift) - 1);

    return clock->zero + (tsc >> clock->shift) * clock->multiplier +
           (low * clock->multiplier >> clock->shift);
}
