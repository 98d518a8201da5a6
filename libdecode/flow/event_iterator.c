/* The builder never looks past the packet in hand. Where an event depends on later packets, as
 * with several errata, a copy of it reads ahead. */
#include "libdecode/flow/event_iterator.h"

#include "libdecode/packet/sync.h"

#include <endian.h>
#include <stdlib.h>

static inline size_t skip_padding(const ptedge_events *events, size_t offset)
{
    uint64_t word;

    /* Without a branch on the amount, which nothing predicts. */
    if (events->size - offset >= sizeof word) {
        memcpy(&word, events->trace + offset, sizeof word);
        if (word)
            return offset + (size_t)__builtin_ctzll(le64toh(word)) / 8;
    }
    while (offset < events->size && !events->trace[offset])
        offset++;
    return offset;
}

static inline enum ptedge_status parse_at(const ptedge_events *events, size_t offset,
                                          uint8_t *item_bytes, struct ptedge_packet *packet)
{
    size_t left = events->size - offset;

    return left ? packet_parse_rest(events->trace + offset, left, &events->config, item_bytes,
                                    packet)
                : PTEDGE_END;
}

/* Gives the next packet to a cursor's builder. After an error the cursor is at the fault. */
static inline enum ptedge_status read_packet(const ptedge_events *events, struct cursor *cursor,
                                             struct arrival *arrival)
{
    struct event_builder *builder = &cursor->builder;
    enum ptedge_status status =
        parse_at(events, cursor->offset, &builder->state.item_bytes, &arrival->packet);

    if (status != PTEDGE_OK)
        return status;
    arrival->offset = cursor->offset;
    arrival->next_offset = skip_padding(events, cursor->offset + arrival->packet.size);
    arrival->phase = builder->phase;
    arrival->was_enabled = builder->state.enabled;
    arrival->events.count = 0;
    if (!packet_is_timing(arrival->packet.type))
        status =
            events_add_packet(builder, &arrival->packet, events->config.errata, &arrival->events);
    if (status == PTEDGE_OK)
        cursor->offset = arrival->next_offset;
    return status;
}

/* BDM70: whether the FUP of the PSB+ that has just ended is real. */
static bool header_fup_is_real(const ptedge_events *events)
{
    struct cursor ahead = events->cursor;
    struct arrival arrival;

    while (read_packet(events, &ahead, &arrival) == PTEDGE_OK)
        if (ahead.builder.phase != PHASE_DOUBTED)
            return arrival.events.items[0].has_at;
    return true;
}

/* APL12: whether the FUP that a cursor has just read is real. */
static bool recovery_is_real(const ptedge_events *events, struct cursor *ahead)
{
    struct arrival arrival;

    while (ahead->builder.doubts_recovery && read_packet(events, ahead, &arrival) == PTEDGE_OK)
        if (arrival.events.count && arrival.events.items[0].type == EVENT_RETRACTED)
            return false;
    return true;
}

/* Reads up to the first packet after an OVF that says something of the flow, and returns its event;
 * NULL if there is none. `psb` is set to the offset of a PSB on the way. */
static const struct flow_event *find_recovery(const ptedge_events *events, struct cursor *ahead,
                                              struct arrival *arrival, size_t *psb)
{
    while (ahead->builder.phase != PHASE_IDLE && read_packet(events, ahead, arrival) == PTEDGE_OK) {
        if (arrival->packet.type == PTEDGE_PACKET_PSB && !*psb)
            *psb = arrival->offset;
        if (arrival->events.count && arrival->events.items[0].type != EVENT_PAGING &&
            arrival->events.items[0].type != EVENT_VMCS)
            return &arrival->events.items[0];
    }
    return NULL;
}

/* Says in the overflow's event whether and where the flow goes on. */
static enum ptedge_status add_overflow(ptedge_events *events, const struct arrival *arrival)
{
    struct ptedge_event overflow = {
        .type = PTEDGE_EVENT_OVERFLOW, .offset = arrival->next_offset, .time = events->queue.time};
    struct cursor ahead = events->cursor;
    struct arrival found;
    size_t psb = 0;
    const struct flow_event *next = find_recovery(events, &ahead, &found, &psb);
    enum event_type type = next ? next->type : EVENT_OVERFLOW;
    bool at_once = next && found.phase == PHASE_OVERFLOWED, awaits_fup = false;
    bool may_lack_fup = events->config.errata & PTEDGE_SKD010;

