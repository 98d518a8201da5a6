#include "libdecode/coverage/checkpoints.h"

#include "libdecode/coverage/tally.h"
#include "libdecode/packet/opcodes.h"

static bool agrees(uint64_t given, uint64_t known)
{
    return given == PTEDGE_ANY_SPACE || given == known;
}

static bool keeps_context(const struct checkpoint *point, const struct rest_state *state,
                          const struct context *context)
{
    return context->mode == state->events.mode &&
           (!context->has_spaces || (agrees(point->space.cr3, context->space.cr3) &&
                                     agrees(point->space.vmcs, context->space.vmcs)));
}

/* Whether the flow passes the address after so many bits, and before it needs the trace again. */
static bool find_link(struct checkpoint *point, const struct phrase *phrase, unsigned bits,
                      struct graph *graph)
{
    const uint32_t *links = phrase_links(phrase);
    uint32_t i = 0;

    for (; bits && i < phrase->link_count; i++)
        bits -= graph->links.items[links[i]].kind == LINK_CONDITIONAL;
    for (; i < phrase->link_count; i++) {
        const struct link *link = &graph->links.items[links[i]];
        if (link->kind >= LINK_PARTIAL)
            return false;
        const struct block *block = &graph->blocks.items[link->from];
        point->link = i;
        if (point->ip - block->start.address < block->size)
            return !block->enters_vm && graph_has_instruction(graph, link->from, point->ip);
        if (needs_trace(block))
            return false;
    }
    return false;
}

/* The offset after the packet at `offset` if it has this opcode; else `offset`. */
static uint32_t skip_ip(const uint8_t *bytes, uint32_t offset, unsigned opcode)
{
    return (bytes[offset] & IP_OPCODE_BITS) == opcode
               ? offset + 1 + (uint32_t)ip_payload_size(bytes[offset] >> 5)
               : offset;
}

static bool holds(struct checkpoint *point, const struct phrases *phrases)
{
    const struct phrase *phrase = phrase_of(phrases, point->phrase);
    const struct rest_state *from = &phrases->states.items[phrase->from];
    struct graph *graph = phrases->graph;
    unsigned bits = point->bits;
    uint32_t i = 0;

    if (from->walk.bit_count ||
        !keeps_context(point, from, &graph->contexts.items[from->walk.context]))
        return false;
    for (; i < point->inside && is_short_tnt(phrase->bytes[i]); i++)
        bits += short_tnt_count(phrase->bytes[i]);
    if (point->has_ip)
        return i == point->inside && from->events.enabled && from->walk.block &&
               graph->blocks.items[from->walk.block].context == from->walk.context &&
               find_link(point, phrase, bits, graph);
    /* Tracing must be off. The TIP.PGE that follows ends the phrase, and makes no call. */
    point->link = phrase->link_count;
    if (!point->inside)
        return from->walk.phase != WALK_ON;
    i = skip_ip(phrase->bytes, i, OPCODE_FUP);
    return i < point->inside && skip_ip(phrase->bytes, i, OPCODE_TIP_PGD) == point->inside;
}

static bool in_order(const struct checkpoint *a, const struct checkpoint *b)
{
    return a->offset != b->offset || a->link < b->link || (a->link == b->link && a->ip <= b->ip);
}

static bool count_interrupt(const struct checkpoint *point, struct tally *tally)
{
    const struct phrases *phrases = &tally->memo->phrases;
    const struct link *link =
        &phrases->graph->links.items[phrase_links(phrase_of(phrases, point->phrase))[point->link]];
    const struct block *block = &phrases->graph->blocks.items[link->from];
    struct ptedge_edge stop = {.to = block_location(block, point->ip - block->start.address),
                               .count = 1,
                               .kind = PTEDGE_EDGE_STOP};
    struct ptedge_edge start = {.to = stop.to, .count = 1, .kind = PTEDGE_EDGE_START};

    return !block->traced || (tally_add_edge(tally, &stop) && tally_add_edge(tally, &start));
}

/* Leaves on the return stack only the calls that came after the checkpoint. */
static void forget_returns(const struct checkpoint *point, const struct phrases *phrases,
                           struct trail *trail)
{
    const struct phrase *phrase = phrase_of(phrases, point->phrase);

    trail->returns.depth = 0;
    trail->replayed = point->mark;
    trail->skipped = point->index + 1;
    for (uint32_t i = point->link; i < phrase->link_count; i++)
        returns_apply(
            &trail->returns,
            returns_change(phrases->graph, &phrases->graph->links.items[phrase_links(phrase)[i]]));
}

bool checkpoints_apply(struct checkpoint *points, size_t count, struct tally *tally,
                       struct walk *walk)
{
    const struct phrases *phrases = &tally->memo->phrases;
    const struct checkpoint *last_psb = NULL;

    for (size_t i = 0; i < count; i++) {
        if (!points[i].phrase)
            return false;
        __builtin_prefetch(phrase_of(phrases, points[i].phrase));
    }
    for (size_t i = 0; i < count; i++)
        if (!holds(&points[i], phrases) || (i && !in_order(&points[i - 1], &points[i])))
            return false;
    for (size_t i = 0; i < count; i++) {
        last_psb = points[i].is_psb ? &points[i] : last_psb;
        walk->graph.out_of_memory |= points[i].is_interrupt && !count_interrupt(&points[i], tally);
    }
    /* A PSB+ that stayed in the copy may have come later still. */
    if (last_psb && walk->trail.replayed <= last_psb->mark)
        forget_returns(last_psb, phrases, &walk->trail);
    return true;
}
