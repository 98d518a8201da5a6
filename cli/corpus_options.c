#include "cli/corpus_options.h"

#include <err.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

unsigned usable_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : 1;
}

const char *extension_option(struct argp_state *state, const char *text)
{
    if (strchr(text, '/'))
        argp_error(state, "-e takes the end of a file's name, such as png, not '%s'", text);
    return text + (*text == '.');
}

const char *folder_option(const char *name, const char *text)
{
    struct stat status;
    if (stat(text, &status) != 0 || !S_ISDIR(status.st_mode))
        errx(EXIT_FAILURE, "%s %s: no such directory", name, text);
    return text;
}
