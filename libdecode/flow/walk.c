#include "libdecode/flow/walk.h"

static const struct block *current_block(const struct walk *walk)
{
    return &walk->graph.blocks.items[walk->state.block];
}

static const struct context *current_context(const struct walk *walk)
{
    return &walk->graph.contexts.items[walk->state.context];
}

static inline void add_mark(struct walk *walk, uint32_t link)
{
    if (ARRAY_RESERVE(walk->trail.marks, 1))
        walk->trail.marks.items[walk->trail.marks.count++] = mark_of_link(link);
    else
        walk->graph.out_of_memory = true;
}

/* Takes a link from the current block, and returns it; 0, with no change, if there is none. */
static uint32_t take(struct walk *walk, enum link_kind kind, uint64_t target)
{
    uint32_t link = graph_link(&walk->graph, kind, walk->state.block, walk->state.context, target);

    if (link) {
        add_mark(walk, link);
        walk->state.block = walk->graph.links.items[link].to;
        walk->state.ip = target;
    }
    return link;
}

/* Runs the current block and goes to `target`, where there may be no code. */
static uint32_t branch(struct walk *walk, enum link_kind kind, uint64_t target)
{
    uint32_t link = take(walk, kind, target);

    if (!link) {
        take(walk, LINK_LEAVE, 0);
        walk->state.block = 0;
        walk->state.ip = target;
        walk->went_off_trail = true;
    }
    return link;
}

/* As `branch`, for a block whose target comes from the trace or the return stack. */
static inline void branch_indirectly(struct walk *walk, enum link_kind kind, uint64_t target)
{
    uint32_t from = walk->state.block;
    struct block *block = &walk->graph.blocks.items[from];
    bool stays_in_context = block->context == walk->state.context;

    if (block->target == target && block->last_link_kind == kind && stays_in_context &&
        graph_block_is_current(&walk->graph, block->next[0])) {
        add_mark(walk, block->link[0]);
        walk->state.block = block->next[0];
        walk->state.ip = target;
        return;
    }
    uint32_t link = branch(walk, kind, target);
    if (link && stays_in_context) {
        block = &walk->graph.blocks.items[from];
        block->link[0] = link;
        block->next[0] = walk->state.block;
        block->target = target;
        block->last_link_kind = (uint8_t)kind;
    }
}

/* Runs the current block and goes to its direct target, or else to what follows it. */
static inline void follow(struct walk *walk, enum link_kind kind, bool to_target)
{
    uint32_t from = walk->state.block;
    const struct block *block = current_block(walk);
    uint64_t address = to_target ? block->target : block_end(block);

    if (block->context != walk->state.context ||
        ((!block->link[to_target] ||
          !graph_block_is_current(&walk->graph, block->next[to_target])) &&
         !graph_add_successor(&walk->graph, from, to_target))) {
        branch(walk, kind, address);
        return;
    }
    block = current_block(walk);
    add_mark(walk, block->link[to_target]);
    walk->state.block = block->next[to_target];
    walk->state.ip = address;
}

/* Ends the flow before the instruction at `ip`. */
static void end_flow(struct walk *walk)
{
    if (walk->state.block)
        take(walk, LINK_STOP, walk->state.ip);
    walk->state.block = 0;
}

static void stop(struct walk *walk, enum walk_phase phase)
{
    end_flow(walk);
    walk->state.phase = (uint8_t)phase;
    walk->state.ip = 0;
}

static void forget_returns(struct walk *walk)
{
    uint32_t link = graph_link(&walk->graph, LINK_FORGET, 0, 0, 0);

    if (link)
        add_mark(walk, link);
    trail_forget_returns(&walk->trail);
}

static void set_context(struct walk *walk, ptedge_image *image, struct ptedge_space space,
                        enum ptedge_mode mode)
{
    uint32_t context = graph_context(&walk->graph, image, space, mode);

    if (context)
        walk->state.context = context;
}

static void set_mode(struct walk *walk, enum ptedge_mode mode, uint64_t ip)
{
    const struct context *context = current_context(walk);

    if (mode == PTEDGE_MODE_UNKNOWN)
        mode = walk->guesses && ip > UINT32_MAX ? PTEDGE_MODE_64 : context->mode;
    if (mode != context->mode)
        set_context(walk, context->image, context->space, mode);
}

