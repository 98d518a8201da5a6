#include "report/triage/call_stack.h"

#include <string.h>
#include <sys/param.h>

#define DEEPEST (UINT32_C(1) << 18)
#define KEPT_AT_BOTTOM 1024
#define KEPT_OF_EARLIER 256
#define DEEPEST_UNWINDING 4096

/* A retpoline calls and returns within this many bytes. */
#define LARGEST_THUNK 32
#define LOW_BYTES 0x10000

#define SLOT(table, address)                                                                       \
    (&(table)[((address) ^ (address) >> 10) % (sizeof(table) / sizeof *(table))])

static const struct branch_fact *branch_at(struct code_facts *facts, uint64_t address)
{
    struct branch_fact *fact = SLOT(facts->branches, address);
    uint8_t bytes[PTEDGE_INSTRUCTION_MAX_SIZE];
    struct x86_instruction branch = {0};

    if (fact->address == address)
        return fact;
    x86_decode(bytes, ptedge_image_read(facts->image, NULL, address, bytes, sizeof bytes), address,
               facts->mode, &branch);
    *fact = (struct branch_fact){address, branch.size, branch.direct};
    return fact;
}

static struct function_fact function_at(struct code_facts *facts, uint64_t address)
{
    struct function_fact *fact = SLOT(facts->functions, address);

    if (fact->address == address)
        return *fact;
    struct code_place place = code_files_place(facts->files, facts->image, address);
    const struct symbol *function = place_is_in_stub(place) ? NULL : place_function(place);
    uint64_t start = function ? address - (place.address - function->address) : 0;
    return *fact = (struct function_fact){address, start, function ? start + function->size : 0};
}

static bool lies_in(struct function_fact function, uint64_t address)
{
    return address >= function.start && address < function.end;
}

static struct activation *top_of(const struct call_stack *stack)
{
    return stack->activations.count ? &stack->activations.items[stack->activations.count - 1]
                                    : NULL;
}

static void pop_to(struct call_stack *stack, uint32_t depth)
{
    for (; stack->activations.count > depth; stack->activations.count--)
        --*SLOT(stack->resumes, top_of(stack)->caller.resume);
}

static void drop_middle(struct call_stack *stack)
{
    struct activation *middle = stack->activations.items + KEPT_AT_BOTTOM;

    for (uint32_t i = 0; i < DEEPEST / 2; i++)
        --*SLOT(stack->resumes, middle[i].caller.resume);
    stack->activations.count -= DEEPEST / 2;
    stack->dropped += DEEPEST / 2;
    memmove(middle, middle + DEEPEST / 2,
            (stack->activations.count - KEPT_AT_BOTTOM) * sizeof *middle);
}

static bool push(struct call_stack *stack, uint64_t entry, bool is_callback)
{
    if (stack->activations.count == DEEPEST)
        drop_middle(stack);
    struct activation activation = {stack->last, entry, .is_callback = is_callback};
    if (is_callback && activation.caller.kind == PTEDGE_CLASS_CALL)
        activation.caller.resume = 0; /* the activation of that call has it */
    ++*SLOT(stack->resumes, activation.caller.resume);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an array with room has items */
    return ARRAY_PUSH(stack->activations, activation);
}

static bool remember(const struct call_stack *stack, struct earlier_stack *earlier, uint64_t to)
{
    uint32_t count = MIN(stack->activations.count, KEPT_OF_EARLIER);

    earlier->top.count = 0;
    if (!ARRAY_COVER(earlier->top, count))
        return false;
    if (count)
        memcpy(earlier->top.items, top_of(stack) + 1 - count, count * sizeof *earlier->top.items);
    earlier->left = stack->last;
    earlier->to = to;
    earlier->tick = stack->tick;
    return true;
}

/* The depth that is left once the flow has come back to `address`, or NO_INDEX. */
static uint32_t depth_resumed(const struct call_stack *stack, uint64_t address)
{
    for (uint32_t i = *SLOT(stack->resumes, address) ? stack->activations.count : 0; i--;)
        if (stack->activations.items[i].caller.resume == address)
            return i;
    return NO_INDEX;
}

