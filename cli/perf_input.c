#include "cli/perf_input.h"

#include "cli/memory.h"
#include "cli/sideband_print.h"

#include <elf.h>
#include <err.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

static void say(void *context, const char *text)
{
    const struct perf_input *input = context;

    if (input->progress)
        progress_erase(input->progress);
    fflush(stdout);
    fprintf(stderr, "%s: %s: ", program_invocation_short_name, input->name);
    print_untrusted(stderr, text);
    fputc('\n', stderr);
}

static void print_record(void *context, uint64_t offset, uint64_t tsc,
                         const struct perf_record *record)
{
    const struct perf_input *input = context;

    sideband_print(&input->decode->format, input->name, offset, tsc, record);
}

/* A copy of this process's vdso, which lasts as long as the process. NULL if there is none. */
static const char *own_vdso(void)
{
    static char path[sizeof OWN_VDSO_FOLDER + 16];
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    if (*path || !header)
        return *path ? path : NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    int copy = memfd_create("vdso", MFD_CLOEXEC);
    if (copy < 0 || write(copy, header, size) != (ssize_t)size)
        return NULL;
    snprintf(path, sizeof path, OWN_VDSO_FOLDER "%d", copy);
    return path;
}

static struct perf_paths list_caches(struct perf_input *input)
{
    const char *folders[PERF_CACHES] = {[PERF_CACHE_NAMED] = getenv("PERF_BUILDID_DIR"),
                                        [PERF_CACHE_SYSROOT] = input->image->sysroot,
                                        [PERF_CACHE_HOME] = getenv("HOME")};
    size_t count = 0;

    for (size_t i = 0; i < PERF_CACHES; i++)
        if (folders[i] && snprintf(input->cache_paths[i], PATH_MAX, "%s%s", folders[i],
                                   i == PERF_CACHE_NAMED ? "" : "/.debug") < PATH_MAX)
            input->caches[count++] = input->cache_paths[i];
    return (struct perf_paths){input->caches, count};
}

static struct perf_paths list_stand_ins(struct perf_input *input)
{
    const struct image_options *image = input->image;
    size_t count = 0;

    if (!(input->stand_ins = calloc(image->elf_count + 1, sizeof *input->stand_ins)))
        out_of_memory();
    for (size_t i = 0; i < image->elf_count; i++)
        if (!image->elves[i].has_base)
            input->stand_ins[count++] = image->elves[i].path;
    return (struct perf_paths){input->stand_ins, count};
}

static void merge_config(struct perf_input *input)
{
    const struct ptedge_config *recorded = &perf_info(input->file)->config;
    struct ptedge_config *config = &input->config;

    *config = input->image->config;
    config->no_return_compression = recorded->no_return_compression;
    config->no_deferred_tips = recorded->no_deferred_tips;
    if (!input->image->has_cpu)
        config->errata = recorded->errata;
    if (!input->decode || !input->decode->has_mtc_frequency)
        config->mtc_frequency = recorded->mtc_frequency;
    if (!config->nominal_frequency)
        config->nominal_frequency = recorded->nominal_frequency;
    if (!config->cpuid_15_eax)
        config->cpuid_15_eax = recorded->cpuid_15_eax;
    if (!config->cpuid_15_ebx)
        config->cpuid_15_ebx = recorded->cpuid_15_ebx;
}

bool perf_input_open(struct perf_input *input, int descriptor)
{
    static struct utsname machine;
    struct perf_options options = {.image = input->image->image,
                                   .sysroot = input->image->sysroot,
                                   .stand_ins = list_stand_ins(input),
                                   .caches = list_caches(input),
                                   .own_vdso = own_vdso(),
                                   .own_release = machine.release,
                                   .context = input,
                                   .say = say};

    uname(&machine);
    if (input->decode) {
        options.vdso = input->decode->settings.paths[PEVENT_VDSO_X64];
        options.vdso32 = input->decode->settings.paths[PEVENT_VDSO_IA32];
        options.visit = print_record;
    }
    enum ptedge_status status = perf_open(descriptor, &options, &input->file);
    if (status == PTEDGE_ERROR_MEMORY)
        say(input, "out of memory");
    if (status == PTEDGE_OK)
        merge_config(input);
    return status == PTEDGE_OK;
}

bool perf_input_check_branches(const struct perf_input *input)
{
    const struct perf_info *info = perf_info(input->file);

    if (!info->traces_branches)
        warnx("%s: it was recorded without branch tracing, so it holds no flow; leave branch=0 out "
              "of the intel_pt event",
              input->name);
    else if (info->traces_kernel && !input->image->has_code)
        warnx("%s: it traces the kernel too, whose code is skipped; give a copy of /proc/kcore "
              "with --elf, or record with intel_pt//u",
              input->name);
    if (info->has_filters && input->config.errata & PTEDGE_SKL014 &&
        input->config.filters[0].kind == PTEDGE_FILTER_OFF)
        warnx("%s: its address filters are not read, and this CPU may not say where a direct "
              "branch leaves them (SKL014), so some code outside them is included; give each "
              "range with --filter",
              input->name);
    return info->traces_branches;
}

void perf_input_close(struct perf_input *input)
{
    perf_close(input->file);
    free(input->stand_ins);
    input->file = NULL;
    input->stand_ins = NULL;
}
