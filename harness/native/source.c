/* The native source: our runtime translates the program in its own process. See harness/runtime. */
#include "harness/native/native.h"
#include "harness/runtime/shared.h"

#include <cpuid.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_TRANSLATION_CACHE ((size_t)128 << 20)

bool runtime_prepare(struct root_command *command, unsigned flags, struct error *error)
{
    const struct target_options *options = command->options;
    size_t cache =
        options->translation_cache ? options->translation_cache : DEFAULT_TRANSLATION_CACHE;
    if (command->serves)
        flags |= options->library || command->entry[0] || target_starts_at_socket(options)
                     ? RUNTIME_SERVE_AT_ENTRY
                     : RUNTIME_SERVE_AT_MAIN;
    if (options->library)
        command_add_settings(command, false);
    strings_add(&command->variables, RUNTIME_VARIABLE "=%d %u %zu %s", command->keeper, flags,
                cache >> 10, command->file);
    return find_helper("runtime", command->file, error);
}

static bool prepare(struct root_command *command, struct error *error)
{
    return runtime_prepare(
        command,
        (command->options->follow_exec ? RUNTIME_FOLLOW_EXEC : 0) |
            (command->options->probe ? RUNTIME_PROBE : 0) |
            (modules_choose_generated(command->options) ? RUNTIME_TRACE_GENERATED : 0),
        error);
}

static const struct launcher *launcher_for(const struct program *program,
                                           const struct target_options *options, struct error *why)
{
    static const struct launcher launcher = {
        .prepare = prepare, .follows_exec = true, .has_runtime = true};
    unsigned unused, features = 0;
    __get_cpuid(1, &unused, &unused, &features, &unused);
    if (program->bits != 64)
        error_set(why, "the native source takes only 64-bit programs, and '%s' has 32 bits",
                  program->path);
    else if (!(features & bit_OSXSAVE))
        error_set(why, "the native source needs a CPU with XSAVE");
    else if (options->qemu && !options->source)
        error_set(why, "--qemu asks for the emulated source");
    else
        return &launcher;
    return NULL;
}

static void describe(const struct target_options *options, struct source_facts *facts)
{
    (void)options;
    snprintf(facts->text, sizeof facts->text, "translates 64-bit programs");
}

const struct source_type native_source = {.name = "native",
                                          .launcher_for = launcher_for,
                                          .open = runtime_reader_open,
                                          .describe = describe};
