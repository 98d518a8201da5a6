#ifndef CLI_WARNING_H
#define CLI_WARNING_H

/* As warnx, with the message made printable. */
__attribute__((format(printf, 1, 2))) void warn_printable(const char *format, ...);

#endif
