/* Runs a report's inputs through a target, several at a time. */
#ifndef CLI_COVER_CORPUS_H
#define CLI_COVER_CORPUS_H

#include "cli/cover_options.h"
#include "report/report.h"

/* False after saying why the target could not be run. */
bool cover_run_corpus(const struct cover_options *options, struct report *report);

/* After the analysis: reads the frontier's operands, and sorts the crashes for the page. A failure
 * is a warning. */
void cover_study_corpus(const struct cover_options *options, struct report *report);

#endif
