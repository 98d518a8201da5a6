#include "report/triage/repeat.h"

#include "harness/program.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *repeat_obstacle(const struct target_options *options)
{
    return options->socket.port ? "--socket"
           : options->library   ? NULL
           : options->function  ? "--function"
           : options->input_in  ? "--input-in"
           : options->terminal  ? "--terminal"
                                : NULL;
}

static bool is_printable(const char *word)
{
    char shown[TEXT_SIZE];

    return strcmp(PRINTABLE(word, shown), word) == 0;
}

/* For any shell, and so for the one that gdb starts. */
static void put_quoted(FILE *out, const char *word)
{
    bool is_plain = *word && fnmatch("*[!A-Za-z0-9@%+=:,./_-]*", word, 0) != 0;

    fputs(is_plain ? " " : " '", out);
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    fputs(is_plain ? "" : "'", out);
}

/* For the user's shell. Bytes that would act on a terminal are spelt out. */
static void put_word(FILE *out, const char *word)
{
    if (is_printable(word)) {
        put_quoted(out, word);
        return;
    }
    fputs(" $'", out);
    for (const unsigned char *at = (const unsigned char *)word; *at; at++)
        if (*at < ' ' || *at > '~' || *at == '\'' || *at == '\\')
            fprintf(out, "\\%03o", *at);
        else
            fputc(*at, out);
    fputc('\'', out);
}

/* Text that becomes one word of the command. */
struct nested {
    FILE *out;
    char *text;
    size_t size;
};

static bool begin(struct nested *nested)
{
    return (nested->out = open_memstream(&nested->text, &nested->size));
}

/* `put` is for the word that it has become. */
static bool end(struct nested *nested, FILE *out, void (*put)(FILE *, const char *))
{
    bool fine = fclose(nested->out) == 0;

    if (fine)
        put(out, nested->text);
    free(nested->text);
    return fine;
}

static bool put_argument(FILE *out, const char *argument, const char *input,
                         void (*put)(FILE *, const char *))
{
    struct nested word;

    if (!begin(&word))
        return false;
    for (const char *mark; input && (mark = strstr(argument, "@@")); argument = mark + 2)
        fprintf(word.out, "%.*s%s", (int)(mark - argument), argument, input);
    fputs(argument, word.out);
    return end(&word, out, put);
}

/* By way of `env`, so that the variables reach the target, and neither gdb nor its shell. */
static bool put_environment(FILE *out, const struct target_options *options,
                            const struct surroundings *surroundings, struct target *target,
                            const struct account *account)
{
    const struct target_names *changes = &options->environment;
    const char *preloaded = target_preload_list(options);
    const char *checker = target_info(target)->bits == 64 ? "heap64.so" : "heap32.so";
    char path[PATH_MAX];
    bool checks_heap =
        account->is_from_heap_check && find_helper(checker, path, &(struct error){0});
    bool is_go = strncmp(account->message, "panic: ", strlen("panic: ")) == 0 ||
                 strncmp(account->message, "fatal error: ", strlen("fatal error: ")) == 0;
    bool is_sanitized = account->kind == BUG_SANITIZER || strstr(account->message, "Sanitizer: ");
    struct nested wrapper;

    if (!changes->count && !surroundings->variables.count && !checks_heap && !is_go &&
        !is_sanitized)
        return true;
    if (!begin(&wrapper))
        return false;
    fputs("set exec-wrapper env", wrapper.out);
    for (size_t i = 0; i < changes->count; i++) {
        if (!strchr(changes->items[i], '=')) {
            fputs(" -u", wrapper.out);
            put_quoted(wrapper.out, changes->items[i]);
        }
    }
    fputs(is_go ? " GOTRACEBACK=crash" : "", wrapper.out);
    fputs(is_sanitized
              ? " ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=abort_on_error=1:halt_on_error=1"
              : "",
          wrapper.out);
    for (uint32_t i = 0; i < surroundings->variables.count; i++)
        put_quoted(wrapper.out, surroundings->variables.items[i]);
    for (size_t i = 0; i < changes->count; i++)
        if (strchr(changes->items[i], '='))
            put_quoted(wrapper.out, changes->items[i]);
    char *list = checks_heap ? text_format("LD_PRELOAD=%s%s%s", preloaded ? preloaded : "",
                                           preloaded ? ":" : "", path)
                             : NULL;
    if (list)
        put_quoted(wrapper.out, list);
    free(list);
    fputs(" -ex", out);
    return end(&wrapper, out, put_word) && (list || !checks_heap);
}

