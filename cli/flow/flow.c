#include "cli/commands.h"
#include "cli/flow/list.h"
#include "cli/numbers.h"

#include <err.h>
#include <inttypes.h>

enum filter_field {
    FILTER_KIND,
    FILTER_FIRST,
    FILTER_LAST,
    FILTER_FIELDS
};

enum {
    KEY_TRACE = 0x100,
    KEY_ELF,
    KEY_RAW,
    KEY_PAGES,
    KEY_RANGE,
    KEY_CACHE_SIZE,
    KEY_IMAGE_LIMIT,
    KEY_BLOCK_DECODER,
    KEY_FILTER,          /* plus FILTER_FIELDS times the filter, plus the field */
    KEY_FLAG = 0x400000, /* or'ed with an enum flow_flag; argp's keys have 24 bits */
};

#define HIDDEN_FILTER(n)                                                                           \
    {"filter:addr" #n "_cfg",                                                                      \
     KEY_FILTER + FILTER_FIELDS * (n) + FILTER_KIND,                                               \
     "N",                                                                                          \
     OPTION_HIDDEN,                                                                                \
     0,                                                                                            \
     0},                                                                                           \
        {"filter:addr" #n "_a",                                                                    \
         KEY_FILTER + FILTER_FIELDS * (n) + FILTER_FIRST,                                          \
         "N",                                                                                      \
         OPTION_HIDDEN,                                                                            \
         0,                                                                                        \
         0},                                                                                       \
    {                                                                                              \
        "filter:addr" #n "_b", KEY_FILTER + FILTER_FIELDS *(n) + FILTER_LAST, "N", OPTION_HIDDEN,  \
            0, 0                                                                                   \
    }

static const struct argp_option option_list[] = {
    {0, 0, 0, 0, "The trace and, unless a perf.data or sideband names it, its code:", 1},
    {"pt", KEY_TRACE, "TRACE[:FROM[-TO]]", 0, "The trace, in place of the argument", 0},
    {"elf", KEY_ELF, "FILE[:BASE]", 0, "Load an ELF file, with its lowest segment at BASE", 0},
    {"raw", KEY_RAW, "FILE[:FROM[-TO]]:BASE", 0, "Load a file's bytes at BASE", 0},
    {"pages", KEY_PAGES, "PREFIX", 0, "Load the page dump PREFIX.addr and PREFIX.dump", 0},
    {"iscache-limit", KEY_IMAGE_LIMIT, "N", 0, "Keep at most N bytes of code files in memory", 0},
    {"cache-size", KEY_CACHE_SIZE, "N", 0, "Memory for decoded blocks (256M)", 0},
    {0, 0, 0, 0, "Instructions:", 2},
    {"att", KEY_FLAG | FLOW_ATT, 0, 0, "Use AT&T syntax", 0},
    {"no-inst", KEY_FLAG | FLOW_NO_TEXT, 0, 0, "Print addresses alone", 0},
    {"raw-insn", KEY_FLAG | FLOW_BYTES, 0, 0, "Add the bytes", 0},
    {"offset", KEY_FLAG | FLOW_OFFSET, 0, 0, "Add the offset in the trace", 0},
    {"time", KEY_FLAG | FLOW_TIME, 0, 0, "Add the TSC of the last event", 0},
    {"check", KEY_FLAG | FLOW_CHECK, 0, 0, "Compare sizes and classes with Capstone's", 0},
    {"quiet", 'q', 0, 0, "Print only faults, sideband and statistics", 0},
    {"verbose", 'v', 0, 0, "List the segments of each --elf first", 0},
    {0, 0, 0, 0, "Events:", 3},
    {"event:time", KEY_FLAG | FLOW_EVENT_TIME, 0, 0, "Add the TSC", 0},
    {"event:ip", KEY_FLAG | FLOW_EVENT_ADDRESSES, 0, 0, "Add the addresses", 0},
    {"event:tick", KEY_FLAG | FLOW_TICKS, 0, 0, "Report each branch with a new time", 0},
    {"event:iflags", KEY_FLAG | FLOW_IFLAGS, 0, 0, "Report changes of the interrupt flag", 0},
    {0, 0, 0, 0, "Statistics:", 4},
    {"stat", KEY_FLAG | FLOW_STATISTICS, 0, 0, "Count instructions and blocks", 0},
    {"stat:insn", KEY_FLAG | FLOW_STATISTICS | FLOW_COUNT_INSTRUCTIONS, 0, 0, "Count instructions",
     0},
    {"stat:blocks", KEY_FLAG | FLOW_STATISTICS | FLOW_COUNT_BLOCKS, 0, 0, "Count blocks", 0},
    {0, 0, 0, 0, "Decoding:", 5},
    {"resync-on-error", KEY_FLAG | FLOW_RESYNC, 0, 0,
     "After a fault, go on at the next sure address, not the next PSB", 0},
    {"block-decoder", KEY_BLOCK_DECODER, 0, 0, "Heed the --block options (the default)", 0},
    {"block:show-blocks", KEY_FLAG | FLOW_SHOW_BLOCKS, 0, 0, "Mark where blocks begin", 0},
    {"block:end-on-call", KEY_FLAG | FLOW_END_ON_CALL, 0, 0, "End blocks at direct calls", 0},
    {"block:end-on-jump", KEY_FLAG | FLOW_END_ON_JUMP, 0, 0, "End blocks at direct jumps", 0},
    {"block:keep-tcal-on-ovf", KEY_FLAG | FLOW_BLOCKS_KEEP_CALIBRATION, 0, 0,
     "Keep the calibration across an overflow", 0},
    {"insn-decoder", KEY_FLAG | FLOW_BY_INSTRUCTION, 0, 0, "Heed the --insn option instead", 0},
    {"insn:keep-tcal-on-ovf", KEY_FLAG | FLOW_INSTRUCTIONS_KEEP_CALIBRATION, 0, 0,
     "Keep the calibration across an overflow", 0},
    {0, 0, 0, 0, "The CPU's address filters, for erratum SKL014; addr1 to addr3 are alike:", 6},
    {"filter:addr0_cfg", KEY_FILTER + FILTER_KIND, "N", 0, "0: unused; 1: trace; 2: stop", 0},
    {"filter:addr0_a", KEY_FILTER + FILTER_FIRST, "ADDRESS", 0, "The first byte of filter 0", 0},
    {"filter:addr0_b", KEY_FILTER + FILTER_LAST, "ADDRESS", 0, "The last byte of filter 0", 0},
    {"filter", KEY_RANGE, "LO-HI", 0, "A range that was traced; repeatable", 0},
    HIDDEN_FILTER(1),
    HIDDEN_FILTER(2),
    HIDDEN_FILTER(3),
    {0},
};

