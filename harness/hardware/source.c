/* The hardware source: one Intel PT event and ring for all runs. */
#include "harness/hardware/capture.h"
#include "harness/hardware/cpu.h"
#include "harness/hardware/launching.h"
#include "harness/hardware/locked_memory.h"
#include "harness/hardware/probe.h"
#include "harness/native/native.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMFORTABLE_RING ((size_t)4 << 20)

static void clear_filters(struct capture *capture)
{
    if (capture->filters.count && filters_apply(&(struct filters){0}, capture->events.trace))
        capture->filters.count = 0;
}

static void spawned(struct source *source, pid_t root)
{
    struct capture *capture = (struct capture *)source;
    events_forget_root(&capture->events);
    clear_filters(capture); /* the new root has other addresses */
    capture->root = capture->stream.pid = capture->stream.tid = root;
    capture->split_from = UINT64_MAX;
    family_reset(&capture->family, root, false);
    capture->elision = (struct elision){0};
    capture->root_started = capture->needs_psb = capture->out_of_touch = false;
}

static bool plan_filters(struct capture *capture, const struct target_mapping *chosen, size_t count,
                         enum filter_reach reach, struct filters *plan)
{
    *plan =
        filters_plan(capture->new_code.items, capture->new_code.count, capture->pmu.filters, reach);
    for (size_t i = 0; i < count; i++)
        if (!filters_hold(plan, chosen[i].address, chosen[i].address + chosen[i].size))
            return false;
    return plan->count > 0;
}

/* Where the kernel refuses them, all is traced, with the same result. Filters by file cannot stay
 * open, so they bet one repeated run that no chosen code is loaded later. */
static void filter(struct source *source, const struct target_mapping *chosen, size_t count,
                   bool complete)
{
    struct capture *capture = (struct capture *)source;
    int event = capture->events.trace;
    struct filters plan;
    if (!plan_filters(capture, chosen, count, complete ? FILTER_CLOSED : FILTER_OPEN, &plan))
        return;
    if (filters_apply(&plan, event) || ((complete || !capture->single_run) &&
                                        plan_filters(capture, chosen, count, FILTER_TIGHT, &plan) &&
                                        filters_apply_by_file(&plan, event, capture->keeper)))
        capture->filters = plan;
}

static bool start(struct source *source, enum source_start how, pid_t group, struct error *error)
{
    struct capture *capture = (struct capture *)source;
    capture->new_code.count = 0;
    capture->overflowed = source->needs_new_root = false;
    capture->start_up = how == SOURCE_SERVE;
    if (!capture_is_translated(capture))
        brake_start(&capture->brake, group, capture->start_up || !group);
    return how != SOURCE_RESUME || events_switch(&capture->events, true) ||
           error_set(error, "cannot start Intel PT: %s", strerror(errno));
}

static void drain(struct source *source, bool all)
{
    struct capture *capture = (struct capture *)source;
    if (capture_is_translated(capture)) /* the root's execve has turned it on */
        events_switch(&capture->events, false);
    if (capture->runtime)
        capture->runtime->ops->drain(capture->runtime, all);
    if (all)
        events_flush(&capture->events);
    capture_read(capture);
    if (all)
        capture->new_code.count = 0;
    /* The kernel turns the event off some time after the ring fills, so once is not enough. */
    if (capture->overflowed)
        events_switch(&capture->events, true);
}

static void stop(struct source *source)
{
    struct capture *capture = (struct capture *)source;
    brake_stop(&capture->brake);
    events_switch(&capture->events, false);
    capture_read(capture);
    if (events_missed_time(&capture->events))
        capture_lose(capture, "the target changed its CPU affinity, and the hardware source traces "
                              "one CPU only; use another --source");
    if (capture_is_translated(capture))
        capture->runtime->ops->stop(capture->runtime);
    if (capture->start_up && (capture->out_of_touch || capture->runtime))
        capture_regain_touch(capture);
    else if (capture->out_of_touch && !source->needs_new_root)
        capture_lose(capture, NULL);
}

