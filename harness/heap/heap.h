/* The checking allocator, which is preloaded into a second copy of the target. See docs/heap.md.
 *
 * No address is used twice. A *guarded* block ends at a page that cannot be accessed, and becomes
 * such pages when it is freed. When those run out, blocks are *packed* side by side, and filled
 * when they are freed. Both have margins of a known byte. What neither takes goes to glibc. */
#ifndef HARNESS_HEAP_HEAP_H
#define HARNESS_HEAP_HEAP_H

#include "harness/heap/shared.h"

#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))
#define PAGE ((uintptr_t)4096)
#define ROUND_UP(value, step) (((value) + (step)-1) & ~((uintptr_t)(step)-1))

extern struct heap_memory *shared;

/* stacks.c */

struct allocator_stack {
    uintptr_t frames[HEAP_STACK_DEPTH]; /* 0 past the last */
};

/* The stack from the frame that goes on at `address`: a return address, or an instruction that
 * faulted. It is that frame alone unless ptedge wants more, as unwinding is slow. */
void stack_take(struct allocator_stack *stack, uintptr_t address, bool has_faulted);

/* A block's stack is kept as a number, which is 0 for none. Call these under the lock. */
uint32_t stack_keep(const struct allocator_stack *stack);
struct allocator_stack stack_kept(uint32_t number);

/* blocks.c */

struct heap_block {
    uintptr_t start;
    size_t size;
    uint32_t allocated, freed;
    bool is_freed;
    bool is_closed; /* its pages cannot be accessed */
};

/* Address space that takes no memory until it is written, or NULL. */
void *reserve(size_t size, int protection);

bool blocks_open(void);

/* Zeroed memory, or NULL if it cannot be checked. */
void *block_new(size_t size, size_t alignment, const struct allocator_stack *stack);

bool blocks_hold(const void *pointer);

/* For a pointer that they hold. Each reports an error unless it is the start of a live block; the
 * first, without a stack, returns 0 in place of that. */
size_t block_size(const void *pointer, const struct allocator_stack *stack);
void block_free(void *pointer, const struct allocator_stack *stack);

/* Reports an error if the fault is at a guard or in a freed block. */
void blocks_judge_fault(uintptr_t address, enum heap_access access, uintptr_t instruction);

/* Reports an error if any margin, or any freed block, has been written to. */
void blocks_check(void);

void blocks_lock(void);
void blocks_unlock(void);

/* report.c */

/* Tells ptedge, and ends the process. `block` and `found` may be NULL. */
_Noreturn void report(enum heap_error_kind kind, enum heap_access access,
                      const struct heap_block *block, uintptr_t address,
                      const struct allocator_stack *found);

/* Whether the address is in a loaded file. */
bool is_in_module(uintptr_t address);

/* faults.c */

void faults_catch(void);

/* start.c */

/* Sets the allocator up, the first time. False if it is not to check this process. */
bool heap_start(void);

/* Whether it was preloaded by hand, as for a debugger. An error then aborts. */
bool heap_is_alone(void);

/* Sets the pointer at `function` to the next function of that name, unless it is set. */
void find_next(void *function, const char *name);

#endif
