/* The memory shared with the kernel: a ring of records, and one of trace that they point into. */
#ifndef HARNESS_HARDWARE_RING_H
#define HARNESS_HARDWARE_RING_H

#include <limits.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RING_SMALLEST ((size_t)128 << 10)
#define RING_LARGEST ((size_t)16 << 20)
#define RING_OVERHEAD ((size_t)132 << 10) /* a page of control, and the records */
#define RING_REMEDY "'sudo sysctl kernel.perf_event_mlock_kb=20000' allows a larger one"

/* The records that we ask for, as perf_event_open(2) lays them out. */
struct record {
    struct perf_event_header header;
    union {
        struct {
            uint64_t offset, size, flags;
            int32_t pid, tid;
        } aux;
        struct {
            int32_t pid, tid;
            uint64_t address, size, offset;
            uint32_t device[2];
            uint64_t inode, inode_generation;
            uint32_t protection, flags;
            char path[PATH_MAX + 8];
        } mmap2;
        struct {
            int32_t pid, parent_pid;
        } task; /* FORK and EXIT; of a COMM, `pid` alone */
    };
};

struct ring {
    struct perf_event_mmap_page *control;
    const uint8_t *records, *trace;
    size_t trace_size;
    uint64_t record_tail, trace_tail; /* bytes read so far */
    /* Set if a ring has been so full that the kernel may have dropped things without a word. */
    bool records_filled, trace_filled;
};

/* Returns 0, or an errno. */
int ring_map(struct ring *ring, int fd, size_t trace_size);
void ring_unmap(struct ring *ring);

/* How many bytes the kernel has published. */
uint64_t ring_record_head(const struct ring *ring);
uint64_t ring_trace_head(const struct ring *ring);

/* Copies the next record and frees its room. There must be one. */
void ring_take_record(struct ring *ring, struct record *record);

/* Copies the next bytes of trace, unless `to` is NULL, and frees their room. */
void ring_take_trace(struct ring *ring, void *to, size_t size);

#endif
