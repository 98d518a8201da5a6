#include "libdecode/flow/follower.h"

/* Marks are kept up to this many, as a PSB saves working out the return stack from them. */
#define TRAIL_LENGTH 32768
/* The walk needs a block cache even when the budget allows none. */
#define MIN_CACHE_BYTES ((size_t)64 << 10)

static void drop_caches(struct follower *follower)
{
    graph_free(&follower->walk.graph);
    instruction_ranges_free(&follower->ranges);
}

void follower_restart(struct follower *follower)
{
    struct walk *walk = &follower->walk;

    /* Links without ranges are left only by a failure that the caches cannot outlive. */
    if (walk->graph.out_of_memory || follower->ranges.by_link.count != walk->graph.links.count)
        drop_caches(follower);
    follower->now = (struct follower_state){.space = {PTEDGE_ANY_SPACE, PTEDGE_ANY_SPACE},
                                            .offset = follower->events.cursor.offset};
    follower->event = (struct ptedge_event){0};
    follower->image_may_differ = true;
    walk->trail.marks.count = 0;
    if (!walk_begin(walk, follower->image))
        follower->now.status = PTEDGE_ERROR_MEMORY;
}

/* Arrays grow by doubling, so the caches are dropped at half the budget. The trail must be empty.
 */
static void keep_budget(struct follower *follower)
{
    struct walk *walk = &follower->walk;
    size_t bytes = graph_bytes(&walk->graph) + instruction_ranges_bytes(&follower->ranges);

    if (bytes <= follower->cache_size / 2 || bytes <= MIN_CACHE_BYTES || follower->now.ahead)
        return;
    const struct context *contexts = walk->graph.contexts.items;
    struct context context = contexts[walk->state.context];
    /* An error is reported at the current block, so it must outlive the caches. */
    struct context of_block =
        walk->state.block ? contexts[follower_block(follower)->context] : (struct context){0};
    drop_caches(follower);
    walk->state.block = 0;
    walk->state.context = graph_context(&walk->graph, context.image, context.space, context.mode);
    if (of_block.image && of_block.version == image_version(of_block.image)) {
        uint32_t id = graph_context(&walk->graph, of_block.image, of_block.space, of_block.mode);
        walk->state.block = id ? graph_block(&walk->graph, id, walk->state.ip) : 0;
    }
}

static void shorten_trail(struct follower *follower)
{
    struct walk *walk = &follower->walk;
    struct follower_state *now = &follower->now;

    if (!walk->state.no_return_compression)
        trail_returns(&walk->trail, &walk->graph);
    walk->trail.marks.count = walk->trail.replayed = now->read = now->end = 0;
    if (now->cache_grew)
        keep_budget(follower);
    now->cache_grew = false;
}

/* Takes in what an event changes, now that the instructions before it have been reported. */
static void apply_event(struct follower *follower)
{
    const struct ptedge_event *event = &follower->event;
    struct follower_state *now = &follower->now;

    if (event->type == PTEDGE_EVENT_PAGING || event->type == PTEDGE_EVENT_ASYNC_PAGING)
        now->space.cr3 = event->paging.cr3;
    else if (event->type == PTEDGE_EVENT_VMCS || event->type == PTEDGE_EVENT_ASYNC_VMCS)
        now->space.vmcs = event->value;
    else if (event->type == PTEDGE_EVENT_TSX)
        now->speculative = event->tsx.in_transaction;
    else if (event->type == PTEDGE_EVENT_OVERFLOW)
        now->speculative = false;
    follower->image_may_differ = true;
}

void follower_report_event(struct follower *follower, struct ptedge_event *event)
{
    follower->now.reports_event = false;
    follower->now.offset = follower->event.offset;
    apply_event(follower);
    *event = follower->event;
}

static void hold(struct follower *follower)
{
    follower->held = follower->event;
    follower->now.holds_event = true;
}

static inline enum ptedge_status fetch_event(struct follower *follower)
{
    /* The bits that a tick holds back also wait for a deferred TIP. */
    if (!follower->now.holds_event || follower->walk.state.bit_count)
        return ptedge_events_next(&follower->events, &follower->event);
    follower->now.holds_event = false;
    follower->event = follower->held;
    return PTEDGE_OK;
}

