/* A recorded run with known edges, and ways to decode that expect a fault. */
#ifndef TESTS_FAULTS_COMMON_H
#define TESTS_FAULTS_COMMON_H

#include "fuzz/generator/memory_file.h"
#include "fuzz/generator/recording.h"
#include "ptedge/flow.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct recorded_run {
    struct sample sample;
    struct packing packing;
    struct edge_counts edges;
    struct memory_file elf;
};

/* Never freed. Its trace has timing packets, so that every part of the decoder has work. */
const struct recorded_run *recorded_run(size_t length);

/* The edges alone, with no starts or stops. They are valid if the result is PTEDGE_OK. */
enum ptedge_status take_edges(ptedge_coverage *coverage, struct edge_counts *edges);

/* Resets the decoder first. */
enum ptedge_status decode_raw(ptedge_coverage *coverage, const uint8_t *bytes, size_t size,
                              struct edge_counts *edges);

struct perf_result {
    enum ptedge_status status;
    struct edge_counts edges;
    uint64_t errors;
    unsigned messages;
};

struct perf_result decode_perf_data(const uint8_t *bytes, size_t size);

/* Has the kernel end the process after so much CPU time, which a hang soon uses up. */
void cap_cpu_seconds(unsigned seconds);

#endif
