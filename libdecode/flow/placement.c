/* Where each event falls among the instructions. */
#include "libdecode/flow/follower.h"

void follower_skip_reported(struct follower *follower)
{
    struct follower_state *now = &follower->now;

    while (now->ahead && now->read < follower->walk.trail.marks.count - now->has_extra_mark) {
        uint16_t count = follower_link(follower, now->read++)->count;
        now->ahead -= count < now->ahead ? count : now->ahead;
    }
}

void follower_report_ahead(struct follower *follower)
{
    struct follower_state *now = &follower->now;
    struct walk *walk = &follower->walk;

    follower_skip_reported(follower);
    if (now->ahead)
        return;
    uint32_t link = graph_link(&walk->graph, LINK_LEAVE, walk->state.block, walk->state.context, 0);
    if (!link || !ARRAY_RESERVE(walk->trail.marks, 1)) {
        walk->graph.out_of_memory = true;
        return;
    }
    walk->trail.marks.items[walk->trail.marks.count++] = mark_of_link(link);
    now->has_extra_mark = true;
    now->bound = 0;
}

/* Whether the current block was reported ahead. A change of context may have left it unentered. */
static bool is_in_reported_block(struct follower *follower)
{
    return follower->now.ahead && walk_enter(&follower->walk) == PTEDGE_OK;
}

void follower_catch_up(struct follower *follower)
{
    if (is_in_reported_block(follower) && !needs_trace(follower_block(follower))) {
        walk_pass(&follower->walk);
        follower_skip_reported(follower);
    }
}

void follower_switch(struct follower *follower)
{
    struct ptedge_space any = {PTEDGE_ANY_SPACE, PTEDGE_ANY_SPACE};
    const struct follower_state *now = &follower->now;
    const struct walk *walk = &follower->walk;
    const struct context *known = &walk->graph.contexts.items[walk->state.context];
    bool has_spaces = image_has_spaces(follower->image);

    /* Nearly every call finds nothing changed, and this saves looking the context up. */
    if (!has_spaces && !known->has_spaces && known->image == follower->image &&
        known->version == image_version(follower->image))
        return;
    walk_switch(&follower->walk, follower->image, has_spaces ? now->space : any,
                now->ahead || now->has_extra_mark);
}

/* Whether an event that follows an instruction can follow the last one of a block. */
static bool can_follow(enum ptedge_event_type type, const struct block *block)
{
    bool is_far = block->kind >= PTEDGE_CLASS_FAR_JUMP;

    switch (type) {
    case PTEDGE_EVENT_PAGING:
        return is_far || block->writes_cr3;
    case PTEDGE_EVENT_VMCS:
        return is_far || block->loads_vmcs;
    case PTEDGE_EVENT_PTWRITE:
        return block->kind == PTEDGE_CLASS_PTWRITE;
    case PTEDGE_EVENT_VMENTRY:
        return block->enters_vm;
    case PTEDGE_EVENT_IRET:
    case PTEDGE_EVENT_UIRET:
        return block->kind == PTEDGE_CLASS_FAR_RETURN;
    default:
        return block->kind == PTEDGE_CLASS_FAR_CALL;
    }
}

/* Places an event with no address after the next instruction that can cause it. One instruction
 * can cause several events, but only one of each type. */
static enum ptedge_status place_after_next(struct follower *follower, enum goal goal)
{
    struct follower_state *now = &follower->now;
    enum ptedge_event_type type = follower->event.type;
    uint64_t bit = UINT64_C(1) << type;

    if (is_in_reported_block(follower) &&
        (now->bound & bit || !can_follow(type, follower_block(follower)))) {
        follower_catch_up(follower);
        if (now->ahead)
            return PTEDGE_ERROR_MISMATCH;
    }
    enum ptedge_status status = walk_advance(&follower->walk, goal);
    if (status != PTEDGE_OK)
        return status;
    if (!can_follow(type, follower_block(follower)))
        return PTEDGE_ERROR_MISMATCH;
    follower_report_ahead(follower);
    now->bound |= bit;
    return PTEDGE_OK;
}

/* Runs a number of instructions that need no trace. */
static enum ptedge_status pass_instructions(struct follower *follower, uint64_t count)
{
    struct walk *walk = &follower->walk;
    struct flow_event stop = {.type = EVENT_POSITION, .has_at = true};

