/* What the checking allocator finds. See docs/heap.md. */
#ifndef HARNESS_HEAP_ERROR_H
#define HARNESS_HEAP_ERROR_H

#include <stdbool.h>
#include <stdint.h>

#define HEAP_STACK_DEPTH 12

enum heap_error_kind {
    HEAP_OVERFLOW,
    HEAP_UNDERFLOW,
    HEAP_USE_AFTER_FREE, /* or after realloc */
    HEAP_DOUBLE_FREE,
    HEAP_INVALID_FREE,
    HEAP_ERROR_KINDS,
};

enum heap_access {
    HEAP_READ,
    HEAP_WRITE,
    HEAP_EARLIER_WRITE, /* known only by the bytes that it changed */
    HEAP_FREE,
    HEAP_ACCESSES,
};

struct heap_frame {
    const char *module; /* its file, or NULL */
    uint64_t address;   /* as objdump shows it; with no module, as it ran */
};

/* Innermost first, and without the allocator's own frames. A frame is the last byte of a call, but
 * the first of a read or a write is that instruction. */
struct heap_stack {
    unsigned depth;
    struct heap_frame frames[HEAP_STACK_DEPTH];
};

struct heap_error {
    enum heap_error_kind kind;
    enum heap_access access;
    uint64_t size;  /* of the block; a free may be of none, and then `allocated` is empty */
    int64_t offset; /* of the byte, from the block's start */
    /* An earlier write is found where the block is freed or, with this empty, when the run ends. */
    struct heap_stack found;
    struct heap_stack allocated, freed;
};

static inline const char *heap_error_name(enum heap_error_kind kind)
{
    static const char *const names[HEAP_ERROR_KINDS] = {
        [HEAP_OVERFLOW] = "heap overflow",        [HEAP_UNDERFLOW] = "heap underflow",
        [HEAP_USE_AFTER_FREE] = "use after free", [HEAP_DOUBLE_FREE] = "double free",
        [HEAP_INVALID_FREE] = "invalid free",
    };
    return names[kind];
}

/* Such as "heap overflow: a read at offset 16 of a block of 16 bytes". Returns `text`. */
#define HEAP_SUMMARY_SIZE 112
const char *heap_error_summary(const struct heap_error *error, char text[HEAP_SUMMARY_SIZE]);

/* The call stacks as lines of text, with function names, for the caller to free; or NULL. */
char *heap_error_stacks(const struct heap_error *error);

/* Equal for errors of one kind at the same places. */
uint64_t heap_error_hash(const struct heap_error *error);

#endif
