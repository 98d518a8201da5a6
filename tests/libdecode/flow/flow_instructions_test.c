/* The flow: which instructions ran, and where each event falls among them. */
#include "tests/libdecode/flow/listing.h"

static const struct setup branches = {.code = BRANCHES}, straight = {.code = STRAIGHT};

static void packing_changes_nothing(void **state)
{
    static const char *const traces[] = {
        START "tnt:Y tip:1006 tnt:N pgd",
        START "tnt:YN tip:1006 pgd",
        START "tnt:Y tsc:1 mtc:1 pad pad tip:1006 cyc:1 tnt:N pgd",
        START "tnt:Y psb mode64 fup:1003 psbend tip:1006 tnt:N pgd",
        START "tnt:Y bbp bip:1 bep+ fup:1003 tip:1006 tnt:N pgd",
    };

    (void)state;
    for (size_t i = 0; i < sizeof traces / sizeof *traces; i++)
        assert_string_equal(flow_of(&branches, traces[i]), "on>1000 1000 1003 1006 1008,1009 off");
}

static void the_flow_goes_as_far_as_is_proven(void **state)
{
    (void)state;
    assert_string_equal(flow_of(&straight, START), "on>1000");
    assert_string_equal(flow_of(&branches, START "tnt:N"), "on>1000 1000");
    assert_string_equal(flow_of(&branches, START "tnt:Y byte:2d byte:6"), "on>1000 1000");
    assert_string_equal(flow_of(&branches, START "tnt:Y tip:4141 fup:4141 pgd"),
                        "on>1000 1000 1003 async_off@4141");
}

static void interrupts_split_blocks(void **state)
{
    (void)state;
    assert_string_equal(flow_of(&straight, START "fup:1002 pgd pge:1002 pgd"),
                        "on>1000 1000,1001 async_off@1002 on(resumed)>1002 1002,1003,1004 off");
    assert_string_equal(flow_of(&straight, START "fup:1000 pgd pge:1003 pgd"),
                        "on>1000 async_off@1000 on>1003 1003,1004 off");
    assert_string_equal(flow_of(&straight, START "fup:1001 tip:1003 pgd stop"),
                        "on>1000 1000 async@1001>1003 1003,1004 off stop");
}

static void branches_leave_the_filters(void **state)
{
    /* 1000 call 2000; 1005 jmp 3000 */
    struct setup direct = {.code = "e8 fb 0f 00 00 e9 f6 1f 00 00"};

    (void)state;
    assert_string_equal(flow_of(&direct, START "pgd:2000 pge:1005 pgd:3000"),
                        "on>1000 1000 off>2000 on>1005 1005 off>3000");
    assert_string_equal(flow_of(&branches, START "pgd:1003"), "on>1000 1000 off>1003");
    assert_string_equal(flow_of(&straight, START "pgd:1002"), "on>1000 1000,1001 off>1002");
    assert_string_equal(flow_of(&straight, START "pgd pge:1006"),
                        "on>1000 1000,1001,1002,1003,1004 off on(resumed)>1006");
}

/* 1000 call 1007; 1005 syscall; 1007 call 100d; 100c ret; 100d ret */
static const struct setup calls = {.code = "e8 02 00 00 00 0f 05 e8 01 00 00 00 c3 c3"};

static void returns_may_be_compressed(void **state)
{
    /* The same, with a call to the next instruction and a pop at 1007. */
    struct setup reads_ip = {.code = "e8 02 00 00 00 0f 05 e8 00 00 00 00 58 c3"};
    const char *expected = "on>1000 1000,1007,100d 100c 1005 off";

    (void)state;
    assert_string_equal(flow_of(&calls, START "tnt:YY pgd"), expected);
    assert_string_equal(flow_of(&calls, START "tip:100c tip:1005 pgd"), expected);
    assert_string_equal(flow_of(&calls, START "tip:100c tnt:Y pgd"), expected);
    assert_string_equal(flow_of(&reads_ip, START "tnt:Y pgd"),
                        "on>1000 1000,1007,100c,100d 1005 off");
}

static void bad_returns(void **state)
{
    /* 1000 jnz 1002; 1002 ret; 1003 jz 1005; 1005 syscall */
    struct setup deferred = {.code = "75 00 c3 74 00 0f 05", .config.no_return_compression = 1};

    (void)state;
    assert_string_equal(flow_of(&calls, START "tnt:N pgd"),
                        "on>1000 1000,1007,100d [bad compressed return]");
    assert_string_equal(flow_of(&calls, START "psb fup:100d psbend tnt:Y"),
                        "on>1000 1000,1007 100d [compressed return without call]");
    assert_string_equal(flow_of(&calls, START "tnt:Y ovf fup:100c tnt:Y"),
                        "on>1000 1000,1007,100d overflow>100c 100c "
                        "[compressed return without call]");
    assert_string_equal(flow_of(&deferred, START "tnt:YY tip:1003 pgd"),
                        "on>1000 1000 1002 1003 1005 off");
}

