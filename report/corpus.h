/* The inputs in a file, a folder of them, or an AFL++ output folder. */
#ifndef REPORT_CORPUS_H
#define REPORT_CORPUS_H

#include "report/report.h"

/* Appends them to the report's: a campaign's in the order found, and others by name. It is an error
 * if there are none. */
bool corpus_list(const char *path, struct report *report, struct error *error);

/* What follows the last dot in every input's name, or NULL if they differ. */
const char *corpus_shared_extension(const struct report *report);

#endif
