/* The coverage API: streams, gaps, changing code, maps, the budget, and threads. */
#include "libdecode/coverage/parallel.h"
#include "tests/libdecode/coverage/fixture.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RUN "06 2d 06 10 04 01"
#define WHOLE "1000>1003 1003>1006 1006>1008"
/* f: jz 1007; call f; ret; and at 1008: call f; syscall */
#define RECURSION "74 05 e8 f9 ff ff ff c3 e8 f3 ff ff ff 0f 05"
/* Four conditional branches in a ring. */
#define RING "74 01 90 74 01 90 74 01 90 74 01 90 eb f2"

static ptedge_image *image;
static ptedge_coverage *coverage;
static struct bytes trace;

static void open_decoder(const char *code, size_t cache_size)
{
    image = image_of(code);
    coverage = ptedge_coverage_new(image, NULL, cache_size);
    trace.count = 0;
}

static int close_decoder(void **state)
{
    (void)state;
    ptedge_coverage_free(coverage);
    ptedge_image_free(image);
    return 0;
}

static void decode_trace(void)
{
    ptedge_coverage_reset(coverage);
    assert_int_equal(ptedge_coverage_feed(coverage, 0, trace.items, trace.count), PTEDGE_OK);
    assert_int_equal(ptedge_coverage_end(coverage), PTEDGE_OK);
}

static void repeat_hex(const char *hex, size_t times)
{
    while (times--)
        append_hex(&trace, hex);
}

static void streams_keep_their_own_place(void **state)
{
    (void)state;
    open_decoder(PROGRAM, PTEDGE_DEFAULT_CACHE_SIZE);
    feed_hex(coverage, 3, HEAD "06 2d");
    feed_hex(coverage, 0, HEAD "04");
    feed_hex(coverage, 3, "06 10 04 01");
    feed_hex(coverage, 0, "2d 06 10 06 01");
    assert_string_equal(edges_of(coverage), "1000>1002 1000>1003 1003>1006*2 1006>1008 1006>1009");
    assert_int_equal(ptedge_coverage_feed(coverage, PTEDGE_MAX_STREAMS, "", 0), PTEDGE_ERROR_LIMIT);
}

static void no_edge_crosses_a_gap(void **state)
{
    (void)state;
    open_decoder(PROGRAM, PTEDGE_DEFAULT_CACHE_SIZE);
    feed_hex(coverage, 0, HEAD "06");
    ptedge_coverage_gap(coverage, 0);
    feed_hex(coverage, 0, "2d 06 10 04 01" HEAD RUN);
    assert_string_equal(edges_of(coverage), "1000>1003*2 1003>1006 1006>1008");
    assert_int_equal(ptedge_coverage_summary(coverage)->gaps, 1);
    assert_int_equal(ptedge_coverage_summary(coverage)->lost_bytes, 5);
}

static void a_run_goes_on_from_the_last_one(void **state)
{
    (void)state;
    open_decoder(PROGRAM, PTEDGE_DEFAULT_CACHE_SIZE);
    feed_hex(coverage, 0, HEAD RUN);
    ptedge_coverage_reset(coverage);
    feed_hex(coverage, 0, "31 00 10 " RUN);
    assert_string_equal(edges_of(coverage), WHOLE);
}

static void new_code_at_an_old_address_is_read(void **state)
{
    (void)state;
    open_decoder(PROGRAM, PTEDGE_DEFAULT_CACHE_SIZE);
    append_hex(&trace, HEAD);
    repeat_hex(RUN " 31 00 10", 100);
    decode_trace();
    assert_string_equal(edges_of(coverage), "1000>1003*100 1003>1006*100 1006>1008*100");
    ptedge_image_add_memory(image, "\x90\x75\x00", 3, CODE_ADDRESS, NULL, 0);
    decode_trace();
    assert_string_equal(edges_of(coverage), "1001>1003*100 1003>1006*100 1006>1008*100");
}

/* A copy of the image with a file of this code in place of what is at CODE_ADDRESS. */
static ptedge_image *copy_with_file(int file, const char *hex)
{
    static struct bytes code;
    ptedge_image *copy = ptedge_image_copy(image);
    char path[32];

    code.count = 0;
    append_hex(&code, hex);
    assert_int_equal(write(file, code.items, code.count), code.count);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    assert_int_equal(ptedge_image_add_raw(copy, path, 0, SIZE_MAX, CODE_ADDRESS, NULL, 0),
                     PTEDGE_OK);
    return copy;
}

