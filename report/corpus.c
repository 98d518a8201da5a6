#include "report/corpus.h"

#include "report/text.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum folder_kind {
    FOLDER_PLAIN,
    FOLDER_INSTANCE, /* one afl-fuzz's */
    FOLDER_CAMPAIGN, /* it holds instances */
};

static bool has_entry(const char *folder, const char *name)
{
    char *path = text_format("%s/%s", folder, name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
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
    for (struct dirent *entry; directory && !found && (entry = readdir(directory));) {
        if (entry->d_name[0] == '.' || entry->d_type == DT_REG)
            continue;
        char *path = text_format("%s/%s", folder, entry->d_name);
        found = is_instance(path);
        free(path);
    }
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

static bool is_wanted(const FTSENT *entry)
{
    if (entry->fts_level == FTS_ROOTLEVEL)
        return true;
    if (entry->fts_name[0] == '.')
        return false;
    if (entry->fts_parent->fts_number == FOLDER_INSTANCE)
        return entry->fts_info != FTS_F && holds_finds(entry->fts_name);
    if (entry->fts_parent->fts_number == FOLDER_CAMPAIGN)
        return entry->fts_info != FTS_F && has_entry(entry->fts_path, "queue/");
    return strcmp(entry->fts_name, "README.txt") != 0 ||
           !starts_with(entry->fts_parent->fts_name, "crashes");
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
    const char *a = ((const struct input *)left)->path, *b = ((const struct input *)right)->path;
    uint64_t a_time = time_found(a), b_time = time_found(b);
    return a_time != b_time ? COMPARE(a_time, b_time) : strverscmp(a, b);
}

static void take_entry(FTS *tree, FTSENT *entry, struct report *report)
{
    if (entry->fts_info == FTS_DP)
        return;
    if (!is_wanted(entry))
        fts_set(tree, entry, FTS_SKIP);
    else if (entry->fts_info == FTS_F)
        PUSH(report->inputs, (struct input){.path = allocated(strdup(entry->fts_path))});
    else if (entry->fts_info == FTS_D)
        entry->fts_number = is_instance(entry->fts_path)      ? FOLDER_INSTANCE
                            : holds_instance(entry->fts_path) ? FOLDER_CAMPAIGN
                                                              : FOLDER_PLAIN;
    else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
        text_warn("cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
    else if (entry->fts_info != FTS_DC)
        text_warn("%s is left out: it is neither a file nor a folder", entry->fts_path);
}

bool corpus_list(const char *path, struct report *report)
{
    uint32_t first = report->inputs.count;
    FTS *tree = access(path, R_OK) == 0
                    ? fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL)
                    : NULL;
    if (!tree) {
        text_warn("cannot read %s: %s", path, strerror(errno));
        return false;
    }
    for (FTSENT *entry; (entry = fts_read(tree));)
        take_entry(tree, entry, report);
    fts_close(tree);
    if (report->inputs.count == first) {
        text_warn("%s holds no inputs; give a folder of files, or an AFL++ output folder", path);
        return false;
    }
    qsort(report->inputs.items + first, report->inputs.count - first, sizeof *report->inputs.items,
          compare_inputs);
    return true;
}
