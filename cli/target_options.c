#include "cli/target_options.h"

#include "cli/afl_variables.h"
#include "cli/numbers.h"
#include "cli/warning.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    KEY_SOURCE = 0x7400,
    KEY_FALL_BACK,
    KEY_MODE,
    KEY_MODULE,
    KEY_EXCLUDE,
    KEY_ENTRY,
    KEY_TIMEOUT,
    KEY_ENV,
    KEY_UNSET,
    KEY_CRASH_EXIT,
    KEY_HEAP_CHECK,
    KEY_FOLLOW_EXEC,
    KEY_TRANSLATION_CACHE,
    KEY_QEMU,
    KEY_LIBRARY,
    KEY_FUNCTION,
    KEY_EXIT,
    KEY_SOCKET,
    KEY_INPUT_IN,
    KEY_TERMINAL,
    KEY_START_INPUT,
};

static const struct argp_option option_table[] = {
    /* First, for target_options_unchecked_argp to leave out. */
    {"heap-check", KEY_HEAP_CHECK, "WHICH", 0,
     "Run inputs again with a checking allocator: off, new (default in a campaign) or all", 0},
    {"source", KEY_SOURCE, "SOURCE", 0, "", 0},
    {"fall-back", KEY_FALL_BACK, NULL, 0,
     "Leave --source hardware if runs keep losing trace, as auto does", 0},
    {"mode", KEY_MODE, "MODE", 0, "auto (default), exec, fork, snapshot, or loop for a library", 0},
    {"module", KEY_MODULE, "NAME", 0,
     "Trace only this program or library; repeatable (default: all but the C and C++ runtime)", 0},
    {"exclude", KEY_EXCLUDE, "NAME", 0, "Do not trace this program or library; repeatable", 0},
    {"entry", KEY_ENTRY, "PLACE", 0,
     "Start each run at this [MODULE:]SYMBOL or [MODULE:]ADDRESS (default: main)", 0},
    {"exit", KEY_EXIT, "PLACE", 0, "End a run here; repeatable", 0},
    {"timeout", KEY_TIMEOUT, "MS", 0, "End a run after this many milliseconds", 0},
    {"env", KEY_ENV, "NAME=VALUE", 0, "Set a variable for the target alone; repeatable", 0},
    {"unset", KEY_UNSET, "NAME", 0, "Hide a variable from the target; repeatable", 0},
    {"crash-exit", KEY_CRASH_EXIT, "STATUS", 0,
     "Take an exit with this status for a crash; repeatable", 0},
    {"follow-exec", KEY_FOLLOW_EXEC, NULL, 0,
     "Also trace the programs that the target starts; the target may then be a script", 0},
    {"translation-cache", KEY_TRANSLATION_CACHE, "N", 0,
     "Memory for the native source's translations, from 1M to 2G (default: 128M)", 0},
    {"qemu", KEY_QEMU, "PATH", 0, "The emulator (default: qemu-x86_64 or qemu-i386 in PATH)", 0},
    {"library", KEY_LIBRARY, "LIB", 0, "Run a function of this library, in place of a program", 0},
    {"function", KEY_FUNCTION, "PLACE", 0,
     "Run this function, of --library or inside the program, on the input's address and size "
     "(default for a library: LLVMFuzzerTestOneInput)",
     0},
    {"input-in", KEY_INPUT_IN, "REGISTER,REGISTER", 0,
     "Where --function or --entry gets that address and size (default: rdi,rsi)", 0},
    {"socket", KEY_SOCKET, "[tcp:|udp:]PORT", 0,
     "Give the input to a server on this port, or to its client; no network is used", 0},
    {"input-file", 'f', "PATH", 0, "Write the input to this path, which the target reads", 0},
    {"terminal", KEY_TERMINAL, NULL, 0, "Give the input as if it were typed at a terminal", 0},
    {"start-input", KEY_START_INPUT, "FILE", 0,
     "The input that the target finds before its entry (default: the first one)", 0},
    {0},
};

static void add_name(struct target_names *names, const char *name, struct argp_state *state)
{
    const char **items = reallocarray(names->items, names->count + 1, sizeof *items);
    if (!items) {
        argp_failure(state, EXIT_FAILURE, ENOMEM, "cannot keep the options");
        return;
    }
    items[names->count++] = name;
    names->items = items;
}

const struct source_type *target_options_parse_source(const char *text, struct argp_state *state)
{
    const struct source_type *source = target_source_named(text);
    char names[TARGET_SOURCE_LIST_SIZE];
    if (!source && strcasecmp(text, "auto") != 0)
        argp_error(state, "--source takes %s, not '%s'", target_source_list(names), text);
    return source;
}

char *target_options_source_help(void)
{
    char names[TARGET_SOURCE_LIST_SIZE], *text;
    return asprintf(&text, "%s (default: auto)", target_source_list(names)) < 0 ? NULL : text;
}

static char *fill_help(int key, const char *text, void *input)
{
    (void)input;
    return key == KEY_SOURCE ? target_options_source_help() : (char *)text;
}

