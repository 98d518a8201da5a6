#include "cli/afl_stderr.h"
#include "cli/commands.h"
#include "cli/run_summary.h"
#include "cli/runner_options.h"
#include "cli/target_options.h"
#include "feedback/afl/proxy.h"
#include "feedback/afl/tool.h"

#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KEY_NEW_HANDSHAKE = 0x100
};

static const struct argp_option option_table[] = {
    {"new-handshake", KEY_NEW_HANDSHAKE, NULL, 0,
     "Greet as AFL++ 4.20 and later do, for a fuzzer that knows no other way", 0},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct proxy_options *options = state->input;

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
        "and print a summary, with an account of a crash or a hang.\v"
        "Examples:\n"
        "  afl-fuzz -i seeds -o out -- ptedge run -- ./program @@\n"
        "  ptedge run -- ./program out/default/crashes/id:000000*\n"
        "  ptedge run --library ./libfoo.so --function parse < input",
    .children = runner_options_children,
};

static void leave(void)
{
    _exit(EXIT_SUCCESS);
}

static int serve_tool(const struct proxy_options *options)
{
    struct error error;
    int ending;

    if (!proxy_serve(options, &ending, &error)) {
        warnx("%s", error.text);
        return EXIT_FAILURE;
    }
    if (WIFSIGNALED(ending)) {
        prctl(PR_SET_DUMPABLE, 0);
        signal(WTERMSIG(ending), SIG_DFL);
        raise(WTERMSIG(ending));
    }
    return WEXITSTATUS(ending);
}

int command_run(int argc, char **argv)
{
    struct proxy_options options = {.warn = warnx, .on_hangup = leave};
    bool under_afl = tool_is_parent();

    if (under_afl)
        afl_share_stderr();
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options);
    int status = under_afl ? serve_tool(&options) : run_with_summary(options.runner);
    target_options_free(&options.runner.target);
    return status;
}
