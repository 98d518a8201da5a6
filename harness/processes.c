/* Starts, follows and ends the root and the worker. */
#include "harness/state.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define DRAIN_INTERVAL_MS 50
/* A turn of waiting that took longer than this was held up, as when we are stopped. */
#define LONGEST_TURN (4 * DRAIN_INTERVAL_MS * NS_PER_MS)
#define START_LIMIT_SECONDS 300
#define SLOW_START_SECONDS 3
#define DEATH_LIMIT (5 * NS_PER_SECOND)

static void note_exit(struct target_process *process, int status)
{
    process->exited = true;
    process->status = status;
}

static void handle_event(void *context, const struct event *event)
{
    struct target *target = context;
    struct target_process *root = &target->root, *worker = &target->worker;
    switch (event->type) {
    case EVENT_EXEC_FAILED:
    case EVENT_FORK_FAILED:
        target->start_errno = event->value;
        break;
    case EVENT_ROOT_EXITED:
        if (event->pid == root->pid)
            note_exit(root, event->value);
        break;
    case EVENT_AT_ENTRY:
        root->ready |= event->pid == root->pid;
        target->entry_threads = (unsigned)event->value;
        break;
    case EVENT_WORKER_READY:
        if (!worker->pid && event->pid > 1)
            *worker = (struct target_process){.pid = event->pid, .ready = true};
        target->snapshot_mib = (unsigned)event->value;
        break;
    case EVENT_WORKER_EXITED:
        if (event->pid == worker->pid || !worker->pid)
            note_exit(worker, event->value);
        break;
    case EVENT_RUN_DONE:
        target->run_done = true;
        target->run_status = event->value;
        break;
    case EVENT_FORKED:
        target->run_forked = true;
        break;
    case EVENT_CANNOT_UNDO:
        if (event->value > 0 && event->value < LASTING_COUNT)
            target->lasting = (enum lasting_change)event->value;
        target->lasting_call = event->call;
        break;
    case EVENT_WORKER_WORN:
        worker->is_worn = true;
        break;
    case EVENT_ALL_WAIT:
        target->idle_checks = 1;
        break;
    case EVENT_CRASHED:
    case EVENT_FAULT_WORD:
    case EVENT_SIGNAL_SENT:
        crashes_note(target, event);
        break;
    case EVENT_UNLOADING:
    case EVENT_TRACE_READY:
        if (target->tracing)
            target->source->ops->drain(target->source, event->type == EVENT_UNLOADING);
        if (event->type == EVENT_UNLOADING)
            keeper_write_byte(&target->keeper, CHANNEL_GO, 0);
        break;
    default:
        break;
    }
}

static void poll_once(struct target *target, int milliseconds)
{
    struct pollfd fds[] = {
        {.fd = keeper_fd(&target->keeper, CHANNEL_EVENTS), .events = POLLIN},
        {.fd = target->keeper_dead ? -1 : keeper_fd(&target->keeper, CHANNEL_KEEPER)},
        {.fd = target->tracing ? target->source->fd : -1, .events = POLLIN},
    };
    if (target->idle_checks)
        milliseconds = idleness_check(target, milliseconds);
    int ready = poll(fds, sizeof fds / sizeof *fds, milliseconds);
    /* A thread that is killed cannot say so. */
    if (ready == 0 && milliseconds && target->options.socket.port && !target->idle_checks)
        target->idle_checks = 1;
    if (target->tracing && (ready == 0 || fds[2].revents))
        target->source->ops->drain(target->source, false);
    if (fds[0].revents)
        keeper_read_events(&target->keeper, handle_event, target);
    errors_trim(target);
    if (fds[1].revents) {
        target->keeper_dead = true;
        note_exit(&target->root, SIGKILL);
    }
}

bool processes_wait(struct target *target, bool (*done)(const struct target *target),
                    uint64_t limit_ns)
{
    uint64_t before = monotonic_ns();
    while (!done(target)) {
        uint64_t left_ms = limit_ns ? (limit_ns - 1) / NS_PER_MS + 1 : 0;
        poll_once(target, (int)MIN(left_ms, DRAIN_INTERVAL_MS));
        if (limit_ns == 0)
            return done(target);
        uint64_t now = monotonic_ns(), turn = MIN(now - before, LONGEST_TURN);
        target->waited_ns += turn;
        limit_ns -= MIN(turn, limit_ns);
        before = now;
    }
    return true;
}

static bool root_has_exited(const struct target *target)
{
    return target->root.exited;
}

static bool root_has_started(const struct target *target)
{
    return target->root.exited || target->root.ready;
}

static bool worker_has_exited(const struct target *target)
{
    return target->root.exited || target->worker.exited;
}

static bool worker_has_started(const struct target *target)
{
    return worker_has_exited(target) || target->worker.ready || target->start_errno;
}

void processes_stop_tracing(struct target *target)
{
    if (target->tracing)
        target->source->ops->stop(target->source);
    target->tracing = false;
}

