/* What launchers work with, and the plainest of them. */
#include "harness/launcher.h"

#include "harness/common/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void strings_add(struct strings *strings, const char *format, ...)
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

void strings_free(struct strings *strings)
{
    while (strings->list.count)
        free(strings->list.items[--strings->list.count]);
    ARRAY_FREE(strings->list);
}

static char **find_variable(const struct strings *variables, const char *name)
{
    size_t length = strcspn(name, "=");
    for (uint32_t i = 0; i < variables->list.count; i++) {
        char **variable = &variables->list.items[i];
        if (strncmp(*variable, name, length) == 0 && (*variable)[length] == '=')
            return variable;
    }
    return NULL;
}

const char *variable_value(const struct strings *variables, const char *name)
{
    char **variable = find_variable(variables, name);
    return variable ? strchr(*variable, '=') + 1 : NULL;
}

void variable_unset(struct strings *variables, const char *name)
{
    char **variable = find_variable(variables, name);
    if (variable) {
        free(*variable);
        *variable = variables->list.items[--variables->list.count];
    }
}

bool command_hold_helper(struct root_command *command, const char *name, char path[64],
                         struct error *error)
{
    char real_path[PATH_MAX];
    if (!find_helper(name, real_path, error))
        return false;
    int fd = open(real_path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, "cannot read %s: %s", real_path, strerror(errno));
    command->held_helpers[command->held_count++] = fd;
    snprintf(path, 64, CHANNEL_PATH, getpid(), fd);
    return true;
}

void command_preload(struct root_command *command, const char *path)
{
    const char *others = variable_value(&command->variables, "LD_PRELOAD");
    strings_add(&command->variables, "LD_PRELOAD=%s%s%s", others ? others : "", others ? ":" : "",
                path);
    if (others)
        variable_unset(&command->variables, "LD_PRELOAD"); /* the first of the two */
}

void command_add_settings(struct root_command *command, bool hypercalls)
{
    strings_add(&command->variables, AGENT_VARIABLE "=%d %d %d %s", command->keeper, hypercalls,
                command->load_late, command->entry);
}

bool preload_agent(struct root_command *command, bool hypercalls, struct error *error)
{
    if (!command->serves)
        return true;
    command_add_settings(command, hypercalls);
    if (command->options->library) /* the driver has the agent in it */
        return true;
    char agent[64];
    if (!command_hold_helper(command, command->program->bits == 64 ? "agent64.so" : "agent32.so",
                             agent, error))
        return false;
    /* Last, so that the agent gets the `main` of a library that replaces the program's. */
    command_preload(command, agent);
    return true;
}

const char *preload_obstacle(const struct program *program)
{
    if (program->takes_agent)
        return NULL;
    return program->dynamic ? "does not start through glibc" : "is linked statically";
}

static bool prepare(struct root_command *command, struct error *error)
{
    return preload_agent(command, false, error);
}

const struct launcher preload_launcher = {
    .prepare = prepare, .fork_obstacle = preload_obstacle, .largest_snapshot_mib = 16};