    events->stray_fup = false;
    if (type == EVENT_RECOVERED && at_once) {
        events->stray_fup = !recovery_is_real(events, &ahead);
        awaits_fup = true;
        overflow.has_to = next->has_to && !events->stray_fup;
        overflow.to = overflow.has_to ? next->to : 0;
    } else if (type == EVENT_SYNC && may_lack_fup && next->has_at) {
        overflow.offset = events->skip_end = psb;
        overflow.has_to = true;
        overflow.to = next->at;
    } else if (type == EVENT_RECOVERED || (type == EVENT_TIP && may_lack_fup)) {
        events->skip_end = found.next_offset;
        overflow.offset = type == EVENT_TIP ? found.next_offset : found.offset;
        overflow.has_to = next->has_to;
        overflow.to = next->to;
    } else if (type == EVENT_DISABLED && events->config.errata & (PTEDGE_SKD010 | PTEDGE_APL11)) {
        overflow.offset = events->skip_end = found.next_offset;
    } else if (at_once && (type == EVENT_TNT || type == EVENT_TIP || type == EVENT_DISABLED)) {
        return PTEDGE_ERROR_CONTEXT;
    }
    queue_add_overflow(&events->queue, arrival, overflow, awaits_fup);
    return PTEDGE_OK;
}

static void keep_time(ptedge_events *events, const struct ptedge_packet *packet)
{
    const struct trace_clock *clock = &events->clock;

    /* A packet that the clock cannot use counts as lost, and says nothing against the flow. */
    clock_update(&events->clock, &events->config, packet);
    events->queue.time = (struct ptedge_time){clock->tsc, clock->lost_mtc, clock->lost_cyc,
                                              clock->core_ratio, clock->has_tsc};
}

static enum ptedge_status queue_packet(ptedge_events *events, struct arrival *arrival)
{
    struct event_builder *builder = &events->cursor.builder;
    struct event_queue *queue = &events->queue;
    enum ptedge_packet_type type = arrival->packet.type;

    if (type == PTEDGE_PACKET_PSB || type == PTEDGE_PACKET_PSBEND || type == PTEDGE_PACKET_OVF ||
        type == PTEDGE_PACKET_CBR)
        keep_time(events, &arrival->packet);
    if (type == PTEDGE_PACKET_OVF) {
        if (arrival->phase == PHASE_HEADER) {
            const struct flow_event *sync = &arrival->events.items[0];
            arrival->was_enabled = sync->type == EVENT_SYNC;
            queue_end_header(queue, arrival, false, arrival->was_enabled, sync->at);
        }
        return add_overflow(events, arrival);
    }

    arrival->skipped = arrival->offset < events->skip_end;
    enum ptedge_status status = queue_add(queue, builder, arrival);
    if (arrival->skipped && arrival->next_offset == events->skip_end)
        queue_end_skipping(queue, arrival);
    if (type == PTEDGE_PACKET_PSB && status == PTEDGE_OK) {
        events->sync_offset = arrival->offset;
    } else if (type == PTEDGE_PACKET_PSBEND && arrival->phase == PHASE_HEADER) {
        if (builder->phase == PHASE_DOUBTED)
            events_settle(builder, header_fup_is_real(events));
        queue_end_header(queue, arrival, true, builder->has_fup, builder->fup);
    } else if (builder->doubts_recovery) {
        events_settle(builder, builder->has_fup && !events->stray_fup);
    }
    return status;
}

static void take_packet(ptedge_events *events, struct arrival *arrival)
{
    events->taken = events->queue.ready_count = 0;
    events->status = queue_packet(events, arrival);
    if (events->status != PTEDGE_OK)
        events->cursor.offset = arrival->offset;
}

/* Whether a packet is a TNT or TIP with nothing else to it, as nearly all are. */
static inline bool is_plain_branch(const ptedge_events *events, const struct arrival *arrival)
{
    return arrival->events.count == 1 && arrival->events.items[0].type <= EVENT_TIP &&
           arrival->was_enabled && !events->queue.waiting_count;
}

/* Reads one packet. True if it is a plain branch, which does not go through the queue. */
static inline bool advance(ptedge_events *events, struct arrival *arrival)
{
    events->status = read_packet(events, &events->cursor, arrival);
    if (events->status != PTEDGE_OK)
        return false;
    if (is_plain_branch(events, arrival))
        return true;
    if (packet_is_timing(arrival->packet.type))
        keep_time(events, &arrival->packet);
    else
        take_packet(events, arrival);
    return false;
}

bool event_iterator_next_branch(ptedge_events *events, struct arrival *arrival)
{
    while (events->taken == events->queue.ready_count && events->status == PTEDGE_OK)
        if (advance(events, arrival))
            return true;
    return false;
}

enum ptedge_status ptedge_events_next(ptedge_events *events, struct ptedge_event *event)
{
    struct arrival arrival;

    if (event_iterator_next_branch(events, &arrival)) {
        queue_publish(&events->queue, &arrival.events.items[0], &arrival, event);
        return PTEDGE_OK;
    }
    if (events->taken == events->queue.ready_count)
        return events->status;
    *event = events->queue.ready[events->taken++];
    return PTEDGE_OK;
}

static void restart_at(ptedge_events *events, size_t offset)
{
    events->cursor = (struct cursor){.offset = skip_padding(events, offset)};
    events->status = PTEDGE_OK;
    events->sync_offset = offset;
    events->skip_end = 0;
    events->clock = (struct trace_clock){0};
    events->taken = events->queue.ready_count = events->queue.waiting_count = 0;
    events->queue.time = (struct ptedge_time){0};
    events->queue.mode = PTEDGE_MODE_UNKNOWN;
    events->queue.reports_iflags = events->options & PTEDGE_IFLAGS;
}

