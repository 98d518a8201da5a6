/* The framing of a perf.data: its header and sections, its records, and zstd around them. */
#include "libdecode/perf/file.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <zstd.h>

#define WINDOW_SIZE ((size_t)256 << 10) /* more than two of the largest records */
#define MAX_FEATURE_SIZE ((uint64_t)256 << 20)
/* Real records shrink tenfold or so; a made-up file can claim thirty thousand. */
#define MAX_UNPACKED_RATIO 256
#define UNPACKED_ALLOWANCE ((uint64_t)64 << 20)
#define HEADER_SIZE sizeof(struct perf_event_header)
#define WORD sizeof(uint64_t)

struct container {
    struct perf_file *file;
    uint64_t file_size;
    uint64_t offset;   /* of the record being read */
    uint64_t data_end; /* as the header claims; UINT64_MAX if it does not say */
    uint64_t window_offset, window_size;
    uint8_t window[WINDOW_SIZE];
    ZSTD_DStream *zstd;
    uint64_t unpacked_total;
    size_t unpacked_size;
    uint8_t unpacked[WINDOW_SIZE];
};

static bool file_holds(const struct container *container, uint64_t offset, uint64_t size)
{
    return offset <= container->file_size && size <= container->file_size - offset;
}

/* PTEDGE_END if the file does not hold the bytes. They are valid until the next call. */
static enum ptedge_status view(struct container *container, uint64_t offset, size_t size,
                               const uint8_t **bytes)
{
    enum ptedge_status status = PTEDGE_OK;

    if (!file_holds(container, offset, size))
        return PTEDGE_END;
    if (offset < container->window_offset ||
        offset + size > container->window_offset + container->window_size) {
        uint64_t left = container->file_size - offset;
        container->window_offset = offset;
        container->window_size = left < WINDOW_SIZE ? left : WINDOW_SIZE;
        status = perf_read_file(container->file, offset, container->window, container->window_size);
    }
    *bytes = container->window + (offset - container->window_offset);
    return status;
}

static enum ptedge_status copy(struct container *container, uint64_t offset, void *out, size_t size)
{
    const uint8_t *bytes;
    enum ptedge_status status = view(container, offset, size, &bytes);

    if (status == PTEDGE_OK)
        memcpy(out, bytes, size);
    return status;
}

/* A record may begin in one compressed record and end in the next. */
static enum ptedge_status collect_unpacked(struct container *container)
{
    enum ptedge_status status = PTEDGE_OK;
    struct perf_event_header header;
    size_t used = 0;

    while (status == PTEDGE_OK && container->unpacked_size - used >= HEADER_SIZE) {
        memcpy(&header, container->unpacked + used, HEADER_SIZE);
        if (header.size < HEADER_SIZE || header.type == PERF_TOOL_AUXTRACE)
            return PTEDGE_ERROR_FORMAT;
        if (header.size > container->unpacked_size - used)
            break;
        status = perf_collect_record(container->file, container->unpacked + used, container->offset,
                                     true);
        used += header.size;
    }
    memmove(container->unpacked, container->unpacked + used, container->unpacked_size -= used);
    return status;
}

static enum ptedge_status unpack(struct container *container, struct perf_event_header header,
                                 const uint8_t *record)
{
    ZSTD_inBuffer in = {record, header.size, HEADER_SIZE};

    if (header.type == PERF_TOOL_COMPRESSED2) {
        uint64_t size;
        if (header.size < (in.pos += WORD))
            return PTEDGE_ERROR_FORMAT;
        memcpy(&size, record + HEADER_SIZE, WORD);
        if (size > in.size - in.pos)
            return PTEDGE_ERROR_FORMAT;
        in.size = in.pos + size;
    }
    if (!container->zstd && !(container->zstd = ZSTD_createDStream()))
        return PTEDGE_ERROR_MEMORY;
    for (bool more = true; more;) {
        ZSTD_outBuffer out = {container->unpacked, WINDOW_SIZE, container->unpacked_size};
        if (ZSTD_isError(ZSTD_decompressStream(container->zstd, &out, &in)))
            return PTEDGE_ERROR_FORMAT;
        container->unpacked_total += out.pos - container->unpacked_size;
        if (container->unpacked_total >
            UNPACKED_ALLOWANCE + MAX_UNPACKED_RATIO * container->file_size)
            return perf_say(container->file, PTEDGE_ERROR_LIMIT,
                            "its records unpack to over %d times its size; record it without -z",
                            MAX_UNPACKED_RATIO);
        container->unpacked_size = out.pos;
        more = in.pos < in.size || out.pos == out.size;
        enum ptedge_status status = collect_unpacked(container);
        if (status != PTEDGE_OK)
            return status;
    }
    return PTEDGE_OK;
}

