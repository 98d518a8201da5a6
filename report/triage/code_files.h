/* The files whose code a stack names, each read once. Any thread may ask. */
#ifndef REPORT_TRIAGE_CODE_FILES_H
#define REPORT_TRIAGE_CODE_FILES_H

#include "binary/debug_info.h"

#include <pthread.h>

struct code_file {
    uint64_t identity;
    char *path;            /* or the name of generated code */
    struct binary *binary; /* NULL for generated code, and if the file cannot be read */
    struct debug_info debug;
    bool is_runtime; /* a C or C++ library */
};

/* All zero is empty. */
struct code_files {
    ARRAY(struct code_file *) files;
    const char *debug_dir; /* may be NULL */
    pthread_mutex_t lock;
};

/* An address as its file was linked, or with no file as it ran. */
struct code_place {
    const struct code_file *file;
    uint64_t address;
};

/* NULL for no module, and if out of memory. */
const struct code_file *code_files_find(struct code_files *files,
                                        const struct ptedge_module *module);
struct code_place code_files_place(struct code_files *files, ptedge_image *image, uint64_t address);
void code_files_free(struct code_files *files);

/* NULL if no symbol or unwind entry spans the place. */
const struct symbol *place_function(struct code_place place);

/* The name of the import that a call or a jump at the place goes to, also by way of a stub. */
const char *place_import(struct code_place place);

bool place_is_in_stub(struct code_place place);

/* The call whose last byte is at the place; or else the place itself. */
struct code_place place_of_call(struct code_place last_byte);

#endif
