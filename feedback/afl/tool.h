/* The AFL++ tool that started this process. */
#ifndef FEEDBACK_AFL_TOOL_H
#define FEEDBACK_AFL_TOOL_H

#include <stdbool.h>

#define TOOL_LOG_FILE "ptedge.log"

/* Whether an AFL++ tool started this process, as its fork server or for one run. */
bool tool_is_parent(void);

/* The folder of this afl-fuzz instance, or NULL under another tool. */
const char *tool_output_folder(void);

/* The tool's own file for each input, with which it has replaced "@@" in these arguments, for the
 * caller to free. NULL if there is none. */
char *tool_own_file(char *const *arguments);

/* The file that the tool's -f names, for the caller to free. NULL if there is none. */
char *tool_named_file(void);

/* Whether it is afl-tmin or afl-analyze, which run variants of one input. */
bool tool_studies_one_input(void);

struct showmap_options {
    bool shows_classes;  /* of counts, as for afl-cmin, and not the counts themselves */
    unsigned timeout_ms; /* 0 for none */
};

/* From the tool's command line; all zero unless it is afl-showmap. */
struct showmap_options tool_showmap_options(void);

#endif