/* Moves over a record and the `extra` bytes that follow it. */
static enum ptedge_status skip(struct container *container, uint64_t size, uint64_t extra)
{
    if (extra > container->data_end - (container->offset + size))
        return PTEDGE_ERROR_FORMAT;
    if (!file_holds(container, container->offset + size, extra))
        return PTEDGE_END;
    container->offset += size + extra;
    return PTEDGE_OK;
}

static enum ptedge_status read_auxtrace(struct container *container, uint16_t size,
                                        const uint8_t *bytes)
{
    struct perf_auxtrace_record record;
    uint64_t start = container->offset + size;

    if (size < sizeof record)
        return PTEDGE_ERROR_FORMAT;
    memcpy(&record, bytes, sizeof record);
    enum ptedge_status skipped = skip(container, size, record.size);
    if (skipped == PTEDGE_ERROR_FORMAT)
        return skipped;
    if (skipped == PTEDGE_END)
        record.size = container->file_size - start;
    enum ptedge_status status = perf_collect_chunk(container->file, &record, start);
    return status == PTEDGE_OK ? skipped : status;
}

static enum ptedge_status read_record(struct container *container)
{
    struct perf_event_header header;
    const uint8_t *bytes;
    uint32_t extra = 0;
    enum ptedge_status status = copy(container, container->offset, &header, HEADER_SIZE);

    if (status != PTEDGE_OK)
        return status;
    if (header.size < HEADER_SIZE || header.size > container->data_end - container->offset)
        return PTEDGE_ERROR_FORMAT;
    if ((status = view(container, container->offset, header.size, &bytes)) != PTEDGE_OK)
        return status;
    if (header.type == PERF_TOOL_AUXTRACE)
        return read_auxtrace(container, header.size, bytes);
    if (header.type == PERF_TOOL_COMPRESSED || header.type == PERF_TOOL_COMPRESSED2)
        status = unpack(container, header, bytes);
    else if (header.type == PERF_TOOL_TRACING_DATA && header.size >= HEADER_SIZE + sizeof extra)
        memcpy(&extra, bytes + HEADER_SIZE, sizeof extra);
    else
        status = perf_collect_record(container->file, bytes, container->offset, false);
    return status == PTEDGE_OK ? skip(container, header.size, extra) : status;
}

static enum ptedge_status read_records(struct container *container)
{
    uint64_t end = container->data_end == UINT64_MAX ? container->file_size : container->data_end;
    enum ptedge_status status = PTEDGE_OK;

    while (status == PTEDGE_OK && container->offset < end)
        status = read_record(container);
    if (status == PTEDGE_OK && container->unpacked_size)
        status = PTEDGE_END;
    container->file->is_incomplete = status != PTEDGE_OK;
    if (status == PTEDGE_END)
        return perf_say(container->file, PTEDGE_OK,
                        "the file is cut short at offset %#" PRIx64 "; decoding what it holds",
                        container->file_size);
    if (status == PTEDGE_ERROR_FORMAT)
        return perf_say(container->file, PTEDGE_OK,
                        "the record at offset %#" PRIx64 " is damaged: its size or its contents "
                        "are impossible; decoding what comes before it",
                        container->offset);
    return status;
}

/* Each entry is an attr, and then the section that lists the event's ids. */
static enum ptedge_status read_events(struct container *container, const struct perf_header *header)
{
    struct perf_section ids = {0};
    uint64_t size = header->attr_size, id_bytes = 0;
    enum ptedge_status status = PTEDGE_OK;
    const uint8_t *bytes;

    if (size < PERF_ATTR_SIZE_VER0 + sizeof ids || size > WINDOW_SIZE || header->attrs.size % size)
        return PTEDGE_ERROR_FORMAT;
    for (uint64_t at = 0; status == PTEDGE_OK && at < header->attrs.size; at += size) {
        if ((status = view(container, header->attrs.offset + at, size, &bytes)) != PTEDGE_OK)
            break;
        memcpy(&ids, bytes + size - sizeof ids, sizeof ids);
        if (!file_holds(container, ids.offset, ids.size) ||
            (id_bytes += ids.size) > container->file_size)
            return PTEDGE_END;
        status = perf_collect_event(container->file, bytes, size - sizeof ids);
        for (uint64_t i = 0; status == PTEDGE_OK && i < ids.size / WORD; i++)
            if ((status = view(container, ids.offset + i * WORD, WORD, &bytes)) == PTEDGE_OK)
                status = perf_collect_event_id(container->file, bytes);
    }
    return status;
}

