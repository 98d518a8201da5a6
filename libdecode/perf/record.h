/* The kernel's perf_event records, as they appear in a perf.data and in a sideband file. */
#ifndef LIBDECODE_PERF_RECORD_H
#define LIBDECODE_PERF_RECORD_H

#include "ptedge/status.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

#define PERF_BUILD_ID_MAX 20

/* What the kernel appends to a record. Only the fields that `type` names are valid. */
struct perf_sample {
    uint64_t type; /* of PERF_SAMPLE_* */
    uint32_t pid, tid, cpu;
    uint64_t time, id, stream_id, identifier;
};

/* The fixed part of each record, laid out as in the file. */
union perf_body {
    struct {
        uint32_t pid, tid;
        uint64_t address, size, offset;
        /* MMAP2 goes on. Without PERF_RECORD_MISC_MMAP_BUILD_ID, an inode is in place of the id. */
        uint8_t build_id_size, unused[3], build_id[PERF_BUILD_ID_MAX];
        uint32_t protection, flags;
    } mmap;
    struct {
        uint32_t pid, tid;
    } thread; /* COMM, ITRACE_START, and the other thread of SWITCH_CPU_WIDE */
    struct {
        uint32_t pid, parent_pid, tid, parent_tid;
        uint64_t time;
    } task; /* FORK, EXIT */
    struct {
        uint64_t offset, size, flags;
    } aux;
    uint8_t bytes[64];
};

struct perf_record {
    struct perf_event_header header;
    union perf_body body;
    const char *name; /* of MMAP, MMAP2 and COMM, else NULL; points into the parsed bytes */
    struct perf_sample sample;
    bool has_slack; /* it holds more than its type and the sample type account for */
};

/* Parses a whole record, whose header gives its size. Of a type that we do not know, only the
 * header is read. PTEDGE_ERROR_PACKET: its name has no end. PTEDGE_ERROR_NO_SYNC: it is too short.
 */
enum ptedge_status perf_record_parse(const uint8_t *bytes, uint64_t sample_type,
                                     struct perf_record *record);

/* Writes a record, with `size` as it should be, and returns that; 0 if it exceeds `capacity`. */
size_t perf_record_encode(const struct perf_record *record, uint8_t *out, size_t capacity);

/* The last word of a record, which is its event's id under PERF_SAMPLE_IDENTIFIER. */
uint64_t perf_record_identifier(const uint8_t *bytes);

/* How perf's time follows from the TSC. */
struct perf_clock {
    uint64_t zero;
    uint32_t multiplier; /* not 0 */
    uint16_t shift;      /* below 64 */
};

uint64_t perf_clock_tsc(const struct perf_clock *clock, uint64_t time);
uint64_t perf_clock_time(const struct perf_clock *clock, uint64_t tsc);

#endif
