/* Fills a binary from an ELF file. What the loader needs is read as the loader does, so a file with
 * no section headers loses only its static symbols. */
#include "binary/binary.h"

#include <errno.h>
#include <string.h>

struct elf_reader {
    struct binary *binary;
    uint64_t eh_frame, eh_frame_size;
    uint64_t go_table;
    bool is_go;
    uint64_t tags[DT_NUM], symbol_versions;
    Elf_Data *dynamic_symbols;
    uint64_t dynamic_symbol_count; /* from the section header, if there is one */
};

static Elf_Data *data_at(const struct binary *binary, uint64_t address, uint64_t size,
                         Elf_Type type)
{
    struct binary_range data = binary_at(binary, address);
    if (size > data.size)
        size = data.size;
    size -= size % gelf_fsize(binary->file.elf, type, 1, EV_CURRENT);
    return address && size
               ? elf_getdata_rawchunk(binary->file.elf, (int64_t)data.file_offset, size, type)
               : NULL;
}

static void read_segments(struct binary *binary)
{
    /* The budget stops a damaged file from listing the same bytes without end. */
    uint64_t file_size = (uint64_t)binary->file.status.st_size, budget = 2 * file_size;
    GElf_Phdr header;
    for (int i = 0; elf_file_next_segment(&binary->file, PT_LOAD, &i, &header);) {
        uint64_t rest = header.p_offset < file_size ? file_size - header.p_offset : 0;
        uint64_t size = header.p_filesz < rest ? header.p_filesz : rest;
        if (!size || size > budget || size > UINT64_MAX - header.p_vaddr)
            continue;
        budget -= size;
        Elf_Data *data =
            elf_getdata_rawchunk(binary->file.elf, (int64_t)header.p_offset, size, ELF_T_BYTE);
        binary->out_of_memory |=
            data &&
            !ARRAY_PUSH(binary->segments, (struct binary_range){.address = header.p_vaddr,
                                                                .size = size,
                                                                .bytes = data->d_buf,
                                                                .file_offset = header.p_offset,
                                                                .executable = header.p_flags & PF_X,
                                                                .writable = header.p_flags & PF_W});
    }
    SORT(binary->segments, compare_addresses);
}

static struct elf_reader read_tags(struct binary *binary)
{
    struct elf_reader reader = {.binary = binary};
    GElf_Phdr dynamic;
    GElf_Dyn entry;
    if (!elf_file_next_segment(&binary->file, PT_DYNAMIC, &(int){0}, &dynamic))
        return reader;
    Elf_Data *data = data_at(binary, dynamic.p_vaddr, dynamic.p_filesz, ELF_T_DYN);
    for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag > 0 && entry.d_tag < DT_NUM)
            reader.tags[entry.d_tag] = entry.d_un.d_val;
        else if (entry.d_tag == DT_VERSYM)
            reader.symbol_versions = entry.d_un.d_val;
    }
    return reader;
}

static void add_code(struct binary *binary, uint64_t address, uint64_t size, bool is_plt)
{
    struct binary_range code = binary_at(binary, address);
    code.size = size < code.size ? size : code.size;
    code.is_plt = is_plt;
    binary->out_of_memory |= code.size && !ARRAY_PUSH(binary->code, code);
}

static void read_static_symbols(struct binary *binary, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
        binary_add_symbol(binary, &symbol,
                          elf_strptr(binary->file.elf, header->sh_link, symbol.st_name));
}

static void read_sections(struct elf_reader *reader)
{
    struct binary *binary = reader->binary;
    size_t names;
    bool has_symbols = false;
    if (elf_getshdrstrndx(binary->file.elf, &names) != 0)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->file.elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        const char *name = elf_strptr(binary->file.elf, names, header.sh_name);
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
        } else if (name && strstr(name, ".gopclntab")) {
            reader->go_table = header.sh_addr;
        } else if (name && strcmp(name, ".go.buildinfo") == 0) {
            reader->is_go = true;
        }
    }
}

static const char *dynamic_name(const struct elf_reader *reader, const GElf_Sym *symbol)
{
    return binary_string(reader->binary, reader->tags[DT_STRTAB] + symbol->st_name);
}

