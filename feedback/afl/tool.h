/* The AFL++ tool that started this process. */
#ifndef FEEDBACK_AFL_TOOL_H
#define FEEDBACK_AFL_TOOL_H

#include <stdbool.h>

#define TOOL_LOG_FILE "ptedge.log"

/* Whether an AFL++ tool started this process, as its fork server or for one run. */
bool tool_is_parent(void);

/* The tool sends our standard error to /dev/null. This points the stream `stderr` at the tool's own
 * and, under afl-fuzz, at the log file in its output folder. Descriptor 2 stays as it is. */
void tool_share_stderr(void);

/* The folder of this afl-fuzz instance, or NULL under another tool. */
const char *tool_output_folder(void);

/* The file in which the tool puts each input, as its -f or one of the target's `arguments` names
 * it, for the caller to free. NULL if there is none. */
char *tool_input_file(char *const *arguments);

struct showmap_options {
    bool shows_classes;  /* of counts, as for afl-cmin, and not the counts themselves */
    unsigned timeout_ms; /* 0 for none */
};

/* From the tool's command line; all zero unless it is afl-showmap. */
struct showmap_options tool_showmap_options(void);

#endif
