/* Any trace over any code, through the event, block and instruction iterators and the coverage
 * decoder. No result may depend on what is cached, and blocks must add up to the instructions. */
#include "ptedge/flow.h"
#include "fuzz/flow_input.h"
#include "fuzz/generator/counts.h"
#include "fuzz/target.h"

#include <string.h>

#define NOPS 0x10100
/* A few bytes of trace can stand for very many instructions. */
#define MAX_INSTRUCTIONS 4000

struct subject {
    struct flow_header header;
    struct ptedge_config config;
    const uint8_t *code, *trace;
    size_t trace_size;
    ptedge_image *image;
};

struct digest {
    uint64_t hash, instructions;
};

static void mix(struct digest *digest, uint64_t value)
{
    digest->hash = dice_bits(&(struct dice){.state = digest->hash ^ value});
}

static size_t read_code(void *context, const struct ptedge_space *space, uint64_t address,
                        uint8_t *buffer, size_t size)
{
    const struct subject *subject = context;
    uint64_t offset = address - subject->header.address;

    (void)space;
    if (offset >= subject->header.code_size)
        return 0;
    size = size < subject->header.code_size - offset ? size : subject->header.code_size - offset;
    memcpy(buffer, subject->code + offset, size);
    return size;
}

/* Code that does not fit below 2^64 is refused, and then missing. */
static void load_code(struct subject *subject)
{
    static uint8_t nops[NOPS];
    const struct flow_header *header = &subject->header;
    struct ptedge_space space = {header->source & CODE_IN_SPACE ? 0x10000 : PTEDGE_ANY_SPACE,
                                 PTEDGE_ANY_SPACE};
    size_t seam = header->seam < header->code_size ? header->seam : header->code_size;

    subject->image = ptedge_image_new();
    if (header->source & CODE_AFTER_NOPS)
        ptedge_image_add_memory(subject->image, memset(nops, 0x90, NOPS), NOPS,
                                header->address - NOPS, NULL, 0);
    ptedge_image_add_memory(subject->image, subject->code, seam, header->address, &space, 0);
    if (header->source & CODE_BY_CALLBACK)
        ptedge_image_set_callback(subject->image, read_code, subject);
    else
        ptedge_image_add_memory(subject->image, subject->code + seam, header->code_size - seam,
                                header->address + seam, &space, 0);
    if (header->source & CODE_PARTLY_TRACED)
        ptedge_image_trace_range(subject->image, header->address + seam / 2,
                                 header->address + 2 * seam);
}

static void read_events(const struct subject *subject, enum ptedge_sync how)
{
    ptedge_events *events = ptedge_events_new(subject->trace, subject->trace_size, &subject->config,
                                              subject->header.options & PTEDGE_IFLAGS);
    struct ptedge_event event;
    enum ptedge_status status;

    for (size_t syncs = 0; (status = ptedge_events_sync(events, how, 0)) != PTEDGE_END; syncs++) {
        uint64_t psb = ptedge_events_sync_offset(events);
        REQUIRE(syncs < subject->trace_size);
        if (status != PTEDGE_OK)
            continue;
        while ((status = ptedge_events_next(events, &event)) == PTEDGE_OK)
            REQUIRE(event.offset <= subject->trace_size);
        REQUIRE(ptedge_events_next(events, &event) == status);
        REQUIRE(ptedge_events_offset(events) <= subject->trace_size);
        if (how == PTEDGE_SYNC_BACKWARD)
            REQUIRE(ptedge_events_sync(events, PTEDGE_SYNC_AT, psb) == PTEDGE_OK);
    }
    ptedge_events_free(events);
}

/* Blocks and instructions give one digest: it has what each knows of the start of a block. */
static void digest_item(struct digest *digest, const struct ptedge_item *item)
{
    if (item->type == PTEDGE_ITEM_EVENT) {
        mix(digest, item->event.type);
        mix(digest, item->event.has_at ? item->event.at : item->event.to);
        mix(digest, item->event.time.tsc);
        mix(digest, digest->instructions);
    } else if (item->type == PTEDGE_ITEM_BLOCK) {
        REQUIRE(item->block.count);
        mix(digest, item->block.start.address + digest->instructions);
        digest->instructions += item->block.count;
    } else {
        REQUIRE(item->instruction.size && item->instruction.size <= PTEDGE_INSTRUCTION_MAX_SIZE);
        if (item->instruction.starts_block)
            mix(digest, item->instruction.location.address + digest->instructions);
        digest->instructions++;
    }
}

