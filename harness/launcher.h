/* How a program is started, and how the fork server gets into it. Where the packets come from is
 * another matter, so sources can share a launcher. */
#ifndef HARNESS_LAUNCHER_H
#define HARNESS_LAUNCHER_H

#include "base/array.h"
#include "harness/program.h"

/* Owns its strings. All zero is empty. */
struct strings {
    ARRAY(char *) list;
    bool failed; /* memory ran out, which whoever made the list checks once, at the end */
};

__attribute__((format(printf, 2, 3))) void strings_add(struct strings *strings, const char *format,
                                                       ...);
void strings_free(struct strings *strings);

/* For a list of NAME=VALUE. `name` may go on with '=' and anything. The value is NULL if unset. */
const char *variable_value(const struct strings *variables, const char *name);
void variable_unset(struct strings *variables, const char *name);

#define MOST_HELD_HELPERS 2

/* What the root executes. A launcher gets the target's own command, and changes it. */
struct root_command {
    char file[PATH_MAX]; /* absolute; for a library, the driver that calls it */
    struct strings arguments, variables;

    const struct target_options *options;
    const struct program *program;
    pid_t keeper;
    bool serves;       /* the root is to become the fork server; false in exec mode */
    bool load_late;    /* the library is to be loaded in each worker */
    const char *entry; /* empty for main, or as place_resolve gives it */
    int held_helpers[MOST_HELD_HELPERS];
    size_t held_count;
};

/* Gives a path to one of our files that holds no space or colon, as LD_PRELOAD needs. */
bool command_hold_helper(struct root_command *command, const char *name, char path[64],
                         struct error *error);

/* Adds a library to the end of LD_PRELOAD. */
void command_preload(struct root_command *command, const char *path);

/* Adds AGENT_VARIABLE, from which the fork server takes its settings. With `hypercalls`, the agent
 * leaves memory and tracing to what answers common/hypercall.h. */
void command_add_settings(struct root_command *command, bool hypercalls);

struct launcher {
    bool (*prepare)(struct root_command *command, struct error *error);

    /* Optional. Why no fork server gets into this program, to follow "the target", or NULL. */
    const char *(*fork_obstacle)(const struct program *program);

    /* Optional. The command ended before the source saw the program start: words the failure from
     * how `file` ended and the last that it wrote, which is empty or follows ": ". */
    void (*explain)(const struct root_command *command, const char *how, const char *last_words,
                    struct error *error);

    /* Past this size, putting a snapshot back takes longer than a fork does. */
    unsigned largest_snapshot_mib;

    bool follows_exec; /* it can bring --follow-exec about */
    bool has_runtime;  /* so it serves what target_runtime_option names */
};

/* Executes the program itself, with the agent preloaded. Others may build on its parts. */
extern const struct launcher preload_launcher;
bool preload_agent(struct root_command *command, bool hypercalls, struct error *error);
const char *preload_obstacle(const struct program *program);

#endif
