/* An ELF file's headers, and the questions that need little else. */
#ifndef BINARY_ELF_FILE_H
#define BINARY_ELF_FILE_H

#include "base/error.h"

#include <gelf.h>
#include <sys/stat.h>

/* It is read and not mapped, as the user may rebuild the file while it is open. */
struct elf_file {
    Elf *elf;
    int descriptor;
    struct stat status;
    GElf_Ehdr header;
};

/* Errors call the file `name`. One that fails is left closed. */
bool elf_file_open(struct elf_file *file, const char *path, const char *name, struct error *error);
void elf_file_close(struct elf_file *file);

/* The next program header of this type, from `*index` on. */
bool elf_file_next_segment(const struct elf_file *file, uint32_t type, int *index,
                           GElf_Phdr *segment);

struct program_kind {
    unsigned bits;
    bool dynamic; /* it has an interpreter, so it is neither static nor a plain library */
    bool starts_through_glibc; /* by __libc_start_main, in a shared library */
    char interpreter[256];
};

/* Fails unless the file is a whole x86-64 or i386 program or library. */
bool elf_file_kind(const struct elf_file *file, const char *name, struct program_kind *kind,
                   struct error *error);

/* Whether these bytes are in what the file loads. */
bool elf_file_holds(const struct elf_file *file, const void *bytes, size_t size);

/* Without `defined`, a symbol that the file only uses is found too. */
bool elf_file_find_symbol(const struct elf_file *file, const char *name, bool defined,
                          uint64_t *address);

/* The name of a function that begins at this address, or NULL. It lives until the file is closed.
 */
const char *elf_file_function_at(const struct elf_file *file, uint64_t address);

/* The address, as linked, of a symbol that the file defines, or else of a hexadecimal number. */
bool elf_file_find_place(const struct elf_file *file, const char *place, uint64_t *address);

/* Where in the file the code at an address is. False if there is no code. */
bool elf_file_code_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);

#endif
