/* Writes one run of a target as a perf.data: a stream for each thread, with no timestamps. */
#ifndef CLI_RECORD_SINK_H
#define CLI_RECORD_SINK_H

#include "harness/hardware/cut.h"
#include "harness/target.h"
#include "libdecode/perf/writer.h"

struct recorded_stream {
    pid_t pid, tid;
    bool is_open;
    uint32_t index;         /* its queue in the file */
    uint64_t offset;        /* of `waiting`, in the stream */
    ARRAY(uint8_t) waiting; /* not yet written */
    struct cut start_up;    /* what the run's packets need of those before it */
};

struct recorded_process {
    pid_t pid;
    uint32_t mappings_written;
};

/* Set `out` and `cache`, and zero the rest. */
struct recording {
    FILE *out;         /* seekable */
    const char *cache; /* perf's build-id cache, which gets the vdso; NULL if there is none */

    struct perf_writer writer;
    struct target_info target;
    ptedge_image *image;
    char cpuid[48];
    bool in_run, out_of_memory;
    uint32_t queues;
    uint64_t trace_size;
    ARRAY(struct target_mapping) mappings;
    ARRAY(struct recorded_process) processes;
    ARRAY(struct recorded_stream) streams;
};

struct target_sink recording_sink(struct recording *recording);

/* Call this between target_open and target_run. */
void recording_start(struct recording *recording, const struct target_info *target);

/* Call this before target_close. False, with errno set, if any of the file was not written. */
bool recording_finish(struct recording *recording);

void recording_free(struct recording *recording);

#endif
