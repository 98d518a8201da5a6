/* Memory in huge pages for a decoder's caches. They are many small arrays that grow at once, and
 * faulting those in page by page is a fifth of the time that a first trace takes. */
#ifndef BASE_POOL_H
#define BASE_POOL_H

#include <stdbool.h>
#include <stddef.h>

#define POOL_SIZE_CLASSES 32

/* All zero is a pool with no memory. */
struct huge_pool {
    char *start, *unused, *end;
    void *released[POOL_SIZE_CLASSES]; /* lists of blocks, by the logarithm of their size */
};

/* Reserves at most `size` bytes; perhaps none. */
void pool_open(struct huge_pool *pool, size_t size);
void pool_close(struct huge_pool *pool);

/* A block of `*size` bytes, which is rounded up; NULL if the pool is NULL or has none. */
void *pool_take(struct huge_pool *pool, size_t *size);

/* Gives back a block of the pool, or frees one from malloc. `size` is as given to pool_take. */
void pool_release(struct huge_pool *pool, void *block, size_t size);

static inline bool pool_holds(const struct huge_pool *pool, const void *block)
{
    return pool && (size_t)block - (size_t)pool->start < (size_t)pool->end - (size_t)pool->start;
}

#endif
