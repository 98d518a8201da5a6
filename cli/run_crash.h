/* What `ptedge run` prints of a crash or a hang: its account, and each thread's last branches. */
#ifndef CLI_RUN_CRASH_H
#define CLI_RUN_CRASH_H

#include "report/triage/account.h"
#include "report/triage/history.h"

struct run_crash {
    struct code_files files;
    struct history history;
    struct account account; /* from the user's own run, whose standard error we never see */
    char *last_branches;
    unsigned patience_ms;
};

/* Returns the run's observer. */
struct target_sink run_crash_start(struct run_crash *crash);

void run_crash_note(struct run_crash *crash, struct target *target,
                    const struct target_result *run);

/* Once that target is closed. If it did not end well, runs the input again in silence and prints.
 */
void run_crash_finish(struct run_crash *crash, const struct target_options *options,
                      const struct target_input *input);

#endif
