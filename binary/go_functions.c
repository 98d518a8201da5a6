/* Functions from the table that Go's runtime needs for its stack traces, and that `strip` leaves.
 */
#include "binary/binary.h"

#include <string.h>

#define HEADER_SIZE 8
#define TEXT_IN_MODULE 22 /* the word of runtime.moduledata that says where the code starts */

/* The first byte of the table, by the release that brought its layout. */
enum go_version {
    GO_1_2 = 0xfb,
    GO_1_16 = 0xfa,
    GO_1_18 = 0xf0,
    GO_1_20 = 0xf1,
};

struct go_table {
    const struct binary *binary;
    uint64_t address, pointer_size;
    uint64_t count;
    uint64_t entries, entry_size;  /* pairs of a function's address and its record's offset */
    uint64_t text, records, names; /* what addresses and offsets count from */
};

/* 0 if the file does not hold it. */
static uint64_t number_at(const struct binary *binary, uint64_t address, uint64_t size)
{
    uint64_t value;
    return binary_read(binary, address, size, &value) ? value : 0;
}

static uint64_t header_word(const struct go_table *table, unsigned index)
{
    return number_at(table->binary, table->address + HEADER_SIZE + index * table->pointer_size,
                     table->pointer_size);
}

/* Since Go 1.26 only the module's record has it. That begins with the table and its names. */
static uint64_t find_text(const struct go_table *table)
{
    const struct binary *binary = table->binary;
    uint64_t word = table->pointer_size;
    for (uint32_t i = 0; i < binary->segments.count; i++) {
        struct binary_range data = binary->segments.items[i];
        for (uint64_t at = -data.address % word; data.writable && at < data.size; at += word)
            if (number_at(binary, data.address + at, word) == table->address &&
                number_at(binary, data.address + at + word, word) == table->names)
                return number_at(binary, data.address + at + TEXT_IN_MODULE * word, word);
    }
    return 0;
}

static bool read_header(struct go_table *table, enum go_version version)
{
    table->count = header_word(table, 0);
    table->entry_size = table->pointer_size;
    switch (version) {
    case GO_1_2:
        table->records = table->names = table->address;
        table->entries = table->address + HEADER_SIZE + table->pointer_size;
        return true;
    case GO_1_16:
        table->names = table->address + header_word(table, 2);
        table->records = table->entries = table->address + header_word(table, 6);
        return true;
    case GO_1_18:
    case GO_1_20:
        table->text = header_word(table, 2);
        table->names = table->address + header_word(table, 3);
        table->records = table->entries = table->address + header_word(table, 7);
        table->entry_size = sizeof(uint32_t);
        return true;
    default:
        return false;
    }
}

static uint64_t entry_field(const struct go_table *table, uint64_t index, unsigned field)
{
    return number_at(table->binary, table->entries + (2 * index + field) * table->entry_size,
                     table->entry_size);
}

/* A record starts with its function's address again, and then the offset of its name. Returns 0 for
 * an entry that has no such record. */
static uint64_t record_of(const struct go_table *table, uint64_t index)
{
    uint64_t start = entry_field(table, index, 0);
    uint64_t record = table->records + entry_field(table, index, 1);
    return entry_field(table, index + 1, 0) >= start && record != table->records &&
                   number_at(table->binary, record, table->entry_size) == start
               ? record
               : 0;
}

static bool add_functions(struct binary *binary, const struct go_table *table)
{
    uint64_t size = table->entry_size, i = 0;
    for (; i < table->count; i++) {
        uint64_t start = entry_field(table, i, 0), end = entry_field(table, i + 1, 0);
        uint64_t record = record_of(table, i);
        if (!record || !binary_code_at(binary, table->text + start))
            break;
        const char *name = binary_string(
            binary, table->names + number_at(binary, record + size, sizeof(uint32_t)));
        binary_add_function(binary,
                            (struct symbol){table->text + start, end - start, name, name != NULL});
    }
    return i != 0;
}

void binary_read_go_functions(struct binary *binary, struct binary_range range)
{
    const uint8_t pointer_size = binary->mode == PTEDGE_MODE_64 ? 8 : 4;
    const uint8_t signature[HEADER_SIZE - 1] = {0xff, 0xff, 0xff, 0, 0, 1, pointer_size};
    for (const uint8_t *at = range.bytes;
         range.size && (at = memmem(at + 1, range.size - (size_t)(at + 1 - range.bytes), signature,
                                    sizeof signature));) {
        struct go_table table = {binary, range.address + (uint64_t)(at - 1 - range.bytes),
                                 .pointer_size = pointer_size};
        if (!read_header(&table, at[-1]) || !record_of(&table, 0))
            continue;
        /* Once, as a file may hold many false tables. */
        bool searches = at[-1] == GO_1_20 && !table.text;
        if (searches)
            table.text = find_text(&table);
        if (add_functions(binary, &table) || searches)
            return;
    }
}
