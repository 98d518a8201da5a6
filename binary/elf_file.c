#include "binary/elf_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool read_header(struct elf_file *file, const char *name, struct error *error)
{
    char magic[2];
    if (file->descriptor < 0 || fstat(file->descriptor, &file->status) != 0)
        return error_set(error, "cannot read '%s': %s", name, strerror(errno));
    elf_version(EV_CURRENT);
    errno = 0;
    if (S_ISREG(file->status.st_mode) &&
        (file->elf = elf_begin(file->descriptor, ELF_C_READ, NULL)) &&
        gelf_getehdr(file->elf, &file->header))
        return true;
    if (errno == ENOMEM)
        return error_no_memory(error);
    if (pread(file->descriptor, magic, 2, 0) == 2 && memcmp(magic, "#!", 2) == 0)
        return error_set(error,
                         "'%s' is a script; give the program that it starts, or its interpreter "
                         "with the script as an argument, or add --follow-exec",
                         name);
    return error_set(error, "'%s' is not an ELF file; ptedge runs x86 Linux programs", name);
}

bool elf_file_open(struct elf_file *file, const char *path, const char *name, struct error *error)
{
    *file = (struct elf_file){.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (read_header(file, name, error))
        return true;
    elf_file_close(file);
    return false;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    if (file->descriptor >= 0)
        close(file->descriptor);
    *file = (struct elf_file){.descriptor = -1};
}

bool elf_file_next_segment(const struct elf_file *file, uint32_t type, int *index,
                           GElf_Phdr *segment)
{
    while (*index < PN_XNUM && gelf_getphdr(file->elf, (*index)++, segment))
        if (segment->p_type == type)
            return true;
    return false;
}

bool elf_file_holds(const struct elf_file *file, const void *bytes, size_t size)
{
    GElf_Phdr segment;
    for (int index = 0; elf_file_next_segment(file, PT_LOAD, &index, &segment);) {
        Elf_Data *data = elf_getdata_rawchunk(file->elf, (int64_t)segment.p_offset,
                                              segment.p_filesz, ELF_T_BYTE);
        if (data && data->d_buf && memmem(data->d_buf, data->d_size, bytes, size))
            return true;
    }
    return false;
}

/* Searches the segments, as a stripped program may have no section headers to find imports by. */
static bool starts_through_glibc(const struct elf_file *file, const char *interpreter)
{
    static const char import[] = "__libc_start_main";
    return strstr(interpreter, "ld-linux") && elf_file_holds(file, import, sizeof import);
}

static bool is_cut_short(const struct elf_file *file)
{
    GElf_Phdr segment;
    uint64_t size = (uint64_t)file->status.st_size;
    bool loads = false;
    for (int index = 0; elf_file_next_segment(file, PT_LOAD, &index, &segment); loads = true)
        if (segment.p_offset > size || segment.p_filesz > size - segment.p_offset)
            return true;
    return !loads;
}

bool elf_file_kind(const struct elf_file *file, const char *name, struct program_kind *kind,
                   struct error *error)
{
    const GElf_Ehdr *header = &file->header;
    *kind = (struct program_kind){.bits = gelf_getclass(file->elf) == ELFCLASS64 ? 64 : 32};
    if (header->e_machine != (kind->bits == 64 ? EM_X86_64 : EM_386))
        return error_set(error,
                         "'%s' is for another CPU (ELF machine %u, %u-bit); ptedge runs only "
                         "x86-64 and i386 programs",
                         name, header->e_machine, kind->bits);
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return error_set(error, "'%s' is neither a program nor a shared library", name);
    if (is_cut_short(file))
        return error_set(error, "'%s' is cut short or damaged; copy it again", name);

    GElf_Phdr segment;
    kind->dynamic = elf_file_next_segment(file, PT_INTERP, &(int){0}, &segment);
    if (kind->dynamic && segment.p_filesz < sizeof kind->interpreter &&
        pread(file->descriptor, kind->interpreter, segment.p_filesz, (off_t)segment.p_offset) > 0)
        kind->starts_through_glibc = starts_through_glibc(file, kind->interpreter);
    return true;
}

struct symbol_cursor {
    Elf_Scn *section;
    GElf_Shdr header;
    Elf_Data *table; /* NULL in any other section */
    int index;
    GElf_Sym symbol;
    const char *name;
};

static bool next_symbol(const struct elf_file *file, struct symbol_cursor *at)
{
    for (;;) {
        while (at->table && gelf_getsym(at->table, at->index++, &at->symbol))
            if ((at->name = elf_strptr(file->elf, at->header.sh_link, at->symbol.st_name)))
                return true;
        if (!(at->section = elf_nextscn(file->elf, at->section)))
            return false;
        bool is_table = gelf_getshdr(at->section, &at->header) &&
                        (at->header.sh_type == SHT_SYMTAB || at->header.sh_type == SHT_DYNSYM);
        at->table = is_table ? elf_getdata(at->section, NULL) : NULL;
        at->index = 0;
    }
}

bool elf_file_find_symbol(const struct elf_file *file, const char *name, bool defined,
                          uint64_t *address)
{
    for (struct symbol_cursor at = {0}; next_symbol(file, &at);) {
        if ((at.symbol.st_shndx != SHN_UNDEF || !defined) && strcmp(at.name, name) == 0) {
            *address = at.symbol.st_value;
            return true;
        }
    }
    return false;
}

const char *elf_file_function_at(const struct elf_file *file, uint64_t address)
{
    for (struct symbol_cursor at = {0}; next_symbol(file, &at);)
        if (at.symbol.st_value == address && GELF_ST_TYPE(at.symbol.st_info) == STT_FUNC &&
            *at.name)
            return at.name;
    return NULL;
}

/* Without 0x it needs a digit, or "add" and "face" would be addresses. */
static bool read_address(const char *text, uint64_t *address)
{
    char *end;
    *address = strtoull(text, &end, 16);
    return isxdigit((unsigned char)text[0]) && *end == '\0' && strpbrk(text, "0123456789");
}

bool elf_file_find_place(const struct elf_file *file, const char *place, uint64_t *address)
{
    return elf_file_find_symbol(file, place, true, address) || read_address(place, address);
}

bool elf_file_code_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    GElf_Phdr segment;
    for (int index = 0; elf_file_next_segment(file, PT_LOAD, &index, &segment);) {
        *offset = segment.p_offset + (address - segment.p_vaddr);
        if (segment.p_flags & PF_X && address - segment.p_vaddr < segment.p_filesz)
            return true;
    }
    return false;
}
