#include "base/pool.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define CACHE_LINE_BITS 6

void pool_open(struct huge_pool *pool, size_t size)
{
    if (size < 2 * HUGE_PAGE_BYTES)
        return;
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return;
    madvise(start, size, MADV_HUGEPAGE);
    *pool = (struct huge_pool){
        .start = start, .unused = start + -(uintptr_t)start % HUGE_PAGE_BYTES, .end = start + size};
}

void pool_close(struct huge_pool *pool)
{
    if (pool->start)
        munmap(pool->start, (size_t)(pool->end - pool->start));
}

static unsigned size_class(size_t size)
{
    unsigned bits = CACHE_LINE_BITS;

    while ((size_t)1 << bits < size)
        bits++;
    return bits;
}

void *pool_take(struct huge_pool *pool, size_t *size)
{
    unsigned bits = size_class(*size);
    size_t rounded = (size_t)1 << bits;

    if (!pool || !pool->start || bits >= POOL_SIZE_CLASSES)
        return NULL;
    void **block = pool->released[bits];
    if (block) {
        pool->released[bits] = *block;
    } else if (rounded <= (size_t)(pool->end - pool->unused)) {
        block = (void **)pool->unused;
        pool->unused += rounded;
    } else {
        return NULL;
    }
    *size = rounded;
    return block;
}

void pool_release(struct huge_pool *pool, void *block, size_t size)
{
    if (!pool_holds(pool, block)) {
        free(block);
        return;
    }
    unsigned bits = size_class(size);
    *(void **)block = pool->released[bits];
    pool->released[bits] = block;
}
