#include "report/triage/code_files.h"

#include "harness/target.h"
#include "libdecode/tools.h"

#include <string.h>

/* A file that cannot be read costs only its names. */
static void read_file(struct code_file *file, const struct ptedge_module *module,
                      const char *debug_dir)
{
    struct error error;

    file->binary = binary_open_module(module, &error);
    if (file->binary && !binary_read_symbols(file->binary, &error)) {
        binary_free(file->binary);
        file->binary = NULL;
    }
    if (file->binary && !file->is_runtime)
        debug_info_read(&file->debug, file->binary, file->path, debug_dir, &error);
}

static struct code_file *add_file(struct code_files *files, const struct ptedge_module *module)
{
    struct code_file *file = ARRAY_RESERVE(files->files, 1) ? calloc(1, sizeof *file) : NULL;

    if (!file || !(file->path = strdup(module->path))) {
        free(file);
        return NULL;
    }
    file->identity = module->identity;
    file->is_runtime = target_is_runtime(file->path);
    if (!module->has_no_file)
        read_file(file, module, files->debug_dir);
    return files->files.items[files->files.count++] = file;
}

const struct code_file *code_files_find(struct code_files *files,
                                        const struct ptedge_module *module)
{
    const struct code_file *file = NULL;

    if (!module)
        return NULL;
    pthread_mutex_lock(&files->lock);
    for (uint32_t i = 0; !file && i < files->files.count; i++)
        if (files->files.items[i]->identity == module->identity)
            file = files->files.items[i];
    if (!file)
        file = add_file(files, module);
    pthread_mutex_unlock(&files->lock);
    return file;
}

struct code_place code_files_place(struct code_files *files, ptedge_image *image, uint64_t address)
{
    struct ptedge_location location = image_locate(image, address);
    const struct code_file *file = code_files_find(files, location.module);

    return (struct code_place){file, file ? location.offset : address};
}

void code_files_free(struct code_files *files)
{
    for (uint32_t i = 0; i < files->files.count; i++) {
        struct code_file *file = files->files.items[i];
        debug_info_free(&file->debug);
        binary_free(file->binary);
        free(file->path);
        free(file);
    }
    ARRAY_FREE(files->files);
}

static const struct binary *binary_of(struct code_place place)
{
    return place.file ? place.file->binary : NULL;
}

const struct symbol *place_function(struct code_place place)
{
    return binary_of(place) ? binary_symbol_around(binary_of(place), place.address) : NULL;
}

const char *place_import(struct code_place place)
{
    const struct binary *binary = binary_of(place);
    struct x86_instruction branch;

    if (!binary || !binary_decode(binary, place.address, &branch))
        return NULL;
    const struct pointer_slot *slot = branch.direct ? binary_stub_slot(binary, branch.target)
                                                    : binary_branch_slot(binary, place.address);
    return slot ? slot->name : NULL;
}

bool place_is_in_stub(struct code_place place)
{
    const struct binary_range *code =
        binary_of(place) ? binary_code_at(binary_of(place), place.address) : NULL;

    return code && code->is_plt;
}

struct code_place place_of_call(struct code_place last_byte)
{
    /* The usual sizes first, as the end of a long call may read as a short one. */
    static const uint8_t sizes[] = {5, 6, 2, 3, 7, 4, 8};
    const struct binary *binary = binary_of(last_byte);
    const struct symbol *function = place_function(last_byte);
    struct x86_instruction instruction;

    for (uint64_t at = function ? function->address : UINT64_MAX;
         at <= last_byte.address && binary_decode(binary, at, &instruction); at += instruction.size)
        if (at + instruction.size == last_byte.address + 1 && instruction.kind == PTEDGE_CLASS_CALL)
            return (struct code_place){last_byte.file, at};
    for (size_t i = 0; binary && !function && i < sizeof sizes; i++) {
        uint64_t at = last_byte.address + 1 - sizes[i];
        if (binary_decode(binary, at, &instruction) && instruction.size == sizes[i] &&
            instruction.kind == PTEDGE_CLASS_CALL)
            return (struct code_place){last_byte.file, at};
    }
    return last_byte;
}
