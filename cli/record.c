#include "cli/commands.h"
#include "cli/record_sink.h"
#include "cli/target_options.h"
#include "feedback/input.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct arguments {
    struct target_options target;
    const char *output;
};

/* For the signal handler. */
static char draft[PATH_MAX + 8];
static volatile sig_atomic_t running_process, interrupted;

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->target;
        return 0;
    case 'o':
        if (strcmp(text, "-") == 0 || !*text)
            argp_error(state, "-o takes a file, as standard output is the target's");
        arguments->output = text;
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
    unlink(draft);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

/* Unlike SIG_IGN, a handler is not passed on to the target. */
static void let_write_fail(int signal_number)
{
    (void)signal_number;
}

static void handle_signals(void)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};

    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (signal(signals[i], interrupt) == SIG_IGN)
            signal(signals[i], SIG_IGN);
    signal(SIGXFSZ, let_write_fail);
}

/* Opens a file beside the output, which replaces it once whole. NULL after saying why. */
static FILE *open_draft(const char *output, char path[PATH_MAX])
{
    struct stat status;

    if (stat(output, &status) == 0 && !S_ISREG(status.st_mode)) {
        warnx("%s is no regular file; give -o another", output);
        return NULL;
    }
    if (!realpath(output, path))
        snprintf(path, PATH_MAX, "%s", output);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file)
        warn("cannot write %s", output);
    return file;
}

static bool run(struct target *target, bool is_library, struct target_result *result)
{
    struct error error;
    input_buffer buffer = {0};
    struct target_input input;
    pid_t process = 0;

    if (is_library && !input_read(&buffer, &input)) {
        ARRAY_FREE(buffer);
        return false;
    }
    /* Preparing a library's worker would run the input once more. */
    if (!is_library && (process = target_prepare(target, NULL, &error)) > 0)
        running_process = process;
    bool ran = process >= 0 && target_run(target, is_library ? &input : NULL, result, &error);
    running_process = 0;
    ARRAY_FREE(buffer);
    for (const char *notice; (notice = target_next_notice(target));)
        warnx("%s", notice);
    if (!ran)
        warnx("%s", error.text);
    return ran;
}

static void tell_outcome(const char *output, const struct recording *recording,
                         const struct target_result *result)
{
    char outcome[64];

    if (result->timed_out || interrupted)
        snprintf(outcome, sizeof outcome, "%s", interrupted ? "was interrupted" : "timed out");
    else if (WIFSIGNALED(result->status))
        snprintf(outcome, sizeof outcome, "crashed with signal %d (%s)", WTERMSIG(result->status),
                 strsignal(WTERMSIG(result->status)));
    else
        snprintf(outcome, sizeof outcome, "exited with status %d", WEXITSTATUS(result->status));
    if (result->lost)
        warnx("some of the trace was lost");
    warnx("%s: %" PRIu64 " bytes of trace from the %s source; the target %s", output,
          recording->trace_size, target_source_name(recording->target.source), outcome);
}

static bool record(const struct arguments *arguments, struct recording *recording,
                   struct target_result *result)
{
    struct target_sink sink = recording_sink(recording);
    struct error error;
    struct target *target = target_open(&arguments->target, &sink, &error);

    if (!target) {
        warnx("%s", error.text);
        return false;
    }
    recording_start(recording, target_info(target));
    bool done = run(target, arguments->target.library != NULL, result);
    if (!recording_finish(recording) || fsync(fileno(recording->out)) != 0) {
        warn("cannot write %s", arguments->output);
        done = false;
    } else if (done && !recording->trace_size) {
        warnx("no code of the chosen modules ran, so %s is not written; check --module and "
              "--exclude",
              arguments->output);
        done = false;
    }
    target_close(target);
    return done;
}

static bool record_to_file(const struct arguments *arguments)
{
    char path[PATH_MAX], cache[PATH_MAX];
    const char *home = getenv("HOME");
    struct recording recording = {.out = open_draft(arguments->output, path)};
    struct target_result result = {0};

    if (!recording.out)
        return false;
    handle_signals();
    if (home && snprintf(cache, sizeof cache, "%s/.debug", home) < PATH_MAX)
        recording.cache = cache;
    bool done = record(arguments, &recording, &result);
    fclose(recording.out);
    if (done && rename(draft, path) != 0) {
        warn("cannot write %s", arguments->output);
        done = false;
    }
    if (done)
        tell_outcome(arguments->output, &recording, &result);
    else
        unlink(draft);
    recording_free(&recording);
    return done;
}

int command_record(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"output", 'o', "FILE", 0, "The file to write (default: perf.data)", 0}, {0}};
    static const struct argp_child children[] = {
        {.argp = &target_options_argp, .header = "Target:", .group = 2}, {0}};
    static const struct argp argp = {
        .options = options,
        .parser = parse_option,
        .args_doc = "[--] TARGET [ARGUMENT...]\n--library LIB [--function NAME] < INPUT",
        .doc = "Record one run as a perf.data, for ptedge's other commands and for 'perf script'. "
               "It begins at the first instruction, or with --mode fork or --entry at the entry. "
               "Ctrl-C ends the run and keeps its trace.",
        .children = children};
    struct arguments arguments = {.output = "perf.data", .target.show_output = true};
    struct target_options *target = &arguments.target;

    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments);
    /* A snapshot gains nothing in one run. */
    if (target->argv && (target->mode == TARGET_MODE_AUTO || target->mode == TARGET_MODE_SNAPSHOT))
        target->mode = target->entry || target->mode ? TARGET_MODE_FORK : TARGET_MODE_EXEC;
    bool done = record_to_file(&arguments);
    target_options_free(target);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
