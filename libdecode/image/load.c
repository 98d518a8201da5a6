/* Turns memory, files and page dumps into sections. */
#include "libdecode/image/image.h"
#include "libdecode/image/sections.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAGE_BYTES UINT64_C(4096)

/* A section is read whole, so a memory dump of gigabytes becomes many. */
#define MAX_SECTION_BYTES (UINT64_C(32) << 20)

/* Where and how code is to be added. */
struct destination {
    ptedge_image *image;
    const struct ptedge_space *space;
    unsigned flags;
    const struct ptedge_module *module;
    uint64_t bias;
};

/* Takes over the caller's reference to `blob`, which is NULL if memory ran out. */
static enum ptedge_status add_blob(const struct destination *to, struct image_blob *blob,
                                   uint64_t address)
{
    if (!blob)
        return PTEDGE_ERROR_MEMORY;
    struct image_section section = {.first = address,
                                    .last = address + (blob->size - 1),
                                    .blob = blob,
                                    .blob_address = address,
                                    .module = to->module,
                                    .bias = to->bias,
                                    .traced = !(to->flags & PTEDGE_UNTRACED)};
    enum ptedge_status status = image_add_section(to->image, to->space, section);
    image_blob_release(blob);
    return status;
}

static enum ptedge_status open_file(ptedge_image *image, const char *path, struct image_file **file)
{
    return image ? image_store_open(image_stamp(image)->store, path, file) : PTEDGE_ERROR_ARGUMENT;
}

static bool fits(uint64_t address, uint64_t size)
{
    return size && size - 1 <= UINT64_MAX - address;
}

static enum ptedge_status add_file_range(const struct destination *to, struct image_file *file,
                                         uint64_t offset, uint64_t size, uint64_t address)
{
    uint64_t file_size = (uint64_t)file->status.st_size;
    if (offset >= file_size)
        return PTEDGE_ERROR_ARGUMENT;
    if (size > file_size - offset)
        size = file_size - offset;
    enum ptedge_status status = fits(address, size) ? PTEDGE_OK : PTEDGE_ERROR_ARGUMENT;
    for (uint64_t done = 0; done < size && status == PTEDGE_OK; done += MAX_SECTION_BYTES) {
        size_t piece = size - done < MAX_SECTION_BYTES ? size - done : MAX_SECTION_BYTES;
        status = add_blob(to, image_blob_of_file(file, offset + done, piece), address + done);
    }
    return status;
}

enum ptedge_status ptedge_image_add_code(ptedge_image *image, const void *bytes, size_t size,
                                         const struct ptedge_location *start,
                                         const struct ptedge_space *space, unsigned flags)
{
    struct destination to = {image, space, flags, start->module,
                             start->module ? start->address - start->offset : 0};

    if (!fits(start->address, size))
        return PTEDGE_ERROR_ARGUMENT;
    struct image_blob *blob = image_blob_new(size);
    if (blob)
        memcpy(blob->bytes, bytes, size);
    return add_blob(&to, blob, start->address);
}

enum ptedge_status ptedge_image_add_memory(ptedge_image *image, const void *bytes, size_t size,
                                           uint64_t address, const struct ptedge_space *space,
                                           unsigned flags)
{
    return ptedge_image_add_code(image, bytes, size, &(struct ptedge_location){.address = address},
                                 space, flags);
}

enum ptedge_status ptedge_image_add_raw(ptedge_image *image, const char *path, uint64_t offset,
                                        uint64_t size, uint64_t address,
                                        const struct ptedge_space *space, unsigned flags)
{
    struct image_file *file;
    enum ptedge_status status = open_file(image, path, &file);
    if (status != PTEDGE_OK)
        return status;
    return add_file_range(&(struct destination){.image = image, .space = space, .flags = flags},
                          file, offset, size, address);
}

/* Segments can share a page of the file. Traced mappings are executable, so those come first, and
 * of those the one that the mapping starts with. */
static const struct image_segment *mapped_segment(const struct image_elf *elf, uint64_t offset,
                                                  uint64_t size)
{
    const struct image_segment *best = NULL;
    int best_rank = -1;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const struct image_segment *segment = &elf->segments[i];
        bool overlaps = segment->offset < offset ? offset - segment->offset < segment->size
                                                 : segment->offset - offset < size;
        int rank = 2 * segment->executable + ((segment->offset & ~(PAGE_BYTES - 1)) == offset);
        if (overlaps && rank > best_rank) {
            best = segment;
            best_rank = rank;
        }
    }
    return best;
}

enum ptedge_status ptedge_image_add_mapping(ptedge_image *image, const char *path, uint64_t offset,
                                            uint64_t size, uint64_t address,
                                            const struct ptedge_space *space, unsigned flags)
{
    struct image_file *file;
    enum ptedge_status status = open_file(image, path, &file);
    if (status != PTEDGE_OK)
        return status;
    status = image_file_parse_elf(file);
    if (status != PTEDGE_OK && status != PTEDGE_ERROR_FORMAT)
        return status;
    struct destination to = {.image = image, .space = space, .flags = flags};
    const struct image_segment *segment =
        file->elf ? mapped_segment(file->elf, offset, size) : NULL;
    if (segment) {
        to.module = &file->elf->module;
        to.bias = address - (segment->address + (offset - segment->offset));
    }
    return add_file_range(&to, file, offset, size, address);
}