/* After a change of context that is no branch, the same address is another block. */
static void leave_old_context(struct walk *walk)
{
    if (walk->state.block && current_block(walk)->context != walk->state.context)
        end_flow(walk);
}

static void start(struct walk *walk, enum ptedge_mode mode, uint64_t ip)
{
    enum link_kind kind = walk->state.phase == WALK_OUTSIDE ? LINK_RESUME : LINK_START;

    set_mode(walk, mode, ip);
    walk->state.phase = WALK_ON;
    walk->state.ip = ip;
    if (!take(walk, kind, ip))
        walk->went_off_trail = true;
}

/* Makes sure that the current block has instructions. */
static inline enum ptedge_status enter_block(struct walk *walk)
{
    if (!walk->state.block && !take(walk, LINK_START, walk->state.ip))
        return PTEDGE_ERROR_NO_CODE;
    return current_block(walk)->count ? PTEDGE_OK : graph_retry(&walk->graph, walk->state.block);
}

static bool outside_filters(const struct ptedge_config *config, uint64_t address)
{
    bool any = false, inside = false;

    for (size_t i = 0; i < PTEDGE_FILTERS; i++) {
        const struct ptedge_filter *filter = &config->filters[i];
        bool hit = filter->first <= address && address <= filter->last;
        if (filter->kind == PTEDGE_FILTER_STOP && hit)
            return true;
        any |= filter->kind == PTEDGE_FILTER_TRACE;
        inside |= filter->kind == PTEDGE_FILTER_TRACE && hit;
    }
    return any && !inside;
}

/* Whether the walk ends in the current block; it moves there if that is inside the block. */
static inline bool reaches_goal(struct walk *walk, enum goal goal, uint64_t address)
{
    const struct block *block = current_block(walk);

    switch (goal) {
    case GOAL_BRANCH:
        return false;
    case GOAL_EXIT:
        return block->writes_cr3 || (block->direct && walk->config->errata & PTEDGE_SKL014 &&
                                     outside_filters(walk->config, block->target));
    case GOAL_PAGING:
        return block->writes_cr3;
    case GOAL_VMCS:
        return block->loads_vmcs;
    case GOAL_PTWRITE:
        return block->kind == PTEDGE_CLASS_PTWRITE;
    case GOAL_EXIT_TO:
    case GOAL_ADDRESS:
        break;
    }
    if (address - block->start.address < block->size) {
        if (take(walk, LINK_PARTIAL, address))
            return true;
        walk->went_off_trail = true;
    }
    block = current_block(walk);
    return goal == GOAL_EXIT_TO && address == (block->direct ? block->target : block_end(block));
}

/* Follows direct jumps and calls until the goal, or a block whose branch needs trace. */
static inline enum ptedge_status advance(struct walk *walk, enum goal goal, uint64_t address)
{
    uint32_t first_mark = walk->trail.marks.count, landmark = 0;
    struct walk_state first_state = walk->state;

    for (uint64_t hops = 1;; hops++) {
        if ((goal == GOAL_ADDRESS || goal == GOAL_EXIT_TO) && walk->state.ip == address)
            return PTEDGE_OK;
        enum ptedge_status status = enter_block(walk);
        if (status != PTEDGE_OK)
            return status;
        if (reaches_goal(walk, goal, address) || needs_trace(current_block(walk)))
            return PTEDGE_OK;
        /* Brent's cycle search. Nothing says how often such a loop ran, so none of it counts. */
        if (walk->state.block == landmark) {
            walk->trail.marks.count = first_mark;
            walk->state = first_state;
            return PTEDGE_ERROR_ENDLESS_LOOP;
        }
        if (!(hops & (hops - 1)))
            landmark = walk->state.block;
        bool direct = current_block(walk)->direct;
        follow(walk, direct ? LINK_DIRECT : LINK_FALL, direct);
    }
}

/* Spends bits for as long as the blocks' own links serve. This is what the loop below would do,
 * with everything in registers. */