static void report_tick(struct follower *follower, const struct ptedge_event *cause,
                        uint64_t address)
{
    follower->event = (struct ptedge_event){.type = PTEDGE_EVENT_TICK,
                                            .has_at = true,
                                            .at = address,
                                            .offset = cause->offset,
                                            .time = cause->time};
    follower->now.reports_event = true;
    follower->now.tick_due = false;
}

/* The block that ran last in this turn; NULL if none did. */
static const struct block *last_executed(const struct follower *follower)
{
    uint32_t count = follower->walk.trail.marks.count;

    if (count <= follower->now.read || !follower_link(follower, count - 1)->count)
        return NULL;
    return &follower->walk.graph.blocks.items[follower_link(follower, count - 1)->from];
}

/* A TIP's new time is reported after its branch. That of a TNT comes after the first conditional
 * branch or return that is reported once the TNT is next, so its other bits are held back. */
static enum ptedge_status follow_branch_with_ticks(struct follower *follower, bool after_outcome)
{
    struct follower_state *now = &follower->now;
    struct ptedge_event *event = &follower->event;
    bool is_tnt = event->type == PTEDGE_EVENT_TNT, is_deferred = follower->walk.state.bit_count;
    bool is_later = !is_deferred && event->time.tsc != now->last_tsc;

    if (!is_deferred)
        now->last_tsc = event->time.tsc;
    if (is_tnt && is_later && event->time.has_tsc && event->tnt.count) {
        hold(follower);
        event->tnt.count = !after_outcome;
        follower->held.tnt.count -= event->tnt.count;
        event->tnt.bits >>= follower->held.tnt.count;
        now->tick_due = true;
    }
    enum ptedge_status status = follower_walk(follower, is_tnt ? EVENT_TNT : EVENT_TIP);
    const struct block *block = last_executed(follower);
    if (status != PTEDGE_OK || follower->walk.state.bit_count)
        return status;
    if (now->tick_due)
        report_tick(follower, &follower->held, follower->walk.state.ip);
    else if (!is_tnt && is_later && block)
        report_tick(follower, event, block_end(block) - block->last_size);
    else
        now->after_outcome = block && (block->kind == PTEDGE_CLASS_CONDITIONAL ||
                                       block->kind == PTEDGE_CLASS_RETURN);
    return PTEDGE_OK;
}

static inline enum ptedge_status follow_event(struct follower *follower)
{
    struct follower_state *now = &follower->now;
    enum ptedge_event_type type = follower->event.type;
    bool after_outcome = now->after_outcome;

    now->after_outcome = false;
    if (type > PTEDGE_EVENT_TIP) {
        enum ptedge_status status = follower_place_event(follower);
        now->last_tsc = follower->event.time.tsc;
        now->reports_event = status == PTEDGE_OK;
        return status;
    }
    if (!follower_is_on(follower))
        return PTEDGE_ERROR_NOT_ENABLED;
    now->has_anchor = true;
    now->since_anchor = 0;
    if (follower->events.options & PTEDGE_TICKS)
        return follow_branch_with_ticks(follower, after_outcome);
    return follower_walk(follower, type == PTEDGE_EVENT_TNT ? EVENT_TNT : EVENT_TIP);
}

/* The flow is reported up to and including a branch that the trace does not fit. */
static void fail(struct follower *follower, enum ptedge_status status)
{
    struct follower_state *now = &follower->now;
    const struct walk_state *state = &follower->walk.state;
    bool at_branch = status == PTEDGE_ERROR_MISMATCH || status == PTEDGE_ERROR_BAD_RETURN ||
                     status == PTEDGE_ERROR_RETURN_STACK;

    now->fault_address = state->ip;
    if (at_branch && state->block && follower_block(follower)->count) {
        const struct block *block = follower_block(follower);
        now->fault_address = block_end(block) - block->last_size;
        /* The walk took a return's bit for a sign of a deferred TIP, and none came. */
        if (block->kind == PTEDGE_CLASS_RETURN && state->bit_count && !(state->bits >> 63) &&
            !follower->walk.config->no_return_compression)
            status = PTEDGE_ERROR_BAD_RETURN;
        follower_report_ahead(follower);
    }
    now->status = status;
}

/* Blocks that lead up to a deferred TIP are reported with it. */
static void hold_back_unfinished(struct follower *follower)
{
    struct follower_state *now = &follower->now;

    for (; now->end > now->read; now->end--) {
        enum link_kind kind = follower_link(follower, now->end - 1)->kind;
        if (kind != LINK_DIRECT && kind != LINK_FALL && kind != LINK_START)
            break;
    }
}

