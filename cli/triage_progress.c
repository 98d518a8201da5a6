#include "cli/triage_progress.h"

#include "cli/progress.h"
#include "cli/warning.h"

static void show_progress(void *context, const char *unit, uint32_t done, uint32_t total)
{
    struct progress *progress = context;

    progress->unit = unit;
    progress->total = total;
    progress_update(progress, done);
}

static void print_notice(void *progress, const char *text)
{
    progress_erase(progress);
    warn_printable("%s", text);
}

bool triage_with_progress(struct triage *triage, struct error *error)
{
    struct progress progress = progress_start("inputs", triage->inputs.count);

    triage->context = &progress;
    triage->progress = show_progress;
    triage->notice = print_notice;
    bool fine = triage_run(triage, error);
    progress_erase(&progress);
    triage->context = NULL;
    return fine;
}