static struct digest read_flow(ptedge_flow *flow, const struct subject *subject)
{
    struct digest digest = {0};
    struct ptedge_item item;
    enum ptedge_status status = PTEDGE_OK;

    ptedge_flow_set_trace(flow, subject->trace, subject->trace_size);
    for (size_t errors = 0; status != PTEDGE_END; errors++) {
        while (digest.instructions < MAX_INSTRUCTIONS &&
               (status = ptedge_flow_next(flow, &item)) == PTEDGE_OK)
            digest_item(&digest, &item);
        if (digest.instructions >= MAX_INSTRUCTIONS)
            return (struct digest){digest.hash, MAX_INSTRUCTIONS};
        REQUIRE(errors <= 2 * subject->trace_size + 2);
        REQUIRE(ptedge_flow_next(flow, &item) == status);
        mix(&digest, status);
        mix(&digest, ptedge_flow_state(flow).offset);
        if (status != PTEDGE_END &&
            !(subject->header.resyncs >> errors % 8 & 1 && ptedge_flow_resync(flow) == PTEDGE_OK))
            status = ptedge_flow_sync(flow, PTEDGE_SYNC_FORWARD, 0);
        ptedge_flow_set_image(flow, subject->image);
    }
    return digest;
}

static void check_flow(const struct subject *subject)
{
    unsigned options = subject->header.options & (2 * PTEDGE_END_ON_JUMP - 1);
    ptedge_flow *flow = ptedge_flow_new(subject->image, &subject->config, options, SIZE_MAX);
    ptedge_flow *other =
        ptedge_flow_new(subject->image, &subject->config, options ^ PTEDGE_INSTRUCTIONS, 0);
    struct digest cold = read_flow(flow, subject), warm = read_flow(flow, subject);
    struct digest starved = read_flow(other, subject);

    REQUIRE(warm.hash == cold.hash && warm.instructions == cold.instructions);
    REQUIRE(starved.hash == cold.hash && starved.instructions == cold.instructions);
    ptedge_flow_free(flow);
    ptedge_flow_free(other);
}

static struct edge_counts count_edges(const struct subject *subject, size_t cache_size, int rounds)
{
    ptedge_coverage *coverage = ptedge_coverage_new(subject->image, &subject->config, cache_size);

    while (rounds--) {
        ptedge_coverage_reset(coverage);
        REQUIRE(ptedge_coverage_feed(coverage, 0, subject->trace, subject->trace_size) ==
                PTEDGE_OK);
        REQUIRE(ptedge_coverage_end(coverage) == PTEDGE_OK);
    }
    struct edge_counts counts = counts_of(coverage);
    ptedge_coverage_free(coverage);
    return counts;
}

static void check_coverage(const struct subject *subject)
{
    struct edge_counts engine = count_edges(subject, 0, 1);
    struct edge_counts memo = count_edges(subject, UNPOOLED_CACHE_SIZE, 3);

    REQUIRE(counts_equal(&memo, &engine));
    counts_free(&engine);
    counts_free(&memo);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct subject subject;

    if (size < CONFIG_BYTES + sizeof subject.header)
        return 0;
    memcpy(&subject.header, data + CONFIG_BYTES, sizeof subject.header);
    size -= CONFIG_BYTES + sizeof subject.header;
    subject.config =
        choose_config(&(struct dice){.bytes = data, .size = CONFIG_BYTES}, subject.header.address);
    subject.header.code_size = (uint16_t)(subject.header.code_size % (size + 1));
    subject.code = data + CONFIG_BYTES + sizeof subject.header;
    subject.trace = subject.code + subject.header.code_size;
    subject.trace_size = size - subject.header.code_size;

    load_code(&subject);
    read_events(&subject,
                subject.header.syncs_backward & 1 ? PTEDGE_SYNC_BACKWARD : PTEDGE_SYNC_FORWARD);
    check_flow(&subject);
    check_coverage(&subject);
    ptedge_image_free(subject.image);
    return 0;
}
