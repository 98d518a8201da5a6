#include "cli/remembered.h"

#include "base/text.h"
#include "cli/memory.h"
#include "cli/target_options.h"

#include <err.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#define DEEPEST_INPUT 3 /* as in OUT/default/queue/FILE */

/* The options point into these until the program ends. */
static struct stored_command stored;
static ARRAY(char *) kept;

static char typed_in[PATH_MAX]; /* the working directory that was left, or empty */
static struct surroundings surroundings;

static char *keep(char *text)
{
    PUSH(kept, allocated(text));
    return text;
}

/* Those of a login session would be stale, and secrets do not belong in a folder that is shared. */
static bool is_worth_storing(const char *variable)
{
    static const char patterns[] = "@(_|PWD|OLDPWD|SHLVL|TERM|COLUMNS|LINES|*DISPLAY|*TMPDIR|SSH_*|"
                                   "TMUX*|DBUS_*|XDG_@(RUNTIME|SESSION)_*|AFL_NO_UI|PTEDGE_*|"
                                   "*@(TOKEN|SECRET|PASSW|CREDENTIAL|API_KEY|ACCESS_KEY)*)";
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(variable, "="), variable);
    return fnmatch(patterns, name, FNM_EXTMATCH | FNM_CASEFOLD) != 0;
}

void remembered_note_target(struct stored_command *command, const struct target_options *options)
{
    struct target_options own = *options;
    char *directory = getcwd(NULL, 0);
    own.argv = NULL;
    if (own.start_file && strcmp(basename(own.start_file), START_INPUT_FILE) == 0)
        own.start_file = NULL; /* so that the folder can be moved */
    char **words = allocated(target_options_arguments(&own));

    stored_command_add(command, WORD_DIRECTORY, directory ? directory : "/");
    for (char **word = words; *word; word++)
        stored_command_add(command, WORD_TARGET_OPTION, *word);
    for (char **word = options->argv; word && *word; word++)
        stored_command_add(command, WORD_ARGUMENT, *word);
    for (char **variable = environ; *variable; variable++)
        if (is_worth_storing(*variable))
            stored_command_add(command, WORD_VARIABLE, *variable);
    target_arguments_free(words);
    free(directory);
}

const char *remembered_typed_path(const char *path)
{
    if (!path || !typed_in[0] || path[0] == '/' || strcmp(path, "-") == 0)
        return path;
    return keep(text_format("%s/%s", typed_in, path));
}

const struct surroundings *remembered_surroundings(void)
{
    return &surroundings;
}

void print_word(FILE *out, const char *word)
{
    static char shown[TEXT_SIZE];
    bool is_plain = *word && fnmatch("*[!A-Za-z0-9@%+=:,./_-]*", word, 0) != 0;
    fputs(is_plain ? " " : " '", out);
    for (const char *at = PRINTABLE(word, shown); *at; at++)
        if (*at == '\'')
            fputs("'\\''", out);
        else
            fputc(*at, out);
    fputs(is_plain ? "" : "'", out);
}

static bool find_folder(const char *path, char folder[PATH_MAX])
{
    if (!realpath(path, folder))
        return false;
    for (int depth = 0; !stored_command_exists(folder); depth++) {
        if (depth == DEEPEST_INPUT || !folder[0])
            return false;
        *strrchr(folder, '/') = '\0';
    }
    return folder[0];
}

static void enter_directory(const char *directory)
{
    char shown[TEXT_SIZE];
    if (!getcwd(typed_in, sizeof typed_in))
        err(EXIT_FAILURE, "cannot find the working directory");
    if (strcmp(typed_in, directory) == 0)
        typed_in[0] = '\0';
    else if (chdir(directory) != 0)
        err(EXIT_FAILURE,
            "type the target's command after '--', as its working directory is not there: %s",
            PRINTABLE(directory, shown));
    else
        surroundings.directory = directory;
}

/* A variable of AFL++'s that is set now is an option that was given. */
static void take_variables(void)
{
    for (uint32_t i = 0; i < stored.words[WORD_VARIABLE].count; i++) {
        const char *variable = stored.words[WORD_VARIABLE].items[i],
                   *equals = strchr(variable, '=');
        char *name = equals ? allocated(strndup(variable, (size_t)(equals - variable))) : NULL;
        const char *now = name ? getenv(name) : NULL;
        bool is_afls = name && strncmp(name, "AFL_", 4) == 0;
        if (name && !is_afls && !(now && strcmp(now, equals + 1) == 0))
            PUSH(surroundings.variables, variable);
        if (name)
            setenv(name, equals + 1, !is_afls);
        free(name);
    }
}

/* The changes to the environment add up, and the last one wins. */
static bool is_overridden(const char *word, char **given)
{
    size_t length = strcspn(word, "=") + 1;
    if (strncmp(word, "--env=", length) == 0 || strncmp(word, "--unset=", length) == 0)
        return false;
    for (; *given; given++)
        if (strncmp(word, *given, length) == 0)
            return true;
    return false;
}

static void take_options(struct target_options *options, const char *folder)
{
    ARRAY(char *) words = {0};
    options->input_file = remembered_typed_path(options->input_file);
    options->start_file = remembered_typed_path(options->start_file);
    if (options->qemu && strchr(options->qemu, '/'))
        options->qemu = remembered_typed_path(options->qemu);
    char **given = allocated(target_options_arguments(options));

    PUSH(words, keep(text_format("ptedge: %s/" STORED_COMMAND_FILE, folder)));
    for (char **word = stored.words[WORD_TARGET_OPTION].items; word && *word; word++)
        if (!is_overridden(*word, given))
            PUSH(words, *word);
    for (char **word = given; *word; word++)
        PUSH(words, keep(strdup(*word)));
    PUSH(words, NULL);
    target_arguments_free(given);
    target_options_free(options);
    char *own_name = program_invocation_short_name;
    argp_parse(&target_options_argp, (int)words.count - 1, words.items, ARGP_NO_HELP, NULL,
               options);
    program_invocation_short_name = own_name;
    options->argv = stored.words[WORD_ARGUMENT].items;
    ARRAY_FREE(words);
}

static void take_input_settings(struct target_options *options, const char *folder)
{
    const char *start = keep(text_format("%s/" START_INPUT_FILE, folder));
    if (!options->start_file && access(start, R_OK) == 0)
        options->start_file = start;
    for (char **word = stored.words[WORD_FUZZ_OPTION].items; word && *word; word++)
        if (!options->input_extension && strncmp(*word, "-e", 2) == 0)
            options->input_extension = *word + 2;
}

static void print_command(const struct target_options *options)
{
    char **words = allocated(target_options_arguments(options));
    fprintf(stderr, "%s: the folder remembers, in", program_invocation_short_name);
    print_word(stderr, stored.words[WORD_DIRECTORY].items[0]);
    fputs(":", stderr);
    for (char **word = words; *word; word++)
        print_word(stderr, *word);
    fputc('\n', stderr);
    target_arguments_free(words);
}

const struct stored_command *remembered_recall(const char *path, struct target_options *options)
{
    char folder[PATH_MAX];
    struct error error;
    if (!find_folder(path, folder))
        return NULL;
    if (!stored_command_read(&stored, folder, &error))
        errx(EXIT_FAILURE, "%s", error.text);
    enter_directory(stored.words[WORD_DIRECTORY].items[0]);
    take_variables();
    take_options(options, folder);
    print_command(options);
    take_input_settings(options, folder);
    return &stored;
}
