/* Runs inputs through one target, and prints a line for each:
 *
 *     INPUT exit CODE|signal NUMBER|timeout [lost] [damaged] EDGES HASH
 *
 * The hash covers every edge, start and stop with its count. Notices go to standard error.
 */
#include "cli/target_options.h"
#include "tests/harness/second_opinion.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <xxhash.h>

extern const struct source_type DRIVE_SOURCE;

struct driver {
    struct target_options options;
    bool list_edges, use_libipt;
    struct target *target;
    struct target_coverage coverage;
};

struct digest {
    bool list;
    uint64_t edges, hash;
};

static const struct argp_option option_table[] = {
    {"edges", 'e', NULL, 0, "List each run's edges, as single_step does", 0},
    {"libipt", 'l', NULL, 0, "List the edges and instructions that libipt decodes instead", 0},
    {"output", 'o', NULL, 0, "Show the target's output", 0},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    (void)text;
    struct driver *driver = state->input;
    driver->list_edges |= key == 'e';
    driver->use_libipt |= key == 'l';
    driver->options.show_output |= key == 'o';
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &driver->options;
    else if (key == ARGP_KEY_ARG)
        target_options_take_command(&driver->options, state);
    else if (key < 'a' || key > 'z')
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static void digest_edge(void *context, const struct ptedge_edge *edge)
{
    struct digest *digest = context;
    const struct ptedge_module *from = edge->from.module, *to = edge->to.module;
    uint64_t key[] = {from ? from->identity : 0, edge->from.offset, to ? to->identity : 0,
                      edge->to.offset, edge->kind};
    digest->hash += XXH3_64bits(key, sizeof key) * edge->count;
    if (!from || !to)
        return;
    digest->edges += edge->count;
    if (digest->list)
        printf("edge %s %" PRIx64 " %s %" PRIx64 " %" PRIu64 "\n", basename(from->path),
               edge->from.offset, basename(to->path), edge->to.offset, edge->count);
}

static void report(struct driver *driver, const char *name, const struct target_result *result)
{
    struct digest digest = {.list = driver->list_edges};
    bool damaged = false;
    if (driver->use_libipt) {
        second_opinion_print();
    } else {
        ptedge_coverage_edges(driver->coverage.decoder, digest_edge, &digest);
        const struct ptedge_summary *summary = ptedge_coverage_summary(driver->coverage.decoder);
        damaged = summary->errors != 0;
        if (damaged)
            warnx("%s at address %" PRIx64, ptedge_status_text(summary->first_error.status),
                  summary->first_error.address);
    }
    if (result->timed_out)
        printf("%s timeout", name);
    else if (result->crash.kind)
        printf("%s signal %d", name, result->crash.signal);
    else
        printf("%s exit %d", name, WEXITSTATUS(result->status));
    printf("%s%s %" PRIu64 " %016" PRIx64 "\n", result->lost ? " lost" : "",
           damaged ? " damaged" : "", digest.edges, digest.hash);
    fflush(stdout);
}

static void print_notices(struct target *target)
{
    for (const char *notice; (notice = target_next_notice(target));)
        warnx("%s", notice);
}

static struct target_input read_input(const char *line)
{
    static char bytes[1 << 20];
    if (line[0] != '<')
        return (struct target_input){line, strlen(line)};
    FILE *file = fopen(line + 1, "rbe");
    if (!file)
        err(EXIT_FAILURE, "%s", line + 1);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    return (struct target_input){bytes, size};
}

static bool run_line(struct driver *driver, const char *line, struct error *error)
{
    struct target_input input = read_input(line);
    struct target_result result;
    if (!target_run(driver->target, &input, &result, error))
        return false;
    print_notices(driver->target);
    report(driver, line, &result);
    return true;
}

static bool run_lines(struct driver *driver, struct error *error)
{
    print_notices(driver->target);
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        if (!run_line(driver, line, error))
            return false;
    }
    const struct target_info *info = target_info(driver->target);
    warnx("mode %s, workers %" PRIu64 ", trace bytes %" PRIu64 ", decoding ms %" PRIu64,
          target_mode_name(info->mode), info->counters.workers, info->counters.trace_bytes,
          info->counters.sink_ns / 1000000);
    return true;
}

int main(int argc, char **argv)
{
    static const struct argp_child children[] = {{.argp = &target_options_argp}, {0}};
    static const struct argp argp = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "TARGET [ARGUMENT...]",
        .doc = "Each line of standard input is an input, or '<' and the path of one.",
        .children = children,
    };
    struct driver driver = {.options = {.pass_input = true, .source = &DRIVE_SOURCE},
                            .coverage.cache_size = 32 << 20};
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &driver);

    struct error error;
    struct target_sink sink =
        driver.use_libipt ? second_opinion_sink() : target_coverage_sink(&driver.coverage);
    driver.target = target_open(&driver.options, &sink, &error);
    bool done = driver.target && run_lines(&driver, &error);
    if (!done)
        warnx("%s", error.text);
    ptedge_coverage_free(driver.coverage.decoder);
    target_close(driver.target);
    target_options_free(&driver.options);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
