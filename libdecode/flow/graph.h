/* The block cache: the blocks of code met so far, and the links that the flow took between them.
 *
 * A block runs from any address to the first branch, so blocks may overlap and their bounds never
 * depend on what is cached. Blocks and links are named by their index, and 0 is none.
 *
 * When code changes, the flow iterator starts a new context, as it lists the bytes too. Coverage
 * calls graph_set_image instead: then a block serves every image in which it is current, that is,
 * which has a block of the same shape there. Other code at its address gets a block of its own. */
#ifndef LIBDECODE_FLOW_GRAPH_H
#define LIBDECODE_FLOW_GRAPH_H

#include "base/array.h"
#include "base/index.h"
#include "libdecode/flow/regions.h"
#include "ptedge/instruction.h"

/* What an address means: the same one holds other code in another context. */
struct context {
    ptedge_image *image; /* NULL for the graph's own */
    uint64_t version;
    struct ptedge_space space;
    enum ptedge_mode mode;
    bool has_spaces;
};

/* What every pass through it reads comes first, to share a cache line. */
struct block {
    uint32_t link[2]; /* for the fall-through and the direct target, once taken */
    uint32_t next[2]; /* where those lead */
    uint32_t context;
    uint16_t count; /* of instructions; 0 if the first cannot be decoded */
    uint8_t kind;   /* enum ptedge_class, of the last instruction */
    bool direct;
    struct ptedge_location start;
    uint64_t target; /* of a direct branch */
    uint16_t size;
    uint8_t last_size;
    uint8_t region;
    bool writes_cr3 : 1, loads_vmcs : 1, enters_vm : 1, traced : 1;
    /* An indirect branch or a return mostly goes where it went last time. That link is of this
     * kind, and is kept in `link[0]`, `next[0]` and `target`. */
    uint8_t last_link_kind;
};

enum link_kind {
    /* All of `from` ran. */
    LINK_CONDITIONAL,
    LINK_DIRECT,
    LINK_INDIRECT,
    LINK_RETURN,
    LINK_COMPRESSED_RETURN,
    LINK_FALL,  /* it does not end in a branch */
    LINK_LEAVE, /* to no block: tracing went off, or there is no code */
    /* The first `count` instructions of `from` ran, and `to` starts after them. */
    LINK_PARTIAL,
    /* Nothing ran. */
    LINK_START,  /* the flow begins at `to` */
    LINK_RESUME, /* the same, after a branch had left the filters; it may be a return */
    LINK_STOP,   /* the flow ends at the start of `from` */
    LINK_FORGET, /* no later return is compressed against an earlier call */
};

struct link {
    uint64_t target; /* the address that the flow reached */
    uint32_t from, to;
    uint32_t context; /* of `target` */
    uint16_t count;   /* of instructions that ran */
    uint8_t kind;     /* enum link_kind */
};

/* All zero is an empty graph. */
struct graph {
    ARRAY(struct context) contexts;
    ARRAY(struct block) blocks;
    ARRAY(struct link) links;
    struct index context_index, block_index, link_index;
    ptedge_image *image; /* from graph_set_image */
    struct image_stamp stamp;
    struct regions regions;
    ARRAY(uint64_t) checked; /* by block: the last epoch in which it was found current */
    ARRAY(uint64_t)
    starts; /* by block: a bit for each early byte that is known to start an instruction */
    bool out_of_memory; /* a function here returned 0 for that reason */
};

void graph_free(struct graph *graph);
size_t graph_bytes(const struct graph *graph);

/* Has all contexts read `image` as it is now, until the next call. */
void graph_set_image(struct graph *graph, ptedge_image *image);

/* These read the code again. They are for the two functions at the end of this file. */
bool graph_check_block(struct graph *graph, uint32_t block);
bool graph_check_link(struct graph *graph, uint32_t link);

/* The context of an image as it is now. */
uint32_t graph_context(struct graph *graph, ptedge_image *image, struct ptedge_space space,
                       enum ptedge_mode mode);

/* The block that starts at `address`, or 0 if no code is there. That is never cached. */
uint32_t graph_block(struct graph *graph, uint32_t context, uint64_t address);

/* Tries again to decode a block that has no instructions, and says why if it still has none. */
enum ptedge_status graph_retry(struct graph *graph, uint32_t block);

/* Whether an instruction of a current block starts at `address`, which lies in it. */
bool graph_has_instruction(struct graph *graph, uint32_t block, uint64_t address);

/* The link of a kind from a block to `target`. Returns 0 if the kind needs code there and there is
 * none, or if a partial link's target is no instruction of the block. */
uint32_t graph_link(struct graph *graph, enum link_kind kind, uint32_t from, uint32_t context,
                    uint64_t target);

/* Fills in a block's `link[to_target]` and returns it; 0 if no code is there. */
uint32_t graph_add_successor(struct graph *graph, uint32_t from, bool to_target);

static inline uint64_t block_end(const struct block *block)
{
    return block->start.address + block->size;
}

static inline struct ptedge_location block_location(const struct block *block, uint64_t distance)
{
    return (struct ptedge_location){block->start.address + distance, block->start.offset + distance,
                                    block->start.module};
}

static inline bool block_ends_in_branch(const struct block *block)
{
    return block->kind >= PTEDGE_CLASS_CONDITIONAL;
}

static inline bool graph_is_suspect(const struct graph *graph, uint32_t block)
{
    return graph->regions.suspects &&
           graph->regions.suspects >> graph->blocks.items[block].region & 1 &&
           (block >= graph->checked.count || graph->checked.items[block] != graph->regions.epoch);
}

static inline bool graph_block_is_current(struct graph *graph, uint32_t block)
{
    return !graph_is_suspect(graph, block) || graph_check_block(graph, block);
}

/* A bit for the region of each of a link's blocks. */
static inline uint32_t graph_link_regions(const struct graph *graph, uint32_t link)
{
    const struct link *known = &graph->links.items[link];
    const struct block *blocks = graph->blocks.items;

    return (known->from ? UINT32_C(1) << blocks[known->from].region : 0) |
           (known->to ? UINT32_C(1) << blocks[known->to].region : 0);
}

/* The link's first block must be current. */
static inline bool graph_link_is_current(struct graph *graph, uint32_t link)
{
    return !graph->regions.suspects || graph_check_link(graph, link);
}

#endif