static void processes_share_what_is_learnt_of_the_same_code(void **state)
{
    const char *codes[] = {PROGRAM, "90 75 00 ff e0 cc 74 01 90 0f 05"};
    const char *edges[] = {"1000>1003*100 1003>1006*100 1006>1008*100",
                           "1001>1003*100 1003>1006*100 1006>1008*100"};
    int files[] = {memfd_create("a", 0), memfd_create("b", 0)};
    uint64_t cache_bytes = 0;

    (void)state;
    open_decoder("cc", PTEDGE_DEFAULT_CACHE_SIZE);
    append_hex(&trace, HEAD);
    repeat_hex(RUN " 31 00 10", 100);
    for (size_t i = 0; i < 1000; i++) {
        ptedge_image *process = copy_with_file(files[i % 2], i < 2 ? codes[i] : "");
        ptedge_coverage_set_image(coverage, process);
        ptedge_coverage_reset(coverage);
        ptedge_coverage_feed(coverage, 0, trace.items, trace.count);
        ptedge_image_free(process);
        ptedge_coverage_end(coverage);
        assert_string_equal(edges_of(coverage), edges[i % 2]);
        cache_bytes = i == 100 ? ptedge_coverage_summary(coverage)->cache_bytes : cache_bytes;
    }
    assert_int_equal(ptedge_coverage_summary(coverage)->cache_bytes, cache_bytes);
    assert_true(ptedge_coverage_summary(coverage)->memo_bytes > trace.count * 9 / 10);
    close(files[0]);
    close(files[1]);
}

static void sum_by_identity(void *context, const struct ptedge_edge *edge)
{
    if (edge->kind == PTEDGE_EDGE_CONDITIONAL)
        ((uint64_t *)context)[edge->from.module->identity] += edge->count * edge->from.offset;
}

/* The flow arrives at a byte that is no instruction, and goes on once code has replaced it. */
static void generated_code_is_replaced_under_a_stream(void **state)
{
    const char *codes[] = {"\x75\x01\x90\xff\xe0", "\x90\x75\x01\x90\xff\xe0", "\x0f"};
    uint64_t sums[3] = {0};
    uint32_t blocks = 0;

    (void)state;
    open_decoder("ff e0", PTEDGE_DEFAULT_CACHE_SIZE);
    feed_hex(coverage, 0, HEAD);
    for (size_t i = 0; i < 3000; i++) {
        struct ptedge_location start = {0x2000, 10, NULL};
        ptedge_image_name_module(image, "[jit]", i % 3, &start.module);
        ptedge_image_add_code(image, codes[i % 3], strlen(codes[i % 3]), &start, NULL, 0);
        feed_hex(coverage, 0,
                 i % 3 == 2    ? "2d 00 20 3d 00 20 01"
                 : i % 3 || !i ? "2d 00 20 06 2d 00 10"
                               : "31 00 20 06 2d 00 10");
        blocks = i == 10 ? coverage->reader.walk.graph.blocks.count : blocks;
    }
    ptedge_image_free(image);
    image = NULL;
    assert_int_equal(ptedge_coverage_edges(coverage, sum_by_identity, sums), PTEDGE_OK);
    assert_memory_equal(sums, ((uint64_t[]){10000, 11000, 0}), sizeof sums);
    assert_int_equal(ptedge_coverage_summary(coverage)->errors, 0);
    assert_int_equal(coverage->reader.walk.graph.blocks.count, blocks);
}

static void a_block_outlives_its_code_being_added_again_in_pieces(void **state)
{
    (void)state;
    open_decoder("90 90 90 90 90 90 ff e0", PTEDGE_DEFAULT_CACHE_SIZE);
    feed_hex(coverage, 0, HEAD "2d 00 10");
    ptedge_image_add_memory(image, "\x90\x90\x90\x90\xff\xe0", 6, CODE_ADDRESS + 2, NULL, 0);
    ptedge_image_add_memory(image, "\x90\x90\xff\xe0", 4, CODE_ADDRESS + 4, NULL, 0);
    feed_hex(coverage, 0, "3d 05 10 01 31 05 10 2d 00 10");
    assert_int_equal(ptedge_coverage_summary(coverage)->errors, 0);
    assert_string_equal(edges_of(coverage), "1006>1000*2");
}

static void returns_past_64_calls_are_not_compressed(void **state)
{
    (void)state;
    open_decoder(RECURSION, PTEDGE_DEFAULT_CACHE_SIZE);
    append_hex(&trace, PSB "02 23 99 01 71 08 10 00 00 00 00");
    repeat_hex("04", 69);
    repeat_hex("06", 1 + 64);
    repeat_hex("2d 07 10", 5);
    append_hex(&trace, "2d 0d 10 01");
    for (int i = 0; i < 12; i++) {
        decode_trace();
        assert_string_equal(edges_of(coverage), "1000>1002*69 1000>1007 1002>1000*69 1007>1007*69 "
                                                "1007>100d 1008>1000");
        assert_int_equal(ptedge_coverage_summary(coverage)->errors, 0);
    }
}

