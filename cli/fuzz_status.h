/* The combined status of a campaign of several jobs. */
#ifndef CLI_FUZZ_STATUS_H
#define CLI_FUZZ_STATUS_H

#include "feedback/afl/campaign.h"

/* Keeps one line up to date on a terminal, and prints a table of the instances at the end. */
campaign_watcher fuzz_status_show;

/* Whether afl-fuzz draws its own screen over what we print. */
bool fuzz_status_is_covered(const struct campaign *campaign);

/* After a campaign: what it found, and what to run next. */
void fuzz_status_conclude(const struct campaign *campaign);

#endif
