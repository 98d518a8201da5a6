#include "libdecode/flow/queue.h"

_Static_assert(offsetof(struct ptedge_event, cause) + sizeof(((struct ptedge_event *)0)->cause) ==
                   sizeof(struct ptedge_event),
               "queue_begin_event clears the union through its largest member");
_Static_assert((int)EVENT_TNT == PTEDGE_EVENT_TNT &&
                   (int)EVENT_ASYNC_BRANCH == PTEDGE_EVENT_ASYNC_BRANCH,
               "queue_publish casts these types");

static struct ptedge_event new_event(const struct event_queue *queue, const struct arrival *arrival,
                                     enum ptedge_event_type type)
{
    struct ptedge_event event;

    queue_begin_event(queue, type, arrival->next_offset, &event);
    return event;
}

static struct ptedge_event *add_ready(struct event_queue *queue, struct ptedge_event event)
{
    queue->ready[queue->ready_count] = event;
    return &queue->ready[queue->ready_count++];
}

/* The event is ready at once if it awaits nothing. */
static void add_event(struct event_queue *queue, struct ptedge_event event, unsigned awaits)
{
    if (awaits)
        queue->waiting[queue->waiting_count++] = (struct waiting_event){event, awaits};
    else
        add_ready(queue, event);
}

static struct waiting_event *find_waiting(struct event_queue *queue, unsigned awaits)
{
    for (unsigned i = 0; i < queue->waiting_count; i++)
        if (queue->waiting[i].awaits & awaits)
            return &queue->waiting[i];
    return NULL;
}

/* Removes the oldest event that waits for one of the packets; false if there is none. */
static bool take_waiting(struct event_queue *queue, unsigned awaits, struct ptedge_event *event)
{
    struct waiting_event *found = find_waiting(queue, awaits);

    if (!found)
        return false;
    *event = found->event;
    memmove(found, found + 1,
            (size_t)(&queue->waiting[--queue->waiting_count] - found) * sizeof *found);
    return true;
}

static bool has_place(enum ptedge_event_type type)
{
    return type != PTEDGE_EVENT_CBR && type != PTEDGE_EVENT_MNT && type != PTEDGE_EVENT_RSM &&
           type != PTEDGE_EVENT_SIPI && type != PTEDGE_EVENT_OVERFLOW;
}

/* Completes the events that wait for one of the packets. */
static void release(struct event_queue *queue, const struct arrival *arrival, unsigned awaits,
                    bool has_ip, uint64_t ip)
{
    struct ptedge_event event;

    while (take_waiting(queue, awaits, &event)) {
        event.offset = arrival->offset;
        /* These two happened at their own packet, not at the one they waited for. */
        if (event.type != PTEDGE_EVENT_PWRE && event.type != PTEDGE_EVENT_OVERFLOW)
            event.time = queue->time;
        if (has_ip && has_place(event.type)) {
            event.has_at = true;
            event.at = ip;
        }
        add_ready(queue, event);
    }
}

static enum ptedge_status add_exec_mode(struct event_queue *queue, const struct arrival *arrival,
                                        enum ptedge_mode mode)
{
    struct ptedge_event event = new_event(queue, arrival, PTEDGE_EVENT_EXEC_MODE);
    bool in_header = arrival->phase == PHASE_HEADER, interrupts = arrival->packet.exec.interrupts;
    bool new_mode = mode != queue->mode;
    bool new_flag = queue->reports_iflags && (!queue->mode || interrupts != queue->interrupts);
    unsigned awaits = in_header ? AWAITS_PSBEND : AWAITS_TIP | AWAITS_FUP;

    /* The mode can change unseen while tracing is off. */
    if (in_header && arrival->was_enabled && queue->mode && (new_mode || new_flag))
        return PTEDGE_ERROR_STATUS_UPDATE;
    queue->mode = event.mode = mode;
    queue->interrupts = interrupts;
    event.is_status = in_header || arrival->skipped;
    if (new_mode || in_header)
        add_event(queue, event, awaits);
    event.type = PTEDGE_EVENT_IFLAGS;
    event.value = 0;
    event.interrupts = interrupts;
    if (new_flag || (in_header && queue->reports_iflags))
        add_event(queue, event, awaits);
    return PTEDGE_OK;
}

