/* Makes an input smaller while it shows the same bug. */
#ifndef REPORT_TRIAGE_MINIMIZE_H
#define REPORT_TRIAGE_MINIMIZE_H

#include "feedback/input.h"
#include "report/triage/examiner.h"

/* Cuts `bytes` until no byte can go, or its time is up. Only then is `is_minimal` false. */
bool minimize(struct examiner *examiner, const struct account *bug, unsigned timeout_ms,
              input_buffer *bytes, bool *is_minimal, struct error *error);

#endif
