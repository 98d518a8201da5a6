#include "tests/libdecode/flow/listing.h"

#include "tests/libdecode/flow/event_text.h"

#include <inttypes.h>

struct text {
    FILE *out;
    char *characters;
    size_t size;
    bool has_shown_mode;
};

static void open_text(struct text *text)
{
    *text = (struct text){0};
    text->out = open_memstream(&text->characters, &text->size);
    assert_non_null(text->out);
}

/* Keeps the text until the next call, and returns it without its first space. */
static const char *publish(struct text *text)
{
    static char *published;

    fclose(text->out);
    free(published);
    published = text->characters;
    return published + (*published == ' ');
}

static void list_event(struct text *text, const struct setup *setup,
                       const struct ptedge_event *event)
{
    bool is_mode = event->type == PTEDGE_EVENT_EXEC_MODE;
    bool is_routine = event->is_status || (is_mode && !text->has_shown_mode);

    text->has_shown_mode |= is_mode;
    if (is_routine && !setup->shows_status)
        return;
    fputc(' ', text->out);
    print_event(text->out, event, setup->shows_time);
}

static void list_status(struct text *text, enum ptedge_status status)
{
    if (status != PTEDGE_END)
        fprintf(text->out, " [%s]", ptedge_status_text(status));
}

const char *events_of(const struct setup *setup, const char *words)
{
    struct bytes trace = encode_words(words);
    ptedge_events *events =
        ptedge_events_new(trace.items, trace.size, &setup->config, setup->options);
    enum ptedge_status status = ptedge_events_sync(events, PTEDGE_SYNC_FORWARD, 0);
    struct ptedge_event event;
    struct text text;

    open_text(&text);
    while (status == PTEDGE_OK && (status = ptedge_events_next(events, &event)) == PTEDGE_OK)
        list_event(&text, setup, &event);
    list_status(&text, status);
    ptedge_events_free(events);
    free(trace.items);
    return publish(&text);
}

/* Asserts that the next items of `blocks` are what the instructions show. */
struct twin {
    ptedge_flow *blocks; /* NULL for none */
    struct ptedge_block block;
    unsigned left;
};

static void match_instruction(struct twin *twin, const struct ptedge_instruction *instruction)
{
    struct ptedge_item item;

    assert_int_equal(instruction->starts_block, !twin->left);
    if (!twin->left) {
        assert_ok(ptedge_flow_next(twin->blocks, &item));
        assert_int_equal(item.type, PTEDGE_ITEM_BLOCK);
        assert_memory_equal(&item.block.start, &instruction->location, sizeof item.block.start);
        twin->block = item.block;
        twin->left = item.block.count;
    }
    assert_int_equal(instruction->mode, twin->block.mode);
    assert_int_equal(instruction->speculative, twin->block.speculative);
    if (!--twin->left) {
        assert_int_equal(instruction->location.address, twin->block.last);
        assert_int_equal(instruction->kind, twin->block.kind);
        assert_int_equal(instruction->spans_sections, twin->block.spans_sections);
    }
}

static void match(struct twin *twin, enum ptedge_status status, const struct ptedge_item *item)
{
    struct ptedge_item other;

    if (status == PTEDGE_OK && item->type == PTEDGE_ITEM_INSTRUCTION) {
        match_instruction(twin, &item->instruction);
        return;
    }
    assert_int_equal(twin->left, 0);
    assert_int_equal(ptedge_flow_next(twin->blocks, &other), status);
    if (status == PTEDGE_OK) {
        assert_int_equal(other.type, PTEDGE_ITEM_EVENT);
        assert_int_equal(other.event.type, item->event.type);
    }
}

static void list_item(struct text *text, const struct setup *setup, const struct ptedge_item *item)
{
    const struct ptedge_instruction *instruction = &item->instruction;

    if (item->type == PTEDGE_ITEM_EVENT) {
        list_event(text, setup, &item->event);
        return;
    }
    fputs(!instruction->starts_block ? "," : instruction->speculative ? " ?" : " ", text->out);
    fprintf(text->out, "%" PRIx64, instruction->location.address);
}

static void list_flow(struct text *text, const struct setup *setup, ptedge_flow *flow,
                      ptedge_flow *blocks)
{
    struct twin twin = {.blocks = blocks};
    struct ptedge_item item;

    for (;;) {
        enum ptedge_status status = ptedge_flow_next(flow, &item);
        if (blocks)
            match(&twin, status, &item);
        if (status == PTEDGE_OK) {
            list_item(text, setup, &item);
            continue;
        }
        list_status(text, status);
        assert_int_equal(ptedge_flow_next(flow, &item), status);
        if (status == PTEDGE_END || !setup->resyncs)
            return;
        status = ptedge_flow_resync(flow);
        if (blocks)
            assert_int_equal(ptedge_flow_resync(blocks), status);
        if (status != PTEDGE_OK) {
            list_status(text, status);
            return;
        }
    }
}

const char *rest_of_flow(const struct setup *setup, ptedge_flow *flow)
{
    struct text text;

    open_text(&text);
    list_flow(&text, setup, flow, NULL);
    return publish(&text);
}

static void list_trace(struct text *text, const struct setup *setup, struct bytes trace,
                       ptedge_flow *flow, ptedge_flow *blocks)
{
    open_text(text);
    ptedge_flow_set_trace(flow, trace.items, trace.size);
    ptedge_flow_set_trace(blocks, trace.items, trace.size);
    enum ptedge_status status = ptedge_flow_sync(flow, PTEDGE_SYNC_FORWARD, 0);
    assert_int_equal(ptedge_flow_sync(blocks, PTEDGE_SYNC_FORWARD, 0), status);
    if (status == PTEDGE_OK)
        list_flow(text, setup, flow, blocks);
    else
        list_status(text, status);
}

void add_code(ptedge_image *image, const char *hex, uint64_t address,
              const struct ptedge_space *space)
{
    struct bytes code = parse_hex(hex);

    assert_ok(ptedge_image_add_memory(image, code.items, code.size, address, space, 0));
    free(code.items);
}

const char *flow_of(const struct setup *setup, const char *words)
{
    struct bytes trace = encode_words(words);
    ptedge_image *image = setup->image ? setup->image : ptedge_image_new();
    ptedge_flow *flow = ptedge_flow_new(image, &setup->config, setup->options | PTEDGE_INSTRUCTIONS,
                                        PTEDGE_DEFAULT_CACHE_SIZE);
    ptedge_flow *blocks = ptedge_flow_new(image, &setup->config, setup->options, 0);
    struct text cold, warm;

    if (setup->code)
        add_code(image, setup->code, CODE_ADDRESS, NULL);
    list_trace(&cold, setup, trace, flow, blocks);
    list_trace(&warm, setup, trace, flow, blocks);
    fflush(warm.out);
    fclose(cold.out);
    assert_string_equal(cold.characters, warm.characters);

    free(cold.characters);
    ptedge_flow_free(blocks);
    ptedge_flow_free(flow);
    if (!setup->image)
        ptedge_image_free(image);
    free(trace.items);
    return publish(&warm);
}
