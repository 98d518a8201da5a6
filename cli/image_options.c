#include "cli/image_options.h"

#include "cli/commands.h"
#include "cli/memory.h"
#include "cli/numbers.h"
#include "libdecode/tools.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    KEY_ELF = 0x300,
    KEY_RAW,
    KEY_PAGES,
    KEY_SYSROOT,
    KEY_FILTER,
    KEY_CPU,
    KEY_CACHE_SIZE
};

static const struct argp_option option_list[] = {
    {"elf", KEY_ELF, "FILE[:BASE]", 0, "Load an ELF file, with its lowest segment at BASE", 0},
    {"raw", KEY_RAW, "FILE[:FROM[-TO]]:BASE", 0, "Load a file's bytes at BASE", 0},
    {"pages", KEY_PAGES, "PREFIX", 0, "Load the page dump PREFIX.addr and PREFIX.dump", 0},
    {"sysroot", KEY_SYSROOT, "DIR", 0, "Look for a perf.data's binaries under DIR", 0},
    {"filter", KEY_FILTER, "LO-HI", 0, "Count only code from LO to HI, both included", 0},
    {"cpu", KEY_CPU, "F/M[/S]", 0, "Work around the errata of this family, model and stepping", 0},
    {"cache-size", KEY_CACHE_SIZE, "N", 0,
     "Memory for the decoder's caches (256M); 0 turns the fast path off", 0},
    {0},
};

/* Exits unless the file was loaded. `bad_input` says what a bad format or argument means. */
static void check_loaded(enum ptedge_status status, const char *path, const char *bad_input)
{
    if (status == PTEDGE_ERROR_FILE)
        err(EXIT_FAILURE, "cannot read %s", path);
    if (status == PTEDGE_ERROR_FORMAT || status == PTEDGE_ERROR_ARGUMENT)
        errx(EXIT_FAILURE, "%s: %s", path, bad_input);
    if (status != PTEDGE_OK)
        errx(EXIT_FAILURE, "%s: %s", path, ptedge_status_text(status));
}

/* Cuts `text` at its last `separator`, and returns what followed, or NULL. */
static char *cut_last(char *text, char separator)
{
    char *found = strrchr(text, separator);
    if (!found)
        return NULL;
    *found = '\0';
    return found + 1;
}

/* As cut_last at a colon, unless the colon is part of a file's name. */
static char *cut_after_path(char *text)
{
    return access(text, F_OK) == 0 ? NULL : cut_last(text, ':');
}

void image_options_init(struct image_options *options)
{
    *options = (struct image_options){.image = allocated(ptedge_image_new()),
                                      .cache_size = PTEDGE_DEFAULT_CACHE_SIZE};
}

void image_options_free(struct image_options *options)
{
    for (size_t i = 0; i < options->elf_count; i++)
        free(options->elves[i].path);
    free(options->elves);
    ARRAY_FREE(options->stand_ins);
    free(options->filters);
    ptedge_image_free(options->image);
}

void image_options_add_elf(struct image_options *options, const char *text)
{
    struct elf_option elf = {.path = allocated(strdup(text))};
    const char *base = cut_after_path(elf.path);
    elf.has_base = base != NULL;
    if (base && !parse_address(base, &elf.base))
        errx(EXIT_USAGE, "--elf %s: no such file, and '%s' is no hexadecimal base", text, base);
    enum ptedge_status status = ptedge_image_add_elf(options->image, elf.path, elf.base, NULL, 0);
    check_loaded(status, elf.path,
                 status == PTEDGE_ERROR_ARGUMENT
                     ? "it runs past the end of memory; lower its base"
                     : "not an x86 ELF program or library; --raw loads other files");
    const struct ptedge_module *module;
    if (ptedge_image_module(options->image, elf.path, &module) == PTEDGE_OK &&
        image_module_lacks_code(module))
        warnx("%s lacks code: it is cut short or is a debug file; give the whole binary", elf.path);
    options->elves = allocated(reallocarray(options->elves, options->elf_count + 1, sizeof elf));
    options->elves[options->elf_count++] = elf;
    if (!elf.has_base && !ARRAY_PUSH(options->stand_ins, elf.path))
        out_of_memory();
    options->has_code = true;
}

void image_options_add_raw(struct image_options *options, const char *text)
{
    char *path = allocated(strdup(text));
    const char *base_text = cut_last(path, ':');
    char *from_text = cut_after_path(path);
    const char *to_text = from_text ? cut_last(from_text, '-') : NULL;
    uint64_t base, from = 0, to = UINT64_MAX;
    if (!base_text || !parse_address(base_text, &base) ||
        (from_text && !parse_number(from_text, &from)) ||
        (to_text && !parse_number(to_text, &to)) || to <= from)
        errx(EXIT_USAGE,
             "--raw %s: expected an existing FILE[:FROM[-TO]]:BASE, as in code.bin:0x1000 or "
             "code.bin:0x40-0x80:0x1000",
             text);
    check_loaded(ptedge_image_add_raw(options->image, path, from, to - from, base, NULL, 0), path,
                 "the range is empty or runs past the end of memory; check FROM and BASE");
    free(path);
    options->has_code = true;
}