/* Nobody is left to wait for an answer. */
static void handle_last_event(void *target, const struct event *event)
{
    if (event->type != EVENT_UNLOADING)
        handle_event(target, event);
}

/* The hardware traces the keeper too, and the orphans until they are dead. */
static void sweep_while_draining(struct target *target)
{
    struct pollfd fds[] = {{.fd = keeper_fd(&target->keeper, CHANNEL_KEEPER), .events = POLLIN},
                           {.fd = target->tracing ? target->source->fd : -1, .events = POLLIN}};
    if (!keeper_request(&target->keeper, (struct keeper_request){.command = KEEPER_SWEEP}))
        return;
    while (fds[1].fd >= 0 && poll(fds, 2, -1) > 0 && !fds[0].revents)
        target->source->ops->drain(target->source, false);
    keeper_answer(&target->keeper);
}

void processes_sweep(struct target *target, pid_t worker)
{
    sweep_while_draining(target);
    /* Or the next run would get the blame for an orphan's crash. */
    while (keeper_read_events(&target->keeper, handle_last_event, target))
        continue;
    processes_stop_tracing(target);
    if (target->source->ops->reaped)
        target->source->ops->reaped(target->source, target->root.pid);
    spaces_end_others(&target->host, worker);
}

static void forget_worker(struct target *target)
{
    processes_sweep(target, 0);
    keeper_empty(&target->keeper, CHANNEL_GO);
    target->worker = (struct target_process){0};
    target->worker_runs = 0;
}

void processes_end_root(struct target *target)
{
    if (!target->root.pid)
        return;
    if (!target->root.exited) {
        kill(target->root.pid, SIGKILL);
        processes_wait(target, root_has_exited, DEATH_LIMIT);
    }
    target->root.pid = 0;
    forget_worker(target);
    keeper_empty(&target->keeper, CHANNEL_SERVER);
    keeper_empty(&target->keeper, CHANNEL_EVENTS);
    target->keeper.unread_size = 0;
    target->root = (struct target_process){0};
}

void processes_end_worker(struct target *target)
{
    if (target->worker.pid && !worker_has_exited(target)) {
        kill(target->worker.pid, SIGKILL);
        processes_wait(target, worker_has_exited, DEATH_LIMIT);
    }
    if (target->root.exited || (target->worker.pid && !target->worker.exited)) {
        target->info.counters.restarts++;
        processes_end_root(target);
    } else if (target->worker.exited) {
        forget_worker(target);
    }
}

bool processes_spawn_root(struct target *target, struct error *error)
{
    if (!files_check(target, true, error))
        return false;
    if (target->info.mode != TARGET_MODE_EXEC && !input_put_start(target, error))
        return false;
    watching_reset(target);
    int pid = keeper_ask(&target->keeper, KEEPER_SPAWN);
    if (pid == -EPIPE)
        return error_set(error, "the process that keeps the target, ptedge-keeper, was killed");
    if (pid <= 0)
        return error_set(error, "cannot start a process: %s", strerror(-pid));
    target->root = (struct target_process){.pid = pid};
    target->host.spaces.items[0].pid = pid;
    target->start_errno = 0;
    if (target->source->ops->spawned)
        target->source->ops->spawned(target->source, pid);
    return true;
}

bool processes_release_root(struct target *target, struct error *error)
{
    enum source_start how = target->info.mode == TARGET_MODE_EXEC ? SOURCE_EXEC : SOURCE_SERVE;
    target->tracing = target->source->ops->start(target->source, how, target->root.pid, error);
    if (target->tracing)
        keeper_ask(&target->keeper, KEEPER_RELEASE);
    return target->tracing;
}

