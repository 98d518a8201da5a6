/* A progress bar on standard error. It shows only on a terminal, and only for slow work. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *unit;
    uint64_t total; /* 0 if unknown */
    uint64_t next_draw;
    bool on_terminal, drawn;
};

struct progress progress_start(const char *unit, uint64_t total);
void progress_update(struct progress *progress, uint64_t done);

/* Erases the bar, so that a message can be printed. The next update may draw it again. */
void progress_erase(struct progress *progress);

#endif