static enum target_mode parse_mode(const char *text, struct argp_state *state)
{
    for (enum target_mode mode = TARGET_MODE_AUTO; mode <= TARGET_MODE_LOOP; mode++)
        if (strcasecmp(text, target_mode_name(mode)) == 0)
            return mode;
    argp_error(state, "--mode takes auto, exec, fork, snapshot or loop, not '%s'", text);
    return TARGET_MODE_AUTO;
}

static const char *const heap_check_names[] = {
    [HEAP_CHECK_OFF] = "off", [HEAP_CHECK_NEW] = "new", [HEAP_CHECK_ALL] = "all"};

static enum heap_check parse_heap_check(const char *text, struct argp_state *state)
{
    for (enum heap_check policy = HEAP_CHECK_OFF; policy <= HEAP_CHECK_ALL; policy++)
        if (strcasecmp(text, heap_check_names[policy]) == 0)
            return policy;
    argp_error(state, "--heap-check takes off, new or all, not '%s'", text);
    return HEAP_CHECK_DEFAULT;
}

static unsigned parse_timeout(const char *text, struct argp_state *state)
{
    uint64_t milliseconds = 0;
    if (!parse_number(text, &milliseconds) || milliseconds > INT_MAX)
        argp_error(state, "--timeout takes a number of milliseconds, not '%s'", text);
    return (unsigned)milliseconds;
}

static uint8_t parse_exit_status(const char *text, struct argp_state *state)
{
    uint64_t status = 0;
    if (!parse_number(text, &status) || status > UINT8_MAX)
        argp_error(state, "--crash-exit takes an exit status from 0 to 255, not '%s'", text);
    return (uint8_t)status;
}

static size_t parse_translation_cache(const char *text, struct argp_state *state)
{
    uint64_t size = 0;
    if (!parse_size(text, &size) || size < UINT64_C(1) << 20 || size > UINT64_C(2) << 30)
        argp_error(state, "--translation-cache takes a size from 1M to 2G, not '%s'", text);
    return size;
}

static struct target_socket parse_socket(const char *text, struct argp_state *state)
{
    bool is_udp = strncasecmp(text, "udp:", 4) == 0;
    uint64_t port = 0;
    if (!parse_number(text + (is_udp || strncasecmp(text, "tcp:", 4) == 0 ? 4 : 0), &port) ||
        !port || port > UINT16_MAX)
        argp_error(state, "--socket takes a port from 1 to 65535, as in 80 or udp:53, not '%s'",
                   text);
    return (struct target_socket){(uint16_t)port, is_udp};
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct target_options *options = state->input;

