/* Finds the files that a recording names, and makes images of them. */
#include "libdecode/image/store.h"
#include "libdecode/perf/build_id.h"
#include "libdecode/perf/file.h"

#include <inttypes.h>
#include <string.h>

#define DELETED " (deleted)"

struct binary_search {
    struct perf_file *file;
    struct perf_binary *binary;
    const struct ptedge_module *wrong;   /* the first candidate with another build-id */
    const struct ptedge_module *partial; /* the first that fits, but lacks code */
    bool out_of_memory;
};

uint32_t perf_binary_number(struct perf_file *file, const char *path, const uint8_t *build_id,
                            uint8_t build_id_size)
{
    struct perf_binary binary = {.build_id_size = build_id_size, .id_is_key = build_id_size != 0};

    if (build_id_size)
        memcpy(binary.build_id, build_id, build_id_size);
    uint32_t hash = index_hash(XXH3_64bits(path, strlen(path)),
                               XXH3_64bits(binary.build_id, sizeof binary.build_id));
    struct index_search search = index_search(&file->binary_index, hash);
    for (uint32_t number; (number = index_next(&search));) {
        const struct perf_binary *known = &file->binaries.items[number - 1];
        if (known->id_is_key == binary.id_is_key && strcmp(known->path, path) == 0 &&
            (!binary.id_is_key || memcmp(known->build_id, binary.build_id, PERF_BUILD_ID_MAX) == 0))
            return number;
    }
    if (!ARRAY_RESERVE(file->binaries, 1) || !(binary.path = strdup(path)))
        return 0;
    file->binaries.items[file->binaries.count++] = binary;
    return index_add(&file->binary_index, hash, file->binaries.count) ? file->binaries.count : 0;
}

/* Old versions of perf pad a short id with zeros. */
static bool has_build_id(const struct ptedge_module *module, const struct perf_binary *binary)
{
    uint8_t padded[PERF_BUILD_ID_MAX] = {0};

    if (module->build_id_size)
        memcpy(padded, module->build_id, build_id_kept(module->build_id_size));
    return memcmp(padded, binary->build_id, sizeof padded) == 0;
}

/* Whether two paths end in the same name, apart from the kernel's note that a file is gone. A
 * copy of the vdso has any name that says so. */
static bool has_name(const char *path, const struct perf_binary *binary)
{
    const char *name = basename(path), *recorded = basename(binary->path);
    size_t length = strlen(name);

    if (*binary->path == '[')
        return strstr(name, "vdso") && !strstr(name, "vdso32") == !strstr(recorded, "vdso32");
    return strncmp(name, recorded, length) == 0 &&
           (!recorded[length] || strcmp(recorded + length, DELETED) == 0);
}

static bool stands_in_for(struct perf_file *file, const char *path,
                          const struct perf_binary *binary)
{
    const struct ptedge_module *module;

    return has_name(path, binary) ||
           (binary->build_id_size && ptedge_image_module(file->base, path, &module) == PTEDGE_OK &&
            has_build_id(module, binary));
}

static void try_path(struct binary_search *search, const char *path)
{
    struct perf_binary *binary = search->binary;
    const struct ptedge_module *module;

    if (binary->found)
        return;
    enum ptedge_status status = ptedge_image_module(search->file->base, path, &module);
    search->out_of_memory |= status == PTEDGE_ERROR_MEMORY;
    /* A file that is no ELF can be mapped too, and has no build-id. */
    bool fits = status == PTEDGE_OK ? !binary->build_id_size || has_build_id(module, binary)
                                    : status == PTEDGE_ERROR_FORMAT && !binary->build_id_size;
    if (fits && module && image_module_lacks_code(module))
        search->partial = search->partial ? search->partial : module;
    else if (fits)
        search->out_of_memory |= !(binary->found = strdup(path));
    else if (module && !search->wrong)
        search->wrong = module;
}

static void try_recorded_path(struct binary_search *search)
{
    const char *sysroot = search->file->options.sysroot, *recorded = search->binary->path;
    char path[PATH_MAX];

    if (sysroot &&
        snprintf(path, sizeof path, "%s/%s", sysroot, recorded + (*recorded == '/')) < PATH_MAX)
        try_path(search, path);
    /* With a sysroot, this machine's file is another one unless its build-id says otherwise. */
    if (!sysroot || search->binary->build_id_size)
        try_path(search, recorded);
}

static void try_caches(struct binary_search *search)
{
    static const char *const suffixes[] = {"/elf", "/vdso", ""};
    const struct perf_paths *caches = &search->file->options.caches;
    char id[BUILD_ID_TEXT_SIZE], path[PATH_MAX];

    build_id_text(search->binary->build_id, search->binary->build_id_size, id);
    for (size_t i = 0; i < caches->count && search->binary->build_id_size; i++)
        for (size_t s = 0; s < sizeof suffixes / sizeof *suffixes; s++)
            if (build_id_entry(caches->items[i], id, suffixes[s], path))
                try_path(search, path);
}

static void try_vdsos(struct binary_search *search)
{
    const struct perf_file *file = search->file;
    const struct perf_options *options = &file->options;
    bool is_64_bit = strcmp(search->binary->path, "[vdso]") == 0;
    const char *given = is_64_bit ? options->vdso : options->vdso32;

    if (given)
        try_path(search, given);
    try_caches(search);
    const struct ptedge_module *wrong = search->wrong;
    if (is_64_bit && options->own_vdso &&
        (search->binary->build_id_size || strcmp(file->release, options->own_release) == 0))
        try_path(search, options->own_vdso);
    search->wrong = wrong;
}

