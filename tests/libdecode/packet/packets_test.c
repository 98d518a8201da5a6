/* Every packet as fields, as bytes and as `dump` words it. */
#include "cli/dump/packet.h"
#include "libdecode/packet/parse.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define P(name, ...)                                                                               \
    {                                                                                              \
        .type = PTEDGE_PACKET_##name, __VA_ARGS__                                                  \
    }
#define ADDRESS UINT64_C(0x8877665544332211)

// clang-format off
static const struct {
    struct ptedge_packet packet;
    const char *hex, *text;
} examples[] = {
    {P(PAD, .size = 0), "00", "pad "},
    {P(PSB, .size = 0), "02820282028202820282028202820282", "psb "},
    {P(PSBEND, .size = 0), "0223", "psbend "},
    {P(STOP, .size = 0), "0283", "stop "},
    {P(OVF, .size = 0), "02f3", "ovf "},
    {P(TNT8, .tnt = {0x0, 1}), "04", "tnt.8 ."},
    {P(TNT8, .tnt = {0x31, 6}), "e2", "tnt.8 !!...!"},
    {P(TNT64, .tnt = {0x101, 9}), "02a3010300000000", "tnt.64 !.......!"},
    {P(TNT64, .tnt = {1, 47}), "02a3010000000080",
     "tnt.64 ..............................................!"},
    {P(TIP, .ip = {ADDRESS, PTEDGE_IP_SUPPRESSED}), "0d", "tip 0: ????????????????"},
    {P(TIP, .ip = {ADDRESS, PTEDGE_IP_UPDATE_16}), "2d1122", "tip 1: ????????????2211"},
    {P(TIP, .ip = {ADDRESS, PTEDGE_IP_UPDATE_32}), "4d11223344", "tip 2: ????????44332211"},
    {P(TIP, .ip = {0x800000000001, PTEDGE_IP_SIGNED_48}), "6d010000000080", "tip 3: ffff800000000001"},
    {P(TIP, .ip = {ADDRESS, PTEDGE_IP_UPDATE_48}), "8d112233445566", "tip 4: ????665544332211"},
    {P(TIP, .ip = {ADDRESS, PTEDGE_IP_FULL}), "cd1122334455667788", "tip 6: 8877665544332211"},
    {P(TIP_PGE, .ip = {ADDRESS, PTEDGE_IP_SIGNED_48}), "71112233445566", "tip.pge 3: 0000665544332211"},
    {P(TIP_PGD, .ip = {ADDRESS, PTEDGE_IP_UPDATE_16}), "211122", "tip.pgd 1: ????????????2211"},
    {P(FUP, .ip = {ADDRESS, PTEDGE_IP_UPDATE_16}), "3d1122", "fup 1: ????????????2211"},
    {P(MODE_EXEC, .exec = {.cs_l = true, .interrupts = true}), "9905", "mode.exec cs.l, if"},
    {P(MODE_EXEC, .exec = {.cs_d = true}), "9902", "mode.exec cs.d"},
    {P(MODE_TSX, .tsx = {.in_transaction = true}), "9921", "mode.tsx intx"},
    {P(MODE_TSX, .tsx = {.aborted = true}), "9922", "mode.tsx abrt"},
    {P(PIP, .pip = {0x3fd434000, true}), "02430134d43f0000", "pip 3fd434000, nr"},
    {P(VMCS, .value = 0x1234567000), "02c86745230100", "vmcs 1234567000"},
    {P(CBR, .value = 0x1d), "02031d00", "cbr 1d"},
    {P(TSC, .value = 0x77665544332211), "1911223344556677", "tsc 77665544332211"},
    {P(TMA, .tma = {0xb23c, 0x130}), "02733cb2003001", "tma b23c, 130"},
    {P(MTC, .value = 0xfe), "59fe", "mtc fe"},
    {P(CYC, .value = 0x1f), "fb", "cyc 1f"},
    {P(CYC, .value = 0x20), "0702", "cyc 20"},
    {P(CYC, .value = 0x1001), "0f0102", "cyc 1001"},
    {P(MNT, .value = ADDRESS), "02c3881122334455667788", "mnt 8877665544332211"},
    {P(EXSTOP, .exstop = {true}), "02e2", "exstop ip"},
    {P(MWAIT, .mwait = {0x20, 1}), "02c22000000001000000", "mwait 00000020, 00000001"},
    {P(PWRE, .pwre = {5, 1, true}), "02228051", "pwre c6.2, hw"},
    {P(PWRX, .pwrx = {.last = 0xf, .deepest = 5, .store = true}), "02a2f504000000", "pwrx  st: c0, c6"},
    {P(PTW, .ptw = {0x44332211, 4, true}), "029211223344", "ptw 0: 44332211, ip"},
    {P(PTW, .ptw = {ADDRESS, 8, false}), "02321122334455667788", "ptw 1: 8877665544332211"},
    {P(CFE, .cfe = {1, 14, true}), "0213810e", "cfe 1: 14, ip"},
    {P(EVD, .evd = {ADDRESS, 2}), "0253021122334455667788", "evd 2: 8877665544332211"},
    {P(TRIG, .trig = {.vector = 3, .ip = true}), "d98003", "trig 03, ip"},
    {P(TRIG, .trig = {258, 1, false, true, true}), "d960010201", "trig 01, mult, icnt: 258"},
    /* In this order: inside a block, what would be a TNT is a BIP. */
    {P(BBP, .bbp = {4, 4}), "026384", "bbp 4, 4-byte"},
    {P(BIP, .bip = {0x44332211, 1, 4}), "0c11223344", "bip 1: 44332211"},
    {P(BEP, .bep = {true}), "02b3", "bep ip"},
    {P(TNT8, .tnt = {2, 2}), "0c", "tnt.8 !."},
};
// clang-format on

