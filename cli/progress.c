#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define BAR_WIDTH 30
#define SECONDS_BETWEEN_DRAWS 0.2

static double seconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct progress progress_start(const char *unit, uint64_t total)
{
    return (struct progress){
        .unit = unit,
        .total = total,
        .next_draw = seconds_now() + SECONDS_BETWEEN_DRAWS,
        .on_terminal = isatty(STDERR_FILENO),
    };
}

void progress_update(struct progress *progress, uint64_t done)
{
    if (!progress->on_terminal || seconds_now() < progress->next_draw)
        return;
    progress->next_draw = seconds_now() + SECONDS_BETWEEN_DRAWS;
    progress->drawn = true;

    if (!progress->total || done > progress->total) {
        fprintf(stderr, "\r%" PRIu64 " %s\033[K", done, progress->unit);
        return;
    }
    char bar[BAR_WIDTH + 1] = {0};
    for (uint64_t i = 0; i < BAR_WIDTH; i++)
        bar[i] = i * progress->total < done * BAR_WIDTH ? '#' : '.';
    fprintf(stderr, "\r[%s] %" PRIu64 " of %" PRIu64 " %s\033[K", bar, done, progress->total,
            progress->unit);
}

void progress_erase(struct progress *progress)
{
    if (progress->drawn)
        fputs("\r\033[K", stderr);
    progress->drawn = false;
}
