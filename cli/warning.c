#include "cli/warning.h"

#include "base/text.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>

void warn_printable(const char *format, ...)
{
    char text[TEXT_SIZE], printable[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    warnx("%s", PRINTABLE(text, printable));
}
