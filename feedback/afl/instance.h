/* One afl-fuzz of a campaign: its name, its files and its command line. */
#ifndef FEEDBACK_AFL_INSTANCE_H
#define FEEDBACK_AFL_INSTANCE_H

#include "feedback/afl/campaign.h"

#include <limits.h>

struct instance_text {
    char text[PATH_MAX];
};

/* Also the name of its folder in the output folder. */
struct instance_text instance_name(const struct campaign *campaign, unsigned index);

/* The path of its folder, with `suffix` added. */
struct instance_text instance_path(const struct campaign *campaign, unsigned index,
                                   const char *suffix);

/* Whether it has an earlier queue to go on with. */
bool instance_resumes(const struct campaign *campaign, unsigned index);

/* Its "crashes" or "hangs", also those that afl-fuzz has moved aside on resuming. */
uint64_t instance_count_all(const struct campaign *campaign, unsigned index, const char *kind);

/* Updates all but `running`. */
void instance_read_status(const struct campaign *campaign, unsigned index,
                          struct instance_status *status);

/* Becomes its afl-fuzz, with a folder in `scratch` for the input unless that is empty. Returns only
 * if that fails, and has then warned. */
void instance_exec(const struct campaign *campaign, unsigned index, const char *scratch);

#endif
