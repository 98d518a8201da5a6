/* Where blocks end, and that no cache has a say in it. */
#include "tests/libdecode/flow/listing.h"

#include <string.h>

/* 1000 nop; 1001 call 1008; 1006 syscall; 1008 nop; 1009 jmp 100c; 100b int3; 100c ret */
#define CALL_AND_JUMP "90 e8 02 00 00 00 0f 05 90 eb 01 cc c3"

static void blocks_may_end_on_calls_and_jumps(void **state)
{
    const char *trace = START "tnt:Y pgd";
    struct setup setup = {.code = CALL_AND_JUMP};

    (void)state;
    assert_string_equal(flow_of(&setup, trace), "on>1000 1000,1001,1008,1009,100c 1006 off");
    setup.options = PTEDGE_END_ON_CALL;
    assert_string_equal(flow_of(&setup, trace), "on>1000 1000,1001 1008,1009,100c 1006 off");
    setup.options = PTEDGE_END_ON_JUMP;
    assert_string_equal(flow_of(&setup, trace), "on>1000 1000,1001,1008,1009 100c 1006 off");
    setup.options |= PTEDGE_END_ON_CALL;
    assert_string_equal(flow_of(&setup, trace), "on>1000 1000,1001 1008,1009 100c 1006 off");
    assert_string_equal(flow_of(&setup, START "fup:1008 pgd"), "on>1000 1000,1001 async_off@1008");
}

static void a_block_runs_through_cached_ones(void **state)
{
    const struct setup setup = {.code = CALL_AND_JUMP};

    (void)state;
    assert_string_equal(
        flow_of(&setup, "psb psbend mode64 pge:100c tip:1009 tip:1001 tip:1000 tip:1006 pgd"),
        "on>100c 100c 1009,100c 1001,1008,1009,100c 1000,1001,1008,1009,100c 1006 off");
    assert_string_equal(flow_of(&setup, START "fup:1009 tip:1000 tip:1006 pgd"),
                        "on>1000 1000,1001,1008 async@1009>1000 1000,1001,1008,1009,100c 1006 off");
}

static struct ptedge_block next_block(ptedge_flow *flow)
{
    struct ptedge_item item;

    do
        assert_ok(ptedge_flow_next(flow, &item));
    while (item.type != PTEDGE_ITEM_BLOCK);
    return item.block;
}

static void a_block_too_long_to_count_is_split(void **state)
{
    enum {
        NOPS = 100000
    };
    static uint8_t code[NOPS + 2];
    struct bytes trace = encode_words("psb psbend mode64 pge:15000 tip:1000 tip:1000 pgd");
    ptedge_image *image = ptedge_image_new();
    ptedge_flow *flow = ptedge_flow_new(image, NULL, 0, PTEDGE_DEFAULT_CACHE_SIZE);
    struct ptedge_block heads[2];

    (void)state;
    memset(code, 0x90, NOPS);
    code[NOPS] = 0xff; /* jmp rax */
    code[NOPS + 1] = 0xe0;
    assert_ok(ptedge_image_add_memory(image, code, sizeof code, CODE_ADDRESS, NULL, 0));
    ptedge_flow_set_trace(flow, trace.items, trace.size);
    assert_false(next_block(flow).split);
    for (size_t i = 0; i < 2; i++) {
        heads[i] = next_block(flow);
        struct ptedge_block tail = next_block(flow);
        assert_true(heads[i].split);
        assert_int_equal(heads[i].kind, PTEDGE_CLASS_OTHER);
        assert_int_equal(heads[i].last, CODE_ADDRESS + heads[i].count - 1);
        assert_int_equal(heads[i].last + 1, tail.start.address);
        assert_int_equal(heads[i].count + tail.count, NOPS + 1);
        assert_int_equal(tail.kind, PTEDGE_CLASS_JUMP);
        assert_false(tail.split);
    }
    assert_int_equal(heads[0].count, heads[1].count);
    ptedge_flow_free(flow);
    ptedge_image_free(image);
    free(trace.items);
}

static void instructions_have_their_bytes_and_class(void **state)
{
    static const struct {
        const char *bytes;
        enum ptedge_class kind;
    } expected[] = {
        {"90", PTEDGE_CLASS_OTHER},  {"e8 02 00 00 00", PTEDGE_CLASS_CALL},
        {"90", PTEDGE_CLASS_OTHER},  {"eb 01", PTEDGE_CLASS_JUMP},
        {"c3", PTEDGE_CLASS_RETURN}, {"0f 05", PTEDGE_CLASS_FAR_CALL},
    };
    struct bytes trace = encode_words(START "tnt:Y pgd");
    ptedge_image *image = ptedge_image_new();
    ptedge_flow *flow = ptedge_flow_new(image, NULL, PTEDGE_INSTRUCTIONS, 0);
    struct ptedge_item item;

    (void)state;
    add_code(image, CALL_AND_JUMP, CODE_ADDRESS, NULL);
    ptedge_flow_set_trace(flow, trace.items, trace.size);
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
        struct bytes bytes = parse_hex(expected[i].bytes);
        do
            assert_ok(ptedge_flow_next(flow, &item));
        while (item.type == PTEDGE_ITEM_EVENT);
        assert_int_equal(item.instruction.size, bytes.size);
        assert_memory_equal(item.instruction.bytes, bytes.items, bytes.size);
        assert_int_equal(item.instruction.kind, expected[i].kind);
        assert_int_equal(item.instruction.mode, PTEDGE_MODE_64);
        free(bytes.items);
    }
    ptedge_flow_free(flow);
    ptedge_image_free(image);
    free(trace.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_may_end_on_calls_and_jumps),
        cmocka_unit_test(a_block_runs_through_cached_ones),
        cmocka_unit_test(a_block_too_long_to_count_is_split),
        cmocka_unit_test(instructions_have_their_bytes_and_class),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
