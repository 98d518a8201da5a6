#include "harness/hardware/mapped_files.h"

#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* A line is "START-END MODE OFFSET DEVICE INODE PATH". */
static bool parse_line(char *line, struct target_mapping *mapping)
{
    char *rest, *fields[5];
    line[strcspn(line, "\n")] = '\0';
    for (size_t i = 0; i < 5; i++)
        if (!(fields[i] = strtok_r(i ? NULL : line, " ", &rest)))
            return false;
    mapping->path = rest + strspn(rest, " ");
    mapping->offset = strtoull(fields[2], NULL, 16);
    mapping->address = strtoull(fields[0], &rest, 16);
    mapping->size = strtoull(rest + 1, NULL, 16) - mapping->address;
    return strchr(fields[1], 'x') != NULL;
}

bool mapped_files_visit(pid_t pid,
                        void (*visit)(void *context, const struct target_mapping *mapping),
                        void *context)
{
    char path[32], *line = NULL;
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    struct target_mapping mapping = {.pid = pid};
    for (size_t size; getline(&line, &size, file) > 0;)
        if (parse_line(line, &mapping))
            visit(context, &mapping);
    free(line);
    fclose(file);
    return true;
}

/* Devices do not compare: overlayfs and btrfs give stat their own. An overlay may also put its
 * layer's number in the high bits of an inode's. */
static bool has_inode(const char *path, uint64_t inode)
{
    struct stat status;
    return stat(path, &status) == 0 && (uint32_t)status.st_ino == (uint32_t)inode;
}

static bool is_on_overlay(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

struct file_search {
    const struct target_mapping *wanted;
    uint64_t inode;
    char *path;
};

static void take_if_same(void *context, const struct target_mapping *mapping)
{
    const struct file_search *search = context;
    const struct target_mapping *wanted = search->wanted;
    if (wanted->address - mapping->address < mapping->size &&
        (strcmp(basename(mapping->path), basename(wanted->path)) == 0 ||
         has_inode(mapping->path, search->inode)))
        snprintf(search->path, PATH_MAX, "%s", mapping->path);
}

void mapped_file_find(const struct target_mapping *mapping, uint64_t inode, char path[PATH_MAX])
{
    /* A layer's file has the overlay's path at the end of its own. */
    for (const char *end = mapping->path; *end; end = strchrnul(end + 1, '/')) {
        if (has_inode(end, inode)) {
            snprintf(path, PATH_MAX, "%s", end);
            return;
        }
    }
    path[0] = '\0';
    mapped_files_visit(mapping->pid, take_if_same, &(struct file_search){mapping, inode, path});
    if (path[0])
        return;
    /* An overlay may number a file otherwise than its layer does, so there that proves nothing. */
    bool is_another = access(mapping->path, F_OK) == 0 && !is_on_overlay(mapping->path);
    snprintf(path, PATH_MAX, "%s%s", mapping->path, is_another ? " (replaced)" : "");
}
