#include "cli/commands.h"
#include "cli/dump/list.h"
#include "cli/memory.h"
#include "cli/numbers.h"
#include "libdecode/tools.h"

#include <err.h>
#include <inttypes.h>
#include <string.h>

enum {
    KEY_SEGMENT = 0x100,
    KEY_FLAG = 0x10000, /* or'ed with an enum dump_flag */
};

static const struct argp_option option_list[] = {
    {0, 0, 0, 0, "Which packets to show:", 1},
    {"no-sync", KEY_FLAG | DUMP_NO_SYNC, 0, 0, "Start at the first byte, not the first PSB", 0},
    {"quiet", KEY_FLAG | DUMP_QUIET, 0, 0, "Print only faults", 0},
    {"no-pad", KEY_FLAG | DUMP_NO_PAD, 0, 0, "Leave out PAD", 0},
    {"no-timing", KEY_FLAG | DUMP_NO_TIMING, 0, 0, "Leave out TSC, TMA, MTC, CYC and CBR", 0},
    {"no-cyc", KEY_FLAG | DUMP_NO_CYC, 0, 0, "Leave out CYC, also from the time", 0},
    {"segment", KEY_SEGMENT, "OFFSET", 0, "Print only the range from PSB to PSB around OFFSET", 0},
    {0, 0, 0, 0, "Columns:", 2},
    {"no-offset", KEY_FLAG | DUMP_NO_OFFSET, 0, 0, "Leave out the offset", 0},
    {"raw", KEY_FLAG | DUMP_RAW, 0, 0, "Add the packet's bytes", 0},
    {"lastip", KEY_FLAG | DUMP_LAST_IP, 0, 0, "Add the whole address", 0},
    {"exec-mode", KEY_FLAG | DUMP_EXEC_MODE, 0, 0, "Add the mode that MODE.Exec selects", 0},
    {"time", KEY_FLAG | DUMP_TIME, 0, 0, "Add the estimated TSC", 0},
    {"tcal", KEY_FLAG | DUMP_CALIBRATION, 0, 0, "Add the TSC ticks that a cycle takes", 0},
    {0, 0, 0, 0, "Time:", 3},
    {"time-delta", KEY_FLAG | DUMP_TIME_DELTA, 0, 0, "Show changes in place of values", 0},
    {"no-tcal", KEY_FLAG | DUMP_NO_CALIBRATION, 0, 0, "Do not calibrate cycles", 0},
    {"no-wall-clock", KEY_FLAG | DUMP_NO_WALL_CLOCK, 0, 0, "Count from 0 until the first TSC", 0},
    {"keep-tcal-on-ovf", KEY_FLAG | DUMP_KEEP_CALIBRATION, 0, 0,
     "Keep the calibration across an overflow", 0},
    {0},
};

struct dump_arguments {
    struct decode_options decode;
    unsigned flags;
    bool has_segment;
    uint64_t segment;
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct dump_arguments *arguments = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->decode;
        return 0;
    case KEY_SEGMENT:
        arguments->has_segment = true;
        if (!parse_number(text, &arguments->segment) && !parse_address(text, &arguments->segment))
            argp_error(state, "--segment %s: expected an offset, as in 0x1f40", text);
        /* As pasted from the first column. */
        if (strlen(text) == 16)
            parse_address(text, &arguments->segment);
        return 0;
    case ARGP_KEY_END:
        if (arguments->flags & DUMP_TIME && arguments->flags & DUMP_CALIBRATION)
            argp_error(state, "--time and --tcal share a column; give one of them");
        return 0;
    default:
        if (key / KEY_FLAG != 1)
            return ARGP_ERR_UNKNOWN;
        arguments->flags |= (unsigned)key % KEY_FLAG;
        return 0;
    }
}

static bool print_segment(const struct ptedge_part *part, uint64_t offset)
{
    if (offset >= part->size)
        return false;
    ptedge_packets *packets = allocated(ptedge_packets_new(part->bytes, part->size, NULL));
    ptedge_packets_seek(packets, offset + 1);
    size_t begin = ptedge_packets_sync(packets, PTEDGE_SYNC_BACKWARD, 0) == PTEDGE_OK
                       ? ptedge_packets_offset(packets)
                       : 0;
    size_t end = offset + 1 + packet_find_psb(part->bytes + offset + 1, part->size - offset - 1);
    ptedge_packets_free(packets);
    printf("0x%zx-0x%zx (offset: 0x%" PRIx64 ", size: 0x%zx)\n", begin, end, offset - begin,
           end - begin);
    return true;
}

static bool dump(const struct dump_arguments *arguments, struct trace_parts *parts)
{
    bool found = false;

    while (trace_parts_next(parts))
        found |= arguments->has_segment ? print_segment(parts->part, arguments->segment)
                                        : dump_list(parts, arguments->flags);
    sideband_list_until(parts->sideband, UINT64_MAX);
    if (parts->failed)
        return false;
    if (!found && arguments->has_segment)
        warnx("%s: the trace ends before offset %#" PRIx64, arguments->decode.trace.path,
              arguments->segment);
    else if (!found)
        warnx("%s: no packets found%s", arguments->decode.trace.path,
              arguments->flags & DUMP_NO_SYNC ? "" : "; --no-sync reads a trace that has no PSB");
    return found;
}

int command_dump(int argc, char **argv)
{
    static const struct argp_child children[] = {{.argp = &decode_options_argp}, {0}};
    static const struct argp argp = {
        .options = option_list,
        .parser = parse_option,
        .args_doc = "TRACE[:FROM[-TO]]",
        .doc = "Print the packets of a raw trace or a perf.data, as ptdump does.",
        .children = children,
    };
    struct dump_arguments arguments = {0};

    argp_parse(&argp, argc, argv, 0, NULL, &arguments);
    arguments.decode.quiet = arguments.flags & DUMP_QUIET;
    if (arguments.decode.quiet)
        arguments.decode.format = (struct sideband_format){0};
    if (arguments.flags & (DUMP_TIME | DUMP_CALIBRATION) || arguments.decode.sideband.count)
        arguments.flags |= DUMP_TRACK_TIME;
    if (arguments.decode.cpu_is_unknown)
        dump_fault(0, "failed to determine errata", "unknown cpu");

    struct trace_parts parts;
    bool done = trace_parts_open(&parts, &arguments.decode) && dump(&arguments, &parts);
    done &= trace_parts_close(&parts);
    decode_options_free(&arguments.decode);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
