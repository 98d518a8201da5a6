/* Decides which files are traced. */
#include "harness/state.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static const char *const runtime[] = {
    "ld",        "libc",      "libm",     "libmvec",  "libdl",     "libpthread",    "librt",
    "libutil",   "libresolv", "libnss_*", "libgcc_s", "libstdc++", "libc++",        "libc++abi",
    "libunwind", "libasan",   "liblsan",  "libtsan",  "libubsan",  "libclang_rt.*",
};

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool same_file(const char *one, const char *other)
{
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* "libz" names libz.so.1.3 and libz-1.3.so, but neither libzstd.so nor libz-ng.so. */
static bool names_file(const char *name, const char *file)
{
    size_t length = strlen(name);
    if (fnmatch(name, file, FNM_CASEFOLD) == 0)
        return true;
    if (strncasecmp(name, file, length) != 0)
        return false;
    const char *rest = file + length;
    return rest[0] == '\0' || rest[0] == '.' ||
           (rest[0] == '-' && rest[1] >= '0' && rest[1] <= '9');
}

bool target_name_matches(const char *name, const char *path)
{
    if (strchr(name, '/'))
        return same_file(name, path) || fnmatch(name, path, 0) == 0;
    if (names_file(name, base_name(path)) || same_file(name, path))
        return true;
    char link[2 * PATH_MAX]; /* such as a soname */
    snprintf(link, sizeof link, "%.*s%s", (int)(base_name(path) - path), path, name);
    return same_file(link, path);
}

static bool is_generated_name(const char *name)
{
    return strcasecmp(name, "[generated]") == 0 || strcasecmp(name, "generated") == 0;
}

static bool matches(const struct source_host *host, const char *name, const char *path)
{
    if (name[0] == '[' && is_generated_name(name)) /* which is no pattern */
        return false;
    return target_name_matches(name, path) ||
           (strcmp(path, host->program->path) == 0 &&
            names_file(name, base_name(host->program->as_found)));
}

bool target_is_runtime(const char *path)
{
    const char *file = base_name(path);
    if (strncmp(file, "ld-linux", 8) == 0 || strncmp(file, "ld-musl", 7) == 0 ||
        strstr(path, "/gconv/"))
        return true;
    for (size_t i = 0; i < sizeof runtime / sizeof *runtime; i++)
        if (names_file(runtime[i], file))
            return true;
    return false;
}

const char *target_preload_list(const struct target_options *options)
{
    static const char prefix[] = "LD_PRELOAD=";
    const char *list = getenv("LD_PRELOAD");
    for (size_t i = 0; i < options->environment.count; i++)
        if (strncmp(options->environment.items[i], prefix, strlen(prefix)) == 0)
            list = options->environment.items[i] + strlen(prefix);
    return list && *list ? list : NULL;
}

/* Its branches tell of the heap's layout, and not of the input. */
static bool is_preloaded_allocator(const struct source_host *host, const char *path)
{
    for (const char *at = target_preload_list(host->options); at && *at; at += strspn(at, ": ")) {
        char name[PATH_MAX];
        int length = (int)strcspn(at, ": ");
        snprintf(name, sizeof name, "%.*s", length, at);
        at += length;
        if (length && target_name_matches(name, path))
            return file_has_symbol(path, "malloc", true);
    }
    return false;
}

static bool is_ours(const struct source_host *host, const char *path)
{
    return strncmp(path, host->helpers, strlen(host->helpers)) == 0;
}

bool modules_choose(struct source_host *host, const char *path)
{
    const struct target_options *options = host->options;
    bool is_program = strcmp(path, host->program->path) == 0;
    if (!is_program && is_ours(host, path))
        return false;
    bool chosen = options->modules.count == 0 &&
                  (is_program || !(target_is_runtime(path) || is_preloaded_allocator(host, path)));
    for (size_t i = 0; i < options->modules.count; i++)
        if (matches(host, options->modules.items[i], path))
            chosen = host->module_found[i] = true;
    for (size_t i = 0; chosen && i < options->excludes.count; i++)
        chosen = !matches(host, options->excludes.items[i], path);
    return chosen;
}

static bool names_generated(const struct target_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (is_generated_name(names->items[i]))
            return true;
    return false;
}

bool modules_choose_generated(const struct target_options *options)
{
    return (!options->modules.count || names_generated(&options->modules)) &&
           !names_generated(&options->excludes);
}

static void list_loaded(const struct source_host *host, char *text, size_t size)
{
    size_t used = (size_t)snprintf(text, size, "%s", base_name(host->program->path));
    for (uint32_t i = 0; i < host->at_entry.count && used < size; i++) {
        const char *path = host->at_entry.items[i].path;
        if (path[0] == '/' && !is_ours(host, path) && !strstr(text, base_name(path)))
            used += (size_t)snprintf(text + used, size - used, ", %s", base_name(path));
    }
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool modules_check(const struct source_host *host, struct error *error)
{
    for (size_t i = 0; i < host->options->modules.count; i++) {
        const char *name = host->options->modules.items[i];
        if (host->module_found[i] || is_file(name) || is_generated_name(name) ||
            host->options->follow_exec)
            continue;
        char loaded[640];
        list_loaded(host, loaded, sizeof loaded);
        return error_set(error,
                         "--module %s matches nothing that the target has loaded (%s); for a "
                         "library that dlopen loads later, give its path",
                         name, loaded);
    }
    return true;
}

bool modules_complete(const struct source_host *host)
{
    const struct target_names *modules = &host->options->modules;
    for (size_t i = 0; i < modules->count; i++)
        if (!host->module_found[i] || strpbrk(modules->items[i], "*?["))
            return false;
    return modules->count != 0;
}
