#include "feedback/afl/tool.h"

#include <argz.h>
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

static struct showmap_options parse_showmap_options(int count, char **words)
{
    struct showmap_options options = {.shows_classes = true};

    optind = opterr = 0;
    for (int letter; (letter = getopt(count, words, "+i:I:o:f:m:t:H:r")) != -1;) {
        if (letter == 'r')
            options.shows_classes = false;
        else if (letter == 't')
            options.timeout_ms = (unsigned)strtoul(optarg, NULL, 10);
    }
    return options;
}

struct showmap_options tool_showmap_options(void)
{
    struct showmap_options options = {0};
    char path[64], text[4096], *words[sizeof text + 1];

    snprintf(path, sizeof path, "/proc/%d/cmdline", getppid());
    FILE *command = fopen(path, "re");
    if (!command)
        return options;
    size_t size = fread(text, 1, sizeof text - 1, command);
    fclose(command);
    text[size++] = '\0';
    argz_extract(text, size, words);
    if (strcmp(basename(words[0]), "afl-showmap") == 0)
        options = parse_showmap_options((int)argz_count(text, size), words);
    return options;
}
