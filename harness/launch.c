/* Builds the root's command and environment. */
#include "harness/runner.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct strings {
    ARRAY(char *) list;
    bool failed;
};

static __attribute__((format(printf, 2, 3))) void add(struct strings *strings, const char *format,
                                                      ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    if (ARRAY_RESERVE(strings->list, 1) && vasprintf(&text, format, arguments) >= 0)
        strings->list.items[strings->list.count++] = text;
    else
        strings->failed = true;
    va_end(arguments);
}

static void free_strings(struct strings *strings)
{
    for (uint32_t i = 0; i < strings->list.count; i++)
        free(strings->list.items[i]);
    ARRAY_FREE(strings->list);
}

/* Removes the variable that `assignment` names, and returns it for the caller to free. */
static char *take(struct strings *variables, const char *assignment)
{
    size_t length = strcspn(assignment, "=") + 1;
    for (uint32_t i = 0; i < variables->list.count; i++) {
        char *variable = variables->list.items[i];
        if (strncmp(variable, assignment, length) == 0) {
            variables->list.items[i] = variables->list.items[--variables->list.count];
            return variable;
        }
    }
    return NULL;
}

static void set(struct strings *variables, const char *assignment)
{
    free(take(variables, assignment));
    add(variables, "%s", assignment);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool uses_agent(const struct target *target)
{
    return target->info.mode != TARGET_MODE_EXEC;
}

static void add_agent(const struct target *target, struct strings *variables)
{
    add(variables, AGENT_VARIABLE "=%d %d %d %s", target->keeper.pid,
        target->info.source == TARGET_SOURCE_EMULATED, target->load_late, target->entry);
    if (target->options.library)
        return;
    char *others = take(variables, "LD_PRELOAD=");
    add(variables, "LD_PRELOAD=" CHANNEL_PATH "%s%s", target->keeper.pid, CHANNEL_AGENT,
        others ? ":" : "", others ? strchr(others, '=') + 1 : "");
    free(others);
}

static void list_variables(const struct target *target, struct strings *variables)
{
    /* Lazy binding would be redone in each run, and gives the PLT other edges. */
    add(variables, "LD_BIND_NOW=%s", getenv("LD_BIND_LAZY") ? "" : "1");
    for (char **variable = environ; *variable; variable++)
        if (!starts_with(*variable, "__AFL_") && !starts_with(*variable, "LD_BIND_NOW="))
            add(variables, "%s", *variable);
    for (size_t i = 0; i < target->options.environment.count; i++)
        set(variables, target->options.environment.items[i]);
    if (uses_agent(target))
        add_agent(target, variables);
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
        add(arguments, "%s", text);
    else
        arguments->failed = true;
    free(text);
}

static void add_arguments(const struct target *target, struct strings *arguments)
{
    const struct target_options *options = &target->options;
    if (options->library) {
        add(arguments, "%s", target->program.as_found);
        add(arguments, "%s", options->function ? options->function : "LLVMFuzzerTestOneInput");
        return;
    }
    for (size_t i = 1; options->argv[i]; i++)
        add_argument(arguments, options->argv[i], target->input.path);
}

/* QEMU passes its environment on, but the loader's variables must not act on QEMU itself. */
static bool add_emulator(const struct target *target, struct strings *arguments,
                         struct strings *variables, struct error *error)
{
    int keeper = target->keeper.pid;
    add(arguments, "%s", target->qemu);
    add(arguments, "-plugin");
    add(arguments, CHANNEL_PATH ",keeper=%d,agent=%d", keeper, CHANNEL_PLUGIN, keeper,
        uses_agent(target));
    add(arguments, "-U");
    add(arguments, "LD_PRELOAD");
    for (uint32_t i = variables->list.count; i-- > 0;) {
        const char *variable = variables->list.items[i];
        if (!starts_with(variable, "LD_"))
            continue;
        if (strchr(variable, ','))
            return error_set(error, "QEMU cannot pass on %s, as it has a comma", variable);
        add(arguments, "-E");
        add(arguments, "%s", variable);
        free(take(variables, variable));
    }
    add(variables, "LD_PRELOAD=" CHANNEL_PATH, keeper, CHANNEL_PLUGIN);
    add(arguments, "-0");
    return true;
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

static bool write_launch(const struct target *target, bool keep_errors, const char *file,
                         const struct strings *arguments, const struct strings *variables)
{
    struct launch launch = {.argument_count = arguments->list.count,
                            .variable_count = variables->list.count};
    if (keep_errors)
        launch.flags |= LAUNCH_KEEP_ERRORS;
    if (!uses_agent(target)) /* so that what the decoder has learnt serves the next run */
        launch.flags |= LAUNCH_FIXED_ADDRESSES;
    int fd = keeper_fd(&target->keeper, CHANNEL_LAUNCH);
    return lseek(fd, 0, SEEK_SET) == 0 && write(fd, &launch, sizeof launch) == sizeof launch &&
           write(fd, file, strlen(file) + 1) > 0 && write_strings(fd, arguments) &&
           write_strings(fd, variables);
}

bool launch_write(struct target *target, bool keep_errors, struct error *error)
{
    bool emulated = target->info.source == TARGET_SOURCE_EMULATED;
    const char *file = target->options.library ? target->caller : target->program.as_found;
    struct strings arguments = {0}, variables = {0};
    list_variables(target, &variables);

    bool written = !emulated || add_emulator(target, &arguments, &variables, error);
    add(&arguments, "%s", target->options.library ? file : target->options.argv[0]);
    if (emulated)
        add(&arguments, "%s", file);
    add_arguments(target, &arguments);
    if (written &&
        !write_launch(target, keep_errors, emulated ? target->qemu : file, &arguments, &variables))
        written = error_set(error, "cannot prepare the target's command: %s", strerror(errno));
    free_strings(&arguments);
    free_strings(&variables);
    return written;
}
