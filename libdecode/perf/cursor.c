/* Reads a part, and tells which image each stretch of it ran in. */
#include "libdecode/packet/parse.h"
#include "libdecode/perf/file.h"

#define PIECE_SIZE ((size_t)1 << 20)
#define LOOKAHEAD ((size_t)2 * PTEDGE_PACKET_MAX_SIZE)
#define FOR_EVER UINT64_MAX

static const struct perf_span *span_at(const struct perf_file *file, const struct perf_part *part,
                                       uint64_t offset)
{
    const struct perf_span *spans = file->spans.items + part->first_span;
    uint32_t low = 0, high = part->span_count;

    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        if (spans[middle].start <= offset)
            low = middle;
        else
            high = middle;
    }
    return &spans[low];
}

static size_t left_in_span(const struct perf_span *span, uint64_t offset, size_t limit)
{
    uint64_t left = span->start + span->size - offset;

    return left < limit ? left : limit;
}

enum ptedge_status perf_read(struct perf_file *file, const struct perf_part *part, uint64_t offset,
                             void *bytes, size_t size)
{
    enum ptedge_status status = PTEDGE_OK;

    for (size_t done = 0, piece; status == PTEDGE_OK && done < size; done += piece) {
        const struct perf_span *span = span_at(file, part, offset + done);
        piece = left_in_span(span, offset + done, size - done);
        status = perf_read_file(file, span->file_offset + (offset + done - span->start),
                                (uint8_t *)bytes + done, piece);
    }
    return status;
}

/* The image at a time, and when it may change. `pid` is who ran, or PERF_NONE if not known. */
static ptedge_image *image_at(const struct perf_cursor *cursor, uint32_t pid, uint64_t when,
                              uint64_t *until)
{
    struct perf_file *file = cursor->file;
    const struct perf_part *part = cursor->part;
    uint32_t view = 0;

    *until = FOR_EVER;
    if (pid == PERF_NONE &&
        (part->cpu == PERF_NONE || !timeline_find(&file->owners, part->cpu, when, &pid, until)) &&
        !timeline_find(&file->owners, THREAD_KEY(part->tid), when, &pid, until))
        pid = part->tid;
    timeline_find(&file->epochs, pid, when, &view, until);
    return perf_view_image(file, view);
}

/* A TSC packet lacks the top byte, which perf noted when it copied the trace. */
static uint64_t whole_tsc(uint64_t tsc, uint64_t reference)
{
    uint64_t whole = (reference & ~CLOCK_TSC_MASK) | (tsc & CLOCK_TSC_MASK);
    bool has_wrapped = whole > reference && whole - reference > CLOCK_TSC_MASK / 2;

    return has_wrapped && whole > CLOCK_TSC_MASK ? whole - CLOCK_TSC_MASK - 1 : whole;
}

/* Only packets that bound the time from below count, so that a change is never made early. */
static bool time_is_up(struct perf_cursor *cursor, const struct ptedge_packet *packet,
                       uint64_t reference)
{
    const struct perf_file *file = cursor->file;

    if (packet->type != PTEDGE_PACKET_TSC && packet->type != PTEDGE_PACKET_TMA &&
        packet->type != PTEDGE_PACKET_MTC)
        return false;
    clock_advance(&cursor->clock, &file->info.config, packet);
    if (cursor->clock.has_tsc)
        cursor->time = perf_clock_time(&file->clock, whole_tsc(cursor->clock.tsc, reference));
    return cursor->time >= cursor->image_until;
}

/* Returns the number of bytes up to the end of the packet that ends the image's time. */
static size_t scan(struct perf_cursor *cursor, const uint8_t *bytes, size_t size)
{
    uint64_t reference = span_at(cursor->file, cursor->part, cursor->offset)->reference;
    bool is_last = cursor->offset + size == cursor->part->size;
    size_t done = 0, end = is_last ? size : size - PTEDGE_PACKET_MAX_SIZE;
    struct ptedge_packet packet;

    while (done < end) {
        if (cursor->needs_psb) {
            done += packet_find_psb(bytes + done, size - done);
            if (done == size)
                return end;
            cursor->needs_psb = false;
        } else if (packet_parse(bytes + done, size - done, cursor->file->info.config.errata,
                                &cursor->item_bytes, &packet) != PTEDGE_OK) {
            cursor->needs_psb = true;
            done++;
        } else {
            done += packet.size;
            if (time_is_up(cursor, &packet, reference))
                break;
        }
    }
    return done;
}

ptedge_image *perf_advance(struct perf_cursor *cursor, const uint8_t *bytes, size_t size)
{
    const struct perf_span *span = span_at(cursor->file, cursor->part, cursor->offset);

    if (!cursor->file->trace_has_time) {
        cursor->offset += left_in_span(span, cursor->offset, size);
        return image_at(cursor, span->pid, span->when, &cursor->image_until);
    }
    if (!cursor->offset)
        cursor->needs_psb = cursor->part->after_gap;
    /* Until the first TSC, the record that reported the bytes is the best guess. */
    bool is_guess = !cursor->clock.has_tsc;
    ptedge_image *image = image_at(cursor, is_guess ? span->pid : PERF_NONE,
                                   is_guess ? span->when : cursor->time, &cursor->image_until);
    if (is_guess)
        cursor->image_until = 1;
    cursor->offset += cursor->image_until == FOR_EVER ? size : scan(cursor, bytes, size);
    return image;
}

/* Feeds most of a piece: the last bytes wait for the next, as they may be half a packet. */
static enum ptedge_status feed_piece(struct perf_cursor *cursor, ptedge_coverage *coverage,
                                     uint8_t *piece)
{
    uint64_t start = cursor->offset, left = cursor->part->size - start;
    size_t size = left < PIECE_SIZE ? left : PIECE_SIZE;
    size_t end = size == left ? size : size - LOOKAHEAD;
    enum ptedge_status status = perf_read(cursor->file, cursor->part, start, piece, size);

    for (size_t done = 0; status == PTEDGE_OK && done < end; done = cursor->offset - start) {
        ptedge_image *image = perf_advance(cursor, piece + done, size - done);
        if (!image)
            return PTEDGE_ERROR_MEMORY;
        ptedge_coverage_set_image(coverage, image);
        status = ptedge_coverage_feed(coverage, 0, piece + done, cursor->offset - start - done);
    }
    return status;
}

enum ptedge_status perf_decode(struct perf_file *file, ptedge_coverage *coverage,
                               void (*progress)(void *context, uint64_t bytes), void *context)
{
    uint8_t *piece = malloc(PIECE_SIZE);
    enum ptedge_status status = piece ? PTEDGE_OK : PTEDGE_ERROR_MEMORY;
    uint64_t done = 0;

    for (uint32_t i = 0; status == PTEDGE_OK && i < file->parts.count; i++) {
        struct perf_cursor cursor = {.file = file, .part = &file->parts.items[i]};
        if (cursor.part->after_gap)
            status = ptedge_coverage_gap(coverage, 0);
        while (status == PTEDGE_OK && cursor.offset < cursor.part->size) {
            status = feed_piece(&cursor, coverage, piece);
            if (progress)
                progress(context, done + cursor.offset);
        }
        done += cursor.offset;
        if (status == PTEDGE_OK && cursor.part->loses_rest)
            status = ptedge_coverage_gap(coverage, 0);
        if (status == PTEDGE_OK)
            status = ptedge_coverage_end(coverage);
    }
    free(piece);
    return status;
}
