/* Opens a target: picks its source and its mode, and starts it. */
#include "harness/native/native.h"
#include "harness/state.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool find_function(struct target *target, struct error *error)
{
    const struct target_options *options = &target->options;
    uint8_t arguments[2];
    if (!launch_find_arguments(options, arguments) ||
        (options->input_in && target->program.bits != 64))
        return error_set(error,
                         "with --library, --input-in takes two of rdi, rsi, rdx, rcx, r8 and "
                         "r9, and needs a 64-bit library");
    return !options->function || place_resolve(&target->program, "--function", options->function,
                                               target->function, error);
}

static bool find_target(struct target *target, struct error *error)
{
    const struct target_options *options = &target->options;
    if (options->library && options->entry)
        return error_set(error, "--entry is for programs; a library starts at its --function");
    if (options->library)
        return program_find_library(&target->program, options->library, error) &&
               find_function(target, error);
    if (!options->argv || !options->argv[0])
        return error_set(error, "no target was given");
    return (options->follow_exec ? program_find_or_script : program_find)(&target->program,
                                                                          options->argv[0], error);
}

static bool try_source(struct target *target, const struct source_type *source, struct error *why)
{
    target->info.source = source;
    target->info.from_cpu = source->from_cpu;
    target->launcher = source->launcher_for(&target->program, &target->options, why);
    if (target->launcher && target->options.follow_exec && !target->launcher->follows_exec)
        return error_set(why, "--follow-exec needs the native source, and a 64-bit target");
    const char *option = target_runtime_option(&target->options);
    if (target->launcher && option && !target->launcher->has_runtime)
        return error_set(why, "%s needs the native or the hardware source, and a 64-bit target",
                         option);
    return target->launcher != NULL;
}

/* If none can run the program, the last one says why: it is the one that takes the most. */
static bool pick_source(struct target *target, struct error *error)
{
    if (target->options.checks_heap) /* translated only if the options need the runtime */
        return try_source(target, &untraced_source, error) ||
               try_source(target, &native_source, error);
    if (target->options.is_alone) {
        target->info.source = &untraced_source;
        return (target->launcher = &preload_launcher); /* which in exec mode preloads nothing */
    }
    if (target->options.source)
        return try_source(target, target->options.source, error);
    const struct source_type *source;
    for (size_t i = 0; (source = target_source_at(i)); i++)
        if (source->is_asked_for && source->is_asked_for() && try_source(target, source, error))
            return true;
    if (target->options.explains_crashes && try_source(target, &native_source, error))
        return true;
    for (size_t i = 0; target_source_at(i); i++)
        if (try_source(target, target_source_at(i), error))
            return true;
    return false;
}

static const char *fork_obstacle(const struct target *target)
{
    const struct launcher *launcher = target->launcher;
    return launcher->fork_obstacle ? launcher->fork_obstacle(&target->program) : NULL;
}

static bool pick_library_mode(struct target *target, struct error *error)
{
    enum target_mode mode = target->options.mode;
    if (mode == TARGET_MODE_EXEC)
        return error_set(error, "--mode exec is for programs; --mode fork gives each call of a "
                                "library a fresh process");
    target->info.mode = mode != TARGET_MODE_AUTO ? mode
                        : target->options.stateless || target->options.exits.count
                            ? TARGET_MODE_SNAPSHOT
                            : TARGET_MODE_LOOP;
    return true;
}

static bool pick_mode(struct target *target, struct error *error)
{
    const struct target_options *options = &target->options;
    const struct program *program = &target->program;
    enum target_mode mode = options->mode;
    if (options->library)
        return pick_library_mode(target, error);
    if (options->input_in && options->entry && strcmp(options->entry, "main") == 0)
        return error_set(error, "--input-in needs a function that takes the input, not main");
    if (mode == TARGET_MODE_LOOP)
        return error_set(error, "--mode loop is for --library; a program has --mode snapshot");
    if (mode == TARGET_MODE_EXEC && options->entry)
        return error_set(error, "--entry needs fork or snapshot mode, not exec");

    const char *obstacle = fork_obstacle(target);
    if (obstacle && (options->entry || mode > TARGET_MODE_EXEC))
        return error_set(error, "'%s' %s, so it can only run with --mode exec and no --entry",
                         program->path, obstacle);
    if (obstacle && mode == TARGET_MODE_AUTO) {
        char text[128];
        snprintf(text, sizeof text, "using exec mode, the slowest: the target %s", obstacle);
        source_notice(&target->host, text);
        mode = TARGET_MODE_EXEC;
    }
    target->info.mode = mode == TARGET_MODE_AUTO ? TARGET_MODE_SNAPSHOT : mode;
    return !options->entry || strcmp(options->entry, "main") == 0 ||
           place_resolve(program, options->function ? "--function" : "--entry", options->entry,
                         target->entry, error);
}

