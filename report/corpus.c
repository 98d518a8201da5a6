#include "report/corpus.h"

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
static bool holds_finds(const char *name)
{
    return strcmp(name, "queue") == 0 || starts_with(name, "crashes") || starts_with(name, "hangs");
}

static bool is_crashes_folder(const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) && starts_with(basename(real), "crashes");
}

static bool is_wanted(const struct folder *folder, const char *name, const char *path)
{
    if (name[0] == '.')
        return false;
    if (folder->kind == FOLDER_INSTANCE)
        return holds_finds(name) && has_entry(path, ".");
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
    const char *a = ((const struct report_input *)left)->path,
               *b = ((const struct report_input *)right)->path;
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

/* NOLINTBEGIN(misc-no-recursion): bounded by the longest path */
/* Both are false if out of memory. */
static bool take_path(const char *path, const struct folder *parent, struct report *report);

/* Entry by entry: fts would hold some 300 bytes for each file of the folder. */
static bool take_folder(struct folder folder, struct report *report)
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
        fine =
            path && (!is_wanted(&folder, entry->d_name, path) || take_path(path, &folder, report));
        free(path);
    }
    if (fine && errno)
        report->warn("cannot read %s: %s", folder.path, strerror(errno));
    if (directory)
        closedir(directory);
    return fine;
}

static bool take_path(const char *path, const struct folder *parent, struct report *report)
{
    struct stat status;
    if (stat(path, &status) != 0)
        report->warn("cannot read %s: %s", path, strerror(errno));
    else if (S_ISREG(status.st_mode))
        return report_add_input(report, path);
    else if (S_ISDIR(status.st_mode))
        return take_folder(
            (struct folder){path, FOLDER_PLAIN, status.st_dev, status.st_ino, parent}, report);
    else
        report->warn("%s is left out: it is neither a file nor a folder", path);
    return true;
}
/* NOLINTEND(misc-no-recursion) */

bool corpus_list(const char *path, struct report *report, struct error *error)
{
    uint32_t first = report->inputs.count;
    if (access(path, R_OK) != 0)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    if (!take_path(path, NULL, report))
        return error_no_memory(error);
    if (report->inputs.count == first)
        return error_set(
            error, "%s holds no inputs; give a folder of files, or an AFL++ output folder", path);
    qsort(report->inputs.items + first, report->inputs.count - first, sizeof *report->inputs.items,
          compare_inputs);
    return true;
}

const char *corpus_shared_extension(const struct report *report)
{
    const char *shared = NULL;
    for (uint32_t i = 0; i < report->inputs.count; i++) {
        const char *dot = strrchr(basename(report->inputs.items[i].path), '.');
        if (!dot || strlen(dot + 1) > LONGEST_EXTENSION ||
            (shared && strcasecmp(shared, dot + 1) != 0))
            return NULL;
        if (!shared)
            shared = dot + 1;
    }
    return shared;
}
