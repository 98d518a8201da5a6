/* The packet iterator's ways to a PSB. */
#include "libdecode/packet/parse.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static uint8_t trace[4096];
static size_t size;
static ptedge_packets *packets;

/* Returns the packet's offset. */
static size_t put(enum ptedge_packet_type type, uint64_t value)
{
    size_t offset = size;

    size +=
        ptedge_packet_encode(&(struct ptedge_packet){.type = type, .value = value}, trace + size);
    return offset;
}

static void start(void)
{
    ptedge_packets_free(packets);
    packets = ptedge_packets_new(trace, size, NULL);
}

static int tear_down(void **state)
{
    (void)state;
    ptedge_packets_free(packets);
    packets = NULL;
    size = 0;
    return 0;
}

static void assert_syncs_to(enum ptedge_sync how, size_t psb)
{
    assert_int_equal(ptedge_packets_sync(packets, how, psb), PTEDGE_OK);
    assert_int_equal(ptedge_packets_offset(packets), psb);
    assert_int_equal(ptedge_packets_sync_offset(packets), psb);
}

static enum ptedge_status read_to_the_end(void)
{
    struct ptedge_packet packet;
    enum ptedge_status status;

    while ((status = ptedge_packets_next(packets, &packet)) == PTEDGE_OK)
        continue;
    return status;
}

static void repeating_a_sync_visits_every_psb(void **state)
{
    size_t psbs[40];

    (void)state;
    for (size_t i = 0; i < 40; i++) {
        for (size_t pad = 0; pad < i; pad++)
            put(PTEDGE_PACKET_PAD, 0);
        psbs[i] = put(PTEDGE_PACKET_PSB, 0);
        put(PTEDGE_PACKET_PSBEND, 0);
    }
    put(PTEDGE_PACKET_PSB, 0);
    size--;
    start();
    for (size_t i = 0; i < 40; i++)
        assert_syncs_to(PTEDGE_SYNC_FORWARD, psbs[i]);
    assert_int_equal(ptedge_packets_sync(packets, PTEDGE_SYNC_FORWARD, 0), PTEDGE_END);
    assert_int_equal(ptedge_packets_offset(packets), psbs[39]);
    start();
    for (size_t i = 40; i--;)
        assert_syncs_to(PTEDGE_SYNC_BACKWARD, psbs[i]);
    assert_int_equal(ptedge_packets_sync(packets, PTEDGE_SYNC_BACKWARD, 0), PTEDGE_END);
}

static void backward_sync_returns_to_the_segment_of_an_error(void **state)
{
    (void)state;
    size_t first = put(PTEDGE_PACKET_PSB, 0);
    put(PTEDGE_PACKET_PSBEND, 0);
    size_t second = put(PTEDGE_PACKET_PSB, 0);
    put(PTEDGE_PACKET_PSBEND, 0);
    size_t fault = size;
    trace[size++] = 0x05;
    size_t third = put(PTEDGE_PACKET_PSB, 0);
    start();
    assert_syncs_to(PTEDGE_SYNC_FORWARD, first);
    assert_int_equal(read_to_the_end(), PTEDGE_ERROR_OPCODE);
    assert_int_equal(ptedge_packets_offset(packets), fault);
    assert_int_equal(ptedge_packets_sync_offset(packets), first);
    assert_syncs_to(PTEDGE_SYNC_BACKWARD, second);
    assert_int_equal(read_to_the_end(), PTEDGE_ERROR_OPCODE);
    assert_syncs_to(PTEDGE_SYNC_FORWARD, third);
}

static void sync_at_an_offset_needs_a_psb_there(void **state)
{
    (void)state;
    put(PTEDGE_PACKET_MTC, 1);
    size_t psb = put(PTEDGE_PACKET_PSB, 0);
    put(PTEDGE_PACKET_PSBEND, 0);
    start();
    assert_int_equal(read_to_the_end(), PTEDGE_ERROR_NO_SYNC);
    assert_syncs_to(PTEDGE_SYNC_AT, psb);
    assert_int_equal(ptedge_packets_sync(packets, PTEDGE_SYNC_AT, 0), PTEDGE_ERROR_NO_SYNC);
    assert_int_equal(ptedge_packets_sync(packets, PTEDGE_SYNC_AT, psb + 2), PTEDGE_ERROR_NO_SYNC);
    assert_int_equal(ptedge_packets_sync(packets, PTEDGE_SYNC_AT, UINT64_MAX), PTEDGE_END);
    assert_int_equal(ptedge_packets_offset(packets), psb);
}

static void a_payload_that_looks_like_a_psb_is_not_its_start(void **state)
{
    (void)state;
    put(PTEDGE_PACKET_MNT, 0x8202820282028202);
    size_t psb = put(PTEDGE_PACKET_PSB, 0);
    put(PTEDGE_PACKET_PSBEND, 0);
    start();
    assert_syncs_to(PTEDGE_SYNC_FORWARD, psb);
    start();
    assert_syncs_to(PTEDGE_SYNC_BACKWARD, psb);
    assert_int_equal(ptedge_packets_sync(packets, PTEDGE_SYNC_BACKWARD, 0), PTEDGE_END);
}

static void a_psb_that_cut_a_packet_short_is_found(void **state)
{
    (void)state;
    for (size_t lost = 1; lost <= 8; lost++) {
        size = 0;
        put(PTEDGE_PACKET_PSB, 0);
        put(PTEDGE_PACKET_MNT, 0);
        size -= lost;
        size_t psb = put(PTEDGE_PACKET_PSB, 0);
        for (size_t i = 0; i < PSB_SIZE; i++)
            put(PTEDGE_PACKET_PSBEND, 0);
        start();
        assert_syncs_to(PTEDGE_SYNC_FORWARD, 0);
        assert_int_equal(read_to_the_end(), PTEDGE_ERROR_PACKET);
        assert_syncs_to(PTEDGE_SYNC_FORWARD, psb);
    }
}

static void an_empty_trace_has_no_psb(void **state)
{
    (void)state;
    packets = ptedge_packets_new(NULL, 0, NULL);
    for (enum ptedge_sync how = PTEDGE_SYNC_FORWARD; how <= PTEDGE_SYNC_AT; how++)
        assert_int_equal(ptedge_packets_sync(packets, how, 0), PTEDGE_END);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(repeating_a_sync_visits_every_psb, tear_down),
        cmocka_unit_test_teardown(backward_sync_returns_to_the_segment_of_an_error, tear_down),
        cmocka_unit_test_teardown(sync_at_an_offset_needs_a_psb_there, tear_down),
        cmocka_unit_test_teardown(a_payload_that_looks_like_a_psb_is_not_its_start, tear_down),
        cmocka_unit_test_teardown(a_psb_that_cut_a_packet_short_is_found, tear_down),
        cmocka_unit_test_teardown(an_empty_trace_has_no_psb, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
