#include "libdecode/flow/events.h"

#include "libdecode/packet/parse.h"

static struct flow_event *emit(const struct event_builder *builder, struct event_list *events,
                               enum event_type type)
{
    struct flow_event *event = &events->items[events->count++];

    *event = (struct flow_event){.type = type, .mode = builder->state.mode};
    return event;
}

/* False if the packet has no address, or only part of one whose rest we never saw. */
static bool take_ip(struct event_state *state, const struct ptedge_packet *packet, uint64_t *ip)
{
    enum ptedge_ip_form form = packet->ip.form;

    *ip = 0;
    state->has_last_ip |= form == PTEDGE_IP_SIGNED_48 || form == PTEDGE_IP_FULL;
    if (form == PTEDGE_IP_SUPPRESSED || !state->has_last_ip)
        return false;
    *ip = packet_expand_ip(packet, state->last_ip);
    state->last_ip = *ip & ~UINT64_C(0xffff);
    return true;
}

static void enter_next_mode(struct event_builder *builder)
{
    if (builder->next_mode)
        builder->state.mode = (uint8_t)builder->next_mode;
    builder->next_mode = PTEDGE_MODE_UNKNOWN;
}

static void restart(struct event_builder *builder, enum event_phase phase)
{
    enter_next_mode(builder);
    builder->phase = phase;
    builder->fup_is_claimed = builder->aborts = builder->has_fup = false;
    builder->state.last_ip = 0;
}

/* APL12: the FUP after an OVF was stray if the next packet that tells shows tracing to be off. */
static void judge_recovery(struct event_builder *builder, bool tracing_is_on,
                           struct event_list *events)
{
    if (builder->doubts_recovery && !tracing_is_on) {
        emit(builder, events, EVENT_RETRACTED);
        builder->state.enabled = false;
    }
    builder->doubts_recovery = false;
}

static void emit_sync(struct event_builder *builder, struct event_list *events)
{
    judge_recovery(builder, builder->has_fup, events);
    struct flow_event *event = emit(builder, events, EVENT_SYNC);

    event->has_at = builder->state.enabled = builder->has_fup;
    event->at = builder->fup;
    builder->phase = PHASE_IDLE;
}

static void end_header(struct event_builder *builder, uint32_t errata, struct event_list *events)
{
    enter_next_mode(builder);
    if (builder->has_fup && !builder->state.enabled && errata & PTEDGE_BDM70)
        builder->phase = PHASE_DOUBTED;
    else
        emit_sync(builder, events);
}

static void emit_recovered(struct event_builder *builder, struct event_list *events)
{
    enter_next_mode(builder);
    struct flow_event *event = emit(builder, events, EVENT_RECOVERED);
    event->has_to = builder->state.enabled = builder->has_fup;
    event->to = builder->fup;
}

static enum ptedge_status add_fup(struct event_builder *builder, const struct ptedge_packet *packet,
                                  uint32_t errata, struct event_list *events)
{
    enum event_phase phase = builder->phase;
    bool claimed = builder->fup_is_claimed || builder->next_mode;

    builder->has_fup = take_ip(&builder->state, packet, &builder->fup);
    if (phase == PHASE_HEADER)
        return PTEDGE_OK;
    if (phase == PHASE_OVERFLOWED) {
        emit_recovered(builder, events);
        builder->doubts_recovery = errata & PTEDGE_APL12;
        claimed = true;
    } else if (phase == PHASE_UNRESOLVED) {
        emit_recovered(builder, events);
    } else if (claimed) {
        enter_next_mode(builder);
        struct flow_event *event = emit(builder, events, EVENT_POSITION);
        event->has_at = builder->has_fup;
        event->at = builder->fup;
    }
    builder->phase = claimed ? PHASE_IDLE : PHASE_ASYNC;
    builder->fup_is_claimed = false;
    return phase == PHASE_ASYNC && !claimed ? PTEDGE_ERROR_CONTEXT : PTEDGE_OK;
}

