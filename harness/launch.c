/* Builds the target's own command, has the launcher change it, and hands it to the keeper. */
#include "harness/state.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void set(struct strings *variables, const char *assignment)
{
    variable_unset(variables, assignment);
    strings_add(variables, "%s", assignment);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

#define SANITIZER_OPTIONS                                                                          \
    "abort_on_error=1:halt_on_error=1:allocator_may_return_null=1:handle_segv=0:handle_sigbus=0:"  \
    "handle_sigfpe=0"

/* So that a report ends the run as a crash. The user's own options follow ours, and so win. */
static void set_sanitizer_options(struct strings *variables, bool unseen)
{
    static const char *const defaults[][2] = {
        {"ASAN_OPTIONS", SANITIZER_OPTIONS ":detect_leaks=0:detect_odr_violation=0:"
                                           "verify_asan_link_order=0"},
        {"LSAN_OPTIONS", "abort_on_error=1"},
        {"MSAN_OPTIONS", SANITIZER_OPTIONS},
        {"TSAN_OPTIONS", SANITIZER_OPTIONS},
        {"UBSAN_OPTIONS", SANITIZER_OPTIONS},
    };
    for (size_t i = 0; i < sizeof defaults / sizeof *defaults; i++) {
        const char *name = defaults[i][0], *own = variable_value(variables, name);
        strings_add(variables, "%s=%s%s:%s", name, defaults[i][1], unseen ? ":symbolize=0" : "",
                    own ? own : "");
        if (own)
            variable_unset(variables, name); /* the first of the two */
    }
}

static void list_variables(const struct target *target, struct strings *variables)
{
    /* Lazy binding would be redone in each run, and gives the PLT other edges. */
    strings_add(variables, "LD_BIND_NOW=%s", getenv("LD_BIND_LAZY") ? "" : "1");
    for (char **variable = environ; *variable; variable++)
        if (!starts_with(*variable, "__AFL_") && !starts_with(*variable, "LD_BIND_NOW="))
            strings_add(variables, "%s", *variable);
    set(variables, "GOTRACEBACK=crash");  /* a panic then aborts */
    if (target->options.explains_crashes) /* it would take far longer than the run */
        set(variables, "RUST_BACKTRACE=0");
    for (size_t i = 0; i < target->options.environment.count; i++) {
        const char *change = target->options.environment.items[i];
        if (strchr(change, '='))
            set(variables, change);
        else
            variable_unset(variables, change);
    }
    set_sanitizer_options(variables, !target->options.show_output);
}

static void add_argument(struct strings *arguments, const char *argument, const char *input_path)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out) {
        arguments->failed = true;
        return;
    }
    for (const char *mark; input_path[0] && (mark = strstr(argument, "@@")); argument = mark + 2)
        fprintf(out, "%.*s%s", (int)(mark - argument), argument, input_path);
    fputs(argument, out);
    if (fclose(out) == 0)
        strings_add(arguments, "%s", text);
    else
        arguments->failed = true;
    free(text);
}

bool launch_find_arguments(const struct target_options *options, uint8_t arguments[2])
{
    static const uint8_t in_order[] = {7, 6, 2, 1, 8, 9};
    if (!target_parse_registers(options->input_in ? options->input_in : "rdi,rsi", arguments))
        return false;
    for (size_t i = 0; i < 2; i++) {
        const uint8_t *found = memchr(in_order, arguments[i], sizeof in_order);
        if (!found)
            return false;
        arguments[i] = (uint8_t)(found - in_order);
    }
    return true;
}

static void list_arguments(const struct target *target, struct strings *arguments)
{
    const struct target_options *options = &target->options;
    strings_add(arguments, "%s", options->library ? target->driver : options->argv[0]);
    if (options->library) {
        strings_add(arguments, "%s", target->program.as_found);
        strings_add(arguments, "%s",
                    options->function ? options->function : "LLVMFuzzerTestOneInput");
        uint8_t numbers[2] = {0};
        launch_find_arguments(options, numbers);
        strings_add(arguments, "%s", target->function[0] == '@' ? target->function + 1 : "");
        strings_add(arguments, "%d%d", numbers[0], numbers[1]);
        return;
    }
    for (size_t i = 1; options->argv[i]; i++)
        add_argument(arguments, options->argv[i], target->input.path);
}

char **target_driver_command(const struct target *target)
{
    struct strings arguments = {0};
    list_arguments(target, &arguments);
    if (!arguments.failed && ARRAY_PUSH(arguments.list, NULL))
        return arguments.list.items;
    strings_free(&arguments);
    return NULL;
}

void target_driver_command_free(char **command)
{
    for (char **word = command; word && *word; word++)
        free(*word);
    free(command);
}

static bool write_strings(int fd, const struct strings *strings)
{
    for (uint32_t i = 0; i < strings->list.count; i++) {
        size_t size = strlen(strings->list.items[i]) + 1;
        if (write(fd, strings->list.items[i], size) != (ssize_t)size)
            return false;
    }
    return !strings->failed;
}

static bool write_command(int fd, const struct root_command *command, bool keep_errors)
{
    struct launch launch = {.argument_count = command->arguments.list.count,
                            .variable_count = command->variables.list.count};
    if (keep_errors)
        launch.flags |= LAUNCH_KEEP_ERRORS;
    /* So that what the decoder has learnt serves the next run. */
    if (!command->serves && !command->options->is_alone)
        launch.flags |= LAUNCH_FIXED_ADDRESSES;
    return lseek(fd, 0, SEEK_SET) == 0 && write(fd, &launch, sizeof launch) == sizeof launch &&
           write(fd, command->file, strlen(command->file) + 1) > 0 &&
           write_strings(fd, &command->arguments) && write_strings(fd, &command->variables);
}

bool launch_write(struct target *target, bool keep_errors, struct error *error)
{
    struct root_command *command = &target->command;
    keep_errors |= errors_are_kept(target);
    launch_free(command);
    *command = (struct root_command){.options = &target->options,
                                     .program = &target->program,
                                     .keeper = target->keeper.pid,
                                     .serves = target->info.mode != TARGET_MODE_EXEC,
                                     .load_late = target->load_late,
                                     .entry = target->entry};
    memcpy(command->file, target->options.library ? target->driver : target->program.as_found,
           sizeof command->file);
    list_arguments(target, &command->arguments);
    list_variables(target, &command->variables);
    if (command->arguments.failed)
        return error_no_memory(error);
    return (!target->heap || heap_link_preload(command, error)) &&
           target->launcher->prepare(command, error) &&
           (write_command(keeper_fd(&target->keeper, CHANNEL_LAUNCH), command, keep_errors) ||
            error_set(error, "cannot prepare the target's command: %s", strerror(errno)));
}

void launch_free(struct root_command *command)
{
    strings_free(&command->arguments);
    strings_free(&command->variables);
    while (command->held_count)
        close(command->held_helpers[--command->held_count]);
}
