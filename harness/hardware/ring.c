#include "harness/hardware/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE ((size_t)4096)
#define RECORDS_SIZE (32 * PAGE)

int ring_map(struct ring *ring, int fd, size_t trace_size)
{
    /* Both are writable: a read-only ring would overwrite what we have not read. */
    int access = PROT_READ | PROT_WRITE;
    struct perf_event_mmap_page *control =
        mmap(NULL, PAGE + RECORDS_SIZE, access, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED)
        return errno;
    control->aux_offset = PAGE + RECORDS_SIZE;
    control->aux_size = trace_size;
    const uint8_t *trace = mmap(NULL, trace_size, access, MAP_SHARED, fd, PAGE + RECORDS_SIZE);
    if (trace == MAP_FAILED) {
        int failure = errno;
        munmap(control, PAGE + RECORDS_SIZE);
        return failure;
    }
    *ring = (struct ring){.control = control,
                          .records = (const uint8_t *)control + PAGE,
                          .trace = trace,
                          .trace_size = trace_size};
    return 0;
}

void ring_unmap(struct ring *ring)
{
    if (!ring->control)
        return;
    munmap((void *)ring->trace, ring->trace_size);
    munmap(ring->control, PAGE + RECORDS_SIZE);
    ring->control = NULL;
}

uint64_t ring_record_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_SEQ_CST);
}

uint64_t ring_trace_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->aux_head, __ATOMIC_SEQ_CST);
}

static void copy_record_bytes(const struct ring *ring, void *to, size_t size)
{
    size_t at = ring->record_tail % RECORDS_SIZE;
    size_t before_wrap = size < RECORDS_SIZE - at ? size : RECORDS_SIZE - at;
    memcpy(to, ring->records + at, before_wrap);
    memcpy((uint8_t *)to + before_wrap, ring->records, size - before_wrap);
}

/* Here and below, the head is read after the tail moves, so as to see the fullest the ring was. */
void ring_take_record(struct ring *ring, struct record *record)
{
    copy_record_bytes(ring, record, sizeof record->header);
    size_t size = record->header.size;
    copy_record_bytes(ring, record, size < sizeof *record ? size : sizeof *record);

    uint64_t old_tail = ring->record_tail;
    ring->record_tail += size;
    __atomic_store_n(&ring->control->data_tail, ring->record_tail, __ATOMIC_SEQ_CST);
    ring->records_filled |= ring_record_head(ring) - old_tail > RECORDS_SIZE - sizeof *record;
}

const uint8_t *ring_peek_trace(const struct ring *ring, uint64_t end, size_t *size)
{
    size_t at = ring->trace_tail & (ring->trace_size - 1);
    uint64_t left = end - ring->trace_tail;
    *size = left < ring->trace_size - at ? left : ring->trace_size - at;
    return ring->trace + at;
}

void ring_free_trace(struct ring *ring, uint64_t new_tail)
{
    uint64_t old_tail = ring->trace_tail;
    ring->trace_tail = new_tail;
    __atomic_store_n(&ring->control->aux_tail, new_tail, __ATOMIC_SEQ_CST);
    ring->trace_filled |= ring_trace_head(ring) - old_tail > ring->trace_size - PAGE;
}
