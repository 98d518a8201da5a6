/* Linked with --wrap for each of these functions. */
#include "tests/libdecode/faults/allocator.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct allocator allocator;

static bool grant(size_t size)
{
    size_t number = atomic_fetch_add(&allocator.count, 1) + 1;

    if (size > allocator.largest)
        allocator.largest = size;
    if (number < allocator.first_to_fail || number > allocator.last_to_fail)
        return true;
    errno = ENOMEM;
    return false;
}

#define WRAP(name, size, parameters, arguments)                                                    \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return grant(size) ? __real_##name arguments : NULL;                                       \
    }

WRAP(malloc, size, (size_t size), (size))
WRAP(calloc, (count * size), (size_t count, size_t size), (count, size))
WRAP(aligned_alloc, size, (size_t alignment, size_t size), (alignment, size))
WRAP(realloc, size, (void *old, size_t size), (old, size))
WRAP(reallocarray, (count * size), (void *old, size_t count, size_t size), (old, count, size))
WRAP(strdup, strlen(text), (const char *text), (text))
