#include "libdecode/image/store.h"

#include "base/array.h"
#include "base/index.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An open file can be read after it is deleted or replaced, but descriptors are scarce. */
#define MAX_OPEN_FILES 128

/* O_NONBLOCK, as a trace may name a FIFO. */
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

struct image_store {
    _Atomic size_t references; /* decoders on several threads may hold it */
    uint64_t images_added, images_removed;
    ARRAY(struct image_elf *) named; /* the modules with no file */
    struct index named_index;
    struct image_file *files;
    size_t open_files;
    pthread_mutex_t loading;
    size_t loaded, limit;
    uint64_t clock;
};

struct image_store *image_store_new(void)
{
    struct image_store *store = calloc(1, sizeof *store);
    if (!store)
        return NULL;
    store->references = store->images_added = 1;
    store->limit = SIZE_MAX;
    pthread_mutex_init(&store->loading, NULL);
    return store;
}

uint64_t image_store_add_image(struct image_store *store)
{
    image_store_hold(store);
    return store->images_added++;
}

void image_store_remove_image(struct image_store *store)
{
    store->images_removed++;
    image_store_release(store);
}

bool image_store_has_images(const struct image_store *store)
{
    return store->images_added != store->images_removed;
}

void image_store_hold(struct image_store *store)
{
    store->references++;
}

static void free_file(struct image_file *file)
{
    for (struct image_blob *blob = file->blobs, *next; blob; blob = next) {
        next = blob->next;
        image_blob_release(blob);
    }
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->elf)
        free(file->elf->segments);
    free(file->elf);
    free(file->path);
    free(file);
}

void image_store_release(struct image_store *store)
{
    if (--store->references)
        return;
    for (struct image_file *file = store->files, *next; file; file = next) {
        next = file->next;
        free_file(file);
    }
    for (uint32_t i = 0; i < store->named.count; i++)
        free(store->named.items[i]);
    ARRAY_FREE(store->named);
    index_free(&store->named_index);
    pthread_mutex_destroy(&store->loading);
    free(store);
}

const struct ptedge_module *image_store_name_module(struct image_store *store, const char *name,
                                                    uint64_t identity)
{
    size_t size = strlen(name) + 1;
    uint32_t hash = (uint32_t)XXH3_64bits_withSeed(name, size, identity);
    struct index_search search = index_search(&store->named_index, hash);

    for (uint32_t id; (id = index_next(&search));) {
        const struct ptedge_module *known = &store->named.items[id - 1]->module;
        if (known->identity == identity && strcmp(known->path, name) == 0)
            return known;
    }
    struct image_elf *elf = calloc(1, sizeof *elf + size);
    if (!elf || !ARRAY_RESERVE(store->named, 1) ||
        !index_add(&store->named_index, hash, store->named.count + 1)) {
        free(elf);
        return NULL;
    }
    elf->module = (struct ptedge_module){.path = memcpy(elf + 1, name, size),
                                         .identity = identity,
                                         .build_id = elf->build_id,
                                         .has_no_file = true};
    store->named.items[store->named.count++] = elf;
    return &elf->module;
}

static bool same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool same_contents(const struct stat *a, const struct stat *b)
{
    return same_inode(a, b) && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static enum ptedge_status add_file(struct image_store *store, const char *path,
                                   const struct stat *status)
{
    int descriptor = open(path, OPEN_FLAGS);
    if (descriptor < 0)
        return PTEDGE_ERROR_FILE;
    struct image_file *file = malloc(sizeof *file);
    char *name = strdup(path);
    if (!file || !name) {
        free(file);
        free(name);
        close(descriptor);
        return PTEDGE_ERROR_MEMORY;
    }
    if (store->open_files < MAX_OPEN_FILES) {
        store->open_files++;
    } else {
        close(descriptor);
        descriptor = -1;
    }
    *file = (struct image_file){
        .next = store->files, .path = name, .status = *status, .descriptor = descriptor};
    store->files = file;
    return PTEDGE_OK;
}

enum ptedge_status image_store_open(struct image_store *store, const char *path,
                                    struct image_file **file)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return PTEDGE_ERROR_FILE;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
        return PTEDGE_ERROR_FILE;
    }
    for (*file = store->files; *file; *file = (*file)->next)
        if (same_contents(&(*file)->status, &status))
            return PTEDGE_OK;
    enum ptedge_status result = add_file(store, path, &status);
    *file = store->files;
    return result;
}

