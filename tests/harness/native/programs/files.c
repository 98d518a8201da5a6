/* Acts that reach their input, and /dev/null, in every way. A source may answer some of these calls
 * itself, and the rest must agree with its answers. */
#include "acts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static int open_input(int flags)
{
    int fd = arguments[1] ? open(arguments[1], flags) : dup(STDIN_FILENO);
    SHOW(lseek(fd, 0, SEEK_SET));
    return fd;
}

static int next_byte(int fd)
{
    char byte;
    return read(fd, &byte, 1) == 1 ? byte : -1;
}

static void read_input(void)
{
    int fd = open_input(O_RDONLY), copy = dup(fd), left = -1;
    char bytes[8] = "";
    struct stat status;
    SHOW(next_byte(fd));
    SHOW(next_byte(copy));
    SHOW(pread(fd, bytes, 2, 5));
    SHOW(readv(fd, (struct iovec[]){{bytes + 2, 1}, {bytes + 3, 2}}, 2));
    puts(bytes);
    SHOW(ioctl(fd, FIONREAD, &left) + left);
    SHOW(sendfile(memfd_create("copy", 0), fd, NULL, 2));
    SHOW(lseek(copy, 0, SEEK_CUR));
    SHOW(read(fd, map_pages(1, PROT_NONE), 1) < 0 ? errno : 0);
    SHOW(lseek(fd, -1, SEEK_SET) < 0 ? errno : 0);
    SHOW(lseek(fd, 10, SEEK_END));
    SHOW(next_byte(fd));
    SHOW(fstat(fd, &status) + status.st_size);
    SHOW(S_ISREG(status.st_mode));
    puts(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0));
    SHOW(close(fd));
    SHOW(next_byte(fd));
}

/* Enough calls in a row for them to be answered from a copy. */
static void read_bytewise(void)
{
    int fd = open_input(O_RDONLY), copy = dup(fd);
    char bytes[24];
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)(i == 16 ? 'A' + lseek(fd, -7, SEEK_CUR) : next_byte(fd) & 0x7e);
        printf("%.24s\n", bytes);
        SHOW(lseek(copy, -9, SEEK_CUR));
    }
}

static void share_input(void)
{
    int fd = open_input(O_RDONLY);
    SHOW(next_byte(fd));
    pid_t child = fork();
    if (child == 0)
        _exit(next_byte(fd));
    show_end(child);
    SHOW(next_byte(fd));
}

static void rewrite_input(void)
{
    if (!arguments[1])
        return;
    int reader = open_input(O_RDONLY), writer = open_input(O_WRONLY);
    SHOW(next_byte(reader));
    SHOW(write(reader, "no", 2));
    SHOW(write(writer, "XYZ", 3));
    SHOW(next_byte(reader));
    SHOW(ftruncate(writer, 2));
    SHOW(next_byte(reader));
}

static void descriptors(void)
{
    int null = open("/dev/null", O_WRONLY), ends[2], output = dup(STDOUT_FILENO);
    SHOW(null);
    SHOW(write(null, "gone", 4));
    SHOW(next_byte(null));
    SHOW(pipe(ends));
    dup2(ends[1], null);
    dup2(ends[1], STDOUT_FILENO);
    ssize_t written = write(null, "a", 1) + write(STDOUT_FILENO, "b", 1);
    dup2(output, STDOUT_FILENO);
    SHOW(written);
    dup2(ends[0], STDIN_FILENO);
    SHOW(next_byte(STDIN_FILENO));
    SHOW(next_byte(STDIN_FILENO));
}

const struct act file_acts[] = {
    {"read-input", read_input},   {"read-bytewise", read_bytewise},
    {"share-input", share_input}, {"rewrite-input", rewrite_input},
    {"descriptors", descriptors}, {0},
};