/* The two architectures number these relocations alike, but for IRELATIVE, which is left out. */
static void add_slot(struct elf_reader *reader, GElf_Rela relocation, bool addend_in_place)
{
    struct binary *binary = reader->binary;
    struct pointer_slot slot = {.address = relocation.r_offset,
                                .target = (uint64_t)relocation.r_addend};
    uint64_t type = GELF_R_TYPE(relocation.r_info);
    GElf_Sym symbol;
    if (type == R_X86_64_RELATIVE) {
        struct binary_range data = binary_at(binary, slot.address);
        if (addend_in_place && data.size >= sizeof(uint32_t))
            memcpy(&slot.target, data.bytes, sizeof(uint32_t));
    } else if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64) &&
               gelf_getsym(reader->dynamic_symbols, (int)GELF_R_SYM(relocation.r_info), &symbol)) {
        slot.name = dynamic_name(reader, &symbol);
        slot.target = symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value + slot.target;
    } else {
        return;
    }
    binary->out_of_memory |= !ARRAY_PUSH(binary->slots, slot);
}

static void read_relocations(struct elf_reader *reader, int address_tag, int size_tag,
                             bool has_addends)
{
    Elf_Data *data = data_at(reader->binary, reader->tags[address_tag], reader->tags[size_tag],
                             has_addends ? ELF_T_RELA : ELF_T_REL);
    GElf_Rela with_addend;
    GElf_Rel plain;
    for (int i = 0; data && has_addends && gelf_getrela(data, i, &with_addend); i++)
        add_slot(reader, with_addend, false);
    for (int i = 0; data && !has_addends && gelf_getrel(data, i, &plain); i++)
        add_slot(reader, (GElf_Rela){plain.r_offset, plain.r_info, 0}, true);
}

/* With no section header to give its size, the table is taken to end where the next one starts. */
static uint64_t dynamic_symbols_size(const struct elf_reader *reader)
{
    if (reader->dynamic_symbol_count)
        return gelf_fsize(reader->binary->file.elf, ELF_T_SYM, reader->dynamic_symbol_count,
                          EV_CURRENT);
    uint64_t start = reader->tags[DT_SYMTAB], end = reader->tags[DT_STRTAB];
    if (reader->symbol_versions > start && reader->symbol_versions < end)
        end = reader->symbol_versions;
    return end > start ? end - start : 0;
}

static void read_dynamic(struct elf_reader *reader)
{
    struct binary *binary = reader->binary;
    reader->dynamic_symbols =
        data_at(binary, reader->tags[DT_SYMTAB], dynamic_symbols_size(reader), ELF_T_SYM);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(reader->dynamic_symbols, i, &symbol); i++) {
        const char *name = dynamic_name(reader, &symbol);
        binary_add_symbol(binary, &symbol, name);
        /* The symbol of an indirect function is at the code that chooses it. */
        if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
            binary->out_of_memory |=
                !ARRAY_PUSH(binary->exports, (struct symbol){symbol.st_value, .name = name});
    }
    read_relocations(reader, DT_RELA, DT_RELASZ, true);
    read_relocations(reader, DT_REL, DT_RELSZ, false);
    read_relocations(reader, DT_JMPREL, DT_PLTRELSZ, reader->tags[DT_PLTREL] == DT_RELA);
}

