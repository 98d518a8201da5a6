/* The translations, and what is known of them. All of this needs the lock.
 *
 * A block is a copy of guest code from some address on, through conditional branches that are not
 * taken, up to another branch. In translated code r11 is the trace cursor, and the guest's r11 is
 * in the thread. All other registers, the flags and the stack are the guest's own.
 */
#ifndef HARNESS_RUNTIME_CACHE_H
#define HARNESS_RUNTIME_CACHE_H

#include "harness/runtime/thread.h"

/* What a block's code belongs to. A block serves only where all of this is the same. */
struct scope {
    uint64_t start, end; /* of a file's mapping; for generated code, its origin and 0 */
    uint32_t module;
    uint32_t region : 31;     /* for generated code with no module */
    uint32_t is_volatile : 1; /* so the block checks the guest's bytes as it runs */
};

struct translated_block {
    uint64_t address;
    struct scope scope;
    uint32_t code;       /* its offset in the cache, as all places in translations are given */
    uint32_t entries[2]; /* for indirect branches from untraced and from traced code, or 0 */
    uint32_t first_exit;
    uint32_t next_by_address, next_by_page;
    uint32_t first_link; /* an exit that leads here, and can be unlinked */
    uint32_t bytes;      /* for generated code: where the copy of the guest's bytes is */
    uint16_t size;       /* of those */
    bool is_traced, is_listed, is_reported;
};

enum exit_kind {
    EXIT_FALL_THROUGH,
    EXIT_JUMP,        /* or call */
    EXIT_BRANCH,      /* a conditional branch whose `packet` is still to be written */
    EXIT_CONDITIONAL, /* ... and one whose bit is written */
    EXIT_INDIRECT,    /* r10 has the target, and rcx and r10 are spilt */
    EXIT_SYSCALL,
    EXIT_BREAKPOINT,
    EXIT_STALE,        /* the guest's bytes have changed */
    EXIT_STACK_SWITCH, /* while the handler of a fault is running */
    EXIT_OBSTACLE,
    EXIT_PROBE, /* the guest goes on at `stub` */
};

struct exit {
    /* Where the guest goes on; for EXIT_INDIRECT, the branch. */
    uint64_t address;
    uint32_t block;
    uint32_t site, stub; /* the displacement to patch or 0, and where it leads until then */
    uint32_t next_link;
    union {
        int32_t popped; /* how far an indirect branch moved the stack pointer */
        int32_t probe;
    };
    uint8_t kind, packet;
};

enum point_flag {
    POINT_R11_IS_GUESTS = 1 << 0, /* and the cursor is in the thread */
    POINT_R10_IS_SPILT = 1 << 1,
    POINT_TRACED = 1 << 2,
};

/* Translated code at which the guest's state can be told: `size` bytes that stand for as many at
 * `address`. Every instruction that can fault is in one. */
struct point {
    uint64_t address;
    uint32_t code;
    uint8_t size, flags;
    uint8_t not_taken; /* branches whose bits are not written yet */
    uint8_t borrowed;  /* a register whose value is in the thread, or 0 */
};

extern struct cache {
    uint8_t *code;
    uint32_t size;
    uint32_t hot, cold; /* translations grow upwards, and what seldom runs downwards */
    uint32_t gate;      /* leads to gate_exit */
    uint32_t generation;
    struct translated_block *blocks; /* number 0 stands for none, here and in `exits` */
    struct exit *exits;
    struct point *points;
    uint32_t block_count, exit_count;
    _Atomic uint32_t point_count; /* signal handlers read the points with no lock */
} cache;

void cache_open(void);

/* Makes room for one more block, perhaps by dropping all. */
void cache_make_room(void);
void cache_flush(void);

static inline bool scope_is_generated(const struct scope *scope)
{
    return !scope->end;
}

static inline uint32_t block_number(const struct translated_block *block)
{
    return (uint32_t)(block - cache.blocks);
}

static inline const uint8_t *block_bytes(const struct translated_block *block)
{
    return cache.code + block->bytes;
}

static inline bool cache_holds(uint64_t address)
{
    return address - (uintptr_t)cache.code < cache.size;
}

bool scopes_equal(const struct scope *one, const struct scope *other);

struct translated_block *cache_add_block(uint64_t address, const struct scope *scope);

/* For generated code, the one whose bytes the guest has now. NULL if there is none. */
struct translated_block *cache_find_block(uint64_t address, const struct scope *scope);

/* The point that holds this address of the cache, or NULL. */
const struct point *cache_find_point(uint64_t address);

#endif
