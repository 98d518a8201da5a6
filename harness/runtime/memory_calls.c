/* The system calls that change the address space. */
#include "harness/runtime/entry.h"
#include "harness/runtime/modules.h"
#include "harness/runtime/originals.h"
#include "harness/runtime/pages.h"
#include "harness/runtime/pools.h"
#include "harness/runtime/snapshot.h"
#include "harness/runtime/syscalls.h"

#include <sys/shm.h>

#define ALL_ACCESS (READ_WRITE | PROT_EXEC)
#define ADDRESS_LIMIT (UINT64_C(1) << 47)

static bool is_range(uint64_t start, uint64_t size)
{
    return start % PAGE == 0 && size && size < ADDRESS_LIMIT && start < ADDRESS_LIMIT;
}

/* With protection keys, code that is only executable could not be read to translate it. */
static unsigned readable_if_code(uint64_t protection)
{
    return (unsigned)protection | (protection & PROT_EXEC ? PROT_READ : 0);
}

static void add_anonymous(uint64_t start, uint64_t end, uint64_t origin, uint8_t flags)
{
    mappings_add((struct mapping){.start = start,
                                  .end = end,
                                  .origin = origin,
                                  .protection = READ_WRITE,
                                  .flags = flags | MAPPING_WRITTEN});
}

/* The hardware's trace has no clock, so all of it must be read before other code can come here. */
static void before_code_goes(uint64_t start, uint64_t end, long number)
{
    bool has_code = false;
    FOR_MAPPINGS (mapping, start, runtime.in_place ? end : start) {
        if (!(mapping->protection & PROT_EXEC) || !(mapping->flags & MAPPING_OF_FILE))
            continue;
        has_code = true;
        if (is_original(mapping)) /* no record of the kernel's would tell of its return */
            snapshot_spoil(LASTING_MAPPING, number);
    }
    if (has_code)
        server_await_drain();
}

/* What is not in the list stays, so the guest cannot unmap the runtime. */
static void unmap(uint64_t start, uint64_t end, long number)
{
    mappings_isolate(start, end);
    before_code_goes(start, end, number);
    FOR_MAPPINGS (mapping, start, end) {
        if (mapping->flags & MAPPING_POOLED && snapshot_keeps_pages())
            pages_look(NULL);
        if (is_original(mapping))
            original_move_aside(mapping, number);
        else
            release_mapping(mapping);
    }
    mappings_remove(start, end);
}

static void make_way(uint64_t start, uint64_t end, long number)
{
    mappings_isolate(start, end);
    before_code_goes(start, end, number);
    FOR_MAPPINGS (mapping, start, end)
        if (is_original(mapping))
            original_move_aside(mapping, number);
}

static long map(uint64_t address, uint64_t size, unsigned protection, unsigned flags,
                int descriptor, uint64_t offset)
{
    bool is_plain = !address && protection == READ_WRITE && flags == PRIVATE_MEMORY;
    uint64_t start = is_plain && is_range(0, size) ? pool_find_room(page_up(size)) : 0;
    if (start && pool_take(start, start + page_up(size))) {
        add_anonymous(start, start + page_up(size), start, MAPPING_POOLED);
        return (long)start;
    }
    if (is_range(address, size) && pool_has_room(address, address + page_up(size)))
        flags = (flags & ~(unsigned)MAP_FIXED_NOREPLACE) | MAP_FIXED;
    if (flags & MAP_FIXED && is_range(address, size))
        make_way(address, address + page_up(size), SYS_mmap);
    long result = SYSCALL(mmap, address, size, protection, flags, descriptor, offset);
    if (failed(result))
        return result;

    bool is_file = !(flags & MAP_ANONYMOUS), is_shared = (flags & MAP_TYPE) != MAP_PRIVATE;
    struct mapping mapping = {
        .start = (uint64_t)result,
        .end = (uint64_t)result + page_up(size),
        .origin = (uint64_t)result - (is_file ? offset : 0),
        .protection = protection & ALL_ACCESS,
        .flags = (uint8_t)((is_file ? MAPPING_OF_FILE : 0) | (is_shared ? MAPPING_SHARED : 0) |
                           (protection & PROT_WRITE || is_shared ? MAPPING_WRITTEN : 0))};
    if (is_file && protection & PROT_EXEC)
        mapping.module = module_of_file(descriptor, &mapping);
    mappings_add(mapping);
    return result;
}

long memory_map(uint64_t address, uint64_t size, unsigned protection, unsigned flags,
                int descriptor, uint64_t offset)
{
    runtime_lock();
    long result = map(address, size, readable_if_code(protection), flags, descriptor, offset);
    runtime_unlock();
    return result;
}

long memory_unmap(uint64_t address, uint64_t size)
{
    if (!is_range(address, size))
        return -EINVAL;
    runtime_lock();
    unmap(address, address + page_up(size), SYS_munmap);
    runtime_unlock();
    return 0;
}

