/* `ptedge run` outside AFL++. */
#ifndef CLI_RUN_SUMMARY_H
#define CLI_RUN_SUMMARY_H

#include "feedback/runner.h"

/* Runs the target once, prints what happened, and returns the command's exit status. */
int run_with_summary(struct runner_options options);

#endif
