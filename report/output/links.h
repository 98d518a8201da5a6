/* Where jumps and calls lead that leave their module: as the traces show, or else by name. */
#ifndef REPORT_OUTPUT_LINKS_H
#define REPORT_OUTPUT_LINKS_H

#include "report/report.h"

struct module_link {
    uint64_t from, to, hits;
    uint32_t module; /* an index in the report's */
};

struct module_links {
    ARRAY(struct module_link) sorted; /* those of the chosen module */

    ARRAY(uint32_t) indexes; /* for each module's number, its index plus one */
    struct string_set names;
    ARRAY(struct module_link) exports; /* for each name */
};

/* Both are false if out of memory. Start from all zero. */
bool links_start(struct module_links *links, const struct report *report);
bool links_choose_module(struct module_links *links, const struct report *report, uint32_t index);
void links_free(struct module_links *links);

/* Goes from a NULL `link` through the links of the branch that ends a block. NULL after the last.
 */
const struct module_link *links_next(const struct module_links *links,
                                     const struct basic_block *block,
                                     const struct module_link *link);

#endif