static inline void follow_known_links(struct walk *walk)
{
    const struct block *blocks = walk->graph.blocks.items;
    struct walk_state *state = &walk->state;
    uint32_t *marks = walk->trail.marks.items, block = state->block;
    uint32_t count = walk->trail.marks.count, proven_count = count, proven_block = block;
    uint64_t bits = state->bits;
    unsigned bit_count = state->bit_count, hops = 0;

    if (!block || blocks[block].context != state->context)
        return;
    while (bit_count && count < walk->trail.marks.capacity && hops < 8) {
        unsigned conditional = blocks[block].kind == PTEDGE_CLASS_CONDITIONAL;
        unsigned side = (unsigned)(bits >> 63) | !conditional;
        uint32_t link = blocks[block].link[side];
        if (!link || graph_is_suspect(&walk->graph, blocks[block].next[side]))
            break;
        marks[count++] = mark_of_link(link);
        /* Both are loaded before the side is known, as the next round waits for this alone. */
        uint64_t both = blocks[block].next[0] | (uint64_t)blocks[block].next[1] << 32;
        block = (uint32_t)(both >> 32 * side);
        bits <<= conditional;
        bit_count -= conditional;
        hops = conditional ? 0 : hops + 1;
        proven_count = conditional ? count : proven_count;
        proven_block = conditional ? block : proven_block;
    }
    /* Direct branches after the last bit are left to the search for endless loops. */
    walk->trail.marks.count = proven_count;
    state->block = proven_block;
    state->ip = blocks[proven_block].start.address;
    state->bits = bits;
    state->bit_count = (uint8_t)bit_count;
}

static enum ptedge_status take_compressed_return(struct walk *walk)
{
    const struct returns *returns = trail_returns(&walk->trail, &walk->graph);

    if (!returns->depth)
        return PTEDGE_ERROR_RETURN_STACK;
    walk->met_compressed_return = walk->was_irregular = true;
    branch_indirectly(walk, LINK_COMPRESSED_RETURN, returns_top(returns));
    return PTEDGE_OK;
}

/* Spends TNT bits until none is left, or until a branch whose TIP was deferred. */
static enum ptedge_status spend_bits(struct walk *walk)
{
    struct walk_state *state = &walk->state;

    while (state->bit_count) {
        follow_known_links(walk);
        if (!state->bit_count)
            break;
        enum ptedge_status status = advance(walk, GOAL_BRANCH, 0);
        if (status != PTEDGE_OK)
            return status;
        bool taken = state->bits >> 63;
        enum ptedge_class kind = current_block(walk)->kind;
        if (kind == PTEDGE_CLASS_CONDITIONAL) {
            follow(walk, LINK_CONDITIONAL, taken);
        } else if (kind != PTEDGE_CLASS_RETURN || state->no_return_compression) {
            break;
        } else if (!taken) {
            /* Only a CPU that compresses no returns defers a return's TIP. */
            state->no_return_compression = walk->guesses;
            return walk->guesses ? PTEDGE_OK : PTEDGE_ERROR_BAD_RETURN;
        } else if ((status = take_compressed_return(walk)) != PTEDGE_OK) {
            return status;
        }
        state->bits <<= 1;
        state->bit_count--;
    }
    return PTEDGE_OK;
}

static enum ptedge_status walk_tnt(struct walk *walk, const struct flow_event *event)
{
    if (walk->state.bit_count)
        return PTEDGE_ERROR_MISMATCH;
    walk->state.bit_count = event->count;
    walk->state.bits = event->count ? event->value << (64 - event->count) : 0;
    enum ptedge_status status = spend_bits(walk);
    walk->was_irregular |= walk->state.bit_count > 0;
    return status;
}

static enum ptedge_status walk_tip(struct walk *walk, const struct flow_event *event)
{
    enum ptedge_status status = advance(walk, GOAL_BRANCH, 0);

    if (status != PTEDGE_OK)
        return status;
    enum ptedge_class kind = current_block(walk)->kind;
    if (kind == PTEDGE_CLASS_CONDITIONAL)
        return PTEDGE_ERROR_MISMATCH;
    if (!event->has_to)
        return PTEDGE_ERROR_NO_IP;
    set_mode(walk, event->mode, event->to);
    branch_indirectly(walk, kind == PTEDGE_CLASS_RETURN ? LINK_RETURN : LINK_INDIRECT, event->to);
    return spend_bits(walk);
}

