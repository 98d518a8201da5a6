/* The kernel's perf_event records, as they appear in a perf.data and in a sideband file. */
#ifndef LIBDECODE_PERF_RECORD_H
#define LIBDECODE_PERF_RECORD_H

#include "libdecode/tools.h"

struct perf_section {
    uint64_t offset, size;
};

/* Parses a whole record, whose header gives its size. Of a type that we do not know, only the
 * header is read. PTEDGE_ERROR_PACKET: its name has no end. PTEDGE_ERROR_NO_SYNC: it is too short.
 */
enum ptedge_status perf_record_parse(const uint8_t *bytes, uint64_t sample_type,
                                     struct perf_record *record);

/* Writes a record, with `size` as it should be, and returns that; 0 if it exceeds `capacity`. */
size_t perf_record_encode(const struct perf_record *record, uint8_t *out, size_t capacity);

/* Reads the thread, time and CPU of an event's PERF_RECORD_SAMPLE, and where in `bytes` its trace
 * is, which may be empty. False if the record is too short. */
bool perf_sample_parse(const uint8_t *bytes, size_t size, const struct perf_event_attr *event,
                       struct perf_sample *sample, struct perf_section *trace);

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
