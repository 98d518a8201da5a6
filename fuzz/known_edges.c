/* A generated run, however it is packed, gives the edges and instructions that it had. libipt must
 * read the same instructions, which keeps the generator honest. */
#include "fuzz/generator/packing.h"
#include "fuzz/target.h"
#include "ptedge/flow.h"

#include <intel-pt.h>
#include <string.h>

/* The memo learns what repeats, so later rounds take other paths than the first. */
#define ROUNDS 4

/* An edge or a start adds its count from its target through the next branch; a stop takes it. */
static void check_instruction_counts(const struct execution *execution,
                                     const struct edge_counts *counts)
{
    const struct sample *sample = execution->sample;
    uint64_t runs[MAX_STATEMENTS] = {0}, arrivals[MAX_STATEMENTS] = {0}, running = 0;

    for (size_t i = 0; i < execution->count; i++) {
        const struct move *move = &execution->moves[i];
        runs[move->from - sample->statements] +=
            !move->lost && move->from->area->kind == AREA_TRACED;
    }
    for (uint32_t i = 0; i < counts->list.count; i++) {
        const struct count *count = &counts->list.items[i];
        const struct statement *to = sample_find(sample, count->to);
        REQUIRE(to);
        arrivals[to - sample->statements] +=
            count->kind == PTEDGE_EDGE_STOP ? -count->times : count->times;
    }
    for (uint32_t i = 0; i < sample->count; i++) {
        running += arrivals[i];
        REQUIRE(running == runs[i]);
        running = is_branch(&sample->statements[i]) ? 0 : running;
    }
}

static void check_coverage(ptedge_image *image, const struct execution *execution,
                           const struct packing *packing, const struct edge_counts *expected)
{
    ptedge_coverage *coverage = ptedge_coverage_new(image, &packing->config, UNPOOLED_CACHE_SIZE);

    for (int round = 0; round < ROUNDS; round++) {
        ptedge_coverage_reset(coverage);
        REQUIRE(ptedge_coverage_feed(coverage, 0, packing->trace.bytes.items,
                                     packing->trace.bytes.count) == PTEDGE_OK);
        REQUIRE(ptedge_coverage_end(coverage) == PTEDGE_OK);
        const struct ptedge_summary *summary = ptedge_coverage_summary(coverage);
        REQUIRE(!summary->errors && !summary->lost_bytes);
        REQUIRE(summary->overflows == packing->overflows);
        struct edge_counts counts = counts_of(coverage);
        check_instruction_counts(execution, &counts);
        counts_drop_starts_and_stops(&counts);
        REQUIRE(counts_equal(&counts, expected));
        counts_free(&counts);
    }
    ptedge_coverage_free(coverage);
}

/* Takes the next instruction that the trace shows off the execution; NULL at its end. */
static const struct statement *take_traced(struct execution *rest)
{
    while (rest->count) {
        rest->count--;
        if (in_trace(rest->moves++))
            return rest->moves[-1].from;
    }
    return NULL;
}

static void check_item(const struct ptedge_item *item, struct execution *rest)
{
    if (item->type == PTEDGE_ITEM_EVENT)
        return;
    const struct statement *statement = take_traced(rest);
    REQUIRE(statement);
    if (item->type == PTEDGE_ITEM_INSTRUCTION) {
        REQUIRE(item->instruction.location.address == statement->address);
        REQUIRE(item->instruction.size == statement->size);
        REQUIRE(item->instruction.mode == statement->area->mode);
        return;
    }
    REQUIRE(item->block.start.address == statement->address);
    for (unsigned i = 1; i < item->block.count; i++)
        statement = take_traced(rest);
    REQUIRE(statement && item->block.last == statement->address);
}

static void check_flow(ptedge_image *image, struct execution rest, const struct packing *packing,
                       struct dice *dice)
{
    unsigned options = dice_below(dice, 2 * PTEDGE_END_ON_JUMP);
    size_t cache_size = dice_one_in(dice, 4) ? 0 : PTEDGE_DEFAULT_CACHE_SIZE;
    ptedge_flow *flow = ptedge_flow_new(image, &packing->config, options, cache_size);
    struct ptedge_item item;

