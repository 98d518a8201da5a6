/* Writes a perf.data with one intel_pt event. A failed write shows in the result of the last call.
 */
#ifndef LIBDECODE_PERF_WRITER_H
#define LIBDECODE_PERF_WRITER_H

#include "base/array.h"
#include "libdecode/perf/format.h"

#include <stdio.h>

/* Set the first fields and zero the rest. */
struct perf_writer {
    FILE *out;
    bool pipe_mode; /* otherwise `out` must be seekable */
    struct perf_event_attr event;
    struct perf_pt_info pt;
    const char *cpuid; /* as in "GenuineIntel,6,78,3", or NULL */

    uint64_t size;
    ARRAY(uint8_t) build_ids;
    int failure; /* the first errno, or 0 */
};

/* Describes a user-space trace with a stream for each thread and no timestamps. */
void perf_writer_init(struct perf_writer *writer, FILE *out);

void perf_write_begin(struct perf_writer *writer);

/* Appends bytes as they are. */
void perf_write_bytes(struct perf_writer *writer, const void *bytes, size_t size);

/* The sample's type and identifier are the event's. */
void perf_write_record(struct perf_writer *writer, struct perf_record record);

/* Fills in the header and the padding. */
void perf_write_trace(struct perf_writer *writer, struct perf_auxtrace_record record,
                      const void *bytes);

/* Writes a perf_code_record, for an event as perf_writer_init describes it, and returns where in
 * the file the bytes are. */
uint64_t perf_write_code(struct perf_writer *writer, uint32_t pid,
                         const struct ptedge_location *start, const uint8_t *bytes, size_t size);

void perf_write_build_id(struct perf_writer *writer, const char *path, const uint8_t *id,
                         size_t size);

/* In file mode. */
bool perf_writer_has_build_id(const struct perf_writer *writer, const char *path);

/* Finishes the file and flushes it. False, with errno set, if any of it could not be written. */
bool perf_write_end(struct perf_writer *writer);

#endif
