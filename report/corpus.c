#include "report/corpus.h"

#include "base/sorted.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_EXTENSION 16

enum folder_kind {
    FOLDER_PLAIN,
    FOLDER_INSTANCE, /* one afl-fuzz's */
    FOLDER_CAMPAIGN, /* it holds instances */
};

struct folder {
    const char *path;
    enum folder_kind kind;
    dev_t device;
    ino_t inode;
    const struct folder *parent;
};

static bool join(const char *folder, const char *name, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static bool has_entry(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return join(folder, name, path) && access(path, F_OK) == 0;
}

static bool is_instance(const char *folder)
{
    return has_entry(folder, "queue/") &&
           (has_entry(folder, "fuzzer_stats") || has_entry(folder, "fuzzer_setup") ||
            has_entry(folder, "crashes/") || has_entry(folder, "hangs/"));
}

static bool holds_instance(const char *folder)
{
    DIR *directory = opendir(folder);
    bool found = false;
    char path[PATH_MAX];
    for (struct dirent *entry; directory && !found && (entry = readdir(directory));)
        found = entry->d_name[0] != '.' && entry->d_type != DT_REG &&
                join(folder, entry->d_name, path) && is_instance(path);
    if (directory)
        closedir(directory);
    return found;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A resumed campaign keeps its earlier finds in folders such as crashes.2024-01-31-12:00:00. */
static bool holds_finds(const struct corpus *corpus, const char *name)
{
    return (strcmp(name, "queue") == 0 && !corpus->only_failures) || starts_with(name, "crashes") ||
           starts_with(name, "hangs");
}

static bool is_crashes_folder(const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) && starts_with(basename(real), "crashes");
}

static bool is_wanted(const struct corpus *corpus, const struct folder *folder, const char *name,
                      const char *path)
{
    if (name[0] == '.')
        return false;
    if (folder->kind == FOLDER_INSTANCE)
        return holds_finds(corpus, name) && has_entry(path, ".");
    if (folder->kind == FOLDER_CAMPAIGN)
        return has_entry(path, "queue/");
    return strcmp(name, "README.txt") != 0 || !is_crashes_folder(folder->path);
}

/* AFL++ names a find with the campaign's age, but not a copy that it synced from elsewhere. */
static uint64_t time_found(const char *path)
{
    const char *name = basename(path), *field = strstr(name, ",time:");
    return starts_with(name, "id:") && field ? strtoull(field + strlen(",time:"), NULL, 10)
                                             : UINT64_MAX;
}

static int compare_inputs(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    uint64_t a_time = time_found(a), b_time = time_found(b);
    return a_time != b_time ? COMPARE(a_time, b_time) : strverscmp(a, b);
}

/* A link can lead back to a folder that is being read. */
static bool is_inside_itself(const struct folder *folder)
{
    for (const struct folder *outer = folder->parent; outer; outer = outer->parent)
        if (outer->device == folder->device && outer->inode == folder->inode)
            return true;
    return false;
}

static bool add_path(struct corpus *corpus, const char *path)
{
    char *copy = ARRAY_RESERVE(corpus->paths, 1) ? strdup(path) : NULL;
    if (copy)
        corpus->paths.items[corpus->paths.count++] = copy;
    return copy != NULL;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by the longest path */
/* Both are false if out of memory. */
static bool take_path(const char *path, const struct folder *parent, struct corpus *corpus);

/* Entry by entry: fts would hold some 300 bytes for each file of the folder. */
static bool take_folder(struct folder folder, struct corpus *corpus)
{
    if (is_inside_itself(&folder))
        return true;
    folder.kind = is_instance(folder.path)      ? FOLDER_INSTANCE
                  : holds_instance(folder.path) ? FOLDER_CAMPAIGN
                                                : FOLDER_PLAIN;
    const char *separator = folder.path[strlen(folder.path) - 1] == '/' ? "" : "/";
    DIR *directory = opendir(folder.path);
    bool fine = directory || errno != ENOMEM;
    for (struct dirent *entry; directory && fine && (errno = 0, entry = readdir(directory));) {
        char *path = text_format("%s%s%s", folder.path, separator, entry->d_name);
        fine = path && (!is_wanted(corpus, &folder, entry->d_name, path) ||
                        take_path(path, &folder, corpus));
        free(path);
    }
    if (fine && errno)
        corpus->warn("cannot read %s: %s", folder.path, strerror(errno));
    if (directory)
        closedir(directory);
    return fine;
}

static bool take_path(const char *path, const struct folder *parent, struct corpus *corpus)
{
    struct stat status;
    if (stat(path, &status) != 0)
        corpus->warn("cannot read %s: %s", path, strerror(errno));
    else if (S_ISREG(status.st_mode))
        return add_path(corpus, path);
    else if (S_ISDIR(status.st_mode))
        return take_folder(
            (struct folder){path, FOLDER_PLAIN, status.st_dev, status.st_ino, parent}, corpus);
    else
        corpus->warn("%s is left out: it is neither a file nor a folder", path);
    return true;
}
/* NOLINTEND(misc-no-recursion) */

bool corpus_list(struct corpus *corpus, const char *path, struct error *error)
{
    uint32_t first = corpus->paths.count;
    if (access(path, R_OK) != 0)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    if (!take_path(path, NULL, corpus))
        return error_no_memory(error);
    bool is_campaign = is_instance(path) || holds_instance(path);
    if (is_campaign && !corpus->campaign)
        corpus->campaign = path;
    if (corpus->paths.count == first && is_campaign && corpus->only_failures)
        return true;
    if (corpus->paths.count == first)
        return error_set(
            error, "%s holds no inputs; give a folder of files, or an AFL++ output folder", path);
    qsort(corpus->paths.items + first, corpus->paths.count - first, sizeof *corpus->paths.items,
          compare_inputs);
    return true;
}

void corpus_free(struct corpus *corpus)
{
    for (uint32_t i = 0; i < corpus->paths.count; i++)
        free(corpus->paths.items[i]);
    ARRAY_FREE(corpus->paths);
}

bool corpus_names_hang(const char *path)
{
    const char *folder = basename(path) - (basename(path) != path);
    while (folder > path && folder[-1] != '/')
        folder--;
    return starts_with(folder, "hangs") && starts_with(basename(path), "id:");
}

static const char *shared_extension(const struct corpus *corpus)
{
    const char *shared = NULL;
    for (uint32_t i = 0; i < corpus->paths.count; i++) {
        const char *dot = strrchr(basename(corpus->paths.items[i]), '.');
        if (!dot || strlen(dot + 1) > LONGEST_EXTENSION ||
            (shared && strcasecmp(shared, dot + 1) != 0))
            return NULL;
        if (!shared)
            shared = dot + 1;
    }
    return shared;
}

void corpus_suit_target(const struct corpus *corpus, struct target_options *target)
{
    if (!target->input_extension)
        target->input_extension = shared_extension(corpus);
    if (!target->start_file && target->argv && (target->entry || target->function) &&
        corpus->paths.count)
        target->start_file = corpus->paths.items[0];
}
