#include "fuzz/generator/execution.h"

#include "fuzz/generator/require.h"

#define STACK_DEPTH 256

struct machine {
    const struct sample *sample;
    struct dice dice;
    size_t wild_odds; /* of a return that does not go to its call, as in longjmp or a retpoline */
    const struct statement *stack[STACK_DEPTH];
    uint8_t top;
    unsigned depth;
    uint32_t visits[MAX_STATEMENTS];
};

static const struct statement *pop_return(struct machine *machine, const struct statement *from)
{
    if (!machine->depth)
        return NULL;
    machine->depth--;
    const struct statement *to = machine->stack[machine->top--];
    return to->area->mode != from->area->mode || dice_one_in(&machine->dice, machine->wild_odds)
               ? NULL
               : to;
}

static struct move run_statement(struct machine *machine, const struct statement *from)
{
    const struct statement *statements = machine->sample->statements;
    struct move move = {.from = from, .to = from + 1};
    uint32_t visits = ++machine->visits[from - statements];
    bool unusual = from->period ? visits % from->period == 0 : dice_one_in(&machine->dice, 2);

    if (from->kind == CONDITIONAL) {
        move.taken = from->mostly_taken != unusual;
        move.to = move.taken ? &statements[from->targets[0]] : move.to;
    } else if (is_branch(from) && from->kind != SYSTEM_CALL) {
        move.to = from->kind == RETURN ? pop_return(machine, from) : NULL;
        move.to = move.to ? move.to : &statements[from->targets[needs_packet(from) && unusual]];
    }
    if (is_call(from)) {
        machine->stack[++machine->top] = from + 1;
        machine->depth += machine->depth < STACK_DEPTH;
    }
    return move;
}

/* What the CPU reports of a change of mode during an overflow is not defined. */
static bool has_one_mode(const struct sample *sample)
{
    for (uint32_t i = 1; i < sample->area_count; i++)
        if (sample->areas[i].mode != sample->areas[0].mode)
            return false;
    return true;
}

/* An overflow starts where the packets so far prove all that ran. */
static bool may_overflow_after(const struct move *move)
{
    return !move->lost && needs_packet(move->from) && move->from->kind != SYSTEM_CALL &&
           in_filters(move->from) && in_filters(move->to);
}

struct execution execution_generate(const struct sample *sample, size_t length, struct dice dice)
{
    static const size_t odds[] = {0, 0, 0, 10, 100, 1000};
    struct execution execution = {sample, calloc(length, sizeof(struct move)), length};
    struct machine machine = {.sample = sample, .wild_odds = DICE_PICK(&dice, odds)};
    size_t signal_odds = DICE_PICK(&dice, odds), to_lose = 0;
    size_t overflow_odds = has_one_mode(sample) ? DICE_PICK(&dice, odds) : 0;
    const struct statement *at = sample->statements;

    REQUIRE(execution.moves);
    machine.dice = dice_fork(&dice);
    for (struct move *move = execution.moves; move < execution.moves + length; move++) {
        *move = run_statement(&machine, at);
        move->lost = to_lose && to_lose--;
        at = dice_one_in(&dice, signal_odds) ? &sample->statements[dice_below(&dice, sample->count)]
                                             : move->to;
        if (at == move->to && may_overflow_after(move) && dice_one_in(&dice, overflow_odds))
            to_lose = 1 + dice_below(&dice, 20);
    }
    return execution;
}

void execution_free(struct execution *execution)
{
    free(execution->moves);
}

static enum ptedge_edge_kind edge_kind(const struct statement *from)
{
    return !needs_packet(from)         ? PTEDGE_EDGE_DIRECT
           : from->kind == CONDITIONAL ? PTEDGE_EDGE_CONDITIONAL
           : from->kind == RETURN      ? PTEDGE_EDGE_RETURN
                                       : PTEDGE_EDGE_INDIRECT;
}

struct edge_counts execution_edges(const struct execution *execution)
{
    struct edge_counts counts = {0};

    for (size_t i = 0; i < execution->count; i++) {
        const struct statement *from = execution->moves[i].from, *to = execution->moves[i].to;
        if (!execution->moves[i].lost && is_branch(from) && from->kind != SYSTEM_CALL &&
            from->area->kind == AREA_TRACED && to->area->kind == AREA_TRACED)
            counts_add(&counts, (struct count){from->address, to->address, edge_kind(from), 1});
    }
    counts_sort(&counts);
    return counts;
}
