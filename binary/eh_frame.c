/* Function bounds from the unwind tables, which `strip` leaves. libdw splits the entries; the
 * addresses in them it leaves encoded. */
#include "binary/binary.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

struct frame_cursor {
    const uint8_t *next, *end;
    const uint8_t *origin; /* the byte at `origin_address` */
    uint64_t origin_address;
    size_t pointer_size;
    bool failed;
};

struct common_entry {
    uint64_t offset;
    uint8_t encoding; /* of its functions' addresses; DW_EH_PE_omit to skip them */
};

static struct frame_cursor cursor_at(const struct binary *binary, uint64_t address)
{
    struct binary_range data = binary_at(binary, address);
    const uint8_t *bytes = data.bytes;
    return (struct frame_cursor){bytes,   bytes ? bytes + data.size : NULL,       bytes,
                                 address, binary->mode == PTEDGE_MODE_64 ? 8 : 4, !bytes};
}

static uint64_t read_fixed(struct frame_cursor *cursor, size_t size)
{
    uint64_t value = 0;
    cursor->failed = cursor->failed || (size_t)(cursor->end - cursor->next) < size;
    if (!cursor->failed) {
        memcpy(&value, cursor->next, size);
        cursor->next += size;
    }
    return value;
}

static uint64_t read_number(struct frame_cursor *cursor, unsigned encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return read_fixed(cursor, cursor->pointer_size);
    case DW_EH_PE_udata4:
        return read_fixed(cursor, 4);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)read_fixed(cursor, 4);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return read_fixed(cursor, 8);
    default: /* no x86 toolchain writes the others */
        cursor->failed = true;
        return 0;
    }
}

static uint64_t read_address(struct frame_cursor *cursor, unsigned encoding)
{
    if (cursor->failed)
        return 0;
    uint64_t here = cursor->origin_address + (uint64_t)(cursor->next - cursor->origin);
    uint64_t value = read_number(cursor, encoding);
    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        value += here;
    else if (encoding & 0x70)
        cursor->failed = true;
    return cursor->pointer_size == 4 ? (uint32_t)value : value;
}

static uint8_t address_encoding(struct frame_cursor cursor, const Dwarf_CIE *entry)
{
    /* A signal frame's range starts a byte before its code. */
    if (strchr(entry->augmentation, 'S'))
        return DW_EH_PE_omit;
    if (entry->augmentation[0] != 'z' || !entry->augmentation_data)
        return DW_EH_PE_absptr;
    cursor.next = entry->augmentation_data;
    for (const char *letter = entry->augmentation + 1; *letter; letter++) {
        uint8_t encoding = (uint8_t)read_fixed(&cursor, 1);
        if (cursor.failed)
            return DW_EH_PE_omit;
        if (*letter == 'R')
            return encoding;
        if (*letter == 'P')
            read_number(&cursor, encoding);
    }
    return DW_EH_PE_absptr;
}

static void add_function(struct binary *binary, struct frame_cursor cursor, const Dwarf_FDE *entry,
                         uint8_t encoding)
{
    cursor.next = entry->start;
    cursor.end = entry->end;
    uint64_t address = read_address(&cursor, encoding);
    uint64_t size = read_number(&cursor, encoding);
    if (!cursor.failed && size)
        binary_add_function(binary, (struct symbol){.address = address, .size = size});
}

void binary_read_eh_frame(struct binary *binary, uint64_t address, uint64_t size)
{
    struct frame_cursor cursor = cursor_at(binary, address);
    if (!address || cursor.failed)
        return;
    if (size < (uint64_t)(cursor.end - cursor.next))
        cursor.end = cursor.next + size;
    Elf_Data data = {.d_buf = (void *)cursor.next, .d_size = (size_t)(cursor.end - cursor.next)};
    const unsigned char *identification = (unsigned char *)elf_getident(binary->file.elf, NULL);
    ARRAY(struct common_entry) commons = {0};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next;
         dwarf_next_cfi(identification, &data, true, offset, &next, &entry) == 0 && next > offset;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            binary->out_of_memory |= !ARRAY_PUSH(
                commons, (struct common_entry){offset, address_encoding(cursor, &entry.cie)});
            continue;
        }
        uint32_t common = commons.count ? INDEX_AT(commons, entry.fde.CIE_pointer) : NO_INDEX;
        if (common != NO_INDEX)
            add_function(binary, cursor, &entry.fde, commons.items[common].encoding);
    }
    ARRAY_FREE(commons);
}

uint64_t binary_find_eh_frame(const struct binary *binary, uint64_t header)
{
    struct frame_cursor cursor = cursor_at(binary, header);
    uint64_t version_and_encodings = read_fixed(&cursor, 4);
    uint64_t address = read_address(&cursor, version_and_encodings >> 8 & 0xff);
    return cursor.failed ? 0 : address;
}
