/* The code that a trace ran in. */
#ifndef PTEDGE_IMAGE_H
#define PTEDGE_IMAGE_H

#include "status.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct ptedge_image ptedge_image;

#define PTEDGE_ANY_SPACE UINT64_MAX

/* An address space. A field set to PTEDGE_ANY_SPACE matches all; a NULL space has both so. */
struct ptedge_space {
    uint64_t cr3, vmcs;
};

/* An ELF file that code came from, or a name for generated code. It lives as long as its image or
 * any copy, also once unmapped. */
struct ptedge_module {
    const char *path;
    uint64_t identity; /* a hash of the build-id, or else of the code */
    const uint8_t *build_id;
    size_t build_id_size; /* 0 if it has none */
    bool has_no_file;     /* it is from ptedge_image_name_module, and `path` is its name */
};

/* An address, and what it means whatever the load address was. */
struct ptedge_location {
    uint64_t address;
    uint64_t offset; /* the address as the module was linked; with no module, `address` */
    const struct ptedge_module *module; /* NULL for raw images, page dumps and callback code */
};

/* Returns NULL if out of memory. */
PTEDGE_API ptedge_image *ptedge_image_new(void);
PTEDGE_API void ptedge_image_free(ptedge_image *image);

/* A second image with the same code. The two share all that neither changes, so this is cheap, and
 * they count as one handle where threads are concerned. Returns NULL if out of memory. */
PTEDGE_API ptedge_image *ptedge_image_copy(const ptedge_image *image);

/* Each function that adds code takes an address space and these flags. Where code overlaps, the
 * newer wins. Files are read when first needed; one that has been cut short by then holds no code.
 */
enum ptedge_image_flag {
    PTEDGE_UNTRACED = 1 << 0, /* the flow is followed through this code, but it gives no edges */
};

/* Adds a copy of `bytes`. */
PTEDGE_API enum ptedge_status ptedge_image_add_memory(ptedge_image *image, const void *bytes,
                                                      size_t size, uint64_t address,
                                                      const struct ptedge_space *space,
                                                      unsigned flags);

/* Adds a copy of `bytes` that belongs to a module: generated code, or a patch of an ELF file's. */
PTEDGE_API enum ptedge_status ptedge_image_add_code(ptedge_image *image, const void *bytes,
                                                    size_t size,
                                                    const struct ptedge_location *start,
                                                    const struct ptedge_space *space,
                                                    unsigned flags);

/* Adds `size` bytes of a file from `offset`, or as many as it has. PTEDGE_ERROR_ARGUMENT means that
 * there are none, or that they do not fit below 2^64. */
PTEDGE_API enum ptedge_status ptedge_image_add_raw(ptedge_image *image, const char *path,
                                                   uint64_t offset, uint64_t size, uint64_t address,
                                                   const struct ptedge_space *space,
                                                   unsigned flags);

/* As ptedge_image_add_raw, for a mapping as mmap or perf reports it: if the file is an ELF, its
 * code gets a module and offsets in it. */
PTEDGE_API enum ptedge_status
ptedge_image_add_mapping(ptedge_image *image, const char *path, uint64_t offset, uint64_t size,
                         uint64_t address, const struct ptedge_space *space, unsigned flags);

/* Adds the segments of an x86 ELF file with the lowest at `base`, or as linked if that is 0. */
PTEDGE_API enum ptedge_status ptedge_image_add_elf(ptedge_image *image, const char *path,
                                                   uint64_t base, const struct ptedge_space *space,
                                                   unsigned flags);

/* Adds a page dump of kAFL or Nyx: the files PREFIX.addr and PREFIX.dump. */
PTEDGE_API enum ptedge_status ptedge_image_add_pages(ptedge_image *image, const char *prefix,
                                                     const struct ptedge_space *space,
                                                     unsigned flags);

/* The module of an x86 ELF file, whether or not it is mapped; one file has one module. This adds no
 * code, so a build-id can be checked first. */
PTEDGE_API enum ptedge_status ptedge_image_module(ptedge_image *image, const char *path,
                                                  const struct ptedge_module **module);

/* A module with no file, for generated code; one name and identity have one module. */
PTEDGE_API enum ptedge_status ptedge_image_name_module(ptedge_image *image, const char *name,
                                                       uint64_t identity,
                                                       const struct ptedge_module **module);

/* Removes the code from `first` to `last`, both included, that was added to `space`. Here
 * PTEDGE_ANY_SPACE selects every space, and a given CR3 or VMCS only that one. */
PTEDGE_API enum ptedge_status ptedge_image_remove(ptedge_image *image, uint64_t first,
                                                  uint64_t last, const struct ptedge_space *space);

/* Removes the code that came from a file and was added to `space`. False if there was none. */
PTEDGE_API bool ptedge_image_remove_file(ptedge_image *image, const char *path,
                                         const struct ptedge_space *space);

/* Adds a range, both ends included. Once there is one, code outside all ranges is untraced. */
PTEDGE_API enum ptedge_status ptedge_image_trace_range(ptedge_image *image, uint64_t first,
                                                       uint64_t last);

/* Copies up to `size` bytes of code at `address` to `buffer`; returns how many, or 0. */
typedef size_t ptedge_read_code(void *context, const struct ptedge_space *space, uint64_t address,
                                uint8_t *buffer, size_t size);

/* Sets who is asked for code that the image lacks; NULL for nobody. Decoders remember the answers,
 * so call this again when they change. */
PTEDGE_API void ptedge_image_set_callback(ptedge_image *image, ptedge_read_code *read,
                                          void *context);

/* Keeps at most `size` bytes of files in memory, besides the section in use. At first there is no
 * limit, which is SIZE_MAX. */
PTEDGE_API void ptedge_image_set_cache_limit(ptedge_image *image, size_t size);

/* Code that lies in one section, and is all traced or all untraced. */
struct ptedge_code {
    struct ptedge_location start;
    size_t size;
    bool traced;
};

/* Finds the code at `address`, or else the next that was added above it. False if there is none. */
PTEDGE_API bool ptedge_image_next_code(ptedge_image *image, const struct ptedge_space *space,
                                       uint64_t address, struct ptedge_code *next);

/* Copies the code from `address` on, across adjacent sections; returns the number of bytes. */
PTEDGE_API size_t ptedge_image_read(ptedge_image *image, const struct ptedge_space *space,
                                    uint64_t address, void *buffer, size_t size);

#endif
