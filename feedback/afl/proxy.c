#include "feedback/afl/proxy.h"

#include "base/clock.h"
#include "base/text.h"
#include "feedback/afl/mutator_link.h"
#include "feedback/afl/protocol.h"
#include "feedback/afl/statistics.h"
#include "feedback/afl/tool.h"
#include "feedback/afl/watchdog.h"
#include "feedback/input.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAP_VARIABLE "__AFL_SHM_ID"
#define INPUT_VARIABLE "__AFL_SHM_FUZZ_ID"

/* afl-fuzz ends us with SIGKILL, so the counters are only as new as the last write. */
#define STATISTICS_INTERVAL_MS 250

/* Fewer than this are chance, whatever their share. */
#define FEW_COLLISIONS 50

/* To end a run and fill its map. */
#define MAP_MARGIN_MS 200

struct segment {
    uint8_t *bytes; /* NULL if the tool made none */
    size_t size;
};

struct proxy {
    struct runner_options options;
    const struct proxy_options *given;
    struct error *error;
    char **arguments; /* the target's, with "@@" again for the tool's file */
    char *tools_file; /* that file, or NULL */
    char unconfirmed_folder[PATH_MAX], heap_folder[PATH_MAX];
    bool first_decides; /* the heap is checked further only if the first input has an error */
    struct runner *runner;
    struct segment map, shared_input;
    input_buffer own_input;
    struct mutator_link mutator;
    struct showmap_options showmap;
    bool crowded; /* the user has been told that the map is too small */
    uint64_t start_ns, next_statistics_ns;
};

/* Attaches the System V memory that a variable names, and keeps the name from the target. */
static struct segment take_segment(const char *variable)
{
    const char *text = getenv(variable);
    struct shmid_ds status;
    char *rest;

    if (!text)
        return (struct segment){0};
    long id = strtol(text, &rest, 10);
    bool valid = rest != text && !*rest && id >= 0 && id <= INT_MAX;
    unsetenv(variable);
    void *bytes =
        valid && shmctl((int)id, IPC_STAT, &status) == 0 ? shmat((int)id, NULL, 0) : (void *)-1;
    return bytes == (void *)-1 ? (struct segment){0} : (struct segment){bytes, status.shm_segsz};
}

static void pass_on_notices(struct proxy *proxy)
{
    for (const char *notice; (notice = runner_next_notice(proxy->runner));)
        proxy->given->warn("%s", notice);
}

static bool open_target(struct proxy *proxy)
{
    proxy->runner = runner_open(&proxy->options, proxy->error);
    if (!proxy->runner) {
        struct rlimit memory;
        if (getrlimit(RLIMIT_AS, &memory) == 0 && memory.rlim_cur != RLIM_INFINITY)
            proxy->given->warn(
                "AFL++'s memory limit applies to ptedge and its sources too: try without -m");
        return false;
    }
    pass_on_notices(proxy);
    proxy->mutator.guide = (struct guide){
        .runner = proxy->runner, .options = &proxy->options, .warn = proxy->given->warn};
    proxy->start_ns = monotonic_ns();
    return true;
}

/* Only a run shows this: the tool may start us on a small map just to learn the size. */
static bool check_map(const struct proxy *proxy)
{
    if (!proxy->map.bytes)
        error_set(proxy->error,
                  "cannot attach AFL++'s map: " MAP_VARIABLE " must name System V shared memory");
    else if (proxy->map.size < proxy->options.map_size)
        error_set(proxy->error, "AFL++'s map has only %zu bytes: set AFL_MAP_SIZE=%zu",
                  proxy->map.size, proxy->options.map_size);
    return proxy->map.bytes && proxy->map.size >= proxy->options.map_size;
}

/* The tool's file lies among others, where nobody can tell what a run has left behind. So the
 * target gets each input in a folder of its own. */
static bool take_over_input_file(struct proxy *proxy)
{
    struct target_options *target = &proxy->options.target;
    const char *parent = getenv("AFL_TMPDIR");
    size_t count = 0;

    if (!target->argv || !(proxy->tools_file = tool_own_file(target->argv + 1)))
        return true;
    while (target->argv[count])
        count++;
    if (!(proxy->arguments = calloc(count + 1, sizeof *proxy->arguments)))
        return error_no_memory(proxy->error);
    for (size_t i = 0; i < count; i++) {
        const char *argument = target->argv[i], *file = strstr(argument, proxy->tools_file);
        proxy->arguments[i] = file ? text_format("%.*s@@%s", (int)(file - argument), argument,
                                                 file + strlen(proxy->tools_file))
                                   : strdup(argument);
        if (!proxy->arguments[i])
            return error_no_memory(proxy->error);
    }
    const char *extension = strchr(strrchr(proxy->tools_file, '/') + strlen("/."), '.');
    target->argv = proxy->arguments;
    target->pass_input = true;
    target->input_extension = extension ? extension + 1 : NULL;
    target->input_parent = parent ? parent : "/dev/shm";
    return true;
}