static void reaped(struct source *source, pid_t survivor)
{
    struct capture *capture = (struct capture *)source;
    /* The fork server's packets go on from those before. */
    if (survivor)
        return;
    if (capture->runtime)
        capture->runtime->ops->reaped(capture->runtime, 0);
    source_end(capture->host);
}

static void close_source(struct source *source)
{
    struct capture *capture = (struct capture *)source;
    events_close(&capture->events);
    if (capture->runtime)
        capture->runtime->ops->close(capture->runtime);
    if (capture->cpu_claim >= 0)
        close(capture->cpu_claim);
    ARRAY_FREE(capture->family.members);
    ARRAY_FREE(capture->new_code);
    ARRAY_FREE(capture->backlog.words);
    free(capture);
}

/* The kernel takes all events from a process that gains rights. */
static bool check_traceable(const char *program, struct error *error)
{
    struct stat status;
    if (stat(program, &status) != 0 || !((status.st_mode & S_ISUID && status.st_uid != geteuid()) ||
                                         (status.st_mode & S_ISGID && status.st_gid != getegid())))
        return true;
    return error_set(error,
                     "'%s' is setuid or setgid, so the kernel lets nobody trace it; use a copy "
                     "made with cp",
                     program);
}

static struct source *open_source(const struct source_setup *setup, struct error *error)
{
    static const struct source_ops ops = {.spawned = spawned,
                                          .filter = filter,
                                          .start = start,
                                          .drain = drain,
                                          .stop = stop,
                                          .reaped = reaped,
                                          .close = close_source};
    struct pmu pmu;
    if (!pmu_find(&pmu, error) || !check_traceable(setup->program, error))
        return NULL;
    struct capture *capture = malloc(sizeof *capture);
    if (!capture) {
        error_no_memory(error);
        return NULL;
    }
    *capture = (struct capture){
        .source = {.ops = &ops, .config = {.errata = pmu.errata, .no_return_compression = 1}},
        .host = setup->host,
        .keeper = setup->keeper,
        .single_run = setup->options->single_run,
        .pmu = pmu,
        .brake = brake_new(&capture->events),
    };
    int cpu = cpu_claim(&capture->cpu_claim);
    pid_t keeper = setup->keeper->pid;
    int pin_failure = cpu_pin(keeper, cpu) ? 0 : errno;
    if (events_open(&capture->events, &pmu, keeper, cpu, locked_memory_share(setup->options->jobs),
                    error) &&
        (!pin_failure ||
         error_set(error, "cannot pin the target to CPU %d: %s", cpu, strerror(pin_failure))) &&
        (setup->launcher != &in_place_launcher ||
         (capture->runtime = runtime_reader_open(setup, error)))) {
        capture->source.fd = capture->events.trace;
        return &capture->source;
    }
    close_source(&capture->source);
    return NULL;
}

static const struct launcher *launcher_for(const struct program *program,
                                           const struct target_options *options, struct error *why)
{
    return hardware_probe(RING_SMALLEST, &(struct hardware_limits){0}, why)
               ? hardware_launcher(program, options, why)
               : NULL;
}

static void describe(const struct target_options *options, struct source_facts *facts)
{
    static const char *const supports[] = {
        [FILTERS_REFUSED] = " (the kernel refuses the CPU's)",
        [FILTERS_BY_FILE] = " (before Linux 5.18, not for a target that calls dlopen)",
        [FILTERS_BY_ADDRESS] = ""};
    struct hardware_limits limits = {0};
    struct error why;
    hardware_probe(locked_memory_share(options->jobs), &limits, &why);
    facts->subject = "Intel PT";
    facts->limited = limits.ring_size < COMFORTABLE_RING;
    snprintf(facts->text, sizeof facts->text, "%u address filters%s, and a ring of %zu KiB%s",
             limits.filter_support == FILTERS_REFUSED ? 0 : limits.filters,
             limits.filters ? supports[limits.filter_support] : "", limits.ring_size >> 10,
             facts->limited ? ", which slows long runs; " RING_REMEDY : "");
}

const struct source_type hardware_source = {.name = "hardware",
                                            .from_cpu = true,
                                            .launcher_for = launcher_for,
                                            .open = open_source,
                                            .describe = describe};
