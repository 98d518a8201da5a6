/* What the page knows of a module, as JSON. page/data.js reads it, and names the fields. */
#ifndef REPORT_OUTPUT_PAGE_DATA_H
#define REPORT_OUTPUT_PAGE_DATA_H

#include "report/output/json_writer.h"
#include "report/output/links.h"

struct page_data {
    struct json_writer json;
    const struct report *report;
    const struct module *module;
    struct module_links links;
    uint32_t *new_blocks; /* for each input, in the function being written; else zero */
};

/* The members `functions` and `frontier`. */
void page_data_lists(struct page_data *data);

/* A function's blocks, as a member that is named by its index. */
void page_data_code(struct page_data *data, uint32_t function);

#endif
