#include "feedback/afl/stored_command.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADING "ptedge campaign "
#define VERSION 1
#define LAST_LINE "end"
#define LARGEST_FILE (16 << 20)
#define TYPE_IT "type the target's command after '--'"

static const char *const kind_names[WORD_KIND_COUNT] = {"directory", "target-option", "fuzz-option",
                                                        "argument", "variable"};

void stored_command_add(struct stored_command *command, enum word_kind kind, const char *word)
{
    char *copy = ARRAY_RESERVE(command->words[kind], 2) ? strdup(word) : NULL;
    command->out_of_memory |= !copy;
    if (copy) {
        command->words[kind].items[command->words[kind].count++] = copy;
        command->words[kind].items[command->words[kind].count] = NULL;
    }
}

void stored_command_free(struct stored_command *command)
{
    for (size_t kind = 0; kind < WORD_KIND_COUNT; kind++) {
        for (uint32_t i = 0; i < command->words[kind].count; i++)
            free(command->words[kind].items[i]);
        ARRAY_FREE(command->words[kind]);
    }
}

bool stored_command_exists(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" STORED_COMMAND_FILE, folder);
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static void write_lines(const struct stored_command *command, FILE *file)
{
    fprintf(file, HEADING "%d\n", VERSION);
    for (size_t kind = 0; kind < WORD_KIND_COUNT; kind++) {
        for (uint32_t i = 0; i < command->words[kind].count; i++) {
            fprintf(file, "%s ", kind_names[kind]);
            for (const char *at = command->words[kind].items[i]; *at; at++) {
                if (*at == '\n' || *at == '\\')
                    fputc('\\', file);
                fputc(*at == '\n' ? 'n' : *at, file);
            }
            fputc('\n', file);
        }
    }
    fputs(LAST_LINE "\n", file);
}

/* Not by whole_file, which would follow a link that another user has put there. */
bool stored_command_write(const struct stored_command *command, const char *folder,
                          struct error *error)
{
    char path[PATH_MAX], draft[PATH_MAX];
    if (command->out_of_memory)
        return error_no_memory(error);
    snprintf(path, sizeof path, "%s/" STORED_COMMAND_FILE, folder);
    snprintf(draft, sizeof draft, "%s/." STORED_COMMAND_FILE "XXXXXX", folder);
    int fd = mkostemp(draft, O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (file) {
        write_lines(command, file);
        bool is_written = !ferror(file);
        if (fclose(file) == 0 && is_written && rename(draft, path) == 0)
            return true;
    }
    error_set(error, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0)
        unlink(draft);
    if (fd >= 0 && !file)
        close(fd);
    return false;
}

static bool check_is_own(int fd, const char *path, struct error *error)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_set(error, "cannot read %s: %s; " TYPE_IT, path, strerror(errno));
    if (status.st_uid != geteuid())
        return error_set(error, "the stored command is not run, as another user owns %s; " TYPE_IT,
                         path);
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(error,
                         "the stored command is not run, as other users can write to %s; " TYPE_IT
                         ", or check " STORED_COMMAND_FILE " and use chmod go-w",
                         path);
    return S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && status.st_size <= LARGEST_FILE) ||
           error_set(error, "%s is no stored command; " TYPE_IT, path);
}

/* A line of a kind that this version does not know is skipped. */
static void take_line(struct stored_command *command, char *line)
{
    char *word = line, *to;
    const char *name = strsep(&word, " ");
    if (!word)
        return;
    to = word;
    for (const char *at = word; *at; at++) {
        bool is_escaped = at[0] == '\\' && at[1];
        at += is_escaped;
        *to++ = (char)(is_escaped && *at == 'n' ? '\n' : *at);
    }
    *to = '\0';
    for (enum word_kind kind = 0; kind < WORD_KIND_COUNT; kind++)
        if (strcmp(name, kind_names[kind]) == 0)
            stored_command_add(command, kind, word);
}

static bool read_lines(struct stored_command *command, FILE *file, const char *path,
                       struct error *error)
{
    char *line = NULL;
    size_t capacity = 0;
    bool has_heading =
        getline(&line, &capacity, file) > 0 && strncmp(line, HEADING, strlen(HEADING)) == 0;
    long version = has_heading ? strtol(line + strlen(HEADING), NULL, 10) : 0;
    bool is_whole = false;
    while (version == VERSION && !is_whole && getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        is_whole = strcmp(line, LAST_LINE) == 0;
        take_line(command, line);
    }
    free(line);
    if (version > VERSION)
        return error_set(error, "%s is from a later ptedge (version %ld); use that, or " TYPE_IT,
                         path, version);
    if (command->out_of_memory)
        return error_no_memory(error);
    return (is_whole && command->words[WORD_DIRECTORY].count == 1) ||
           error_set(error, "%s is damaged or cut short; " TYPE_IT, path);
}

bool stored_command_read(struct stored_command *command, const char *folder, struct error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" STORED_COMMAND_FILE, folder);
    int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC), fd = -1;
    bool is_own = check_is_own(folder_fd, folder, error);
    if (is_own) {
        fd = openat(folder_fd, STORED_COMMAND_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        is_own = check_is_own(fd, path, error);
    }
    FILE *file = is_own ? fdopen(fd, "r") : NULL;
    bool is_read =
        is_own && (file ? read_lines(command, file, path, error) : error_no_memory(error));
    if (file)
        fclose(file);
    else if (fd >= 0)
        close(fd);
    if (folder_fd >= 0)
        close(folder_fd);
    return is_read;
}