/* Where the guest's mappings from `start` on have their first hole, or `end`. */
static uint64_t mapped_up_to(uint64_t start, uint64_t end)
{
    uint64_t reached = start;
    FOR_MAPPINGS (mapping, start, end)
        if (mapping->start <= reached)
            reached = mapping->end;
    return MIN(reached, end);
}

static long protect(long number, uint64_t start, uint64_t end, const uint64_t *arguments)
{
    unsigned protection = readable_if_code(arguments[2]) & ALL_ACCESS;
    bool gives_key = number == SYS_pkey_mprotect && (int)arguments[3] > 0;
    if (gives_key)
        snapshot_note_key();
    if (arguments[2] & PROT_GROWSDOWN && mapping_at(start))
        start = mapping_at(start)->start;
    mappings_isolate(start, end);
    FOR_MAPPINGS (mapping, start, end) {
        if (gives_key) /* or it would pass to the pool's next user */
            mapping->flags &= (uint8_t)~MAPPING_POOLED;
        if (!is_original(mapping) || protection == mapping->protection)
            continue;
        if (protection & PROT_WRITE && !(mapping->flags & (MAPPING_SAVED | MAPPING_SHARED)))
            original_replace(mapping, true, number);
        else
            original_note_protection(mapping, number);
    }
    long result = kernel_call(number, (long)arguments[0], (long)(end - arguments[0]),
                              readable_if_code(arguments[2]), (long)arguments[3], 0, 0);
    FOR_MAPPINGS (mapping, start, result ? start : end) {
        mapping->protection = (uint8_t)protection;
        mapping->flags |= protection & PROT_WRITE ? MAPPING_WRITTEN : 0;
    }
    mappings_join(start, end);
    return result;
}

long call_mprotect(long number, const uint64_t *arguments)
{
    uint64_t start = arguments[0], end = start + page_up(arguments[1]);
    if (!is_range(start, arguments[1]))
        return gate_syscall(number, arguments);
    runtime_lock();
    uint64_t reached = mapped_up_to(start, end);
    long result = reached > start ? protect(number, start, reached, arguments) : 0;
    runtime_unlock();
    return !result && reached < end ? -ENOMEM : result;
}

void memory_note_forced_write(uint64_t address, uint64_t size, long number)
{
    uint64_t start = page_down(address), end = page_up(address + size);
    if (!is_range(start, size))
        return;
    mappings_isolate(start, end);
    FOR_MAPPINGS (mapping, start, end) {
        if (is_original(mapping) && !(mapping->flags & (MAPPING_SAVED | MAPPING_SHARED))) {
            original_replace(mapping, true, number);
            SYSCALL(mprotect, mapping->start, mapping->end - mapping->start, mapping->protection);
        }
        mapping->flags |= MAPPING_WRITTEN;
    }
    mappings_join(start, end);
}

/* For memory that has to stay where it is. */
static long remap_by_copy(const struct mapping *mapping, uint64_t start, uint64_t size,
                          uint64_t new_size)
{
    long result = map(0, new_size, READ_WRITE, PRIVATE_MEMORY, -1, 0);
    if (failed(result))
        return result;
    guest_read((void *)result, start, size);
    if (mapping->protection != READ_WRITE)
        protect(SYS_mprotect, (uint64_t)result, (uint64_t)result + new_size,
                (uint64_t[4]){(uint64_t)result, 0, mapping->protection});
    unmap(start, start + size, SYS_mremap);
    return result;
}

static long remap(uint64_t start, uint64_t size, uint64_t new_size, unsigned flags, uint64_t to)
{
    if (!mapping_at(start) || mapped_up_to(start, start + size) < start + size)
        return -EFAULT;
    struct mapping old = *mapping_at(start);
    if (new_size <= size && flags <= MREMAP_MAYMOVE) {
        unmap(start + new_size, start + size, SYS_mremap);
        return (long)start;
    }
    if ((is_original(&old) || pool_end(start)) && flags <= MREMAP_MAYMOVE &&
        !(old.flags & (MAPPING_OF_FILE | MAPPING_SHARED)) && old.protection & PROT_READ)
        return flags ? remap_by_copy(&old, start, size, new_size) : -ENOMEM;
    if (is_original(&old) || pool_end(start))
        snapshot_spoil(LASTING_MAPPING, SYS_mremap);
    if (flags & MREMAP_FIXED && is_range(to, new_size))
        make_way(to, to + new_size, SYS_mremap);
    mappings_isolate(start, start + size);
    long result = SYSCALL(mremap, start, size, new_size, flags, to);
    if (failed(result))
        return result;
    if (!(flags & MREMAP_DONTUNMAP))
        mappings_remove(start, start + size);
    mappings_add((struct mapping){.start = (uint64_t)result,
                                  .end = (uint64_t)result + new_size,
                                  .origin = (uint64_t)result - (start - old.origin),
                                  .protection = old.protection,
                                  .flags = old.flags &
                                           (MAPPING_OF_FILE | MAPPING_SHARED | MAPPING_WRITTEN)});
    return result;
}