void event_iterator_start(ptedge_events *events, const void *trace, size_t size)
{
    events->trace = trace;
    events->size = size;
    restart_at(events, 0);
    events->resting_offset = events->cursor.offset;
    events->forward_from = 0;
    events->backward_from = size;
}

void event_iterator_continue(ptedge_events *events, const void *trace, size_t size)
{
    events->trace = trace;
    events->size = events->backward_from = size;
    events->cursor.offset = events->resting_offset = skip_padding(events, 0);
    events->sync_offset = events->forward_from = events->skip_end = 0;
    if (events->status == PTEDGE_END)
        events->status = PTEDGE_OK;
}

enum segment {
    SEGMENT_INCOMPLETE, /* the trace ends inside its PSB+ */
    SEGMENT_EMPTY,
    SEGMENT_USED, /* or damaged, which reading it will show */
};

/* Looks at the segment that starts at a PSB; `body` is set to the offset after its PSB+. */
static enum segment survey(const ptedge_events *events, size_t psb, size_t *body)
{
    struct ptedge_packet packet;
    uint8_t item_bytes = 0;
    bool in_header = true;

    *body = psb;
    for (size_t offset = psb + PSB_SIZE;; offset += packet.size) {
        enum ptedge_status status = parse_at(events, offset, &item_bytes, &packet);
        if (status == PTEDGE_END)
            return in_header ? SEGMENT_INCOMPLETE : SEGMENT_EMPTY;
        if (status != PTEDGE_OK || packet.type == PTEDGE_PACKET_OVF)
            return SEGMENT_USED;
        if (packet.type == PTEDGE_PACKET_PSB)
            return SEGMENT_EMPTY;
        if (!in_header && packet.type != PTEDGE_PACKET_PAD && !packet_is_timing(packet.type))
            return SEGMENT_USED;
        if (packet.type == PTEDGE_PACKET_PSBEND) {
            in_header = false;
            *body = skip_padding(events, offset + packet.size);
        }
    }
}

static enum ptedge_status find_psb(const ptedge_events *events, enum ptedge_sync how, size_t *psb)
{
    size_t here = events->cursor.offset, body;
    bool at_fault = events->status != PTEDGE_OK && events->status != PTEDGE_END;
    bool resting = here == events->resting_offset;

    if (how == PTEDGE_SYNC_AT)
        return sync_check(events->trace, events->size, *psb);
    if (how == PTEDGE_SYNC_FORWARD) {
        /* A damaged packet may have swallowed the start of a PSB. */
        size_t from = here < PSB_SIZE ? 0 : here - (PSB_SIZE - 1);
        if (resting || from < events->forward_from)
            from = events->forward_from;
        return sync_forward(events->trace, events->size, from, psb);
    }
    if (how != PTEDGE_SYNC_BACKWARD)
        return PTEDGE_ERROR_ARGUMENT;

    /* With nothing read but its PSB+, the iterator is not yet inside a segment. */
    *psb = resting && (!at_fault || events->damaged) ? events->backward_from : here;
    here = resting ? SIZE_MAX : here + at_fault;
    while (sync_backward(events->trace, events->size, *psb, psb) == PTEDGE_OK)
        if (survey(events, *psb, &body) == SEGMENT_USED && body < here)
            return PTEDGE_OK;
    return PTEDGE_END;
}

enum ptedge_status ptedge_events_sync(ptedge_events *events, enum ptedge_sync how, uint64_t offset)
{
    size_t psb = offset, body;
    enum ptedge_status status = find_psb(events, how, &psb);
    struct arrival arrival;

    if (status != PTEDGE_OK)
        return status;
    if (survey(events, psb, &body) == SEGMENT_INCOMPLETE)
        return PTEDGE_END;
    restart_at(events, psb);
    do
        advance(events, &arrival);
    while (events->status == PTEDGE_OK && events->cursor.builder.phase == PHASE_HEADER);
    events->resting_offset = events->cursor.offset;
    events->forward_from = psb + 1;
    events->backward_from = psb;
    events->damaged = events->status != PTEDGE_OK;
    return events->queue.ready_count ? PTEDGE_OK : events->status;
}

ptedge_events *ptedge_events_new(const void *trace, size_t size, const struct ptedge_config *config,
                                 unsigned options)
{
    ptedge_events *events = calloc(1, sizeof *events);

    if (!events)
        return NULL;
    if (config)
        events->config = *config;
    events->options = options;
    event_iterator_start(events, trace, size);
    return events;
}

void ptedge_events_free(ptedge_events *events)
{
    free(events);
}

uint64_t ptedge_events_offset(const ptedge_events *events)
{
    return events->cursor.offset;
}

uint64_t ptedge_events_sync_offset(const ptedge_events *events)
{
    return events->sync_offset;
}
