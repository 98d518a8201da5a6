/* One run: readying its process, waiting for its end, and what follows from how it ended. */
#include "harness/common/lasting_calls.h"
#include "harness/state.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#define FILE_CHECK_INTERVAL (NS_PER_SECOND / 4)
#define SHORT_TIME_AFTER_CRASH (20 * NS_PER_MS)
#define TIME_AFTER_CRASH NS_PER_SECOND
#define PAGE 4096
#define RUNS_BETWEEN_WEIGHINGS 32
#define MOST_GROWTH (UINT64_C(128) << 20)

/* A fuzzer runs each find some eight times in a row, and stays with similar inputs for a while. */
#define SPOILED_RUNS_BEFORE_FORK 12
#define FORKS_BEFORE_SNAPSHOT_AGAIN 500

static const char *const lasting_texts[LASTING_COUNT] = {
    [LASTING_THREAD] = "left a thread running",
    [LASTING_CHILD] = "left a child process",
    [LASTING_MAPPING] = "unmapped or protected memory that it had at its entry",
    [LASTING_DESCRIPTOR] = "closed descriptors that are not its own",
    [LASTING_SETTING] = "changed a setting of its process for good",
    [LASTING_EXIT] = "ended by execve or by a system call of its own",
    [LASTING_DETACHED] = "went on untranslated",
    [LASTING_NO_SNAPSHOT] =
        "holds too much memory, too many descriptors or a protection key at its entry",
};

static const char *call_name(int number)
{
    switch (number) {
#define NAME_CALL(name)                                                                            \
    case SYS_##name:                                                                               \
        return " (system call " #name ")";
        ALWAYS_LASTING_CALLS(NAME_CALL)
        SOMETIMES_LASTING_CALLS(NAME_CALL)
    default:
        return "";
    }
}

static bool is_long_lived(const struct target *target)
{
    return target->info.mode == TARGET_MODE_SNAPSHOT || target->info.mode == TARGET_MODE_LOOP;
}

static const struct target_process *running_process(const struct target *target)
{
    return target->info.mode == TARGET_MODE_EXEC ? &target->root : &target->worker;
}

static bool run_is_over(const struct target *target)
{
    return target->run_done || target->worker.exited || target->root.exited;
}

static bool is_over_or_crashed(const struct target *target)
{
    return run_is_over(target) || target->crash.kind;
}

static bool process_is_gone(const struct target *target)
{
    return target->worker.exited || target->root.exited;
}

static void fall_back_to_fork(struct target *target, const char *reason)
{
    char text[192];
    snprintf(text, sizeof text, "using fork mode, which is slower than snapshots: the target %s",
             reason);
    source_notice(&target->host, text);
    target->info.mode = TARGET_MODE_FORK;
}

static void weigh_snapshot(struct target *target)
{
    unsigned largest = target->launcher->largest_snapshot_mib;
    if (target->info.mode != TARGET_MODE_SNAPSHOT)
        return;
    if (target->lasting == LASTING_NO_SNAPSHOT ||
        (target->options.mode == TARGET_MODE_AUTO && target->snapshot_mib > largest)) {
        fall_back_to_fork(target, lasting_texts[LASTING_NO_SNAPSHOT]);
        processes_end_worker(target);
    }
}

static bool ensure_process(struct target *target, struct error *error)
{
    if (target->info.mode == TARGET_MODE_EXEC) {
        if (target->root.pid)
            return true;
        target->info.counters.workers++;
        return processes_spawn_root(target, error);
    }
    while (!target->worker.pid) {
        if (!processes_start_worker(target, error))
            return false;
        weigh_snapshot(target);
    }
    return true;
}

