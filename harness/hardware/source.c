/* The hardware source: one Intel PT event and ring for all runs. */
#include "harness/hardware/capture.h"
#include "harness/hardware/cpu.h"
#include "harness/hardware/probe.h"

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
    capture->family.members.count = 0;
    capture->elision = (struct elision){0};
    capture->root_started = capture->needs_psb = capture->out_of_touch = false;
}

/* Where the kernel refuses them, all is traced, with the same result. */
static void filter(struct source *source, const struct target_mapping *chosen, size_t count,
                   bool complete)
{
    struct capture *capture = (struct capture *)source;
    struct filters plan = filters_plan(capture->new_code.items, capture->new_code.count,
                                       capture->pmu.filters, complete);
    for (size_t i = 0; i < count; i++)
        if (!filters_hold(&plan, chosen[i].address, chosen[i].address + chosen[i].size))
            return;
    if (plan.count && filters_apply(&plan, capture->events.trace))
        capture->filters = plan;
}

static bool start(struct source *source, enum source_start how, struct error *error)
{
    struct capture *capture = (struct capture *)source;
    capture->new_code.count = 0;
    capture->overflowed = source->needs_new_root = false;
    /* Start-up is not counted, so a loss in it matters only if it lasts. */
    capture->starts_lost = capture->needs_psb || capture->out_of_touch;
    return how == SOURCE_EXEC || events_switch(&capture->events, true) ||
           error_set(error, "cannot start Intel PT: %s", strerror(errno));
}

static void drain(struct source *source, bool all)
{
    struct capture *capture = (struct capture *)source;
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
    events_switch(&capture->events, false);
    capture_read(capture);
    if (events_missed_time(&capture->events))
        capture_lose(capture, "the target changed its CPU affinity, and the hardware source traces "
                              "one CPU only; use --source emulated");
    if (capture->starts_lost)
        capture_lose(capture, NULL);
}

static void reaped(struct source *source, pid_t survivor)
{
    /* A new root's trace starts with a PSB. A new worker's need not. */
    if (!survivor)
        source_end(((struct capture *)source)->host);
}

static void close_source(struct source *source)
{
    struct capture *capture = (struct capture *)source;
    events_close(&capture->events);
    if (capture->cpu_claim >= 0)
        close(capture->cpu_claim);
    ARRAY_FREE(capture->family.members);
    ARRAY_FREE(capture->new_code);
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
        .pmu = pmu,
        .keeper = setup->keeper,
    };
    int cpu = cpu_claim(&capture->cpu_claim);
    int pin_failure = cpu_pin(setup->keeper, cpu) ? 0 : errno;
    if (events_open(&capture->events, &pmu, setup->keeper, cpu, RING_LARGEST, error) &&
        (!pin_failure ||
         error_set(error, "cannot pin the target to CPU %d: %s", cpu, strerror(pin_failure)))) {
        capture->source.fd = capture->events.trace;
        return &capture->source;
    }
    close_source(&capture->source);
    return NULL;
}

static const struct launcher *launcher_for(const struct program *program,
                                           const struct target_options *options, struct error *why)
{
    (void)program, (void)options;
    return hardware_probe(RING_SMALLEST, &(struct hardware_limits){0}, why) ? &preload_launcher
                                                                            : NULL;
}

static void describe(const struct target_options *options, struct source_facts *facts)
{
    struct hardware_limits limits = {0};
    struct error why;
    (void)options;
    hardware_probe(RING_LARGEST, &limits, &why);
    facts->subject = "Intel PT";
    facts->limited = limits.ring_size < COMFORTABLE_RING;
    snprintf(facts->text, sizeof facts->text, "%u address filters, and a ring of %zu KiB%s",
             limits.filters, limits.ring_size >> 10,
             facts->limited ? ", which long runs may fill; " RING_REMEDY : "");
}

const struct source_type hardware_source = {.name = "hardware",
                                            .from_cpu = true,
                                            .launcher_for = launcher_for,
                                            .open = open_source,
                                            .describe = describe};
