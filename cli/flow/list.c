#include "cli/flow/list.h"

#include "cli/memory.h"
#include "libdecode/tools.h"
#include "libdecode/x86/x86.h"

#include <inttypes.h>

struct lister {
    struct flow_listing *listing;
    ptedge_flow *flow;
    ptedge_image *image, *part_image;
    uint32_t errata;
    uint64_t offset; /* for the current block */
    uint64_t tsc;    /* of the last event */
    /* The last instruction since the sync; the mode is unknown if there was none. */
    uint64_t last_address;
    enum ptedge_mode last_mode;
};

static void switch_image(struct lister *lister, ptedge_image *image)
{
    lister->image = image;
    ptedge_flow_set_image(lister->flow, image);
}

static ptedge_image *image_at(const struct lister *lister, uint64_t offset)
{
    ptedge_image *image;

    if (ptedge_recording_image(lister->listing->parts->input.recording, offset, &image) !=
        PTEDGE_OK)
        out_of_memory();
    return image;
}

/* A perf.data gives the image by the place in the trace. */
static void follow_part(struct lister *lister)
{
    lister->offset = ptedge_flow_state(lister->flow).offset;
    ptedge_image *image = image_at(lister, lister->offset);

    if (image != lister->part_image)
        switch_image(lister, image);
    lister->part_image = image;
}

static void list_event(struct lister *lister, const struct ptedge_event *event)
{
    struct flow_listing *listing = lister->listing;

    lister->tsc = event->time.tsc;
    listing->totals.events += !event->is_status;
    listing->totals.overflows += event->type == PTEDGE_EVENT_OVERFLOW;
    if (!event->is_status && !(listing->flags & FLOW_QUIET))
        flow_print_event(event, listing->flags);
    follow_part(lister);
    ptedge_image *image = NULL;
    if (!sideband_follow(listing->parts->sideband, event, &image))
        out_of_memory();
    if (image)
        switch_image(lister, image);
}

static void begin_block(struct lister *lister)
{
    struct flow_listing *listing = lister->listing;

    listing->totals.blocks++;
    follow_part(lister);
    if ((listing->flags & (FLOW_SHOW_BLOCKS | FLOW_QUIET)) != FLOW_SHOW_BLOCKS)
        return;
    if (listing->flags & FLOW_STATISTICS)
        printf("[block %" PRIx64 "]\n", listing->totals.blocks);
    else
        puts("[block]");
}

/* Several times as fast as printf, which would take most of the time. */
static void print_hex(uint64_t value, const char *suffix)
{
    char digits[16];

    for (size_t i = sizeof digits; i--; value >>= 4)
        digits[i] = "0123456789abcdef"[value & 0xf];
    fwrite_unlocked(digits, 1, sizeof digits, stdout);
    while (*suffix)
        putchar_unlocked(*suffix++);
}

static void list_instruction(struct lister *lister, const struct ptedge_instruction *instruction)
{
    struct flow_listing *listing = lister->listing;
    unsigned flags = listing->flags;
    bool shows_text = !(flags & (FLOW_QUIET | FLOW_NO_TEXT));
    const struct disassembly *decoded =
        shows_text || flags & FLOW_CHECK ? flow_text_decode(&listing->text, instruction) : NULL;

    if (instruction->starts_block)
        begin_block(lister);
    listing->totals.instructions++;
    lister->last_address = instruction->location.address;
    lister->last_mode = instruction->mode;
    if (!(flags & FLOW_QUIET)) {
        if (flags & FLOW_OFFSET)
            print_hex(lister->offset, "  ");
        if (flags & FLOW_TIME)
            print_hex(lister->tsc, "  ");
        if (instruction->speculative)
            fputs("? ", stdout);
        print_hex(instruction->location.address, "");
        if (shows_text)
            flow_text_print(instruction, decoded, flags & FLOW_BYTES);
        putchar_unlocked('\n');
    }
    if (flags & FLOW_CHECK && !flow_text_check(instruction, decoded, lister->offset))
        listing->totals.failed_checks++;
}

static void count_block(struct lister *lister, const struct ptedge_block *block)
{
    begin_block(lister);
    lister->listing->totals.instructions += block->count;
    lister->last_address = block->last;
    lister->last_mode = block->mode;
}

/* Where a fault is in the trace alone, ptxed names the address that the last instruction would
 * lead to if any branch that has a target were taken. */
static uint64_t address_after_last(const struct lister *lister, const struct ptedge_space *space)
{
    uint8_t bytes[PTEDGE_INSTRUCTION_MAX_SIZE];
    struct x86_instruction last;

    if (lister->last_mode == PTEDGE_MODE_UNKNOWN)
        return 0;
    size_t size =
        ptedge_image_read(lister->image, space, lister->last_address, bytes, sizeof bytes);
    if (x86_decode(bytes, size, lister->last_address, lister->last_mode, &last) != PTEDGE_OK)
        return lister->last_address;
    return last.direct ? last.target : lister->last_address + last.size;
}