static void modes_change_the_code(void **state)
{
    /* In 64-bit code, 1000 rex.w nop; in 32-bit, dec eax and nop. Then mov, and retf. */
    struct setup setup = {.code = "48 90 b8 90 90 90 90 cb"};

    (void)state;
    assert_string_equal(flow_of(&setup, START "mode32 tip:1000 mode16 tip:1000 pgd"),
                        "on>1000 1000,1002,1007 mode(32)@1000 1000,1001,1002,1007 mode(16)@1000 "
                        "1000,1001,1002,1005,1006,1007 off");
}

static void transactions_are_speculative(void **state)
{
    (void)state;
    assert_string_equal(flow_of(&straight, START "begin fup:1001 commit fup:1003 pgd"),
                        "on>1000 1000 tsx(begin)@1001 ?1001,1002 tsx(commit)@1003 1003,1004 off");
    assert_string_equal(flow_of(&straight, START "begin fup:1001 abort fup:1002 tip:1004 pgd"),
                        "on>1000 1000 tsx(begin)@1001 ?1001 tsx(abort)@1002 async@1002>1004 "
                        "1004 off");
    assert_string_equal(flow_of(&straight, "psb mode64 begin fup:1003 psbend pgd"),
                        "?1003,1004 off");
}

static void events_follow_their_instruction(void **state)
{
    /* 1000 nop; 1001 mov cr3, rax; 1004 vmptrld [rax]; 1007 ptwrite eax; 100b nop; 100c retf */
    struct setup setup = {.code = "90 0f 22 d8 0f c7 30 f3 0f ae e0 90 cb"};

    (void)state;
    assert_string_equal(flow_of(&setup, START "pip:a000 vmcs:b000 ptw:7 pip:c000 tip:100b pgd"),
                        "on>1000 1000,1001 paging(a000) 1004 vmcs(b000) 1007 ptwrite(7,4) "
                        "100b,100c paging(c000) 100b,100c off");
    assert_string_equal(flow_of(&setup, START "ptw+:7 fup:1007 pgd"),
                        "on>1000 1000,1001,1004,1007 ptwrite(7,4)@1007 100b,100c off");
    assert_string_equal(flow_of(&setup, START "pgd"), "on>1000 1000,1001 off");
    assert_string_equal(flow_of(&branches, START "ptw:7"), "on>1000 1000 " MISMATCH);
}

/* A far branch is reported with its event, before the trace has said where it went. */
static void a_reported_branch_hides_no_other_code(void **state)
{
    /* 1000 iretq; 1002 nop; 1003 syscall */
    struct setup setup = {.code = "48 cf 90 0f 05"};

    (void)state;
    assert_string_equal(flow_of(&setup, START "cfe:2 fup:1000 tip:1002 pgd"),
                        "on>1000 1000 iret async@1000>1002 1002,1003 off");
    assert_string_equal(flow_of(&setup, START "cfe:2 fup:1000 pgd pge:1002 pgd"),
                        "on>1000 1000 iret async_off@1000 on>1002 1002,1003 off");
    assert_string_equal(flow_of(&setup, START "cfe:2 pgd:1000 pge:1002 pgd"),
                        "on>1000 1000 iret off>1000 on>1002 1002,1003 off");
    assert_string_equal(flow_of(&setup, START "cfe:2 mode32 fup:1000 cfe:7"),
                        "on>1000 1000 iret mode(32)@1000 " MISMATCH);
}

static void power_events_precede_their_address(void **state)
{
    (void)state;
    assert_string_equal(
        flow_of(&straight, START "mwait:0:1 pwre:1:0 exstop+ fup:1002 pwrx:1:1:1 cbr:8 pgd"),
        "on>1000 1000,1001 mwait(0,1)@1002 exstop@1002 pwre(1,0) pwrx(1,1,int) cbr(8) "
        "1002,1003,1004 off");
}

