/* Moving between PSBs, with both iterators. */
#include "tests/libdecode/flow/listing.h"

#include <string.h>

#define GOOD "psb mode64 fup:1000 psbend tnt:Y tip:1006 tnt:N pgd "
#define EMPTY "psb psbend pad tsc:1 "
#define BAD_PACKET "psb mode64 fup:1000 psbend tnt:Y byte:2 byte:1 "
#define BAD_FLOW "psb mode64 fup:1000 psbend tip:1006 pgd "
#define BAD_HEADER "psb tnt:Y psbend pge:1000 "
#define CUT "psb mode64 "

#define MOST_SEGMENTS 8
#define NONE (-1)

static struct {
    bool uses_flow;
    ptedge_events *events;
    ptedge_flow *flow;
    ptedge_image *image;
    struct bytes trace;
    size_t offsets[MOST_SEGMENTS];
} the;

static int close_trace(void **state)
{
    (void)state;
    ptedge_events_free(the.events);
    ptedge_flow_free(the.flow);
    ptedge_image_free(the.image);
    free(the.trace.items);
    return 0;
}

#define OPEN(...) open_trace((const char *const[MOST_SEGMENTS]){__VA_ARGS__})

static void open_trace(const char *const segments[MOST_SEGMENTS])
{
    char words[1024] = "byte:ff byte:2";

    for (size_t i = 0; i < MOST_SEGMENTS; i++) {
        struct bytes before = encode_words(words);
        size_t length = strlen(words);
        the.offsets[i] = before.size;
        free(before.items);
        snprintf(words + length, sizeof words - length, " %s", segments[i] ? segments[i] : "");
    }
    the.trace = encode_words(words);
    the.image = ptedge_image_new();
    add_code(the.image, BRANCHES, CODE_ADDRESS, NULL);
    the.events = ptedge_events_new(the.trace.items, the.trace.size, NULL, 0);
    the.flow = ptedge_flow_new(the.image, NULL, PTEDGE_INSTRUCTIONS, 0);
    ptedge_flow_set_trace(the.flow, the.trace.items, the.trace.size);
}

static enum ptedge_status sync_status(enum ptedge_sync how, uint64_t offset)
{
    return the.uses_flow ? ptedge_flow_sync(the.flow, how, offset)
                         : ptedge_events_sync(the.events, how, offset);
}

static int current_segment(void)
{
    uint64_t offset = the.uses_flow ? ptedge_flow_state(the.flow).sync_offset
                                    : ptedge_events_sync_offset(the.events);

    for (int i = 0; i < MOST_SEGMENTS; i++)
        if (the.offsets[i] == offset)
            return i;
    fail_msg("no segment starts at %zu", (size_t)offset);
    return NONE;
}

static int go(enum ptedge_sync how)
{
    enum ptedge_status status = sync_status(how, 0);

    if (status == PTEDGE_END)
        return NONE;
    assert_ok(status);
    return current_segment();
}

static enum ptedge_status read_items(size_t most)
{
    enum ptedge_status status = PTEDGE_OK;
    struct ptedge_item item;

    while (status == PTEDGE_OK && most--)
        status = the.uses_flow ? ptedge_flow_next(the.flow, &item)
                               : ptedge_events_next(the.events, &item.event);
    return status;
}

static void forward_visits_each_whole_header(void **state)
{
    (void)state;
    OPEN(GOOD, EMPTY, GOOD, CUT);
    for (int i = 0; i < 3; i++)
        assert_int_equal(go(PTEDGE_SYNC_FORWARD), i);
    assert_int_equal(go(PTEDGE_SYNC_FORWARD), NONE);
    assert_int_equal(current_segment(), 2);
    assert_ok(read_items(4));
}

static void backward_skips_empty_and_incomplete_segments(void **state)
{
    (void)state;
    OPEN(GOOD, GOOD, EMPTY, EMPTY, GOOD, EMPTY, CUT);
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), 4);
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), 1);
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), 0);
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), NONE);
    assert_int_equal(go(PTEDGE_SYNC_FORWARD), 1);
}

static void backward_starts_from_the_position(void **state)
{
    (void)state;
    OPEN(GOOD, GOOD, GOOD);
    assert_ok(sync_status(PTEDGE_SYNC_AT, the.offsets[1]));
    assert_ok(read_items(3));
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), 1);
    assert_ok(read_items(1));
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), 0);
}

static void backward_from_the_end_gives_the_last_segment(void **state)
{
    (void)state;
    OPEN(GOOD, "psb psbend mode64 pge:1000 tnt:Y");
    assert_int_equal(go(PTEDGE_SYNC_FORWARD), 0);
    assert_int_equal(read_items(SIZE_MAX), PTEDGE_END);
    assert_int_equal(current_segment(), 1);
    assert_int_equal(go(PTEDGE_SYNC_FORWARD), NONE);
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), 1);
}

static void after_an_error_backward_gives_the_same_segment(void **state)
{
    (void)state;
    OPEN(GOOD, BAD_PACKET, GOOD);
    assert_ok(sync_status(PTEDGE_SYNC_AT, the.offsets[1]));
    assert_int_equal(read_items(SIZE_MAX), PTEDGE_ERROR_OPCODE);
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), 1);
    assert_int_equal(read_items(SIZE_MAX), PTEDGE_ERROR_OPCODE);
    assert_int_equal(go(PTEDGE_SYNC_FORWARD), 2);
    assert_int_equal(read_items(SIZE_MAX), PTEDGE_END);
}