static size_t from_hex(const char *hex, uint8_t *bytes)
{
    size_t size = 0;

    for (; *hex; hex += 2)
        bytes[size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
    return size;
}

static void assert_encodes_to(const struct ptedge_packet *packet, const char *hex)
{
    uint8_t expected[PTEDGE_PACKET_MAX_SIZE], actual[PTEDGE_PACKET_MAX_SIZE];
    size_t size = from_hex(hex, expected);

    assert_int_equal(ptedge_packet_encode(packet, actual), size);
    assert_memory_equal(actual, expected, size);
}

static void every_type_encodes(void **state)
{
    uint64_t types = 0;

    (void)state;
    for (size_t i = 0; i < COUNT(examples); i++) {
        assert_encodes_to(&examples[i].packet, examples[i].hex);
        types |= UINT64_C(1) << examples[i].packet.type;
    }
    assert_int_equal(types, (UINT64_C(1) << PTEDGE_PACKET_INVALID) - 1);
}

static void the_iterator_reads_them_all(void **state)
{
    uint8_t trace[COUNT(examples) * PTEDGE_PACKET_MAX_SIZE];
    struct ptedge_packet packet;
    struct packet_text text;
    char line[256];
    size_t size = 0;

    (void)state;
    for (size_t i = 0; i < COUNT(examples); i++)
        size += from_hex(examples[i].hex, trace + size);
    ptedge_packets *packets = ptedge_packets_new(trace, size, NULL);
    assert_int_equal(ptedge_packets_seek(packets, 0), PTEDGE_OK);
    for (size_t i = 0; i < COUNT(examples); i++) {
        assert_int_equal(ptedge_packets_next(packets, &packet), PTEDGE_OK);
        assert_int_equal(packet.size, strlen(examples[i].hex) / 2);
        assert_encodes_to(&packet, examples[i].hex);
        packet_describe(&packet, &text);
        snprintf(line, sizeof line, "%s %s", text.name, text.payload);
        assert_string_equal(line, examples[i].text);
    }
    assert_int_equal(ptedge_packets_next(packets, &packet), PTEDGE_END);
    ptedge_packets_free(packets);
}

/* On the heap, so that the sanitizer sees a read past the end. */
static enum ptedge_status parse(const char *hex, size_t cut, uint32_t errata, uint8_t item_bytes,
                                struct ptedge_packet *packet)
{
    uint8_t bytes[2 * PTEDGE_PACKET_MAX_SIZE];
    size_t size = from_hex(hex, bytes) - cut;
    uint8_t *copy = malloc(size + 1);

    assert_non_null(copy);
    enum ptedge_status status =
        packet_parse(memcpy(copy + 1, bytes, size), size, errata, &item_bytes, packet);
    free(copy);
    return status;
}

static void a_packet_cut_short_is_the_end(void **state)
{
    struct ptedge_packet packet;

    (void)state;
    for (size_t i = 0; i < COUNT(examples); i++) {
        uint8_t item_bytes = examples[i].packet.type == PTEDGE_PACKET_BIP ? 4 : 0;
        for (size_t cut = 1; cut <= strlen(examples[i].hex) / 2; cut++)
            assert_int_equal(parse(examples[i].hex, cut, 0, item_bytes, &packet), PTEDGE_END);
    }
}

static void reserved_encodings_are_errors(void **state)
{
    static const char *const opcodes[] = {"05", "39", "0201", "02c3000000000000000000"};
    static const char *const payloads[] = {"ad0000000000000000",
                                           "fd0000000000000000",
                                           "9940",
                                           "025200000000",
                                           "02a3000000000000",
                                           "02730000000002",
                                           "07010101010101010100",
                                           "02820282028202820282028202820283"};
    struct ptedge_packet packet;

    (void)state;
    for (size_t i = 0; i < COUNT(opcodes); i++)
        assert_int_equal(parse(opcodes[i], 0, 0, 0, &packet), PTEDGE_ERROR_OPCODE);
    for (size_t i = 0; i < COUNT(payloads); i++)
        assert_int_equal(parse(payloads[i], 0, 0, 0, &packet), PTEDGE_ERROR_PACKET);
}

static void fields_out_of_range_are_refused(void **state)
{
    static const struct ptedge_packet packets[] = {
        P(TNT8, .tnt = {0, 0}),        P(TNT8, .tnt = {0, 7}),
        P(TNT8, .tnt = {2, 1}),        P(TNT64, .tnt = {0, 48}),
        P(TIP, .ip = {0, 5}),          P(TSC, .value = UINT64_C(1) << 56),
        P(MTC, .value = 0x100),        P(CBR, .value = 0x100),
        P(CYC, .value = UINT64_MAX),   P(TMA, .tma = {0, 0x200}),
        P(PIP, .pip = {1, 0}),         P(VMCS, .value = 0x800),
        P(PTW, .ptw = {0, 2, false}),  P(PTW, .ptw = {ADDRESS, 4, false}),
        P(CFE, .cfe = {32, 0, false}), P(EVD, .evd = {0, 64}),
        P(INVALID, .size = 0),
    };
    uint8_t bytes[PTEDGE_PACKET_MAX_SIZE];

    (void)state;
    for (size_t i = 0; i < COUNT(packets); i++)
        assert_int_equal(ptedge_packet_encode(&packets[i], bytes), 0);
}

static void addresses_expand(void **state)
{
    static const struct {
        const char *hex;
        uint64_t address;
    } cases[] = {{"0d", ADDRESS},
                 {"2daaaa", 0x887766554433aaaa},
                 {"4daaaaaaaa", 0x88776655aaaaaaaa},
                 {"6daaaaaaaaaaaa", 0xffffaaaaaaaaaaaa},
                 {"6daaaaaaaaaa7a", 0x00007aaaaaaaaaaa},
                 {"8daaaaaaaaaaaa", 0x8877aaaaaaaaaaaa},
                 {"cdaaaaaaaaaaaaaaaa", 0xaaaaaaaaaaaaaaaa}};
    struct ptedge_packet packet;

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_int_equal(parse(cases[i].hex, 0, 0, 0, &packet), PTEDGE_OK);
        assert_int_equal(packet_expand_ip(&packet, ADDRESS), cases[i].address);
    }
}

