/* Each erratum's trace, read with and without the workaround. */
#include "tests/libdecode/flow/listing.h"

#define WITH(errata_, code_) (&(struct setup){.code = (code_), .config.errata = (errata_)})

static void models_have_their_errata(void **state)
{
    (void)state;
    assert_int_equal(ptedge_cpu_errata(6, 0x3d, 0), PTEDGE_BDM70 | PTEDGE_BDM64);
    assert_int_equal(ptedge_cpu_errata(6, 0x5e, 3), PTEDGE_BDM70 | PTEDGE_SKD007 | PTEDGE_SKD010 |
                                                        PTEDGE_SKD022 | PTEDGE_SKL014 |
                                                        PTEDGE_SKL168);
    assert_int_equal(ptedge_cpu_errata(6, 0x5c, 0), PTEDGE_APL11 | PTEDGE_APL12);
    assert_true(ptedge_cpu_errata(6, 0x8f, 0) & PTEDGE_SKZ84);
    assert_int_equal(ptedge_cpu_errata(0x19, 0x11, 0), 0);
}

static void bdm70_fup_in_a_header_while_off(void **state)
{
    const char *trace = "psb mode64 fup:1003 psbend mode64 pge:1003 pgd";

    (void)state;
    assert_string_equal(flow_of(WITH(0, STRAIGHT), trace), BAD_CONTEXT);
    assert_string_equal(flow_of(WITH(PTEDGE_BDM70, STRAIGHT), trace), "on>1003 1003,1004 off");
    assert_string_equal(flow_of(WITH(PTEDGE_BDM70, STRAIGHT),
                                START "pgd:1001 psb mode64 fup:1003 psbend mtc:1 pge:1003 pgd"),
                        "on>1000 1000 off>1001 on>1003 1003,1004 off");
    assert_string_equal(flow_of(WITH(PTEDGE_BDM70, STRAIGHT), "psb mode64 fup:1003 psbend pgd"),
                        "1003,1004 off");
}

static void bdm64_wrong_target_before_an_abort(void **state)
{
    const char *trace = START "begin fup:1000 tnt:Y tip:1006 abort fup:1002 tip:1008 pgd";

    (void)state;
    assert_string_equal(flow_of(WITH(0, BRANCHES), trace),
                        "on>1000 tsx(begin)@1000 ?1000 ?1003 ?1006 " MISMATCH);
    assert_string_equal(flow_of(WITH(PTEDGE_BDM64, BRANCHES), trace),
                        "on>1000 tsx(begin)@1000 ?1000 ?1003 tsx(abort)@1002 async@1002>1008 "
                        "1008,1009 off");
    assert_string_equal(
        flow_of(WITH(PTEDGE_BDM64, BRANCHES), START "tnt:N abort fup:1003 tip:1009 pgd"),
        "on>1000 1000 1002 tsx(abort)@1003 async@1003>1009 1009 off");
}

static void skd007_overflow_inside_a_cyc(void **state)
{
    const char *trace = START "tnt:Y byte:7 ovf fup:1008 pgd";

    (void)state;
    assert_string_equal(flow_of(WITH(0, BRANCHES), trace), "on>1000 1000 1003 " MISMATCH);
    assert_string_equal(flow_of(WITH(PTEDGE_SKD007, BRANCHES), trace),
                        "on>1000 1000 overflow>1008 1008,1009 off");
}

static const struct setup skd010 = {.code = BRANCHES, .config.errata = PTEDGE_SKD010};

static void skd010_recovers_at_a_tip(void **state)
{
    const char *trace = START "ovf tip:1006 tnt:N pgd";

    (void)state;
    assert_string_equal(flow_of(WITH(0, BRANCHES), trace), "on>1000 " BAD_CONTEXT);
    assert_string_equal(flow_of(&skd010, trace), "on>1000 overflow>1006 1006 1008,1009 off");
    assert_string_equal(flow_of(&skd010, START "ovf ptw:1 exstop pip:a000 tip:1008 pgd"),
                        "on>1000 overflow>1008 1008,1009 off");
}

static void skd010_keeps_the_mode_that_it_skips(void **state)
{
    (void)state;
    assert_string_equal(flow_of(WITH(PTEDGE_SKD010, "48 90 cb"), START "ovf mode32 tip:1000 pgd"),
                        "on>1000 overflow>1000 1000,1001,1002 off");
}

static void skd010_recovers_at_a_fup(void **state)
{
    (void)state;
    assert_string_equal(flow_of(&skd010, START "ovf pwrx:1:1 fup:1008 pgd"),
                        "on>1000 overflow>1008 async_off@1008");
    assert_string_equal(flow_of(&skd010, START "ovf ptw:1 fup:1002 tip:1008 pgd"),
                        "on>1000 overflow>1002 async@1002>1008 1008,1009 off");
}