/* What gdb would pass by. */
static void put_stops(FILE *out, const struct account *account)
{
    if (account->how == CRASH_CHILD)
        fputs(" -ex 'set follow-fork-mode child'", out);
    if (account->how == CRASH_PANIC)
        fputs(" -ex 'set breakpoint pending on' -ex 'break _Unwind_RaiseException'", out);
    if (account->how == CRASH_PANIC || account->how == CRASH_EXIT)
        fputs(" -ex 'catch syscall exit_group'", out);
}

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');

    return !extension || !*extension || (dot && strcmp(dot + 1, extension) == 0);
}

/* To redirect the input drops the arguments that gdb was given, so they go with `run`. */
static bool put_run(FILE *out, char *const *argv, const char *input, bool is_redirected)
{
    struct nested run;
    bool fine = true;

    fputs(" -ex", out);
    if (!is_redirected) {
        fputs(" run --args", out);
        put_word(out, argv[0]);
        while (*++argv)
            fine &= put_argument(out, *argv, input, put_word);
        return fine;
    }
    if (!begin(&run))
        return false;
    fputs("run", run.out);
    for (size_t i = 1; argv[i]; i++)
        put_quoted(run.out, argv[i]);
    fputs(" <", run.out);
    put_quoted(run.out, input);
    fine = end(&run, out, put_word);
    fputs(" --args", out);
    put_word(out, argv[0]);
    return fine;
}

static bool put_command(FILE *out, const struct target_options *options,
                        const struct surroundings *surroundings, struct target *target,
                        const struct account *account, char *const *argv, const char *input)
{
    bool names_file = false;
    char copy[PATH_MAX];

    for (size_t i = 1; input && options->pass_input && !options->library && argv[i]; i++)
        names_file |= strstr(argv[i], "@@") != NULL;
    if (surroundings->directory) {
        fputs("cd", out);
        put_word(out, surroundings->directory);
        fputs(" && ", out);
    }
    const char *place = options->input_file;
    if (!place && names_file && !has_extension(input, options->input_extension)) {
        snprintf(copy, sizeof copy, "./bug-%016" PRIx64 ".%s", account->id,
                 options->input_extension);
        place = copy;
    }
    if (place && input) {
        fputs("cp --", out);
        put_word(out, input);
        put_word(out, place);
        fputs(" && ", out);
    }
    fputs("gdb -q", out);
    put_stops(out, account);
    bool is_redirected = input && !names_file && !place && !options->socket.port;
    if (!is_redirected)
        input = !names_file ? NULL : place ? place : input;
    return put_environment(out, options, surroundings, target, account) &&
           put_run(out, argv, input, is_redirected);
}

char *repeat_command(const struct target_options *options, const struct surroundings *surroundings,
                     struct target *target, const struct account *account, const char *input)
{
    char **driver = options->library ? target_driver_command(target) : NULL;
    char *const *argv = options->library ? driver : options->argv;
    struct nested command = {0};
    bool fine = argv && (!repeat_obstacle(options) || options->socket.port) && begin(&command) &&
                put_command(command.out, options, surroundings, target, account, argv, input);

    if (fine && options->socket.port)
        fprintf(command.out, "  # then send the input to %s",
                target_describe_socket(options->socket, (char[TARGET_SOCKET_SIZE]){0}));
    else if (fine && account->kind == BUG_HANG)
        fputs("  # then press Ctrl-C", command.out);
    target_driver_command_free(driver);
    if (command.out && fclose(command.out) == 0 && fine)
        return command.text;
    free(command.text);
    return NULL;
}
