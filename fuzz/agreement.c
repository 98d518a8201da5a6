/* Every way to decode gives what the engine alone gives, for sound and damaged traces alike. */
#include "fuzz/generator/damage.h"
#include "fuzz/generator/packing.h"
#include "fuzz/target.h"
#include "libdecode/coverage/decoder.h"
#include "libdecode/coverage/parallel.h"
#include "libdecode/image/image.h"

#include <string.h>

#define MAP_SIZE 512
#define TRACES 2
/* The memo learns what repeats, so each decoder sees each trace several times. */
#define ROUNDS 6

struct result {
    struct edge_counts counts;
    struct ptedge_summary summary;
    uint8_t map[MAP_SIZE];
    /* Code that is only added again keeps its blocks, where a new decoder ends one at each section.
     * An error then stops the two at different places between the same two branches. */
    bool stops_may_differ;
};

struct trial {
    struct trace trace;
    size_t cut;              /* where the image is switched; past the end for nowhere */
    bool has_gap;            /* bytes are said to be lost there */
    ptedge_image *images[2]; /* before and after the cut */
    struct result expected;
};

struct way {
    size_t cache_size;
    const struct loops *loops;
    size_t longest_piece; /* 0 for the trace in one */
    ptedge_coverage *coverage;
};

static uint32_t slot_of(void *context, const struct ptedge_edge *edge)
{
    (void)context;
    return edge->kind == PTEDGE_EDGE_DIRECT || edge->kind == PTEDGE_EDGE_STOP
               ? PTEDGE_NO_SLOT
               : (uint32_t)((edge->from.offset * 31 + edge->to.offset) % MAP_SIZE);
}

static void open_way(struct way *way, ptedge_image *image, const struct ptedge_config *config)
{
    way->coverage = ptedge_coverage_new(image, config, way->cache_size);
    way->coverage->memo.loops = way->loops;
    ptedge_coverage_set_slots(way->coverage, slot_of, NULL);
}

/* Each piece is a copy, so that a read past its end is caught. Another stream may interrupt. */
static void feed(const struct way *way, const uint8_t *bytes, size_t size, struct dice *dice)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = way->longest_piece ? 1 + dice_below(dice, way->longest_piece) : size;
        piece = piece < size - done ? piece : size - done;
        uint8_t *copy = memcpy(malloc(piece), bytes + done, piece);
        REQUIRE(ptedge_coverage_feed(way->coverage, 1, copy, piece) == PTEDGE_OK);
        if (way->longest_piece && dice_one_in(dice, 8))
            REQUIRE(ptedge_coverage_feed(way->coverage, dice_below(dice, 4), copy, 0) == PTEDGE_OK);
        free(copy);
    }
}

/* The map comes first, as listing the edges would take the fast path away from it. */
static struct result take_result(ptedge_coverage *coverage)
{
    struct result result = {.summary = *ptedge_coverage_summary(coverage)};

    REQUIRE(ptedge_coverage_fill(coverage, result.map) == PTEDGE_OK);
    result.counts = counts_of(coverage);
    ptedge_coverage_reset(coverage);
    return result;
}

static struct result decode(const struct way *way, const struct trial *trial, struct dice *dice)
{
    const uint8_t *bytes = trial->trace.bytes.items;
    size_t size = trial->trace.bytes.count, head = trial->cut < size ? trial->cut : size;

    ptedge_coverage_set_image(way->coverage, trial->images[0]);
    feed(way, bytes, head, dice);
    if (trial->has_gap)
        REQUIRE(ptedge_coverage_gap(way->coverage, 1) == PTEDGE_OK);
    ptedge_coverage_set_image(way->coverage, trial->images[head < size]);
    feed(way, bytes + head, size - head, dice);
    REQUIRE(ptedge_coverage_end(way->coverage) == PTEDGE_OK);
    return take_result(way->coverage);
}