static void skd010_recovers_at_a_transaction(void **state)
{
    (void)state;
    assert_string_equal(flow_of(&skd010, START "ovf begin fup:1008 commit fup:1009 pgd"),
                        "on>1000 overflow>1008 tsx(begin)@1008 ?1008 tsx(commit)@1009 1009 off");
    assert_string_equal(flow_of(&skd010, START "ovf abort fup:1002 tip:1009 pgd"),
                        "on>1000 overflow>1002 tsx(abort)@1002 async@1002>1009 1009 off");
}

static void skd010_recovers_at_a_header(void **state)
{
    (void)state;
    assert_string_equal(flow_of(&skd010, START "ovf psb mode64 fup:1008 psbend pgd"),
                        "on>1000 overflow>1008 1008,1009 off");
    assert_string_equal(flow_of(&skd010, START "ovf psb psbend pge:1008 pgd"),
                        "on>1000 overflow on>1008 1008,1009 off");
}

static void skd010_recovers_at_a_disable(void **state)
{
    (void)state;
    assert_string_equal(flow_of(&skd010, START "ovf pgd pge:1008 pgd"),
                        "on>1000 overflow on>1008 1008,1009 off");
    assert_string_equal(flow_of(&skd010, START "ovf ptw:1 pgd:2000 pge:1008 pgd"),
                        "on>1000 overflow on>1008 1008,1009 off");
}

static void skd010_keeps_time(void **state)
{
    struct setup setup = skd010;

    (void)state;
    setup.shows_time = true;
    setup.config.cpuid_15_eax = 1;
    setup.config.cpuid_15_ebx = setup.config.nominal_frequency = 0x10;
#define SKIPPED                                                                                    \
    "psb tsc:100 psbend mode64 pge:1000 ovf tsc:500 tma:0:0 cbr:8 cyc:2 mtc:1 ptw:1 cyc:2 "
    assert_string_equal(flow_of(&setup, SKIPPED "tip:1009 pgd"),
                        "on>1000/100 overflow>1009/100 1009 off/514");
    assert_string_equal(flow_of(&setup, SKIPPED "fup:1009 pgd"),
                        "on>1000/100 overflow>1009/100 async_off@1009/514");
    assert_string_equal(flow_of(&setup, SKIPPED "psb fup:1009 psbend pgd"),
                        "on>1000/100 overflow>1009/100 1009 off/514");
    assert_string_equal(flow_of(&setup, SKIPPED "pgd pge:1009"),
                        "on>1000/100 overflow/100 on>1009/514");
}

static void skd010_invents_no_flow(void **state)
{
    (void)state;
    assert_string_equal(flow_of(&skd010, START "ovf tnt:Y tip:1006 tnt:N pgd"),
                        "on>1000 " BAD_CONTEXT);
    assert_string_equal(flow_of(&skd010, START "ovf pip:a000 tnt:Y tip:1006 tnt:N pgd"),
                        "on>1000 overflow paging(a000) " BAD_CONTEXT);
    assert_string_equal(flow_of(&skd010, START "ovf ptw+:1 fup:1008 pgd"),
                        "on>1000 overflow ptwrite(1,4)@1008 " BAD_CONTEXT);
    assert_string_equal(flow_of(&skd010, START "ovf tip pgd"), "on>1000 overflow " BAD_CONTEXT);
    assert_string_equal(flow_of(&skd010, START "ovf pip:a000"), "on>1000 overflow paging(a000)");
}

static void skd010_leaves_good_traces_alone(void **state)
{
    (void)state;
    assert_string_equal(flow_of(&skd010, START "ovf mtc:1 fup:1008 pgd"),
                        "on>1000 overflow>1008 1008,1009 off");
    assert_string_equal(flow_of(&skd010, START "ovf begin commit pip:a000 pge:1008 pgd"),
                        "on>1000 overflow tsx(begin) tsx(commit) paging(a000) on>1008 1008,1009 "
                        "off");
    assert_string_equal(flow_of(&skd010, START "ovf stop"), "on>1000 overflow stop");
}

static void skd022_stray_fup_at_a_vm_entry(void **state)
{
    const char *code = "90 0f 01 c2", *trace = START "fup:1001 pgd"; /* nop; vmlaunch */

    (void)state;
    assert_string_equal(flow_of(WITH(0, code), trace), "on>1000 1000 async_off@1001");
    assert_string_equal(flow_of(WITH(PTEDGE_SKD022, code), trace), "on>1000 1000,1001 off");
    assert_string_equal(flow_of(WITH(PTEDGE_SKD022, STRAIGHT), trace),
                        "on>1000 1000 async_off@1001");
}

