/* A module as static analysis sees it: bytes at the addresses it was linked for, and what its
 * headers say about them. The file is untrusted; parts that are damaged are left out. */
#ifndef BINARY_BINARY_H
#define BINARY_BINARY_H

#include "base/sorted.h"
#include "binary/elf_file.h"
#include "libdecode/x86/x86.h"
#include "ptedge/image.h"

struct binary_range {
    uint64_t address, size;
    const uint8_t *bytes;
    uint64_t file_offset; /* of a segment */
    bool executable, writable, is_plt;
};

/* A function that a symbol, an unwind entry or an ELF header declares. */
struct symbol {
    uint64_t address;
    uint64_t size;    /* 0 if unknown */
    const char *name; /* may be NULL */
    unsigned rank;    /* of several names for one address, the highest is kept */
};

/* A pointer that the loader fills in. */
struct pointer_slot {
    uint64_t address;
    uint64_t target;  /* 0 if it is in another module */
    const char *name; /* may be NULL */
};

/* The arrays are sorted by address, once binary_sort has been called. */
struct binary {
    enum ptedge_mode mode;
    ARRAY(struct binary_range) segments;
    ARRAY(struct binary_range) code; /* these never overlap */
    ARRAY(struct symbol) symbols;
    ARRAY(struct pointer_slot) slots;
    ARRAY(struct symbol) exports; /* under all of their names, in no order */
    uint64_t got; /* what 32-bit position-independent code addresses from; 0 if unknown */
    bool position_independent;
    bool out_of_memory;   /* something could not be added */
    struct elf_file file; /* with no `elf` for raw code, whose bytes the binary owns */
};

/* Each reads the segments of an x86 ELF file, and is NULL after an error. The file of a module must
 * still be the one that ran. `bytes` must outlive the binary. */
struct binary *binary_open(const char *path, struct error *error);
struct binary *binary_open_module(const struct ptedge_module *module, struct error *error);
struct binary *binary_open_memory(char *bytes, size_t size, struct error *error);

/* Reads the rest, which takes longer: `code`, `symbols`, `slots` and `exports`. */
bool binary_read_symbols(struct binary *binary, struct error *error);

/* Code with no headers; both fail for lack of memory. Adding copies the bytes, over any that were
 * there, and joins what is adjacent, as an instruction may span it. */
struct binary *binary_new_raw(enum ptedge_mode mode);
bool binary_add_raw(struct binary *binary, uint64_t address, const uint8_t *bytes, size_t size);

void binary_free(struct binary *binary);

/* Each declares a function, the second if `symbol` is one. A name must outlive the binary. */
void binary_add_function(struct binary *binary, struct symbol function);
void binary_add_symbol(struct binary *binary, const GElf_Sym *symbol, const char *name);

/* Sorts the arrays, and leaves one symbol for each address in code. */
void binary_sort(struct binary *binary);

/* The segment from `address` on. All zero if it is in none. */
struct binary_range binary_at(const struct binary *binary, uint64_t address);

/* The string at `address`; NULL if it is empty or has no end. */
const char *binary_string(const struct binary *binary, uint64_t address);

/* Reads a little-endian number of up to 8 bytes, as it is once the module is relocated. */
bool binary_read(const struct binary *binary, uint64_t address, size_t size, uint64_t *value);

/* NULL if `address` is not in code. */
const struct binary_range *binary_code_at(const struct binary *binary, uint64_t address);

/* The symbol whose size spans `address`, or NULL. */
const struct symbol *binary_symbol_around(const struct binary *binary, uint64_t address);

/* Returns the instruction's bytes, or NULL if there is no instruction at `address`. */
const uint8_t *binary_decode(const struct binary *binary, uint64_t address,
                             struct x86_instruction *instruction);

/* The slot that the instruction at `address` jumps or calls through, or NULL. */
const struct pointer_slot *binary_branch_slot(const struct binary *binary, uint64_t address);

/* The slot that a stub at `address`, as in the PLT, jumps through, or NULL. */
const struct pointer_slot *binary_stub_slot(const struct binary *binary, uint64_t address);

/* Declares a function for each entry of the .eh_frame at `address`. */
void binary_read_eh_frame(struct binary *binary, uint64_t address, uint64_t size);

/* The address of the .eh_frame that an .eh_frame_hdr refers to, or 0. */
uint64_t binary_find_eh_frame(const struct binary *binary, uint64_t header);

/* Declares the functions of the first Go function table in `range`. Sort before and after. */
void binary_read_go_functions(struct binary *binary, struct binary_range range);

#endif
