/* The drop-in libxdc, as Nyx calls it. This is built for each of libxdc's two releases. */
#include "libxdc.h"
#include "tests/libdecode/flow/words.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define PAGE 0x1000
#define PAGES 4
#define KERNEL UINT64_C(0xffffffff81000000)
#define BEGIN "psb mode64 psbend "

static struct guest {
    uint64_t addresses[PAGES];
    uint8_t pages[PAGES][PAGE];
    uint64_t hidden_page;
    bool hides_by_pointer;
    uint8_t map[1 << 16];
    char log[1024];
    libxdc_t *decoder;
} guest;

static void *fetch(void *context, uint64_t address, bool *found)
{
    uint64_t page = address - address % PAGE;

    assert_ptr_equal(context, &guest);
    for (size_t i = 0; i < PAGES; i++)
        if ((*found = guest.addresses[i] == page && page != guest.hidden_page))
            return guest.pages[i];
    *found = guest.hides_by_pointer;
    return (void *)UINTPTR_MAX; // NOLINT(performance-no-int-to-ptr)
}

static void put_code(uint64_t address, const char *hex)
{
    struct bytes code = parse_hex(hex);

    for (size_t i = 0; i < code.size; i++, address++)
        for (size_t p = 0; p < PAGES; p++)
            if (guest.addresses[p] == address - address % PAGE)
                guest.pages[p][address % PAGE] = code.items[i];
    free(code.items);
}

/* The kernel's page has the fourth filter, and the page at 0x9000 has none. */
static int set_up(void **state)
{
    uint64_t filters[4][2] = {{0x1000, 0x1fff}, {0}, {0x2000, 0x2fff}, {KERNEL, KERNEL + 0xfff}};

    (void)state;
    guest = (struct guest){.addresses = {0x1000, 0x2000, KERNEL, 0x9000}, .map = {1}};
    put_code(0x1000, "90 75 fd e8 f8 0f 00 00 ff e0"); /* nop; jne 1000; call 2000; jmp rax */
    put_code(0x2000, "90 74 00 c3");                   /* nop; je 2003; ret */
    put_code(KERNEL, "74 00 0f 05");                   /* je; syscall */
    guest.decoder = libxdc_init(filters, fetch, &guest, guest.map, sizeof guest.map);
    return guest.map[0];
}

static int tear_down(void **state)
{
    (void)state;
    libxdc_free(guest.decoder);
    return 0;
}

static decoder_result_t decode(const char *words)
{
    struct bytes trace = encode_words(words);

    *guest.log = '\0';
    libxdc_bitmap_reset(guest.decoder);
    decoder_result_t result = libxdc_decode(guest.decoder, trace.items, trace.size);
    free(trace.items);
    return result;
}

static unsigned byte_of(uint64_t from, uint64_t to)
{
    struct ptedge_edge edge = {.from = {from, from, NULL}, .to = {to, to, NULL}};
    size_t size = sizeof guest.map;

    return guest.map[ptedge_edge_slot(&size, &edge)];
}

static unsigned map_sum(void)
{
    unsigned sum = 0;

    for (size_t i = 0; i < sizeof guest.map; i++)
        sum += guest.map[i];
    return sum;
}

static const char whole_run[] = BEGIN "pge:1000 tnt:YYNY tip:1008 tip:ffffffff81000000 tnt:N pgd";

static void fills_the_map_in_all_filters(void **state)
{
    (void)state;
    assert_int_equal(libxdc_get_release_version(), LIBXDC_RELEASE_VERSION);
    assert_int_equal(decode(whole_run), decoder_success);
    assert_int_equal(byte_of(0x1001, 0x1000), 2);
    assert_int_equal(byte_of(0x2003, 0x1008), 1);
    assert_int_equal(byte_of(0x1008, KERNEL), 1);
    assert_int_equal(byte_of(KERNEL, KERNEL + 2), 1);
    assert_int_equal(map_sum(), 7);

    uint64_t hash = libxdc_bitmap_get_hash(guest.decoder);
    assert_int_equal(
        decode(BEGIN "tsc:10 pge:1000 mtc:1 tnt:YYNYY cyc:3 tip:ffffffff81000000 tnt:N pgd"),
        decoder_success);
    assert_int_equal(libxdc_bitmap_get_hash(guest.decoder), hash);
    assert_int_equal(decode(BEGIN "pge:1000 tnt:NY tip:1008 pgd:9000"), decoder_success);
    assert_int_equal(map_sum(), 3);
    assert_int_not_equal(libxdc_bitmap_get_hash(guest.decoder), hash);

    put_code(0x1000, "75 fe 90");
    libxdc_reset_trace_cache(guest.decoder);
    assert_int_equal(decode(BEGIN "pge:1000 tnt:Y"), decoder_success);
    assert_int_equal(byte_of(0x1000, 0x1000), 1);
}

