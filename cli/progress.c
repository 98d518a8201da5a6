#include "cli/progress.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define BAR_WIDTH 30
#define NS_BETWEEN_DRAWS (200 * NS_PER_MS)

struct progress progress_start(const char *unit, uint64_t total)
{
    return (struct progress){
        .unit = unit,
        .total = total,
        .next_draw = monotonic_ns() + NS_BETWEEN_DRAWS,
        .on_terminal = isatty(STDERR_FILENO),
    };
}

void progress_update(struct progress *progress, uint64_t done)
{
    if (!progress->on_terminal || monotonic_ns() < progress->next_draw)
        return;
    progress->next_draw = monotonic_ns() + NS_BETWEEN_DRAWS;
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
