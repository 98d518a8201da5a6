/* Fills a binary from an ELF file. What the loader needs is read as the loader does, so a file with
 * no section headers loses only its static symbols. */
#include "report/recover/binary.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct reader {
    struct binary *binary;
    uint64_t file_size;
    ARRAY(GElf_Phdr) loads;
    GElf_Phdr dynamic;
    uint64_t eh_frame_header, eh_frame, eh_frame_size;
    uint64_t tags[DT_NUM];
    Elf_Data *dynamic_symbols;
    uint64_t dynamic_symbol_count; /* from the section header, if there is one */
};

static Elf_Data *data_at(const struct reader *reader, uint64_t address, uint64_t size,
                         Elf_Type type)
{
    for (uint32_t i = 0; address && size && i < reader->loads.count; i++) {
        const GElf_Phdr *load = &reader->loads.items[i];
        uint64_t offset = address - load->p_vaddr;
        if (offset >= load->p_filesz)
            continue;
        if (size > load->p_filesz - offset)
            size = load->p_filesz - offset;
        size -= size % gelf_fsize(reader->binary->elf, type, 1, EV_CURRENT);
        return size ? elf_getdata_rawchunk(reader->binary->elf, (int64_t)(load->p_offset + offset),
                                           size, type)
                    : NULL;
    }
    return NULL;
}

/* `budget` stops a damaged file from listing the same bytes without end. */
static void add_segment(struct reader *reader, GElf_Phdr header, uint64_t *budget)
{
    if (header.p_offset >= reader->file_size)
        return;
    if (header.p_filesz > reader->file_size - header.p_offset)
        header.p_filesz = reader->file_size - header.p_offset;
    if (!header.p_filesz || header.p_filesz > *budget ||
        header.p_filesz > UINT64_MAX - header.p_vaddr)
        return;
    *budget -= header.p_filesz;
    Elf_Data *data = elf_getdata_rawchunk(reader->binary->elf, (int64_t)header.p_offset,
                                          header.p_filesz, ELF_T_BYTE);
    if (!data)
        return;
    PUSH(reader->loads, header);
    PUSH(reader->binary->segments,
         (struct region){.address = header.p_vaddr, .size = data->d_size, .bytes = data->d_buf});
}

static void read_program_headers(struct reader *reader)
{
    uint64_t budget = 2 * reader->file_size;
    GElf_Phdr header;
    for (int i = 0; i < PN_XNUM && gelf_getphdr(reader->binary->elf, i, &header); i++) {
        if (header.p_type == PT_LOAD)
            add_segment(reader, header, &budget);
        else if (header.p_type == PT_DYNAMIC)
            reader->dynamic = header;
        else if (header.p_type == PT_GNU_EH_FRAME)
            reader->eh_frame_header = header.p_vaddr;
    }
    SORT(reader->binary->segments, compare_addresses);
}

static void add_code(struct binary *binary, uint64_t address, uint64_t size, bool is_plt)
{
    size_t available;
    const uint8_t *bytes = binary_bytes(binary, address, &available);
    if (bytes && size)
        PUSH(binary->code,
             (struct region){address, size < available ? size : available, bytes, is_plt});
}

static void read_static_symbols(struct binary *binary, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
        binary_add_symbol(binary, &symbol,
                          elf_strptr(binary->elf, header->sh_link, symbol.st_name));
}

static void read_sections(struct reader *reader)
{
    struct binary *binary = reader->binary;
    size_t names;
    bool has_symbols = false;
    if (elf_getshdrstrndx(binary->elf, &names) != 0)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        const char *name = elf_strptr(binary->elf, names, header.sh_name);
        if (header.sh_type == SHT_SYMTAB && !has_symbols) {
            read_static_symbols(binary, section, &header);
            has_symbols = true;
        } else if (header.sh_type == SHT_DYNSYM && header.sh_entsize) {
            reader->dynamic_symbol_count = header.sh_size / header.sh_entsize;
        } else if (header.sh_type == SHT_PROGBITS && header.sh_flags & SHF_EXECINSTR) {
            add_code(binary, header.sh_addr, header.sh_size, name && strncmp(name, ".plt", 4) == 0);
        } else if (name && strcmp(name, ".eh_frame") == 0) {
            reader->eh_frame = header.sh_addr;
            reader->eh_frame_size = header.sh_size;
        }
    }
}

