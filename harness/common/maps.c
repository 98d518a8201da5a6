#include "harness/common/maps.h"

#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

uint64_t maps_number(const char *text, char **end, int base)
{
    return strtoull_l(text, end, base, newlocale(LC_ALL_MASK, "C", NULL)); /* a static object */
}

static char *skip_field(char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

/* START-END rwxp OFFSET DEVICE INODE PATH */
static struct maps_entry parse_line(char *line)
{
    char *permissions = skip_field(line), *offset = skip_field(permissions), *dash;
    struct maps_entry entry = {.start = maps_number(line, &dash, 16)};
    entry.end = maps_number(dash + 1, NULL, 16);
    entry.writable = permissions[1] == 'w';
    entry.shared = permissions[3] == 's';
    entry.offset = maps_number(offset, NULL, 16);
    entry.path = skip_field(skip_field(skip_field(offset)));
    return entry;
}

bool maps_visit(bool (*visit)(void *context, const struct maps_entry *entry), void *context)
{
    int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;

    char buffer[2 * PATH_MAX];
    size_t held = 0;
    ssize_t got = 0;
    bool going = true;
    while (going && (got = read(fd, buffer + held, sizeof buffer - held)) > 0) {
        char *line = buffer, *end = buffer + held + got, *newline;
        while (going && (newline = memchr(line, '\n', (size_t)(end - line)))) {
            *newline = '\0';
            struct maps_entry entry = parse_line(line);
            going = visit(context, &entry);
            line = newline + 1;
        }
        held = (size_t)(end - line);
        memmove(buffer, line, held);
    }
    close(fd);
    return going && got == 0 && held == 0;
}