/* Adds a TIP, TIP.PGE or TIP.PGD, which is the second type of event after a FUP. */
static enum ptedge_status add_tip(struct event_builder *builder, const struct ptedge_packet *packet,
                                  enum event_type alone, enum event_type after_fup,
                                  struct event_list *events)
{
    enum event_phase phase = builder->phase;

    enter_next_mode(builder);
    struct flow_event *event = emit(builder, events, phase == PHASE_ASYNC ? after_fup : alone);
    event->has_to = take_ip(&builder->state, packet, &event->to);
    event->has_at = phase == PHASE_ASYNC && builder->has_fup;
    event->at = builder->fup;
    event->is_abort = builder->aborts;
    builder->state.enabled = packet->type != PTEDGE_PACKET_TIP_PGD;
    builder->phase = PHASE_IDLE;
    builder->fup_is_claimed = builder->aborts = false;
    return phase == PHASE_HEADER ? PTEDGE_ERROR_CONTEXT : PTEDGE_OK;
}

static enum ptedge_status add_tnt(struct event_builder *builder, const struct ptedge_packet *packet,
                                  struct event_list *events)
{
    bool misplaced = builder->phase == PHASE_HEADER || builder->phase == PHASE_ASYNC;
    struct flow_event *event = emit(builder, events, EVENT_TNT);

    event->value = packet->tnt.bits;
    event->count = packet->tnt.count;
    builder->phase = PHASE_IDLE;
    return misplaced ? PTEDGE_ERROR_CONTEXT : PTEDGE_OK;
}

static void add_space(struct event_builder *builder, enum event_type type, uint64_t value,
                      struct event_list *events)
{
    struct flow_event *event = emit(builder, events, type);

    event->value = value;
    event->is_bound = builder->phase != PHASE_IDLE;
    event->has_at = builder->phase == PHASE_ASYNC && builder->has_fup;
    event->at = builder->fup;
    event->is_abort = builder->aborts;
}

static bool moves_the_flow(enum ptedge_packet_type type)
{
    return type == PTEDGE_PACKET_TNT8 || type == PTEDGE_PACKET_TNT64 || type == PTEDGE_PACKET_TIP ||
           type == PTEDGE_PACKET_TIP_PGE || type == PTEDGE_PACKET_TIP_PGD ||
           type == PTEDGE_PACKET_FUP || type == PTEDGE_PACKET_PSB || type == PTEDGE_PACKET_OVF;
}

static bool claims_fup(const struct ptedge_packet *packet)
{
    switch (packet->type) {
    case PTEDGE_PACKET_EXSTOP:
        return packet->exstop.ip;
    case PTEDGE_PACKET_BEP:
        return packet->bep.ip;
    case PTEDGE_PACKET_PTW:
        return packet->ptw.ip;
    case PTEDGE_PACKET_CFE:
        return packet->cfe.ip;
    case PTEDGE_PACKET_TRIG:
        return packet->trig.ip;
    default:
        return false;
    }
}

/* A FUP follows only while tracing is on, and an abort's is that of an interrupt. */
static void add_tsx(struct event_builder *builder, const struct ptedge_packet *packet)
{
    bool may_be_on = builder->state.enabled || builder->phase == PHASE_DOUBTED ||
                     builder->phase == PHASE_UNRESOLVED;

    if (builder->phase == PHASE_HEADER || !may_be_on)
        return;
    builder->aborts = packet->tsx.aborted;
    builder->fup_is_claimed |= !packet->tsx.aborted;
}

static bool may_precede_recovery(enum ptedge_packet_type type)
{
    return type == PTEDGE_PACKET_PAD || type == PTEDGE_PACKET_TSC || type == PTEDGE_PACKET_TMA ||
           type == PTEDGE_PACKET_MTC || type == PTEDGE_PACKET_CYC || type == PTEDGE_PACKET_CBR ||
           type == PTEDGE_PACKET_MNT || type == PTEDGE_PACKET_INVALID;
}

/* An OVF is followed by a FUP at once, or else tracing is off. Under SKD010 it may be on all the
 * same, until a packet comes that would also appear while it is off, with a FUP of its own. */
