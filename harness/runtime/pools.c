#include "harness/runtime/pools.h"

#include "harness/runtime/pages.h"
#include "harness/runtime/snapshot.h"

#define POOL_SIZE (UINT64_C(64) << 20)
#define LARGEST_PIECE (UINT64_C(4) << 20)
#define POOL_FLAGS (PRIVATE_MEMORY | MAP_NORESERVE)

enum {
    HEAP_POOL,
    MMAP_POOL,
    POOL_COUNT
};
static uint64_t starts[POOL_COUNT];

void pools_open(void)
{
    long found[POOL_COUNT] = {SYSCALL(mmap, page_up(address_space.program_break), POOL_SIZE,
                                      PROT_NONE, POOL_FLAGS | MAP_FIXED_NOREPLACE, -1, 0),
                              reserve_aside(POOL_SIZE, PROT_NONE, ASIDE_POOL)};
    for (size_t i = 0; i < POOL_COUNT; i++) {
        if (!failed(found[i])) {
            starts[i] = (uint64_t)found[i];
            pages_watch_zero(starts[i], starts[i] + POOL_SIZE);
        }
    }
}

uint64_t pool_end(uint64_t address)
{
    for (size_t i = 0; i < POOL_COUNT; i++)
        if (starts[i] && address - starts[i] < POOL_SIZE)
            return starts[i] + POOL_SIZE;
    return 0;
}

uint64_t pool_after(uint64_t address)
{
    uint64_t first = UINT64_MAX;
    for (size_t i = 0; i < POOL_COUNT; i++)
        if (starts[i] > address)
            first = MIN(first, starts[i]);
    return first;
}

/* From the top down, as the kernel does. */
uint64_t pool_find_room(uint64_t size)
{
    uint64_t start = starts[MMAP_POOL], end = start + POOL_SIZE;
    if (!start || size > LARGEST_PIECE)
        return 0;
    for (const struct mapping *above = mapping_from(end);
         above > address_space.mappings && above[-1].end > end - size; above--) {
        end = above[-1].start;
        if (end < start + size)
            return 0;
    }
    return end - size;
}

bool pool_has_room(uint64_t start, uint64_t end)
{
    const struct mapping *next = mapping_from(start);
    return end <= pool_end(start) && (next == mappings_end() || next->start >= end);
}

bool pool_take(uint64_t start, uint64_t end)
{
    return SYSCALL(mprotect, start, end - start, READ_WRITE) == 0;
}

void pool_release(const struct mapping *mapping)
{
    uint64_t size = mapping->end - mapping->start;
    if (mapping->flags & MAPPING_POOLED && mapping->protection & PROT_WRITE &&
        snapshot_keeps_pages()) {
        pages_restore_zero(mapping->start, mapping->end);
        SYSCALL(mprotect, mapping->start, size, PROT_NONE);
    } else {
        SYSCALL(mmap, mapping->start, size, PROT_NONE, POOL_FLAGS | MAP_FIXED, -1, 0);
    }
}
