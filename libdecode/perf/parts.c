/* Joins each stream's chunks: without perf's padding, without what two snapshots both hold, and
 * broken where trace was lost. */
#include "libdecode/packet/sync.h"
#include "libdecode/perf/file.h"

#include <string.h>

#define OVERLAP_PROBE 256
#define OVERLAP_TRIES 64

struct joiner {
    struct perf_file *file;
    const struct perf_chunk *chunk;
    bool part_is_open, after_gap;
};

static int compare_chunks(const void *first, const void *second)
{
    const struct perf_chunk *a = first, *b = second;

    return a->record.index != b->record.index ? compare_numbers(a->record.index, b->record.index)
                                              : compare_numbers(a->file_offset, b->file_offset);
}

static int compare_marks(const void *first, const void *second)
{
    const struct perf_mark *a = first, *b = second;

    if (a->key != b->key)
        return compare_numbers(a->key, b->key);
    return a->end != b->end ? compare_numbers(a->end, b->end) : compare_numbers(a->when, b->when);
}

static uint64_t key_of(const struct perf_chunk *chunk)
{
    return chunk->record.cpu != PERF_NONE ? chunk->record.cpu : THREAD_KEY(chunk->record.tid);
}

static void break_part(struct joiner *joiner)
{
    joiner->part_is_open = false;
    joiner->after_gap = true;
}

/* Adds the bytes of the current chunk from `from` to `to`. `mark` reported them, or is NULL. */
static bool add_span(struct joiner *joiner, uint64_t from, uint64_t to,
                     const struct perf_mark *mark)
{
    struct perf_file *file = joiner->file;
    const struct perf_chunk *chunk = joiner->chunk;

    if (from >= to)
        return true;
    if (!ARRAY_RESERVE(file->parts, 1) || !ARRAY_RESERVE(file->spans, 1))
        return false;
    if (!joiner->part_is_open)
        file->parts.items[file->parts.count++] =
            (struct perf_part){.cpu = chunk->record.cpu,
                               .tid = chunk->record.tid,
                               .after_gap = joiner->after_gap,
                               .first_span = file->spans.count};
    joiner->part_is_open = true;

    struct perf_part *part = &file->parts.items[file->parts.count - 1];
    file->spans.items[file->spans.count++] =
        (struct perf_span){.start = part->size,
                           .size = to - from,
                           .file_offset = chunk->file_offset + from,
                           .when = mark ? mark->when : chunk->when,
                           .reference = chunk->record.reference,
                           .pid = mark ? mark->pid : chunk->pid};
    part->span_count++;
    part->size += to - from;
    file->info.trace_size += to - from;
    return true;
}

