/* Images, as the flow sees them. */
#include "tests/libdecode/flow/listing.h"

#include <string.h>
#include <unistd.h>

#define ONE_NOP "90 0f 05"
#define TWO_NOPS "90 90 0f 05"
#define SPACE(cr3, vmcs) (&(struct ptedge_space){cr3, vmcs})

static struct setup setup;

static int set_up(void **state)
{
    (void)state;
    setup = (struct setup){.image = ptedge_image_new()};
    return !setup.image;
}

static int tear_down(void **state)
{
    (void)state;
    ptedge_image_free(setup.image);
    return 0;
}

static void read_to_event(ptedge_flow *flow, enum ptedge_event_type type)
{
    struct ptedge_item item;

    do
        assert_ok(ptedge_flow_next(flow, &item));
    while (item.type != PTEDGE_ITEM_EVENT || item.event.type != type);
}

static void newer_code_wins_and_ends_blocks(void **state)
{
    (void)state;
    add_code(setup.image, "90 cc cc 90 0f 05", 0x1000, NULL);
    add_code(setup.image, "66 90", 0x1001, NULL);
    assert_string_equal(flow_of(&setup, START "pgd"), "on>1000 1000 1001 1003,1004 off");
}

static void code_that_is_added_again_ends_no_block(void **state)
{
    struct bytes trace = encode_words("mode64 pge:1000 fup:1002 pgd pge:1000 pgd");
    ptedge_flow *flow = ptedge_flow_new(setup.image, NULL, PTEDGE_INSTRUCTIONS, 1 << 20);

    (void)state;
    add_code(setup.image, "eb 00 66 90 0f 05", 0x1000, NULL);
    ptedge_flow_set_trace(flow, trace.items, trace.size);
    read_to_event(flow, PTEDGE_EVENT_ASYNC_DISABLED);
    add_code(setup.image, "eb 00 66", 0x1000, NULL);
    assert_string_equal(rest_of_flow(&setup, flow), "on>1000 1000,1002,1004 off");
    assert_string_equal(flow_of(&setup, START "pgd"), "on>1000 1000,1002,1004 off");
    ptedge_flow_free(flow);
    free(trace.items);
}

static void an_instruction_may_span_sections(void **state)
{
    struct bytes trace = encode_words("mode64 pge:1001 pgd");
    ptedge_flow *flow = ptedge_flow_new(setup.image, NULL, PTEDGE_INSTRUCTIONS, 0);
    struct ptedge_item item;

    (void)state;
    add_code(setup.image, "90 b8 01", 0x1000, NULL);
    add_code(setup.image, "02", 0x1003, NULL);
    assert_string_equal(flow_of(&setup, START "pgd"), "on>1000 1000 " NO_CODE);
    add_code(setup.image, "03 04 0f 05", 0x1004, NULL);
    assert_string_equal(flow_of(&setup, START "pgd"), "on>1000 1000,1001 1006 off");

    ptedge_flow_set_trace(flow, trace.items, trace.size);
    do
        assert_ok(ptedge_flow_next(flow, &item));
    while (item.type == PTEDGE_ITEM_EVENT);
    assert_true(item.instruction.spans_sections);
    assert_memory_equal(item.instruction.bytes, "\xb8\1\2\3\4", 5);
    ptedge_flow_free(flow);
    free(trace.items);
}

static void cr3_selects_the_code(void **state)
{
    (void)state;
    add_code(setup.image, ONE_NOP, 0x1000, SPACE(0xa000, PTEDGE_ANY_SPACE));
    add_code(setup.image, TWO_NOPS, 0x1000, SPACE(0xb000, PTEDGE_ANY_SPACE));
    assert_string_equal(
        flow_of(&setup, "psb pip:a000 psbend mode64 pge:1000 pgd pip:b000 pge:1000 pgd "
                        "pip:c000 pge:1000 pgd"),
        "on>1000 1000,1001 off paging(b000) on>1000 1000,1001,1002 off paging(c000) "
        "on>1000 " NO_CODE);
    assert_string_equal(
        flow_of(&setup, "psb pip:a000 mode64 fup:1000 psbend pip:b000 tip:1000 fup:1002 pip:a000 "
                        "tip:1000 pgd"),
        "1000,1001 paging(b000) 1000,1001 async@1002>1000 async_paging(a000)@1000 1000,1001 off");
}

static void a_write_of_cr3_changes_the_next_instruction(void **state)
{
    (void)state;
    add_code(setup.image, "0f 22 d8 " ONE_NOP, 0x1000, SPACE(0xa000, PTEDGE_ANY_SPACE));
    add_code(setup.image, "cc cc cc " TWO_NOPS, 0x1000, SPACE(0xb000, PTEDGE_ANY_SPACE));
    assert_string_equal(flow_of(&setup, "psb pip:a000 mode64 fup:1000 psbend pip:b000 pgd:2000"),
                        "1000 paging(b000) 1003,1004,1005 off>2000");
}

