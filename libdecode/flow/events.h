/* Packets to events. This layer knows which packets belong together, and nothing of the code. */
#ifndef LIBDECODE_FLOW_EVENTS_H
#define LIBDECODE_FLOW_EVENTS_H

#include "ptedge/instruction.h"
#include "ptedge/packet.h"

enum event_type {
    EVENT_TNT,
    EVENT_TIP,            /* the next indirect branch went `to` */
    EVENT_ENABLED,        /* tracing starts at `to` */
    EVENT_DISABLED,       /* a branch, perhaps `to` a known address, ends tracing */
    EVENT_ASYNC_DISABLED, /* tracing ends before the instruction `at` */
    EVENT_ASYNC_BRANCH,   /* an interrupt before the instruction `at` went `to` */
    EVENT_OVERFLOW,       /* packets were lost */
    EVENT_RECOVERED,      /* after an overflow, the flow goes on at `to` */
    EVENT_RETRACTED,      /* it does not after all: the FUP was erratum APL12 */
    EVENT_SYNC,           /* a PSB+, at `at` if tracing is on */
    EVENT_POSITION,       /* something that does not change the flow happened `at` */
    EVENT_PAGING,         /* CR3 is now `value` */
    EVENT_VMCS,           /* the VMCS is now `value` */
};

struct flow_event {
    enum event_type type;
    enum ptedge_mode mode; /* from the event on */
    bool has_at, has_to;
    bool is_bound; /* paging and VMCS: part of a PSB+ or an interrupt, so bound to no instruction */
    bool is_abort; /* a transaction was aborted `at` */
    uint8_t count; /* of TNT bits, in `value`, the oldest highest */
    uint64_t at, to, value;
};

#define EVENTS_PER_PACKET 4

struct event_list {
    struct flow_event items[EVENTS_PER_PACKET];
    unsigned count;
};

/* All that one packet needs to know of earlier ones, when no event is half made. The memo compares
 * it as bytes, so it has no padding and no stale fields. All zero is the state before any packet.
 */
struct event_state {
    uint64_t last_ip;   /* without the low 16 bits, which no packet keeps */
    uint8_t mode;       /* enum ptedge_mode */
    uint8_t item_bytes; /* for packet_parse */
    bool has_last_ip;
    bool enabled;
    uint8_t unused[4];
};

enum event_phase {
    PHASE_IDLE,
    PHASE_HEADER,     /* inside a PSB+ */
    PHASE_DOUBTED,    /* after a PSB+ whose FUP may be erratum BDM70 */
    PHASE_OVERFLOWED, /* after an OVF */
    PHASE_UNRESOLVED, /* the same, but no FUP came where it should have: perhaps erratum SKD010 */
    PHASE_ASYNC,      /* after a FUP that a TIP or TIP.PGD must follow */
};

struct event_builder {
    struct event_state state;
    enum event_phase phase;
    enum ptedge_mode next_mode; /* from a MODE.Exec that waits for its IP */
    bool fup_is_claimed;        /* the next FUP gives the place of an earlier packet */
    bool aborts;                /* the next FUP is that of a transaction's abort */
    bool doubts_recovery;       /* the FUP after an OVF may still prove to be erratum APL12 */
    bool has_fup;
    uint64_t fup;
};

/* Timing packets say nothing of the flow. */
static inline bool packet_is_timing(enum ptedge_packet_type type)
{
    return type == PTEDGE_PACKET_TSC || type == PTEDGE_PACKET_TMA || type == PTEDGE_PACKET_MTC ||
           type == PTEDGE_PACKET_CYC;
}

/* Of a MODE.Exec. */
static inline enum ptedge_mode packet_mode(const struct ptedge_packet *packet)
{
    return packet->exec.cs_l ? PTEDGE_MODE_64 : packet->exec.cs_d ? PTEDGE_MODE_32 : PTEDGE_MODE_16;
}

/* Whether `state` is all that the builder holds. */
static inline bool events_at_rest(const struct event_builder *builder)
{
    return builder->phase == PHASE_IDLE && !builder->next_mode && !builder->fup_is_claimed &&
           !builder->aborts && !builder->doubts_recovery;
}

/* Lists the events that a packet completes. After an error, which drops the half-made event, the
 * list is still valid and the builder can go on. */
enum ptedge_status events_add_packet(struct event_builder *builder,
                                     const struct ptedge_packet *packet, uint32_t errata,
                                     struct event_list *events);

/* For a caller that has read ahead: ends the doubt about the last FUP, with no event. */
void events_settle(struct event_builder *builder, bool tracing_is_on);

#endif
