#include "feedback/afl/tool.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

bool tool_is_parent(void)
{
    /* AFL++ also takes this name, in our executable, as the sign of an instrumented program. */
    return getenv("__AFL_SHM_ID") != NULL;
}

const char *tool_output_folder(void)
{
    return getenv("__AFL_OUT_DIR");
}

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

void tool_share_stderr(void)
{
    FILE *shared = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_message});

    if (shared) {
        setvbuf(shared, NULL, _IOLBF, 0);
        stderr = shared;
    }
}

bool tool_shows_classes(void)
{
    char path[64], *word = NULL;
    size_t capacity = 0;

    snprintf(path, sizeof path, "/proc/%d/cmdline", getppid());
    FILE *command = fopen(path, "re");
    if (!command)
        return false;
    bool classes =
        getdelim(&word, &capacity, '\0', command) > 0 && strcmp(basename(word), "afl-showmap") == 0;
    /* Its -r asks for the counts themselves. */
    while (classes && getdelim(&word, &capacity, '\0', command) > 0 && strcmp(word, "--") != 0)
        classes = word[0] != '-' || word[1] == '-' || !strchr(word, 'r');
    free(word);
    fclose(command);
    return classes;
}