static void describe_status(int status, char *text, size_t size)
{
    if (WIFSIGNALED(status))
        snprintf(text, size, "died of signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(text, size, "exited with status %d", WEXITSTATUS(status));
}

/* The end of what the root wrote to standard error, as one line of plain text after ": ". */
static void read_last_words(const struct target *target, char *text, size_t size)
{
    int fd = keeper_fd(&target->keeper, CHANNEL_ERRORS);
    off_t room = (off_t)size - 3, written = lseek(fd, 0, SEEK_END);
    ssize_t length = pread(fd, text + 2, (size_t)room, written > room ? written - room : 0);
    for (ssize_t i = 0; i < length; i++)
        if ((unsigned char)text[2 + i] < ' ' || text[2 + i] == 0x7f)
            text[2 + i] = ' ';
    while (length > 0 && text[1 + length] == ' ')
        length--;
    text[0] = ':';
    text[1] = ' ';
    text[length > 0 ? 2 + length : 0] = '\0';
}

bool processes_began_program(const struct target *target)
{
    return !target->source->ops->has_started || target->source->ops->has_started(target->source);
}

bool processes_explain_failure(struct target *target, struct error *error)
{
    const char *path = target->program.path;
    const char *loader = target->program.loader;
    if (loader[0] && access(loader, F_OK) != 0 &&
        !variable_value(&target->command.variables, "QEMU_LD_PREFIX"))
        return error_set(error, "'%s' needs the loader %s, which is missing%s", path, loader,
                         target->program.bits == 32 ? "; install libc6-i386" : "");
    if (target->start_errno)
        return error_set(error, "cannot run '%s': %s", target->command.file,
                         strerror(target->start_errno));

    char how[64], words[512], entry[PLACE_SIZE], advice[ADVICE_SIZE];
    whereabouts_advice(target, advice);
    enum error_code code =
        target->root.status == LOADER_FAILED ? ERROR_NOT_LOADED : ERROR_ENDED_EARLY;
    describe_status(target->root.status, how, sizeof how);
    processes_end_root(target);
    errors_clear(target);
    if (launch_write(target, true, error) && processes_spawn_root(target, error) &&
        processes_release_root(target, error))
        processes_wait(target, root_has_started, START_LIMIT_SECONDS * NS_PER_SECOND);
    processes_end_root(target);
    launch_write(target, false, error);
    read_last_words(target, words, sizeof words);

    if (target->launcher->explain && !processes_began_program(target)) {
        target->launcher->explain(&target->command, how, words, error);
        return false;
    }
    if (target->options.library)
        return error_set(error, "cannot load '%s'%s%s", path, words[0] ? words : ": it ",
                         words[0] ? "" : how);
    if (target->entry[0] && target->entry[0] != '@' && !target->host.entry_found && !words[0])
        snprintf(words, sizeof words,
                 strchr(target->entry, ':')
                     ? ": it loads no such module, or that has no code at '%.200s'"
                     : ": neither it nor its libraries have a symbol '%.200s'; for a stripped "
                       "program, give --entry an address",
                 target->entry);
    return error_set_code(error, code, "'%s' %s before it reached %s%s%s", path, how,
                          whereabouts_of_entry(target, entry), words, advice);
}

static void set_filters(struct target *target)
{
    const struct source_host *host = &target->host;
    if (!target->source->ops->filter)
        return;
    struct target_mapping *chosen = calloc((size_t)host->at_entry.count + 1, sizeof *chosen);
    if (!chosen)
        return;
    size_t count = 0;
    for (uint32_t i = 0; i < host->at_entry.count; i++)
        if (host->at_entry.items[i].traced)
            chosen[count++] = host->at_entry.items[i];
    target->source->ops->filter(target->source, chosen, count,
                                modules_complete(host) && !target->load_late);
    free(chosen);
}

bool processes_start_server(struct target *target, struct error *error)
{
    host_forget_entry(&target->host);
    if (!processes_spawn_root(target, error) || !processes_release_root(target, error))
        return false;
    target->host.starting = true;
    if (!processes_wait(target, root_has_started, SLOW_START_SECONDS * NS_PER_SECOND))
        whereabouts_tell(target, SLOW_START_SECONDS);
    bool started = processes_wait(target, root_has_started, START_LIMIT_SECONDS * NS_PER_SECOND);
    processes_stop_tracing(target);
    target->host.starting = false;

    if (!started) {
        processes_end_root(target);
        return error_set(error, "'%s' has not reached its entry after %d seconds",
                         target->program.path, START_LIMIT_SECONDS);
    }
    if (!target->root.ready)
        return processes_explain_failure(target, error);
    files_watch(target);
    watching_check_exits(target);
    set_filters(target);
    return true;
}

static enum worker_kind kind_for(enum target_mode mode)
{
    if (mode == TARGET_MODE_SNAPSHOT)
        return WORKER_SNAPSHOT;
    return mode == TARGET_MODE_LOOP ? WORKER_LOOP : WORKER_ONCE;
}

/* A library that is loaded late runs, and maps its code, before the worker is ready. */
static bool fork_worker(struct target *target, struct error *error)
{
    target->start_errno = 0;
    target->lasting = LASTING_NONE;
    if (target->load_late)
        target->tracing = target->source->ops->start(target->source, SOURCE_RESUME, 0, error);
    keeper_write_byte(&target->keeper, CHANNEL_SERVER, (uint8_t)kind_for(target->info.mode));
    processes_wait(target, worker_has_started, START_LIMIT_SECONDS * NS_PER_SECOND);
    processes_stop_tracing(target);
    if (target->worker.ready)
        source_fork(&target->host, target->root.pid, target->worker.pid);
    return target->worker.ready && !worker_has_exited(target);
}

bool processes_start_worker(struct target *target, struct error *error)
{
    char how[64] = "";
    for (int attempt = 0; attempt < 3; attempt++) {
        if (!target->root.pid && !processes_start_server(target, error))
            return false;
        if (fork_worker(target, error)) {
            target->info.counters.workers++;
            return true;
        }
        if (target->start_errno)
            return error_set(error, "cannot fork the target: %s", strerror(target->start_errno));
        describe_status(target->worker.exited ? target->worker.status : target->root.status, how,
                        sizeof how);
        target->info.counters.restarts++;
        processes_end_root(target);
    }
    return error_set(error, "each fork of '%s' %s before it could run; try --mode exec",
                     target->program.path, how);
}
