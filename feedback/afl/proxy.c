#include "feedback/afl/proxy.h"

#include "base/clock.h"
#include "feedback/afl/protocol.h"
#include "feedback/afl/statistics.h"
#include "feedback/afl/tool.h"
#include "feedback/afl/watchdog.h"
#include "feedback/frontier.h"
#include "feedback/input.h"

#include <err.h>
#include <limits.h>
#include <signal.h>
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
    struct runner *runner;
    struct segment map, shared_input, hints;
    input_buffer own_input;
    struct frontier *frontier;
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

static bool open_target(struct proxy *proxy)
{
    struct error error;

    proxy->runner = runner_open(&proxy->options, &error);
    if (!proxy->runner) {
        struct rlimit memory;
        warnx("%s", error.text);
        if (getrlimit(RLIMIT_AS, &memory) == 0 && memory.rlim_cur != RLIM_INFINITY)
            warnx("AFL++'s memory limit applies to ptedge and the emulator too: try without -m");
        return false;
    }
    if (proxy->hints.size == sizeof(struct hints))
        proxy->frontier =
            frontier_new(runner_edges(proxy->runner), (struct hints *)proxy->hints.bytes);
    proxy->start_ns = monotonic_ns();
    return true;
}

/* Only a run shows this: the tool may start us on a small map just to learn the size. */
static bool check_map(const struct proxy *proxy)
{
    if (!proxy->map.bytes)
        warnx("cannot attach AFL++'s map: " MAP_VARIABLE " must name System V shared memory");
    else if (proxy->map.size < proxy->options.map_size)
        warnx("AFL++'s map has only %zu bytes: set AFL_MAP_SIZE=%zu", proxy->map.size,
              proxy->options.map_size);
    return proxy->map.size >= proxy->options.map_size;
}

static bool read_input(struct proxy *proxy, struct target_input *input)
{
    const struct segment *shared = &proxy->shared_input;
    uint32_t size;

    if (shared->size < sizeof size)
        return input_read(&proxy->own_input, input);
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
    bool is_library = proxy->options.target.library != NULL;
    struct target_input input;
    struct error error;

    if (!check_map(proxy) || (!proxy->runner && !open_target(proxy)) ||
        (is_library && !read_input(proxy, &input)))
        return false;
    if (!runner_run(proxy->runner, is_library ? &input : NULL, clock, proxy->map.bytes, outcome,
                    &error)) {
        warnx("%s", error.text);
        return false;
    }
    const char *fault;
    if (proxy->frontier &&
        (fault = frontier_answer(proxy->frontier, runner_decoder(proxy->runner), proxy->map.bytes,
                                 outcome->crashed || outcome->timed_out)))
        warnx("%s, so the mutator cannot read what it compares with", fault);
    if (proxy->showmap.shows_classes)
        round_to_classes(proxy->map.bytes, proxy->options.map_size);
    return true;
}

static void warn_of_crowded_map(struct proxy *proxy)
{
    const struct edge_map *map = runner_edges(proxy->runner);
    uint64_t collisions = edge_map_collisions(map);

    if (proxy->crowded || collisions < FEW_COLLISIONS || collisions * 10 < edge_map_edges(map))
        return;
    proxy->crowded = true;
    warnx("a tenth of the edges share a byte of the map with another: raise --map-size");
}

static void update_statistics(struct proxy *proxy, const struct runner_outcome *outcome)
{
    uint64_t now = monotonic_ns();

    if ((now >= proxy->next_statistics_ns || WIFSIGNALED(outcome->status)) &&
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
    bool sent = afl_send_dictionary(offer, &dictionary);
    dictionary_clear(&dictionary);
    return sent;
}

static int serve_forks(struct proxy *proxy, bool new_handshake)
{
    static struct watchdog watchdog;
    struct runner_clock clock = watchdog_clock(&watchdog);
    struct afl_offer offer = {
        .new_handshake = new_handshake,
        .map_size = proxy->options.map_size,
        .shared_input = proxy->options.target.library && proxy->shared_input.bytes,
        .dictionary = true,
    };
    struct runner_outcome outcome;

    if (proxy->options.target.timeout_ms)
        warnx("--timeout does not limit runs under AFL++: use its -t");
    proxy->options.warm_up = true;
    if (watchdog_start(&watchdog) != 0) {
        warnx("cannot start a thread: raise or drop AFL++'s memory limit, -m");
        return EXIT_FAILURE;
    }
    /* The greeting has a time limit and what follows has none, so the target starts after it. */
    if (!afl_greet(&offer) || (offer.dictionary && !send_dictionary(proxy, &offer)))
        return EXIT_FAILURE;
    if (!offer.shared_input)
        proxy->shared_input = (struct segment){0};

    for (bool killed; afl_receive_command(&killed);) {
        if (killed && proxy->runner)
            target_retire_worker(runner_target(proxy->runner));
        if (!run_input(proxy, &clock, &outcome))
            return EXIT_FAILURE;
        update_statistics(proxy, &outcome);
        if (!watchdog_report(&watchdog, &outcome))
            break;
    }
    return EXIT_SUCCESS;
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
static int serve_once(struct proxy *proxy)
{
    bool tool_limits = proxy->showmap.timeout_ms && !proxy->options.target.timeout_ms;
    uint64_t start_ns = monotonic_ns();
    struct runner_outcome outcome;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    proxy->shared_input = (struct segment){0};
    if (!open_target(proxy))
        return EXIT_FAILURE;
    if (tool_limits)
        end_run_before_showmap_does(proxy, start_ns);
    if (!run_input(proxy, NULL, &outcome))
        return EXIT_FAILURE;
    while (outcome.timed_out && tool_limits)
        pause();
    if (outcome.timed_out) {
        warnx("the run timed out");
        return EXIT_FAILURE;
    }
    if (WIFSIGNALED(outcome.status)) {
        prctl(PR_SET_DUMPABLE, 0);
        signal(WTERMSIG(outcome.status), SIG_DFL);
        raise(WTERMSIG(outcome.status));
    }
    return WEXITSTATUS(outcome.status);
}

int proxy_serve(struct runner_options options, bool new_handshake)
{
    const char *crash_exit_code = getenv("AFL_CRASH_EXITCODE");
    char *input_file = tool_input_file(options.target.argv);
    struct proxy proxy = {
        .options = options,
        .map = take_segment(MAP_VARIABLE),
        .shared_input = take_segment(INPUT_VARIABLE),
        .hints = take_segment(HINTS_VARIABLE),
        .showmap = tool_showmap_options(),
    };

    /* The tool has sent ours to /dev/null, unless its user asked to see the target's. */
    proxy.options.target.show_output = true;
    proxy.options.input_file = input_file;
    if (crash_exit_code)
        proxy.options.crash_exit_code = (uint8_t)strtol(crash_exit_code, NULL, 10);

    int status = afl_is_connected() ? serve_forks(&proxy, new_handshake) : serve_once(&proxy);
    frontier_free(proxy.frontier);
    runner_close(proxy.runner);
    ARRAY_FREE(proxy.own_input);
    free(input_file);
    return status;
}
