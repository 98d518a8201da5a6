/* The inputs in a file, a folder of them, or an AFL++ output folder. */
#ifndef REPORT_CORPUS_H
#define REPORT_CORPUS_H

#include "base/array.h"
#include "harness/target.h"

/* Set the fields before `paths`, and zero the rest. */
struct corpus {
    bool only_failures; /* of a campaign: leave out its queue, and let there be nothing else */
    __attribute__((format(printf, 1, 2))) void (*warn)(const char *format, ...);
    ARRAY(char *) paths;
    const char *campaign; /* the first path listed that is a campaign's folder, or NULL */
};

/* Appends them: a campaign's in the order found, and others by name. It is an error if there are
 * none. */
bool corpus_list(struct corpus *corpus, const char *path, struct error *error);
void corpus_free(struct corpus *corpus);

/* Gives a target the inputs' extension, by which many programs choose their parser, and an input to
 * find before its entry; each unless it has one. The options then point into the paths. */
void corpus_suit_target(const struct corpus *corpus, struct target_options *target);

/* Whether AFL++ has saved the file as a hang. */
bool corpus_names_hang(const char *path);

#endif