/* The same for a longjmp or an exception, which lands inside a function that has not returned. */
static uint32_t depth_landed(const struct call_stack *stack, struct function_fact function)
{
    uint32_t count = stack->activations.count;

    if (!function.end || function.start == function.address)
        return NO_INDEX;
    for (uint32_t i = count; i-- && count - i < DEEPEST_UNWINDING;) {
        if (stack->activations.items[i].entry == function.start)
            return i + 1;
        if (lies_in(function, stack->activations.items[i].caller.from))
            return i;
    }
    return NO_INDEX;
}

static bool unwind(struct call_stack *stack, uint32_t depth, uint64_t to)
{
    bool is_first = depth < stack->activations.count && !stack->first_unwinding.tick;

    if (is_first && !remember(stack, &stack->first_unwinding, to))
        return false;
    pop_to(stack, depth);
    return true;
}

static bool comes_after_call(struct code_facts *facts, uint64_t address)
{
    struct code_place last_byte = code_files_place(facts->files, facts->image, address - 1);

    return place_of_call(last_byte).address != last_byte.address;
}

/* Unless it is an unwinder's, a retpoline's or a coroutine's, its address was overwritten. */
static bool follow_stray_return(struct call_stack *stack, struct code_facts *facts, uint64_t to)
{
    struct activation *top = top_of(stack);
    struct function_fact function = function_at(facts, to);
    uint32_t depth = depth_landed(stack, function), below = stack->activations.count - 1;

    if (depth < below)
        return unwind(stack, depth, to);
    if (stack->last.from - top->caller.from > LARGEST_THUNK && !stack->stray_is_overwritten &&
        function_at(facts, stack->last.from).end && function.start != to) {
        stack->stray_is_overwritten =
            (to ^ top->caller.resume) < LOW_BYTES && !comes_after_call(facts, to);
        if (!remember(stack, &stack->stray_return, to))
            return false;
    }
    pop_to(stack, below);
    return true;
}

static bool follow_return(struct call_stack *stack, struct code_facts *facts, uint64_t to)
{
    uint32_t depth = depth_resumed(stack, to);

    if (depth != NO_INDEX)
        pop_to(stack, depth);
    /* A callback stays until its caller resumes: it may be called again, or be a handler. */
    else if (top_of(stack) && !top_of(stack)->is_callback)
        return follow_stray_return(stack, facts, to);
    return true;
}

static void note_backward_branch(struct call_stack *stack, uint64_t head)
{
    struct loop *loop = &top_of(stack)->loop;

    if (head != loop->head && (head < loop->head || loop->last_tick <= stack->tick / 2))
        *loop = (struct loop){.head = head};
    if (head == loop->head) {
        loop->turns++;
        loop->last_tick = stack->tick;
    }
}

static bool follow_jump(struct call_stack *stack, struct code_facts *facts, uint64_t to)
{
    uint64_t from = stack->last.from;

    if (stack->last.kind == PTEDGE_CLASS_JUMP && !branch_at(facts, from)->is_direct) {
        struct function_fact function = function_at(facts, to);
        uint32_t depth = lies_in(function, from) ? NO_INDEX : depth_landed(stack, function);
        if (depth != NO_INDEX)
            return unwind(stack, depth, to);
    }
    if (to <= from && top_of(stack))
        note_backward_branch(stack, to);
    return true;
}

bool call_stack_arrive(struct call_stack *stack, struct code_facts *facts, uint64_t address)
{
    enum ptedge_class kind = stack->last.kind;

    if (!stack->is_pending)
        return true;
    stack->is_pending = false;
    if (kind == PTEDGE_CLASS_CONDITIONAL)
        return follow_jump(stack, facts, address);
    stack->transfer = (struct transfer){stack->last, address, stack->activations.count};
    if (kind == PTEDGE_CLASS_CALL) /* to call the next instruction only asks for its address */
        return address == stack->last.resume || push(stack, address, false);
    return kind == PTEDGE_CLASS_RETURN ? follow_return(stack, facts, address)
           : kind == PTEDGE_CLASS_JUMP ? follow_jump(stack, facts, address)
                                       : true;
}

