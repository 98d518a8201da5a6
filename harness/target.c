/* Opens a target: picks its source and its mode, and starts it. */
#include "harness/emulated/emulated.h"
#include "harness/runner.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool find_target(struct target *target, struct error *error)
{
    const struct target_options *options = &target->options;
    if (options->library && options->entry)
        return error_set(error, "--entry is for programs; a library starts at its --function");
    if (options->library)
        return program_find_library(&target->program, options->library, error);
    if (!options->argv || !options->argv[0])
        return error_set(error, "no target was given");
    return program_find(&target->program, options->argv[0], error);
}

static bool pick_source(struct target *target, struct error *error)
{
    struct error why;
    enum target_source source = target->options.source;
    if (source != TARGET_SOURCE_EMULATED && hardware_source_available(&why)) {
        target->info.source = TARGET_SOURCE_HARDWARE;
        return true;
    }
    if (source == TARGET_SOURCE_HARDWARE) {
        *error = why;
        return false;
    }
    target->info.source = TARGET_SOURCE_EMULATED;
    return emulated_find_qemu(target->options.qemu, target->program.bits, target->qemu, error);
}

static bool pick_library_mode(struct target *target, struct error *error)
{
    enum target_mode mode = target->options.mode;
    if (mode == TARGET_MODE_EXEC)
        return error_set(error, "--mode exec is for programs; --mode fork gives each call of a "
                                "library a fresh process");
    target->info.mode = mode == TARGET_MODE_AUTO ? TARGET_MODE_LOOP : mode;
    return true;
}

static bool pick_mode(struct target *target, struct error *error)
{
    const struct target_options *options = &target->options;
    const struct program *program = &target->program;
    enum target_mode mode = options->mode;
    if (options->library)
        return pick_library_mode(target, error);
    if (mode == TARGET_MODE_LOOP)
        return error_set(error, "--mode loop is for --library; a program has --mode snapshot");
    if (mode == TARGET_MODE_EXEC && options->entry)
        return error_set(error, "--entry needs fork or snapshot mode, not exec");

    const char *obstacle =
        program->dynamic ? "does not start through glibc" : "is linked statically";
    if (!program->takes_agent && (options->entry || mode > TARGET_MODE_EXEC))
        return error_set(error, "'%s' %s, so it can only run with --mode exec and no --entry",
                         program->path, obstacle);
    if (!program->takes_agent && mode == TARGET_MODE_AUTO) {
        char text[128];
        snprintf(text, sizeof text, "using exec mode, the slowest: the target %s", obstacle);
        source_notice(&target->host, text);
        mode = TARGET_MODE_EXEC;
    }
    target->info.mode = mode == TARGET_MODE_AUTO ? TARGET_MODE_SNAPSHOT : mode;
    return !options->entry || strcmp(options->entry, "main") == 0 ||
           program_find_entry(program, options->entry, target->entry, sizeof target->entry, error);
}

static bool start_keeper(struct target *target, struct error *error)
{
    const struct target_options *options = &target->options;
    bool wide = target->program.bits == 64;
    char agent[PATH_MAX], plugin[PATH_MAX];
    struct keeper_setup setup = {
        .scratch = target->input.folder[0] ? target->input.folder : NULL,
        .input = options->pass_input ? target->input.fd : STDIN_FILENO,
        .show_output = options->show_output,
    };
    if (options->library) {
        if (!find_helper(wide ? "caller64" : "caller32", target->caller, error))
            return false;
    } else if (target->info.mode != TARGET_MODE_EXEC) {
        if (!find_helper(wide ? "agent64.so" : "agent32.so", agent, error))
            return false;
        setup.agent = agent;
    }
    if (target->info.source == TARGET_SOURCE_EMULATED) {
        if (!find_helper("plugin.so", plugin, error))
            return false;
        setup.plugin = plugin;
    }
    return keeper_start(&target->keeper, &setup, error) &&
           (!options->library || input_share(target, error));
}

static bool open_source(struct target *target, struct error *error)
{
    struct source_host *host = &target->host;
    struct source_setup setup = {
        .host = host,
        .keeper = target->keeper.pid,
        .program = target->options.library ? target->caller : target->program.path,
        .bits = target->program.bits,
        .trace_memory = keeper_fd(&target->keeper, CHANNEL_TRACE),
    };
    target->source = target->info.source == TARGET_SOURCE_HARDWARE
                         ? hardware_source_open(&setup, error)
                         : emulated_source_open(&setup, error);
    if (!target->source)
        return false;
    target->info.config = target->source->config;
    return !host->sink.open ||
           host->sink.open(host->sink.context, host->image, &target->info.config) ||
           error_set(error, "cannot take the trace: out of memory or of disk space");
}