static void list_fault(struct lister *lister, const char *what, enum ptedge_status status)
{
    struct ptedge_flow_state state = ptedge_flow_state(lister->flow);
    bool is_in_code = status == PTEDGE_ERROR_NO_CODE || status == PTEDGE_ERROR_INSTRUCTION ||
                      status == PTEDGE_ERROR_MISMATCH || status == PTEDGE_ERROR_ENDLESS_LOOP;

    if (status == PTEDGE_ERROR_MEMORY)
        out_of_memory();
    lister->listing->totals.errors++;
    lister->listing->totals.suspects_errata |=
        !lister->errata && (status == PTEDGE_ERROR_CONTEXT || status == PTEDGE_ERROR_STATUS_UPDATE);
    printf("[%" PRIx64 ", %" PRIx64 ": %s: %s]\n", state.offset,
           is_in_code ? state.address : address_after_last(lister, &state.space), what,
           ptedge_status_text(status));
}

static enum ptedge_status list_items(struct lister *lister)
{
    struct ptedge_item item;
    enum ptedge_status status;

    while ((status = ptedge_flow_next(lister->flow, &item)) == PTEDGE_OK) {
        if (item.type == PTEDGE_ITEM_INSTRUCTION)
            list_instruction(lister, &item.instruction);
        else if (item.type == PTEDGE_ITEM_BLOCK)
            count_block(lister, &item.block);
        else
            list_event(lister, &item.event);
    }
    return status;
}

/* Lists from where the iterator is. False if a fault ended that before the trace did. */
static bool list_to_the_end(struct lister *lister)
{
    unsigned flags = lister->listing->flags;
    enum ptedge_status status;

    while ((status = list_items(lister)) != PTEDGE_END) {
        list_fault(lister, "error", status);
        if (!(flags & FLOW_RESYNC))
            return false;
        if ((status = ptedge_flow_resync(lister->flow)) != PTEDGE_OK) {
            list_fault(lister, "resync error", status);
            return false;
        }
        follow_part(lister);
    }
    if (ptedge_flow_state(lister->flow).enabled && !(flags & FLOW_QUIET))
        puts("[end of trace]");
    return true;
}

static unsigned iterator_options(unsigned flags)
{
    return (flags & FLOW_TICKS ? PTEDGE_TICKS : 0) | (flags & FLOW_IFLAGS ? PTEDGE_IFLAGS : 0) |
           (flags & FLOW_END_ON_CALL ? PTEDGE_END_ON_CALL : 0) |
           (flags & FLOW_END_ON_JUMP ? PTEDGE_END_ON_JUMP : 0) |
           ((flags & (FLOW_QUIET | FLOW_CHECK)) == FLOW_QUIET ? 0u : PTEDGE_INSTRUCTIONS);
}

void flow_list(struct flow_listing *listing)
{
    const struct ptedge_part *part = listing->parts->part;
    struct ptedge_config config = listing->parts->input.config;
    struct lister lister = {.listing = listing, .errata = config.errata};

    listing->totals.is_perf_data =
        ptedge_recording_info(listing->parts->input.recording)->is_perf_data;
    /* One missing binary must not cost the flow in all others. */
    if (listing->totals.is_perf_data)
        listing->flags |= FLOW_RESYNC;
    if (!listing->parts->options->image.has_cpu)
        config.errata |= HARMLESS_ERRATA;
    config.keep_calibration = (listing->flags & FLOW_BLOCKS_KEEP_CALIBRATION) != 0;
    lister.image = lister.part_image = image_at(&lister, 0);
    lister.flow = ptedge_flow_new(lister.image, &config, iterator_options(listing->flags),
                                  listing->cache_size);
    if (!lister.flow)
        out_of_memory();
    ptedge_flow_set_trace(lister.flow, part->bytes, part->size);

    bool from_first_byte =
        part->starts_at_packet || packet_find_psb(part->bytes, part->size) == part->size;
    bool done = from_first_byte && list_to_the_end(&lister);
    while (!done) {
        enum ptedge_status status = ptedge_flow_sync(lister.flow, PTEDGE_SYNC_FORWARD, 0);
        lister.last_mode = PTEDGE_MODE_UNKNOWN;
        if (status == PTEDGE_OK)
            done = list_to_the_end(&lister);
        else if (!(done = status == PTEDGE_END))
            list_fault(&lister, "sync error", status);
    }
    ptedge_flow_free(lister.flow);
}
