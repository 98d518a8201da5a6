/* The event iterator, which reads no code. */
#include "tests/libdecode/flow/listing.h"

static const struct setup plain, with_status = {.shows_status = true};

static void branches_answer_queries(void **state)
{
    (void)state;
    assert_string_equal(events_of(&plain, START "tnt:YN pad tip:2000 tnt:NNYYNNYY tip pgd:3000"),
                        "on>1000 tnt(YN) tip>2000 tnt(NNYYNNYY) tip off>3000");
    assert_string_equal(events_of(&plain, START "fup:1001 tip:2000 fup:2002 pgd pge:2002 pgd stop"),
                        "on>1000 async@1001>2000 async_off@2002 on>2002 off stop");
}

static void addresses_build_on_the_last(void **state)
{
    (void)state;
    assert_string_equal(events_of(&plain, "psb psbend pge:ffff800012345678 "
                                          "byte:2d byte:22 byte:11 "
                                          "byte:4d byte:4 byte:3 byte:2 byte:1 "
                                          "psb fup:7fff00001000 psbend psb "
                                          "byte:3d byte:44 byte:33 psbend byte:2d byte:66 byte:55"),
                        "on>ffff800012345678 tip>ffff800012341122 tip>ffff800001020304 tip>5566");
}

static void a_header_restates_the_status(void **state)
{
    (void)state;
    assert_string_equal(
        events_of(&with_status, "psb pip:a000 vmcs:b000 mode32 begin cbr:20 fup:1000 psbend"),
        "=on>1000 =async_paging(a000)@1000 =async_vmcs(b000)@1000 =mode(32)@1000 "
        "=tsx(begin)@1000 =cbr(20)");
    assert_string_equal(events_of(&with_status, "psb mode64 mnt:7 psbend"),
                        "=off =mode(64) mnt(7)");
    assert_string_equal(events_of(&with_status, "psb mode64 fup:1000 ovf fup:2000"),
                        "=on>1000 =mode(64)@1000 overflow>2000");
    assert_string_equal(events_of(&plain, START "psb mode32 fup:1000 psbend"),
                        "on>1000 [bad status update]");
}

static void modes_bind_to_the_next_address(void **state)
{
    (void)state;
    assert_string_equal(events_of(&with_status, START "mode32 tip:2000 mode16 fup:2004"),
                        "=off on>1000 mode(64)@1000 tip>2000 mode(32)@2000 mode(16)@2004");
    assert_string_equal(events_of(&plain, START "mode64 tip:2000"), "on>1000 tip>2000");
}

static void the_interrupt_flag_is_optional(void **state)
{
    const char *trace = "psb psbend mode64:1 pge:1000 mode64:0 fup:1001 mode64:1 tip:2000";

    (void)state;
    assert_string_equal(events_of(&plain, trace), "on>1000 tip>2000");
    assert_string_equal(events_of(&(struct setup){.options = PTEDGE_IFLAGS}, trace),
                        "on>1000 iflags(1)@1000 iflags(0)@1001 tip>2000 iflags(1)@2000");
}

static void transactions(void **state)
{
    (void)state;
    assert_string_equal(
        events_of(&plain, START "begin fup:1001 commit fup:1002 abort fup:1003 tip:2000"),
        "on>1000 tsx(begin)@1001 tsx(commit)@1002 tsx(abort)@1003 async@1003>2000");
    assert_string_equal(events_of(&plain, START "pgd begin commit pge:1000"),
                        "on>1000 off tsx(begin) tsx(commit) on>1000");
}

static void address_spaces(void **state)
{
    (void)state;
    assert_string_equal(events_of(&plain, START "pip:a000:1 vmcs:b000"),
                        "on>1000 paging(a000,guest) vmcs(b000)");
    assert_string_equal(events_of(&plain, START "fup:1001 pip:a000 vmcs:b000 tip:2000"),
                        "on>1000 async@1001>2000 async_vmcs(b000)@2000 async_paging(a000)@2000");
    assert_string_equal(events_of(&plain, START "fup:1001 pip:a000 pgd"),
                        "on>1000 async_off@1001 async_paging(a000)");
}

static void payloads(void **state)
{
    (void)state;
    assert_string_equal(events_of(&plain, START "ptw:11223344 ptw+:1122334455667788:8 fup:1005"),
                        "on>1000 ptwrite(11223344,4) ptwrite(1122334455667788,8)@1005");
    assert_string_equal(events_of(&plain, START "cbr:24 mnt:abcdef"),
                        "on>1000 cbr(24) mnt(abcdef)");
    assert_string_equal(events_of(&plain, START "trig:1 trig:2:3 trig+:4:0 fup:1002"),
                        "on>1000 trig(1) trig(2)(count=3) trig(4)@1002");
}

