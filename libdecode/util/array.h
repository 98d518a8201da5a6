/* Growing arrays. */
#ifndef LIBDECODE_UTIL_ARRAY_H
#define LIBDECODE_UTIL_ARRAY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        uint32_t count, capacity;                                                                  \
    }

/* Makes room for `extra` more items. False if out of memory, with the array unchanged. */
#define ARRAY_RESERVE(array, extra)                                                                \
    ((uint64_t)(array).count + (extra) <= (array).capacity ||                                      \
     array_grow(&(array).items, &(array).capacity, (uint64_t)(array).count + (extra),              \
                sizeof *(array).items))

/* Appends zeroed items until there are `size`. False if out of memory. */
#define ARRAY_COVER(array, size)                                                                   \
    ((array).count >= (size) ||                                                                    \
     array_cover(&(array).items, &(array).count, &(array).capacity, size, sizeof *(array).items))

#define ARRAY_BYTES(array) ((size_t)(array).capacity * sizeof *(array).items)

#define ARRAY_FREE(array)                                                                          \
    (free((array).items), (array).items = NULL, (array).count = (array).capacity = 0)

/* `items` is the address of the array's pointer. */
bool array_grow(void *items, uint32_t *capacity, uint64_t needed, size_t item_size);
bool array_cover(void *items, uint32_t *count, uint32_t *capacity, uint32_t size, size_t item_size);

/* Faults in memory that is about to be used, which costs half as much in one call. */
void touch_pages(void *memory, size_t size);

#endif
