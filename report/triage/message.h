/* What a program says on standard error as it gives up. */
#ifndef REPORT_TRIAGE_MESSAGE_H
#define REPORT_TRIAGE_MESSAGE_H

#include "report/triage/account.h"

/* Fills `message` with one line, and returns the kind that it shows: BUG_ABORT if none. */
enum bug_kind message_read(const char *errors, char message[MESSAGE_SIZE]);

#endif
