#include "feedback/constants/frontier.h"

#include "base/index.h"
#include "binary/constants/comparisons.h"

#include <stdlib.h>

/* How many inputs a branch is tried with. Random mutation has a fair chance at one byte. */
#define TRIES_FOR_A_BYTE 2
#define TRIES_FOR_MORE 8

struct module_code {
    struct module_code *next;
    uint64_t identity;
    struct binary *binary; /* NULL if the file cannot be read, or is not the one that ran */
};

struct constant_candidate {
    struct hint hint;
    uint64_t usual_edge, wanted_edge; /* hashes */
    uint32_t usual_slot;
    unsigned tries;
};

struct frontier {
    struct edge_map *edges;
    struct hints *hints;
    struct module_code *modules;
    struct index settled; /* edges that will give no more hints */
    struct index offers;  /* of an edge with an input's hash, and with the number of the try */
    struct constant_candidate best[MAX_HINTS];
    unsigned count;
    struct error unreadable; /* the last such file */
};

struct frontier *frontier_new(struct edge_map *edges, struct hints *hints)
{
    struct frontier *frontier = calloc(1, sizeof *frontier);

    if (frontier) {
        frontier->edges = edges;
        frontier->hints = hints;
    }
    return frontier;
}

void frontier_free(struct frontier *frontier)
{
    if (!frontier)
        return;
    for (struct module_code *code = frontier->modules, *next; code; code = next) {
        next = code->next;
        binary_free(code->binary);
        free(code);
    }
    index_free(&frontier->settled);
    index_free(&frontier->offers);
    free(frontier);
}

static const struct binary *binary_of(struct frontier *frontier, const struct ptedge_module *module)
{
    struct module_code *code = frontier->modules;

    while (code && code->identity != module->identity)
        code = code->next;
    if (!code && (code = malloc(sizeof *code))) {
        *code = (struct module_code){
            frontier->modules, module->identity,
            module->has_no_file ? NULL : binary_open_module(module, &frontier->unreadable)};
        frontier->modules = code;
    }
    return code ? code->binary : NULL;
}

/* Such a branch tests a pointer, a flag or a result far more often than the input. */
static bool is_zero(const struct token *token)
{
    return token->kind == TOKEN_NUMBER && token_significant_size(token) == 1 && !token->bytes[0];
}

/* False if the edge's branch has no untaken side with a token and tries left. */
static bool make_candidate(struct frontier *frontier, const struct ptedge_edge *edge,
                           struct constant_candidate *candidate)
{
    const struct binary *binary = binary_of(frontier, edge->from.module);
    struct branch_comparison comparison;

    if (!binary || !comparison_at(binary, edge->from.offset, &comparison))
        return false;
    const struct branch_side *other =
        edge->to.offset == comparison.taken.destination ? &comparison.not_taken : &comparison.taken;
    struct ptedge_location wanted = {.module = edge->from.module, .offset = other->destination};

    candidate->hint = (struct hint){.branch = comparison.branch, .token = other->token};
    candidate->wanted_edge = ptedge_edge_id(&edge->from, &wanted);
    candidate->usual_slot = edge_map_slot(frontier->edges, edge);
    while (index_has_hash(&frontier->offers, candidate->usual_edge + candidate->tries))
        candidate->tries++;
    return other->token.size && !is_zero(&other->token) &&
           !edge_map_has(frontier->edges, candidate->wanted_edge) &&
           candidate->tries <
               (token_significant_size(&other->token) > 1 ? TRIES_FOR_MORE : TRIES_FOR_A_BYTE);
}

/* Untried branches first, then the tokens that are hardest to guess. The last rule keeps a
 * campaign repeatable, as the decoder lists edges in no set order. */
static bool goes_before(const struct constant_candidate *one,
                        const struct constant_candidate *other)
{
    unsigned size = token_significant_size(&one->hint.token);
    unsigned other_size = token_significant_size(&other->hint.token);

    if (one->tries != other->tries)
        return one->tries < other->tries;
    if (size != other_size)
        return size > other_size;
    return one->usual_edge < other->usual_edge;
}

static void keep_if_among_best(struct frontier *frontier,
                               const struct constant_candidate *candidate)
{
    unsigned place = frontier->count;

    if (frontier->count < MAX_HINTS)
        frontier->count++;
    for (; place && goes_before(candidate, &frontier->best[place - 1]); place--)
        if (place < MAX_HINTS)
            frontier->best[place] = frontier->best[place - 1];
    if (place < MAX_HINTS)
        frontier->best[place] = *candidate;
}

static void consider_edge(void *context, const struct ptedge_edge *edge)
{
    struct frontier *frontier = context;

    if (edge->kind != PTEDGE_EDGE_CONDITIONAL || !edge->from.module)
        return;
    struct constant_candidate candidate = {.usual_edge = ptedge_edge_id(&edge->from, &edge->to)};
    if (index_has_hash(&frontier->settled, candidate.usual_edge) ||
        index_has_hash(&frontier->offers, candidate.usual_edge ^ frontier->hints->input_hash))
        return;
    if (make_candidate(frontier, edge, &candidate))
        keep_if_among_best(frontier, &candidate);
    else
        index_add_hash(&frontier->settled, candidate.usual_edge);
}

static void find_hints(struct frontier *frontier, ptedge_coverage *decoder)
{
    frontier->count = 0;
    ptedge_coverage_edges(decoder, consider_edge, frontier);
    for (unsigned i = 0; i < frontier->count; i++) {
        const struct constant_candidate *candidate = &frontier->best[i];
        index_add_hash(&frontier->offers, candidate->usual_edge + candidate->tries);
        index_add_hash(&frontier->offers, candidate->usual_edge ^ frontier->hints->input_hash);
        frontier->hints->items[i] = candidate->hint;
    }
    frontier->hints->count = frontier->count;
}

const char *frontier_answer(struct frontier *frontier, ptedge_coverage *decoder, const uint8_t *map,
                            bool failed)
{
    struct hints *hints = frontier->hints;

    hints->runs++;
    if (hints->request == HINTS_IDLE)
        return NULL;
    frontier->unreadable.text[0] = '\0';
    if (hints->request == HINTS_FIND)
        find_hints(frontier, decoder);
    for (unsigned i = 0; i < frontier->count; i++) {
        hints->items[i].hits = map[frontier->best[i].usual_slot];
        hints->items[i].solved = edge_map_has(frontier->edges, frontier->best[i].wanted_edge);
    }
    hints->failed = failed;
    hints->request = HINTS_IDLE;
    return frontier->unreadable.text[0] ? frontier->unreadable.text : NULL;
}