static inline void finish_turn(struct follower *follower)
{
    struct follower_state *now = &follower->now;
    const struct walk *walk = &follower->walk;
    enum ptedge_status status = PTEDGE_OK;

    if (now->ahead)
        follower_skip_reported(follower);
    now->end = walk->trail.marks.count;
    if (now->has_extra_mark)
        now->ahead = follower_link(follower, now->end - 1)->count;
    else if (walk->state.bit_count && now->status == PTEDGE_OK)
        hold_back_unfinished(follower);
    if (follower->ranges.by_link.count != walk->graph.links.count) {
        status =
            instruction_ranges_update(&follower->ranges, &walk->graph, follower->events.options);
        now->cache_grew = true;
    }
    if (status != PTEDGE_OK || walk->graph.out_of_memory) {
        now->status = walk->graph.out_of_memory ? PTEDGE_ERROR_MEMORY : status;
        now->fault_address = walk->state.ip;
        now->end = now->read;
        now->reports_event = false;
        now->is_broken = true;
    }
}

static inline void begin_turn(struct follower *follower)
{
    struct follower_state *now = &follower->now;
    struct trail *trail = &follower->walk.trail;

    if (now->has_extra_mark) {
        now->read = now->end = --trail->marks.count;
        now->has_extra_mark = false;
    }
    if (now->read == trail->marks.count &&
        (now->read >= TRAIL_LENGTH || now->read == trail->replayed || now->cache_grew))
        shorten_trail(follower);
    if ((follower->image_may_differ || follower->image_version != image_version(follower->image)) &&
        !follower->walk.graph.out_of_memory) {
        follower_switch(follower);
        follower->image_version = image_version(follower->image);
        follower->image_may_differ = false;
    }
}

/* Puts a DISABLED event before the current one. */
static void report_disabled(struct follower *follower)
{
    follower->event = (struct ptedge_event){.type = PTEDGE_EVENT_DISABLED,
                                            .offset = follower->event.offset,
                                            .time = follower->event.time};
    follower->now.reports_event = true;
}

static void start_at(struct follower *follower, uint64_t address)
{
    struct flow_event start = {.type = EVENT_RECOVERED,
                               .mode = follower->events.cursor.builder.state.mode,
                               .has_to = true,
                               .to = address};

    walk_event(&follower->walk, &start);
}

/* Whether or not a TIP was deferred, the flow went there, so missing code is still reported. */
static void note_missing_code(struct follower *follower, uint64_t address)
{
    struct image_code code;

    follower->now.met_missing_code =
        !image_find(follower->image, follower->now.space, address, &code);
    follower->now.fault_address = address;
}

/* Takes the position from the current event if it gives one, or says that tracing is off. */
static bool find_position(struct follower *follower)
{
    const struct ptedge_event *event = &follower->event;
    enum ptedge_event_type type = event->type;
    bool is_on = follower->events.cursor.builder.state.enabled;

    /* A PTW is written after all the TIPs that were deferred before it. */
    if (type == PTEDGE_EVENT_TNT || type == PTEDGE_EVENT_PTWRITE)
        follower->now.dropped_bits = type == PTEDGE_EVENT_TNT;
    bool may_be_past = follower->now.dropped_bits && !follower->events.config.no_deferred_tips;

    if (type == PTEDGE_EVENT_TIP && event->has_to && may_be_past) {
        note_missing_code(follower, event->to);
        return false;
    }
    if (type == PTEDGE_EVENT_TIP && event->has_to) {
        start_at(follower, event->to);
        follower->now.has_anchor = true;
    } else if (type == PTEDGE_EVENT_DISABLED && !event->is_status) {
        report_disabled(follower);
    } else if (type == PTEDGE_EVENT_OVERFLOW ||
               (type == PTEDGE_EVENT_ENABLED && event->is_status)) {
        hold(follower);
    } else if (event->has_at && (is_on || type == PTEDGE_EVENT_ASYNC_DISABLED)) {
        hold(follower);
        start_at(follower, event->at);
    } else if ((type == PTEDGE_EVENT_ENABLED && event->has_to) || !is_on) {
        hold(follower);
        report_disabled(follower);
    } else {
        return false;
    }
    return true;
}