static void an_error_in_the_first_packet_is_inside_the_segment(void **state)
{
    (void)state;
    OPEN(GOOD, "psb psbend byte:2 byte:1", GOOD);
    assert_ok(sync_status(PTEDGE_SYNC_AT, the.offsets[1]));
    assert_int_equal(read_items(SIZE_MAX), PTEDGE_ERROR_OPCODE);
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), 1);
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), 0);
}

static void a_damaged_header_is_reported_and_passed(void **state)
{
    (void)state;
    OPEN(GOOD, BAD_HEADER, GOOD);
    assert_int_equal(go(PTEDGE_SYNC_FORWARD), 0);
    assert_int_equal(sync_status(PTEDGE_SYNC_FORWARD, 0), PTEDGE_ERROR_CONTEXT);
    assert_int_equal(go(PTEDGE_SYNC_FORWARD), 2);
    assert_int_equal(sync_status(PTEDGE_SYNC_BACKWARD, 0), PTEDGE_ERROR_CONTEXT);
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), 0);
}

static void a_cut_packet_does_not_hide_a_psb(void **state)
{
    (void)state;
    OPEN("psb mode64 fup:1000 psbend tnt:Y byte:2d", GOOD);
    assert_int_equal(go(PTEDGE_SYNC_FORWARD), 0);
    assert_int_not_equal(read_items(SIZE_MAX), PTEDGE_END);
    assert_int_equal(go(PTEDGE_SYNC_FORWARD), 1);
}

static void an_offset_must_hold_a_psb(void **state)
{
    (void)state;
    OPEN(GOOD, GOOD, CUT);
    assert_ok(sync_status(PTEDGE_SYNC_AT, the.offsets[1]));
    assert_int_equal(sync_status(PTEDGE_SYNC_AT, the.offsets[0] + 2), PTEDGE_ERROR_NO_SYNC);
    assert_int_equal(sync_status(PTEDGE_SYNC_AT, the.offsets[2]), PTEDGE_END);
    assert_int_equal(sync_status(PTEDGE_SYNC_AT, UINT64_MAX), PTEDGE_END);
    assert_int_equal(current_segment(), 1);
    assert_ok(read_items(6));
}

static void the_flow_starts_afresh(void **state)
{
    const struct setup plain = {0};

    (void)state;
    OPEN(GOOD, BAD_FLOW, GOOD);
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), 2);
    assert_ok(read_items(6));
    assert_ok(sync_status(PTEDGE_SYNC_AT, the.offsets[1]));
    assert_string_equal(rest_of_flow(&plain, the.flow), "1000 " MISMATCH);
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), 1);
    assert_string_equal(rest_of_flow(&plain, the.flow), "1000 " MISMATCH);
    assert_int_equal(go(PTEDGE_SYNC_FORWARD), 2);
    assert_string_equal(rest_of_flow(&plain, the.flow), "1000 1003 1006 1008,1009 off");
}

/* The fault shows only once the next PSB+ has been read. */
static void a_fault_before_a_header_is_in_the_earlier_segment(void **state)
{
    (void)state;
    OPEN(GOOD, "psb mode64 fup:1000 psbend tnt:Y tip:5000", "psb fup:5004 psbend tip:1008 pgd");
    assert_ok(sync_status(PTEDGE_SYNC_AT, the.offsets[1]));
    assert_int_equal(read_items(SIZE_MAX), PTEDGE_ERROR_NO_CODE);
    assert_int_equal(go(PTEDGE_SYNC_BACKWARD), 1);
}

static void a_trace_needs_no_psb(void **state)
{
    struct bytes trace = encode_words("mode64 pge:1000 tnt:Y tip:1008 pgd");

    (void)state;
    OPEN(GOOD);
    ptedge_flow_set_trace(the.flow, trace.items, trace.size);
    assert_int_equal(go(PTEDGE_SYNC_FORWARD), NONE);
    assert_string_equal(rest_of_flow(&(struct setup){0}, the.flow),
                        "on>1000 1000 1003 1008,1009 off");
    free(trace.items);
}

#define TEST(name) cmocka_unit_test_teardown(name, close_trace)

int main(void)
{
    const struct CMUnitTest both[] = {
        TEST(forward_visits_each_whole_header),
        TEST(backward_skips_empty_and_incomplete_segments),
        TEST(backward_starts_from_the_position),
        TEST(backward_from_the_end_gives_the_last_segment),
        TEST(after_an_error_backward_gives_the_same_segment),
        TEST(an_error_in_the_first_packet_is_inside_the_segment),
        TEST(a_damaged_header_is_reported_and_passed),
        TEST(a_cut_packet_does_not_hide_a_psb),
        TEST(an_offset_must_hold_a_psb),
    };
    const struct CMUnitTest flow_alone[] = {
        TEST(the_flow_starts_afresh),
        TEST(a_fault_before_a_header_is_in_the_earlier_segment),
        TEST(a_trace_needs_no_psb),
    };
    int failed = cmocka_run_group_tests_name("events", both, NULL, NULL);

    the.uses_flow = true;
    failed += cmocka_run_group_tests_name("flow", both, NULL, NULL);
    return failed + cmocka_run_group_tests(flow_alone, NULL, NULL);
}