static void asks_for_a_missing_page(void **state)
{
    (void)state;
    guest.hidden_page = 0x2000;
    for (int i = 0; i < 4; i++) {
        guest.hides_by_pointer = i % 2;
        assert_int_equal(decode(whole_run), decoder_page_fault);
        assert_int_equal(libxdc_get_page_fault_addr(guest.decoder), 0x2000);
    }
    /* A wild jump needs no page, and an instruction in two pages needs both. */
    assert_int_equal(decode(BEGIN "pge:1008 tip:2800 fup:2800 pgd"), decoder_success);
    put_code(0x1ffd, "90 0f 84 fd ff ff ff");
    assert_int_equal(decode(BEGIN "pge:1ffd tnt:N"), decoder_page_fault);
    assert_int_equal(libxdc_get_page_fault_addr(guest.decoder), 0x2000);

    guest.hidden_page = 0;
    assert_int_equal(decode(BEGIN "pge:1ffd tnt:N"), decoder_success);
    assert_int_equal(byte_of(0x1ffe, 0x2004), 1);
    put_code(0x2000, "90 74 00 c3");
    assert_int_equal(decode(whole_run), decoder_success);
    assert_int_equal(map_sum(), 7);
}

static void gives_each_result(void **state)
{
    (void)state;
    assert_int_equal(decode(BEGIN "pge:1000 tnt:Y ovf fup:1000 tnt:Y"),
                     decoder_success_pt_overflow);
    assert_int_equal(byte_of(0x1001, 0x1000), 2);
    assert_int_equal(decode(BEGIN "pge:1000 tnt:Y byte:2 byte:1 pad"), decoder_unkown_packet);
    assert_int_equal(decode(BEGIN "pge:1000 tip:1000 pgd"), decoder_error);
    assert_int_equal(decode(BEGIN), decoder_success);

    uint64_t none[4][2] = {{0}};
    libxdc_t *other = libxdc_init(none, fetch, &guest, guest.map, sizeof guest.map);
    assert_int_equal((uintptr_t)other == UINTPTR_MAX, LIBXDC_RELEASE_VERSION == 2);
    if (LIBXDC_RELEASE_VERSION == 1)
        libxdc_free(other);
}

static void log_pair(void *log, disassembler_mode_t mode, uint64_t first, uint64_t second)
{
    size_t used = strlen(log);

    snprintf((char *)log + used, sizeof guest.log - used, "%s%" PRIx32 "-%" PRIx32 " ",
             mode == mode_32 ? "32:" : "", (uint32_t)first, (uint32_t)second);
}

#if LIBXDC_RELEASE_VERSION == 1
#define IN_32 ""
static void log_edge(void *log, uint64_t from, uint64_t to)
{
    log_pair(log, mode_64, from, to);
}

static void log_address(void *log, uint64_t address)
{
    log_pair(log, mode_64, address, 0);
}
#else
#define IN_32 "32:"
#define log_edge log_pair
static void log_address(void *log, disassembler_mode_t mode, uint64_t address)
{
    log_pair(log, mode, address, 0);
}
#endif

static void reports_each_block_once(void **state)
{
    (void)state;
    libxdc_register_bb_callback(guest.decoder, (libxdc_edge_callback *)(void (*)(void))log_pair,
                                guest.log);
    decode(whole_run);
    assert_string_equal(guest.log, "1000-1001 1003-1003 2000-2001 2003-2003 1008-1008 "
                                   "81000000-81000000 81000002-81000002 ");
    decode(whole_run);
    assert_string_equal(guest.log, "");

    /* In 64-bit code the first byte would be a prefix of the second. */
    put_code(0x1100, "48 c3");
    decode("psb mode32 psbend pge:1100 pgd");
    assert_string_equal(guest.log, "32:1100-1101 ");
    memset(guest.pages[0] + 0x200, 0x90, 0x300);
    put_code(0x1500, "c3");
    decode(BEGIN "pge:1200 pgd");
    assert_string_equal(guest.log, "1200-1500 ");
}

static void reports_edges_and_addresses(void **state)
{
    (void)state;
    libxdc_register_edge_callback(guest.decoder, log_edge, guest.log);
    decode(whole_run);
    assert_string_equal(guest.log, "");

    libxdc_enable_tracing(guest.decoder);
    assert_int_equal(decode(BEGIN "pge:1000 tnt:YNY tip:1008 pgd:9000"), decoder_success);
    assert_string_equal(guest.log, "ffffffff-1000 1001-1000 1001-1003 1003-2000 2001-2003 "
                                   "2003-1008 1008-9000 9000-ffffffff ");
    assert_int_equal(map_sum(), 0);
    decode("psb mode32 psbend pge:1000 tnt:Y fup:1001 pgd");
    assert_string_equal(guest.log,
                        IN_32 "ffffffff-1000 " IN_32 "1001-1000 " IN_32 "1001-ffffffff ");

    libxdc_disable_tracing(guest.decoder);
    libxdc_register_ip_callback(guest.decoder, log_address, guest.log);
    decode(BEGIN "pge:1008 mode32 tip:1000 fup:1001 pgd");
    assert_string_equal(guest.log, "1008-0 " IN_32 "1000-0 " IN_32 "1001-0 ");
    assert_int_equal(map_sum(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(fills_the_map_in_all_filters, set_up, tear_down),
        cmocka_unit_test_setup_teardown(asks_for_a_missing_page, set_up, tear_down),
        cmocka_unit_test_setup_teardown(gives_each_result, set_up, tear_down),
        cmocka_unit_test_setup_teardown(reports_each_block_once, set_up, tear_down),
        cmocka_unit_test_setup_teardown(reports_edges_and_addresses, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