static void an_error_among_timing_packets_has_its_offset(void **state)
{
    (void)state;
    open_decoder(PROGRAM, PTEDGE_DEFAULT_CACHE_SIZE);
    append_hex(&trace, HEAD);
    repeat_hex("59 07 06 00 00 2d 06 10 0b 04 01 31 00 10", 200);
    size_t offset = trace.count;
    append_hex(&trace, "2d 06 10");
    repeat_hex("00", 1000);
    decode_trace();
    assert_int_equal(ptedge_coverage_summary(coverage)->first_error.status, PTEDGE_ERROR_MISMATCH);
    assert_int_equal(ptedge_coverage_summary(coverage)->first_error.offset, offset);
    assert_string_equal(edges_of(coverage), "1000>1003*200 1003>1006*200 1006>1008*200");
}

#define PSB_AT(low) PSB "99 01 7d " low " 10 00 00 00 00 02 23 "
/* nop; xor eax, eax; jz 1005; jz 1007; jmp rax */
#define TWO_BRANCHES "90 31 c0 74 00 74 00 ff e0"

static void count_starts(void *context, const struct ptedge_edge *edge)
{
    if (edge->kind == PTEDGE_EDGE_START && edge->to.address == CODE_ADDRESS + 1)
        *(uint64_t *)context += edge->count;
}

static void psbs_and_interrupts_do_not_end_a_match(void **state)
{
    uint64_t starts = 0;

    (void)state;
    open_decoder(TWO_BRANCHES, PTEDGE_DEFAULT_CACHE_SIZE);
    append_hex(&trace, HEAD);
    repeat_hex("0e 00 2d 00 10 06" PSB_AT(
                   "05") "06 6d 00 10 00 00 00 00 3d 01 10 01 00 31 01 10 0e 2d 00 10",
               500);
    repeat_hex("00", 100);
    decode_trace();
    assert_in_range(coverage->memo.phrases.places.count, 2,
                    5); /* with those before the first pad */
    assert_string_equal(edges_of(coverage), "1003>1005*1500 1005>1007*1500 1007>1000*1500");
    ptedge_coverage_edges(coverage, count_starts, &starts);
    assert_int_equal(starts, 500);
}

/* Inside an instruction, past the next branch, and before the last. */
static void a_psb_off_the_path_is_an_error(void **state)
{
    const char *packets[] = {PSB_AT("02") "0e", PSB_AT("05") "0e", "06" PSB_AT("03") "06"};

    (void)state;
    open_decoder(TWO_BRANCHES, PTEDGE_DEFAULT_CACHE_SIZE);
    for (size_t i = 0; i < 3; i++) {
        trace.count = 0;
        append_hex(&trace, HEAD);
        repeat_hex("0e 00 2d 00 10", 100);
        size_t psbend = trace.count + PSB_SIZE + 9 + (i == 2);
        append_hex(&trace, packets[i]);
        repeat_hex("2d 00 10 0e", 100);
        coverage->plain_slices = 0;
        decode_trace();
        assert_int_equal(ptedge_coverage_summary(coverage)->first_error.status,
                         PTEDGE_ERROR_MISMATCH);
        assert_int_equal(ptedge_coverage_summary(coverage)->first_error.offset, psbend);
    }
}

/* call 1007; syscall; jmp rax; call 100f; ret; jmp rax; ret */
static void only_calls_since_the_last_psb_can_be_returned_to(void **state)
{
    (void)state;
    open_decoder("e8 02 00 00 00 0f 05 ff e0 e8 01 00 00 00 c3 ff e0 c3",
                 PTEDGE_DEFAULT_CACHE_SIZE);
    for (uint64_t has_psb = 0; has_psb < 2; has_psb++) {
        trace.count = 0;
        append_hex(&trace, HEAD);
        repeat_hex("00 2d 07 10", 10000);
        append_hex(&trace, has_psb ? "2d 09 10" PSB_AT("09") "2d 11 10" : "2d 09 10 2d 11 10");
        repeat_hex("00", 100);
        ptedge_coverage_reset(coverage);
        ptedge_coverage_feed(coverage, 0, trace.items, trace.count);
        assert_int_equal(coverage->strip.checkpoints.count, has_psb);
        feed_hex(coverage, 0, "06 06");
        assert_non_null(strstr(edges_of(coverage), "1011>100e"));
        assert_int_equal(!strstr(edges_of(coverage), "100e>1005"), has_psb);
        assert_int_equal(ptedge_coverage_summary(coverage)->errors, has_psb);
        ptedge_coverage_end(coverage);
        coverage->plain_slices = 0;
    }
}

