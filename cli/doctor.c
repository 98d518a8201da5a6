#include "cli/commands.h"
#include "cli/doctor_checks.h"
#include "cli/target_options.h"
#include "harness/step/self_test.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    KEY_SELF_TEST = 0x100,
    KEY_SOURCE,
    KEY_QEMU,
};

struct doctor_options {
    struct target_options target;
    bool self_test;
};

static const struct argp_option option_table[] = {
    {"self-test", KEY_SELF_TEST, NULL, 0,
     "Trace a built-in program, and compare its edges with those from single-stepping", 0},
    {"source", KEY_SOURCE, "SOURCE", 0, "", 0},
    {"qemu", KEY_QEMU, "PATH", 0, "The emulator (default: qemu-x86_64 in PATH)", 0},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct doctor_options *options = state->input;

    if (key == KEY_SELF_TEST)
        options->self_test = true;
    else if (key == KEY_SOURCE)
        options->target.source = target_options_parse_source(text, state);
    else if (key == KEY_QEMU)
        options->target.qemu = text;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static char *fill_help(int key, const char *text, void *input)
{
    (void)input;
    return key == KEY_SOURCE ? target_options_source_help() : (char *)text;
}

static const struct argp parser = {
    .help_filter = fill_help,
    .options = option_table,
    .parser = parse_option,
    .doc = "Say what this machine can do, what is wrong, and how to fix it. Exit with 1 if there "
           "is a problem.",
};

static bool self_test(struct target_options options)
{
    static const struct {
        const char *name;
        enum target_mode mode;
        bool (*run)(const struct target_options *, struct self_test_totals *, struct error *);
    } parts[] = {
        {"exec", TARGET_MODE_EXEC, self_test_scenes},
        {"fork", TARGET_MODE_FORK, self_test_scenes},
        {"snapshot", TARGET_MODE_SNAPSHOT, self_test_scenes},
        {"long runs", TARGET_MODE_SNAPSHOT, self_test_long_runs},
    };
    if (!doctor_pick_source(&options))
        return false;

    bool passed = true;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        struct self_test_totals totals = {0};
        struct error error;
        options.mode = parts[i].mode;
        if (parts[i].run(&options, &totals, &error))
            doctor_say(VERDICT_OK, parts[i].name,
                       "%" PRIu64 " branches in %" PRIu64 " runs, from %" PRIu64 " bytes of trace",
                       totals.branches, totals.runs, totals.trace_bytes);
        else
            passed = doctor_say(VERDICT_PROBLEM, parts[i].name, "%s", error.text);
    }
    printf(passed ? "\nThe %s source gives the same edges as single-stepping.\n"
                  : "\nThe %s source failed the self-test.\n",
           target_source_name(options.source));
    return passed;
}

int command_doctor(int argc, char **argv)
{
    struct doctor_options options = {0};

    argp_parse(&parser, argc, argv, 0, NULL, &options);
    bool well =
        options.self_test ? self_test(options.target) : doctor_check_machine(&options.target);
    return well ? EXIT_SUCCESS : EXIT_FAILURE;
}
