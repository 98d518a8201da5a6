#include "feedback/constants/binary.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <unistd.h>

static uint64_t find_offset_table(Elf *elf, const GElf_Phdr *dynamic)
{
    Elf_Data *entries =
        elf_getdata_rawchunk(elf, (int64_t)dynamic->p_offset, dynamic->p_filesz, ELF_T_DYN);
    GElf_Dyn entry;

    for (int i = 0; entries && gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == DT_PLTGOT)
            return entry.d_un.d_ptr;
    return 0;
}

static bool read_segments(struct binary *binary)
{
    size_t file_size, header_count;
    GElf_Ehdr header;
    const uint8_t *file = (const uint8_t *)elf_rawfile(binary->elf, &file_size);

    if (!file || !gelf_getehdr(binary->elf, &header) || elf_getphdrnum(binary->elf, &header_count))
        return false;
    binary->is_64_bit = header.e_machine == EM_X86_64;
    binary->position_independent = header.e_type == ET_DYN;

    for (size_t i = 0; i < header_count && binary->segment_count < BINARY_MAX_SEGMENTS; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(binary->elf, (int)i, &segment))
            return false;
        if (segment.p_type == PT_DYNAMIC && !binary->is_64_bit)
            binary->offset_table = find_offset_table(binary->elf, &segment);
        if (segment.p_type != PT_LOAD || segment.p_offset > file_size ||
            segment.p_filesz > file_size - segment.p_offset)
            continue;
        binary->segments[binary->segment_count++] = (struct binary_range){
            .bytes = file + segment.p_offset,
            .address = segment.p_vaddr,
            .size = segment.p_filesz,
            .executable = segment.p_flags & PF_X,
            .writable = segment.p_flags & PF_W,
        };
    }
    return true;
}

struct binary *binary_open(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;

    struct binary *binary = calloc(1, sizeof *binary);
    elf_version(EV_CURRENT);
    /* Read, not mapped: the user may rebuild the file during a campaign. */
    if (binary && !((binary->elf = elf_begin(file, ELF_C_READ, NULL)) && read_segments(binary))) {
        binary_close(binary);
        binary = NULL;
    }
    close(file);
    return binary;
}

void binary_close(struct binary *binary)
{
    if (binary)
        elf_end(binary->elf);
    free(binary);
}

struct binary_range binary_at(const struct binary *binary, uint64_t address)
{
    for (unsigned i = 0; i < binary->segment_count; i++) {
        struct binary_range range = binary->segments[i];
        uint64_t skipped = address - range.address;
        if (skipped < range.size) {
            range.bytes += skipped;
            range.address = address;
            range.size -= skipped;
            return range;
        }
    }
    return (struct binary_range){0};
}