static void add_tsx(struct event_queue *queue, const struct arrival *arrival)
{
    struct ptedge_event event = new_event(queue, arrival, PTEDGE_EVENT_TSX);

    event.tsx.in_transaction = arrival->packet.tsx.in_transaction;
    event.tsx.aborted = arrival->packet.tsx.aborted;
    event.is_status = arrival->phase == PHASE_HEADER;
    add_event(queue, event,
              event.is_status                            ? AWAITS_PSBEND
              : arrival->was_enabled || arrival->skipped ? AWAITS_FUP
                                                         : 0);
}

static void add_space(struct event_queue *queue, const struct arrival *arrival)
{
    bool paging = arrival->packet.type == PTEDGE_PACKET_PIP;
    bool in_header = arrival->phase == PHASE_HEADER, in_interrupt = arrival->phase == PHASE_ASYNC;
    struct ptedge_event event =
        new_event(queue, arrival, paging ? PTEDGE_EVENT_PAGING : PTEDGE_EVENT_VMCS);
    struct ptedge_event earlier;

    event.is_status = in_header || arrival->skipped;
    if (event.is_status || in_interrupt)
        event.type = paging ? PTEDGE_EVENT_ASYNC_PAGING : PTEDGE_EVENT_ASYNC_VMCS;
    if (paging) {
        event.paging.cr3 = arrival->packet.pip.cr3;
        event.paging.non_root = arrival->packet.pip.non_root;
    } else {
        event.value = arrival->packet.value;
    }
    /* CR3 means something only within its VMCS, so that comes first. */
    for (unsigned i = 0; !paging && in_interrupt && i < queue->waiting_count; i++) {
        if (queue->waiting[i].event.type == PTEDGE_EVENT_ASYNC_PAGING) {
            earlier = queue->waiting[i].event;
            queue->waiting[i].event = event;
            event = earlier;
        }
    }
    add_event(queue, event, in_header ? AWAITS_PSBEND : in_interrupt ? AWAITS_TIP : 0);
}

static void add_value(struct event_queue *queue, const struct arrival *arrival,
                      enum ptedge_event_type type)
{
    struct ptedge_event event = new_event(queue, arrival, type);
    bool in_header = arrival->phase == PHASE_HEADER;

    event.value = arrival->packet.value;
    event.is_status = in_header && type == PTEDGE_EVENT_CBR;
    add_event(queue, event, in_header ? AWAITS_PSBEND : 0);
}

static void add_power(struct event_queue *queue, const struct arrival *arrival)
{
    const struct ptedge_packet *packet = &arrival->packet;
    struct ptedge_event event = new_event(queue, arrival, PTEDGE_EVENT_EXSTOP), mwait;
    unsigned awaits = 0;

    if (packet->type == PTEDGE_PACKET_MWAIT) {
        event.type = PTEDGE_EVENT_MWAIT;
        event.mwait.hints = packet->mwait.hints;
        event.mwait.extensions = packet->mwait.extensions;
        awaits = AWAITS_EXSTOP;
    } else if (packet->type == PTEDGE_PACKET_PWRE) {
        event.type = PTEDGE_EVENT_PWRE;
        event.pwre.state = packet->pwre.state;
        event.pwre.sub_state = packet->pwre.sub_state;
        event.pwre.hardware = packet->pwre.hardware;
        awaits = AWAITS_PWRX;
    } else if (packet->type == PTEDGE_PACKET_PWRX) {
        release(queue, arrival, AWAITS_PWRX, false, 0);
        event.type = PTEDGE_EVENT_PWRX;
        event.pwrx.last = packet->pwrx.last;
        event.pwrx.deepest = packet->pwrx.deepest;
        event.pwrx.interrupt = packet->pwrx.interrupt;
        event.pwrx.store = packet->pwrx.store;
        event.pwrx.autonomous = packet->pwrx.autonomous;
    } else if (packet->exstop.ip) {
        awaits = AWAITS_FUP;
        while (take_waiting(queue, AWAITS_EXSTOP, &mwait))
            add_event(queue, mwait, awaits);
    } else {
        release(queue, arrival, AWAITS_EXSTOP, false, 0);
    }
    add_event(queue, event, awaits);
}