/* A fork keeps only the thread that makes it. */
static bool avoid_losing_threads(struct target *target, struct error *error)
{
    if (target->options.library) {
        processes_end_root(target);
        target->load_late = true;
        if (target->info.mode == TARGET_MODE_SNAPSHOT)
            return error_set(error,
                             "'%s' starts threads as it loads, which a snapshot cannot hold; "
                             "leave out --mode",
                             target->program.path);
        return launch_write(target, false, error) && processes_start_server(target, error);
    }
    if (target->options.mode != TARGET_MODE_AUTO || target->options.entry) {
        source_notice(&target->host, "the target starts threads before its entry, and the runs "
                                     "lack them; if they hang, use --mode exec");
        return true;
    }
    source_notice(&target->host,
                  "using exec mode, the slowest: the target starts threads before main");
    processes_end_root(target);
    host_forget_entry(&target->host);
    target->info.mode = TARGET_MODE_EXEC;
    return launch_write(target, false, error);
}

static bool start(struct target *target, struct error *error)
{
    struct source_host *host = &target->host;
    if (!launch_write(target, false, error))
        return false;
    if (target->info.mode == TARGET_MODE_EXEC) {
        modules_choose(host, target->program.path);
        return target->program.dynamic || modules_check(host, error);
    }
    return processes_start_server(target, error) && modules_check(host, error) &&
           (target->entry_threads <= 1 || avoid_losing_threads(target, error));
}

static struct target *open_unchecked(const struct target_options *options,
                                     const struct target_sink *sink, struct error *error)
{
    struct target *target = calloc(1, sizeof *target);
    if (!target) {
        error_no_memory(error);
        return NULL;
    }
    target->options = *options;
    target->options.pass_input |= options->library != NULL;
    target->input.fd = -1;
    keeper_init(&target->keeper);
    target->host.options = &target->options;
    target->host.program = &target->program;
    target->host.counters = &target->info.counters;
    if (sink)
        target->host.sink = *sink;
    target->info.path = target->program.path;

    bool opened = find_target(target, error) && pick_mode(target, error) &&
                  pick_source(target, error) && host_open(&target->host, error) &&
                  input_open(target, error) && start_keeper(target, error) &&
                  open_source(target, error) && start(target, error);
    target->info.bits = target->program.bits;
    if (opened)
        return target;
    target_close(target);
    return NULL;
}

static bool reaches_main(const struct target_options *options, struct error *error)
{
    struct target_options trial = *options;
    trial.mode = TARGET_MODE_FORK;
    trial.pass_input = true;
    trial.show_output = false;
    struct target *target = open_unchecked(&trial, NULL, error);
    bool opened = target != NULL;
    target_close(target);
    return opened;
}

bool target_check_loading(const struct target *target, struct error *error)
{
    return !target->program.takes_agent || reaches_main(&target->options, error) ||
           !strstr(error->text, "error while loading shared libraries");
}

/* Exec mode would learn what is loaded only from a run, so a fork server is started to see. */
static bool check_modules_for_exec(const struct target_options *options, struct error *error)
{
    struct program program;
    if (options->mode != TARGET_MODE_EXEC || options->modules.count == 0 || !options->argv ||
        !options->argv[0] || !program_find(&program, options->argv[0], error) ||
        !program.takes_agent)
        return true;
    return reaches_main(options, error);
}

struct target *target_open(const struct target_options *options, const struct target_sink *sink,
                           struct error *error)
{
    return check_modules_for_exec(options, error) ? open_unchecked(options, sink, error) : NULL;
}

void target_close(struct target *target)
{
    if (!target)
        return;
    keeper_close(&target->keeper);
    if (target->source)
        target->source->ops->close(target->source);
    input_close(&target->input);
    host_close(&target->host);
    free(target);
}

void target_set_timeout(struct target *target, unsigned timeout_ms)
{
    target->options.timeout_ms = timeout_ms;
}

const char *target_next_notice(struct target *target)
{
    struct source_host *host = &target->host;
    return host->notices_told < host->notice_count ? host->notices[host->notices_told++] : NULL;
}

const struct target_info *target_info(const struct target *target)
{
    return &target->info;
}

ptedge_image *target_image(struct target *target)
{
    return target->host.image;
}