void image_options_add_pages(struct image_options *options, const char *text)
{
    char *prefix = allocated(strdup(text));
    char *suffix = strrchr(prefix, '.');
    /* A shell completes the name up to the dot. */
    if (suffix && (!suffix[1] || strcmp(suffix, ".addr") == 0 || strcmp(suffix, ".dump") == 0))
        *suffix = '\0';
    enum ptedge_status status = ptedge_image_add_pages(options->image, prefix, NULL, 0);
    if (status == PTEDGE_ERROR_FILE)
        err(EXIT_FAILURE, "--pages %s: cannot read %s.addr and %s.dump", text, prefix, prefix);
    check_loaded(status, prefix,
                 "the page dump is cut short: .dump needs 4096 bytes for every 8 of .addr");
    free(prefix);
    options->has_code = true;
}

void image_options_add_filter(struct image_options *options, const char *text)
{
    char *low = allocated(strdup(text));
    const char *high = cut_last(low, '-');
    struct ptedge_filter filter = {.kind = PTEDGE_FILTER_TRACE};
    if (!high || !parse_address(low, &filter.first) || !parse_address(high, &filter.last) ||
        filter.first > filter.last)
        errx(EXIT_USAGE, "--filter %s: expected LO-HI, as in 0x400000-0x4fffff", text);
    free(low);
    if (ptedge_image_trace_range(options->image, filter.first, filter.last) != PTEDGE_OK)
        out_of_memory();
    options->filters =
        allocated(reallocarray(options->filters, options->filter_count + 1, sizeof filter));
    options->filters[options->filter_count++] = filter;

    /* More ranges than a CPU has cannot be the ones that it recorded with. */
    if (options->filter_count <= PTEDGE_FILTERS)
        options->config.filters[options->filter_count - 1] = filter;
    else
        memset(options->config.filters, 0, sizeof options->config.filters);
}

void image_options_set_cpu(struct image_options *options, const char *text)
{
    options->has_cpu = true;
    options->config.errata = 0;
    if (strcasecmp(text, "none") == 0)
        return;
    char *copy = allocated(strdup(text)), *rest = copy;
    uint64_t fields[3] = {0};
    size_t count = 0;
    bool valid = true;
    for (; valid && rest; count++)
        valid = count < 3 && parse_number(strsep(&rest, "/"), &fields[count]) &&
                fields[count] <= UINT16_MAX;
    free(copy);
    if (!valid || count < 2)
        errx(EXIT_USAGE, "--cpu %s: expected FAMILY/MODEL[/STEPPING], as in 6/94 or 6/0x5e", text);
    options->config.errata =
        ptedge_cpu_errata((unsigned)fields[0], (unsigned)fields[1], (unsigned)fields[2]);
}

void image_options_set_sysroot(struct image_options *options, const char *text)
{
    struct stat status;

    if (*text && (stat(text, &status) != 0 || !S_ISDIR(status.st_mode)))
        errx(EXIT_FAILURE, "--sysroot %s: no such directory", text);
    options->sysroot = *text ? text : NULL;
}

const char *image_options_advice(const struct image_options *options, bool is_perf_data)
{
    if (is_perf_data)
        return "check that its binaries are found; 'ptedge dump' shows its packets";
    if (!options->has_code)
        return "it is no perf.data, and a raw trace needs its code, from --elf, --raw or --pages";
    return "check that it is Intel PT ('ptedge dump' shows its packets), and that its code is "
           "loaded at the right address";
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct image_options *options = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        image_options_init(options);
        return 0;
    case KEY_ELF:
        image_options_add_elf(options, text);
        return 0;
    case KEY_RAW:
        image_options_add_raw(options, text);
        return 0;
    case KEY_PAGES:
        image_options_add_pages(options, text);
        return 0;
    case KEY_SYSROOT:
        image_options_set_sysroot(options, text);
        return 0;
    case KEY_FILTER:
        image_options_add_filter(options, text);
        return 0;
    case KEY_CPU:
        image_options_set_cpu(options, text);
        return 0;
    case KEY_CACHE_SIZE:
        options->cache_size = size_option(state, "--cache-size", text);
        options->has_cache_size = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp image_options_argp = {.options = option_list, .parser = parse_option};