static void assert_parses_as(const char *hex, uint32_t errata, enum ptedge_packet_type type,
                             size_t size)
{
    struct ptedge_packet packet;

    assert_int_equal(parse(hex, 0, errata, 0, &packet), PTEDGE_OK);
    assert_int_equal(packet.type, type);
    assert_int_equal(packet.size, size);
}

static void skd007_finds_the_overflow_in_a_cyc(void **state)
{
    (void)state;
    assert_parses_as("0702f300", 0, PTEDGE_PACKET_CYC, 2);
    assert_parses_as("0702f300", PTEDGE_SKD007, PTEDGE_PACKET_OVF, 3);
    assert_parses_as("07020600", PTEDGE_SKD007, PTEDGE_PACKET_CYC, 2);
}

static void skz84_skips_a_corrupted_tma(void **state)
{
    (void)state;
    assert_parses_as("0273112233445566", PTEDGE_SKZ84, PTEDGE_PACKET_INVALID, 8);
    assert_parses_as("0273112200440100", PTEDGE_SKZ84, PTEDGE_PACKET_TMA, 7);
}

static void an_impossible_model_has_no_errata(void **state)
{
    (void)state;
    assert_int_equal(ptedge_cpu_errata(6, 0, 0), 0);
    assert_int_equal(ptedge_cpu_errata(6, 0x15e, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_encodes),
        cmocka_unit_test(the_iterator_reads_them_all),
        cmocka_unit_test(a_packet_cut_short_is_the_end),
        cmocka_unit_test(reserved_encodings_are_errors),
        cmocka_unit_test(fields_out_of_range_are_refused),
        cmocka_unit_test(addresses_expand),
        cmocka_unit_test(skd007_finds_the_overflow_in_a_cyc),
        cmocka_unit_test(skz84_skips_a_corrupted_tma),
        cmocka_unit_test(an_impossible_model_has_no_errata),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
