/* Short traces with known edges, through every way of decoding them. */
#include "tests/libdecode/coverage/fixture.h"

#include <stdio.h>
#include <string.h>

#define WHOLE "1000>1003 1003>1006 1006>1008"
#define REPEATS 12 /* enough for the memo to make runs */

static const struct vector {
    const char *name, *code, *trace, *edges;
    uint64_t errors;
} vectors[] = {
    {"in order", PROGRAM, HEAD "06 2d 06 10 04 01", WHOLE, 0},
    {"deferred TIP", PROGRAM, HEAD "0c 2d 06 10 01", WHOLE, 0},
    {"deferred TIP, long TNT", PROGRAM, HEAD "02 a3 06 00 00 00 00 00 2d 06 10 01", WHOLE, 0},
    {"interrupt", PROGRAM, HEAD "06 3d 03 10 01 31 03 10 2d 06 10 04 01", WHOLE, 0},
    {"PSB+ in the middle", PROGRAM, HEAD "06" PSB "99 01 7d 03 10 00 00 00 00 02 23 2d 06 10 04 01",
     WHOLE, 0},
    {"TSC, MTC, PAD and CBR", PROGRAM,
     HEAD "06 19 01 02 03 04 05 06 07 59 01 00 00 2d 06 10 02 03 20 00 04 01", WHOLE, 0},
    {"48-bit update", PROGRAM, HEAD "06 8d 06 10 00 00 00 00 04 01", WHOLE, 0},
    {"full address", PROGRAM, HEAD "06 cd 06 10 00 00 00 00 00 00 04 01", WHOLE, 0},
    {"no PSB", PROGRAM, ENABLE "06 2d 06 10 04 01", WHOLE, 0},
    {"overflow", PROGRAM, HEAD "06 02 f3 7d 06 10 00 00 00 00 04 01", "1000>1003 1006>1008", 0},
    {"cut packet", PROGRAM, HEAD "06 2d 06", "1000>1003", 0},
    {"fault", PROGRAM, HEAD "06 2d 06 10 04 3d 08 10 01", WHOLE, 0},
    {"wild jump", PROGRAM, HEAD "06 2d 41 41 3d 41 41 01", "1000>1003", 0},
    {"unknown code", PROGRAM, HEAD "06 2d 00 50 0e 2d 06 10 04 01", "1000>1003", 1},
    {"call to the next instruction", "e8 02 00 00 00 0f 05 e8 00 00 00 00 58 c3", HEAD "06 01",
     "1000>1007 1007>100c 100d>1005", 0},
    {"plain return, then a compressed one", "e8 02 00 00 00 0f 05 e8 01 00 00 00 c3 c3",
     HEAD "2d 0c 10 06 01", "1000>1007 1007>100d 100c>1005 100d>100c", 0},
    {"return whose TIP is deferred", "75 00 c3 74 00 0f 05", HEAD "0c 2d 03 10 01",
     "1000>1002 1002>1003 1003>1005", 0},
    {"jump to itself", "eb fe", HEAD "01", "", 1},
    {"endbr, EVEX, kmov and notrack",
     "f3 0f 1e fa 62 f1 7d 48 74 83 12 00 00 00 c4 e1 fb 92 c3 3e ff e0 0f 05", HEAD "2d 16 10 01",
     "1013>1016", 0},
    {"REX2 and JMPABS", "d5 10 01 c0 d5 00 a1 0f 10 00 00 00 00 00 00 0f 05", HEAD "2d 0f 10 01",
     "1004>100f", 0},
    /* A jump follows these, so that a wrong length shows as a wrong edge. */
    {"EVEX map 4", "62 f4 7c 18 81 c3 78 56 34 12 eb 00 0f 05", HEAD "01", "100a>100c", 0},
    {"EVEX map 5", "62 f5 7c 48 58 c1 eb 00 0f 05", HEAD "01", "1006>1008", 0},
    {"32-bit code", "40 b8 01 02 03 04 75 00 cd 80", PSB "02 23 99 02 71 00 10 00 00 00 00 06 01",
     "1006>1008", 0},
    {"16-bit code", "b8 01 02 e9 00 00 cd 10", PSB "02 23 99 00 71 00 10 00 00 00 00 01",
     "1003>1006", 0},
    {"begins inside a packet", PROGRAM, "10 00 4d" HEAD "06 2d 06 10 04 01", WHOLE, 0},
    {"bad packet", PROGRAM, HEAD "06 02 ff 2d" HEAD "06 2d 06 10 04 01",
     "1000>1003*2 1003>1006 1006>1008", 1},
};

static void check(const struct vector *vector, ptedge_coverage *coverage, size_t split)
{
    static struct bytes trace;

    trace.count = 0;
    append_hex(&trace, vector->trace);
    split = split < trace.count ? split : trace.count;
    ptedge_coverage_reset(coverage);
    ptedge_coverage_feed(coverage, 0, trace.items, split);
    ptedge_coverage_feed(coverage, 0, trace.items + split, trace.count - split);
    assert_int_equal(ptedge_coverage_end(coverage), PTEDGE_OK);

    const char *edges = edges_of(coverage);
    uint64_t errors = ptedge_coverage_summary(coverage)->errors;
    if (strcmp(edges, vector->edges) != 0 || errors != vector->errors)
        fail_msg("%s, split at %zu: '%s' with %d errors", vector->name, split, edges, (int)errors);
}

static void check_all(size_t cache_size, const struct loops *loops)
{
    for (const struct vector *vector = vectors; vector < vectors + sizeof vectors / sizeof *vectors;
         vector++) {
        ptedge_image *image = image_of(vector->code);
        ptedge_coverage *coverage = ptedge_coverage_new(image, NULL, cache_size);
        coverage->memo.loops = loops;
        for (size_t i = 0; i < REPEATS; i++)
            check(vector, coverage, 0);
        for (size_t split = 1; split < strlen(vector->trace) / 3; split++)
            check(vector, coverage, split);
        ptedge_coverage_free(coverage);
        ptedge_image_free(image);
    }
}

static void without_the_memo(void **state)
{
    (void)state;
    check_all(0, loops_best());
}

static void with_the_memo(void **state)
{
    (void)state;
    check_all(PTEDGE_DEFAULT_CACHE_SIZE, loops_best());
}

static void with_a_starved_memo(void **state)
{
    (void)state;
    check_all(1, loops_best());
}

static void with_slower_loops(void **state)
{
    (void)state;
    if (!loops_at_rank(2))
        puts("skipped: some vector loops: this CPU lacks AVX2, or AVX-512 with VBMI2");
    for (size_t rank = 1; loops_at_rank(rank); rank++)
        check_all(PTEDGE_DEFAULT_CACHE_SIZE, loops_at_rank(rank));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_the_memo),
        cmocka_unit_test(with_the_memo),
        cmocka_unit_test(with_a_starved_memo),
        cmocka_unit_test(with_slower_loops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
