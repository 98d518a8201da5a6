/* Build-ids, and where perf's cache keeps the file that has one. */
#ifndef LIBDECODE_PERF_BUILD_ID_H
#define LIBDECODE_PERF_BUILD_ID_H

#include "libdecode/perf/record.h"

#include <limits.h>
#include <stdio.h>

#define BUILD_ID_TEXT_SIZE (2 * PERF_BUILD_ID_MAX + 1)

/* perf keeps no more than the first PERF_BUILD_ID_MAX bytes. */
static inline size_t build_id_kept(size_t size)
{
    return size < PERF_BUILD_ID_MAX ? size : PERF_BUILD_ID_MAX;
}

static inline const char *build_id_text(const uint8_t *id, size_t size,
                                        char text[BUILD_ID_TEXT_SIZE])
{
    snprintf(text, BUILD_ID_TEXT_SIZE, "none");
    for (size_t i = 0; i < build_id_kept(size); i++)
        snprintf(text + 2 * i, 3, "%02x", id[i]);
    return text;
}

/* The entry is a folder with the file "elf" or "vdso", or in old caches the file itself. */
static inline bool build_id_entry(const char *cache, const char *id_text, const char *suffix,
                                  char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/.build-id/%.2s/%s%s", cache, id_text, id_text + 2, suffix) <
           PATH_MAX;
}

#endif