static void pebs_blocks_are_skipped(void **state)
{
    (void)state;
    assert_string_equal(events_of(&plain, START "tnt:Y bbp bip:1 bip:2 bep+ fup:1001 tnt:N"),
                        "on>1000 tnt(Y) tnt(N)");
}

static void power(void **state)
{
    (void)state;
    assert_string_equal(
        events_of(&plain, START "mwait:20:1 pwre:1:2 exstop+ fup:1001 pwre:3:0:1 pwrx:3:5:1"),
        "on>1000 mwait(20,1)@1001 exstop@1001 pwre(1,2) pwre(3,0,hw) pwrx(3,5,int)");
    assert_string_equal(events_of(&plain, "psb psbend mwait:20:1 exstop pwrx:1:1:0:1:1"),
                        "mwait(20,1) exstop pwrx(1,1,store,hw)");
}

static void event_tracing(void **state)
{
    (void)state;
    assert_string_equal(events_of(&plain, START "evd:0:dead cfe:1:e fup:1001 tip:2000"),
                        "on>1000 interrupt(e)(cr2=dead)@1001 async@1001>2000");
    assert_string_equal(events_of(&plain, START "evd:1:5 evd:2:30 cfe:9:20 fup:1001 pgd"),
                        "on>1000 vmexit(20)(reason=30)(qualification=5)@1001 async_off@1001");
    assert_string_equal(events_of(&plain, START "cfe+:2 fup:1001 tip:2000"),
                        "on>1000 iret@1001 tip>2000");
    assert_string_equal(events_of(&plain, "psb psbend cfe:1:20 cfe:2 cfe:3 cfe:4 cfe:5:9a cfe:6 "
                                          "cfe:7 cfe:8 cfe:a cfe:c:1 cfe:d cfe:e:80 cfe:f"),
                        "interrupt(20) iret smi rsm sipi(9a) init vmentry vmexit shutdown uintr(1) "
                        "uiret swintr(80) syscall");
    assert_string_equal(events_of(&plain, "psb psbend evd:0:1 cfe:2"), BAD_CONTEXT);
    assert_string_equal(events_of(&plain, "psb psbend evd:0:1 evd:1:1"), BAD_CONTEXT);
}

static void overflows(void **state)
{
    (void)state;
    assert_string_equal(events_of(&plain, START "ovf pad mtc:1 fup:2000 tnt:Y"),
                        "on>1000 overflow>2000 tnt(Y)");
    assert_string_equal(events_of(&plain, START "ovf pip:a000 pge:2000"),
                        "on>1000 overflow paging(a000) on>2000");
    assert_string_equal(events_of(&plain, START "ptw+:1 ovf fup:2000"), "on>1000 overflow>2000");
    assert_string_equal(events_of(&plain, START "ovf ovf"), "on>1000 overflow overflow");
}

static void packets_out_of_place(void **state)
{
    (void)state;
    assert_string_equal(events_of(&plain, "psb psbend tnt:Y"), BAD_CONTEXT);
    assert_string_equal(events_of(&plain, "psb fup:1000 tip:1000 psbend"), BAD_CONTEXT);
    assert_string_equal(events_of(&plain, START "fup:1001 tnt:Y"), "on>1000 " BAD_CONTEXT);
    assert_string_equal(events_of(&plain, START "fup tip:2000"), "on>1000 [no ip]");
    assert_string_equal(events_of(&plain, START "byte:2 byte:1"), "on>1000 [unknown opcode]");
    assert_string_equal(events_of(&plain, START "tnt:Y byte:2d byte:6"), "on>1000 tnt(Y)");
}

/* Knows a packet 02 01 whose third byte is its size. */
static size_t size_new_packet(void *context, const uint8_t *bytes, size_t size)
{
    ++*(unsigned *)context;
    return size > 2 && bytes[1] == 1 ? bytes[2] : 0;
}

