/* YAJL does not look at what malloc returns, so its allocations jump out when they fail. */
#ifndef REPORT_JSON_MEMORY_H
#define REPORT_JSON_MEMORY_H

#include <setjmp.h>
#include <stdlib.h>
#include <yajl/yajl_common.h>

static inline void *json_resize(void *escape, void *block, size_t size)
{
    void *resized = realloc(block, size);
    if (!resized)
        longjmp(escape, 1);
    return resized;
}

static inline void *json_allocate(void *escape, size_t size)
{
    return json_resize(escape, NULL, size);
}

static inline void json_release(void *escape, void *block)
{
    (void)escape;
    free(block);
}

#define JSON_MEMORY(escape) (&(yajl_alloc_funcs){json_allocate, json_resize, json_release, escape})

#endif
