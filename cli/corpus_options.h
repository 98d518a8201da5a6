/* What the commands that run many inputs share of their options. Each exits on a bad value. */
#ifndef CLI_CORPUS_OPTIONS_H
#define CLI_CORPUS_OPTIONS_H

#include <argp.h>

unsigned usable_cpus(void);

/* Without its dot. */
const char *extension_option(struct argp_state *state, const char *text);
const char *folder_option(const char *name, const char *text);

#endif
