#include "cli/afl_stderr.h"

#include "feedback/afl/tool.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_parent_stderr(void)
{
    /* A copy of the descriptor shares its offset, so the tool's next words do not overwrite ours in
     * a file. Where Yama forbids that, opening it anew still serves a terminal or a pipe. */
    int parent = (int)syscall(SYS_pidfd_open, getppid(), 0);
    int copy = parent < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, parent, STDERR_FILENO, 0);
    char path[64];

    if (parent >= 0)
        close(parent);
    snprintf(path, sizeof path, "/proc/%d/fd/2", getppid());
    return copy >= 0 ? copy : open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
}

static void append_to_log(const char *text, size_t size)
{
    char path[PATH_MAX];

    if (!tool_output_folder())
        return;
    snprintf(path, sizeof path, "%s/" TOOL_LOG_FILE, tool_output_folder());
    FILE *log = fopen(path, "ae");
    if (log) {
        fwrite(text, 1, size, log);
        fclose(log);
    }
}

static ssize_t write_message(void *unused, const char *text, size_t size)
{
    int parent_stderr = open_parent_stderr();

    (void)unused;
    dprintf(parent_stderr >= 0 ? parent_stderr : STDERR_FILENO, "%.*s", (int)size, text);
    if (parent_stderr >= 0)
        close(parent_stderr);
    append_to_log(text, size);
    return (ssize_t)size;
}

void afl_share_stderr(void)
{
    FILE *shared = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_message});

    if (shared) {
        setvbuf(shared, NULL, _IOLBF, 0);
        stderr = shared;
    }
}
