#include "harness/hardware/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE ((size_t)4096)
#define RECORDS_SIZE (RING_OVERHEAD - PAGE)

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

static void copy_out(const uint8_t *ring, size_t ring_size, uint64_t tail, void *to, size_t size)
{
    size_t at = tail & (ring_size - 1);
    size_t before_wrap = size < ring_size - at ? size : ring_size - at;
    memcpy(mempcpy(to, ring + at, before_wrap), ring, size - before_wrap);
}

static void copy_record_bytes(const struct ring *ring, void *to, size_t size)
{
    copy_out(ring->records, RECORDS_SIZE, ring->record_tail, to, size);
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

void ring_take_trace(struct ring *ring, void *to, size_t size)
{
    uint64_t old_tail = ring->trace_tail;
    if (to)
        copy_out(ring->trace, ring->trace_size, old_tail, to, size);
    ring->trace_tail += size;
    __atomic_store_n(&ring->control->aux_tail, ring->trace_tail, __ATOMIC_SEQ_CST);
    ring->trace_filled |= ring_trace_head(ring) - old_tail > ring->trace_size - PAGE;
}