static void event_tracing(void **state)
{
    /* 1000 nop; 1001 nop; 1002 syscall; 1004 nop; 1005 iretq */
    struct setup setup = {.code = "90 90 0f 05 90 48 cf", .options = PTEDGE_IFLAGS};

    (void)state;
    assert_string_equal(flow_of(&setup, "psb mode64:1 fup:1000 psbend cfe:1:20 fup:1001 mode64:0 "
                                        "tip:1004 cfe:2 mode64:1 tip:1001 cfe:f pgd"),
                        "1000 interrupt(20)@1001 async@1001>1004 iflags(0)@1004 1004,1005 iret "
                        "iflags(1)@1001 1001,1002 syscall off");
    assert_string_equal(flow_of(&setup, "psb mode64 fup:1000 psbend cfe+:f fup:1002 pgd"),
                        "1000,1001 syscall@1002 1002 off");
}

static void triggers_count_instructions(void **state)
{
    (void)state;
    assert_string_equal(flow_of(&straight, START "trig:1:1 trig:2:2 pgd"),
                        "on>1000 1000 trig(1)@1001 1001,1002 trig(2)@1003 1003,1004 off");
    assert_string_equal(flow_of(&branches, START "tnt:N trig:1:1 pgd"),
                        "on>1000 1000 1002 trig(1)@1003 1003 off");
    assert_string_equal(flow_of(&straight, START "trig+:1:0 fup:1004 pgd"),
                        "on>1000 1000,1001,1002,1003 trig(1)@1004 1004 off");
}

static void ticks_mark_new_times(void **state)
{
    const char *trace = "psb tsc:10 psbend mode64 pge:1000 tnt:Y tsc:20 tip:1006 tnt:N tsc:30 pgd";
    struct setup setup = {.code = BRANCHES, .shows_time = true};

    (void)state;
    assert_string_equal(flow_of(&setup, trace), "on>1000/10 1000 1003 1006 1008,1009 off/30");
    setup.options = PTEDGE_TICKS;
    assert_string_equal(flow_of(&setup, trace),
                        "on>1000/10 1000 1003 tick@1003/20 1006 1008,1009 off/30");
    assert_string_equal(
        flow_of(&setup, "psb tsc:10 psbend mode64 pge:1000 tsc:20 tnt:YN tip:1006 pgd"),
        "on>1000/10 1000 tick@1003/20 1003 1006 1008,1009 off/20");
}

static void overflows_leave_gaps(void **state)
{
    (void)state;
    assert_string_equal(flow_of(&branches, START "tnt:Y ovf fup:1006 tnt:N pgd"),
                        "on>1000 1000 overflow>1006 1006 1008,1009 off");
    assert_string_equal(flow_of(&branches, START "tnt:Y ovf pge:1008 pgd"),
                        "on>1000 1000 overflow on>1008 1008,1009 off");
    assert_string_equal(flow_of(&branches, START "tnt:YN ovf fup:1008 pgd"),
                        "on>1000 1000 overflow>1008 1008,1009 off");
}

static void faults_end_the_flow(void **state)
{
    (void)state;
    assert_string_equal(flow_of(&branches, START "tip:1006"), "on>1000 1000 " MISMATCH);
    assert_string_equal(flow_of(&branches, START "tnt:YY pgd"), "on>1000 1000 1003 " MISMATCH);
    assert_string_equal(flow_of(&branches, START "tnt:Y tip:5000 tnt:Y"),
                        "on>1000 1000 1003 " NO_CODE);
    assert_string_equal(flow_of(&straight, START "psb psbend"), "on>1000 [bad status update]");
    assert_string_equal(flow_of(&(struct setup){.code = "eb fe"}, START "pgd"),
                        "on>1000 [endless loop without trace]");
    assert_string_equal(flow_of(&(struct setup){.code = "90 90 0f"}, START "pgd"),
                        "on>1000 1000,1001 " NO_CODE);
}

static void a_resync_goes_on_at_the_next_address(void **state)
{
    struct setup setup = {.code = BRANCHES, .resyncs = true};

#define INTO_NOTHING "psb psbend mode64 pge:5000 tnt:Y "
    (void)state;
    assert_string_equal(flow_of(&setup, INTO_NOTHING "ptw:7 tip:1008 pgd"),
                        "on>5000 " NO_CODE " ptwrite(7,4) 1008,1009 off");
    assert_string_equal(flow_of(&setup, "psb psbend mode64 pge:5000 tip:1008 pgd"),
                        "on>5000 " NO_CODE " 1008,1009 off");
    assert_string_equal(flow_of(&setup, INTO_NOTHING "pgd pge:1008 pgd"),
                        "on>5000 " NO_CODE " off on>1008 1008,1009 off");
    assert_string_equal(flow_of(&setup, INTO_NOTHING "fup:5005 tip:1008 pgd"),
                        "on>5000 " NO_CODE " async@5005>1008 1008,1009 off");
    assert_string_equal(flow_of(&setup, INTO_NOTHING "ptw:7 ovf fup:1008 pgd"),
                        "on>5000 " NO_CODE " ptwrite(7,4) overflow>1008 1008,1009 off");
    assert_string_equal(flow_of(&setup, INTO_NOTHING "psb fup:1008 psbend pgd"),
                        "on>5000 " NO_CODE " 1008,1009 off");
    assert_string_equal(flow_of(&setup, "psb psbend mode64 pge pge:1008 pgd"),
                        "[no ip] off on>1008 1008,1009 off");
    assert_string_equal(flow_of(&setup, START "byte:2 byte:1 tip:1008"),
                        "on>1000 [unknown opcode] [unknown opcode]");
}