    switch (key) {
    case KEY_SOURCE:
        options->source = target_options_parse_source(text, state);
        return 0;
    case KEY_FALL_BACK:
        options->fall_back = true;
        return 0;
    case KEY_MODE:
        options->mode = parse_mode(text, state);
        return 0;
    case KEY_MODULE:
        add_name(&options->modules, text, state);
        return 0;
    case KEY_EXCLUDE:
        add_name(&options->excludes, text, state);
        return 0;
    case KEY_ENTRY:
        options->entry = text;
        return 0;
    case KEY_TIMEOUT:
        options->timeout_ms = parse_timeout(text, state);
        return 0;
    case KEY_ENV:
        if (text[0] == '=' || !strchr(text, '='))
            argp_error(state, "--env takes NAME=VALUE, not '%s'", text);
        add_name(&options->environment, text, state);
        return 0;
    case KEY_CRASH_EXIT:
        options->crash_exits[parse_exit_status(text, state)] = true;
        return 0;
    case KEY_HEAP_CHECK:
        options->heap_check = parse_heap_check(text, state);
        return 0;
    case KEY_UNSET:
        add_name(&options->environment, text, state);
        return 0;
    case KEY_FOLLOW_EXEC:
        options->follow_exec = true;
        return 0;
    case KEY_TRANSLATION_CACHE:
        options->translation_cache = parse_translation_cache(text, state);
        return 0;
    case KEY_QEMU:
        options->qemu = text;
        return 0;
    case KEY_LIBRARY:
        options->library = text;
        return 0;
    case KEY_FUNCTION:
        options->function = text;
        return 0;
    case KEY_EXIT:
        add_name(&options->exits, text, state);
        return 0;
    case KEY_SOCKET:
        options->socket = parse_socket(text, state);
        return 0;
    case KEY_INPUT_IN:
        if (!target_parse_registers(text, (uint8_t[2]){0}))
            argp_error(state, "--input-in takes two 64-bit registers, such as rsi,rdx, not '%s'",
                       text);
        options->input_in = text;
        return 0;
    case 'f':
        options->input_file = text;
        return 0;
    case KEY_TERMINAL:
        options->terminal = true;
        return 0;
    case KEY_START_INPUT:
        options->start_file = text;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp target_options_argp = {
    .options = option_table, .parser = parse_option, .help_filter = fill_help};

const struct argp target_options_unchecked_argp = {
    .options = option_table + 1, .parser = parse_option, .help_filter = fill_help};

void target_options_take_command(struct target_options *options, struct argp_state *state)
{
    options->argv = &state->argv[state->next - 1];
    state->next = state->argc;
}

static void check_way_in(const struct target_options *options, struct argp_state *state)
{
    bool is_call = options->library || options->function || options->input_in;
    bool takes_file = options->input_file;
    for (size_t i = 1; options->argv && options->argv[i]; i++)
        takes_file |= strstr(options->argv[i], "@@") != NULL;
    if (options->function && options->entry && !options->library)
        argp_error(state, "in a program, --function is the entry: give it or --entry, not both");
    if (options->input_in && !options->function && !options->entry && !options->library)
        argp_error(state, "--input-in needs --function or --entry, the place where it applies");
    if (options->socket.port && (is_call || takes_file || options->terminal))
        argp_error(state, "--socket gives the target its input, so it goes with none of @@, -f, "
                          "--terminal, --function and --input-in");
    if (options->terminal && (options->library || takes_file))
        argp_error(
            state,
            "--terminal gives the target its input, so it goes with none of @@, -f and --library");
}

void target_options_require_target(struct target_options *options, struct argp_state *state)
{
    struct error error;

    if (options->argv && options->library)
        argp_error(state, "give a program or --library, not both");
    if (!options->argv && !options->library)
        argp_error(state, "no target: give a program after '--', or --library");
    check_way_in(options, state);
    options->warn = warn_printable;
    if (!afl_variables_take(options, &error))
        argp_failure(state, EXIT_FAILURE, 0, "%s", error.text);
}

struct argument_list {
    char **items;
    size_t count;
    bool failed;
};

static void append(struct argument_list *list, const char *prefix, const char *value)
{
    if (!value || list->failed)
        return;
    list->failed = asprintf(&list->items[list->count], "%s%s", prefix, value) < 0;
    if (list->failed)
        list->items[list->count] = NULL;
    else
        list->count++;
}

static void append_names(struct argument_list *list, const char *prefix, struct target_names names)
{
    for (size_t i = 0; i < names.count; i++)
        append(list, prefix, names.items[i]);
}

char **target_options_arguments(const struct target_options *options)
{
    size_t words = 0;
    while (options->argv && options->argv[words])
        words++;
    size_t most = sizeof option_table / sizeof *option_table + options->modules.count +
                  options->excludes.count + options->exits.count + options->environment.count +
                  sizeof options->crash_exits + words + 2;
    struct argument_list list = {.items = calloc(most, sizeof *list.items)};
    if (!list.items)
        return NULL;

    char timeout[16], cache[24], socket[TARGET_SOCKET_SIZE];
    snprintf(cache, sizeof cache, "%zu", options->translation_cache);
    snprintf(timeout, sizeof timeout, "%u", options->timeout_ms);
    append(&list, "--source=", options->source ? target_source_name(options->source) : NULL);
    append(&list, "--fall-back", options->fall_back ? "" : NULL);
    append(&list, "--mode=", options->mode ? target_mode_name(options->mode) : NULL);
    append_names(&list, "--module=", options->modules);
    append_names(&list, "--exclude=", options->excludes);
    for (size_t i = 0; i < options->environment.count; i++) {
        const char *change = options->environment.items[i];
        append(&list, strchr(change, '=') ? "--env=" : "--unset=", change);
    }
    for (unsigned status = 0; status <= UINT8_MAX; status++) {
        char number[4];
        snprintf(number, sizeof number, "%u", status);
        append(&list, "--crash-exit=", options->crash_exits[status] ? number : NULL);
    }
    append(&list, "--entry=", options->entry);
    append(&list, "--timeout=", options->timeout_ms ? timeout : NULL);
    append(&list, "--heap-check=", heap_check_names[options->heap_check]);
    append(&list, "--follow-exec", options->follow_exec ? "" : NULL);
    append(&list, "--translation-cache=", options->translation_cache ? cache : NULL);
    append(&list, "--qemu=", options->qemu);
    append(&list, "--library=", options->library);
    append(&list, "--function=", options->function);
    append_names(&list, "--exit=", options->exits);
    append(&list, "--socket=",
           options->socket.port ? target_describe_socket(options->socket, socket) : NULL);
    append(&list, "--input-in=", options->input_in);
    append(&list, "--input-file=", options->input_file);
    append(&list, "--terminal", options->terminal ? "" : NULL);
    append(&list, "--start-input=", options->start_file);
    append(&list, "", words ? "--" : NULL);
    for (size_t i = 0; i < words; i++)
        append(&list, "", options->argv[i]);
    if (!list.failed)
        return list.items;
    target_arguments_free(list.items);
    return NULL;
}

void target_arguments_free(char **arguments)
{
    for (size_t i = 0; arguments && arguments[i]; i++)
        free(arguments[i]);
    free(arguments);
}

void target_options_free(struct target_options *options)
{
    free(options->modules.items);
    free(options->excludes.items);
    free(options->environment.items);
    free(options->exits.items);
    options->exits = options->modules = options->excludes = options->environment =
        (struct target_names){0};
}
