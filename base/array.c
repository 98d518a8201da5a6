#include "base/array.h"

#include <string.h>
#include <sys/mman.h>

#define SMALL_ARRAY_BYTES (UINT64_C(32) << 10)
#define PAGE_BYTES 4096

/* Faults in memory that is about to be used, which costs half as much in one call. */
static void touch_pages(void *memory, size_t size)
{
    size_t skipped = -(uintptr_t)memory % PAGE_BYTES;

    /* Only a hint: a kernel without it takes the faults one at a time. */
    if (size >= skipped + 4 * PAGE_BYTES)
        madvise((char *)memory + skipped, (size - skipped) / PAGE_BYTES * PAGE_BYTES,
                MADV_POPULATE_WRITE);
}

/* Returns a block of `*size` bytes or more that starts with the old one; NULL if there is none. */
static char *enlarge(struct huge_pool *pool, char *old, size_t old_size, size_t *size)
{
    if (old && !pool_holds(pool, old)) {
        char *memory = realloc(old, *size);
        if (memory && old_size >= SMALL_ARRAY_BYTES)
            touch_pages(memory + old_size, *size - old_size);
        return memory;
    }
    char *memory = pool_take(pool, size);
    if (!memory)
        memory = malloc(*size);
    if (memory && old) {
        memcpy(memory, old, old_size);
        pool_release(pool, old, old_size);
    }
    return memory;
}

/* Small arrays grow fast, to be copied seldom. Large ones grow by a quarter, which realloc does by
 * moving pages, and are so nearly full that all their pages may be touched at once. */
bool array_grow(struct huge_pool *pool, void *items, uint32_t *capacity, uint64_t needed,
                size_t item_size)
{
    uint64_t wanted = *capacity ? *capacity : 16;
    char *memory;

    while (wanted < needed)
        wanted += wanted * item_size < SMALL_ARRAY_BYTES ? wanted * 3 : wanted / 4;
    if (wanted > UINT32_C(1) << 30)
        return false;
    size_t size = wanted * item_size;
    memcpy(&memory, items, sizeof memory);
    if (!(memory = enlarge(pool, memory, *capacity * item_size, &size)))
        return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = (uint32_t)(size / item_size);
    return true;
}

bool array_cover(struct huge_pool *pool, void *items, uint32_t *count, uint32_t *capacity,
                 uint32_t size, size_t item_size)
{
    char *memory;

    if (size > *capacity && !array_grow(pool, items, capacity, size, item_size))
        return false;
    memcpy(&memory, items, sizeof memory);
    memset(memory + *count * item_size, 0, (size - *count) * item_size);
    *count = size;
    return true;
}

void *table_new(struct huge_pool *pool, size_t size)
{
    void *memory = pool_take(pool, &size);

    if (!memory && (memory = malloc(size)))
        touch_pages(memory, size);
    return memory ? memset(memory, 0, size) : NULL;
}
