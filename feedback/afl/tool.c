#include "feedback/afl/tool.h"

#include <argz.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

/* The start of a command line. It has at least one word, which may be empty. */
struct command_line {
    char text[COMMAND_SIZE], *words[COMMAND_SIZE + 1];
    int count;
};

static void read_parent_command(struct command_line *command)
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
    struct command_line command = {0};

    read_parent_command(&command);
    return strcmp(basename(command.text), "afl-showmap") == 0
               ? parse_showmap_options(command.count, command.words)
               : (struct showmap_options){0};
}

bool tool_studies_one_input(void)
{
    struct command_line command = {0};

    read_parent_command(&command);
    return strcmp(basename(command.text), "afl-tmin") == 0 ||
           strcmp(basename(command.text), "afl-analyze") == 0;
}

/* The value of an option of the tool's, in `command`. */
static const char *find_option(struct command_line *command, const char *option)
{
    read_parent_command(command);
    for (char **word = command->words; *word && strcmp(*word, "--") != 0; word++)
        if (strncmp(*word, option, 2) == 0)
            return (*word)[2] ? *word + 2 : word[1];
    return NULL;
}

/* The tools make @@ an absolute path, and leave what stands around it, as in --input=@@,raw. */
char *tool_own_file(char *const *arguments)
{
    struct command_line command = {0};
    const char *extension = find_option(&command, "-e");

    for (; *arguments; arguments++) {
        const char *path = strchr(*arguments, '/'), *end;
        if ((end = strstr(*arguments, "/.cur_input"))) {
            end += strlen("/.cur_input");
            if (extension && *end == '.' && strncmp(end + 1, extension, strlen(extension)) == 0)
                end += 1 + strlen(extension);
        } else if ((end = strstr(*arguments, "/.afl-"))) { /* such as .afl-tmin-temp-PID */
            end += strcspn(end, "0123456789");
            end += strspn(end, "0123456789");
        }
        if (end && *end != '/' && *end != '_')
            return strndup(path, (size_t)(end - path));
    }
    return NULL;
}

char *tool_named_file(void)
{
    struct command_line command = {0};
    const char *path = find_option(&command, "-f");

    return path ? strdup(path) : NULL;
}
