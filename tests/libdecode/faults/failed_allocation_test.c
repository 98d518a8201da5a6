/* Each allocation of the library fails in turn, alone and with all later ones. The result is the
 * right one or PTEDGE_ERROR_MEMORY, never a part that passes for the whole. */
#include "libdecode/coverage/parallel.h"
#include "tests/libdecode/faults/allocator.h"
#include "tests/libdecode/faults/common.h"

#include <string.h>
#include <unistd.h>

#define RUN_LENGTH 3000
#define SECTION_SIZE 32
#define MAP_SIZE 256

static const struct recorded_run *run;

/* `attempt` checks its own result, if it has one. */
static void fail_each_allocation(enum ptedge_status (*attempt)(void))
{
    allocator = (struct allocator){0};
    assert_int_equal(attempt(), PTEDGE_OK);
    size_t count = allocator.count, refusals = 0;

    for (size_t i = 0; i < 2 * count; i++) {
        size_t first = i / 2 + 1;
        allocator = (struct allocator){first, i % 2 ? first : SIZE_MAX, 0, 0};
        enum ptedge_status status = attempt();
        if (status != PTEDGE_OK && status != PTEDGE_ERROR_MEMORY)
            fail_msg("allocation %zu: %s", first, ptedge_status_text(status));
        refusals += status == PTEDGE_ERROR_MEMORY;
    }
    allocator = (struct allocator){0};
    assert_true(refusals >= count / 2);
}

static enum ptedge_status check_edges(enum ptedge_status status, struct edge_counts *edges)
{
    if (status == PTEDGE_OK && !counts_equal(edges, &run->edges))
        fail_msg("allocation %zu: wrong edges", allocator.first_to_fail);
    counts_free(edges);
    return status;
}

/* A section is read when a branch first leads there, so the code is in several. */
static enum ptedge_status load(ptedge_image **image)
{
    const struct area *area = run->sample.areas;
    uint64_t offset = (uint64_t)lseek(run->elf.descriptor, 0, SEEK_END) - area->size;

    *image = ptedge_image_new();
    enum ptedge_status status =
        *image ? ptedge_image_add_elf(*image, run->elf.path, 0, NULL, 0) : PTEDGE_ERROR_MEMORY;
    for (size_t at = SECTION_SIZE; status == PTEDGE_OK && at < area->size; at += SECTION_SIZE)
        status = ptedge_image_add_raw(*image, run->elf.path, offset + at, SECTION_SIZE,
                                      area->address + at, NULL, 0);
    return status;
}

static uint32_t slot_of(void *context, const struct ptedge_edge *edge)
{
    (void)context;
    return edge->kind < PTEDGE_EDGE_START ? edge->from.offset % MAP_SIZE : PTEDGE_NO_SLOT;
}

/* Two streams take turns, and only the second has the trace. */
static enum ptedge_status decode_and_fill(ptedge_coverage *coverage)
{
    const struct trace *trace = &run->packing.trace;
    size_t half = trace->bytes.count / 2;
    uint8_t map[MAP_SIZE] = {0}, expected[MAP_SIZE] = {0};
    struct edge_counts edges = {0};

    ptedge_coverage_reset(coverage);
    ptedge_coverage_feed(coverage, 1, trace->bytes.items, half);
    ptedge_coverage_gap(coverage, 0);
    ptedge_coverage_feed(coverage, 1, trace->bytes.items + half, trace->bytes.count - half);
    ptedge_coverage_end(coverage);
    enum ptedge_status status = ptedge_coverage_fill(coverage, map);
    for (uint32_t i = 0; i < run->edges.list.count; i++) {
        uint8_t *slot = &expected[run->edges.list.items[i].from % MAP_SIZE];
        uint64_t sum = *slot + run->edges.list.items[i].times;
        *slot = sum < UINT8_MAX ? (uint8_t)sum : UINT8_MAX;
    }
    if (status == PTEDGE_OK && memcmp(map, expected, MAP_SIZE) != 0)
        fail_msg("allocation %zu: wrong map", allocator.first_to_fail);
    return check_edges(take_edges(coverage, &edges), &edges);
}