    ptedge_flow_set_trace(flow, packing->trace.bytes.items, packing->trace.bytes.count);
    enum ptedge_status status = ptedge_flow_sync(flow, PTEDGE_SYNC_FORWARD, 0);
    while (status == PTEDGE_OK && (status = ptedge_flow_next(flow, &item)) == PTEDGE_OK)
        check_item(&item, &rest);
    REQUIRE(status == PTEDGE_END);
    REQUIRE(!take_traced(&rest));
    ptedge_flow_free(flow);
}

static int read_for_libipt(uint8_t *buffer, size_t size, const struct pt_asid *space,
                           uint64_t address, void *context)
{
    const struct sample *sample = context;

    (void)space;
    for (uint32_t i = 0; i < sample->area_count; i++) {
        const struct area *area = &sample->areas[i];
        uint64_t offset = address - area->address;
        if (offset < area->size) {
            size = size < area->size - offset ? size : area->size - offset;
            memcpy(buffer, area->bytes + offset, size);
            return (int)size;
        }
    }
    return -pte_nomap;
}

static struct pt_config configure_libipt(const struct packing *packing)
{
    const struct ptedge_filter *filters = packing->config.filters;
    struct pt_config config;

    pt_config_init(&config);
    config.begin = packing->trace.bytes.items;
    config.end = config.begin + packing->trace.bytes.count;
    config.errata.bdm70 = (packing->config.errata & PTEDGE_BDM70) != 0;
    config.errata.skl014 = (packing->config.errata & PTEDGE_SKL014) != 0;
    config.addr_filter = (struct pt_conf_addr_filter){
        .config.ctl = {filters[0].kind & 1, filters[1].kind & 1, filters[2].kind & 1, 0},
        .addr0_a = filters[0].first,
        .addr0_b = filters[0].last,
        .addr1_a = filters[1].first,
        .addr1_b = filters[1].last,
        .addr2_a = filters[2].first,
        .addr2_b = filters[2].last};
    return config;
}

static void check_libipt(struct execution rest, const struct packing *packing)
{
    struct pt_config config = configure_libipt(packing);
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
    struct pt_event event;

    pt_image_set_callback(pt_insn_get_image(decoder), read_for_libipt, (void *)rest.sample);
    int status = pt_insn_sync_forward(decoder);
    while (status >= 0) {
        struct pt_insn instruction = {0};
        status = status & pts_event_pending
                     ? pt_insn_event(decoder, &event, sizeof event)
                     : pt_insn_next(decoder, &instruction, sizeof instruction);
        if (instruction.size) {
            const struct statement *statement = take_traced(&rest);
            REQUIRE(statement && instruction.ip == statement->address);
        }
    }
    REQUIRE(status == -pte_eos);
    REQUIRE(!take_traced(&rest));
    pt_insn_free_decoder(decoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct sample sample;
    struct dice dice = dice_from_input(data, size);
    struct dice run_dice = dice_fork(&dice), packing_dice = dice_fork(&dice);
    size_t length = (size_t)20 << dice_below(&dice, 8);
    ptedge_image *image = ptedge_image_new();

    sample_generate(&sample, &dice);
    sample_load(&sample, image);
    struct execution execution = execution_generate(&sample, length, run_dice);
    struct edge_counts expected = execution_edges(&execution);
    for (int i = 0; i < 2; i++) {
        enum dialect dialect = i ? DIALECT_ANY : DIALECT_LIBIPT;
        struct packing packing = packing_generate(&execution, dialect, dice_fork(&packing_dice));
        if (dialect == DIALECT_LIBIPT)
            check_libipt(execution, &packing);
        check_coverage(image, &execution, &packing, &expected);
        check_flow(image, execution, &packing, &packing_dice);
        packing_free(&packing);
    }
    counts_free(&expected);
    execution_free(&execution);
    ptedge_image_free(image);
    return 0;
}
