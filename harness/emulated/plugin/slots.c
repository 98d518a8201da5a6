#include "harness/common/protocol.h"
#include "harness/emulated/plugin/plugin.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct trace_memory *trace_memory;
static char events_path[48];

bool slots_connect(int keeper)
{
    char path[sizeof events_path];
    snprintf(events_path, sizeof events_path, CHANNEL_PATH, keeper, CHANNEL_EVENTS);
    snprintf(path, sizeof path, CHANNEL_PATH, keeper, CHANNEL_TRACE);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    trace_memory = mmap(NULL, sizeof *trace_memory, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return trace_memory != MAP_FAILED;
}

/* The guest shares our descriptors, so we keep none. */
void slots_send(struct event event)
{
    int fd = open(events_path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    event.magic = EVENT_MAGIC;
    ssize_t written = write(fd, &event, sizeof event);
    (void)written;
    close(fd);
}

/* If this fails the harness's own polling finds the slot. */
static void wake_reader(void)
{
    slots_send((struct event){.type = EVENT_TRACE_READY});
}

static struct slot *take_free_slot(void)
{
    for (uint32_t i = 0; i < TRACE_SLOTS; i++) {
        struct slot *slot = &trace_memory->slots[i];
        uint32_t state = SLOT_FREE;
        if (slot->state != SLOT_FREE ||
            !atomic_compare_exchange_strong(&slot->state, &state, SLOT_TAKEN))
            continue;
        uint32_t used = trace_memory->slots_used;
        while (used <= i && !atomic_compare_exchange_weak(&trace_memory->slots_used, &used, i + 1))
            continue;
        return slot;
    }
    return NULL;
}

/* Waits for the harness to free the slot of a thread that has ended, if there is one. */
static bool reclaim_slot(void)
{
    for (size_t i = 0; i < TRACE_SLOTS; i++) {
        _Atomic uint32_t *state = &trace_memory->slots[i].state;
        if (*state == SLOT_CLOSED || *state == SLOT_FREE) {
            wake_reader();
            usleep(1000);
            return true;
        }
    }
    return false;
}

struct slot *slots_take(void)
{
    struct slot *slot;
    while (!(slot = take_free_slot())) {
        if (!reclaim_slot()) {
            trace_memory->no_slot = 1;
            return NULL;
        }
    }
    slot->pid = getpid();
    slot->tid = gettid();
    return slot;
}

uint8_t *slots_bytes(const struct slot *slot)
{
    return trace_memory->bytes[slot - trace_memory->slots];
}

enum slot_state slots_ask(struct slot *slot, enum slot_state state)
{
    slot->state = state;
    wake_reader();
    uint32_t answer;
    while ((answer = slot->state) == state)
        syscall(SYS_futex, &slot->state, FUTEX_WAIT, state, &(struct timespec){.tv_sec = 1});
    return answer;
}