static enum ptedge_status add_trigger(struct event_queue *queue, const struct arrival *arrival)
{
    const struct ptedge_packet *packet = &arrival->packet;
    struct ptedge_event event = new_event(queue, arrival, PTEDGE_EVENT_TRIG);
    uint16_t count = packet->trig.has_count ? packet->trig.count : 0;

    if (packet->trig.ip ? !packet->trig.has_count || count : count && !arrival->was_enabled)
        return PTEDGE_ERROR_PACKET;
    event.trig.vector = packet->trig.vector;
    event.trig.multiple = packet->trig.multiple;
    event.trig.has_count = packet->trig.has_count && !packet->trig.ip;
    event.trig.count = count;
    add_event(queue, event, packet->trig.ip ? AWAITS_FUP : 0);
    return PTEDGE_OK;
}

enum {
    EVD_CR2,
    EVD_EXIT_QUALIFICATION,
    EVD_EXIT_REASON
};

/* An EVD opens the event of the CFE that must follow. */
static enum ptedge_status add_event_data(struct event_queue *queue, const struct arrival *arrival)
{
    uint8_t data = arrival->packet.evd.type;
    enum ptedge_event_type type = data == EVD_CR2 ? PTEDGE_EVENT_INTERRUPT : PTEDGE_EVENT_VMEXIT;
    struct ptedge_event event = new_event(queue, arrival, type);

    if (data > EVD_EXIT_REASON)
        return PTEDGE_OK;
    take_waiting(queue, AWAITS_CFE, &event);
    bool *known = data == EVD_CR2           ? &event.cause.has_cr2
                  : data == EVD_EXIT_REASON ? &event.cause.has_exit_reason
                                            : &event.cause.has_exit_qualification;
    uint64_t *value = data == EVD_CR2           ? &event.cause.cr2
                      : data == EVD_EXIT_REASON ? &event.cause.exit_reason
                                                : &event.cause.exit_qualification;
    if (event.type != type || *known)
        return PTEDGE_ERROR_CONTEXT;
    *known = true;
    *value = arrival->packet.evd.payload;
    add_event(queue, event, AWAITS_CFE);
    return PTEDGE_OK;
}

/* By CFE type. One that interrupts the flow shares the FUP of that interrupt. */
static const struct {
    enum ptedge_event_type type;
    bool has_vector, interrupts;
} causes[] = {
    [1] = {PTEDGE_EVENT_INTERRUPT, true, true}, [2] = {PTEDGE_EVENT_IRET, false, false},
    [3] = {PTEDGE_EVENT_SMI, false, true},      [4] = {PTEDGE_EVENT_RSM, false, true},
    [5] = {PTEDGE_EVENT_SIPI, true, true},      [6] = {PTEDGE_EVENT_INIT, false, true},
    [7] = {PTEDGE_EVENT_VMENTRY, false, false}, [8] = {PTEDGE_EVENT_VMEXIT, false, true},
    [9] = {PTEDGE_EVENT_VMEXIT, true, true},    [10] = {PTEDGE_EVENT_SHUTDOWN, false, false},
    [12] = {PTEDGE_EVENT_UINTR, true, true},    [13] = {PTEDGE_EVENT_UIRET, false, false},
    [14] = {PTEDGE_EVENT_SWINTR, true, true},   [15] = {PTEDGE_EVENT_SYSCALL, false, false},
};

