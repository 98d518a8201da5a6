#include "harness/common/maps.h"
#include "harness/common/ranges.h"
#include "harness/emulated/plugin/plugin.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ranges traced, untraced;

static bool holds(const struct ranges *set, uint64_t address)
{
    pthread_mutex_lock(&lock);
    bool found = ranges_cover(set, address, address + 1);
    pthread_mutex_unlock(&lock);
    return found;
}

bool code_is_known(uint64_t address)
{
    return holds(&traced, address) || holds(&untraced, address);
}

bool code_is_known_traced(uint64_t address)
{
    return holds(&traced, address);
}

void code_unmapped(uint64_t address, uint64_t size)
{
    pthread_mutex_lock(&lock);
    if (!ranges_remove(&traced, address, address + size) ||
        !ranges_remove(&untraced, address, address + size))
        traced.count = untraced.count = 0; /* they are asked for again */
    pthread_mutex_unlock(&lock);
}

static void add(struct ranges *set, uint64_t address, uint64_t size)
{
    code_unmapped(address, size);
    pthread_mutex_lock(&lock);
    ranges_add(set, address, address + size);
    pthread_mutex_unlock(&lock);
}

static void announce(uint64_t address, uint64_t size, uint64_t offset, const char *path)
{
    struct slot *slot = slots_take();
    if (!slot)
        return;
    struct mapping_question *question = (struct mapping_question *)slots_bytes(slot);
    question->address = address;
    question->size = size;
    question->offset = offset;
    snprintf(question->path, sizeof question->path, "%s", path);
    struct ranges *set = slots_ask(slot, SLOT_ASKING) == SLOT_TRACED ? &traced : &untraced;
    slot->state = SLOT_FREE;
    add(set, address, size);
}

void code_mapped(uint64_t address, uint64_t size, int fd, uint64_t offset)
{
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, sizeof path - 1);
    if (length <= 0)
        return;
    path[length] = '\0';
    announce(address, size, offset, path);
}

/* A guest's mapping is also QEMU's, of the same file. */
static bool announce_if_holding(void *context, const struct maps_entry *entry)
{
    uint64_t address = *(const uint64_t *)context + guest.base;
    if (address < entry->start || address >= entry->end)
        return true;
    uint64_t start = entry->start - guest.base, size = entry->end - entry->start;
    if (guest.vdso && guest.vdso - start < size) /* anonymous, but no limit to tell the user of */
        add(&untraced, start, size);
    else
        announce(start, size, entry->offset, entry->path);
    return false;
}

bool code_is_traced(uint64_t address)
{
    if (!code_is_known(address))
        maps_visit(announce_if_holding, &address);
    return holds(&traced, address);
}

void code_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
}
