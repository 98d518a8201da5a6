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

/* Updates all but `running`. */
void instance_read_status(const struct campaign *campaign, unsigned index,
                          struct instance_status *status);

/* Makes a folder in memory for the input file, which afl-fuzz deletes and writes for each run: on a
 * disk that takes a tenth of the time. Returns its path, or NULL if the output folder must do. */
char *instance_make_scratch(unsigned index);

/* Deletes such a folder, with whatever the target left there, and frees its path. Takes NULL. */
void instance_remove_scratch(char *scratch);

/* Becomes its afl-fuzz. Returns only if that fails, and has then said why. */
void instance_exec(const struct campaign *campaign, unsigned index, const char *scratch);

#endif
