/* A trace that is cut at any byte keeps all that its packets prove, and gains nothing. */
#include "tests/libdecode/faults/common.h"

#include <string.h>

#define RUNS 40
#define RUN_LENGTH 80

/* A copy of just that size, so that a read past the cut is caught. */
static uint8_t *cut(const struct trace *trace, size_t size)
{
    return memcpy(malloc(size + !size), trace->bytes.items, size);
}

static struct execution proved_by(struct execution execution, const struct packing *packing,
                                  size_t size)
{
    execution.count = 0;
    for (uint32_t i = 0; i < packing->milestones.count; i++)
        if (packing->milestones.items[i].bytes <= size)
            execution.count = packing->milestones.items[i].moves;
    return execution;
}

static void check_edges(ptedge_coverage *coverage, const uint8_t *bytes, size_t size,
                        const struct execution *proved, const struct edge_counts *all)
{
    struct edge_counts least = execution_edges(proved), edges;

    assert_int_equal(decode_raw(coverage, bytes, size, &edges), PTEDGE_OK);
    assert_int_equal(ptedge_coverage_summary(coverage)->errors, 0);
    assert_true(counts_include(&edges, &least));
    assert_true(counts_include(all, &edges));
    counts_free(&least);
    counts_free(&edges);
}

static void check_instructions(ptedge_flow *flow, const uint8_t *bytes, size_t size,
                               const struct execution *proved, const struct execution *all)
{
    const struct move *move = all->moves, *end = move + all->count;
    struct ptedge_item item;

    ptedge_flow_set_trace(flow, bytes, size);
    while (ptedge_flow_next(flow, &item) == PTEDGE_OK) {
        if (item.type != PTEDGE_ITEM_INSTRUCTION)
            continue;
        while (move < end && !in_trace(move))
            move++;
        assert_true(move < end);
        assert_int_equal(item.instruction.location.address, move++->from->address);
    }
    assert_true(move >= all->moves + proved->count);
}

static void test_raw_traces(void **state)
{
    static struct sample sample;
    struct dice dice = {0};

    (void)state;
    for (int run = 0; run < RUNS; run++) {
        ptedge_image *image = ptedge_image_new();
        sample_generate(&sample, &dice);
        sample_load(&sample, image);
        struct execution all = execution_generate(&sample, RUN_LENGTH, dice_fork(&dice));
        struct packing packing = packing_generate(&all, DIALECT_ANY, dice_fork(&dice));
        struct edge_counts edges = execution_edges(&all);
        ptedge_coverage *coverage =
            ptedge_coverage_new(image, &packing.config, UNPOOLED_CACHE_SIZE);
        ptedge_flow *flow = ptedge_flow_new(image, &packing.config, PTEDGE_INSTRUCTIONS, SIZE_MAX);
        for (size_t size = 0; size <= packing.trace.bytes.count; size++) {
            struct execution proved = proved_by(all, &packing, size);
            uint8_t *bytes = cut(&packing.trace, size);
            check_edges(coverage, bytes, size, &proved, &edges);
            check_instructions(flow, bytes, size, &proved, &all);
            free(bytes);
        }
        ptedge_flow_free(flow);
        ptedge_coverage_free(coverage);
        counts_free(&edges);
        packing_free(&packing);
        execution_free(&all);
        ptedge_image_free(image);
    }
}

/* A piped file that is cut between two records cannot be told from a whole one. */
static void check_perf_data(const struct recorded_run *run, unsigned style)
{
    struct trace file = recording_generate(&run->sample, &run->packing, run->elf.path, style);
    struct perf_result before = {.status = PTEDGE_ERROR_FORMAT};

    for (size_t size = 0; size <= file.bytes.count; size++) {
        struct perf_result result = decode_perf_data(file.bytes.items, size);
        if (result.status != PTEDGE_OK)
            assert_true(result.status == PTEDGE_ERROR_FORMAT && before.status != PTEDGE_OK);
        if (result.status != PTEDGE_OK || (size < file.bytes.count && !(style & RECORDING_PIPED)))
            assert_true(result.messages);
        assert_true(counts_include(&result.edges, &before.edges));
        counts_free(&before.edges);
        before = result;
    }
    assert_true(counts_equal(&before.edges, &run->edges));
    counts_free(&before.edges);
    ARRAY_FREE(file.bytes);
}

static void test_perf_data(void **state)
{
    const struct recorded_run *run = recorded_run(RUN_LENGTH);

    (void)state;
    check_perf_data(run, 0);
    check_perf_data(run, RECORDING_PER_CPU | RECORDING_COMPRESSED);
    check_perf_data(run, RECORDING_PIPED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_raw_traces),
                                       cmocka_unit_test(test_perf_data)};

    cap_cpu_seconds(120);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
