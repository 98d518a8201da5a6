#include "cli/fuzz_status.h"

#include "cli/remembered.h"
#include "feedback/afl/instance.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct row {
    struct instance_status status;
    double runs_a_second;
};

static struct row row_of(const struct instance_status *status)
{
    return (struct row){*status, status->milliseconds
                                     ? 1e3 * (double)status->runs / (double)status->milliseconds
                                     : 0};
}

static uint64_t larger(uint64_t one, uint64_t other)
{
    return one > other ? one : other;
}

/* Instances copy each other's finds, so corpus and edges are the largest, not the sum. */
static struct row combine(const struct instance_status *status, unsigned count)
{
    struct row all = {0};

    for (unsigned i = 0; i < count; i++) {
        all.status.runs += status[i].runs;
        all.status.crashes += status[i].crashes;
        all.status.hangs += status[i].hangs;
        all.status.corpus = larger(all.status.corpus, status[i].corpus);
        all.status.edges = larger(all.status.edges, status[i].edges);
        all.runs_a_second += row_of(&status[i]).runs_a_second;
    }
    return all;
}

static void print_row(const char *name, struct row row)
{
    printf("%-16s %12" PRIu64 " %8.0f %8" PRIu64 " %8" PRIu64 " %8" PRIu64 " %8" PRIu64 "\n", name,
           row.status.runs, row.runs_a_second, row.status.corpus, row.status.edges,
           row.status.crashes, row.status.hangs);
}

static void print_table(const struct campaign *campaign, const struct instance_status *status)
{
    printf("%-16s %12s %8s %8s %8s %8s %8s\n", "instance", "runs", "runs/s", "corpus", "edges",
           "crashes", "hangs");
    for (unsigned i = 0; i < campaign->jobs; i++)
        print_row(instance_name(campaign, i).text, row_of(&status[i]));
    print_row("all", combine(status, campaign->jobs));
}

static void print_line(const struct campaign *campaign, const struct instance_status *status)
{
    struct row all = combine(status, campaign->jobs);
    unsigned running = 0;

    for (unsigned i = 0; i < campaign->jobs; i++)
        running += status[i].running;
    /* The cursor goes back to the start, for a message to overwrite the line. */
    fprintf(stderr,
            "%u jobs, %" PRIu64 " runs (%.0f/s), corpus %" PRIu64 ", %" PRIu64 " edges, %" PRIu64
            " crashes, %" PRIu64 " hangs\033[K\r",
            running, all.status.runs, all.runs_a_second, all.status.corpus, all.status.edges,
            all.status.crashes, all.status.hangs);
}

void fuzz_status_show(const struct campaign *campaign, const struct instance_status *status,
                      bool ended)
{
    if (isatty(STDERR_FILENO) && ended)
        fputs("\r\033[K", stderr);
    else if (isatty(STDERR_FILENO))
        print_line(campaign, status);
    if (ended)
        print_table(campaign, status);
}

bool fuzz_status_is_covered(const struct campaign *campaign)
{
    return campaign->jobs == 1 && isatty(STDOUT_FILENO) && !getenv("AFL_NO_UI");
}

static void print_next(const char *purpose, const char *before, const char *output,
                       const char *after)
{
    printf("%-21s ptedge %s", purpose, before);
    print_word(stdout, output);
    printf("%s\n", after);
}

void fuzz_status_conclude(const struct campaign *campaign)
{
    static struct instance_status status[CAMPAIGN_MAX_JOBS];
    uint64_t crashes = 0, hangs = 0;

    for (unsigned i = 0; i < campaign->jobs; i++) {
        instance_read_status(campaign, i, &status[i]);
        crashes += instance_count_all(campaign, i, "crashes");
        hangs += instance_count_all(campaign, i, "hangs");
    }
    struct instance_status all = combine(status, campaign->jobs).status;
    printf("\nThe campaign has found %" PRIu64 " crash%s and %" PRIu64 " hang%s, and has %" PRIu64
           " input%s in its queue.\n",
           crashes, crashes == 1 ? "" : "es", hangs, hangs == 1 ? "" : "s", all.corpus,
           all.corpus == 1 ? "" : "s");
    if (crashes)
        print_next("To sort the crashes:", "triage", campaign->output, "");
    print_next("To see what it ran:", "cover -i", campaign->output, " --html report");
    print_next("To go on:", "fuzz -o", campaign->output, "");
}