static bool enter(struct call_stack *stack, struct code_facts *facts, uint64_t to)
{
    const struct departure *last = &stack->last;
    struct activation *top = top_of(stack);
    bool was_stopped = last->kind == PTEDGE_CLASS_OTHER || last->kind == PTEDGE_CLASS_FAR_CALL;

    if (!top)
        return push(stack, to, true);
    if (was_stopped && (to == last->resume || to == last->from))
        return true;
    if (!was_stopped && to == top->caller.resume) { /* as nearly always */
        pop_to(stack, stack->activations.count - 1);
        return true;
    }
    struct function_fact function = function_at(facts, to);
    uint32_t depth = function.start == to ? NO_INDEX : depth_resumed(stack, to);
    if (depth != NO_INDEX) {
        pop_to(stack, depth);
        return true;
    }
    if ((depth = depth_landed(stack, function)) != NO_INDEX)
        return unwind(stack, depth, to);
    if (was_stopped || !top->is_callback)
        return push(stack, to, true);
    /* The last callback has returned, or has ended in a tail call. */
    *top = (struct activation){.caller = top->caller, .entry = to, .is_callback = true};
    return true;
}

static bool follow_block(struct call_stack *stack, struct code_facts *facts,
                         const struct ptedge_block *block)
{
    struct departure *last = &stack->last;

    facts->mode = block->mode;
    if (!(stack->is_inside ? call_stack_arrive(stack, facts, block->start.address)
                           : enter(stack, facts, block->start.address)))
        return false;
    bool jumped = stack->is_inside &&
                  (last->kind == PTEDGE_CLASS_JUMP || last->kind == PTEDGE_CLASS_CONDITIONAL);
    *last = (struct departure){block->kind, block->last, jumped ? last->from : 0, 0};
    if (block->kind == PTEDGE_CLASS_CALL || block->kind == PTEDGE_CLASS_FAR_CALL)
        last->resume = block->last + branch_at(facts, block->last)->size;
    stack->is_inside = true;
    stack->is_pending = block->kind >= PTEDGE_CLASS_CONDITIONAL;
    stack->transfer.branch.from = 0;
    stack->tick++;
    return true;
}

static bool leave(struct call_stack *stack, struct code_facts *facts,
                  const struct ptedge_event *event)
{
    bool fine = true;

    if (stack->last.kind == PTEDGE_CLASS_JUMP && event->has_to) /* which starts no loop */
        stack->transfer = (struct transfer){stack->last, event->to, stack->activations.count};
    else if (event->has_to || stack->last.kind == PTEDGE_CLASS_CALL)
        fine = call_stack_arrive(stack, facts, event->to);
    stack->is_inside = stack->is_pending = false;
    return fine;
}

static bool interrupt(struct call_stack *stack, struct code_facts *facts, uint64_t at)
{
    bool fine = stack->is_inside ? call_stack_arrive(stack, facts, at) : enter(stack, facts, at);

    stack->last = (struct departure){PTEDGE_CLASS_OTHER, at, 0, at};
    stack->is_inside = false;
    return fine;
}

bool call_stack_follow(struct call_stack *stack, struct code_facts *facts,
                       const struct ptedge_item *item)
{
    const struct ptedge_event *event = &item->event;

    if (item->type == PTEDGE_ITEM_BLOCK)
        return follow_block(stack, facts, &item->block);
    if (event->type == PTEDGE_EVENT_DISABLED && !event->is_status && stack->is_inside)
        return leave(stack, facts, event);
    if (event->type == PTEDGE_EVENT_ASYNC_DISABLED && event->has_at)
        return interrupt(stack, facts, event->at);
    if (event->type == PTEDGE_EVENT_OVERFLOW)
        call_stack_free(stack);
    return true;
}

bool call_stack_inherit(struct call_stack *child, const struct call_stack *parent)
{
    for (uint32_t i = 0; i < parent->activations.count; i++) {
        const struct activation *activation = &parent->activations.items[i];
        child->last = activation->caller;
        if (!push(child, activation->entry, activation->is_callback))
            return false;
    }
    child->last = parent->last;
    return true;
}

void call_stack_free(struct call_stack *stack)
{
    ARRAY_FREE(stack->activations);
    ARRAY_FREE(stack->first_unwinding.top);
    ARRAY_FREE(stack->stray_return.top);
    *stack = (struct call_stack){0};
}