static void say_missing(const struct binary_search *search, const struct perf_mapping *mapping)
{
    const struct perf_binary *binary = search->binary;
    char recorded[BUILD_ID_TEXT_SIZE], other[BUILD_ID_TEXT_SIZE];

    build_id_text(binary->build_id, binary->build_id_size, recorded);
    if (search->wrong)
        perf_say(search->file, PTEDGE_OK,
                 "%s has the wrong build-id (%s, recorded as %s), so its code is skipped; give the "
                 "right file with --elf or --sysroot",
                 search->wrong->path,
                 build_id_text(search->wrong->build_id, search->wrong->build_id_size, other),
                 recorded);
    else
        perf_say(search->file, PTEDGE_OK,
                 "%s (build-id %s, loaded at %#" PRIx64 ") is missing, so its code is skipped; "
                 "give it with --sysroot or --elf%s",
                 binary->path, recorded, mapping->address - mapping->offset,
                 binary->build_id_size ? "" : ", under the same name");
}

/* False if out of memory. */
static bool find_binary(struct perf_file *file, const struct perf_mapping *mapping)
{
    struct binary_search search = {.file = file,
                                   .binary = &file->binaries.items[mapping->binary - 1]};
    const struct perf_paths *stand_ins = &file->options.stand_ins;

    if (search.binary->searched)
        return true;
    search.binary->searched = true;
    for (size_t i = 0; i < stand_ins->count; i++)
        if (stands_in_for(file, stand_ins->items[i], search.binary))
            try_path(&search, stand_ins->items[i]);
    if (*search.binary->path == '[') {
        try_vdsos(&search);
    } else {
        try_recorded_path(&search);
        try_caches(&search);
    }
    if (!search.binary->found && search.partial) {
        perf_say(file, PTEDGE_OK,
                 "%s is cut short or is a debug file, so the code that it lacks is skipped; give "
                 "the whole binary with --elf or --sysroot",
                 search.partial->path);
        search.out_of_memory |= !(search.binary->found = strdup(search.partial->path));
    }
    uint8_t byte; /* the user may have loaded its code by address */
    if (!search.binary->found && !search.out_of_memory &&
        !ptedge_image_read(file->base, NULL, mapping->address, &byte, 1))
        say_missing(&search, mapping);
    return !search.out_of_memory;
}

/* A stand-in belongs where the recording maps it, and not also where it was linked. */
static bool make_base(struct perf_file *file)
{
    const struct perf_paths *stand_ins = &file->options.stand_ins;

    if (!(file->base = ptedge_image_copy(file->options.image)))
        return false;
    for (size_t i = 0; i < stand_ins->count; i++) {
        bool is_used = false;
        for (uint32_t b = 0; !is_used && b < file->binaries.count; b++)
            is_used = file->binaries.items[b].is_mapped &&
                      stands_in_for(file, stand_ins->items[i], &file->binaries.items[b]);
        if (is_used)
            ptedge_image_remove_file(file->base, stand_ins->items[i], NULL);
    }
    return true;
}

/* These two are false if out of memory. */
static bool add_range(ptedge_image *image, const char *path, const struct perf_mapping *range,
                      unsigned flags)
{
    return ptedge_image_add_mapping(image, path, range->offset, range->size, range->address, NULL,
                                    flags) != PTEDGE_ERROR_MEMORY;
}

static bool add_filtered(const struct perf_file *file, ptedge_image *image, const char *path,
                         const struct perf_mapping *mapping, bool stops)
{
    struct perf_mapping overlap;

    for (uint32_t i = 0; i < file->filters.count; i++)
        if (file->filters.items[i].stops == stops &&
            perf_filter_overlap(file, &file->filters.items[i], mapping, &overlap) &&
            !add_range(image, path, &overlap, stops ? PTEDGE_UNTRACED : 0))
            return false;
    return true;
}

bool perf_add_mapping(struct perf_file *file, ptedge_image *image,
                      const struct perf_mapping *mapping)
{
    if (!mapping->binary)
        return true;
    if (!find_binary(file, mapping))
        return false;
    const char *path = file->binaries.items[mapping->binary - 1].found;
    if (!path)
        return true;

    unsigned flags = 0;
    for (uint32_t i = 0; i < file->filters.count; i++)
        flags |= file->filters.items[i].stops ? 0 : PTEDGE_UNTRACED;
    return add_range(image, path, mapping, flags) &&
           add_filtered(file, image, path, mapping, false) &&
           add_filtered(file, image, path, mapping, true);
}

ptedge_image *perf_layout_image(struct perf_file *file, uint32_t number)
{
    struct perf_layout *layout = &file->layouts.items[number];

    if (layout->image || (!file->base && !make_base(file)))
        return layout->image;
    ptedge_image *image = ptedge_image_copy(file->base);
    for (uint32_t i = 0; image && i < layout->count; i++) {
        if (!perf_add_mapping(file, image, &file->mappings.items[layout->first + i])) {
            ptedge_image_free(image);
            return NULL;
        }
    }
    return layout->image = image;
}