static bool start_keeper(struct target *target, struct error *error)
{
    const struct target_options *options = &target->options;
    struct keeper_setup setup = {
        .scratch = target->input.folder[0] ? target->input.folder : NULL,
        .input = !options->pass_input    ? STDIN_FILENO
                 : target->input.path[0] ? -1
                                         : target->input.fd,
        .show_output = options->show_output,
    };
    if (options->library &&
        !find_helper(target->program.bits == 64 ? "driver64" : "driver32", target->driver, error))
        return false;
    bool is_in_memory = options->library || options->input_in || options->socket.port;
    return keeper_start(&target->keeper, &setup, error) && watching_open(target, error) &&
           heap_link_open(target, error) && (!is_in_memory || input_share(target, error));
}

static bool open_source(struct target *target, struct error *error)
{
    struct source_host *host = &target->host;
    struct source_setup setup = {
        .host = host,
        .keeper = &target->keeper,
        .options = &target->options,
        .launcher = target->launcher,
        .program = target->options.library ? target->driver : target->program.path,
        .bits = target->program.bits,
        .trace_memory = keeper_fd(&target->keeper, CHANNEL_TRACE),
    };
    target->source = target->info.source->open(&setup, error);
    return target->source != NULL;
}

static bool open_sink(struct target *target, struct error *error)
{
    struct source_host *host = &target->host;
    target->info.config = target->source->config;
    return !host->sink.open ||
           host->sink.open(host->sink.context, host->spaces.items[0].image, &target->info.config) ||
           error_set(error, "cannot take the trace: out of memory or of disk space");
}

static bool fall_back_to_exec(struct target *target, const char *reason, struct error *error)
{
    char text[128];
    snprintf(text, sizeof text, "using exec mode, the slowest: the target %s", reason);
    source_notice(&target->host, text);
    processes_end_root(target);
    host_forget_entry(&target->host);
    target->info.mode = TARGET_MODE_EXEC;
    return launch_write(target, false, error);
}

/* A fork keeps only the thread that makes it. */
static bool avoid_losing_threads(struct target *target, struct error *error)
{
    if (target->options.library) {
        processes_end_root(target);
        target->load_late = true;
        if (target->options.mode == TARGET_MODE_SNAPSHOT)
            return error_set(error,
                             "'%s' starts threads as it loads, which a snapshot cannot hold; "
                             "leave out --mode",
                             target->program.path);
        if (target->info.mode == TARGET_MODE_SNAPSHOT)
            target->info.mode = TARGET_MODE_FORK;
        return launch_write(target, false, error) && processes_start_server(target, error);
    }
    if (target->options.mode != TARGET_MODE_AUTO || target->options.entry) {
        source_notice(&target->host, "the target starts threads before its entry, and the runs "
                                     "lack them; if they hang, use --mode exec");
        return true;
    }
    return fall_back_to_exec(target, "starts threads before main", error);
}

static bool start(struct target *target, struct error *error)
{
    struct source_host *host = &target->host;
    const struct target_options *options = &target->options;
    stat(target->program.path, &target->program_status);
    if (!launch_write(target, false, error))
        return false;
    if (target->info.mode == TARGET_MODE_EXEC) {
        modules_choose(host, target->program.path);
        return target->program.dynamic || modules_check(host, error);
    }
    if (!processes_start_server(target, error))
        return error->code == ERROR_ENDED_EARLY && options->mode == TARGET_MODE_AUTO &&
               !options->entry && !options->library && target_preload_list(options) &&
               fall_back_to_exec(target, "ends before main with what is preloaded", error);
    return modules_check(host, error) &&
           (target->entry_threads <= 1 || avoid_losing_threads(target, error));
}

