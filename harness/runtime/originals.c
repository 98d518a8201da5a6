#include "harness/runtime/originals.h"

#include "harness/runtime/links.h"
#include "harness/runtime/modules.h"
#include "harness/runtime/pages.h"
#include "harness/runtime/pools.h"
#include "harness/runtime/snapshot.h"

#define MOST_CHANGES 16384

static struct change {
    uint64_t start, size;
    uint64_t aside; /* 0 if only the protection has changed */
    unsigned protection;
} changes[MOST_CHANGES];
static size_t change_count;
static uint64_t bytes_aside;

static struct mapping_list saved;
static uint32_t saved_region_count;

void originals_save(void)
{
    FOR_MAPPINGS (mapping, 0, UINT64_MAX) {
        mapping->flags |= MAPPING_ORIGINAL;
        if (mapping->protection & PROT_WRITE && !(mapping->flags & MAPPING_SHARED))
            mapping->flags |= MAPPING_SAVED;
    }
    address_space.changed = false;
    saved = address_space;
    size_t size = saved.count * sizeof *saved.mappings;
    saved.mappings = memcpy(reserve(size), address_space.mappings, size);
    saved_region_count = region_count;
}

bool is_original(const struct mapping *mapping)
{
    return mapping->flags & MAPPING_ORIGINAL && snapshot_keeps_pages();
}

static struct change *add_change(const struct mapping *mapping, long number)
{
    if (change_count == MOST_CHANGES) {
        snapshot_spoil(LASTING_MAPPING, number);
        return NULL;
    }
    changes[change_count] =
        (struct change){mapping->start, mapping->end - mapping->start, 0, mapping->protection};
    return &changes[change_count++];
}

void original_note_protection(const struct mapping *mapping, long number)
{
    add_change(mapping, number);
}

static bool move(uint64_t from, uint64_t to, uint64_t size)
{
    return !failed(SYSCALL(mremap, from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to));
}

/* Returns where it is now, or 0 if it has stayed. */
static uint64_t move_aside(struct mapping *mapping, long number)
{
    struct change *change = add_change(mapping, number);
    long aside = change ? reserve_aside(change->size, PROT_NONE, ASIDE_STASH + bytes_aside) : -1;
    mapping->flags &= (uint8_t) ~(MAPPING_ORIGINAL | MAPPING_SAVED);
    if (failed(aside) || !move(mapping->start, (uint64_t)aside, change->size)) {
        snapshot_spoil(LASTING_MAPPING, number);
        return 0;
    }
    bytes_aside += change->size;
    return change->aside = (uint64_t)aside;
}

void original_move_aside(struct mapping *mapping, long number)
{
    if (!move_aside(mapping, number))
        SYSCALL(munmap, mapping->start, mapping->end - mapping->start);
}

void original_replace(struct mapping *mapping, bool with_bytes, long number)
{
    uint64_t aside = move_aside(mapping, number), size = mapping->end - mapping->start;
    if (!aside)
        return;
    SYSCALL(mmap, mapping->start, size, with_bytes ? READ_WRITE : mapping->protection,
            PRIVATE_MEMORY | MAP_FIXED, -1, 0);
    if (!with_bytes)
        return;
    if (!(mapping->protection & PROT_READ))
        SYSCALL(mprotect, aside, size, PROT_READ);
    if (mapping->flags & MAPPING_OF_FILE)
        guest_read((void *)mapping->start, aside, size);
    else
        pages_copy_used(mapping->start, aside, size);
}

void release_mapping(const struct mapping *mapping)
{
    if (pool_end(mapping->start))
        pool_release(mapping);
    else
        SYSCALL(munmap, mapping->start, mapping->end - mapping->start);
}

static void release_new(bool pooled)
{
    FOR_MAPPINGS (mapping, 0, UINT64_MAX) {
        if (mapping->flags & MAPPING_ORIGINAL || !(mapping->flags & MAPPING_POOLED) == pooled)
            continue;
        if (mapping->protection & PROT_EXEC)
            links_revoke(mapping->start, mapping->end);
        release_mapping(mapping);
    }
}

static bool undo_changes(void)
{
    bool undone = true;
    if (change_count)
        pages_distrust_faults();
    while (change_count) {
        const struct change *change = &changes[--change_count];
        mappings_isolate(change->start, change->start + change->size);
        undone &= (!change->aside || move(change->aside, change->start, change->size)) &&
                  SYSCALL(mprotect, change->start, change->size, change->protection) == 0;
    }
    bytes_aside = 0;
    return undone;
}

bool originals_restore(struct rusage *usage)
{
    if (address_space.changed)
        release_new(false);
    if (!undo_changes())
        return false;
    pages_look(usage);
    pages_restore_saved();
    if (address_space.changed) {
        release_new(true);
        memcpy(address_space.mappings, saved.mappings, saved.count * sizeof *saved.mappings);
    }
    address_space.count = saved.count;
    address_space.program_break = saved.program_break;
    address_space.changed = false;
    regions_forget(saved_region_count);
    return true;
}