static void skl014_direct_branch_out_of_the_filters(void **state)
{
    /* 1000 jmp 1002; 1002 jmp 1005; 1004 nop; 1005 syscall */
    struct setup setup = {.code = "eb 00 eb 01 90 0f 05",
                          .config.filters = {[3] = {PTEDGE_FILTER_TRACE, 0x1000, 0x1004}}};

    (void)state;
    assert_string_equal(flow_of(&setup, START "pgd"), "on>1000 1000,1002,1005 off");
    setup.config.errata = PTEDGE_SKL014;
    assert_string_equal(flow_of(&setup, START "pgd"), "on>1000 1000,1002 off");
    setup.config.filters[3] = (struct ptedge_filter){PTEDGE_FILTER_STOP, 0x1005, 0x1005};
    assert_string_equal(flow_of(&setup, START "pgd stop"), "on>1000 1000,1002 off stop");
    setup.config.filters[3].kind = PTEDGE_FILTER_OFF;
    assert_string_equal(flow_of(&setup, START "pgd"), "on>1000 1000,1002,1005 off");
}

/* A cycle is one TSC tick, and an MTC period 0x2000 of them. The CYC of 0x1fc0 is lost. */
static void skl168_lost_cyc_before_a_header(void **state)
{
    const char *trace =
        "psb psbend mtc:1 cyc:2000 mtc:2 psb psbend cyc:40 mtc:3 tsc:8000 tma:0:0 cyc:10 "
        "pge:1000";
    struct setup setup = {.config = {.cpuid_15_eax = 1, .cpuid_15_ebx = 0x10, .mtc_frequency = 9},
                          .shows_time = true};

    (void)state;
    assert_string_equal(events_of(&setup, trace), "on>1000/8800");
    setup.config.errata = PTEDGE_SKL168;
    assert_string_equal(events_of(&setup, trace), "on>1000/8010");
}

static void skz84_corrupt_tma(void **state)
{
    const char *trace = "psb tsc:100 byte:2 byte:73 byte:1 byte:2 byte:3 byte:4 byte:5 byte:6 "
                        "mode64 fup:1003 psbend pgd";

    (void)state;
    assert_string_equal(flow_of(WITH(0, STRAIGHT), trace), "[unknown packet]");
    assert_string_equal(flow_of(WITH(PTEDGE_SKZ84, STRAIGHT), trace), "1003,1004 off");
}

static void apl11_stray_disable_after_an_overflow(void **state)
{
    const char *trace = START "ovf mtc:1 pgd pge:1003 pgd";

    (void)state;
    assert_string_equal(flow_of(WITH(0, STRAIGHT), trace), "on>1000 " BAD_CONTEXT);
    assert_string_equal(flow_of(WITH(PTEDGE_APL11, STRAIGHT), trace),
                        "on>1000 overflow on>1003 1003,1004 off");
}

static void apl12_stray_fup_after_an_overflow(void **state)
{
    const struct setup *apl12 = WITH(PTEDGE_APL12, STRAIGHT);
    const char *trace = START "ovf fup:2000 pge:1003 pgd";

    (void)state;
    assert_string_equal(flow_of(WITH(0, STRAIGHT), trace), "on>1000 overflow>2000 " BAD_CONTEXT);
    assert_string_equal(flow_of(apl12, trace), "on>1000 overflow on>1003 1003,1004 off");
    assert_string_equal(flow_of(apl12, START "ovf fup:2000 psb psbend pge:1003 pgd"),
                        "on>1000 overflow on>1003 1003,1004 off");
    assert_string_equal(flow_of(apl12, START "ovf fup:1003 psb fup:1004 psbend pgd"),
                        "on>1000 overflow>1003 1003 1004 off");
    assert_string_equal(flow_of(apl12, START "ovf fup:1003 pgd"),
                        "on>1000 overflow>1003 1003,1004 off");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(models_have_their_errata),
        cmocka_unit_test(bdm70_fup_in_a_header_while_off),
        cmocka_unit_test(bdm64_wrong_target_before_an_abort),
        cmocka_unit_test(skd007_overflow_inside_a_cyc),
        cmocka_unit_test(skd010_recovers_at_a_tip),
        cmocka_unit_test(skd010_keeps_the_mode_that_it_skips),
        cmocka_unit_test(skd010_recovers_at_a_fup),
        cmocka_unit_test(skd010_recovers_at_a_transaction),
        cmocka_unit_test(skd010_recovers_at_a_header),
        cmocka_unit_test(skd010_recovers_at_a_disable),
        cmocka_unit_test(skd010_keeps_time),
        cmocka_unit_test(skd010_invents_no_flow),
        cmocka_unit_test(skd010_leaves_good_traces_alone),
        cmocka_unit_test(skd022_stray_fup_at_a_vm_entry),
        cmocka_unit_test(skl014_direct_branch_out_of_the_filters),
        cmocka_unit_test(skl168_lost_cyc_before_a_header),
        cmocka_unit_test(skz84_corrupt_tma),
        cmocka_unit_test(apl11_stray_disable_after_an_overflow),
        cmocka_unit_test(apl12_stray_fup_after_an_overflow),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