static bool starts_c_library(const struct binary *binary, uint64_t address)
{
    struct x86_instruction call;
    if (!binary_decode(binary, address, &call) || call.kind != PTEDGE_CLASS_CALL)
        return false;
    const struct pointer_slot *slot =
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

/* libelf fails for lack of memory as it does for damage, which is skipped. Only errno, if it was
 * cleared before, tells the two apart. */
static bool had_memory(const struct binary *binary, struct error *error)
{
    return (!binary->out_of_memory && errno != ENOMEM) || error_no_memory(error);
}

bool binary_read_symbols(struct binary *binary, struct error *error)
{
    errno = 0;
    struct elf_reader reader = read_tags(binary);
    read_sections(&reader);
    bool has_sections = binary->code.count != 0;
    for (uint32_t i = 0; !has_sections && i < binary->segments.count; i++)
        if (binary->segments.items[i].executable)
            add_code(binary, binary->segments.items[i].address, UINT64_MAX, false);
    read_dynamic(&reader);
    const uint64_t entries[] = {binary->file.header.e_entry, reader.tags[DT_INIT],
                                reader.tags[DT_FINI]};
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (entries[i])
            binary_add_function(binary, (struct symbol){.address = entries[i]});
    GElf_Phdr header;
    if (reader.eh_frame)
        binary_read_eh_frame(binary, reader.eh_frame, reader.eh_frame_size);
    else if (elf_file_next_segment(&binary->file, PT_GNU_EH_FRAME, &(int){0}, &header))
        binary_read_eh_frame(binary, binary_find_eh_frame(binary, header.p_vaddr), UINT64_MAX);
    binary_sort(binary);
    uint32_t sorted_count = binary->symbols.count;
    uint64_t main_address = find_main(binary, binary->file.header.e_entry);
    if (main_address)
        binary_add_function(binary,
                            (struct symbol){.address = main_address, .name = "main", .rank = 1});
    binary_read_go_functions(binary,
                             binary_at(binary, reader.go_table ? reader.go_table : UINT64_MAX));
    /* The C linker merges the table's section into another. */
    for (uint32_t i = 0;
         !reader.go_table && (reader.is_go || !has_sections) && i < binary->segments.count; i++)
        binary_read_go_functions(binary, binary->segments.items[i]);
    if (binary->symbols.count != sorted_count)
        binary_sort(binary);
    return had_memory(binary, error);
}

/* Takes over the file. */
static struct binary *from_file(struct elf_file *file, const char *name, struct error *error)
{
    const GElf_Ehdr *header = &file->header;
    struct binary *binary =
        binary_new_raw(header->e_machine == EM_386 ? PTEDGE_MODE_32 : PTEDGE_MODE_64);
    if (!binary) {
        elf_file_close(file);
        error_no_memory(error);
        return NULL;
    }
    binary->file = *file;
    binary->position_independent = header->e_type == ET_DYN;
    errno = 0;
    if (header->e_ident[EI_DATA] == ELFDATA2LSB &&
        (header->e_machine == EM_X86_64 || header->e_machine == EM_386))
        read_segments(binary);
    binary->got = read_tags(binary).tags[DT_PLTGOT];
    if (had_memory(binary, error) &&
        (binary->segments.count || error_set(error, "'%s' holds no x86 code", name)))
        return binary;
    binary_free(binary);
    return NULL;
}

struct binary *binary_open(const char *path, struct error *error)
{
    struct elf_file file;
    return elf_file_open(&file, path, path, error) ? from_file(&file, path, error) : NULL;
}

struct binary *binary_open_memory(char *bytes, size_t size, struct error *error)
{
    elf_version(EV_CURRENT);
    struct elf_file file = {
        .elf = elf_memory(bytes, size), .descriptor = -1, .status.st_size = (off_t)size};
    gelf_getehdr(file.elf, &file.header);
    return from_file(&file, "memory", error);
}

/* An image remembers its files, so a new one is asked. */
static bool is_unchanged(const struct ptedge_module *module, struct error *error)
{
    const struct ptedge_module *now;
    ptedge_image *image = ptedge_image_new();
    enum ptedge_status status =
        image ? ptedge_image_module(image, module->path, &now) : PTEDGE_ERROR_MEMORY;
    bool same = status == PTEDGE_OK && now->identity == module->identity;
    ptedge_image_free(image);
    if (status == PTEDGE_ERROR_MEMORY)
        return error_no_memory(error);
    return same || error_set(error, "'%s' has changed since it ran", module->path);
}

struct binary *binary_open_module(const struct ptedge_module *module, struct error *error)
{
    /* Checked last, so that a change while it is read is seen too. */
    struct binary *binary = binary_open(module->path, error);
    if (!binary || is_unchanged(module, error))
        return binary;
    binary_free(binary);
    return NULL;
}
