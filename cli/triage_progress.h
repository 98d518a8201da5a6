#ifndef CLI_TRIAGE_PROGRESS_H
#define CLI_TRIAGE_PROGRESS_H

#include "report/triage/triage.h"

/* As triage_run, with a progress bar and with its notices printed. */
bool triage_with_progress(struct triage *triage, struct error *error);

#endif
