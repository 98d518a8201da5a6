#include "libdecode/util/array.h"

#include <string.h>
#include <sys/mman.h>

#define SMALL_ARRAY_BYTES (UINT64_C(32) << 10)
#define PAGE_BYTES 4096

void touch_pages(void *memory, size_t size)
{
    size_t skipped = -(uintptr_t)memory % PAGE_BYTES;

    /* Only a hint: a kernel without it takes the faults one at a time. */
    if (size >= skipped + 4 * PAGE_BYTES)
        madvise((char *)memory + skipped, (size - skipped) / PAGE_BYTES * PAGE_BYTES,
                MADV_POPULATE_WRITE);
}

/* Small arrays grow fast, to be copied seldom. Large ones grow by a quarter, which realloc does by
 * moving pages, and are so nearly full that all their pages may be touched at once. */
bool array_grow(void *items, uint32_t *capacity, uint64_t needed, size_t item_size)
{
    uint64_t wanted = *capacity ? *capacity : 16;
    char *memory;

    while (wanted < needed)
        wanted += wanted * item_size < SMALL_ARRAY_BYTES ? wanted * 3 : wanted / 4;
    if (wanted > UINT32_C(1) << 30)
        return false;
    memcpy(&memory, items, sizeof memory);
    memory = realloc(memory, wanted * item_size);
    if (!memory)
        return false;
    if (*capacity * item_size >= SMALL_ARRAY_BYTES)
        touch_pages(memory + *capacity * item_size, (wanted - *capacity) * item_size);
    memcpy(items, &memory, sizeof memory);
    *capacity = (uint32_t)wanted;
    return true;
}

bool array_cover(void *items, uint32_t *count, uint32_t *capacity, uint32_t size, size_t item_size)
{
    char *memory;

    if (size > *capacity && !array_grow(items, capacity, size, item_size))
        return false;
    memcpy(&memory, items, sizeof memory);
    memset(memory + *count * item_size, 0, (size - *count) * item_size);
    *count = size;
    return true;
}
