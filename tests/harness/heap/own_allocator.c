/* An allocator that never frees. */
#include <stdlib.h>

static _Alignas(16) char pool[1 << 20];
static size_t used;

void *malloc(size_t size)
{
    used += (size + 15) / 16 * 16;
    return used < sizeof pool ? pool + sizeof pool - used : NULL;
}

void free(void *pointer)
{
    (void)pointer;
}
