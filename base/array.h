/* Growing arrays. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include "base/pool.h"

#include <stdint.h>
#include <stdlib.h>

/* With no pool, the items come from malloc. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        uint32_t count, capacity;                                                                  \
        struct huge_pool *pool;                                                                    \
    }

/* NOLINTNEXTLINE(bugprone-sizeof-expression): an item may be a pointer */
#define ARRAY_ITEM_SIZE(array) (sizeof *(array).items)

/* Makes room for `extra` more items. False if out of memory, with the array unchanged. */
#define ARRAY_RESERVE(array, extra)                                                                \
    ((uint64_t)(array).count + (extra) <= (array).capacity ||                                      \
     array_grow((array).pool, &(array).items, &(array).capacity,                                   \
                (uint64_t)(array).count + (extra), ARRAY_ITEM_SIZE(array)))

/* Appends an item. False if out of memory. */
#define ARRAY_PUSH(array, ...)                                                                     \
    (ARRAY_RESERVE(array, 1) && ((array).items[(array).count] = __VA_ARGS__, ++(array).count))

/* Appends zeroed items until there are `size`. False if out of memory. */
#define ARRAY_COVER(array, size)                                                                   \
    ((array).count >= (size) || array_cover((array).pool, &(array).items, &(array).count,          \
                                            &(array).capacity, size, ARRAY_ITEM_SIZE(array)))

#define ARRAY_BYTES(array) ((size_t)(array).capacity * ARRAY_ITEM_SIZE(array))

#define ARRAY_FREE(array)                                                                          \
    (pool_release((array).pool, (array).items, ARRAY_BYTES(array)), (array).items = NULL,          \
     (array).count = (array).capacity = 0)

/* `items` is the address of the array's pointer. */
bool array_grow(struct huge_pool *pool, void *items, uint32_t *capacity, uint64_t needed,
                size_t item_size);
bool array_cover(struct huge_pool *pool, void *items, uint32_t *count, uint32_t *capacity,
                 uint32_t size, size_t item_size);

/* Zeroed memory for a hash table, to be freed with pool_release. NULL if there is none. */
void *table_new(struct huge_pool *pool, size_t size);

#endif