static void check(struct result result, const struct result *expected)
{
    const struct ptedge_summary *a = &result.summary, *b = &expected->summary;
    struct edge_counts wanted = expected->counts;

    if (expected->stops_may_differ) { /* the map still has the starts */
        counts_drop_starts_and_stops(&result.counts);
        counts_drop_starts_and_stops(&wanted);
    }
    REQUIRE(counts_equal(&result.counts, &wanted));
    REQUIRE(memcmp(result.map, expected->map, MAP_SIZE) == 0);
    REQUIRE(a->bytes == b->bytes && a->overflows == b->overflows && a->gaps == b->gaps);
    REQUIRE(a->errors == b->errors);
    REQUIRE(a->lost_bytes == b->lost_bytes);
    REQUIRE(a->first_error.status == b->first_error.status);
    REQUIRE(a->first_error.offset == b->first_error.offset);
    REQUIRE(expected->stops_may_differ || a->first_error.address == b->first_error.address);
    counts_free(&result.counts);
}

static void check_map(const struct result *result)
{
    uint8_t map[MAP_SIZE] = {0};

    for (uint32_t i = 0; i < result->counts.list.count; i++) {
        const struct count *count = &result->counts.list.items[i];
        uint32_t slot = slot_of(NULL, &(struct ptedge_edge){.from.offset = count->from,
                                                            .to.offset = count->to,
                                                            .kind = count->kind});
        if (slot != PTEDGE_NO_SLOT)
            map[slot] = (uint8_t)(map[slot] + count->times < 255 ? map[slot] + count->times : 255);
    }
    REQUIRE(memcmp(map, result->map, MAP_SIZE) == 0);
}

static void work_out_expected(struct trial *trial, ptedge_image *image,
                              const struct ptedge_config *config, struct dice *dice)
{
    struct way engine = {.loops = &loops_scalar};

    open_way(&engine, image, config);
    counts_free(&trial->expected.counts);
    trial->expected = decode(&engine, trial, dice);
    check_map(&trial->expected);
    ptedge_coverage_free(engine.coverage);
}

static void check_threads(ptedge_coverage *coverage, const struct trial *trial, struct dice *dice)
{
    size_t size = trial->trace.bytes.count;
    struct memory_file file = memory_file_new(trial->trace.bytes.items, size);
    struct parallel_job job = {.descriptor = file.descriptor, .size = size};

    job.threads = 2 + dice_below(dice, 2);
    job.lead_in = size / (9 + dice_below(dice, 8));
    ptedge_coverage_set_image(coverage, trial->images[0]);
    REQUIRE(parallel_decode(coverage, &job) == PTEDGE_OK);
    check(take_result(coverage), &trial->expected);
    memory_file_free(&file);
}

/* The decoder takes more on trust of code that comes from a file. */
static void load_from_files(const struct sample *sample, ptedge_image *image)
{
    for (const struct area *area = sample->areas; area < sample->areas + sample->area_count;
         area++) {
        struct memory_file file = memory_file_new(area->bytes, area->size);
        REQUIRE(ptedge_image_add_raw(image, file.path, 0, area->size, area->address, NULL,
                                     area->kind == AREA_UNTRACED ? PTEDGE_UNTRACED : 0) ==
                PTEDGE_OK);
        memory_file_free(&file);
    }
}

/* Code goes, changes or comes back under decoders that have cached it. True if the image took it
 * for a mere repeat. */
static bool change_code(const struct sample *sample, ptedge_image *image, struct dice *dice)
{
    const struct statement *statement = &sample->statements[dice_below(dice, sample->count)];
    const struct area *area = statement->area;
    uint64_t address = statement->address, last = area->address + area->size - 1;
    uint8_t byte = (uint8_t)dice_below(dice, 256);
    size_t skipped = dice_one_in(dice, 2) ? 0 : address - area->address;
    uint32_t choice = dice_below(dice, 3);
    uint64_t version = image_version(image);

    REQUIRE((choice == 0 ? ptedge_image_remove(image, address,
                                               address + dice_below(dice, last - address + 1), NULL)
             : choice == 1
                 ? ptedge_image_add_memory(image, &byte, 1, address, NULL, 0)
                 : ptedge_image_add_memory(image, area->bytes + skipped, area->size - skipped,
                                           area->address + skipped, NULL, 0)) == PTEDGE_OK);
    return choice && image_version(image) == version;
}

