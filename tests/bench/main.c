/* The benchmark. docs/performance.md has its method. */
#include "cli/numbers.h"
#include "tests/bench/generate.h"
#include "tests/bench/measure.h"
#include "tests/bench/random_set.h"
#include "tests/bench/repack.h"
#include "tests/bench/table.h"
#include "tests/bench/two_threads.h"

#include <argp.h>
#include <err.h>
#include <stdio.h>
#include <string.h>

/* A shorter trace times the set-up of a decoder and nothing else. */
#define MIN_SET_BYTES 4096
#define MAX_ROUNDS 1000
#define LONG_TRACE_PER_RANDOM_TRACE 32

struct bench {
    struct method method;
    struct generation generation;
    const char *libxdc, *chart, *only;
    size_t long_size;
    struct trace_set *sets;
    size_t set_count;
    struct table table;
};

/* Ours is timed beside each peer that is not NULL. */
struct comparison {
    const char *work;
    enum work kind;
    const struct decoder *decoders[3];
    const char *peers[2];
};

static size_t bounded_size(struct argp_state *state, const char *text, uint64_t least,
                           uint64_t most)
{
    uint64_t value = 0;

    if (!parse_size(text, &value) || value < least || value > most)
        argp_error(state, "'%s' is not a number from %zu to %zu", text, (size_t)least,
                   (size_t)most);
    return value;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct bench *bench = state->input;

    switch (key) {
    case 'x':
        bench->libxdc = text;
        return 0;
    case 'c':
        bench->chart = text;
        return 0;
    case 'w':
        bench->only = text;
        return 0;
    case 'r':
        bench->method.rounds = (unsigned)bounded_size(state, text, 1, MAX_ROUNDS);
        return 0;
    case 'e':
        bench->method.evict_bytes = bounded_size(state, text, 0, UINT32_MAX);
        return 0;
    case 'l':
        bench->long_size = bounded_size(state, text, MIN_SET_BYTES, UINT32_MAX);
        return 0;
    case 'g':
        bench->generation.folder = text;
        return 0;
    case 's':
        bench->generation.seed = text;
        return 0;
    case 'm':
        bench->generation.module = text;
        return 0;
    case 'n':
        bench->generation.count = bounded_size(state, text, 1, 999999);
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "name a SET, or make one with --generate");
        return 0;
    case ARGP_KEY_SUCCESS:
        if (!bench->generation.folder != !bench->generation.seed)
            argp_error(state, "--generate and --seed go together");
        return 0;
    case ARGP_KEY_ARGS:
        bench->generation.command = state->argv + state->next;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void parse_options(struct bench *bench, int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"libxdc", 'x', "FILE", 0, "Time this libxdc.so too", 0},
        {"chart", 'c', "FILE", 0, "Draw the ratios to libxdc as SVG", 0},
        {"work", 'w', "NAME", 0, "Measure only this work of the table", 0},
        {"rounds", 'r', "N", 0, "Take the best of N rounds (5)", 0},
        {"evict", 'e', "SIZE", 0, "Write SIZE bytes between traces, as a target would (0)", 0},
        {"long", 'l', "SIZE", 0, "The size of the trace for two threads (256M)", 0},
        {"generate", 'g', "SET", 0, "First make SET by running TARGET under emulation", 1},
        {"seed", 's', "FILE", 0, "Give TARGET mutants of FILE, as @@ or on standard input", 1},
        {"module", 'm', "NAME", 0, "Trace this library rather than the program", 1},
        {"count", 'n', "N", 0, "Make N traces (400)", 1},
        {0}};
    const struct argp argp = {.options = options,
                              .parser = parse_option,
                              .args_doc = "SET...\n--generate SET --seed FILE -- TARGET ARGS",
                              .doc = "Time ptedge's decoder beside libxdc and libipt."};

    argp_err_exit_status = 2;
    argp_parse(&argp, argc, argv, 0, NULL, bench);
}

static void load_sets(struct bench *bench, const char *const *folders, size_t most)
{
    bench->sets = allocate(most * sizeof *bench->sets);
    for (; *folders; folders++) {
        struct trace_set set = trace_set_load(*folders);
        if (set.bytes < MIN_SET_BYTES)
            warnx("%s is too short to time", *folders);
        else
            bench->sets[bench->set_count++] = set;
    }
    if (!bench->set_count)
        errx(EXIT_FAILURE, "nothing to time: a set needs %d bytes of trace", MIN_SET_BYTES);
}

static bool is_wanted(const struct bench *bench, const char *work)
{
    return !bench->only || strcasecmp(bench->only, work) == 0;
}