    while (count) {
        enum ptedge_status status = walk_enter(walk);
        if (status != PTEDGE_OK)
            return status;
        if (count < follower_block(follower)->count) {
            status = instruction_ranges_find_instruction(
                &follower->ranges, &walk->graph, walk->state.block, (unsigned)count, &stop.at);
            return status == PTEDGE_OK ? walk_event(walk, &stop) : status;
        }
        if (needs_trace(follower_block(follower)))
            return PTEDGE_ERROR_MISMATCH;
        count -= follower_block(follower)->count;
        walk_pass(walk);
    }
    return PTEDGE_OK;
}

/* Places an event before the instruction at its address, or with none, where the flow is. */
static enum ptedge_status place_before(struct follower *follower)
{
    follower_catch_up(follower);
    if (!follower->event.has_at)
        return PTEDGE_OK;
    return follower->walk.state.bit_count ? PTEDGE_ERROR_MISMATCH
                                          : follower_walk(follower, EVENT_POSITION);
}

/* Places an event after the instruction that caused it. */
static enum ptedge_status place_after(struct follower *follower, enum goal goal)
{
    if (!follower->event.has_at)
        return place_after_next(follower, goal);
    enum ptedge_status status = place_before(follower);
    if (status == PTEDGE_OK)
        status = walk_enter(&follower->walk);
    if (status != PTEDGE_OK)
        return status;
    if (follower_block(follower)->count > 1)
        return pass_instructions(follower, 1);
    follower_report_ahead(follower);
    follower->now.bound |= UINT64_C(1) << follower->event.type;
    return PTEDGE_OK;
}

static enum ptedge_status place_trigger(struct follower *follower)
{
    struct ptedge_event *event = &follower->event;
    const struct follower_state *now = &follower->now;

    if (!event->trig.has_count)
        return follower_is_on(follower) ? place_before(follower) : PTEDGE_OK;
    if (!now->has_anchor || event->trig.count < now->since_anchor)
        return PTEDGE_ERROR_PACKET;
    if (!follower_is_on(follower))
        return PTEDGE_OK;
    follower_catch_up(follower);
    enum ptedge_status status = pass_instructions(follower, event->trig.count - now->since_anchor);
    if (status != PTEDGE_OK)
        return status;
    event->has_at = true;
    event->at = follower->walk.state.ip;
    event->trig.has_count = false;
    event->trig.count = 0;
    return PTEDGE_OK;
}

/* Follows the event with which a PSB+ says whether tracing is on. */
static enum ptedge_status follow_status(struct follower *follower)
{
    const struct ptedge_event *event = &follower->event;
    struct flow_event sync = {.type = EVENT_SYNC,
                              .mode = follower->events.cursor.builder.state.mode,
                              .has_at = event->has_to,
                              .at = event->to};

    if (follower->now.is_placed && follower_is_on(follower) != event->has_to)
        return PTEDGE_ERROR_STATUS_UPDATE;
    follower_catch_up(follower);
    return walk_event(&follower->walk, &sync);
}

/* Where the flow would come back to after the branch that has just ended tracing. */
static uint64_t address_after_exit(const struct follower *follower, uint32_t first_mark)
{
    const struct ptedge_event *event = &follower->event;

    for (uint32_t i = follower->walk.trail.marks.count; i-- > first_mark;) {
        const struct link *link = follower_link(follower, i);
        if (link->kind != LINK_LEAVE)
            continue;
        const struct block *block = &follower->walk.graph.blocks.items[link->from];
        if (!needs_trace(block))
            return event->has_to ? event->to : block_end(block) - block->last_size;
        bool is_call = block->kind == PTEDGE_CLASS_CALL || block->kind == PTEDGE_CLASS_FAR_CALL;
        return is_call ? block_end(block) : 0;
    }
    return event->to;
}

static enum ptedge_status follow_disabled(struct follower *follower)
{
    uint32_t first_mark = follower->walk.trail.marks.count;

    /* Without an address, the write of CR3 that was reported ahead is what ends tracing. */
    if (follower->event.has_to)
        follower_catch_up(follower);
    enum ptedge_status status = follower_walk(follower, EVENT_DISABLED);
    follower->now.resume_address = address_after_exit(follower, first_mark);
    return status;
}

static enum ptedge_status follow_interrupt(struct follower *follower)
{
    struct ptedge_event *event = &follower->event;
    struct flow_event position = {.type = EVENT_POSITION, .has_at = event->has_at, .at = event->at};

    follower_catch_up(follower);
    if (event->type == PTEDGE_EVENT_ASYNC_BRANCH)
        return follower_walk(follower, EVENT_ASYNC_BRANCH);
    enum ptedge_status status = walk_event(&follower->walk, &position);
    if (status != PTEDGE_OK)
        return status;
    if (walk_at_stray_fup(&follower->walk)) {
        event->type = PTEDGE_EVENT_DISABLED;
        event->has_at = false;
        event->at = 0;
        return follow_disabled(follower);
    }
    follower->now.resume_address = event->at;
    return follower_walk(follower, EVENT_ASYNC_DISABLED);
}

