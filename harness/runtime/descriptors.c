#include "harness/runtime/descriptors.h"

#include "harness/runtime/snapshot.h"

#include <dirent.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_SAVED 128
#define NULL_DEVICE 0x103

static struct saved {
    int descriptor, copy, descriptor_flags, status_flags;
    long offset; /* negative to leave it */
    ino_t pipe;  /* if it is an end of one that is empty */
    bool is_emptied;
} saved[MOST_SAVED];
static size_t saved_count;
static struct descriptor_set originals;
static _Atomic bool flags_changed;
static _Atomic uint64_t replaced[MOST_SAVED / 64];

uint64_t descriptors_find_null(void)
{
    uint64_t found = 0;
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        struct stat file = {0};
        long mode = SYSCALL(fcntl, descriptor, F_GETFL) & O_ACCMODE;
        if (SYSCALL(fstat, descriptor, &file) == 0 && S_ISCHR(file.st_mode) &&
            file.st_rdev == NULL_DEVICE && (mode == O_WRONLY || mode == O_RDWR))
            found |= UINT64_C(1) << descriptor;
    }
    return found;
}

static void note_closing(struct process *process, uint32_t first, uint32_t last)
{
    for (uint32_t descriptor = first; descriptor <= MIN(last, STDERR_FILENO); descriptor++)
        process->null_descriptors &= ~(UINT64_C(1) << descriptor);
    if ((uint32_t)process->own_memory >= first && (uint32_t)process->own_memory <= last)
        process->own_memory = 0;
    for (size_t i = 0; i < saved_count; i++)
        if ((uint32_t)saved[i].descriptor >= first && (uint32_t)saved[i].descriptor <= last)
            replaced[i / 64] |= UINT64_C(1) << i % 64;
}

/* The first descriptor from `from` on that is in neither set, or that is in one, as `member` says.
 */
static uint32_t find(const struct descriptor_set *spared, uint32_t from, bool member)
{
    while (from < DESCRIPTOR_LIMIT) {
        uint64_t word = own_descriptors.words[from / 64] | spared->words[from / 64];
        word = (member ? word : ~word) >> from % 64;
        if (word)
            return from + (uint32_t)__builtin_ctzll(word);
        from = (from | 63) + 1;
    }
    return member ? UINT32_MAX : from;
}

/* As close_range, but for ours and the spared ones. */
static long close_all_but(const struct descriptor_set *spared, uint32_t first, uint32_t last,
                          unsigned flags)
{
    for (first = find(spared, first, false); first <= last;) {
        uint32_t next = find(spared, first, true);
        long result = SYSCALL(close_range, first, MIN(last, next - 1), flags);
        if (result || next == UINT32_MAX)
            return result;
        first = find(spared, next, false);
    }
    return 0;
}

long call_on_descriptor(struct thread *thread, long number, const uint64_t *arguments)
{
    static const struct descriptor_set none;
    uint32_t first = (uint32_t)arguments[0], second = (uint32_t)arguments[1];
    if (number == SYS_close_range && first <= second) {
        note_closing(thread->process, first, second);
        return close_all_but(&none, first, second, (unsigned)arguments[2]);
    }
    uint32_t subject = number == SYS_dup2 || number == SYS_dup3 ? second : first;
    if (descriptor_set_has(&own_descriptors, subject))
        return -EBADF;
    if (number != SYS_fcntl && number != SYS_ioctl)
        note_closing(thread->process, subject, subject);
    else if (descriptor_set_has(&originals, subject) &&
             (second == F_SETFL || second == F_SETFD || second == FIONBIO || second == FIOCLEX ||
              second == FIONCLEX || second == FIOASYNC))
        flags_changed = true;
    return gate_syscall(number, arguments);
}

static int unread_bytes(int pipe)
{
    int size = 0;
    SYSCALL(ioctl, pipe, FIONREAD, &size);
    return size;
}