static enum ptedge_status add_cause(struct event_queue *queue, const struct arrival *arrival)
{
    const struct ptedge_packet *packet = &arrival->packet;
    uint8_t index = packet->cfe.type < sizeof causes / sizeof *causes ? packet->cfe.type : 0;
    struct ptedge_event event = new_event(queue, arrival, causes[index].type);

    take_waiting(queue, AWAITS_CFE, &event);
    if (!causes[index].type)
        return PTEDGE_OK;
    if (event.type != causes[index].type)
        return PTEDGE_ERROR_CONTEXT;
    if (packet->cfe.ip && !has_place(event.type))
        return PTEDGE_ERROR_PACKET;
    event.offset = arrival->next_offset;
    event.time = queue->time;
    event.cause.has_vector = causes[index].has_vector;
    event.cause.vector = event.cause.has_vector ? packet->cfe.vector : 0;
    bool has_fup = packet->cfe.ip || (arrival->was_enabled && causes[index].interrupts);
    add_event(queue, event, has_fup ? AWAITS_FUP : 0);
    return PTEDGE_OK;
}

static void add_ptwrite(struct event_queue *queue, const struct arrival *arrival)
{
    struct ptedge_event event = new_event(queue, arrival, PTEDGE_EVENT_PTWRITE);

    event.ptwrite.payload = arrival->packet.ptw.payload;
    event.ptwrite.bytes = arrival->packet.ptw.bytes;
    add_event(queue, event, arrival->packet.ptw.ip ? AWAITS_FUP : 0);
}

/* Adds a TNT, TIP, TIP.PGE or TIP.PGD. */
static enum ptedge_status add_branch(struct event_queue *queue, const struct arrival *arrival)
{
    const struct flow_event *event = &arrival->events.items[arrival->events.count - 1];
    bool leaves = arrival->packet.type == PTEDGE_PACKET_TIP_PGD;

    if (arrival->skipped) {
        release(queue, arrival, AWAITS_TIP, event->has_to && !leaves, event->to);
        return PTEDGE_OK;
    }
    if (!arrival->was_enabled && !leaves && event->type != EVENT_ENABLED)
        return PTEDGE_ERROR_CONTEXT;
    queue_publish(queue, event, arrival, &queue->ready[queue->ready_count++]);
    if (event->type != EVENT_TNT)
        release(queue, arrival, AWAITS_TIP, event->has_to && !leaves, event->to);
    return PTEDGE_OK;
}

static bool belongs_in_header(enum ptedge_packet_type type)
{
    return type == PTEDGE_PACKET_FUP || type == PTEDGE_PACKET_MODE_EXEC ||
           type == PTEDGE_PACKET_MODE_TSX || type == PTEDGE_PACKET_PIP ||
           type == PTEDGE_PACKET_VMCS || type == PTEDGE_PACKET_CBR || type == PTEDGE_PACKET_MNT ||
           type == PTEDGE_PACKET_PSBEND || type == PTEDGE_PACKET_INVALID;
}

/* Packets that tell of a state or an address; the others that are skipped have lost their place. */
static bool survives_skipping(enum ptedge_packet_type type)
{
    return (belongs_in_header(type) && type != PTEDGE_PACKET_CBR && type != PTEDGE_PACKET_MNT) ||
           type == PTEDGE_PACKET_TIP || type == PTEDGE_PACKET_TIP_PGD;
}

