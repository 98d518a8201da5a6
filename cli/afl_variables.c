#include "cli/afl_variables.h"

#include "base/array.h"
#include "base/text.h"

#include <string.h>

#define PRELOAD "LD_PRELOAD="

/* The options point to these until the program ends. */
static ARRAY(char *) taken;

static bool keep(char *change)
{
    if (change && ARRAY_RESERVE(taken, 1)) {
        taken.items[taken.count++] = change;
        return true;
    }
    free(change);
    return false;
}

/* NAME=VALUE, with spaces between them, and with a value in quotes if it holds any. */
static bool take_assignments(const char *text, struct error *error)
{
    for (const char *at = text; at && *(at += strspn(at, " "));) {
        int name_size = (int)strcspn(at, "= ");
        const char *value = at + name_size + (at[name_size] == '=');
        bool quoted = *value == '\'' || *value == '"';
        const char *end = quoted ? strchr(value + 1, *value) : value + strcspn(value, " ");
        if (!name_size || at[name_size] != '=' || !end)
            return error_set(error, "AFL_TARGET_ENV must be a list such as A=1 B='2 3', not: %s",
                             text);
        value += quoted;
        if (!keep(text_format("%.*s=%.*s", name_size, at, (int)(end - value), value)))
            return error_no_memory(error);
        at = end + quoted;
    }
    return true;
}

static bool take_commas(const char *text)
{
    for (const char *at = text; at && *(at += strspn(at, ",")); at += strcspn(at, ","))
        if (!keep(strndup(at, strcspn(at, ","))))
            return false;
    return true;
}

static bool take_preload(struct target_options *options, const char *list)
{
    const char *others = target_preload_list(options);
    if (!list || !*list || (others && strcmp(others, list) == 0))
        return true;
    if (!keep(text_format(PRELOAD "%s%s%s", list, others ? ":" : "", others ? others : "")))
        return false;
    options->environment.items[options->environment.count++] = taken.items[taken.count - 1];
    return true;
}

bool afl_variables_take(struct target_options *options, struct error *error)
{
    static const char *const names[] = {"AFL_PRELOAD", "AFL_TARGET_ENV", "AFL_CRASH_EXITCODE",
                                        "QEMU_SET_ENV", "QEMU_UNSET_ENV"};
    struct target_names *changes = &options->environment;
    const char *crash_exit = getenv("AFL_CRASH_EXITCODE");

    if (!take_assignments(getenv("AFL_TARGET_ENV"), error))
        return false;
    if (!take_commas(getenv("QEMU_UNSET_ENV")) || !take_commas(getenv("QEMU_SET_ENV")))
        return error_no_memory(error);
    const char **items =
        reallocarray(changes->items, taken.count + changes->count + 1, sizeof *items);
    if (!items)
        return error_no_memory(error);
    memmove(items + taken.count, items, changes->count * sizeof *items);
    for (uint32_t i = 0; i < taken.count; i++)
        items[i] = taken.items[i];
    *changes = (struct target_names){items, changes->count + taken.count};
    if (!take_preload(options, getenv("AFL_PRELOAD")))
        return error_no_memory(error);

    if (crash_exit && *crash_exit)
        options->crash_exits[(uint8_t)strtol(crash_exit, NULL, 10)] = true;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        unsetenv(names[i]);
    return true;
}
