/* The event iterator's insides, for the flow iterator that is built on it. */
#ifndef LIBDECODE_FLOW_EVENT_ITERATOR_H
#define LIBDECODE_FLOW_EVENT_ITERATOR_H

#include "libdecode/flow/queue.h"
#include "libdecode/packet/clock.h"

/* A place in the packets. A copy reads ahead. */
struct cursor {
    size_t offset;
    struct event_builder builder;
};

struct ptedge_events {
    const uint8_t *trace;
    size_t size;
    struct ptedge_config config;
    unsigned options;

    struct cursor cursor;
    enum ptedge_status status; /* what follows the events that are ready */
    size_t sync_offset;
    size_t forward_from, backward_from; /* where a search starts until the cursor has moved on */
    size_t resting_offset;              /* the cursor's, right after the last sync */
    bool damaged;                       /* that sync failed */
    size_t skip_end;                    /* after an OVF: where the flow is taken up again */
    bool stray_fup;                     /* the FUP after the last OVF is erratum APL12 */
    struct trace_clock clock;
    unsigned taken; /* of the events that are ready */
    struct event_queue queue;
};

/* Puts an iterator, whose `config` and `options` are set, at the first byte of a trace. */
void event_iterator_start(ptedge_events *events, const void *trace, size_t size);

/* After the end of the bytes, goes on in others that begin where the cursor stands. */
void event_iterator_continue(ptedge_events *events, const void *trace, size_t size);

/* If the next event is a TNT or TIP with nothing else to it, reads its packet and returns true. */
bool event_iterator_next_branch(ptedge_events *events, struct arrival *arrival);

#endif