/* Skips events up to one that gives the position. A PTWRITE's payload is too valuable to skip. */
static void seek_position(struct follower *follower)
{
    struct follower_state *now = &follower->now;

    do {
        now->status = now->event_failed ? PTEDGE_OK : fetch_event(follower);
        now->event_failed = false;
        if (now->status != PTEDGE_OK) {
            now->later_offset = follower->events.cursor.offset;
            return;
        }
        now->offset = now->later_offset = follower->event.offset;
        now->event_failed = now->met_missing_code && follower->event.type <= PTEDGE_EVENT_TIP;
        now->met_missing_code = false;
        if (now->event_failed) {
            now->status = PTEDGE_ERROR_NO_CODE;
            return;
        }
        now->is_lost = !find_position(follower);
        now->resynced_at_event = now->holds_event;
        if (now->is_lost) {
            apply_event(follower);
            follower_switch(follower);
            now->reports_event = follower->event.type == PTEDGE_EVENT_PTWRITE;
        }
    } while (now->is_lost && !now->reports_event && !now->met_missing_code);
}

/* Whether that holds for a TNT or TIP that comes next. */
static inline bool needs_only_the_walk(const struct follower *follower)
{
    return follower_is_on(follower) && !follower->now.holds_event &&
           !(follower->events.options & PTEDGE_TICKS);
}

/* As fetch_event and follow_event, less the detour through the public event. */
static inline enum ptedge_status follow_plain_branch(struct follower *follower,
                                                     const struct arrival *arrival)
{
    const struct flow_event *event = &arrival->events.items[0];
    struct follower_state *now = &follower->now;

    now->has_anchor = true;
    now->since_anchor = 0;
    now->later_offset = follower->event.offset = branch_offset(event, arrival);
    follower->event.time = follower->events.queue.time;
    enum ptedge_status status = walk_event(&follower->walk, event);
    now->event_failed = status != PTEDGE_OK;
    if (now->event_failed || follower->walk.state.bit_count)
        queue_publish(&follower->events.queue, event, arrival, &follower->event);
    return status;
}

static inline void follow_next(struct follower *follower)
{
    struct follower_state *now = &follower->now;
    bool is_deferred = follower->walk.state.bit_count;
    uint64_t earlier_offset = follower->event.offset;
    enum ptedge_status status;
    struct arrival arrival;

    if (needs_only_the_walk(follower) && event_iterator_next_branch(&follower->events, &arrival)) {
        status = follow_plain_branch(follower, &arrival);
    } else if ((status = fetch_event(follower)) == PTEDGE_OK) {
        now->later_offset = follower->event.offset;
        status = follow_event(follower);
        now->event_failed = status != PTEDGE_OK && !now->resynced_at_event;
        now->resynced_at_event = false;
    } else {
        now->later_offset = follower->events.cursor.offset;
        status = is_deferred ? PTEDGE_ERROR_MISMATCH : status;
    }
    now->offset = is_deferred ? earlier_offset : now->later_offset;
    if (status == PTEDGE_OK)
        return;
    /* If the deferred TIP did not come, the bits that wait for it are at fault. */
    if (is_deferred && follower->event.type != PTEDGE_EVENT_TIP)
        now->later_offset = earlier_offset;
    else if (is_deferred)
        now->event_failed = false;
    fail(follower, status);
}

void follower_take_turn(struct follower *follower)
{
    begin_turn(follower);
    if (follower->walk.graph.out_of_memory)
        follower->now.status = PTEDGE_ERROR_MEMORY;
    else if (follower->now.is_lost)
        seek_position(follower);
    else
        follow_next(follower);
    finish_turn(follower);
}

enum ptedge_status follower_resync(struct follower *follower)
{
    struct follower_state *now = &follower->now;
    struct walk *walk = &follower->walk;

    if (now->is_broken || walk->graph.out_of_memory)
        return now->status;
    walk->trail.marks.count -= now->has_extra_mark;
    now->has_extra_mark = now->tick_due = now->is_placed = now->has_anchor = false;
    now->holds_event = now->reports_event = false;
    now->dropped_bits = walk->state.bit_count || (now->is_lost && now->dropped_bits);
    now->ahead = 0;
    now->resume_address = now->since_anchor = 0;
    walk->state.no_return_compression = walk->config->no_return_compression;
    walk_lose(walk);
    now->read = walk->trail.marks.count;
    follower_switch(follower);
    seek_position(follower);
    finish_turn(follower);
    return now->status;
}
