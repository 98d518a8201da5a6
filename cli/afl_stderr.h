#ifndef CLI_AFL_STDERR_H
#define CLI_AFL_STDERR_H

/* An AFL++ tool sends our standard error to /dev/null. This points the stream `stderr` at the
 * tool's own and, under afl-fuzz, at the log file in its output folder. Descriptor 2 stays as it
 * is. */
void afl_share_stderr(void);

#endif