static enum ptedge_status open_elf(ptedge_image *image, const char *path, struct image_file **file)
{
    enum ptedge_status status = open_file(image, path, file);
    return status == PTEDGE_OK ? image_file_parse_elf(*file) : status;
}

enum ptedge_status ptedge_image_module(ptedge_image *image, const char *path,
                                       const struct ptedge_module **module)
{
    struct image_file *file;
    enum ptedge_status status = open_elf(image, path, &file);
    *module = status == PTEDGE_OK ? &file->elf->module : NULL;
    return status;
}

enum ptedge_status ptedge_image_name_module(ptedge_image *image, const char *name,
                                            uint64_t identity, const struct ptedge_module **module)
{
    if (!image)
        return PTEDGE_ERROR_ARGUMENT;
    *module = image_store_name_module(image_stamp(image)->store, name, identity);
    return *module ? PTEDGE_OK : PTEDGE_ERROR_MEMORY;
}

enum ptedge_status ptedge_image_add_elf(ptedge_image *image, const char *path, uint64_t base,
                                        const struct ptedge_space *space, unsigned flags)
{
    struct image_file *file;
    enum ptedge_status status = open_elf(image, path, &file);
    if (status != PTEDGE_OK)
        return status;
    const struct image_elf *elf = file->elf;
    struct destination to = {image, space, flags, &elf->module,
                             base ? base - elf->lowest_address : 0};
    for (size_t i = 0; i < elf->segment_count; i++)
        if (!fits(elf->segments[i].address + to.bias, elf->segments[i].size))
            return PTEDGE_ERROR_ARGUMENT;
    for (size_t i = 0; i < elf->segment_count && status == PTEDGE_OK; i++) {
        const struct image_segment *segment = &elf->segments[i];
        status =
            add_file_range(&to, file, segment->offset, segment->size, segment->address + to.bias);
    }
    return status;
}

struct dumped_page {
    uint64_t address, index;
};

static int compare_pages(const void *left, const void *right)
{
    const struct dumped_page *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Lists the mapped pages by address, keeping the last dump of each. Returns how many. */
static size_t sort_pages(const uint64_t *addresses, size_t count, struct dumped_page *pages)
{
    size_t mapped = 0, distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (addresses[i] % PAGE_BYTES == 0)
            pages[mapped++] = (struct dumped_page){addresses[i], i};
    qsort(pages, mapped, sizeof *pages, compare_pages);
    for (size_t i = 0; i < mapped; i++)
        if (i + 1 == mapped || pages[i + 1].address != pages[i].address)
            pages[distinct++] = pages[i];
    return distinct;
}

static enum ptedge_status add_adjacent_pages(const struct destination *to, int dump,
                                             const struct dumped_page *pages, size_t count)
{
    struct image_blob *blob = image_blob_new(count * PAGE_BYTES);
    for (size_t i = 0; blob && i < count; i++) {
        if (!image_read_fully(dump, blob->bytes + i * PAGE_BYTES, PAGE_BYTES,
                              pages[i].index * PAGE_BYTES)) {
            image_blob_release(blob);
            return PTEDGE_ERROR_FORMAT;
        }
    }
    return add_blob(to, blob, pages[0].address);
}

static enum ptedge_status add_page_dump(const struct destination *to, int list, int dump,
                                        size_t count)
{
    uint64_t *addresses = calloc(count + 1, sizeof *addresses);
    struct dumped_page *pages = calloc(count + 1, sizeof *pages);
    enum ptedge_status status = PTEDGE_OK;
    if (!addresses || !pages)
        status = PTEDGE_ERROR_MEMORY;
    else if (!image_read_fully(list, addresses, count * sizeof *addresses, 0))
        status = PTEDGE_ERROR_FORMAT;
    else
        count = sort_pages(addresses, count, pages);
    for (size_t begin = 0, end; status == PTEDGE_OK && begin < count; begin = end) {
        end = begin + 1;
        while (end < count && pages[end].address == pages[end - 1].address + PAGE_BYTES)
            end++;
        status = add_adjacent_pages(to, dump, pages + begin, end - begin);
    }
    free(addresses);
    free(pages);
    return status;
}

static enum ptedge_status open_with_suffix(ptedge_image *image, const char *prefix,
                                           const char *suffix, struct image_file **file)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s", prefix, suffix) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return PTEDGE_ERROR_FILE;
    }
    return open_file(image, path, file);
}

enum ptedge_status ptedge_image_add_pages(ptedge_image *image, const char *prefix,
                                          const struct ptedge_space *space, unsigned flags)
{
    struct image_file *list_file, *dump_file;
    enum ptedge_status status = open_with_suffix(image, prefix, ".addr", &list_file);
    if (status == PTEDGE_OK)
        status = open_with_suffix(image, prefix, ".dump", &dump_file);
    if (status != PTEDGE_OK)
        return status;
    size_t list_size = (size_t)list_file->status.st_size, count = list_size / sizeof(uint64_t);
    if (list_size % sizeof(uint64_t) || (size_t)dump_file->status.st_size / PAGE_BYTES < count)
        return PTEDGE_ERROR_FORMAT;

    struct destination to = {.image = image, .space = space, .flags = flags};
    int list = image_file_descriptor(list_file), dump = image_file_descriptor(dump_file);
    status = list >= 0 && dump >= 0 ? add_page_dump(&to, list, dump, count) : PTEDGE_ERROR_FILE;
    if (list >= 0)
        close(list);
    if (dump >= 0)
        close(dump);
    return status;
}
