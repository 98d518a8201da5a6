#include "binary/constants/words.h"

#include "base/index.h"

#include <ctype.h>
#include <string.h>

#define SHORTEST_WORD 3
#define LONGEST_WORD 24
#define TAG_SIZE 4

/* A table's entries may have other members, but it ends where this many bytes have no word. */
#define LARGEST_ENTRY 48
#define LARGEST_TABLE 8192

/* Below this lie a file's headers, and small numbers would pass for pointers to them. */
#define FIRST_DATA_ADDRESS 0x400

struct word_scan {
    const struct binary *binary;
    word_visitor *visit;
    void *context;
    struct index seen; /* addresses in tables */
};

static size_t count_while(struct binary_range data, int (*is_wanted)(int))
{
    size_t size = 0;

    while (size < data.size && size <= LONGEST_WORD && is_wanted(data.bytes[size]))
        size++;
    return size;
}

static void visit_word(const struct word_scan *scan, const uint8_t *bytes, size_t size,
                       bool is_in_table)
{
    struct token word = {.size = (uint8_t)size, .kind = TOKEN_STRING};

    memcpy(word.bytes, bytes, size);
    scan->visit(scan->context, &word, is_in_table);
}

/* Not a format, an option or a path either. */
static bool take_string(const struct word_scan *scan, uint64_t address, bool is_in_table)
{
    struct binary_range data = binary_at(scan->binary, address);
    size_t size = count_while(data, isgraph);

    if (address < FIRST_DATA_ADDRESS || size < SHORTEST_WORD || size > LONGEST_WORD ||
        size == data.size || data.bytes[size] || memchr(data.bytes, '%', size) ||
        data.bytes[0] == '/' || (data.bytes[0] == '-' && data.bytes[1] == '-'))
        return false;
    visit_word(scan, data.bytes, size, is_in_table);
    return true;
}

/* A tag stands between numbers, which tells it from a piece of text. */
static bool take_tag(const struct word_scan *scan, uint64_t address)
{
    struct binary_range data = binary_at(scan->binary, address);

    if (count_while(data, isalnum) != TAG_SIZE || count_while(data, isprint) != TAG_SIZE ||
        count_while(binary_at(scan->binary, address - 1), isprint))
        return false;
    visit_word(scan, data.bytes, TAG_SIZE, true);
    return true;
}

static void take_table(struct word_scan *scan, uint64_t start)
{
    for (uint64_t at = start, last = start;
         at - last <= LARGEST_ENTRY && at - start < LARGEST_TABLE; at += TAG_SIZE) {
        uint64_t pointer;
        if (!index_add_hash(&scan->seen, XXH3_64bits(&at, sizeof at)))
            return;
        if (take_tag(scan, at) || (at % 8 == 0 && binary_read(scan->binary, at, 8, &pointer) &&
                                   take_string(scan, pointer, true)))
            last = at;
    }
}

/* What an instruction addresses, or with fixed addresses what its last four bytes may; else 0. */
static uint64_t referred_address(const struct binary *binary, const uint8_t *bytes,
                                 uint64_t address, const struct x86_instruction *instruction)
{
    int32_t number;

    if (instruction->kind != PTEDGE_CLASS_OTHER || instruction->size <= sizeof number)
        return 0;
    memcpy(&number, bytes + instruction->size - sizeof number, sizeof number);
    if (instruction->modrm_at && (bytes[instruction->modrm_at] & 0xc7) == 5)
        return instruction->size == instruction->modrm_at + 1 + sizeof number
                   ? address + instruction->size + (uint64_t)number
                   : 0;
    return binary->position_independent ? 0 : (uint32_t)number;
}

void words_scan(const struct binary *binary, uint64_t start, uint64_t end, word_visitor *visit,
                void *context)
{
    struct word_scan scan = {.binary = binary, .visit = visit, .context = context};
    struct binary_range code = binary_at(binary, start);

    for (uint64_t done = 0;
         binary->mode == PTEDGE_MODE_64 && done < code.size && start + done < end;) {
        struct x86_instruction instruction;
        if (x86_decode(code.bytes + done, code.size - done, start + done, binary->mode,
                       &instruction) != PTEDGE_OK) {
            done++;
            continue;
        }
        uint64_t address = referred_address(binary, code.bytes + done, start + done, &instruction);
        if (address >= FIRST_DATA_ADDRESS && !binary_code_at(binary, address)) {
            take_string(&scan, address, false);
            if (address % TAG_SIZE == 0)
                take_table(&scan, address);
        }
        done += instruction.size;
    }
    index_free(&scan.seen);
}
