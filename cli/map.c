#include "feedback/map.h"

#include "cli/commands.h"
#include "cli/memory.h"
#include "cli/runner_options.h"
#include "cli/trace_input.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    OPTION_MAP_SIZE = 0x100
};

struct map_options {
    struct image_options image;
    uint64_t size;
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct map_options *options = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->image;
        return 0;
    case OPTION_MAP_SIZE:
        options->size = map_size_option(state, text);
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "no TRACE is given; '-' is standard input");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void print_map(const char *path, ptedge_coverage *coverage, uint8_t *map, size_t size)
{
    size_t set = 0;

    memset(map, 0, size);
    trace_input_check_memory(path, ptedge_coverage_fill(coverage, map));
    /* Pieces of a fixed size let the compiler use vectors. */
    for (const uint8_t *piece = map; piece < map + size; piece += MAP_SIZE_STEP) {
        uint8_t set_here = 0;
        for (size_t i = 0; i < MAP_SIZE_STEP; i++)
            set_here = (uint8_t)(set_here + (piece[i] != 0));
        set += set_here;
    }
    printf("%s %zu %016" PRIx64 "\n", path, set, XXH3_64bits(map, size));
}

int command_map(int argc, char **argv)
{
    static const struct argp_option option_list[] = {
        {"map-size", OPTION_MAP_SIZE, "N", 0, "Bytes in the coverage map (64K)", 0}, {0}};
    const struct argp_child children[] = {{&image_options_argp, 0, NULL, 0}, {0}};
    const struct argp argp = {
        .options = option_list,
        .parser = parse_option,
        .args_doc = "TRACE...",
        .doc = "Fill a fresh map for each trace with one warm decoder, as a campaign does, and "
               "print a line for each: PATH BYTES_SET MAP_HASH.",
        .children = children};
    struct map_options options = {.size = MAP_DEFAULT_SIZE};
    int first_trace, status = EXIT_SUCCESS;

    argp_parse(&argp, argc, argv, 0, &first_trace, &options);
    struct trace_input input = {.options = &options.image, .map_size = options.size};
    uint8_t *map = allocated(malloc(options.size));
    for (int i = first_trace; i < argc; i++) {
        ptedge_coverage *coverage = trace_input_decode(&input, argv[i]);
        if (coverage)
            print_map(argv[i], coverage, map, options.size);
        else
            status = EXIT_FAILURE;
    }
    free(map);
    trace_input_free(&input);
    image_options_free(&options.image);
    return status;
}
