/* Memory for commands. None is of use in part, so running out of memory exits. */
#ifndef CLI_MEMORY_H
#define CLI_MEMORY_H

#include "base/array.h"

#include <err.h>
#include <stdlib.h>

_Noreturn static inline void out_of_memory(void)
{
    errx(EXIT_FAILURE, "out of memory");
}

static inline void *allocated(void *pointer)
{
    if (!pointer)
        out_of_memory();
    return pointer;
}

static inline void *zeroed(size_t count, size_t size)
{
    return allocated(calloc(count ? count : 1, size));
}

#define PUSH(array, ...) (ARRAY_PUSH(array, __VA_ARGS__) ? (void)0 : out_of_memory())

#endif