struct flow_arguments {
    struct decode_options decode;
    unsigned flags;
};

static void set_filter_field(struct argp_state *state, int index, const char *text)
{
    struct flow_arguments *arguments = state->input;
    struct ptedge_filter *filter = &arguments->decode.image.config.filters[index / FILTER_FIELDS];
    uint64_t value;

    if (index % FILTER_FIELDS != FILTER_KIND) {
        if (!parse_address(text,
                           index % FILTER_FIELDS == FILTER_FIRST ? &filter->first : &filter->last))
            argp_error(state, "%s: a filter's end is an address, as in 0x400000", text);
    } else if (parse_number(text, &value) && value <= 0xf) {
        filter->kind =
            value <= PTEDGE_FILTER_STOP ? (enum ptedge_filter_kind)value : PTEDGE_FILTER_OFF;
    } else {
        argp_error(state, "%s: a filter's cfg is 0 (unused), 1 (trace) or 2 (stop)", text);
    }
}

static error_t parse_input_option(int key, char *text, struct argp_state *state)
{
    struct flow_arguments *arguments = state->input;
    struct image_options *image = &arguments->decode.image;

    switch (key) {
    case KEY_TRACE:
        decode_options_set_trace(&arguments->decode, text, state);
        return 0;
    case KEY_ELF:
        image_options_add_elf(image, text);
        return 0;
    case KEY_RAW:
        image_options_add_raw(image, text);
        return 0;
    case KEY_PAGES:
        image_options_add_pages(image, text);
        return 0;
    case KEY_RANGE:
        image_options_add_filter(image, text);
        return 0;
    case KEY_CACHE_SIZE:
        image->cache_size = size_option(state, "--cache-size", text);
        return 0;
    case KEY_IMAGE_LIMIT:
        ptedge_image_set_cache_limit(image->image, size_option(state, "--iscache-limit", text));
        return 0;
    default:
        if (key < KEY_FILTER || key >= KEY_FILTER + FILTER_FIELDS * PTEDGE_FILTERS)
            return ARGP_ERR_UNKNOWN;
        set_filter_field(state, key - KEY_FILTER, text);
        return 0;
    }
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct flow_arguments *arguments = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->decode;
        return 0;
    case 'q':
    case 'v':
        arguments->flags |= key == 'q' ? FLOW_QUIET : FLOW_VERBOSE;
        return 0;
    case KEY_BLOCK_DECODER:
        arguments->flags &= ~(unsigned)FLOW_BY_INSTRUCTION;
        return 0;
    default:
        if (key / KEY_FLAG != 1)
            return parse_input_option(key, text, state);
        arguments->flags |= (unsigned)key % KEY_FLAG;
        return 0;
    }
}