static void await_recovery(struct event_builder *builder, const struct ptedge_packet *packet,
                           uint32_t errata)
{
    if (moves_the_flow(packet->type) || may_precede_recovery(packet->type))
        return;
    bool hopeless = claims_fup(packet) || packet->type == PTEDGE_PACKET_MWAIT ||
                    packet->type == PTEDGE_PACKET_STOP;
    builder->phase = errata & PTEDGE_SKD010 && !hopeless ? PHASE_UNRESOLVED : PHASE_IDLE;
}

/* Lets a packet decide what earlier ones left open. */
static void resolve_doubts(struct event_builder *builder, const struct ptedge_packet *packet,
                           uint32_t errata, struct event_list *events)
{
    enum ptedge_packet_type type = packet->type;

    if (builder->phase == PHASE_DOUBTED && moves_the_flow(type)) {
        builder->has_fup = type != PTEDGE_PACKET_TIP_PGE;
        emit_sync(builder, events);
    } else if (builder->phase == PHASE_OVERFLOWED || builder->phase == PHASE_UNRESOLVED) {
        await_recovery(builder, packet, errata);
    }
    if (type == PTEDGE_PACKET_TIP_PGE || type == PTEDGE_PACKET_STOP)
        judge_recovery(builder, false, events);
    else if (moves_the_flow(type) && type != PTEDGE_PACKET_FUP && type != PTEDGE_PACKET_PSB)
        judge_recovery(builder, true, events);
}

void events_settle(struct event_builder *builder, bool tracing_is_on)
{
    builder->state.enabled = builder->has_fup = tracing_is_on;
    builder->doubts_recovery = false;
    builder->phase = PHASE_IDLE;
}

enum ptedge_status events_add_packet(struct event_builder *builder,
                                     const struct ptedge_packet *packet, uint32_t errata,
                                     struct event_list *events)
{
    events->count = 0;
    if (builder->phase != PHASE_IDLE || builder->doubts_recovery)
        resolve_doubts(builder, packet, errata, events);

    switch (packet->type) {
    case PTEDGE_PACKET_TNT8:
    case PTEDGE_PACKET_TNT64:
        return add_tnt(builder, packet, events);
    case PTEDGE_PACKET_TIP:
        return add_tip(builder, packet, EVENT_TIP, EVENT_ASYNC_BRANCH, events);
    case PTEDGE_PACKET_TIP_PGE:
        return add_tip(builder, packet, EVENT_ENABLED, EVENT_ENABLED, events);
    case PTEDGE_PACKET_TIP_PGD:
        return add_tip(builder, packet, EVENT_DISABLED, EVENT_ASYNC_DISABLED, events);
    case PTEDGE_PACKET_FUP:
        return add_fup(builder, packet, errata, events);
    case PTEDGE_PACKET_PSB:
        restart(builder, PHASE_HEADER);
        builder->state.has_last_ip = true;
        break;
    case PTEDGE_PACKET_PSBEND:
        if (builder->phase == PHASE_HEADER)
            end_header(builder, errata, events);
        break;
    case PTEDGE_PACKET_OVF:
        if (builder->phase == PHASE_HEADER && builder->has_fup)
            emit_sync(builder, events);
        restart(builder, PHASE_OVERFLOWED);
        builder->state.enabled = false;
        emit(builder, events, EVENT_OVERFLOW);
        break;
    case PTEDGE_PACKET_MODE_EXEC:
        builder->next_mode = packet_mode(packet);
        break;
    case PTEDGE_PACKET_MODE_TSX:
        add_tsx(builder, packet);
        break;
    case PTEDGE_PACKET_PIP:
        add_space(builder, EVENT_PAGING, packet->pip.cr3, events);
        break;
    case PTEDGE_PACKET_VMCS:
        add_space(builder, EVENT_VMCS, packet->value, events);
        break;
    default:
        builder->fup_is_claimed |= claims_fup(packet);
        break;
    }
    return PTEDGE_OK;
}
