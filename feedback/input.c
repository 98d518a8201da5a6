#include "feedback/input.h"

#include "base/whole_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SIZE 65536

/* Sets errno if it fails: to EFBIG past the limit of an input. */
static bool read_all(int fd, input_buffer *buffer)
{
    ssize_t size = 0;

    buffer->count = 0;
    do {
        buffer->count += (uint32_t)size;
        if (buffer->count > TARGET_MAX_INPUT) {
            errno = EFBIG;
            return false;
        }
        size = ARRAY_RESERVE(*buffer, READ_SIZE)
                   ? TEMP_FAILURE_RETRY(read(fd, buffer->items + buffer->count, READ_SIZE))
                   : -1;
    } while (size > 0);
    return size == 0;
}

bool input_read(input_buffer *buffer, struct target_input *input, struct error *error)
{
    lseek(STDIN_FILENO, 0, SEEK_SET);
    bool done = read_all(STDIN_FILENO, buffer);
    *input = (struct target_input){buffer->items, buffer->count};
    if (!done && errno == EFBIG)
        return error_set(error, "standard input is longer than the limit of %zu MiB",
                         TARGET_MAX_INPUT >> 20);
    return done || error_set(error, "cannot read standard input: %s", strerror(errno));
}

static bool read_file(const char *path, input_buffer *buffer)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return false;
    /* Reading a pipe would take the input from the target. */
    bool done = lseek(fd, 0, SEEK_SET) == 0 && read_all(fd, buffer);
    int cause = errno;
    close(fd);
    errno = cause;
    return done;
}

bool input_read_file(const char *path, input_buffer *buffer, struct target_input *input,
                     struct error *error)
{
    bool done = read_file(path, buffer);
    *input = (struct target_input){buffer->items, buffer->count};
    if (!done && errno == EFBIG)
        return error_set(error, "it is larger than %zu MiB", TARGET_MAX_INPUT >> 20);
    return done || error_set(error, "%s", strerror(errno));
}

bool input_read_single(struct target_options *options, input_buffer *buffer, struct error *error)
{
    struct target_input *input = &options->start_input;
    if (!(options->input_file && isatty(STDIN_FILENO)) && !input_read(buffer, input, error))
        return false;
    if (options->input_file && !input->size && read_file(options->input_file, buffer))
        *input = (struct target_input){buffer->items, buffer->count};
    return true;
}

bool input_replace_pipe(struct error *error)
{
    input_buffer buffer = {0};
    struct target_input input;
    struct stat status;

    if (fstat(STDIN_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode))
        return true;
    int fd = memfd_create("input", MFD_CLOEXEC);
    bool done = input_read(&buffer, &input, error) &&
                ((pwrite(fd, input.data, input.size, 0) == (ssize_t)input.size &&
                  dup2(fd, STDIN_FILENO) == STDIN_FILENO) ||
                 error_set(error, "cannot keep standard input: %s", strerror(errno)));
    if (fd >= 0)
        close(fd);
    ARRAY_FREE(buffer);
    return done;
}

bool input_is_named_as_crash(const char *path)
{
    return strstr(path, "crashes/") || strstr(path, "heap_errors/") ||
           strstr(basename(path), ",sig:") ||
           strncmp(basename(path), "crash-", strlen("crash-")) == 0;
}

static void visit_side_files(struct input_backup *backup, bool remove_new)
{
    const char *name = basename(backup->path);
    char path[PATH_MAX];
    int folder_size = (int)(name - backup->path);

    snprintf(path, sizeof path, "%.*s.", folder_size, backup->path);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, name, strlen(name)) != 0 || entry->d_name[strlen(name)] != '.')
            continue;
        uint64_t hash = XXH3_64bits(entry->d_name, strlen(entry->d_name));
        snprintf(path, sizeof path, "%.*s%s", folder_size, backup->path, entry->d_name);
        if (!remove_new)
            index_add_hash(&backup->others, hash);
        else if (!index_has_hash(&backup->others, hash))
            unlink(path);
    }
    if (folder)
        closedir(folder);
}

void input_backup_tidy(struct input_backup *backup)
{
    if (backup->path)
        visit_side_files(backup, true);
}

void input_backup_save(struct input_backup *backup, const char *path)
{
    backup->path = path && read_file(path, &backup->saved) ? path : NULL;
    if (backup->path)
        visit_side_files(backup, false);
}

bool input_backup_restore(struct input_backup *backup, struct error *error)
{
    const input_buffer *saved = &backup->saved;

    if (!backup->path ||
        (read_file(backup->path, &backup->found) && backup->found.count == saved->count &&
         memcmp(backup->found.items, saved->items, saved->count) == 0))
        return true;
    FILE *file = fopen(backup->path, "we");
    bool written = file && fwrite(saved->items, 1, saved->count, file) == saved->count;
    if (file && fclose(file) == 0 && written)
        return true;
    return error_set(error, "the target changed its input, and %s cannot be written again: %s",
                     backup->path, strerror(errno));
}

void input_backup_free(struct input_backup *backup)
{
    ARRAY_FREE(backup->saved);
    ARRAY_FREE(backup->found);
    index_free(&backup->others);
}

static bool write_kept(const char *folder, uint64_t hash, const char *suffix, const void *bytes,
                       size_t size)
{
    struct whole_file file;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%016" PRIx64 "%s", folder, hash, suffix);
    if (!whole_file_open(&file, path))
        return false;
    if (size)
        fwrite(bytes, 1, size, file.stream);
    return whole_file_commit(&file);
}

bool input_keep(const char *folder, const struct target_input *input,
                const struct input_backup *backup, const char *reason)
{
    struct target_input kept = {backup->saved.items, backup->saved.count};
    input_buffer buffer = {0};
    bool done = input || backup->path || input_read(&buffer, &kept, &(struct error){0});

    kept = input ? *input : kept;
    uint64_t hash = XXH3_64bits(kept.data, kept.size);
    done = done && (mkdir(folder, 0700) == 0 || errno == EEXIST) &&
           write_kept(folder, hash, "", kept.data, kept.size) &&
           write_kept(folder, hash, ".txt", reason, strlen(reason));
    ARRAY_FREE(buffer);
    return done;
}