long call_mremap(const uint64_t *arguments)
{
    if (!is_range(arguments[0], arguments[2]) || arguments[1] >= ADDRESS_LIMIT)
        return -EINVAL;
    runtime_lock();
    long result = remap(arguments[0], page_up(arguments[1]), page_up(arguments[2]),
                        (unsigned)arguments[3], arguments[4]);
    runtime_unlock();
    return result;
}

static void note_advice(struct mapping *mapping, bool discards)
{
    bool keeps_bytes = mapping->flags & MAPPING_SHARED || !(mapping->flags & MAPPING_WRITTEN);
    if (!discards)
        mapping->flags &= (uint8_t)~MAPPING_POOLED;
    if (!is_original(mapping) || (discards && keeps_bytes))
        return;
    if (discards && !(mapping->flags & MAPPING_OF_FILE))
        original_replace(mapping, false, SYS_madvise);
    else
        snapshot_spoil(LASTING_MAPPING, SYS_madvise);
}

long call_madvise(const uint64_t *arguments)
{
    uint64_t start = arguments[0], end = start + page_up(arguments[1]);
    int advice = (int)arguments[2];
    bool discards = advice == MADV_DONTNEED || advice == MADV_FREE;
    /* Each worker is a fork, and needs all of the memory that the entry has. */
    if ((advice == MADV_DONTFORK || advice == MADV_WIPEONFORK) && entry_is_awaited())
        return 0;
    if (!is_range(start, arguments[1]) || !(discards || advice == MADV_DONTFORK ||
                                            advice == MADV_WIPEONFORK || advice == MADV_MERGEABLE))
        return gate_syscall(SYS_madvise, arguments);
    runtime_lock();
    mappings_isolate(start, end);
    FOR_MAPPINGS (mapping, start, end)
        note_advice(mapping, discards);
    mappings_join(start, end);
    long result = SYSCALL(madvise, start, arguments[1], advice);
    runtime_unlock();
    return result;
}

/* Adds as much of a range to the heap as is of one kind, and returns its end, or 0. */
static uint64_t grow_heap(uint64_t start, uint64_t end)
{
    bool is_pooled = pool_end(start) != 0;
    if (is_pooled)
        end = MIN(end, pool_end(start));
    else
        end = MIN(end, pool_after(start));
    if (is_pooled ? !pool_take(start, end)
                  : failed(SYSCALL(mmap, start, end - start, READ_WRITE,
                                   PRIVATE_MEMORY | MAP_FIXED_NOREPLACE, -1, 0)))
        return 0;
    add_anonymous(start, end, address_space.heap_start, is_pooled ? MAPPING_POOLED : 0);
    return end;
}

/* The kernel's break is the runtime's, so the guest's heap is a mapping like any other. */
static bool move_break(uint64_t old_end, uint64_t end)
{
    if (end < old_end)
        unmap(end, old_end, SYS_brk);
    if (end <= old_end)
        return true;
    const struct mapping *next = mapping_from(old_end);
    if (next < mappings_end() && next->start < end)
        return false;
    for (uint64_t start = old_end; start < end;) {
        if (!(start = grow_heap(start, end))) {
            unmap(old_end, end, SYS_brk);
            return false;
        }
    }
    return true;
}

long call_brk(uint64_t wanted)
{
    runtime_lock();
    if (wanted >= address_space.heap_start && wanted < ADDRESS_LIMIT &&
        move_break(page_up(address_space.program_break), page_up(wanted)))
        address_space.program_break = wanted;
    long result = (long)address_space.program_break;
    runtime_unlock();
    return result;
}

long call_shmat(const uint64_t *arguments)
{
    struct shmid_ds segment = {0};
    unsigned protection = (arguments[2] & SHM_RDONLY ? PROT_READ : READ_WRITE) |
                          (arguments[2] & SHM_EXEC ? PROT_EXEC : 0);
    if (arguments[2] & SHM_REMAP)
        snapshot_spoil(LASTING_MAPPING, SYS_shmat);
    runtime_lock();
    long result = SYSCALL(shmat, arguments[0], arguments[1], arguments[2]);
    if (!failed(result) && SYSCALL(shmctl, arguments[0], IPC_STAT, &segment) == 0)
        mappings_add((struct mapping){.start = (uint64_t)result,
                                      .end = (uint64_t)result + page_up(segment.shm_segsz),
                                      .origin = (uint64_t)result,
                                      .protection = (uint8_t)protection,
                                      .flags = MAPPING_SHARED | MAPPING_OF_FILE | MAPPING_WRITTEN});
    runtime_unlock();
    return result;
}

long call_shmdt(uint64_t address)
{
    runtime_lock();
    const struct mapping *mapping = mapping_at(address);
    long result = SYSCALL(shmdt, address);
    if (!result && mapping) {
        if (is_original(mapping))
            snapshot_spoil(LASTING_MAPPING, SYS_shmdt);
        mappings_remove(address, mapping->end);
    }
    runtime_unlock();
    return result;
}
