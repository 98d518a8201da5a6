/* The memory that the checking allocator shares with ptedge. Its layout is the same in 32- and
 * 64-bit code. The target can write to it too, so ptedge checks what it reads. */
#ifndef HARNESS_HEAP_SHARED_H
#define HARNESS_HEAP_SHARED_H

#include "harness/heap_error.h"

#include <stdatomic.h>

/* "KEEP PATH": 1 if the programs that the target starts are checked too, and this memory's file. */
#define HEAP_VARIABLE "PTEDGE_HEAP"

/* What checks every block, for a run that ends without the C library's exit. */
#define HEAP_CHECK_FUNCTION "ptedge_check_heap"

#define HEAP_MODULES 16
#define HEAP_PATH_SIZE 1024

enum heap_state {
    HEAP_NOT_LOADED,
    HEAP_CHECKING,
    HEAP_OTHER_ALLOCATOR,
    HEAP_NO_ROOM,
};

enum heap_shortfall {
    HEAP_SOME_UNGUARDED = 1 << 0,
    HEAP_SOME_UNCHECKED = 1 << 1,
};

struct shared_stack {
    uint64_t addresses[HEAP_STACK_DEPTH];
    uint8_t modules[HEAP_STACK_DEPTH]; /* HEAP_MODULES for none */
    uint32_t depth;
};

struct shared_error {
    uint64_t size;
    int64_t offset;
    uint32_t kind, access;
    int32_t pid, tid;
    struct shared_stack found, allocated, freed;
    char modules[HEAP_MODULES][HEAP_PATH_SIZE];
};

struct heap_memory {
    uint32_t is_running, is_light, wants_stacks; /* ptedge's */
    uint32_t state;
    _Atomic uint32_t shortfalls;
    _Atomic uint32_t is_claimed, is_written; /* `error`, by the first thread that finds one */
    _Alignas(8) uint64_t exit_function; /* the first program's `_exit`, which checks every block */
    struct shared_error error;
};

_Static_assert(sizeof(struct shared_stack) % 8 == 0, "the two widths would pad it differently");

#endif
