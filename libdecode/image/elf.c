/* An ELF file's segments and identity. */
#include "libdecode/image/store.h"

#include <errno.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#define MAX_PROGRAM_HEADERS 65535
#define MAX_NOTE_BYTES (1 << 20)

static void read_build_id(Elf *handle, const GElf_Phdr *header, struct image_elf *elf)
{
    Elf_Data *data = elf_getdata_rawchunk(handle, (int64_t)header->p_offset, header->p_filesz,
                                          header->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    GElf_Nhdr note;
    size_t next = 0, name, id;
    while (data && (next = gelf_getnote(data, next, &note, &name, &id))) {
        const char *bytes = data->d_buf;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0 &&
            note.n_descsz <= sizeof elf->build_id) {
            memcpy(elf->build_id, bytes + id, note.n_descsz);
            elf->module.build_id_size = note.n_descsz;
            return;
        }
    }
}

static void add_segment(struct image_elf *elf, const GElf_Phdr *header, uint64_t file_size)
{
    bool is_blank = header->p_memsz && !header->p_filesz;
    bool is_for_unpacking = header->p_flags & PF_W;

    if (header->p_vaddr < elf->lowest_address)
        elf->lowest_address = header->p_vaddr;
    uint64_t rest = header->p_offset < file_size ? file_size - header->p_offset : 0;
    if (header->p_flags & PF_X && (header->p_filesz > rest || (is_blank && !is_for_unpacking)))
        elf->lacks_code = true;
    if (!header->p_filesz || !rest)
        return;
    elf->segments[elf->segment_count++] =
        (struct image_segment){.offset = header->p_offset,
                               .size = header->p_filesz < rest ? header->p_filesz : rest,
                               .address = header->p_vaddr,
                               .executable = header->p_flags & PF_X};
}

static enum ptedge_status read_headers(Elf *handle, uint64_t file_size, struct image_elf *elf)
{
    GElf_Ehdr file_header;
    size_t count;
    if (!gelf_getehdr(handle, &file_header) || elf_getphdrnum(handle, &count) != 0 || !count ||
        (file_header.e_machine != EM_X86_64 && file_header.e_machine != EM_386))
        return PTEDGE_ERROR_FORMAT;
    if (count > MAX_PROGRAM_HEADERS)
        return PTEDGE_ERROR_LIMIT;
    elf->segments = calloc(count, sizeof *elf->segments);
    if (!elf->segments)
        return PTEDGE_ERROR_MEMORY;
    elf->is_64_bit = file_header.e_ident[EI_CLASS] == ELFCLASS64;
    elf->is_i386 = file_header.e_machine == EM_386;
    elf->lowest_address = UINT64_MAX;
    uint64_t note_budget = MAX_NOTE_BYTES;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(handle, (int)i, &header))
            return PTEDGE_ERROR_FORMAT;
        if (header.p_type == PT_LOAD) {
            add_segment(elf, &header, file_size);
        } else if (header.p_type == PT_NOTE && !elf->module.build_id_size &&
                   header.p_filesz <= note_budget) {
            note_budget -= header.p_filesz;
            read_build_id(handle, &header, elf);
        }
    }
    return elf->segment_count ? PTEDGE_OK : PTEDGE_ERROR_FORMAT;
}

/* `budget` is the file's size: only overlapping segments of a damaged file add up to more. */
static enum ptedge_status hash_code(int descriptor, uint64_t budget, struct image_elf *elf)
{
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_64bits_reset(&state);
    for (size_t i = 0; i < elf->segment_count; i++) {
        const struct image_segment *segment = &elf->segments[i];
        if (!segment->executable || segment->size > budget)
            continue;
        budget -= segment->size;
        uint8_t buffer[16384];
        for (uint64_t done = 0; done < segment->size; done += sizeof buffer) {
            size_t size =
                segment->size - done < sizeof buffer ? segment->size - done : sizeof buffer;
            if (!image_read_fully(descriptor, buffer, size, segment->offset + done))
                return PTEDGE_ERROR_FORMAT;
            XXH3_64bits_update(&state, buffer, size);
        }
    }
    elf->module.identity = XXH3_64bits_digest(&state);
    return PTEDGE_OK;
}

static enum ptedge_status parse(int descriptor, uint64_t file_size, struct image_elf *elf)
{
    elf_version(EV_CURRENT);
    errno = 0;
    Elf *handle = elf_begin(descriptor, ELF_C_READ, NULL);
    enum ptedge_status status = handle ? read_headers(handle, file_size, elf) : PTEDGE_ERROR_FORMAT;
    /* libelf fails for lack of memory as it does for damage. */
    if (errno == ENOMEM)
        status = PTEDGE_ERROR_MEMORY;
    elf_end(handle);
    if (status != PTEDGE_OK)
        return status;
    if (!elf->module.build_id_size)
        return hash_code(descriptor, file_size, elf);
    elf->module.identity = XXH3_64bits(elf->build_id, elf->module.build_id_size);
    return PTEDGE_OK;
}

enum ptedge_status image_file_parse_elf(struct image_file *file)
{
    if (file->elf)
        return PTEDGE_OK;
    int descriptor = image_file_descriptor(file);
    if (descriptor < 0)
        return PTEDGE_ERROR_FILE;
    struct image_elf *elf = calloc(1, sizeof *elf);
    enum ptedge_status status =
        elf ? parse(descriptor, (uint64_t)file->status.st_size, elf) : PTEDGE_ERROR_MEMORY;
    close(descriptor);
    if (status != PTEDGE_OK) {
        if (elf)
            free(elf->segments);
        free(elf);
        return status;
    }
    elf->module.path = file->path;
    elf->module.build_id = elf->build_id;
    file->elf = elf;
    return PTEDGE_OK;
}

const struct image_segment *image_module_segments(const struct ptedge_module *module, size_t *count)
{
    const struct image_elf *elf = (const struct image_elf *)module;
    *count = elf->segment_count;
    return elf->segments;
}

bool image_module_lacks_code(const struct ptedge_module *module)
{
    return ((const struct image_elf *)module)->lacks_code;
}
