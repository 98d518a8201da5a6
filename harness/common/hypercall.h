/* The agent calls the plugin by a system call that no kernel has: (HYPERCALL, request, pointer). */
#ifndef HARNESS_COMMON_HYPERCALL_H
#define HARNESS_COMMON_HYPERCALL_H

#include "harness/common/ranges.h"

/* The number is also the spare fourth argument of the agent's own mprotect. */
#define HYPERCALL 0x7074

/* What the plugin raises once it has translated the block of HYPERCALL_NEXT_BLOCK. */
#define WARMING_SIGNAL SIGUSR2

enum hypercall {
    HYPERCALL_BEGIN_RUN,  /* trace this thread, from a PSB */
    HYPERCALL_END_RUN,    /* stop tracing it */
    HYPERCALL_THREADS,    /* out: their number, as a uint32_t */
    HYPERCALL_NEXT_BLOCK, /* out: a uint64_t address to go to, or 0 */
    HYPERCALL_SAVE,       /* in and out: struct save_request */
    HYPERCALL_CHANGES,    /* out: struct run_changes */
    HYPERCALL_RESTORE,    /* once `freed` is mapped again. In: an int, the descriptor of
                             /proc/self/pagemap or -1 */
};

struct save_request {
    uint64_t bytes_saved; /* out; 0 if it failed */
    struct ranges writable;
    struct ranges anonymous; /* the part of that which a run may unmap, as it can be made again */
};

enum side_effect {
    EFFECT_SETTING = 1, /* may have changed handlers, timers, limits or the directory */
    EFFECT_THREAD = 2,
    EFFECT_FORK = 4,
    EFFECT_CHILD = 8, /* may have a child, which a run on the CPU always may */
};

/* What a run did since the save or the last restore. */
struct run_changes {
    uint32_t lasting;      /* enum lasting_change */
    uint32_t effects;      /* of enum side_effect */
    int32_t call, padding; /* as in struct event */
    struct ranges freed;   /* of the snapshot's anonymous memory */
    struct ranges mapped;  /* outside that */
};

#endif
