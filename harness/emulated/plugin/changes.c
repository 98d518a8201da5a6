/* Keeps the agent's snapshot of memory, and notes what a run does that the agent must undo. */
#include "harness/common/memory_copy.h"
#include "harness/emulated/plugin/plugin.h"

#include <pthread.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_snapshot;
static struct memory_copy memory;
static struct run_changes changes;
static struct ranges anonymous;
static _Atomic bool dropped_pages; /* of the snapshot, in this run */
static _Atomic uint64_t program_break, saved_break;

void changes_note_effect(enum side_effect effect)
{
    pthread_mutex_lock(&lock);
    changes.effects |= effect;
    pthread_mutex_unlock(&lock);
}

void changes_note_lasting(enum lasting_change change)
{
    pthread_mutex_lock(&lock);
    changes.lasting = change;
    changes.call = syscalls_to_blame();
    pthread_mutex_unlock(&lock);
}

/* Memory that the run did not map itself belongs to the snapshot. */
static bool touches_snapshot(uint64_t address, uint64_t size)
{
    pthread_mutex_lock(&lock);
    bool is_new = size == 0 || ranges_cover(&changes.mapped, address, address + size);
    pthread_mutex_unlock(&lock);
    return has_snapshot && !is_new;
}

void changes_note_altered(uint64_t address, uint64_t size)
{
    if (touches_snapshot(address, size))
        changes_note_lasting(LASTING_MAPPING);
}

void changes_note_freed(uint64_t address, uint64_t size)
{
    if (!touches_snapshot(address, size))
        return;
    pthread_mutex_lock(&lock);
    bool noted = ranges_cover(&anonymous, address, address + size) &&
                 ranges_add(&changes.freed, address, address + size);
    pthread_mutex_unlock(&lock);
    if (!noted)
        changes_note_lasting(LASTING_MAPPING);
}

void changes_note_mapping(uint64_t address, uint64_t size, bool mapped)
{
    pthread_mutex_lock(&lock);
    if (has_snapshot &&
        !(mapped ? ranges_add : ranges_remove)(&changes.mapped, address, address + size))
        changes.lasting = LASTING_MAPPING;
    pthread_mutex_unlock(&lock);
}

void changes_note_advice(uint64_t address, uint64_t size)
{
    if (touches_snapshot(address, size))
        dropped_pages = true;
}

void changes_note_break(uint64_t address)
{
    program_break = address;
    if (address < saved_break)
        dropped_pages = true;
}

void changes_save(struct save_request *request)
{
    has_snapshot = memory_save(&memory, &request->writable, guest.base);
    request->bytes_saved = has_snapshot ? memory.size : 0;
    saved_break = program_break;
    ranges_copy(&anonymous, &request->anonymous);
    changes.lasting = changes.effects = 0;
}

static void take_freed_from_mapped(void)
{
    for (size_t i = 0; i < changes.freed.count; i++)
        if (!ranges_remove(&changes.mapped, changes.freed.items[i].start,
                           changes.freed.items[i].end))
            changes.lasting = LASTING_MAPPING;
}

void changes_report(struct run_changes *report)
{
    pthread_mutex_lock(&lock);
    take_freed_from_mapped();
    memcpy(report, &changes, offsetof(struct run_changes, mapped));
    ranges_copy(&report->mapped, &changes.mapped);
    ranges_copy(&report->freed, &changes.freed);
    pthread_mutex_unlock(&lock);
}

void changes_restore(int pagemap)
{
    memory_restore(&memory, dropped_pages || (changes.effects & EFFECT_FORK) ? -1 : pagemap);
    dropped_pages = false;
    /* The agent's mapping again of what was freed is no change. */
    changes.lasting = changes.effects = 0;
    take_freed_from_mapped();
    changes.freed.count = 0;
    changes.call = NO_SYSCALL;
}

void changes_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    has_snapshot = false;
}