static void count_lasting_change(struct target *target)
{
    if (target->info.mode != TARGET_MODE_SNAPSHOT)
        return;
    if (target->run_done)
        target->spoiled_runs -= target->spoiled_runs > 0;
    else if (!target->lasting && target->worker.exited && WIFEXITED(target->worker.status))
        target->lasting = LASTING_EXIT;
    if (!target->lasting)
        return;
    char text[192];
    snprintf(text, sizeof text,
             "the target %s%s, which a snapshot cannot undo; such a run costs a new worker",
             lasting_texts[target->lasting], call_name(target->lasting_call));
    source_notice(&target->host, text);
    if (++target->spoiled_runs >= SPOILED_RUNS_BEFORE_FORK &&
        target->options.mode == TARGET_MODE_AUTO) {
        fall_back_to_fork(target, lasting_texts[target->lasting]);
        target->forks_left = FORKS_BEFORE_SNAPSHOT_AGAIN;
        target->spoiled_runs = 0;
    }
}

static bool release(struct target *target, struct error *error)
{
    struct source_host *host = &target->host;
    host->lost = target->run_done = target->run_forked = false;
    target->lasting = LASTING_NONE;
    target->lasting_call = NO_SYSCALL;
    target->crash = (struct target_crash){0};
    target->awaits_fault = false;
    target->signals_sent.count = 0;
    errors_clear(target);
    target->watch->exchange.is_offered = false;
    if (target->heap)
        heap_link_begin_run(target);
    if (host->sink.begin)
        host->sink.begin(host->sink.context);
    spaces_free_ended(host);
    target->run_pid = running_process(target)->pid;
    if (target->info.mode == TARGET_MODE_EXEC)
        return processes_release_root(target, error);
    target->tracing =
        target->source->ops->start(target->source, SOURCE_RESUME, target->worker.pid, error);
    if (target->tracing)
        keeper_write_byte(&target->keeper, CHANNEL_GO, 0);
    return target->tracing;
}

static bool failed_to_start(const struct target *target)
{
    return target->start_errno || (target->root.exited && target->root.status != SIGKILL &&
                                   !processes_began_program(target));
}

static void finish(struct target *target, struct target_result *result)
{
    const struct target_process *process = running_process(target);
    bool long_lived = is_long_lived(target);
    bool exited = process->exited;
    result->status = target->run_done ? target->run_status : exited ? process->status : SIGKILL;
    count_lasting_change(target);

    if (target->info.mode == TARGET_MODE_EXEC) {
        processes_end_root(target);
    } else if (target->run_done && !process_is_gone(target)) {
        if (target->run_forked)
            processes_sweep(target, target->worker.pid);
        processes_stop_tracing(target);
    } else {
        /* The run was cut short by the death of the fork server, and says nothing of the input. */
        result->lost = !target->run_done && !exited && !result->timed_out;
        target->info.counters.restarts += long_lived && !target->root.exited;
        processes_end_worker(target);
    }
    result->lost |= target->host.lost;
    if (target->source->needs_new_root && target->root.pid) {
        target->info.counters.restarts++;
        processes_end_root(target);
    }
}

/* The parent of a child that has crashed may wait for it for ever. It is left some time, so that
 * its trace ends in one way if it can. */
static uint64_t time_after_crash(const struct target_options *options, uint64_t elapsed)
{
    if (options->end_after_crash)
        return SHORT_TIME_AFTER_CRASH + elapsed;
    return options->timeout_ms ? TIME_AFTER_CRASH + elapsed : NO_LIMIT;
}

static void wait_for_end(struct target *target, struct target_result *result)
{
    const struct target_options *options = &target->options;
    uint64_t start = target->waited_ns;
    uint64_t limit = options->timeout_ms ? options->timeout_ms * NS_PER_MS : NO_LIMIT;
    if (processes_wait(target, is_over_or_crashed, limit) && !run_is_over(target))
        processes_wait(target, run_is_over, time_after_crash(options, target->waited_ns - start));
    result->timed_out = !run_is_over(target);
    result->duration_ns = target->waited_ns - start;
}

static bool check_files_at_times(struct target *target, const struct target_result *result,
                                 struct error *error)
{
    uint64_t now = monotonic_ns();
    if (now < target->next_file_check_ns && !result->crash.kind && !result->timed_out)
        return true;
    target->next_file_check_ns = now + FILE_CHECK_INTERVAL;
    return files_check(target, false, error);
}

