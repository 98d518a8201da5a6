/* Source lines from DWARF, in a module's file or in its separate debug file. */
#ifndef BINARY_DEBUG_INFO_H
#define BINARY_DEBUG_INFO_H

#include "base/string_set.h"
#include "binary/binary.h"

struct source_line {
    uint64_t address;
    const char *file;
    uint32_t line;  /* 0 where code with lines ends */
    uint32_t order; /* in the line table */
    bool starts_statement;
};

struct source_function {
    struct source_line place; /* its entry, and where it is declared */
    const char *name;
};

/* The arrays are sorted by address, and are empty if there is no DWARF. */
struct debug_info {
    ARRAY(struct source_line) lines;
    ARRAY(struct source_function) functions;
    struct string_set files;
    struct dwarf_session *session;
};

/* Also gives `binary` the symbols of a separate debug file, which live as long as the result.
 * `debug_dir` is searched before the usual places, and may be NULL. Free the result also after an
 * error. */
bool debug_info_read(struct debug_info *info, struct binary *binary, const char *path,
                     const char *debug_dir, struct error *error);
void debug_info_free(struct debug_info *info);

/* The line of the instruction at `address`, or NULL. */
const struct source_line *debug_info_line(const struct debug_info *info, uint64_t address);

/* The same as "file.c:12", in `text` of TEXT_SIZE bytes; or NULL. */
char *debug_info_place(const struct debug_info *info, uint64_t address, char *text);

#endif
