#include "feedback/afl/statistics.h"

#include "base/clock.h"
#include "base/whole_file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STATISTICS_FILE "ptedge_stats"

static void print_counters(FILE *out, struct runner *runner, uint64_t elapsed_ns)
{
    const struct target_info *target = target_info(runner_target(runner));
    const struct runner_counters *counters = runner_counters(runner);
    const struct {
        const char *name;
        uint64_t value;
    } lines[] = {
        {"run_time_ms", elapsed_ns / NS_PER_MS},
        {"inputs", counters->inputs},
        {"trace_bytes", target->counters.trace_bytes},
        {"cache_bytes", ptedge_coverage_summary(runner_decoder(runner))->cache_bytes},
        {"overflows", counters->overflows},
        {"decode_errors", counters->decode_errors},
        {"repeats", counters->repeats},
        {"incomplete", counters->incomplete},
        {"restarts", target->counters.restarts},
        {"hangs", counters->hangs},
        {"crashes", counters->crashes},
        {"unconfirmed", counters->unconfirmed},
        {"heap_checks", counters->heap_checks},
        {"light_heap_checks", counters->light_heap_checks},
        {"heap_errors", counters->heap_errors},
        {"heap_check_ms", counters->heap_check_ns / NS_PER_MS},
        {"edges", edge_map_edges(runner_edges(runner))},
        {"map_collisions", edge_map_collisions(runner_edges(runner))},
    };

    fprintf(out, "%-18s: %s\n", "source", target_source_name(target->source));
    fprintf(out, "%-18s: %s\n", "mode", target_mode_name(target->mode));
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        fprintf(out, "%-18s: %" PRIu64 "\n", lines[i].name, lines[i].value);
    fprintf(out, "%-18s: %.2f%%\n", "decode_share",
            100 * (double)(target->counters.sink_ns + counters->fill_ns) / (double)elapsed_ns);
}

void statistics_write(const char *folder, struct runner *runner, uint64_t elapsed_ns)
{
    char path[PATH_MAX];
    struct whole_file file;

    snprintf(path, sizeof path, "%s/" STATISTICS_FILE, folder);
    if (!whole_file_open(&file, path))
        return;
    print_counters(file.stream, runner, elapsed_ns);
    whole_file_commit(&file);
}

uint64_t statistics_read(const char *folder, const char *name)
{
    char path[PATH_MAX], line[256];
    size_t length = strlen(name);
    uint64_t value = 0;

    snprintf(path, sizeof path, "%s/" STATISTICS_FILE, folder);
    FILE *in = fopen(path, "re");
    if (!in)
        return 0;
    while (fgets(line, sizeof line, in)) {
        const char *colon = strchr(line, ':');
        if (colon && strncmp(line, name, length) == 0 && line[length] == ' ') {
            value = strtoull(colon + 1, NULL, 10);
            break;
        }
    }
    fclose(in);
    return value;
}
