#include "tests/libdecode/faults/common.h"

#include "libdecode/perf/perf.h"

#include <sys/resource.h>

static bool has_timing(const struct trace *trace)
{
    ptedge_packets *packets = ptedge_packets_new(trace->bytes.items, trace->bytes.count, NULL);
    struct ptedge_packet packet = {0};

    ptedge_packets_seek(packets, 0);
    while (packet.type != PTEDGE_PACKET_TSC && ptedge_packets_next(packets, &packet) == PTEDGE_OK)
        continue;
    ptedge_packets_free(packets);
    return packet.type == PTEDGE_PACKET_TSC;
}

const struct recorded_run *recorded_run(size_t length)
{
    static struct recorded_run run;
    struct dice dice = {0};

    recorded_sample(&run.sample);
    do {
        packing_free(&run.packing);
        counts_free(&run.edges);
        struct execution execution = execution_generate(&run.sample, length, dice_fork(&dice));
        run.packing = packing_generate(&execution, DIALECT_ANY, dice_fork(&dice));
        run.edges = execution_edges(&execution);
        execution_free(&execution);
    } while (run.edges.list.count < 15 || run.packing.trace.bytes.count > 4 * length ||
             !has_timing(&run.packing.trace));
    struct trace elf = recorded_elf(&run.sample);
    run.elf = memory_file_new(elf.bytes.items, elf.bytes.count);
    ARRAY_FREE(elf.bytes);
    return &run;
}

enum ptedge_status take_edges(ptedge_coverage *coverage, struct edge_counts *edges)
{
    enum ptedge_status status = counts_take(coverage, edges);

    counts_drop_starts_and_stops(edges);
    return status;
}

enum ptedge_status decode_raw(ptedge_coverage *coverage, const uint8_t *bytes, size_t size,
                              struct edge_counts *edges)
{
    ptedge_coverage_reset(coverage);
    ptedge_coverage_feed(coverage, 0, bytes, size);
    ptedge_coverage_end(coverage);
    return take_edges(coverage, edges);
}

static void count_message(void *result, const char *text)
{
    ((struct perf_result *)result)->messages += *text != '\0';
}

struct perf_result decode_perf_data(const uint8_t *bytes, size_t size)
{
    struct memory_file input = memory_file_new(bytes, size);
    struct perf_result result = {.status = PTEDGE_ERROR_MEMORY};
    ptedge_image *image = ptedge_image_new();
    struct perf_options options = {.image = image, .context = &result, .say = count_message};
    struct perf_file *file = NULL;
    ptedge_coverage *coverage = NULL;

    if (image && (result.status = perf_open(input.descriptor, &options, &file)) == PTEDGE_OK) {
        coverage = ptedge_coverage_new(image, &perf_info(file)->config, UNPOOLED_CACHE_SIZE);
        result.status = coverage ? perf_decode(file, coverage, NULL, NULL) : PTEDGE_ERROR_MEMORY;
    }
    if (result.status == PTEDGE_OK) {
        result.status = take_edges(coverage, &result.edges);
        result.errors = ptedge_coverage_summary(coverage)->errors;
    }
    ptedge_coverage_free(coverage);
    perf_close(file);
    ptedge_image_free(image);
    memory_file_free(&input);
    return result;
}

void cap_cpu_seconds(unsigned seconds)
{
    setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds});
}
