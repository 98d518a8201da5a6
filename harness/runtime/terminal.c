#include "harness/runtime/terminal.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <unistd.h>

bool is_terminal_path(uint64_t path)
{
    static const char wanted[] = "/dev/tty";
    char text[sizeof wanted];
    return guest_read(text, path, sizeof text) && memcmp(text, wanted, sizeof text) == 0;
}

static bool is_terminal(uint64_t descriptor)
{
    struct stat file = {0};
    return SYSCALL(fstat, (int)descriptor, &file) == 0 && watch_is_input(&file);
}

static bool control(const uint64_t *arguments, long *result)
{
    static const struct termios settings = {.c_iflag = ICRNL,
                                            .c_oflag = OPOST | ONLCR,
                                            .c_cflag = B38400 | CS8 | CREAD,
                                            .c_lflag = ICANON | ECHO};
    static const uint16_t window[4] = {24, 80};
    uint32_t request = (uint32_t)arguments[1];
    bool written = true;
    if (request == TCGETS)
        written = guest_write(arguments[2], &settings, sizeof settings);
    else if (request == TIOCGWINSZ)
        written = guest_write(arguments[2], window, sizeof window);
    else if (request < TCSETS || request > TCFLSH)
        return false;
    *result = written ? 0 : -EFAULT;
    return true;
}

bool terminal_call(long number, const uint64_t *arguments, long *result)
{
    bool is_at = number == SYS_openat;
    if ((is_at || number == SYS_open) && is_terminal_path(arguments[is_at])) {
        *result = SYSCALL(fcntl, STDIN_FILENO,
                          arguments[is_at + 1] & O_CLOEXEC ? F_DUPFD_CLOEXEC : F_DUPFD, 0);
        return true;
    }
    /* A prompt must not overwrite the input. */
    if ((number == SYS_write || number == SYS_writev) && is_terminal(arguments[0])) {
        *result = gate_syscall(number, (uint64_t[6]){STDERR_FILENO, arguments[1], arguments[2]});
        return true;
    }
    return number == SYS_ioctl && is_terminal(arguments[0]) && control(arguments, result);
}