/* Two runs of one program on one CPU, so that what the memo learns from one meets the other. */
static struct ptedge_config make_trials(struct trial *trials, struct sample *sample,
                                        struct dice *dice)
{
    struct dice run_dice = dice_fork(dice), packing_dice = dice_fork(dice);
    size_t length = (size_t)40 << dice_below(dice, dice_one_in(dice, 8) ? 8 : 5);
    struct ptedge_config config;

    sample_generate(sample, dice);
    for (struct trial *trial = trials; trial < trials + TRACES; trial++) {
        struct execution execution = execution_generate(sample, length, dice_fork(&run_dice));
        struct packing packing = packing_generate(&execution, DIALECT_ANY, packing_dice);
        *trial = (struct trial){.cut = SIZE_MAX};
        trace_append(&trial->trace, packing.trace.bytes.items, packing.trace.bytes.count);
        config = packing.config;
        packing_free(&packing);
        for (uint32_t i = dice_one_in(dice, 2) ? dice_below(dice, 12) : 0; i; i--)
            damage(&trial->trace, dice);
        if (dice_one_in(dice, 4)) {
            trial->cut = dice_below(dice, trial->trace.bytes.count);
            trial->has_gap = dice_one_in(dice, 2);
        }
        execution_free(&execution);
    }
    return dice_one_in(dice, 4) ? choose_config(dice, sample->areas->address) : config;
}

/* Mostly the fastest, but each kind that this CPU runs. */
static const struct loops *choose_loops(struct dice *dice)
{
    return dice_one_in(dice, 3) && loops_at_rank(1) ? loops_at_rank(1) : loops_best();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct sample sample;
    struct trial trials[TRACES];
    struct dice input = dice_from_input(data, size), dice = dice_fork(&input);
    struct ptedge_config config = make_trials(trials, &sample, &input);
    ptedge_image *image = ptedge_image_new();
    bool changes_code = dice_one_in(&dice, 3), has_repeated_code = false;
    const struct loops *loops = choose_loops(&dice);
    struct way ways[] = {
        {dice_one_in(&dice, 4) ? PTEDGE_DEFAULT_CACHE_SIZE : UNPOOLED_CACHE_SIZE, loops, 0, NULL},
        {UNPOOLED_CACHE_SIZE, &loops_scalar, 0, NULL},
        {(size_t)1 << dice_below(&dice, 21), loops, 0, NULL},
        {dice_one_in(&dice, 4) ? 0 : UNPOOLED_CACHE_SIZE, loops, (size_t)2 << dice_below(&dice, 10),
         NULL},
    };

    sample_load(&sample, image);
    if (!sample.has_spaces && dice_one_in(&dice, 2))
        load_from_files(&sample, image);
    ptedge_image *images[] = {image, ptedge_image_copy(image)};
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        open_way(&ways[i], image, &config);
    for (int round = 0; round < ROUNDS; round++) {
        if (changes_code && dice_one_in(&dice, 2))
            has_repeated_code |= change_code(&sample, images[1], &dice);
        for (struct trial *trial = trials; trial < trials + TRACES; trial++) {
            for (size_t i = 0; i < 2; i++)
                trial->images[i] = images[dice_below(&dice, 2)];
            if (!round || changes_code)
                work_out_expected(trial, image, &config, &dice);
            trial->expected.stops_may_differ = has_repeated_code && trial->expected.summary.errors;
            /* The starved decoder learns nothing that lasts. */
            for (size_t i = 0; i < COUNT_OF(ways); i++)
                if (i != 2 || !round)
                    check(decode(&ways[i], trial, &dice), &trial->expected);
        }
    }
    for (struct trial *trial = trials; trial < trials + TRACES; trial++) {
        if (trial->cut == SIZE_MAX)
            check_threads(ways->coverage, trial, &dice);
        counts_free(&trial->expected.counts);
        ARRAY_FREE(trial->trace.bytes);
    }
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        ptedge_coverage_free(ways[i].coverage);
    ptedge_image_free(images[0]);
    ptedge_image_free(images[1]);
    return 0;
}