/* Returns whether the first peer can read the set. */
static bool compare(struct bench *bench, const struct comparison *comparison,
                    const struct trace_set *set)
{
    double speeds[3];

    if (!is_wanted(bench, comparison->work))
        return true;
    measure(&bench->method, set, comparison->kind, comparison->decoders, 3, speeds);
    if (speeds[0] <= 0)
        errx(EXIT_FAILURE, "%s does not decode cleanly; `ptedge edges` says why", set->name);
    for (size_t i = 1; i < 3; i++)
        if (comparison->decoders[i])
            table_add(&bench->table,
                      &(struct cell){comparison->work, set->name, comparison->peers[i - 1],
                                     speeds[0], speeds[i]});
    return !comparison->decoders[1] || speeds[1] > 0;
}

static void compare_commands(struct bench *bench, const struct trace_set *set)
{
    const char *const *const commands[] = {
        (const char *const[]){PTEDGE_PATH, "map", "--pages", set->pages, NULL},
        (const char *const[]){LIBXDC_MAP_PATH, bench->libxdc, set->folder, NULL}};
    double speeds[2];

    measure_commands(&bench->method, set, commands, speeds);
    table_add(&bench->table, &(struct cell){"process", set->name, "libxdc", speeds[0], speeds[1]});
}

/* Beside libxdc, or else libipt. */
static void compare_packings(struct bench *bench, const struct trace_set *set)
{
    static const struct {
        const char *work;
        struct packing packing;
    } packings[] = {{"psb-160", {160, false}},
                    {"psb-16k", {16384, false}},
                    {"no-psb", {SIZE_MAX, false}},
                    {"native", {SIZE_MAX, true}}};

    for (size_t i = 0; i < sizeof packings / sizeof *packings; i++) {
        if (!is_wanted(bench, packings[i].work))
            continue;
        struct trace_set repacked = repack(set, packings[i].packing);
        compare(bench,
                &(struct comparison){packings[i].work,
                                     WORK_UNSEEN,
                                     {&ptedge_map, bench->libxdc ? &libxdc_map : &libipt_blocks},
                                     {bench->libxdc ? "libxdc" : "libipt"}},
                &repacked);
        repack_free(&repacked);
    }
}

static void compare_on_set(struct bench *bench, const struct trace_set *set)
{
    const struct decoder *libxdc = bench->libxdc ? &libxdc_map : NULL;
    bool is_stream = set->trace_count > 1;
    const struct comparison comparisons[] = {
        {is_stream ? "unseen" : "repeated",
         is_stream ? WORK_UNSEEN : WORK_REPEATED,
         {&ptedge_map, libxdc, &libipt_blocks},
         {"libxdc", "libipt"}},
        {"first", WORK_FIRST, {&ptedge_map, libxdc, &libipt_blocks}, {"libxdc", "libipt"}},
        {"blocks", WORK_SAMPLE, {&ptedge_blocks, &libipt_blocks}, {"libipt"}},
        {"instructions", WORK_SAMPLE, {&ptedge_instructions, &libipt_instructions}, {"libipt"}},
    };

    if (compare(bench, comparisons, set) && is_stream) {
        if (libxdc && is_wanted(bench, "process"))
            compare_commands(bench, set);
        compare_packings(bench, set);
    }
    for (size_t i = 1; i < sizeof comparisons / sizeof *comparisons; i++)
        compare(bench, &comparisons[i], set);
}

static void compare_threads(struct bench *bench)
{
    const struct trace_set *largest = bench->sets;
    double speeds[2];

    for (size_t i = 1; i < bench->set_count; i++)
        largest = bench->sets[i].bytes > largest->bytes ? &bench->sets[i] : largest;
    measure_two_threads(&bench->method, largest, bench->long_size, speeds);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): load_sets exits if there is no set */
    struct cell cell = {"threads", largest->name, "two processes", speeds[0], speeds[1]};
    table_add(&bench->table, &cell);
}

int main(int argc, char **argv)
{
    /* Static, as the sets are kept to the end. */
    static struct bench bench = {
        .method.rounds = 5, .generation.count = 400, .long_size = (size_t)256 << 20};
    static struct trace_set random;

    parse_options(&bench, argc, argv);
    if (bench.libxdc)
        libxdc_load(bench.libxdc);
    if (bench.generation.folder) {
        generate_set(&bench.generation);
        load_sets(&bench, (const char *[]){bench.generation.folder, NULL}, 1);
    } else {
        load_sets(&bench, (const char *const *)bench.generation.command, (size_t)argc);
    }
    for (size_t i = 0; i < bench.set_count; i++)
        compare_on_set(&bench, &bench.sets[i]);
    if (is_wanted(&bench, "threads"))
        compare_threads(&bench);
    random = random_set(bench.long_size / LONG_TRACE_PER_RANDOM_TRACE);
    compare(&bench,
            &(struct comparison){
                "random", WORK_FIRST, {&ptedge_map, &ptedge_map_without_memo}, {"no memo"}},
            &random);
    if (!bench.table.cells.count)
        errx(EXIT_FAILURE, "no work is named '%s' for these sets", bench.only);
    table_print(&bench.table);
    if (bench.chart)
        table_draw(&bench.table, bench.chart);
    return EXIT_SUCCESS;
}
