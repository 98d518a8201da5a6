#include "base/whole_file.h"
#include "cli/commands.h"
#include "cli/memory.h"
#include "cli/runner_options.h"
#include "cli/target_options.h"
#include "feedback/input.h"
#include "harness/recorder.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    KEY_HEAP_CHECK = 0x100
};

struct record_arguments {
    struct target_options target;
    const char *output;
};

/* For the signal handler. */
static struct whole_file output;
static volatile sig_atomic_t running_process, interrupted;

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct record_arguments *arguments = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->target;
        arguments->target.single_run = true;
        return 0;
    case 'o':
        if (strcmp(text, "-") == 0 || !*text)
            argp_error(state, "-o takes a file, as standard output is the target's");
        arguments->output = text;
        return 0;
    case KEY_HEAP_CHECK:
        if (strcasecmp(text, "off") != 0)
            warnx("record does not check the heap; 'ptedge run --heap-check all' does");
        return 0;
    case ARGP_KEY_ARG:
        target_options_take_command(&arguments->target, state);
        return 0;
    case ARGP_KEY_END:
        target_options_require_target(&arguments->target, state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* Ends the run and keeps its trace; with no run to end, leaves nothing behind. */
static void interrupt(int signal_number)
{
    if (running_process && !interrupted) {
        interrupted = true;
        kill(running_process, SIGKILL);
        return;
    }
    unlink(output.draft);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void handle_signals(void)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};

    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (signal(signals[i], interrupt) == SIG_IGN)
            signal(signals[i], SIG_IGN);
}

static void allow_interrupt(void *context, pid_t pid, uint64_t grace_ms)
{
    (void)context, (void)grace_ms;
    running_process = pid;
}

static bool was_interrupted(void *context, int status)
{
    (void)context, (void)status;
    running_process = 0;
    return interrupted;
}

static bool run(struct runner *runner, const struct target_options *target,
                struct runner_outcome *outcome)
{
    const struct runner_clock clock = {.start = allow_interrupt, .stop = was_interrupted};
    struct error error;
    bool ran = runner_run(runner, target_takes_input(target) ? &target->start_input : NULL, &clock,
                          NULL, outcome, &error);

    print_notices(runner);
    if (!ran)
        warnx("%s", error.text);
    return ran;
}

static void tell_outcome(const char *path, uint64_t trace_size, const struct source_type *source,
                         const struct target_result *result)
{
    char ending[TARGET_ENDING_SIZE];
    const char *outcome = interrupted ? "was interrupted" : target_describe_ending(result, ending);

    if (result->lost)
        warnx("some of the trace was lost");
    warnx("%s: %" PRIu64 " bytes of trace from the %s source; the target %s", path, trace_size,
          target_source_name(source), outcome);
}

static bool record(const struct record_arguments *arguments, struct recorder *recorder)
{
    struct runner_options options = {
        .target = arguments->target, .observe_only = true, .observer = recorder_sink(recorder)};
    struct recorder_result recorded;
    struct runner_outcome outcome = {0};
    struct error error;
    struct runner *runner = runner_open(&options, &error);

    if (!runner) {
        warnx("%s", error.text);
        return false;
    }
    struct target *target = runner_target(runner);
    const struct source_type *source = target_info(target)->source;
    bool done = recorder_start(recorder, target_info(target), output.stream, output.path) &&
                run(runner, &arguments->target, &outcome);
    if (!recorder_finish(recorder, &recorded) ||
        (done && recorded.trace_size &&
         !(whole_file_sync(&output) && whole_file_commit(&output)))) {
        warn("cannot write %s", arguments->output);
        done = false;
    } else if (done && !recorded.trace_size) {
        warnx("no code of the chosen modules ran, so %s is not written; check --module and "
              "--exclude",
              arguments->output);
        done = false;
    }
    runner_close(runner);
    if (recorded.warning)
        warnx("%s", recorded.warning);
    if (done)
        tell_outcome(arguments->output, recorded.trace_size, source, &outcome.run);
    return done;
}

static bool record_to_file(const struct record_arguments *arguments)
{
    if (!whole_file_open(&output, arguments->output)) {
        if (errno == EISDIR || errno == ESPIPE)
            warnx("%s is no regular file; give -o another", arguments->output);
        else
            warn("cannot write %s", arguments->output);
        return false;
    }
    /* As perf's own, since a trace shows what a program did with its secrets. */
    fchmod(fileno(output.stream), S_IRUSR | S_IWUSR);
    handle_signals();
    struct recorder *recorder = allocated(recorder_new());
    bool done = record(arguments, recorder);
    recorder_free(recorder);
    whole_file_discard(&output);
    return done;
}

int command_record(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"output", 'o', "FILE", 0, "The file to write (default: perf.data)", 0},
        /* So that a campaign's options can be pasted. */
        {"heap-check", KEY_HEAP_CHECK, "WHICH", OPTION_HIDDEN, NULL, 0},
        {0}};
    static const struct argp_child children[] = {
        {.argp = &target_options_unchecked_argp, .header = "Target:", .group = 2}, {0}};
    static const struct argp argp = {
        .options = options,
        .parser = parse_option,
        .args_doc = "[--] TARGET [ARGUMENT...]\n--library LIB [--function NAME] < INPUT",
        .doc = "Record one run as a perf.data, for ptedge's other commands and for 'perf script'. "
               "It begins at the first instruction, or with --mode fork, --entry or --socket at "
               "the entry. "
               "Ctrl-C ends the run and keeps its trace.",
        .children = children};
    struct record_arguments arguments = {.output = "perf.data", .target.show_output = true};
    struct target_options *target = &arguments.target;

    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments);
    /* A snapshot gains nothing in one run. */
    if (target->argv && (target->mode == TARGET_MODE_AUTO || target->mode == TARGET_MODE_SNAPSHOT))
        target->mode = target->entry || target->mode || target_runtime_option(target)
                           ? TARGET_MODE_FORK
                           : TARGET_MODE_EXEC;
    input_buffer buffer = {0};
    struct error error;
    bool done = !target_takes_input(target) || input_read_single(target, &buffer, &error);
    if (!done)
        warnx("%s", error.text);
    done = done && record_to_file(&arguments);
    ARRAY_FREE(buffer);
    target_options_free(target);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
