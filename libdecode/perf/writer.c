#include "libdecode/perf/writer.h"

#include "libdecode/perf/build_id.h"

#include <errno.h>
#include <string.h>

#define PMU_TYPE 8 /* the kernel hands these out; any past the fixed ones will do */
#define EVENT_ID UINT64_C(1)
#define TEXT_SIZE 64
#define MAX_RECORD_SIZE (PATH_MAX + 256)

struct feature_text {
    uint32_t size;
    char letters[TEXT_SIZE + 4]; /* so that the whole is aligned */
};

struct feature {
    enum perf_feature number;
    const void *bytes;
    size_t size;
};

static const uint8_t zeros[PERF_ALIGNMENT];

void perf_writer_init(struct perf_writer *writer, FILE *out)
{
    *writer = (struct perf_writer){
        .out = out,
        .event = {.type = PMU_TYPE,
                  .size = PERF_ATTR_SIZE_VER5,
                  .config = PERF_PT_EXPLICIT | PERF_PT_BRANCH,
                  .sample_period = 1,
                  .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER,
                  .exclude_kernel = 1,
                  .exclude_hv = 1,
                  .mmap = 1,
                  .mmap2 = 1,
                  .comm = 1,
                  .sample_id_all = 1},
        .pt = {.header = {.type = PERF_TOOL_AUXTRACE_INFO, .size = sizeof writer->pt},
               .type = PERF_AUXTRACE_INTEL_PT,
               .pmu_type = PMU_TYPE,
               .time_multiplier = 1,
               .tsc_bit = PERF_PT_TSC,
               .no_return_compression_bit = PERF_PT_NO_RETURN_COMPRESSION}};
}

static void fail(struct perf_writer *writer, int error)
{
    if (!writer->failure)
        writer->failure = error;
}

void perf_write_bytes(struct perf_writer *writer, const void *bytes, size_t size)
{
    if (size && fwrite(bytes, size, 1, writer->out) != 1)
        fail(writer, errno);
    writer->size += size;
}

static size_t aligned(size_t size)
{
    return (size + PERF_ALIGNMENT - 1) / PERF_ALIGNMENT * PERF_ALIGNMENT;
}

static void write_record_header(struct perf_writer *writer, uint32_t type, size_t body_size)
{
    struct perf_event_header header = {type, 0, (uint16_t)(sizeof header + body_size)};

    perf_write_bytes(writer, &header, sizeof header);
}

static struct feature_text text_of(const char *letters)
{
    struct feature_text text = {.size = sizeof text.letters};

    snprintf(text.letters, sizeof text.letters, "%s", letters);
    return text;
}

static void write_text_record(struct perf_writer *writer, uint64_t feature, const char *letters)
{
    struct feature_text text = text_of(letters);

    write_record_header(writer, PERF_TOOL_FEATURE, sizeof feature + sizeof text);
    perf_write_bytes(writer, &feature, sizeof feature);
    perf_write_bytes(writer, &text, sizeof text);
}

/* The header, the event's id and its attr lie in that order. */
static struct perf_header file_header(const struct perf_writer *writer)
{
    uint64_t attr_size = writer->event.size + sizeof(struct perf_section);
    struct perf_header header = {
        .size = writer->pipe_mode ? PERF_PIPE_HEADER_SIZE : sizeof header,
        .attr_size = attr_size,
        .attrs = {sizeof header + sizeof(uint64_t), attr_size},
        .data.offset = sizeof header + sizeof(uint64_t) + attr_size,
    };

    memcpy(header.magic, PERF_MAGIC, sizeof header.magic);
    return header;
}

void perf_write_begin(struct perf_writer *writer)
{
    struct perf_header header = file_header(writer);
    uint64_t id = EVENT_ID;
    struct perf_section ids = {sizeof header, sizeof id};

    perf_write_bytes(writer, &header, header.size);
    if (writer->pipe_mode) {
        write_record_header(writer, PERF_TOOL_ATTR, writer->event.size + sizeof id);
        perf_write_bytes(writer, &writer->event, writer->event.size);
        perf_write_bytes(writer, &id, sizeof id);
        write_text_record(writer, PERF_FEATURE_ARCH, "x86_64");
        if (writer->cpuid)
            write_text_record(writer, PERF_FEATURE_CPUID, writer->cpuid);
    } else {
        perf_write_bytes(writer, &id, sizeof id);
        perf_write_bytes(writer, &writer->event, writer->event.size);
        perf_write_bytes(writer, &ids, sizeof ids);
    }
    perf_write_bytes(writer, &writer->pt, sizeof writer->pt);
}

void perf_write_record(struct perf_writer *writer, struct perf_record record)
{
    uint8_t bytes[MAX_RECORD_SIZE];

    record.sample.type = writer->event.sample_type;
    record.sample.identifier = EVENT_ID;
    size_t size = perf_record_encode(&record, bytes, sizeof bytes);
    if (!size)
        fail(writer, ENAMETOOLONG);
    perf_write_bytes(writer, bytes, size);
}