static void vmcs_selects_the_code(void **state)
{
    (void)state;
    add_code(setup.image, ONE_NOP, 0x1000, SPACE(0xa000, 0x10000));
    add_code(setup.image, TWO_NOPS, 0x1000, SPACE(0xa000, 0x20000));
    assert_string_equal(flow_of(&setup, "psb pip:a000:1 vmcs:10000 mode64 fup:1000 psbend pgd "
                                        "vmcs:20000 pge:1000 pgd"),
                        "1000,1001 off vmcs(20000) on>1000 1000,1001,1002 off");
}

static size_t read_two_nops(void *context, const struct ptedge_space *space, uint64_t address,
                            uint8_t *buffer, size_t size)
{
    static const uint8_t code[] = {0x90, 0x90, 0x0f, 0x05};
    uint64_t start = address - 0x2000;

    (void)context;
    if (start >= sizeof code || space->cr3 != 0xa000)
        return 0;
    size = size < sizeof code - start ? size : sizeof code - start;
    memcpy(buffer, code + start, size);
    return size;
}

static void a_callback_gives_missing_code(void **state)
{
    (void)state;
    add_code(setup.image, ONE_NOP, 0x1000, NULL);
    ptedge_image_set_callback(setup.image, read_two_nops, NULL);
    assert_string_equal(flow_of(&setup, "psb pip:a000 mode64 fup:1000 psbend tip:2000 pgd "
                                        "pip:b000 pge:2000 pgd"),
                        "1000,1001 2000,2001,2002 off paging(b000) on>2000 " NO_CODE);
}

static void files_come_back_under_a_cache_limit(void **state)
{
    char path[] = "/tmp/ptedge-sections-XXXXXX";
    int file = mkstemp(path);

    (void)state;
    assert_int_equal(write(file, "\x90\xcb\x90\x90\xcb", 5), 5);
    close(file);
    ptedge_image_set_cache_limit(setup.image, 0);
    assert_ok(ptedge_image_add_raw(setup.image, path, 0, 2, 0x1000, NULL, 0));
    assert_ok(ptedge_image_add_raw(setup.image, path, 2, 3, 0x2000, NULL, 0));
    assert_string_equal(flow_of(&setup, START "tip:2000 tip:1001 tip:2001 pgd"),
                        "on>1000 1000,1001 2000,2001,2002 1001 2001,2002 off");
    unlink(path);
}

static void code_may_change_after_an_event(void **state)
{
    struct bytes trace = encode_words("mode64 pge:1000 tip:1000 fup:1000 tip:1000 pgd");
    ptedge_flow *flow = ptedge_flow_new(setup.image, NULL, PTEDGE_INSTRUCTIONS, 1 << 20);
    ptedge_image *other = ptedge_image_new();

    (void)state;
    add_code(setup.image, ONE_NOP, 0x1000, NULL);
    ptedge_flow_set_trace(flow, trace.items, trace.size);
    read_to_event(flow, PTEDGE_EVENT_ASYNC_BRANCH);
    add_code(setup.image, TWO_NOPS, 0x1000, NULL);
    assert_string_equal(rest_of_flow(&setup, flow), "1000,1001,1002 off");

    add_code(other, "0f 05", 0x1000, NULL);
    ptedge_flow_set_trace(flow, trace.items, trace.size);
    read_to_event(flow, PTEDGE_EVENT_ASYNC_BRANCH);
    ptedge_flow_set_image(flow, other);
    assert_string_equal(rest_of_flow(&setup, flow), "1000 off");
    ptedge_flow_free(flow);
    ptedge_image_free(other);
    free(trace.items);
}

static void code_may_change_between_packets(void **state)
{
    struct bytes trace = encode_words("mode64 pge:1000 tip:1000 tip:1000 tip:1000 pgd");
    ptedge_flow *flow = ptedge_flow_new(setup.image, NULL, PTEDGE_INSTRUCTIONS, 1 << 20);
    struct ptedge_item item;

    (void)state;
    add_code(setup.image, "cb", 0x1000, NULL);
    ptedge_flow_set_trace(flow, trace.items, trace.size);
    read_to_event(flow, PTEDGE_EVENT_EXEC_MODE);
    assert_ok(ptedge_flow_next(flow, &item));
    assert_ok(ptedge_flow_next(flow, &item));
    add_code(setup.image, ONE_NOP, 0x1000, NULL);
    assert_string_equal(rest_of_flow(&setup, flow), "1000,1001 1000,1001 off");

    assert_ok(ptedge_image_remove(setup.image, 0, UINT64_MAX, NULL));
    ptedge_flow_set_trace(flow, trace.items, trace.size);
    assert_string_equal(rest_of_flow(&setup, flow), "on>1000 " NO_CODE);
    ptedge_flow_free(flow);
    free(trace.items);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(newer_code_wins_and_ends_blocks),
        TEST(code_that_is_added_again_ends_no_block),
        TEST(an_instruction_may_span_sections),
        TEST(cr3_selects_the_code),
        TEST(a_write_of_cr3_changes_the_next_instruction),
        TEST(vmcs_selects_the_code),
        TEST(a_callback_gives_missing_code),
        TEST(files_come_back_under_a_cache_limit),
        TEST(code_may_change_after_an_event),
        TEST(code_may_change_between_packets),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