/* All that serves one source. */
static bool set_up(struct target *target, struct error *error)
{
    if (!pick_mode(target, error))
        return false;
    if (target->options.checks_heap && target->info.mode != TARGET_MODE_EXEC)
        target->info.mode = TARGET_MODE_FORK;
    return input_open(target, error) && start_keeper(target, error) && open_source(target, error);
}

static void tear_down(struct target *target)
{
    keeper_close(&target->keeper);
    if (target->source)
        target->source->ops->close(target->source);
    target->source = NULL;
    launch_free(&target->command);
    input_close(&target->input);
    target->input = NO_INPUT_PLACE;
    watching_close(target);
    heap_link_close(target);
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
    target->options.pass_input |= target_takes_input(options);
    if (options->function && !options->library) {
        target->options.entry = options->function;
        target->options.input_in = options->input_in ? options->input_in : "rdi,rsi";
    }
    if (options->checks_heap)
        target->options.modules = target->options.excludes = (struct target_names){0};
    target->input = NO_INPUT_PLACE;
    keeper_init(&target->keeper);
    target->host.options = &target->options;
    target->host.program = &target->program;
    target->host.entry = target->entry;
    target->host.counters = &target->info.counters;
    if (sink)
        target->host.sink = *sink;
    target->info.path = target->program.path;

    bool opened = find_target(target, error) && pick_source(target, error) &&
                  host_open(&target->host, error) && set_up(target, error) &&
                  open_sink(target, error) && start(target, error) &&
                  (!target->heap || !target->root.pid || heap_link_check_start(target, error));
    target->info.bits = target->program.bits;
    if (opened)
        return target;
    target_close(target);
    return NULL;
}

static bool reaches_main(const struct target *target, struct error *error)
{
    struct target_options options = target->options;
    options.source = target->info.source;
    options.mode = TARGET_MODE_FORK;
    options.pass_input = true;
    options.show_output = false;
    if (target_starts_at_socket(&options))
        options.entry = "main";
    struct target *trial = open_unchecked(&options, NULL, error);
    bool opened = trial != NULL;
    target_close(trial);
    return opened;
}

bool target_check_loading(const struct target *target, struct error *error)
{
    return !target->program.dynamic || fork_obstacle(target) || reaches_main(target, error) ||
           error->code != ERROR_NOT_LOADED;
}

struct target *target_open(const struct target_options *options, const struct target_sink *sink,
                           struct error *error)
{
    struct target *target = open_unchecked(options, sink, error);
    /* Exec mode would learn what is loaded only from a run, so a fork server is started to see. */
    if (target && options->mode == TARGET_MODE_EXEC && target->options.modules.count &&
        !fork_obstacle(target) && !reaches_main(target, error)) {
        target_close(target);
        return NULL;
    }
    return target;
}

const struct source_type *target_next_source(const struct target *target)
{
    const struct target_options *options = &target->options;
    const struct source_type *source;
    if (!target->info.from_cpu || (options->source && !options->fall_back))
        return NULL;
    for (size_t i = 0; (source = target_source_at(i)); i++)
        if (!source->from_cpu &&
            source->launcher_for(&target->program, options, &(struct error){0}))
            break;
    return source;
}

bool target_change_source(struct target *target, const struct source_type *source,
                          struct error *error)
{
    processes_end_root(target);
    tear_down(target);
    host_forget_entry(&target->host);
    target->prepared = target->load_late = false;
    target->forks_left = target->spoiled_runs = 0;
    return try_source(target, source, error) && set_up(target, error) && start(target, error);
}

void target_close(struct target *target)
{
    if (!target)
        return;
    tear_down(target);
    ARRAY_FREE(target->signals_sent);
    ARRAY_FREE(target->watched);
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
    return spaces_last_image(&target->host, target->run_pid);
}

struct probe_memory *target_probes(struct target *target)
{
    return runtime_reader_probes(target->source);
}

const char *target_mode_name(enum target_mode mode)
{
    static const char *const names[] = {"auto", "exec", "fork", "snapshot", "loop"};
    return names[mode];
}
