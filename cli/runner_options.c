#include "cli/runner_options.h"

#include "cli/numbers.h"
#include "cli/target_options.h"

#include <err.h>

enum {
    KEY_MAP_SIZE = 0x7500,
    KEY_CACHE_SIZE
};

static const struct argp_option option_table[] = {
    {"map-size", KEY_MAP_SIZE, "N", 0, "Bytes in the coverage map (64K)", 0},
    {"cache-size", KEY_CACHE_SIZE, "N", 0,
     "Memory for the decoder's caches (256M); 0 turns the fast path off", 0},
    {0},
};

void print_notices(struct runner *runner)
{
    for (const char *notice; (notice = runner_next_notice(runner));)
        warnx("%s", notice);
}

size_t map_size_option(struct argp_state *state, const char *text)
{
    uint64_t size = size_option(state, "--map-size", text);
    const char *problem = edge_map_size_problem(size);

    if (problem)
        argp_error(state, "--map-size %s: %s", text, problem);
    return size;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct runner_options *options = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->target;
        options->map_size = options->cache_size = SIZE_NOT_GIVEN;
        return 0;
    case KEY_MAP_SIZE:
        options->map_size = map_size_option(state, text);
        return 0;
    case KEY_CACHE_SIZE:
        options->cache_size = size_option(state, "--cache-size", text);
        return 0;
    case ARGP_KEY_ARG:
        target_options_take_command(&options->target, state);
        return 0;
    case ARGP_KEY_END:
        if (options->map_size == SIZE_NOT_GIVEN)
            options->map_size = MAP_DEFAULT_SIZE;
        if (options->cache_size == SIZE_NOT_GIVEN)
            options->cache_size = PTEDGE_DEFAULT_CACHE_SIZE;
        target_options_require_target(&options->target, state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child target_children[] = {{.argp = &target_options_argp}, {0}};

static const struct argp runner_argp = {
    .options = option_table, .parser = parse_option, .children = target_children};

const struct argp_child runner_options_children[] = {
    {.argp = &runner_argp, .header = "Target and coverage:", .group = 2},
    {0},
};
