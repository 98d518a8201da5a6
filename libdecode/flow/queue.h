/* The public events that packets make, held until the packet that completes them.
 *
 * The builder decides which packets belong together and what their addresses are. This adds the
 * payloads and the order, which coverage has no use for. */
#ifndef LIBDECODE_FLOW_QUEUE_H
#define LIBDECODE_FLOW_QUEUE_H

#include "libdecode/flow/events.h"
#include "ptedge/event.h"

#include <string.h>

#define QUEUE_MAX_WAITING 16

/* The packets that an event can wait for. */
enum awaited {
    AWAITS_PSBEND = 1 << 0,
    AWAITS_FUP = 1 << 1,
    AWAITS_TIP = 1 << 2,
    AWAITS_EXSTOP = 1 << 3,
    AWAITS_PWRX = 1 << 4,
    AWAITS_CFE = 1 << 5,
};

struct waiting_event {
    struct ptedge_event event;
    unsigned awaits;
};

/* A packet, and what was made of it. */
struct arrival {
    struct ptedge_packet packet;
    struct event_list events;
    uint64_t offset, next_offset;
    enum event_phase phase; /* the builder's before the packet */
    bool was_enabled;
    bool skipped; /* it lies between an OVF and the place where the flow is taken up again */
};

/* All zero is an empty queue. */
struct event_queue {
    struct waiting_event waiting[QUEUE_MAX_WAITING + 2];
    struct ptedge_event ready[QUEUE_MAX_WAITING + 4];
    unsigned waiting_count, ready_count;
    struct ptedge_time time; /* kept up to date by the owner */
    enum ptedge_mode mode;   /* from the last MODE.Exec, if none was lost since */
    bool interrupts;
    bool reports_iflags;
};

/* The offset that is reported for one of the builder's events that steer the flow. */
static inline uint64_t branch_offset(const struct flow_event *event, const struct arrival *arrival)
{
    bool waits_for_nothing = event->type == EVENT_TNT || event->type == EVENT_DISABLED;

    return waits_for_nothing ? arrival->next_offset : arrival->offset;
}

/* Sets up an event with no address and no payload. It goes field by field, as gcc clears a whole
 * one with a string instruction, which takes longer than decoding the packet did. */
static inline void queue_begin_event(const struct event_queue *queue, enum ptedge_event_type type,
                                     uint64_t offset, struct ptedge_event *event)
{
    event->type = type;
    event->is_status = event->has_at = event->has_to = false;
    event->at = event->to = 0;
    event->offset = offset;
    event->time = queue->time;
    memset(&event->cause, 0, sizeof event->cause);
}

/* The public form of one of the builder's events that steer the flow. */
static inline void queue_publish(const struct event_queue *queue, const struct flow_event *event,
                                 const struct arrival *arrival, struct ptedge_event *published)
{
    /* The first types of both kinds have the same values. */
    queue_begin_event(queue, (enum ptedge_event_type)event->type, branch_offset(event, arrival),
                      published);
    published->has_at = event->has_at;
    published->has_to = event->has_to;
    published->at = event->has_at ? event->at : 0;
    published->to = event->to;
    published->tnt.bits = event->value;
    published->tnt.count = event->count;
}

/* Takes a packet that the builder has taken, other than an OVF. `ready` must be empty. */
enum ptedge_status queue_add(struct event_queue *queue, const struct event_builder *builder,
                             const struct arrival *arrival);

/* Completes the events of a PSB+, after one that says whether tracing is on, if that is known. */
void queue_end_header(struct event_queue *queue, const struct arrival *arrival, bool is_complete,
                      bool has_ip, uint64_t ip);

/* Completes what the skipped packets left waiting, as events that only restate a state. */
void queue_end_skipping(struct event_queue *queue, const struct arrival *arrival);

/* Takes an OVF, whose event is ready at once or waits for the FUP. */
void queue_add_overflow(struct event_queue *queue, const struct arrival *arrival,
                        struct ptedge_event overflow, bool awaits_fup);

#endif