static enum ptedge_status follow_overflow(struct follower *follower)
{
    follower->now.ahead = 0;
    follower->now.resume_address = 0;
    follower_walk(follower, EVENT_OVERFLOW);
    return follower_walk(follower, EVENT_RECOVERED);
}

static enum ptedge_status follow_while_on(struct follower *follower)
{
    const struct ptedge_event *event = &follower->event;

    switch (event->type) {
    case PTEDGE_EVENT_ENABLED:
    case PTEDGE_EVENT_STOP:
        return PTEDGE_ERROR_CONTEXT;
    case PTEDGE_EVENT_DISABLED:
        return follow_disabled(follower);
    case PTEDGE_EVENT_ASYNC_DISABLED:
    case PTEDGE_EVENT_ASYNC_BRANCH:
        return follow_interrupt(follower);
    case PTEDGE_EVENT_PAGING:
        return place_after(follower, GOAL_PAGING);
    case PTEDGE_EVENT_VMCS:
        return place_after(follower, GOAL_VMCS);
    case PTEDGE_EVENT_PTWRITE:
        return place_after(follower, GOAL_PTWRITE);
    case PTEDGE_EVENT_IRET:
    case PTEDGE_EVENT_VMENTRY:
    case PTEDGE_EVENT_UIRET:
        return place_after(follower, GOAL_BRANCH);
    case PTEDGE_EVENT_SWINTR:
    case PTEDGE_EVENT_SYSCALL:
        return event->has_at ? place_before(follower) : place_after_next(follower, GOAL_BRANCH);
    default:
        return place_before(follower);
    }
}

static enum ptedge_status follow_while_off(struct follower *follower)
{
    struct ptedge_event *event = &follower->event;

    switch (event->type) {
    case PTEDGE_EVENT_ENABLED:
        event->resumed = event->to == follower->now.resume_address;
        return event->has_to ? follower_walk(follower, EVENT_ENABLED) : PTEDGE_ERROR_NO_IP;
    case PTEDGE_EVENT_DISABLED:
    case PTEDGE_EVENT_ASYNC_DISABLED:
    case PTEDGE_EVENT_ASYNC_BRANCH:
        return PTEDGE_ERROR_CONTEXT;
    default:
        return PTEDGE_OK;
    }
}

/* A trigger counts instructions from the last event that gave an address. */
static void move_anchor(struct follower *follower)
{
    const struct ptedge_event *event = &follower->event;
    struct follower_state *now = &follower->now;

    if (event->type == PTEDGE_EVENT_DISABLED || event->type == PTEDGE_EVENT_ASYNC_DISABLED) {
        now->has_anchor = false;
    } else if (event->type == PTEDGE_EVENT_OVERFLOW || event->has_to ||
               (event->has_at && event->type != PTEDGE_EVENT_MWAIT)) {
        now->has_anchor = event->has_to || event->has_at;
        now->since_anchor = 0;
    } else {
        follower_skip_reported(follower);
        for (uint32_t i = now->read; i < follower->walk.trail.marks.count; i++)
            now->since_anchor += follower_link(follower, i)->count;
    }
}

enum ptedge_status follower_place_event(struct follower *follower)
{
    const struct ptedge_event *event = &follower->event;
    bool is_switch = event->type == PTEDGE_EVENT_ENABLED || event->type == PTEDGE_EVENT_DISABLED;
    enum ptedge_status status;

    if (is_switch && event->is_status)
        status = follow_status(follower);
    else if (event->type == PTEDGE_EVENT_OVERFLOW)
        status = follow_overflow(follower);
    else if (event->type == PTEDGE_EVENT_TRIG)
        status = place_trigger(follower);
    else
        status = follower_is_on(follower) ? follow_while_on(follower) : follow_while_off(follower);
    if (status != PTEDGE_OK)
        return status;
    /* The walk has left the block that was reported ahead, so whatever it meets next is new. */
    if (event->type == PTEDGE_EVENT_ASYNC_BRANCH || !follower_is_on(follower)) {
        follower_skip_reported(follower);
        follower->now.ahead = 0;
    }
    follower->now.is_placed |= is_switch || event->type == PTEDGE_EVENT_OVERFLOW;
    move_anchor(follower);
    return PTEDGE_OK;
}