static enum ptedge_status decode_on_threads(ptedge_coverage *coverage)
{
    const struct trace *trace = &run->packing.trace;
    struct memory_file file = memory_file_new(trace->bytes.items, trace->bytes.count);
    struct parallel_job job = {
        .descriptor = file.descriptor, .size = trace->bytes.count, .threads = 2, .lead_in = 100};
    struct edge_counts edges = {0};
    enum ptedge_status status = parallel_decode(coverage, &job);

    memory_file_free(&file);
    return check_edges(status == PTEDGE_OK ? take_edges(coverage, &edges) : status, &edges);
}

static enum ptedge_status with_decoder(enum ptedge_status (*decode)(ptedge_coverage *), int rounds,
                                       size_t cache_size)
{
    ptedge_image *image;
    enum ptedge_status status = load(&image);
    ptedge_coverage *coverage =
        status == PTEDGE_OK ? ptedge_coverage_new(image, &run->packing.config, cache_size) : NULL;

    if (coverage)
        ptedge_coverage_set_slots(coverage, slot_of, NULL);
    else if (status == PTEDGE_OK)
        status = PTEDGE_ERROR_MEMORY;
    while (status == PTEDGE_OK && rounds--)
        status = decode(coverage);
    ptedge_coverage_free(coverage);
    ptedge_image_free(image);
    return status;
}

static enum ptedge_status attempt_warm(void)
{
    return with_decoder(decode_and_fill, 5, UNPOOLED_CACHE_SIZE);
}

static enum ptedge_status attempt_starved(void)
{
    return with_decoder(decode_and_fill, 1, 64 << 10);
}

static enum ptedge_status attempt_threads(void)
{
    return with_decoder(decode_on_threads, 1, UNPOOLED_CACHE_SIZE);
}

static enum ptedge_status attempt_flow(void)
{
    static uint64_t expected;
    ptedge_image *image;
    struct ptedge_item item;
    uint64_t sum = 0;
    enum ptedge_status status = load(&image);
    ptedge_flow *flow =
        image ? ptedge_flow_new(image, &run->packing.config, PTEDGE_INSTRUCTIONS, SIZE_MAX) : NULL;

    if (flow && status == PTEDGE_OK) {
        ptedge_flow_set_trace(flow, run->packing.trace.bytes.items, run->packing.trace.bytes.count);
        while ((status = ptedge_flow_next(flow, &item)) == PTEDGE_OK)
            sum += item.type == PTEDGE_ITEM_INSTRUCTION ? item.instruction.location.address : 1;
    }
    ptedge_flow_free(flow);
    ptedge_image_free(image);
    if (status != PTEDGE_END)
        return flow ? status : PTEDGE_ERROR_MEMORY;
    expected = allocator.first_to_fail ? expected : sum;
    assert_int_equal(sum, expected);
    return PTEDGE_OK;
}

static struct trace perf_data;

static enum ptedge_status attempt_perf_data(void)
{
    struct perf_result result = decode_perf_data(perf_data.bytes.items, perf_data.bytes.count);

    return check_edges(result.status, &result.edges);
}

#define TEST(name)                                                                                 \
    static void test_##name(void **state)                                                          \
    {                                                                                              \
        (void)state;                                                                               \
        fail_each_allocation(attempt_##name);                                                      \
    }

TEST(warm)
TEST(starved)
TEST(threads)
TEST(flow)

static void test_perf_data(void **state)
{
    static const unsigned styles[] = {RECORDING_PER_CPU | RECORDING_COMPRESSED,
                                      RECORDING_PIPED | RECORDING_SNAPSHOTS,
                                      RECORDING_GENERATED | RECORDING_SAMPLED};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(styles); i++) {
        allocator = (struct allocator){0};
        perf_data = recording_generate(&run->sample, &run->packing, run->elf.path, styles[i]);
        fail_each_allocation(attempt_perf_data);
        ARRAY_FREE(perf_data.bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_warm), cmocka_unit_test(test_starved),
                                       cmocka_unit_test(test_threads), cmocka_unit_test(test_flow),
                                       cmocka_unit_test(test_perf_data)};

    cap_cpu_seconds(120);
    run = recorded_run(RUN_LENGTH);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
