/* Reads /proc/self/maps without touching the heap, which may be the target's. */
#ifndef HARNESS_COMMON_MAPS_H
#define HARNESS_COMMON_MAPS_H

#include <stdbool.h>
#include <stdint.h>

struct maps_entry {
    uint64_t start, end, offset;
    bool writable, shared;
    const char *path; /* "" if there is none */
};

/* Returns false if the list cannot be read, or as soon as `visit` does. */
bool maps_visit(bool (*visit)(void *context, const struct maps_entry *entry), void *context);

/* strtoull without the process's locale, which a snapshot may be about to restore: its tables can
 * be unmapped already. */
uint64_t maps_number(const char *text, char **end, int base);

#endif
