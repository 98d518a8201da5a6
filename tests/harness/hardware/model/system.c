#include "tests/harness/hardware/model/model.h"

#include <errno.h>
#include <stdarg.h>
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

__attribute__((format(printf, 1, 2))) static FILE *file_with(const char *format, ...)
{
    FILE *file = fmemopen(NULL, 32, "w+");
    if (!file)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fputc('\n', file);
    rewind(file);
    return file;
}

FILE *__wrap_fopen(const char *path, const char *mode)
{
    static const char folder[] = "/sys/bus/event_source/devices/intel_pt/";
    if (strcmp(path, "/proc/sys/kernel/perf_event_paranoid") == 0)
        return file_with("%ld", model_setting("MODEL_PARANOID", 2));
    if (strcmp(path, "/proc/sys/kernel/perf_event_mlock_kb") == 0)
        return file_with("%ld", model_setting("MODEL_MLOCK_KB", MODEL_MLOCK_KB));
    if (strcmp(path, "/sys/devices/system/cpu/online") == 0)
        return file_with("0-%ld", model_setting("MODEL_CPUS", 1) - 1);
    if (strcmp(path, "/sys/devices/cpu_core/cpus") == 0)
        return getenv("MODEL_FAST_CPUS") ? file_with("%s", getenv("MODEL_FAST_CPUS")) : NULL;
    if (strncmp(path, folder, strlen(folder)) != 0)
        return __real_fopen(path, mode);

    const char *name = path + strlen(folder);
    long filters = model_setting("MODEL_FILTERS", 0);
    if (strcmp(name, "type") == 0)
        return file_with("%d", MODEL_PMU_TYPE);
    if (strcmp(name, "nr_addr_filters") == 0 && filters)
        return file_with("%ld", filters);
    if (strcmp(name, "caps/psb_cyc") == 0)
        return file_with("%x", 1);
    if (strcmp(name, "caps/psb_periods") == 0)
        return file_with("%x", MODEL_PSB_PERIODS);
    errno = ENOENT;
    return NULL;
}
