/* Names that come from a target or a user. Results are the caller's to free. */
#ifndef REPORT_TEXT_H
#define REPORT_TEXT_H

/* Valid UTF-8 on one line: control characters and stray bytes become \xNN. */
char *text_printable(const char *text);

/* A C++ or Rust symbol as its source spells it, and any other as it is; printable too. */
char *text_demangled(const char *symbol);

__attribute__((format(printf, 1, 2))) char *text_format(const char *format, ...);

/* As warnx, with the message made printable. */
__attribute__((format(printf, 1, 2))) void text_warn(const char *format, ...);

#endif