static enum ptedge_status read_feature(struct container *container, unsigned feature,
                                       struct perf_section section)
{
    if (!file_holds(container, section.offset, section.size))
        return PTEDGE_END;
    if (feature != PERF_FEATURE_BUILD_ID && feature != PERF_FEATURE_OS_RELEASE &&
        feature != PERF_FEATURE_CPUID)
        return PTEDGE_OK;
    if (section.size > MAX_FEATURE_SIZE)
        return PTEDGE_ERROR_FORMAT;
    uint8_t *bytes = malloc(section.size + 1);
    if (!bytes)
        return PTEDGE_ERROR_MEMORY;
    enum ptedge_status status =
        perf_read_file(container->file, section.offset, bytes, section.size);
    if (status == PTEDGE_OK)
        status = perf_collect_feature(container->file, feature, bytes, section.size);
    free(bytes);
    return status;
}

static enum ptedge_status read_features(struct container *container,
                                        const struct perf_header *header)
{
    struct perf_section section;
    uint64_t entry = container->data_end;
    bool whole = true;

    for (unsigned feature = 0; feature < 8 * sizeof header->features; feature++) {
        if (!(header->features[feature / 64] >> feature % 64 & 1))
            continue;
        enum ptedge_status status = copy(container, entry, &section, sizeof section);
        if (status == PTEDGE_OK) {
            entry += sizeof section;
            status = read_feature(container, feature, section);
        }
        if (status != PTEDGE_OK && status != PTEDGE_END && status != PTEDGE_ERROR_FORMAT)
            return status;
        whole &= status == PTEDGE_OK;
    }
    if (!whole && !container->file->is_incomplete)
        perf_say(container->file, PTEDGE_OK,
                 "the file is cut short or damaged after its trace, so build-ids and the CPU model "
                 "may be missing; --cpu gives the model");
    return PTEDGE_OK;
}

static enum ptedge_status read_header(struct container *container, struct perf_header *header)
{
    enum ptedge_status status = copy(container, 0, header, PERF_PIPE_HEADER_SIZE);

    container->offset = PERF_PIPE_HEADER_SIZE;
    container->data_end = UINT64_MAX;
    if (status != PTEDGE_OK)
        return status;
    if (!perf_has_magic(header->magic, sizeof header->magic))
        return PTEDGE_ERROR_FORMAT;
    if (header->size == PERF_PIPE_HEADER_SIZE)
        return PTEDGE_OK;
    if (header->size < sizeof *header || header->size > WINDOW_SIZE)
        return PTEDGE_ERROR_FORMAT;
    if ((status = copy(container, 0, header, sizeof *header)) != PTEDGE_OK)
        return status;
    if (header->data.offset < sizeof *header ||
        header->data.size >= UINT64_MAX - header->data.offset)
        return PTEDGE_ERROR_FORMAT;
    if (header->data.offset > container->file_size)
        return PTEDGE_END;
    container->offset = header->data.offset;
    if (header->data.size)
        container->data_end = header->data.offset + header->data.size;
    return read_events(container, header);
}

static enum ptedge_status read_all(struct container *container)
{
    struct perf_header header = {0};
    enum ptedge_status status = read_header(container, &header);

    if (status == PTEDGE_END || status == PTEDGE_ERROR_FORMAT)
        return perf_say(container->file, PTEDGE_ERROR_FORMAT,
                        "its header is %s; copy or record it again",
                        status == PTEDGE_END ? "cut short, or points past the end of the file"
                                             : "damaged: it gives an impossible size");
    if (status == PTEDGE_OK)
        status = read_records(container);
    if (status != PTEDGE_OK || header.size == PERF_PIPE_HEADER_SIZE)
        return status;
    if (header.data.size)
        return read_features(container, &header);
    if (!container->file->is_incomplete)
        perf_say(container->file, PTEDGE_OK,
                 "the file is cut short, as perf did not finish it; decoding what it holds");
    return PTEDGE_OK;
}

enum ptedge_status perf_read_container(struct perf_file *file)
{
    struct container *container = calloc(1, sizeof *container);
    struct stat file_status;

    if (!container)
        return PTEDGE_ERROR_MEMORY;
    container->file = file;
    container->file_size =
        fstat(file->descriptor, &file_status) == 0 ? (uint64_t)file_status.st_size : 0;
    enum ptedge_status status = read_all(container);
    ZSTD_freeDStream(container->zstd);
    free(container);
    return status;
}