/* A pipe whose ends are both the guest's holds nothing but what its runs wrote. */
static void find_own_pipes(void)
{
    for (struct saved *reader = saved; reader < saved + saved_count; reader++)
        for (const struct saved *writer = saved; writer < saved + saved_count; writer++)
            reader->is_emptied |= reader->pipe && reader->pipe == writer->pipe &&
                                  (reader->status_flags & O_ACCMODE) == O_RDONLY &&
                                  (writer->status_flags & O_ACCMODE) == O_WRONLY;
}

static void empty_pipe(int pipe)
{
    char bytes[PAGE];
    while (unread_bytes(pipe) > 0 && SYSCALL(read, pipe, bytes, sizeof bytes) > 0)
        continue;
}

static bool save(int descriptor)
{
    struct stat file = {0};
    if (saved_count == MOST_SAVED || descriptor >= DESCRIPTOR_LIMIT)
        return false;
    struct saved *item = &saved[saved_count++];
    *item =
        (struct saved){descriptor, own_copy(descriptor), (int)SYSCALL(fcntl, descriptor, F_GETFD),
                       (int)SYSCALL(fcntl, descriptor, F_GETFL), .offset = -1};
    /* ptedge rewinds standard input, and output goes on where the last run's ended. */
    if (descriptor > STDERR_FILENO && SYSCALL(fstat, descriptor, &file) == 0 &&
        (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)))
        item->offset = SYSCALL(lseek, descriptor, 0, SEEK_CUR);
    if (S_ISFIFO(file.st_mode) && unread_bytes(descriptor) == 0)
        item->pipe = file.st_ino;
    descriptor_set_add(&originals, (uint64_t)descriptor);
    return item->copy >= 0;
}

bool descriptors_save(void)
{
    _Alignas(struct dirent) char entries[PAGE] = "";
    int folder = own_open("/proc/thread-self/fd", O_RDONLY | O_DIRECTORY);
    bool complete = folder >= 0;
    for (long size; (size = SYSCALL(getdents64, folder, entries, sizeof entries)) > 0;) {
        for (char *at = entries; at < entries + size; at += ((struct dirent *)at)->d_reclen) {
            char *name = ((struct dirent *)at)->d_name;
            uint32_t descriptor = *name == '.' ? (uint32_t)folder : take_number(&name);
            if (!descriptor_set_has(&own_descriptors, descriptor))
                complete &= save((int)descriptor);
        }
    }
    if (folder >= 0)
        own_close(folder);
    find_own_pipes();
    flags_changed = true;
    return complete;
}

static void rewind_saved(bool with_flags)
{
    for (const struct saved *item = saved; item < saved + saved_count; item++) {
        if (item->offset >= 0)
            SYSCALL(lseek, item->descriptor, item->offset, SEEK_SET);
        if (item->is_emptied)
            empty_pipe(item->descriptor);
        if (with_flags) {
            SYSCALL(fcntl, item->descriptor, F_SETFL, item->status_flags);
            SYSCALL(fcntl, item->descriptor, F_SETFD, item->descriptor_flags);
        }
    }
    flags_changed = false;
}

void descriptors_rewind(void)
{
    rewind_saved(true);
}

bool descriptors_restore(void)
{
    if (close_all_but(&originals, 0, UINT32_MAX, 0) == -ENOSYS) /* before Linux 5.9 */
        for (uint32_t i = 0; (i = find(&originals, i, false)) < DESCRIPTOR_LIMIT; i++)
            SYSCALL(close, i);
    for (size_t i = 0; i < saved_count; i++)
        if (replaced[i / 64] >> i % 64 & 1 &&
            SYSCALL(dup3, saved[i].copy, saved[i].descriptor,
                    saved[i].descriptor_flags & FD_CLOEXEC ? O_CLOEXEC : 0) < 0)
            return false;
    for (size_t i = 0; i < COUNT(replaced); i++)
        replaced[i] = 0;
    rewind_saved(flags_changed);
    return true;
}
