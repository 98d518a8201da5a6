#include "cli/commands.h"
#include "cli/run_summary.h"
#include "cli/runner_options.h"
#include "cli/target_options.h"
#include "feedback/afl/proxy.h"
#include "feedback/afl/tool.h"

enum {
    KEY_NEW_HANDSHAKE = 0x100
};

struct run_options {
    struct runner_options runner;
    bool new_handshake;
};

static const struct argp_option option_table[] = {
    {"new-handshake", KEY_NEW_HANDSHAKE, NULL, 0,
     "Greet as AFL++ 4.20 and later do, for a fuzzer that knows no other way", 0},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct run_options *options = state->input;

    (void)text;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &options->runner;
    else if (key == KEY_NEW_HANDSHAKE)
        options->new_handshake = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options = option_table,
    .parser = parse_option,
    .args_doc = RUNNER_OPTIONS_USAGE,
    .doc =
        "Under an AFL++ tool, stand in for an instrumented program. Otherwise run the target once "
        "and print a summary, with the last branches before a crash.\v"
        "Examples:\n"
        "  afl-fuzz -i seeds -o out -- ptedge run -- ./program @@\n"
        "  ptedge run -- ./program out/default/crashes/id:000000*\n"
        "  ptedge run --library ./libfoo.so --function parse < input",
    .children = runner_options_children,
};

int command_run(int argc, char **argv)
{
    struct run_options options = {0};
    bool under_afl = tool_is_parent();

    if (under_afl)
        tool_share_stderr();
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options);
    int status = under_afl ? proxy_serve(options.runner, options.new_handshake)
                           : run_with_summary(options.runner);
    target_options_free(&options.runner.target);
    return status;
}
