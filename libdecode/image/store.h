/* The files and bytes behind an image and its copies. */
#ifndef LIBDECODE_IMAGE_STORE_H
#define LIBDECODE_IMAGE_STORE_H

#include "libdecode/tools.h"

#include <sys/stat.h>

struct image_elf {
    struct ptedge_module module; /* first, so that it leads back here */
    struct image_segment *segments;
    size_t segment_count;
    uint64_t lowest_address;
    uint8_t build_id[64];
    bool lacks_code, is_64_bit, is_i386;
};

struct image_file {
    struct image_file *next;
    char *path;
    struct stat status;
    int descriptor; /* -1 if it must be opened for each read */
    struct image_blob *blobs;
    struct image_elf *elf; /* NULL until parsed */
};

/* Bytes that sections point into. Files are copied, not mapped: a mapped file that shrinks raises
 * SIGBUS, which a library cannot catch. */
struct image_blob {
    uint8_t *_Atomic bytes; /* NULL while a file's bytes are not in memory */
    size_t size;
    size_t references;
    struct image_file *file; /* NULL for bytes from memory */
    uint64_t file_offset;
    uint64_t last_use;
    struct image_blob *next; /* in the file */
};

struct image_store;

/* A store lives while it has images, or a decoder holds it for the modules that its caches name. A
 * new one has one image. Adding another returns a number that no earlier one had. */
struct image_store *image_store_new(void);
uint64_t image_store_add_image(struct image_store *store);
void image_store_remove_image(struct image_store *store);
bool image_store_has_images(const struct image_store *store);
void image_store_hold(struct image_store *store);
void image_store_release(struct image_store *store);

void image_store_set_limit(struct image_store *store, size_t limit);

/* Opens a regular file, or finds it among those opened before, by whatever path. */
enum ptedge_status image_store_open(struct image_store *store, const char *path,
                                    struct image_file **file);

/* A module with no file. NULL if out of memory. */
const struct ptedge_module *image_store_name_module(struct image_store *store, const char *name,
                                                    uint64_t identity);

/* Whether `path` is the name that the file was opened by, or leads to it now. */
bool image_file_is_at(const struct image_file *file, const char *path);

/* A new descriptor for the caller to close, or -1 if the file has gone. */
int image_file_descriptor(const struct image_file *file);

/* False unless all the bytes were read. */
bool image_read_fully(int descriptor, void *buffer, size_t size, uint64_t offset);

/* Both return a reference for the caller to release, or NULL if out of memory. The caller fills the
 * bytes of a new blob. */
struct image_blob *image_blob_new(size_t size);
struct image_blob *image_blob_of_file(struct image_file *file, uint64_t offset, size_t size);
void image_blob_release(struct image_blob *blob);

/* NULL if the file can no longer be read, or if memory ran out, which sets the flag. Under a cache
 * limit this may drop other blobs' bytes. */
const uint8_t *image_blob_bytes(struct image_store *store, struct image_blob *blob,
                                bool *out_of_memory);

/* Fills in `file->elf`, unless that is done. */
enum ptedge_status image_file_parse_elf(struct image_file *file);

#endif
