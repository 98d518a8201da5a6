#include "tests/harness/hardware/model/model.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

MODEL_WRAP(FILE *, fopen, const char *, const char *);

long model_setting(const char *name, long fallback)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 0) : fallback;
}

void model_log(const char *text)
{
    const char *path = getenv("MODEL_LOG");
    FILE *log = path ? __real_fopen(path, "ae") : NULL;
    if (log) {
        fprintf(log, "%s\n", text);
        fclose(log);
    }
}

static FILE *file_with(bool hexadecimal, long number)
{
    FILE *file = fmemopen(NULL, 32, "w+");
    if (file) {
        fprintf(file, hexadecimal ? "%lx\n" : "%ld\n", number);
        rewind(file);
    }
    return file;
}

FILE *__wrap_fopen(const char *path, const char *mode)
{
    static const char folder[] = "/sys/bus/event_source/devices/intel_pt/";
    if (strcmp(path, "/proc/sys/kernel/perf_event_paranoid") == 0)
        return file_with(false, model_setting("MODEL_PARANOID", 2));
    if (strncmp(path, folder, strlen(folder)) != 0)
        return __real_fopen(path, mode);

    const char *name = path + strlen(folder);
    long filters = model_setting("MODEL_FILTERS", 0);
    if (strcmp(name, "type") == 0)
        return file_with(false, MODEL_PMU_TYPE);
    if (strcmp(name, "nr_addr_filters") == 0 && filters)
        return file_with(false, filters);
    if (strcmp(name, "caps/psb_cyc") == 0)
        return file_with(true, 1);
    if (strcmp(name, "caps/psb_periods") == 0)
        return file_with(true, MODEL_PSB_PERIODS);
    errno = ENOENT;
    return NULL;
}
