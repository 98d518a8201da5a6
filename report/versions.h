/* Other bytes can come to one place, so generated or rewritten code has versions. Each is a module
 * of the report. In an image they share an identity, and their names tell them apart. */
#ifndef REPORT_VERSIONS_H
#define REPORT_VERSIONS_H

#include "report/report.h"

uint32_t version_number(const struct ptedge_module *module);

/* NULL if there is none with that number. */
struct module *version_of(struct module *first, uint32_t number);

enum match {
    MATCH_NONE,     /* the version has other bytes there, or is a file that lacks some */
    MATCH_POSSIBLE, /* it has no others */
    MATCH_WHOLE,
};

enum match version_match(const struct module *version, struct binary_range code);

/* The number of the first version that matches at least so well, or 0. */
uint32_t version_find(struct module *first, struct binary_range code, enum match least);

/* The rest are false if out of memory. */

/* Sets `number` to 0 if there are too many. */
bool version_add(struct report *report, struct module *first, uint32_t *number);

/* Changes `module` to the one that stands for a version in `image`. */
bool version_name_in_image(const struct module *first, uint32_t number, ptedge_image *image,
                           const struct ptedge_module **module);

/* Gives a later version of a file's code the names and lines that the file has at its addresses. */
bool version_borrow_names(struct module *module);

#endif
