/* The emulated source: qemu-user runs the program, and our plugin in it writes the packets. */
#include "harness/emulated/trace_reader.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OTHER_QEMU                                                                                 \
    "use Debian 12's qemu-user, or build QEMU 6.2 to 11.0 with './configure --enable-plugins "     \
    "--target-list=x86_64-linux-user,i386-linux-user' and give --qemu PATH"

/* With these features 64-bit glibc clears and copies by REP, which QEMU runs a byte at a time. */
#define CPU_WITHOUT_FAST_STRINGS "max,-erms,-fsrm"

/* For programs of this width, unless `given` names one. Refuses one that cannot load a plugin. */
static bool find_qemu(const char *given, unsigned bits, char path[PATH_MAX], struct error *error)
{
    const char *name = given ? given : bits == 64 ? "qemu-x86_64" : "qemu-i386";
    if (!find_executable(name, path)) {
        if (given)
            return error_set(error, "cannot run --qemu %s: %s", name, strerror(errno));
        return error_set(error,
                         "the emulated source needs %s, which is not in PATH; install it with "
                         "'sudo apt install qemu-user', or give --qemu PATH",
                         name);
    }
    struct program qemu;
    if (program_find(&qemu, path, error) && !qemu.dynamic)
        return error_set(
            error, "%s is linked statically, so it cannot load ptedge's plugin; " OTHER_QEMU, path);
    return true;
}

/* The loader's variables and the user's own for the target must not act on QEMU itself. */
static bool is_for_target_alone(const struct target_options *options, const char *variable)
{
    for (size_t i = 0; i < options->environment.count; i++)
        if (strcmp(variable, options->environment.items[i]) == 0 && !strchr(variable, ',') &&
            strncmp(variable, "QEMU_", 5) != 0)
            return true;
    return strncmp(variable, "LD_", 3) == 0;
}

/* QEMU passes the rest of its environment on. */
static bool move_to_arguments(struct root_command *command, struct error *error)
{
    struct strings *variables = &command->variables, *arguments = &command->arguments;
    for (uint32_t i = variables->list.count; i-- > 0;) {
        const char *variable = variables->list.items[i];
        if (!is_for_target_alone(command->options, variable))
            continue;
        if (strchr(variable, ','))
            return error_set(error, "QEMU cannot pass on %s, as it has a comma", variable);
        strings_add(arguments, "-E");
        strings_add(arguments, "%s", variable);
        variable_unset(variables, variable);
    }
    return true;
}

static bool prepare(struct root_command *command, struct error *error)
{
    char qemu[PATH_MAX], plugin[64];
    if (!find_qemu(command->options->qemu, command->program->bits, qemu, error) ||
        !command_hold_helper(command, "plugin.so", plugin, error) ||
        !preload_agent(command, true, error))
        return false;

    struct strings own = command->arguments, *arguments = &command->arguments;
    *arguments = (struct strings){0};
    strings_add(arguments, "%s", qemu);
    if (command->program->bits == 64 && !getenv("QEMU_CPU")) {
        strings_add(arguments, "-cpu");
        strings_add(arguments, CPU_WITHOUT_FAST_STRINGS);
    }
    strings_add(arguments, "-plugin");
    strings_add(arguments, "%s,keeper=%d,agent=%d", plugin, command->keeper, command->serves);
    strings_add(arguments, "-U");
    strings_add(arguments, "LD_PRELOAD");
    bool moved = move_to_arguments(command, error);
    strings_add(&command->variables, "LD_PRELOAD=%s", plugin);
    strings_add(arguments, "-0");
    strings_add(arguments, "%s", own.list.items[0]);
    strings_add(arguments, "%s", command->file);
    for (uint32_t i = 1; i < own.list.count; i++)
        strings_add(arguments, "%s", own.list.items[i]);
    strings_free(&own);
    memcpy(command->file, qemu, sizeof qemu);
    return moved;
}

static void explain(const struct root_command *command, const char *how, const char *last_words,
                    struct error *error)
{
    error_set(error, "%s could not start '%s' with ptedge's plugin; it %s%s; " OTHER_QEMU,
              command->file, command->program->path, how, last_words);
}

/* These reserve terabytes, and QEMU keeps a record of each page. */
static bool has_shadow_memory(const struct program *program, const struct target_options *options)
{
    const char *preloaded = target_preload_list(options);
    return program->bits == 64 &&
           (file_has_symbol(program->path, "__asan_init", false) ||
            file_has_symbol(program->path, "__msan_init", false) ||
            file_has_symbol(program->path, "__tsan_init", false) ||
            (preloaded && (strstr(preloaded, "libasan.") || strstr(preloaded, "clang_rt.asan"))));
}

static bool is_asked_for(void)
{
    return getenv("QEMU_LD_PREFIX") || getenv("QEMU_CPU");
}

static const struct launcher *launcher_for(const struct program *program,
                                           const struct target_options *options, struct error *why)
{
    static const struct launcher launcher = {.prepare = prepare,
                                             .fork_obstacle = preload_obstacle,
                                             .explain = explain,
                                             .largest_snapshot_mib = 256};
    char qemu[PATH_MAX];
    if (has_shadow_memory(program, options)) {
        error_set(why,
                  "'%s' is built with a sanitizer whose shadow memory QEMU cannot hold; use "
                  "another --source",
                  program->path);
        return NULL;
    }
    return find_qemu(options->qemu, program->bits, qemu, why) ? &launcher : NULL;
}

static void describe(const struct target_options *options, struct source_facts *facts)
{
    struct error why;
    facts->subject = "QEMU";
    snprintf(facts->text, sizeof facts->text, "loads the plugin");
    find_qemu(options->qemu, 64, facts->tool, &why);
}

const struct source_type emulated_source = {.name = "emulated",
                                            .launcher_for = launcher_for,
                                            .open = trace_reader_open,
                                            .describe = describe,
                                            .is_asked_for = is_asked_for};
