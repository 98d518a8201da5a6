/* Gets an input to where the target reads it. */
#include "harness/scratch.h"
#include "harness/state.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHARED_SIZE (sizeof(uint64_t) + TARGET_MAX_INPUT)

static bool takes_file(char **argv)
{
    for (size_t i = 1; argv[i]; i++)
        if (strstr(argv[i], "@@"))
            return true;
    return false;
}

static bool write_all(int fd, const struct target_input *input)
{
    for (size_t done = 0; done < input->size;) {
        ssize_t written =
            pwrite(fd, (const uint8_t *)input->data + done, input->size - done, (off_t)done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

/* Removes what an earlier run left beside the input. False if the input's own file has gone. */
static bool tidy_folder(const struct input_place *place)
{
    _Alignas(struct dirent64) char buffer[4096];
    const char *own_name = place->path + strlen(place->folder) + 1;
    bool found = false;
    lseek(place->folder_fd, 0, SEEK_SET);
    for (ssize_t size = 1; size > 0;) {
        size = getdents64(place->folder_fd, buffer, sizeof buffer);
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(buffer + at);
            char path[PATH_MAX + NAME_MAX + 1];
            at += entry->d_reclen;
            if (entry->d_ino == place->inode && strcmp(entry->d_name, own_name) == 0) {
                found = true;
            } else if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
                snprintf(path, sizeof path, "%s/%s", place->folder, entry->d_name);
                scratch_remove(path);
            }
        }
        if ((size_t)size < sizeof buffer - sizeof(struct dirent64)) /* it had room for more */
            break;
    }
    return found;
}

static bool open_file(struct input_place *place)
{
    struct stat status;
    if (place->fd >= 0)
        close(place->fd);
    unlink(place->path);
    place->fd = open(place->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (place->fd < 0 || fstat(place->fd, &status) != 0)
        return false;
    place->inode = status.st_ino;
    return true;
}

/* The file is kept if it can be, as the target may have opened it before its entry. */
static bool write_file(struct input_place *place, const struct target_input *input,
                       struct error *error)
{
    struct stat status = {.st_size = 0};
    bool usable =
        tidy_folder(place) && fstat(place->fd, &status) == 0 && (status.st_mode & ALLPERMS) == 0600;
    return ((usable || open_file(place)) && write_all(place->fd, input) &&
            (status.st_size <= (off_t)input->size ||
             ftruncate(place->fd, (off_t)input->size) == 0)) ||
           error_set(error, "cannot write the input to %s: %s; TMPDIR sets the folder", place->path,
                     strerror(errno));
}

static bool make_file(struct input_place *place, const struct target_options *options,
                      struct error *error)
{
    const char *parent = getenv("TMPDIR"), *extension = options->input_extension;
    parent = parent && parent[0] ? parent : "/tmp";
    if (options->input_parent)
        place->folder_fd = scratch_make(options->input_parent, place->folder);
    if (place->folder_fd < 0)
        place->folder_fd = scratch_make(parent, place->folder);
    if (place->folder_fd < 0 ||
        snprintf(place->path, sizeof place->path, "%s/input%s%s", place->folder,
                 extension && *extension ? "." : "", extension ? extension : "") >= PATH_MAX)
        return error_set(error, "cannot make a folder in %s: %s; TMPDIR sets another", parent,
                         strerror(errno));
    return write_file(place, &(struct target_input){0}, error);
}

bool input_open(struct target *target, struct error *error)
{
    if (!target->options.pass_input || target->options.library)
        return true;
    const char *start = target->options.start_file;
    if (start && (target->input.start = open(start, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
        return error_set(error, "cannot read %s: %s", start, strerror(errno));
    if (target->options.input_file)
        return fixed_file_open(&target->input, target->options.input_file, error);
    if (takes_file(target->options.argv))
        return make_file(&target->input, &target->options, error);
    target->input.fd = memfd_create("input", MFD_CLOEXEC);
    return target->input.fd >= 0 ||
           error_set(error, "cannot make a file for the input: %s", strerror(errno));
}

bool input_share(struct target *target, struct error *error)
{
    target->input.shared =
        channel_map(keeper_fd(&target->keeper, CHANNEL_INPUT), SHARED_SIZE, "the input", error);
    return target->input.shared != NULL;
}

static bool write_for_program(struct input_place *place, const struct target_input *input,
                              struct error *error)
{
    if (place->folder[0])
        return write_file(place, input, error);
    return ((!place->is_fixed || fixed_file_reopen(place)) && write_all(place->fd, input) &&
            ftruncate(place->fd, (off_t)input->size) == 0 && lseek(place->fd, 0, SEEK_SET) == 0) ||
           error_set(error, "cannot store the input%s%s: %s", place->is_fixed ? " in " : "",
                     place->path, strerror(errno));
}

bool input_put_start(struct target *target, struct error *error)
{
    const struct target_options *options = &target->options;
    struct input_place *place = &target->input;
    int from = place->start >= 0 ? place->start : options->start_input.size ? -1 : place->earlier;
    if (!options->pass_input || options->library || options->socket.port)
        return true;
    return write_for_program(place, &options->start_input, error) &&
           (from < 0 || file_copy(place->fd, from) ||
            error_set(error, "cannot copy the input for the target's start: %s", strerror(errno)));
}

bool input_put(struct target *target, const struct target_input *input, struct error *error)
{
    static const struct target_input empty = {"", 0};
    struct input_place *place = &target->input;
    if (!target->options.pass_input) {
        lseek(STDIN_FILENO, 0, SEEK_SET);
        return true;
    }
    if (!input || input->size == 0)
        input = &empty;
    if (input->size > TARGET_MAX_INPUT)
        return error_set(error, "the input has %zu bytes; the limit is %zu MiB", input->size,
                         TARGET_MAX_INPUT >> 20);
    if (place->shared) {
        place->shared[0] = input->size;
        memcpy(place->shared + 1, input->data, input->size);
        return true;
    }
    return write_for_program(place, input, error);
}

void input_close(struct input_place *input)
{
    fixed_file_close(input);
    if (input->start >= 0)
        close(input->start);
    if (input->shared)
        munmap(input->shared, SHARED_SIZE);
    if (input->fd >= 0)
        close(input->fd);
    if (input->folder_fd >= 0) {
        scratch_remove(input->folder); /* still there if the keeper never started, or was killed */
        close(input->folder_fd);
    }
}