static void the_caller_may_know_a_packet(void **state)
{
    unsigned calls = 0;
    struct setup setup = {.config = {.unknown_packet = size_new_packet, .context = &calls}};
    struct bytes trace = encode_words("byte:2 byte:1 byte:4 tnt:N");
    ptedge_packets *packets = ptedge_packets_new(trace.items, trace.size, &setup.config);
    struct ptedge_packet packet;

    (void)state;
    assert_ok(ptedge_packets_seek(packets, 0));
    assert_ok(ptedge_packets_next(packets, &packet));
    assert_int_equal(packet.type, PTEDGE_PACKET_INVALID);
    assert_int_equal(packet.size, 4);
    assert_int_equal(calls, 1);
    assert_string_equal(events_of(&setup, START "ovf byte:2 byte:1 byte:4 tnt:N fup:2000 tnt:Y"),
                        "on>1000 overflow>2000 tnt(Y)");
    assert_string_equal(events_of(&setup, START "byte:2 byte:1 byte:9 tnt:Y"),
                        "on>1000 [unknown opcode]");
    assert_string_equal(events_of(&setup, START "byte:2 byte:5 tnt:Y"), "on>1000 [unknown opcode]");
    ptedge_packets_free(packets);
    free(trace.items);
}

/* A crystal tick is 0x10 TSC ticks, and an MTC comes with every fourth. */
static const struct setup timed = {
    .config = {.cpuid_15_eax = 1, .cpuid_15_ebx = 0x10, .mtc_frequency = 2}, .shows_time = true};

static void time_follows_tsc_and_mtc(void **state)
{
    (void)state;
    assert_string_equal(events_of(&timed, "psb psbend pge:1000 tsc:5000 tnt:Y"),
                        "on>1000/+0 tnt(Y)/5000");
    assert_string_equal(
        events_of(&timed, "psb tsc:5000 tma:3fa:8 psbend pge:1000 mtc:ff tnt:Y mtc:1 tnt:N"),
        "on>1000/5000 tnt(Y)/5018 tnt(N)/5098");
}

static void cycles_need_calibration(void **state)
{
    struct setup by_ratio = {.config.nominal_frequency = 0x20, .shows_time = true};

    (void)state;
    assert_string_equal(events_of(&by_ratio, "psb tsc:5000 cbr:10 psbend cyc:8 pge:1000"),
                        "on>1000/5010");
    assert_string_equal(
        events_of(&timed, "psb tsc:5000 tma:0:0 psbend mtc:1 cyc:20 pge:1000 mtc:2 cyc:4 tnt:Y"),
        "on>1000/5040 tnt(Y)/5088");
}

static void calibration_may_outlive_an_overflow(void **state)
{
    const char *trace = "psb tsc:5000 cbr:10 psbend ovf cyc:8 pge:1000";
    struct setup setup = {.config.nominal_frequency = 0x20, .shows_time = true};

    (void)state;
    assert_string_equal(events_of(&setup, trace), "overflow/5000 on>1000/5000");
    setup.config.keep_calibration = 1;
    assert_string_equal(events_of(&setup, trace), "overflow/5000 on>1000/5010");
}

static void unusable_timing_packets_are_counted(void **state)
{
    struct bytes trace = encode_words("psb tsc:5000 tma:0:0 psbend mtc:1 mtc:2 cyc:1 cbr:9");
    ptedge_events *events = ptedge_events_new(trace.items, trace.size, NULL, 0);
    struct ptedge_event event;

    (void)state;
    assert_ok(ptedge_events_sync(events, PTEDGE_SYNC_FORWARD, 0));
    do
        assert_ok(ptedge_events_next(events, &event));
    while (event.is_status);
    assert_int_equal(event.time.lost_mtc, 2);
    assert_int_equal(event.time.lost_cyc, 1);
    assert_int_equal(event.time.core_ratio, 9);
    ptedge_events_free(events);
    free(trace.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(branches_answer_queries),
        cmocka_unit_test(addresses_build_on_the_last),
        cmocka_unit_test(a_header_restates_the_status),
        cmocka_unit_test(modes_bind_to_the_next_address),
        cmocka_unit_test(the_interrupt_flag_is_optional),
        cmocka_unit_test(transactions),
        cmocka_unit_test(address_spaces),
        cmocka_unit_test(payloads),
        cmocka_unit_test(pebs_blocks_are_skipped),
        cmocka_unit_test(power),
        cmocka_unit_test(event_tracing),
        cmocka_unit_test(overflows),
        cmocka_unit_test(packets_out_of_place),
        cmocka_unit_test(the_caller_may_know_a_packet),
        cmocka_unit_test(time_follows_tsc_and_mtc),
        cmocka_unit_test(cycles_need_calibration),
        cmocka_unit_test(calibration_may_outlive_an_overflow),
        cmocka_unit_test(unusable_timing_packets_are_counted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
