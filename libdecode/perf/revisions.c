/* The images of processes that generate or rewrite code. There may be millions, so one image is
 * changed from revision to revision, and only some are kept to start from. */
#include "libdecode/image/image.h"
#include "libdecode/perf/file.h"

#define SNAPSHOT_DISTANCE 256

static struct perf_revision *revision_of(const struct perf_file *file, uint32_t view)
{
    return view & PERF_REVISION ? &file->revisions.items[view - PERF_REVISION] : NULL;
}

uint32_t perf_add_revision(struct perf_file *file, uint32_t parent,
                           const struct perf_change *change)
{
    struct perf_revision revision = {
        .parent = parent,
        .depth =
            parent & PERF_REVISION ? file->revisions.items[parent - PERF_REVISION].depth + 1 : 1,
        .is_code = change->kind == CHANGE_CODE,
        .mapping = change->mapping};

    return ARRAY_PUSH(file->revisions, revision) ? PERF_REVISION + file->revisions.count - 1 : 0;
}

/* A patch belongs to the file that it lies in, if that was found. */
static bool find_module(struct perf_file *file, struct perf_code *code,
                        const struct perf_mapping *place)
{
    const uint8_t *bytes = file->kept_bytes.items + code->bytes;
    struct ptedge_location start = image_locate(file->revised, place->address);

    start.offset = place->offset;
    if ((!start.module || start.module->has_no_file || start.module->identity != code->identity) &&
        ptedge_image_name_module(file->revised, (const char *)file->kept_bytes.items + code->name,
                                 code->identity, &start.module) != PTEDGE_OK)
        return false;
    if (file->options.code)
        file->options.code(file->options.context, file->revised, &start, bytes, place->size);
    code->module = start.module;
    return true;
}

static bool apply(struct perf_file *file, struct perf_revision *revision)
{
    const struct perf_mapping *place = &revision->mapping;

    if (!revision->is_code)
        return ptedge_image_remove(file->revised, place->address,
                                   place->address + (place->size - 1), NULL) == PTEDGE_OK &&
               perf_add_mapping(file, file->revised, place);
    struct perf_code *code = &file->codes.items[place->binary];
    return (code->module || find_module(file, code, place)) &&
           ptedge_image_add_code(
               file->revised, file->kept_bytes.items + code->bytes, place->size,
               &(struct ptedge_location){place->address, place->offset, code->module}, NULL,
               0) == PTEDGE_OK;
}

static bool start_from(struct perf_file *file, const ptedge_image *origin)
{
    if (origin && !file->revised)
        return (file->revised = ptedge_image_copy(origin)) != NULL;
    return origin && image_assign(file->revised, origin);
}

ptedge_image *perf_view_image(struct perf_file *file, uint32_t view)
{
    ARRAY(uint32_t) path = {0};
    struct perf_revision *revision = revision_of(file, view);
    uint32_t at = view;
    bool fine = true;

    if (!revision)
        return perf_layout_image(file, view);
    for (; fine && revision && at != file->revised_view && !revision->snapshot;
         revision = revision_of(file, at = revision->parent))
        fine = ARRAY_PUSH(path, at);
    if (fine && (!revision || at != file->revised_view))
        fine = start_from(file, revision ? revision->snapshot : perf_layout_image(file, at));
    while (fine && path.count) {
        revision = revision_of(file, path.items[--path.count]);
        fine = apply(file, revision) && (revision->depth % SNAPSHOT_DISTANCE ||
                                         (revision->snapshot = ptedge_image_copy(file->revised)));
    }
    ARRAY_FREE(path);
    file->revised_view = fine ? view : 0;
    return fine ? file->revised : NULL;
}