static bool read_input(struct proxy *proxy, struct target_input *input)
{
    const struct segment *shared = &proxy->shared_input;
    uint32_t size;

    if (shared->size < sizeof size && proxy->tools_file) {
        struct error why;
        return input_read_file(proxy->tools_file, &proxy->own_input, input, &why) ||
               error_set(proxy->error, "cannot read %s: %s", proxy->tools_file, why.text);
    }
    if (shared->size < sizeof size)
        return input_read(&proxy->own_input, input, proxy->error);
    memcpy(&size, shared->bytes, sizeof size);
    input->data = shared->bytes + sizeof size;
    input->size = size < shared->size - sizeof size ? size : shared->size - sizeof size;
    return true;
}

/* Before AFL++ 4.08, afl-showmap and so afl-cmin drop an edge unless its count is the lowest of its
 * class. For later ones this changes nothing. */
static void round_to_classes(uint8_t *map, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        uint8_t count = map[i];
        if (count > 4)
            map[i] = count >= 128 ? 128 : count >= 32 ? 32 : count >= 16 ? 16 : count >= 8 ? 8 : 4;
    }
}

static bool run_input(struct proxy *proxy, const struct runner_clock *clock,
                      struct runner_outcome *outcome)
{
    bool passed = proxy->options.target.pass_input;
    struct target_input input;

    if (!check_map(proxy) || (!proxy->runner && !open_target(proxy)) ||
        (passed && !read_input(proxy, &input)))
        return false;
    bool ran = runner_run(proxy->runner, passed ? &input : NULL, clock, proxy->map.bytes, outcome,
                          proxy->error);
    pass_on_notices(proxy);
    if (!ran)
        return false;
    if (proxy->first_decides && outcome->run.crash.kind != CRASH_HEAP)
        runner_set_heap_check(proxy->runner, HEAP_CHECK_OFF);
    proxy->first_decides = false;
    guide_note_run(&proxy->mutator.guide, proxy->map.bytes, outcome);
    if (proxy->showmap.shows_classes)
        round_to_classes(proxy->map.bytes, proxy->options.map_size);
    return true;
}

/* A tool knows a crash only by a signal, and would take our kill of a repeated run for one. */
static int status_for_tool(const struct target_result *run)
{
    return run->crash.kind ? run->crash.signal : run->timed_out ? 0 : run->status;
}

static void warn_of_crowded_map(struct proxy *proxy)
{
    const struct edge_map *map = runner_edges(proxy->runner);
    uint64_t collisions = edge_map_collisions(map);

    if (proxy->crowded || collisions < FEW_COLLISIONS || collisions * 10 < edge_map_edges(map))
        return;
    proxy->crowded = true;
    proxy->given->warn(
        "a tenth of the edges share a byte of the map with another: raise --map-size");
}

static void update_statistics(struct proxy *proxy, const struct runner_outcome *outcome)
{
    uint64_t now = monotonic_ns();

    if ((now >= proxy->next_statistics_ns || outcome->run.crash.kind || outcome->run.timed_out ||
         outcome->unconfirmed) &&
        tool_output_folder()) {
        statistics_write(tool_output_folder(), proxy->runner, now - proxy->start_ns);
        warn_of_crowded_map(proxy);
        proxy->next_statistics_ns = now + STATISTICS_INTERVAL_MS * NS_PER_MS;
    }
}

static bool send_dictionary(struct proxy *proxy, const struct afl_offer *offer)
{
    static struct dictionary dictionary;
    const char *path;

    if (!open_target(proxy))
        return false;
    for (size_t i = 0; (path = runner_module(proxy->runner, i)); i++)
        dictionary_add_file(&dictionary, path);
    afl_send_dictionary(offer, &dictionary); /* if the tool has gone, the next read says so */
    dictionary_clear(&dictionary);
    return true;
}