enum ptedge_status queue_add(struct event_queue *queue, const struct event_builder *builder,
                             const struct arrival *arrival)
{
    enum ptedge_packet_type type = arrival->packet.type;
    bool in_header = arrival->phase == PHASE_HEADER;

    if (queue->waiting_count > QUEUE_MAX_WAITING - 2)
        return PTEDGE_ERROR_LIMIT;
    if (in_header && !belongs_in_header(type))
        return PTEDGE_ERROR_CONTEXT;
    if (arrival->skipped && !survives_skipping(type))
        return PTEDGE_OK;

    switch (type) {
    case PTEDGE_PACKET_TNT8:
    case PTEDGE_PACKET_TNT64:
    case PTEDGE_PACKET_TIP:
    case PTEDGE_PACKET_TIP_PGE:
    case PTEDGE_PACKET_TIP_PGD:
        return add_branch(queue, arrival);
    case PTEDGE_PACKET_FUP:
        if (builder->phase == PHASE_ASYNC && !builder->has_fup)
            return PTEDGE_ERROR_NO_IP;
        if (!in_header)
            release(queue, arrival, AWAITS_FUP, builder->has_fup, builder->fup);
        break;
    case PTEDGE_PACKET_PSB:
        /* A PSB+ may restate a mode that still waits for its TIP.PGE, but it splits nothing else.
         */
        for (unsigned i = 0; i < queue->waiting_count; i++)
            if (queue->waiting[i].awaits == AWAITS_FUP || queue->waiting[i].awaits == AWAITS_CFE)
                return PTEDGE_ERROR_CONTEXT;
        return arrival->phase == PHASE_ASYNC ? PTEDGE_ERROR_CONTEXT : PTEDGE_OK;
    case PTEDGE_PACKET_MODE_EXEC:
        return add_exec_mode(queue, arrival, builder->next_mode);
    case PTEDGE_PACKET_MODE_TSX:
        add_tsx(queue, arrival);
        break;
    case PTEDGE_PACKET_PIP:
    case PTEDGE_PACKET_VMCS:
        add_space(queue, arrival);
        break;
    case PTEDGE_PACKET_CBR:
        add_value(queue, arrival, PTEDGE_EVENT_CBR);
        break;
    case PTEDGE_PACKET_MNT:
        add_value(queue, arrival, PTEDGE_EVENT_MNT);
        break;
    case PTEDGE_PACKET_STOP:
        add_ready(queue, new_event(queue, arrival, PTEDGE_EVENT_STOP));
        break;
    case PTEDGE_PACKET_MWAIT:
    case PTEDGE_PACKET_PWRE:
    case PTEDGE_PACKET_EXSTOP:
    case PTEDGE_PACKET_PWRX:
        add_power(queue, arrival);
        break;
    case PTEDGE_PACKET_PTW:
        add_ptwrite(queue, arrival);
        break;
    case PTEDGE_PACKET_EVD:
        return add_event_data(queue, arrival);
    case PTEDGE_PACKET_CFE:
        return add_cause(queue, arrival);
    case PTEDGE_PACKET_TRIG:
        return add_trigger(queue, arrival);
    default:
        break;
    }
    return PTEDGE_OK;
}

void queue_end_skipping(struct event_queue *queue, const struct arrival *arrival)
{
    unsigned first = queue->ready_count;

    release(queue, arrival, AWAITS_FUP | AWAITS_TIP, false, 0);
    for (unsigned i = first; i < queue->ready_count; i++)
        queue->ready[i].is_status = true;
}

void queue_end_header(struct event_queue *queue, const struct arrival *arrival, bool is_complete,
                      bool has_ip, uint64_t ip)
{
    if (has_ip || is_complete) {
        struct ptedge_event *event =
            add_ready(queue, new_event(queue, arrival,
                                       has_ip ? PTEDGE_EVENT_ENABLED : PTEDGE_EVENT_DISABLED));
        event->offset = arrival->offset;
        event->is_status = true;
        event->has_to = has_ip;
        event->to = has_ip ? ip : 0;
    }
    release(queue, arrival, AWAITS_PSBEND, has_ip, ip);
}

void queue_add_overflow(struct event_queue *queue, const struct arrival *arrival,
                        struct ptedge_event overflow, bool awaits_fup)
{
    /* While tracing is off an event needs no address, so it can do without its FUP. */
    if (!arrival->was_enabled)
        release(queue, arrival, AWAITS_FUP | AWAITS_EXSTOP | AWAITS_PWRX, false, 0);
    queue->waiting_count = 0;
    queue->mode = PTEDGE_MODE_UNKNOWN;
    add_event(queue, overflow, awaits_fup ? AWAITS_FUP : 0);
}