static bool run(struct target *target, const struct target_input *input,
                struct target_result *result, struct error *error)
{
    if (!ensure_process(target, error) || !input_put(target, input, error))
        return false;
    *result = (struct target_result){.pid = running_process(target)->pid,
                                     .fresh = target->worker_runs++ == 0};
    if (!release(target, error))
        return false;
    wait_for_end(target, result);
    if (target->info.mode == TARGET_MODE_EXEC && failed_to_start(target))
        return processes_explain_failure(target, error);
    finish(target, result);
    crashes_judge(target, result);
    if (target->heap && !heap_link_judge(target, result, error))
        return false;

    if (target->keeper_dead)
        return error_set(error, "the process that keeps the target, ptedge-keeper, was killed");
    if (target->host.sink_failed) {
        target->host.sink_failed = false;
        return error_set(error, "cannot keep the trace: out of memory or of disk space");
    }
    return check_files_at_times(target, result, error);
}

static uint64_t resident_bytes(pid_t pid)
{
    char path[32], text[64] = "", *resident;
    snprintf(path, sizeof path, "/proc/%d/statm", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    resident = fgets(text, sizeof text, file) ? strchr(text, ' ') : NULL;
    fclose(file);
    return resident ? strtoull(resident, NULL, 10) * PAGE : 0;
}

/* A function in a loop may leak, and QEMU does for each thread and each library that is unloaded.
 */
static bool worker_has_swollen(struct target *target)
{
    if (target->worker_runs == 0 || target->worker_runs % RUNS_BETWEEN_WEIGHINGS != 0)
        return false;
    uint64_t size = resident_bytes(target->worker.pid);
    if (target->worker_runs == RUNS_BETWEEN_WEIGHINGS)
        target->worker_size = size;
    return size > target->worker_size + MOST_GROWTH;
}

/* A limit that the worker was born with counts the CPU time of all its runs together. */
static bool worker_nears_cpu_limit(struct target *target)
{
    struct rlimit limit;
    struct timespec used;
    clockid_t clock;
    if (target->worker_runs == 1)
        target->cpu_limit = prlimit(target->worker.pid, RLIMIT_CPU, NULL, &limit) == 0 &&
                                    limit.rlim_cur < UINT32_MAX
                                ? limit.rlim_cur
                                : 0;
    return target->worker_runs && target->cpu_limit &&
           clock_getcpuclockid(target->worker.pid, &clock) == 0 &&
           clock_gettime(clock, &used) == 0 &&
           (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec >
               target->cpu_limit * (NS_PER_SECOND / 10);
}

/* A worker may also have been killed since the last run. */
static void replace_unfit_worker(struct target *target)
{
    if (target->info.mode == TARGET_MODE_EXEC ||
        !(processes_wait(target, process_is_gone, 0) || target->worker.is_worn ||
          worker_has_swollen(target) || worker_nears_cpu_limit(target)))
        return;
    target->info.counters.restarts += !target->root.exited;
    processes_end_worker(target);
}

pid_t target_prepare(struct target *target, struct error *error)
{
    if (!target->prepared)
        replace_unfit_worker(target);
    target->prepared = ensure_process(target, error);
    return target->prepared ? running_process(target)->pid : -1;
}

bool target_is_cold(const struct target *target)
{
    return is_long_lived(target) && target->worker_runs == 0;
}

bool target_run(struct target *target, const struct target_input *input,
                struct target_result *result, struct error *error)
{
    if (!target->prepared)
        replace_unfit_worker(target);
    target->prepared = false;
    if (!run(target, input, result, error))
        return false;
    struct target_counters *counters = &target->info.counters;
    if (target->info.mode == TARGET_MODE_EXEC && counters->runs == 0 &&
        result->status == LOADER_FAILED && !target_check_loading(target, error))
        return false;
    if (target->forks_left && --target->forks_left == 0)
        target->info.mode = TARGET_MODE_SNAPSHOT;
    counters->runs++;
    counters->timeouts += result->timed_out;
    counters->lost_runs += result->lost;
    return true;
}

void target_retire_worker(struct target *target)
{
    target->prepared = false;
    if (target->info.mode == TARGET_MODE_EXEC) {
        processes_end_root(target);
    } else if (target->worker.pid) {
        target->info.counters.restarts += is_long_lived(target);
        processes_end_worker(target);
    }
}
