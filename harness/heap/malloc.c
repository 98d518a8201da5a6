/* The C library's functions. C++'s new and delete call these. */
#include "harness/heap/heap.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define ALIGNMENT 16
#define CALLER ((uintptr_t)__builtin_return_address(0))
#define SURELY_STACK                                                                               \
    ((uintptr_t)1 << 20) /* below the first frame, where nothing else is mapped                    \
                          */

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *pointer, size_t size) __asm__("__libc_realloc");
void *glibc_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void glibc_free(void *pointer) __asm__("__libc_free");
extern void *first_frame __asm__("__libc_stack_end");

static void *checked(size_t size, size_t alignment, uintptr_t caller)
{
    struct allocator_stack stack;
    if (!heap_start() || !powerof2(alignment))
        return NULL;
    stack_take(&stack, caller, false);
    return block_new(size, MAX(alignment, ALIGNMENT), &stack);
}

static void *allocate(size_t size, size_t alignment, uintptr_t caller)
{
    void *block = checked(size, alignment, caller);
    return block ? block : glibc_memalign(alignment, size);
}

/* Any other pointer that is not ours may be glibc's. */
static void check_foreign(const void *pointer, uintptr_t caller)
{
    struct allocator_stack stack;
    uintptr_t address = (uintptr_t)pointer;
    if (!heap_start() ||
        ((uintptr_t)first_frame - address >= SURELY_STACK && !is_in_module(address)))
        return;
    stack_take(&stack, caller, false);
    report(HEAP_INVALID_FREE, HEAP_FREE, NULL, address, &stack);
}

static void release(void *pointer, uintptr_t caller)
{
    struct allocator_stack stack;
    if (blocks_hold(pointer)) {
        stack_take(&stack, caller, false);
        block_free(pointer, &stack);
    } else if (pointer) {
        check_foreign(pointer, caller);
        glibc_free(pointer);
    }
}

/* A block always moves, so that each use of the old pointer shows. */
static void *reallocate(void *pointer, size_t size, uintptr_t caller)
{
    struct allocator_stack stack;
    if (!pointer)
        return allocate(size, ALIGNMENT, caller);
    if (!blocks_hold(pointer)) {
        check_foreign(pointer, caller);
        return glibc_realloc(pointer, size);
    }
    stack_take(&stack, caller, false);
    size_t old_size = block_size(pointer, &stack);
    void *moved = size ? block_new(size, ALIGNMENT, &stack) : NULL;
    if (size && !moved && !(moved = glibc_malloc(size)))
        return NULL;
    if (moved)
        memcpy(moved, pointer, MIN(size, old_size));
    block_free(pointer, &stack);
    return moved;
}

static size_t product(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

EXPORTED void *malloc(size_t size)
{
    return allocate(size, ALIGNMENT, CALLER);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    void *block = checked(product(count, size), ALIGNMENT, CALLER);
    return block ? block : glibc_calloc(count, size);
}

EXPORTED void *realloc(void *pointer, size_t size)
{
    return reallocate(pointer, size, CALLER);
}

EXPORTED void *reallocarray(void *pointer, size_t count, size_t size)
{
    return reallocate(pointer, product(count, size), CALLER);
}

EXPORTED void free(void *pointer)
{
    release(pointer, CALLER);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return allocate(size, alignment, CALLER);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return allocate(size, alignment, CALLER);
}

EXPORTED void *valloc(size_t size)
{
    return allocate(size, PAGE, CALLER);
}

EXPORTED void *pvalloc(size_t size)
{
    return allocate(MAX(size, ROUND_UP(size, PAGE)), PAGE, CALLER);
}

EXPORTED int posix_memalign(void **pointer, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || !powerof2(alignment))
        return EINVAL;
    void *block = allocate(size, alignment, CALLER);
    if (block)
        *pointer = block;
    return block ? 0 : ENOMEM;
}

EXPORTED size_t malloc_usable_size(void *pointer)
{
    static size_t (*next)(void *);
    if (blocks_hold(pointer))
        return block_size(pointer, NULL);
    find_next(&next, "malloc_usable_size");
    return next(pointer);
}
