/* No number in a perf.data makes the reader take more memory or time than the file's size warrants.
 */
#include "libdecode/perf/writer.h"
#include "tests/libdecode/faults/allocator.h"
#include "tests/libdecode/faults/common.h"

#include <string.h>
#include <zstd.h>

#define RUN_LENGTH 80
/* Above the reader's fixed buffers, and far below the lies. */
#define LARGEST_ALLOCATION ((size_t)2 << 20)

static const struct recorded_run *run;

static struct perf_result decode_watched(const struct trace *file)
{
    allocator = (struct allocator){0};
    struct perf_result result = decode_perf_data(file->bytes.items, file->bytes.count);

    assert_in_range(allocator.largest, 0, LARGEST_ALLOCATION);
    assert_true(result.status == PTEDGE_OK || result.messages);
    assert_int_not_equal(result.status, PTEDGE_ERROR_MEMORY);
    return result;
}

/* Every field is aligned, so each gets each lie that is as wide as it is. */
static void lie_everywhere(unsigned style)
{
    static const struct {
        size_t width;
        uint64_t value;
    } lies[] = {{2, 0},          {2, UINT16_MAX}, {4, 0x0ffffff8},       {4, UINT32_MAX},
                {8, 0x0ffffff8}, {8, INT64_MAX},  {8, UINT64_MAX - 0x2f}};
    struct trace file = recording_generate(&run->sample, &run->packing, run->elf.path, style);
    uint64_t truth;

    for (size_t i = 0; i < COUNT_OF(lies); i++) {
        size_t width = lies[i].width;
        for (size_t at = 0; at + width <= file.bytes.count; at += width) {
            memcpy(&truth, file.bytes.items + at, width);
            memcpy(file.bytes.items + at, &lies[i].value, width);
            struct perf_result result = decode_watched(&file);
            counts_free(&result.edges);
            memcpy(file.bytes.items + at, &truth, width);
        }
    }
    ARRAY_FREE(file.bytes);
}

static void test_each_field(void **state)
{
    (void)state;
    lie_everywhere(RECORDING_PER_CPU);
    lie_everywhere(RECORDING_PIPED | RECORDING_SNAPSHOTS);
}

/* Appends a compressed record that stands for 8 MiB of records that say nothing. */
static void append_bomb(struct trace *file)
{
    static struct perf_event_header records[1 << 20];
    static uint8_t bytes[UINT16_MAX];
    static size_t size;

    for (size_t i = 0; !size && i < COUNT_OF(records); i++)
        records[i] = (struct perf_event_header){PERF_TOOL_COMPRESSED - 2, 0, sizeof *records};
    size = size ? size : ZSTD_compress(bytes, sizeof bytes, records, sizeof records, 1);
    struct perf_event_header header = {PERF_TOOL_COMPRESSED, 0, (uint16_t)(sizeof header + size)};
    trace_append(file, (const uint8_t *)&header, sizeof header);
    trace_append(file, bytes, size);
}

static void test_decompression_bomb(void **state)
{
    struct trace file =
        recording_generate(&run->sample, &run->packing, run->elf.path, RECORDING_PIPED);

    (void)state;
    for (int i = 0; i < 100; i++)
        append_bomb(&file);
    struct perf_result result = decode_watched(&file);
    assert_int_equal(result.status, PTEDGE_ERROR_LIMIT);
    ARRAY_FREE(file.bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_field),
                                       cmocka_unit_test(test_decompression_bomb)};

    cap_cpu_seconds(120);
    run = recorded_run(RUN_LENGTH);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