static enum ptedge_status walk_to(struct walk *walk, uint64_t address)
{
    enum ptedge_status status = advance(walk, GOAL_ADDRESS, address);

    return status == PTEDGE_OK && walk->state.ip != address ? PTEDGE_ERROR_MISMATCH : status;
}

/* Walks to where an event happened. BDM64: the branch before an abort may have a wrong target, so
 * the flow is taken up again at the abort if it does not get there. */
static enum ptedge_status walk_to_event(struct walk *walk, const struct flow_event *event)
{
    uint32_t first_mark = walk->trail.marks.count;
    struct walk_state first_state = walk->state;
    enum ptedge_status status = walk_to(walk, event->at);

    if (status == PTEDGE_OK || !event->is_abort || !(walk->config->errata & PTEDGE_BDM64))
        return status;
    walk->went_off_trail = true;
    walk->trail.marks.count = first_mark;
    walk->state = first_state;
    end_flow(walk);
    start(walk, PTEDGE_MODE_UNKNOWN, event->at);
    return PTEDGE_OK;
}

bool walk_at_stray_fup(struct walk *walk)
{
    return walk->config->errata & PTEDGE_SKD022 && enter_block(walk) == PTEDGE_OK &&
           current_block(walk)->enters_vm && current_block(walk)->count == 1;
}

static enum ptedge_status walk_disabled(struct walk *walk, const struct flow_event *event)
{
    enum ptedge_status status =
        event->has_to ? advance(walk, GOAL_EXIT_TO, event->to) : advance(walk, GOAL_EXIT, 0);
    bool by_filter = event->has_to;

    if (status != PTEDGE_OK)
        return status;
    if (!event->has_to || walk->state.ip != event->to) {
        by_filter |= current_block(walk)->direct;
        take(walk, LINK_LEAVE, 0);
    }
    stop(walk, by_filter ? WALK_OUTSIDE : WALK_OFF);
    return PTEDGE_OK;
}

static enum ptedge_status walk_space(struct walk *walk, const struct flow_event *event)
{
    struct context context = *current_context(walk);
    enum ptedge_status status = PTEDGE_OK;
    bool at_instruction = walk->state.phase == WALK_ON && !event->is_bound;

    if (!context.has_spaces)
        return PTEDGE_OK;
    if (at_instruction)
        status = advance(walk, event->type == EVENT_PAGING ? GOAL_PAGING : GOAL_VMCS, 0);
    else if (walk->state.phase == WALK_ON && event->has_at)
        status = walk_to_event(walk, event);
    if (status != PTEDGE_OK)
        return status;
    *(event->type == EVENT_PAGING ? &context.space.cr3 : &context.space.vmcs) = event->value;
    set_context(walk, context.image, context.space, context.mode);
    /* A far branch stays where it is: its TIP is still to come. */
    if (!at_instruction)
        leave_old_context(walk);
    else if (!needs_trace(current_block(walk)))
        follow(walk, LINK_FALL, false);
    return PTEDGE_OK;
}

/* Follows an event that gives the address at which it happened. */
static enum ptedge_status walk_located(struct walk *walk, const struct flow_event *event)
{
    if (!event->has_at)
        return event->type == EVENT_SYNC ? PTEDGE_ERROR_STATUS_UPDATE : PTEDGE_ERROR_NO_IP;
    enum ptedge_status status = walk_to_event(walk, event);
    if (status != PTEDGE_OK)
        return status;

    if (event->type == EVENT_ASYNC_DISABLED) {
        if (walk_at_stray_fup(walk))
            take(walk, LINK_LEAVE, 0);
        stop(walk, WALK_OFF);
    } else if (event->type == EVENT_ASYNC_BRANCH) {
        if (!event->has_to)
            return PTEDGE_ERROR_NO_IP;
        end_flow(walk);
        start(walk, event->mode, event->to);
    } else {
        set_mode(walk, event->mode, event->at);
        leave_old_context(walk);
        if (event->type == EVENT_SYNC)
            forget_returns(walk);
    }
    return PTEDGE_OK;
}