static bool serve_forks(struct proxy *proxy)
{
    static struct watchdog watchdog;
    struct runner_clock clock = watchdog_clock(&watchdog);
    struct afl_offer offer = {
        .new_handshake = proxy->given->new_handshake,
        .map_size = proxy->options.map_size,
        .shared_input = proxy->options.target.pass_input && proxy->shared_input.bytes,
        .dictionary = true,
    };
    struct runner_outcome outcome;

    if (proxy->options.target.timeout_ms)
        proxy->given->warn("--timeout does not limit runs under AFL++: use its -t");
    proxy->options.target.timeout_ms = 0;
    proxy->options.warm_up = true;
    if (watchdog_start(&watchdog, proxy->given->on_hangup) != 0)
        return error_set(proxy->error,
                         "cannot start a thread: raise or drop AFL++'s memory limit, -m");
    mutator_link_open(&proxy->mutator);
    /* The greeting has a time limit and what follows has none, so the target starts after it. */
    if (!afl_greet(&offer))
        return true;
    if (offer.dictionary && !send_dictionary(proxy, &offer))
        return false;
    if (!offer.shared_input)
        proxy->shared_input = (struct segment){0};

    for (bool killed; afl_receive_command(&killed);) {
        if (killed && proxy->runner)
            target_retire_worker(runner_target(proxy->runner));
        if (!run_input(proxy, &clock, &outcome))
            return false;
        update_statistics(proxy, &outcome);
        if (!watchdog_report(&watchdog, status_for_tool(&outcome.run)))
            break;
    }
    return true;
}

/* afl-showmap kills us at its time limit, so a hang must end a little earlier to have a map. */
static void end_run_before_showmap_does(struct proxy *proxy, uint64_t start_ns)
{
    unsigned limit = proxy->showmap.timeout_ms - MIN(proxy->showmap.timeout_ms / 4, MAP_MARGIN_MS);
    uint64_t used = (monotonic_ns() - start_ns) / NS_PER_MS;

    if (used < limit)
        runner_set_timeout(proxy->runner, limit - (unsigned)used);
}

/* afl-showmap runs a single input with no fork server, and reads the outcome from our own end. */
static bool serve_once(struct proxy *proxy, int *ending)
{
    bool tool_limits = proxy->showmap.timeout_ms && !proxy->options.target.timeout_ms;
    uint64_t start_ns = monotonic_ns();
    struct runner_outcome outcome;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    proxy->shared_input = (struct segment){0};
    if (!open_target(proxy))
        return false;
    if (tool_limits)
        end_run_before_showmap_does(proxy, start_ns);
    if (!run_input(proxy, NULL, &outcome))
        return false;
    while (outcome.run.timed_out && tool_limits)
        pause();
    *ending = status_for_tool(&outcome.run);
    return !outcome.run.timed_out || error_set(proxy->error, "the run timed out");
}

static void plan_heap_checks(struct proxy *proxy)
{
    enum heap_check *policy = &proxy->options.target.heap_check;

    if (tool_output_folder()) {
        snprintf(proxy->heap_folder, PATH_MAX, "%s/heap_errors", tool_output_folder());
        proxy->options.heap_folder = proxy->heap_folder;
        proxy->options.serves_afl_fuzz = true;
        *policy = *policy ? *policy : HEAP_CHECK_NEW;
    } else if ((!*policy || *policy == HEAP_CHECK_NEW) && tool_studies_one_input()) {
        *policy = HEAP_CHECK_ALL;
        proxy->first_decides = true;
    }
}

bool proxy_serve(const struct proxy_options *options, int *ending, struct error *error)
{
    char *named_file = tool_named_file();
    struct proxy proxy = {
        .options = options->runner,
        .given = options,
        .error = error,
        .map = take_segment(MAP_VARIABLE),
        .shared_input = take_segment(INPUT_VARIABLE),
        .showmap = tool_showmap_options(),
    };
    struct target_options *target = &proxy.options.target;

    /* The tool has sent ours to /dev/null, unless its user asked to see the target's. */
    target->show_output = target->end_after_crash = true;
    target->pass_input = target_takes_input(target);
    if (named_file && target->pass_input)
        proxy.tools_file = strdup(named_file);
    else
        proxy.options.input_file = named_file;
    if (tool_output_folder()) {
        snprintf(proxy.unconfirmed_folder, PATH_MAX, "%s/unconfirmed", tool_output_folder());
        proxy.options.unconfirmed_folder = proxy.unconfirmed_folder;
    }
    plan_heap_checks(&proxy);

    *ending = 0;
    bool served = afl_is_connected()
                      ? (named_file || take_over_input_file(&proxy)) && serve_forks(&proxy)
                      : serve_once(&proxy, ending);
    mutator_link_close(&proxy.mutator);
    runner_close(proxy.runner);
    ARRAY_FREE(proxy.own_input);
    for (size_t i = 0; proxy.arguments && proxy.arguments[i]; i++)
        free(proxy.arguments[i]);
    free(proxy.arguments);
    free(proxy.tools_file);
    free(named_file);
    return served;
}