static uint32_t slot_by_source(void *context, const struct ptedge_edge *edge)
{
    (void)context;
    return edge->kind == PTEDGE_EDGE_CONDITIONAL ? (uint32_t)edge->from.address - CODE_ADDRESS
                                                 : PTEDGE_NO_SLOT;
}

static void map_bytes_saturate(void **state)
{
    (void)state;
    open_decoder(PROGRAM, PTEDGE_DEFAULT_CACHE_SIZE);
    ptedge_coverage_set_slots(coverage, slot_by_source, NULL);
    append_hex(&trace, HEAD);
    for (size_t runs = 1; runs < 600; runs++) {
        uint8_t map[8] = {0}, count = runs < UINT8_MAX ? (uint8_t)runs : UINT8_MAX;
        append_hex(&trace, RUN " 31 00 10");
        decode_trace();
        assert_int_equal(ptedge_coverage_fill(coverage, map), PTEDGE_OK);
        assert_memory_equal(map, ((uint8_t[8]){[0] = count, [6] = count}), sizeof map);
    }
}

/* Branches at random round RING, each stretch several times over, with a PSB+ now and then. */
static void write_ring_trace(void)
{
    unsigned short seed[3] = {1, 2, 3};

    append_hex(&trace, HEAD);
    while (trace.count < sizeof trace.items - 256) {
        uint8_t *stretch = trace.items + trace.count;
        for (size_t i = 0; i < 160; i++)
            stretch[i] = i < 40 ? (uint8_t)(0x80 | nrand48(seed) << 1) : stretch[i - 40];
        trace.count += 160;
        append_hex(&trace, PSB "99 01 7d 00 10 00 00 00 00 02 23");
    }
}

static void a_budget_bounds_the_caches_and_changes_no_edge(void **state)
{
    (void)state;
    open_decoder(RING, 0);
    write_ring_trace();
    decode_trace();
    char *expected = strdup(edges_of(coverage));
    for (size_t budget = 128 << 10; budget <= 8 << 20; budget *= 4) {
        ptedge_coverage_free(coverage);
        coverage = ptedge_coverage_new(image, NULL, budget);
        for (int i = 0; i < 8; i++) {
            decode_trace();
            assert_in_range(ptedge_coverage_summary(coverage)->cache_bytes, 1, budget);
            assert_string_equal(edges_of(coverage), expected);
        }
    }
    assert_true(ptedge_coverage_summary(coverage)->memo_bytes > trace.count / 2);
    free(expected);
}

/* Returns how many shares were decoded twice. */
static unsigned check_threads(size_t lead_in)
{
    struct parallel_job job = {.descriptor = memfd_create("trace", 0),
                               .size = trace.count,
                               .threads = 5,
                               .lead_in = lead_in};

    decode_trace();
    char *expected = strdup(edges_of(coverage));
    assert_int_equal(write(job.descriptor, trace.items, trace.count), trace.count);
    ptedge_coverage_reset(coverage);
    assert_int_equal(parallel_decode(coverage, &job), PTEDGE_OK);
    assert_string_equal(edges_of(coverage), expected);
    assert_int_equal(ptedge_coverage_summary(coverage)->bytes, trace.count);
    close(job.descriptor);
    free(expected);
    return job.shares_redone;
}

static void threads_count_what_one_does(void **state)
{
    (void)state;
    open_decoder(RING, PTEDGE_DEFAULT_CACHE_SIZE);
    write_ring_trace();
    assert_int_equal(check_threads(1024), 0);
    trace.count = 0;
    append_hex(&trace, HEAD);
    repeat_hex("aa 92 fe", 20000);
    assert_int_equal(check_threads(1024), 4);
}

#define DECODER_TEST(name) cmocka_unit_test_teardown(name, close_decoder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        DECODER_TEST(streams_keep_their_own_place),
        DECODER_TEST(no_edge_crosses_a_gap),
        DECODER_TEST(a_run_goes_on_from_the_last_one),
        DECODER_TEST(new_code_at_an_old_address_is_read),
        DECODER_TEST(processes_share_what_is_learnt_of_the_same_code),
        DECODER_TEST(generated_code_is_replaced_under_a_stream),
        DECODER_TEST(a_block_outlives_its_code_being_added_again_in_pieces),
        DECODER_TEST(returns_past_64_calls_are_not_compressed),
        DECODER_TEST(an_error_among_timing_packets_has_its_offset),
        DECODER_TEST(psbs_and_interrupts_do_not_end_a_match),
        DECODER_TEST(a_psb_off_the_path_is_an_error),
        DECODER_TEST(only_calls_since_the_last_psb_can_be_returned_to),
        DECODER_TEST(map_bytes_saturate),
        DECODER_TEST(a_budget_bounds_the_caches_and_changes_no_edge),
        DECODER_TEST(threads_count_what_one_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