static enum ptedge_status walk_while_on(struct walk *walk, const struct flow_event *event)
{
    if (event->type == EVENT_TNT)
        return walk_tnt(walk, event);
    if (event->type == EVENT_TIP)
        return walk_tip(walk, event);
    if (walk->state.bit_count)
        return PTEDGE_ERROR_MISMATCH;
    if (event->type == EVENT_DISABLED)
        return walk_disabled(walk, event);
    if (event->type == EVENT_ENABLED || event->type == EVENT_RECOVERED)
        return PTEDGE_ERROR_CONTEXT;
    return walk_located(walk, event);
}

/* Follows an event without a position, and takes one from it where that is safe. */
static enum ptedge_status walk_while_off(struct walk *walk, const struct flow_event *event)
{
    enum walk_phase phase = walk->state.phase;
    bool lost = phase == WALK_LOST || phase == WALK_ADRIFT;
    bool may_be_past =
        event->type == EVENT_TIP && phase == WALK_ADRIFT && !walk->config->no_deferred_tips;

    switch (event->type) {
    case EVENT_SYNC:
        walk->state.phase = WALK_OFF;
        if (event->has_at)
            start(walk, event->mode, event->at);
        forget_returns(walk);
        return PTEDGE_OK;
    case EVENT_POSITION:
        return PTEDGE_OK;
    case EVENT_ENABLED:
    case EVENT_RECOVERED:
        break;
    default:
        if (!lost)
            return PTEDGE_ERROR_NOT_ENABLED;
    }

    if (event->type == EVENT_DISABLED || event->type == EVENT_ASYNC_DISABLED)
        walk->state.phase = WALK_OFF;
    else if (event->has_to && !may_be_past)
        start(walk, event->mode, event->to);
    else
        walk->state.phase = WALK_ADRIFT;
    return PTEDGE_OK;
}

enum ptedge_status walk_event(struct walk *walk, const struct flow_event *event)
{
    if (event->type == EVENT_OVERFLOW || event->type == EVENT_RETRACTED) {
        walk_lose(walk);
        walk->state.phase = WALK_LOST;
        return PTEDGE_OK;
    }
    if (event->type == EVENT_PAGING || event->type == EVENT_VMCS)
        return walk_space(walk, event);
    return walk->state.phase == WALK_ON ? walk_while_on(walk, event) : walk_while_off(walk, event);
}

void walk_lose(struct walk *walk)
{
    stop(walk, walk->state.bit_count || walk->state.phase == WALK_ADRIFT ? WALK_ADRIFT : WALK_LOST);
    walk->state.bits = 0;
    walk->state.bit_count = 0;
    forget_returns(walk);
}

bool walk_begin(struct walk *walk, ptedge_image *image)
{
    /* What came before the trace is unknown, so its first TIP may be a deferred one. */
    walk->state = (struct walk_state){.phase = WALK_ADRIFT,
                                      .no_return_compression = walk->config->no_return_compression};
    trail_forget_returns(&walk->trail);
    set_context(walk, image, (struct ptedge_space){PTEDGE_ANY_SPACE, PTEDGE_ANY_SPACE},
                PTEDGE_MODE_UNKNOWN);
    return !walk->graph.out_of_memory;
}

enum ptedge_status walk_advance(struct walk *walk, enum goal goal)
{
    return advance(walk, goal, 0);
}

enum ptedge_status walk_enter(struct walk *walk)
{
    return enter_block(walk);
}

void walk_pass(struct walk *walk)
{
    bool direct = current_block(walk)->direct;

    follow(walk, direct ? LINK_DIRECT : LINK_FALL, direct);
}

void walk_switch(struct walk *walk, ptedge_image *image, struct ptedge_space space,
                 bool after_block)
{
    uint32_t old = walk->state.context;

    set_context(walk, image, space, current_context(walk)->mode);
    if (walk->state.context != old && !after_block)
        leave_old_context(walk);
}

void walk_free(struct walk *walk)
{
    graph_free(&walk->graph);
    ARRAY_FREE(walk->trail.marks);
}
