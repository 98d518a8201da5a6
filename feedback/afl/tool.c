#include "feedback/afl/tool.h"

#include <argz.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COMMAND_SIZE 4096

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

/* The start of a command line. It has at least one word, which may be empty. */
struct command {
    char text[COMMAND_SIZE], *words[COMMAND_SIZE + 1];
    int count;
};

static void read_parent_command(struct command *command)
{
    char path[64];
    size_t size = 0;

    snprintf(path, sizeof path, "/proc/%d/cmdline", getppid());
    FILE *file = fopen(path, "re");
    if (file) {
        size = fread(command->text, 1, sizeof command->text - 1, file);
        fclose(file);
    }
    command->text[size++] = '\0';
    argz_extract(command->text, size, command->words);
    command->count = (int)argz_count(command->text, size);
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
    struct command command = {0};

    read_parent_command(&command);
    return strcmp(basename(command.text), "afl-showmap") == 0
               ? parse_showmap_options(command.count, command.words)
               : (struct showmap_options){0};
}

/* The tools make @@ an absolute path, and leave what stands before it, as in --input=@@. */
static const char *find_own_file(const char *argument)
{
    const char *name = strrchr(argument, '/');

    return name && (strstr(name, "/.cur_input") || strstr(name, "/.afl-")) ? strchr(argument, '/')
                                                                           : NULL;
}

char *tool_input_file(char *const *arguments)
{
    struct command command = {0};
    const char *path = NULL;

    for (; !path && arguments && *arguments; arguments++)
        path = find_own_file(*arguments);
    read_parent_command(&command);
    for (char **word = command.words; !path && *word && strcmp(*word, "--") != 0; word++)
        if (strncmp(*word, "-f", 2) == 0)
            path = (*word)[2] ? *word + 2 : word[1];
    return path ? strdup(path) : NULL;
}