bool image_file_is_at(const struct image_file *file, const char *path)
{
    struct stat status;
    return strcmp(file->path, path) == 0 ||
           (stat(path, &status) == 0 && same_inode(&file->status, &status));
}

int image_file_descriptor(const struct image_file *file)
{
    if (file->descriptor >= 0)
        return fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
    struct stat status;
    int descriptor = open(file->path, OPEN_FLAGS);
    if (descriptor >= 0 &&
        (fstat(descriptor, &status) != 0 || !same_contents(&file->status, &status))) {
        close(descriptor);
        errno = ESTALE;
        return -1;
    }
    return descriptor;
}

bool image_read_fully(int descriptor, void *buffer, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(descriptor, (uint8_t *)buffer + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

struct image_blob *image_blob_new(size_t size)
{
    struct image_blob *blob = malloc(sizeof *blob);
    uint8_t *bytes = malloc(size);
    if (!blob || !bytes) {
        free(blob);
        free(bytes);
        return NULL;
    }
    *blob = (struct image_blob){.size = size, .references = 1};
    blob->bytes = bytes;
    return blob;
}

struct image_blob *image_blob_of_file(struct image_file *file, uint64_t offset, size_t size)
{
    struct image_blob *blob = file->blobs;
    while (blob && (blob->file_offset != offset || blob->size != size))
        blob = blob->next;
    if (!blob) {
        blob = malloc(sizeof *blob);
        if (!blob)
            return NULL;
        *blob = (struct image_blob){.size = size,
                                    .references = 1,
                                    .file = file,
                                    .file_offset = offset,
                                    .next = file->blobs};
        file->blobs = blob;
    }
    blob->references++;
    return blob;
}

void image_blob_release(struct image_blob *blob)
{
    if (--blob->references)
        return;
    free(blob->bytes);
    free(blob);
}

static struct image_blob *least_recently_used(const struct image_store *store)
{
    struct image_blob *oldest = NULL;
    for (struct image_file *file = store->files; file; file = file->next)
        for (struct image_blob *blob = file->blobs; blob; blob = blob->next)
            if (blob->bytes && (!oldest || blob->last_use < oldest->last_use))
                oldest = blob;
    return oldest;
}

static void make_room(struct image_store *store, size_t size)
{
    struct image_blob *blob;
    while (store->loaded + size > store->limit && (blob = least_recently_used(store))) {
        free(blob->bytes);
        blob->bytes = NULL;
        store->loaded -= blob->size;
    }
}

void image_store_set_limit(struct image_store *store, size_t limit)
{
    store->limit = limit;
    make_room(store, 0);
}

static void load(struct image_store *store, struct image_blob *blob, bool *out_of_memory)
{
    int descriptor = image_file_descriptor(blob->file);
    if (descriptor < 0)
        return;
    make_room(store, blob->size);
    uint8_t *bytes = malloc(blob->size);
    *out_of_memory = !bytes;
    if (bytes && image_read_fully(descriptor, bytes, blob->size, blob->file_offset)) {
        store->loaded += blob->size;
        blob->bytes = bytes;
    } else {
        free(bytes);
    }
    close(descriptor);
}

const uint8_t *image_blob_bytes(struct image_store *store, struct image_blob *blob,
                                bool *out_of_memory)
{
    if (store->limit != SIZE_MAX)
        blob->last_use = ++store->clock;
    if (!blob->bytes) {
        pthread_mutex_lock(&store->loading);
        if (!blob->bytes)
            load(store, blob, out_of_memory);
        pthread_mutex_unlock(&store->loading);
    }
    return blob->bytes;
}
