/* Chooses where a 64-bit guest's new mappings go: the first gap that fits, so that each run sees
 * the same addresses in every mode. QEMU 7 would put each after the last, even if that is gone, and
 * keep records of every address ever used. */
#include "harness/emulated/plugin/plugin.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ARENA UINT64_C(0x200000000000)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ranges used;
static THREAD_LOCAL bool wanted;

void placement_want(bool want)
{
    wanted = want && guest.is_64_bit;
}

void placement_note(uint64_t address, uint64_t size, bool mapped)
{
    pthread_mutex_lock(&lock);
    (mapped ? ranges_add : ranges_remove)(&used, address, address + size);
    pthread_mutex_unlock(&lock);
}

static uint64_t first_gap(uint64_t size)
{
    uint64_t address = ARENA;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < used.count; i++) {
        struct range range = used.items[i];
        if (range.start > address && range.start - address >= size)
            break;
        if (range.end > address)
            address = range.end;
    }
    pthread_mutex_unlock(&lock);
    return address;
}

/* The plugin is also preloaded into QEMU, which looks for room with this call. The address
 * is only a hint: if it is taken after all, the kernel finds another. */
EXPORTED void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
    if (wanted && !(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_32BIT))) {
        wanted = false;
        address = guest_memory(first_gap(size));
    }
    return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

void placement_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
}