/* Leaves the flags that apply with the chosen decoder, in the block decoder's terms. */
static unsigned effective_flags(unsigned flags)
{
    if (flags & FLOW_STATISTICS && !(flags & (FLOW_COUNT_INSTRUCTIONS | FLOW_COUNT_BLOCKS)))
        flags |= FLOW_COUNT_INSTRUCTIONS | (flags & FLOW_BY_INSTRUCTION ? 0 : FLOW_COUNT_BLOCKS);
    if (flags & FLOW_BY_INSTRUCTION) {
        flags &= ~(unsigned)(FLOW_SHOW_BLOCKS | FLOW_END_ON_CALL | FLOW_END_ON_JUMP |
                             FLOW_BLOCKS_KEEP_CALIBRATION);
        if (flags & FLOW_INSTRUCTIONS_KEEP_CALIBRATION)
            flags |= FLOW_BLOCKS_KEEP_CALIBRATION;
    }
    return flags;
}

static void list_segments(ptedge_image *image, const char *path)
{
    const struct ptedge_module *module;
    size_t count;

    if (ptedge_image_module(image, path, &module) != PTEDGE_OK)
        err(EXIT_FAILURE, "cannot read %s", path);
    for (const struct image_segment *segment = image_module_segments(module, &count); count--;
         segment++)
        printf("%s: offset=0x%" PRIx64 " size=0x%" PRIx64 " vaddr=0x%" PRIx64 ".\n", path,
               segment->offset, segment->size, segment->address);
}

/* Says what was missed; false if that is everything, or if a check failed. */
static bool conclude(const struct flow_arguments *arguments, const struct flow_totals *totals)
{
    const char *trace = arguments->decode.trace.path;

    fflush(stdout);
    if (totals->suspects_errata && !arguments->decode.image.has_cpu)
        warnx("%s: such errors can be a CPU's errata; name its model, as in --cpu 6/158", trace);
    if (!totals->instructions && totals->errors) {
        warnx("%s: no instruction could be decoded: %s", trace,
              image_options_advice(&arguments->decode.image, totals->is_perf_data));
        return false;
    }
    if (!totals->instructions && !totals->events) {
        warnx("%s: the trace holds no flow; 'ptedge dump' shows its packets", trace);
        return false;
    }
    if (totals->errors || totals->overflows)
        warnx("%s: the flow has gaps (errors: %" PRIu64 ", overflows: %" PRIu64 ")", trace,
              totals->errors, totals->overflows);
    if (totals->failed_checks)
        warnx("%s: Capstone disagrees on %" PRIu64 " instructions", trace, totals->failed_checks);
    return !totals->failed_checks;
}

static bool list(const struct flow_arguments *arguments, struct trace_parts *parts)
{
    struct flow_listing listing = {.flags = effective_flags(arguments->flags),
                                   .cache_size = arguments->decode.image.cache_size,
                                   .parts = parts,
                                   .text.att = arguments->flags & FLOW_ATT};

    while (trace_parts_next(parts))
        flow_list(&listing);
    flow_text_free(&listing.text);
    if (parts->failed)
        return false;
    if (listing.flags & FLOW_COUNT_INSTRUCTIONS)
        printf("insn: %" PRIu64 ".\n", listing.totals.instructions);
    if (listing.flags & FLOW_COUNT_BLOCKS)
        printf("blocks:\t%" PRIu64 ".\n", listing.totals.blocks);
    return conclude(arguments, &listing.totals);
}

int command_flow(int argc, char **argv)
{
    static const struct argp_child children[] = {{.argp = &decode_options_argp}, {0}};
    static const struct argp argp = {
        .options = option_list,
        .parser = parse_option,
        .args_doc = "TRACE[:FROM[-TO]]",
        .doc = "Print the instructions and events of a raw trace or a perf.data, as ptxed does.",
        .children = children,
    };
    struct flow_arguments arguments = {.decode.follows_code = true};

    argp_parse(&argp, argc, argv, 0, NULL, &arguments);
    arguments.decode.quiet = arguments.flags & FLOW_QUIET;
    for (size_t i = 0; arguments.flags & FLOW_VERBOSE && i < arguments.decode.image.elf_count; i++)
        list_segments(arguments.decode.image.image, arguments.decode.image.elves[i].path);
    if (arguments.decode.cpu_is_unknown)
        puts("[0, 0: config error: unknown cpu]");

    struct trace_parts parts;
    bool done = trace_parts_open(&parts, &arguments.decode) && list(&arguments, &parts);
    done &= trace_parts_close(&parts);
    decode_options_free(&arguments.decode);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