/* The first mark with at least this key. */
static uint32_t find_mark(const struct perf_file *file, uint64_t key)
{
    uint32_t low = 0, high = file->marks.count;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (file->marks.items[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Adds `size` bytes of the current chunk, split at the marks from `*next_mark` on. */
static bool add_marked(struct joiner *joiner, uint64_t size, bool is_last, uint32_t *next_mark,
                       uint32_t marks_end)
{
    uint64_t start = joiner->chunk->record.offset, done = 0;

    for (; *next_mark < marks_end; ++*next_mark) {
        const struct perf_mark *mark = &joiner->file->marks.items[*next_mark];
        if (mark->end < start)
            continue;
        if (mark->end - start > size)
            return add_span(joiner, done, size, mark);
        if (!add_span(joiner, done, mark->end - start, mark))
            return false;
        done = mark->end - start;
        if (mark->lost_trace)
            break_part(joiner);
    }
    bool only_padding_is_left = is_last && done && size - done < PERF_ALIGNMENT;
    return (only_padding_is_left && !joiner->part_is_open) || add_span(joiner, done, size, NULL);
}

static enum ptedge_status join_stream(struct joiner *joiner, const struct perf_chunk *end)
{
    uint64_t key = key_of(joiner->chunk);
    uint32_t mark = find_mark(joiner->file, key), marks_end = find_mark(joiner->file, key + 1);

    for (; joiner->chunk < end; joiner->chunk++) {
        const struct perf_auxtrace_record *record = &joiner->chunk->record;
        bool is_last = joiner->chunk + 1 == end;
        uint64_t distance =
            is_last ? record->size : joiner->chunk[1].record.offset - record->offset;
        bool is_padded = distance && record->size - distance < PERF_ALIGNMENT;

        if (!add_marked(joiner, is_padded ? distance : record->size, is_last, &mark, marks_end))
            return PTEDGE_ERROR_MEMORY;
        if ((int64_t)distance > (int64_t)record->size)
            break_part(joiner);
    }
    return PTEDGE_OK;
}

/* A snapshot's new bytes are from `start` to `end`; the zeros after that may be padding. */
struct ring_snapshot {
    uint8_t *bytes;
    size_t size, first_psb, start, end;
};

static enum ptedge_status load_snapshot(struct perf_file *file, const struct perf_chunk *chunk,
                                        struct ring_snapshot *snapshot)
{
    size_t size = chunk->record.size, end = size;

    if (!(snapshot->bytes = malloc(size)))
        return PTEDGE_ERROR_MEMORY;
    enum ptedge_status status = perf_read_file(file, chunk->file_offset, snapshot->bytes, size);
    if (status != PTEDGE_OK)
        return status;
    while (end && size - end < PERF_ALIGNMENT - 1 && !snapshot->bytes[end - 1])
        end--;
    size_t psb = packet_find_psb(snapshot->bytes, size);
    *snapshot = (struct ring_snapshot){snapshot->bytes, size, psb, psb, end};
    return PTEDGE_OK;
}

/* The ring's offsets do not count its wraps, so only the bytes can show that `later` begins inside
 * `earlier`. If so, this moves its start past them. */
static bool skip_overlap(const struct ring_snapshot *earlier, struct ring_snapshot *later)
{
    const uint8_t *head = later->bytes + later->first_psb;
    unsigned tries = 0;

    for (size_t psb = earlier->first_psb; psb < earlier->end && tries < OVERLAP_TRIES;) {
        const uint8_t *tail = earlier->bytes + psb;
        size_t size = earlier->end - psb, probe = size < OVERLAP_PROBE ? size : OVERLAP_PROBE;
        if (size <= later->size - later->first_psb && memcmp(tail, head, probe) == 0 &&
            memcmp(tail + size - probe, head + size - probe, probe) == 0) {
            tries++;
            if (memcmp(tail, head, size) == 0) {
                later->start = later->first_psb + size;
                later->end = later->end > later->start ? later->end : later->start;
                return true;
            }
        }
        if (sync_forward(earlier->bytes, earlier->size, psb + PSB_SIZE, &psb) != PTEDGE_OK)
            break;
    }
    return false;
}

static enum ptedge_status join_snapshots(struct joiner *joiner, const struct perf_chunk *end)
{
    struct ring_snapshot current = {0};
    enum ptedge_status status = load_snapshot(joiner->file, joiner->chunk, &current);

    for (; status == PTEDGE_OK && joiner->chunk < end; joiner->chunk++) {
        struct ring_snapshot next = {0};
        if (joiner->chunk + 1 < end)
            status = load_snapshot(joiner->file, joiner->chunk + 1, &next);
        bool goes_on = status == PTEDGE_OK && next.bytes && skip_overlap(&current, &next);
        if (!add_span(joiner, current.start, goes_on ? current.end : current.size, NULL))
            status = PTEDGE_ERROR_MEMORY;
        if (!goes_on && joiner->part_is_open)
            break_part(joiner);
        free(current.bytes);
        current = next;
    }
    free(current.bytes);
    return status;
}

enum ptedge_status perf_join_parts(struct perf_file *file)
{
    struct perf_chunk *chunks = file->chunks.items;
    enum ptedge_status status = PTEDGE_OK;

    if (file->chunks.count)
        qsort(chunks, file->chunks.count, sizeof *chunks, compare_chunks);
    if (file->marks.count)
        qsort(file->marks.items, file->marks.count, sizeof *file->marks.items, compare_marks);
    for (uint32_t first = 0, end = 0; status == PTEDGE_OK && end < file->chunks.count;
         first = end) {
        struct joiner joiner = {.file = file, .chunk = &chunks[first]};
        while (end < file->chunks.count && key_of(&chunks[end]) == key_of(joiner.chunk) &&
               chunks[end].record.index == joiner.chunk->record.index)
            end++;
        bool may_overlap = file->pt.snapshot || file->has_samples;
        status = may_overlap ? join_snapshots(&joiner, chunks + end)
                             : join_stream(&joiner, chunks + end);
        if (!may_overlap && joiner.after_gap && !joiner.part_is_open && file->parts.count)
            file->parts.items[file->parts.count - 1].loses_rest = true;
    }
    ARRAY_FREE(file->chunks);
    ARRAY_FREE(file->marks);
    return status;
}
