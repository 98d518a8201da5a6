#include "libdecode/util/array.h"

#include <string.h>

bool array_grow(void *items, uint32_t *capacity, uint64_t needed, size_t item_size)
{
    uint64_t wanted = *capacity ? *capacity : 16;
    void *memory;

    while (wanted < needed)
        wanted *= 2;
    if (wanted > UINT32_C(1) << 30)
        return false;
    memcpy(&memory, items, sizeof memory);
    memory = realloc(memory, wanted * item_size);
    if (!memory)
        return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = (uint32_t)wanted;
    return true;
}
