#include "harness/hardware/backlog.h"

#include <string.h>

#define HIGH ((size_t)4 << 20)
#define LARGEST_PIECE ((size_t)64 << 10) /* the rings wait while one is decoded */

static uint32_t words_for(size_t size)
{
    return (uint32_t)((sizeof(struct backlog_entry) + size + 7) / 8);
}

/* Returns where its bytes go, or NULL. */
static uint8_t *add(struct backlog *backlog, struct backlog_entry entry)
{
    if (!ARRAY_RESERVE(backlog->words, words_for(entry.size))) {
        backlog->out_of_memory = true;
        return NULL;
    }
    uint8_t *start = (uint8_t *)(backlog->words.items + backlog->words.count);
    backlog->words.count += words_for(entry.size);
    return mempcpy(start, &entry, sizeof entry);
}

static void add_loss(struct backlog *backlog, enum backlog_kind kind)
{
    add(backlog, (struct backlog_entry){.kind = kind});
}

static void skip_to(struct backlog *backlog, struct ring *ring, uint64_t offset)
{
    if (offset <= ring->trace_tail)
        return;
    ring_take_trace(ring, NULL, offset - ring->trace_tail);
    add_loss(backlog, BACKLOG_STRAY_TRACE);
}

static void add_slice(struct backlog *backlog, struct ring *ring, const struct record *record)
{
    skip_to(backlog, ring, record->aux.offset);
    for (uint64_t end = record->aux.offset + record->aux.size; ring->trace_tail < end;) {
        uint64_t left = end - ring->trace_tail;
        struct backlog_entry piece = {.kind = BACKLOG_TRACE,
                                      .pid = record->aux.pid,
                                      .size = left < LARGEST_PIECE ? left : LARGEST_PIECE};
        ring_take_trace(ring, add(backlog, piece), piece.size);
    }
    if (record->aux.flags & PERF_AUX_FLAG_TRUNCATED)
        add_loss(backlog, BACKLOG_OVERFLOW);
    else if (record->aux.flags & PERF_AUX_FLAG_PARTIAL)
        add_loss(backlog, BACKLOG_HYPERVISOR);
}

static void add_record(struct backlog *backlog, const struct record *record, uint64_t position)
{
    size_t size = record->header.size < sizeof *record ? record->header.size : sizeof *record;
    uint8_t *bytes =
        add(backlog,
            (struct backlog_entry){.kind = BACKLOG_RECORD, .position = position, .size = size});
    if (bytes)
        memcpy(bytes, record, size);
}

/* The kernel's own word on lost records comes only with its next one, which may be a run too late;
 * so a loss of those is known by the ring having been full. */
size_t backlog_fill(struct backlog *backlog, struct ring *ring, bool *ticked)
{
    /* A slice's record is written before its head moves. */
    uint64_t trace_head = ring_trace_head(ring), record_head = ring_record_head(ring);
    uint64_t old_tail = ring->trace_tail;
    while (ring->record_tail < record_head) {
        struct record record;
        ring_take_record(ring, &record);
        if (record.header.type == PERF_RECORD_AUX)
            add_slice(backlog, ring, &record);
        else if (record.header.type == PERF_RECORD_SAMPLE)
            *ticked = true;
        else
            add_record(backlog, &record, ring->record_tail);
    }
    skip_to(backlog, ring, trace_head);

    if (ring->records_filled) {
        add_loss(backlog, BACKLOG_LOST_RECORDS);
        *ticked = true;
    }
    if (ring->trace_filled) {
        /* The hole lies at the head that the ring had when it was full, or before. */
        skip_to(backlog, ring, ring_trace_head(ring));
        add_loss(backlog, BACKLOG_OVERFLOW);
    }
    ring->records_filled = ring->trace_filled = false;
    return ring->trace_tail - old_tail;
}

const struct backlog_entry *backlog_take(struct backlog *backlog)
{
    if (backlog->taken == backlog->words.count) {
        backlog->taken = backlog->words.count = 0;
        return NULL;
    }
    const struct backlog_entry *entry = (const void *)(backlog->words.items + backlog->taken);
    backlog->taken += words_for(entry->size);
    return entry;
}

bool backlog_is_high(const struct backlog *backlog)
{
    return backlog->words.count * sizeof(uint64_t) >= HIGH;
}
