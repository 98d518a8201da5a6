#include "harness/common/memory_copy.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE UINT64_C(4096)
#define MOST_WRITABLE (UINT64_C(64) << 30)

/* Bits of an entry in pagemap. */
#define PRESENT (UINT64_C(1) << 63)
#define SWAPPED (UINT64_C(1) << 62)
#define OF_A_FILE (UINT64_C(1) << 61)
#define EXCLUSIVE (UINT64_C(1) << 56)
#define ENTRIES_AT_ONCE 512

/* Stacks and heaps grow into the pages beside those in use, and copying a page is some ten times
 * cheaper than faulting it in again. */
#define MARGIN (16 * PAGE)
#define SMALLEST_UNTOUCHED (32 * PAGE)
#define CHEAPER_TO_COPY (4 * PAGE) /* than to ask which pages need it */

static void *pointer_to(uint64_t address)
{
    return (void *)(uintptr_t)address;
}

/* If a set is full the pages stay among the copied ones, which is merely slower. */
static void leave_out(struct memory_copy *copy, uint64_t start, uint64_t end)
{
    if (end - start >= 2 * MARGIN + SMALLEST_UNTOUCHED &&
        ranges_add(&copy->untouched, start + MARGIN, end - MARGIN) &&
        !ranges_remove(&copy->copied, start + MARGIN, end - MARGIN))
        ranges_remove(&copy->untouched, start + MARGIN, end - MARGIN);
}

static void find_untouched(struct memory_copy *copy, int pagemap, uint64_t start, uint64_t end)
{
    uint64_t entries[ENTRIES_AT_ONCE], address = start, untouched_from = start;
    while (address < end) {
        ssize_t got = pread(pagemap, entries, sizeof entries, (off_t)(address / PAGE * 8));
        if (got < 8)
            break;
        for (ssize_t i = 0; i < got / 8 && address < end; i++, address += PAGE) {
            if (entries[i] & (PRESENT | SWAPPED)) {
                leave_out(copy, untouched_from, address);
                untouched_from = address + PAGE;
            }
        }
    }
    leave_out(copy, untouched_from, address);
}

static uint64_t total_size(const struct ranges *set)
{
    uint64_t size = 0;
    for (size_t i = 0; i < set->count; i++)
        size += set->items[i].end - set->items[i].start;
    return size;
}

bool memory_save(struct memory_copy *copy, const struct ranges *writable, uint64_t base)
{
    if (total_size(writable) > MOST_WRITABLE)
        return false;
    int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    bool listed = true;
    for (size_t i = 0; listed && i < writable->count; i++) {
        uint64_t start = writable->items[i].start + base, end = writable->items[i].end + base;
        listed = ranges_add(&copy->copied, start, end);
        if (pagemap >= 0)
            find_untouched(copy, pagemap, start, end);
    }
    if (pagemap >= 0)
        close(pagemap);
    if (!listed)
        return false;

    copy->size = (size_t)total_size(&copy->copied);
    copy->bytes = mmap(NULL, copy->size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (copy->bytes == MAP_FAILED)
        return false;
    uint8_t *to = copy->bytes;
    for (size_t i = 0; i < copy->copied.count; i++) {
        struct range range = copy->copied.items[i];
        to = mempcpy(to, pointer_to(range.start), (size_t)(range.end - range.start));
    }
    return true;
}

static bool may_be_written(uint64_t entry)
{
    return !(entry & PRESENT) || (entry & (OF_A_FILE | EXCLUSIVE)) == EXCLUSIVE;
}

static void restore_range(struct range range, const uint8_t *from, int pagemap)
{
    uint64_t entries[ENTRIES_AT_ONCE], address = range.start;
    while (pagemap >= 0 && range.end - address > CHEAPER_TO_COPY) {
        uint64_t left = (range.end - address) / PAGE;
        size_t wanted = left < ENTRIES_AT_ONCE ? (size_t)left : ENTRIES_AT_ONCE;
        ssize_t got = pread(pagemap, entries, wanted * 8, (off_t)(address / PAGE * 8));
        if (got < 8)
            break;
        for (ssize_t i = 0; i < got / 8; i++, address += PAGE, from += PAGE)
            if (may_be_written(entries[i]))
                memcpy(pointer_to(address), from, PAGE);
    }
    memcpy(pointer_to(address), from, (size_t)(range.end - address));
}

void memory_restore(const struct memory_copy *copy, int pagemap)
{
    for (size_t i = 0; i < copy->untouched.count; i++) {
        struct range range = copy->untouched.items[i];
        madvise(pointer_to(range.start), (size_t)(range.end - range.start), MADV_DONTNEED);
    }
    const uint8_t *from = copy->bytes;
    for (size_t i = 0; i < copy->copied.count; i++) {
        struct range range = copy->copied.items[i];
        restore_range(range, from, pagemap);
        from += range.end - range.start;
    }
}
