/* One wrong bit must not change how the rest of a trace is read. */
#include "tests/libdecode/faults/common.h"

#define ADDRESS 0x1000
#define CALLS 100

/* A return that is marked not taken looks like the sign of a CPU that compresses none. */
static void test_compressed_return(void **state)
{
    /* 1000: call 1007; 1005: jmp rax; 1007: jz 1009; 1009: ret */
    static const uint8_t code[] = {0xe8, 2, 0, 0, 0, 0xff, 0xe0, 0x74, 0, 0xc3};
    struct stream stream = {.tnt_capacity = 6};
    ptedge_image *image = ptedge_image_new();
    ptedge_coverage *coverage = ptedge_coverage_new(image, NULL, UNPOOLED_CACHE_SIZE);
    struct edge_counts edges, least = {0};

    (void)state;
    ptedge_image_add_memory(image, code, sizeof code, ADDRESS, NULL, 0);
    for (int call = 0; call < CALLS; call++) {
        if (call % 10 == 0) {
            stream_packet(&stream, BARE_PACKET(PSB));
            stream_packet(&stream, PACKET(MODE_EXEC, .exec.cs_l = true));
            stream_ip(&stream, PTEDGE_PACKET_FUP, ADDRESS);
            stream_packet(&stream, BARE_PACKET(PSBEND));
        }
        stream_bit(&stream, true);
        stream_bit(&stream, call != 5);
        stream_ip(&stream, PTEDGE_PACKET_TIP, ADDRESS);
    }
    assert_int_equal(
        decode_raw(coverage, stream.trace.bytes.items, stream.trace.bytes.count, &edges),
        PTEDGE_OK);
    counts_add(&least, (struct count){ADDRESS + 9, ADDRESS + 5, PTEDGE_EDGE_RETURN, CALLS - 5});
    assert_true(counts_include(&edges, &least));
    counts_free(&least);
    counts_free(&edges);
    ARRAY_FREE(stream.trace.bytes);
    ptedge_coverage_free(coverage);
    ptedge_image_free(image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_compressed_return)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