static const char *dynamic_name(const struct reader *reader, const GElf_Sym *symbol)
{
    size_t size;
    const uint8_t *name =
        binary_bytes(reader->binary, reader->tags[DT_STRTAB] + symbol->st_name, &size);
    enum {
        MAX_NAME = 65536
    };
    return name && *name && memchr(name, 0, size < MAX_NAME ? size : MAX_NAME) ? (const char *)name
                                                                               : NULL;
}

/* The two architectures number these relocations alike, but for IRELATIVE, which is left out. */
static void add_slot(struct reader *reader, GElf_Rela relocation, bool addend_in_place)
{
    struct binary *binary = reader->binary;
    struct slot slot = {.address = relocation.r_offset, .target = (uint64_t)relocation.r_addend};
    uint64_t type = GELF_R_TYPE(relocation.r_info);
    GElf_Sym symbol;
    if (type == R_X86_64_RELATIVE) {
        size_t size;
        const uint8_t *bytes = binary_bytes(binary, slot.address, &size);
        if (addend_in_place && size >= sizeof(uint32_t))
            memcpy(&slot.target, bytes, sizeof(uint32_t));
    } else if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64) &&
               gelf_getsym(reader->dynamic_symbols, (int)GELF_R_SYM(relocation.r_info), &symbol)) {
        slot.name = dynamic_name(reader, &symbol);
        slot.target = symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value + slot.target;
    } else {
        return;
    }
    PUSH(binary->slots, slot);
}

static void read_relocations(struct reader *reader, int address_tag, int size_tag, bool has_addends)
{
    Elf_Data *data = data_at(reader, reader->tags[address_tag], reader->tags[size_tag],
                             has_addends ? ELF_T_RELA : ELF_T_REL);
    GElf_Rela with_addend;
    GElf_Rel plain;
    for (int i = 0; data && has_addends && gelf_getrela(data, i, &with_addend); i++)
        add_slot(reader, with_addend, false);
    for (int i = 0; data && !has_addends && gelf_getrel(data, i, &plain); i++)
        add_slot(reader, (GElf_Rela){plain.r_offset, plain.r_info, 0}, true);
}

/* With no section header to give its size, the table is taken to end where the next one starts. */
static uint64_t dynamic_symbols_size(const struct reader *reader, uint64_t versions)
{
    if (reader->dynamic_symbol_count)
        return gelf_fsize(reader->binary->elf, ELF_T_SYM, reader->dynamic_symbol_count, EV_CURRENT);
    uint64_t start = reader->tags[DT_SYMTAB], end = reader->tags[DT_STRTAB];
    if (versions > start && versions < end)
        end = versions;
    return end > start ? end - start : 0;
}

static void read_dynamic(struct reader *reader)
{
    struct binary *binary = reader->binary;
    Elf_Data *data = data_at(reader, reader->dynamic.p_vaddr, reader->dynamic.p_filesz, ELF_T_DYN);
    uint64_t versions = 0;
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag > 0 && entry.d_tag < DT_NUM)
            reader->tags[entry.d_tag] = entry.d_un.d_val;
        else if (entry.d_tag == DT_VERSYM)
            versions = entry.d_un.d_val;
    }
    binary->got = reader->tags[DT_PLTGOT];
    if (reader->tags[DT_INIT])
        PUSH(binary->symbols, (struct symbol){.address = reader->tags[DT_INIT]});
    if (reader->tags[DT_FINI])
        PUSH(binary->symbols, (struct symbol){.address = reader->tags[DT_FINI]});

    reader->dynamic_symbols =
        data_at(reader, reader->tags[DT_SYMTAB], dynamic_symbols_size(reader, versions), ELF_T_SYM);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(reader->dynamic_symbols, i, &symbol); i++)
        binary_add_symbol(binary, &symbol, dynamic_name(reader, &symbol));
    read_relocations(reader, DT_RELA, DT_RELASZ, true);
    read_relocations(reader, DT_REL, DT_RELSZ, false);
    read_relocations(reader, DT_JMPREL, DT_PLTRELSZ, reader->tags[DT_PLTREL] == DT_RELA);
}

