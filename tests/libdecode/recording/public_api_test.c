/* Edge IDs, raw recordings, and calls that lack what they need. */
#include "tests/libdecode/flow/words.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static const uint8_t loop[] = {0x75, 0xfe, 0x0f, 0x05};

/* These are what release 0.1.0 computes, and must never change. */
static void edge_ids_are_as_released(void **state)
{
    struct ptedge_module module = {.identity = 0x1122334455667788};
    struct ptedge_edge edge = {.from = {0x7001, 0x1001, &module}, .to = {0x9000, 0x9000, NULL}};
    size_t size = 65536;

    (void)state;
    assert_int_equal(ptedge_edge_id(&edge.from, &edge.to), 0x6f5e87e12a330eeb);
    assert_int_equal(ptedge_edge_slot(&size, &edge), 28513);
    assert_int_equal(ptedge_edge_slot(&(size_t){5}, &edge), PTEDGE_NO_SLOT);
    edge.kind = PTEDGE_EDGE_DIRECT;
    assert_int_equal(ptedge_edge_slot(&size, &edge), PTEDGE_NO_SLOT);
}

static void a_missing_image_or_slots_is_an_error(void **state)
{
    ptedge_image *image = ptedge_image_new();
    ptedge_coverage *coverage = ptedge_coverage_new(NULL, NULL, 0);
    ptedge_flow *flow = ptedge_flow_new(image, NULL, 0, 0);
    const struct ptedge_module *module;
    ptedge_recording *recording;
    struct ptedge_item item;
    uint8_t byte = 0;

    (void)state;
    assert_int_equal(ptedge_coverage_feed(coverage, 0, &byte, 1), PTEDGE_ERROR_ARGUMENT);
    assert_int_equal(ptedge_coverage_gap(coverage, 0), PTEDGE_ERROR_ARGUMENT);
    ptedge_coverage_set_image(coverage, image);
    assert_int_equal(ptedge_coverage_feed(coverage, 0, &byte, 1), PTEDGE_OK);
    assert_int_equal(ptedge_coverage_fill(coverage, &byte), PTEDGE_ERROR_ARGUMENT);
    assert_int_equal(ptedge_coverage_end(coverage), PTEDGE_OK);

    assert_null(ptedge_flow_new(NULL, NULL, 0, 0));
    ptedge_flow_set_image(flow, NULL);
    ptedge_flow_set_trace(flow, &byte, 1);
    assert_int_equal(ptedge_flow_next(flow, &item), PTEDGE_ERROR_ARGUMENT);
    ptedge_flow_set_image(flow, image);
    assert_int_equal(ptedge_flow_next(flow, &item), PTEDGE_END);

    assert_int_equal(ptedge_recording_open("-", NULL, NULL, &recording), PTEDGE_ERROR_ARGUMENT);
    assert_null(ptedge_image_copy(NULL));
    assert_int_equal(ptedge_image_add_memory(NULL, &byte, 1, 0, NULL, 0), PTEDGE_ERROR_ARGUMENT);
    assert_int_equal(ptedge_image_add_elf(NULL, "/bin/sh", 0, NULL, 0), PTEDGE_ERROR_ARGUMENT);
    assert_int_equal(ptedge_image_add_pages(NULL, "x", NULL, 0), PTEDGE_ERROR_ARGUMENT);
    assert_int_equal(ptedge_image_name_module(NULL, "x", 1, &module), PTEDGE_ERROR_ARGUMENT);
    assert_int_equal(ptedge_image_trace_range(NULL, 0, 1), PTEDGE_ERROR_ARGUMENT);
    assert_int_equal(ptedge_image_remove(NULL, 0, 1, NULL), PTEDGE_ERROR_ARGUMENT);
    ptedge_flow_free(flow);
    ptedge_coverage_free(coverage);
    ptedge_image_free(image);
}

static void count_edges(void *total, const struct ptedge_edge *edge)
{
    *(uint64_t *)total += edge->kind == PTEDGE_EDGE_CONDITIONAL ? edge->count : 0;
}

static void reads_a_raw_trace_from_a_pipe(void **state)
{
    struct bytes trace = encode_words("psb mode64 psbend pge:1000 tnt:YYN pgd");
    ptedge_image *image = ptedge_image_new(), *found;
    ptedge_coverage *coverage = ptedge_coverage_new(NULL, NULL, 0);
    const struct ptedge_part *part;
    ptedge_recording *recording;
    uint64_t total = 0;
    char path[32];
    int ends[2];

    (void)state;
    ptedge_image_add_memory(image, loop, sizeof loop, 0x1000, NULL, 0);
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], trace.items, trace.size), trace.size);
    close(ends[1]);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    assert_int_equal(ptedge_recording_open(path, image, NULL, &recording), PTEDGE_OK);
    assert_false(ptedge_recording_info(recording)->is_perf_data);

    assert_int_equal(ptedge_recording_next(recording, &part), PTEDGE_OK);
    assert_int_equal(part->size, trace.size);
    assert_memory_equal(part->bytes, trace.items, trace.size);
    assert_int_equal(ptedge_recording_image(recording, 0, &found), PTEDGE_OK);
    assert_ptr_equal(found, image);
    assert_int_equal(ptedge_recording_next(recording, &part), PTEDGE_END);

    assert_int_equal(ptedge_recording_decode(recording, coverage), PTEDGE_OK);
    ptedge_recording_close(recording);
    ptedge_coverage_edges(coverage, count_edges, &total);
    assert_int_equal(total, 3);
    assert_int_equal(ptedge_recording_open("/no/such/file", image, NULL, &recording),
                     PTEDGE_ERROR_FILE);
    assert_null(recording);
    close(ends[0]);
    ptedge_coverage_free(coverage);
    ptedge_image_free(image);
    free(trace.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(edge_ids_are_as_released),
                                       cmocka_unit_test(a_missing_image_or_slots_is_an_error),
                                       cmocka_unit_test(reads_a_raw_trace_from_a_pipe)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