void perf_write_trace(struct perf_writer *writer, struct perf_auxtrace_record record,
                      const void *bytes)
{
    size_t size = record.size;

    record.header = (struct perf_event_header){PERF_TOOL_AUXTRACE, 0, sizeof record};
    record.size = aligned(size);
    perf_write_bytes(writer, &record, sizeof record);
    perf_write_bytes(writer, bytes, size);
    perf_write_bytes(writer, zeros, record.size - size);
}

uint64_t perf_write_code(struct perf_writer *writer, uint32_t pid,
                         const struct ptedge_location *start, const uint8_t *bytes, size_t size)
{
    const uint64_t sample[] = {(uint64_t)pid << 32 | pid, EVENT_ID};
    size_t name_size = strnlen(start->module->path, PATH_MAX);
    size_t code_at = sizeof(struct perf_code_record) + name_size + 1, end = aligned(code_at + size);
    uint64_t offset = writer->size + code_at;
    struct perf_code_record record = {
        .header = {PERF_RECORD_TEXT_POKE, PERF_RECORD_MISC_USER, (uint16_t)(end + sizeof sample)},
        .address = start->address,
        .place_size = (uint16_t)(code_at - PERF_CODE_PLACE),
        .size = (uint16_t)size,
        .pid = pid,
        .identity = start->module->identity,
        .offset = start->offset};

    perf_write_bytes(writer, &record, sizeof record);
    perf_write_bytes(writer, start->module->path, name_size);
    perf_write_bytes(writer, zeros, 1);
    perf_write_bytes(writer, bytes, size);
    perf_write_bytes(writer, zeros, end - (code_at + size));
    perf_write_bytes(writer, sample, sizeof sample);
    return offset;
}

void perf_write_build_id(struct perf_writer *writer, const char *path, const uint8_t *id,
                         size_t size)
{
    struct perf_build_id_record record = {.pid = PERF_NONE, .size = (uint8_t)build_id_kept(size)};
    size_t path_size = strlen(path) + 1, total = aligned(sizeof record + path_size);

    if (total > UINT16_MAX || !ARRAY_RESERVE(writer->build_ids, total)) {
        fail(writer, total > UINT16_MAX ? ENAMETOOLONG : ENOMEM);
        return;
    }
    record.header = (struct perf_event_header){
        PERF_TOOL_BUILD_ID, PERF_RECORD_MISC_USER | PERF_BUILD_ID_HAS_SIZE, (uint16_t)total};
    memcpy(record.id, id, record.size);
    uint8_t *bytes = memset(writer->build_ids.items + writer->build_ids.count, 0, total);
    memcpy(bytes, &record, sizeof record);
    memcpy(bytes + sizeof record, path, path_size);
    if (writer->pipe_mode)
        perf_write_bytes(writer, bytes, total);
    else
        writer->build_ids.count += (uint32_t)total;
}

bool perf_writer_has_build_id(const struct perf_writer *writer, const char *path)
{
    struct perf_build_id_record record;

    for (uint32_t at = 0; at < writer->build_ids.count; at += record.header.size) {
        memcpy(&record, writer->build_ids.items + at, sizeof record);
        if (strcmp((const char *)writer->build_ids.items + at + sizeof record, path) == 0)
            return true;
    }
    return false;
}

static void write_features(struct perf_writer *writer)
{
    struct perf_header header = file_header(writer);
    struct feature_text arch = text_of("x86_64"),
                        cpuid = text_of(writer->cpuid ? writer->cpuid : "");
    uint64_t index_entries = 0; /* without an index, perf finds the trace as it reads */
    const struct feature features[] = {
        {PERF_FEATURE_BUILD_ID, writer->build_ids.items, writer->build_ids.count},
        {PERF_FEATURE_ARCH, &arch, sizeof arch},
        {PERF_FEATURE_CPUID, &cpuid, writer->cpuid ? sizeof cpuid : 0},
        {PERF_FEATURE_AUXTRACE, &index_entries, sizeof index_entries},
    };
    size_t count = sizeof features / sizeof *features;
    struct perf_section section = {writer->size, 0};

    header.data.size = writer->size - header.data.offset;
    for (size_t i = 0; i < count; i++)
        section.offset += features[i].size ? sizeof section : 0;
    for (size_t i = 0; i < count; i++) {
        if (!features[i].size)
            continue;
        header.features[0] |= UINT64_C(1) << features[i].number;
        section = (struct perf_section){section.offset + section.size, features[i].size};
        perf_write_bytes(writer, &section, sizeof section);
    }
    for (size_t i = 0; i < count; i++)
        perf_write_bytes(writer, features[i].bytes, features[i].size);
    if (fseek(writer->out, 0, SEEK_SET) != 0)
        fail(writer, errno);
    perf_write_bytes(writer, &header, sizeof header);
}

bool perf_write_end(struct perf_writer *writer)
{
    if (!writer->pipe_mode)
        write_features(writer);
    ARRAY_FREE(writer->build_ids);
    if (fflush(writer->out) != 0)
        fail(writer, errno);
    errno = writer->failure;
    return !writer->failure;
}