static bool starts_c_library(const struct binary *binary, uint64_t address)
{
    struct x86_instruction call;
    if (!binary_decode(binary, address, &call) || call.kind != PTEDGE_CLASS_CALL)
        return false;
    const struct slot *slot =
        call.direct ? binary_stub_slot(binary, call.target) : binary_branch_slot(binary, address);
    return slot && slot->name && strcmp(slot->name, "__libc_start_main") == 0;
}

/* The address of `main`, which 64-bit start-up code loads just before its one call, or 0. */
static uint64_t find_main(const struct binary *binary, uint64_t address)
{
    enum {
        MAX_INSTRUCTIONS = 24,
        OPCODE = 3
    };
    struct x86_instruction load;
    const uint8_t *bytes;
    int32_t operand;
    for (int i = 0; i < MAX_INSTRUCTIONS && (bytes = binary_decode(binary, address, &load)); i++) {
        address += load.size;
        if (load.size != OPCODE + sizeof operand || !starts_c_library(binary, address))
            continue;
        memcpy(&operand, bytes + OPCODE, sizeof operand);
        if (memcmp(bytes, "\x48\x8d\x3d", OPCODE) == 0) /* lea rdi, [rip + operand] */
            return address + (uint64_t)operand;
        if (memcmp(bytes, "\x48\xc7\xc7", OPCODE) == 0) /* mov rdi, operand */
            return (uint64_t)operand;
    }
    return 0;
}

static void read_contents(struct reader *reader, const GElf_Ehdr *header)
{
    struct binary *binary = reader->binary;
    read_sections(reader);
    bool has_sections = binary->code.count != 0;
    for (uint32_t i = 0; !has_sections && i < reader->loads.count; i++)
        if (reader->loads.items[i].p_flags & PF_X)
            add_code(binary, reader->loads.items[i].p_vaddr, reader->loads.items[i].p_filesz,
                     false);
    read_dynamic(reader);
    if (header->e_entry)
        PUSH(binary->symbols, (struct symbol){.address = header->e_entry});
    if (reader->eh_frame)
        binary_read_eh_frame(binary, reader->eh_frame, reader->eh_frame_size);
    else if (reader->eh_frame_header)
        binary_read_eh_frame(binary, binary_find_eh_frame(binary, reader->eh_frame_header),
                             UINT64_MAX);
    binary_sort(binary);
    uint64_t main_address = find_main(binary, header->e_entry);
    if (main_address) {
        PUSH(binary->symbols, (struct symbol){.address = main_address, .name = "main", .rank = 1});
        binary_sort(binary);
    }
}

static struct binary *read_elf(Elf *elf, int descriptor, uint64_t file_size)
{
    struct binary *binary = binary_new_raw(PTEDGE_MODE_UNKNOWN);
    binary->elf = elf;
    binary->descriptor = descriptor;
    struct reader reader = {.binary = binary, .file_size = file_size};
    GElf_Ehdr header;
    if (gelf_getehdr(elf, &header) && header.e_ident[EI_DATA] == ELFDATA2LSB &&
        (header.e_machine == EM_X86_64 || header.e_machine == EM_386)) {
        binary->mode = header.e_machine == EM_386 ? PTEDGE_MODE_32 : PTEDGE_MODE_64;
        read_program_headers(&reader);
        read_contents(&reader, &header);
    }
    check_library_memory();
    ARRAY_FREE(reader.loads);
    if (binary->segments.count)
        return binary;
    binary_free(binary);
    return NULL;
}

struct binary *binary_from_file(const char *path)
{
    struct stat status;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    elf_version(EV_CURRENT);
    bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    errno = 0;
    return read_elf(regular ? elf_begin(descriptor, ELF_C_READ, NULL) : NULL, descriptor,
                    regular ? (uint64_t)status.st_size : 0);
}

struct binary *binary_from_memory(char *bytes, size_t size)
{
    elf_version(EV_CURRENT);
    errno = 0;
    return read_elf(elf_memory(bytes, size), -1, size);
}