/* Bits before a deferred TIP may be those of branches after it, which would then take later bits.
 */
static void a_resync_trusts_no_tip_that_may_be_deferred(void **state)
{
    struct setup setup = {.code = BRANCHES, .resyncs = true};

    (void)state;
    assert_string_equal(flow_of(&setup, INTO_NOTHING "tip:1006 tnt:N pgd pge:1008 pgd"),
                        "on>5000 " NO_CODE " off on>1008 1008,1009 off");
    assert_string_equal(flow_of(&setup, INTO_NOTHING "tip:5100 tip:1006 tnt:N fup:1009 pgd"),
                        "on>5000 " NO_CODE " " NO_CODE " async_off@1009");
    assert_string_equal(flow_of(&setup, START "tnt:YY tip:5000 tip:1006 tnt:N pgd"),
                        "on>1000 1000 1003 " NO_CODE " off");
    setup.config.no_deferred_tips = true;
    assert_string_equal(flow_of(&setup, INTO_NOTHING "tip:1006 tnt:N pgd"),
                        "on>5000 " NO_CODE " 1006 1008,1009 off");
}

static void the_state_tells_where_the_flow_is(void **state)
{
    struct bytes trace = encode_words("pad psb tsc:10 cbr:8 pip:a000 vmcs:b000 mode64 fup:1000 "
                                      "psbend tnt:Y tip:5000 tnt:Y");
    ptedge_image *image = ptedge_image_new();
    ptedge_flow *flow = ptedge_flow_new(image, NULL, PTEDGE_INSTRUCTIONS, 0);

    (void)state;
    add_code(image, BRANCHES, CODE_ADDRESS, NULL);
    ptedge_flow_set_trace(flow, trace.items, trace.size);
    assert_int_equal(ptedge_flow_resync(flow), PTEDGE_ERROR_ARGUMENT);
    assert_ok(ptedge_flow_sync(flow, PTEDGE_SYNC_FORWARD, 0));
    assert_string_equal(rest_of_flow(&branches, flow), "1000 1003 " NO_CODE);

    struct ptedge_flow_state now = ptedge_flow_state(flow);
    assert_int_equal(now.address, 0x5000);
    assert_int_equal(now.offset, trace.size);
    assert_int_equal(now.sync_offset, 1);
    assert_int_equal(now.time.tsc, 0x10);
    assert_int_equal(now.time.core_ratio, 8);
    assert_int_equal(now.space.cr3, 0xa000);
    assert_int_equal(now.space.vmcs, 0xb000);
    assert_true(now.enabled);
    ptedge_flow_free(flow);
    ptedge_image_free(image);
    free(trace.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packing_changes_nothing),
        cmocka_unit_test(the_flow_goes_as_far_as_is_proven),
        cmocka_unit_test(interrupts_split_blocks),
        cmocka_unit_test(branches_leave_the_filters),
        cmocka_unit_test(returns_may_be_compressed),
        cmocka_unit_test(bad_returns),
        cmocka_unit_test(modes_change_the_code),
        cmocka_unit_test(transactions_are_speculative),
        cmocka_unit_test(events_follow_their_instruction),
        cmocka_unit_test(a_reported_branch_hides_no_other_code),
        cmocka_unit_test(power_events_precede_their_address),
        cmocka_unit_test(event_tracing),
        cmocka_unit_test(triggers_count_instructions),
        cmocka_unit_test(ticks_mark_new_times),
        cmocka_unit_test(overflows_leave_gaps),
        cmocka_unit_test(faults_end_the_flow),
        cmocka_unit_test(a_resync_goes_on_at_the_next_address),
        cmocka_unit_test(a_resync_trusts_no_tip_that_may_be_deferred),
        cmocka_unit_test(the_state_tells_where_the_flow_is),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
