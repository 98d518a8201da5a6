/* Any bytes as an ELF file, as the list of a page dump, and as changes to an image, whose code must
 * then be what a plain array says. */
#include "fuzz/files.h"
#include "libdecode/image/store.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#define PAGE_BYTES 4096
#define MAX_PAGES 16
#define MODEL_BYTES 64
#define MODEL_SPACES 3 /* the first is any space */
#define MAX_CHANGES 32

/* Reads the start of each stretch of code. */
static void read_all(ptedge_image *image)
{
    struct ptedge_code code;
    uint8_t bytes[100];

    for (uint64_t address = 0; ptedge_image_next_code(image, NULL, address, &code);
         address += code.size) {
        REQUIRE(code.start.address >= address && code.size);
        address = code.start.address;
        REQUIRE(ptedge_image_read(image, NULL, address + code.size - 1, bytes, sizeof bytes));
        if (address + code.size < address || address + code.size == 0)
            break;
    }
}

static void load_elf(const uint8_t *data, size_t size, struct dice *dice)
{
    ptedge_image *image = ptedge_image_new();
    const struct ptedge_module *module;
    size_t count;

    files_add("/elf", data, size);
    if (dice_one_in(dice, 2))
        ptedge_image_set_cache_limit(image, dice_below(dice, 4096));
    if (ptedge_image_module(image, "/elf", &module) == PTEDGE_OK) {
        const struct image_segment *segments = image_module_segments(module, &count);
        for (size_t i = 0; i < count; i++)
            REQUIRE(segments[i].offset < size && segments[i].size <= size - segments[i].offset);
    }
    ptedge_image_add_elf(image, "/elf",
                         dice_one_in(dice, 2) ? 0 : ~(uint64_t)dice_below(dice, 8192), NULL, 0);
    ptedge_image_add_mapping(image, "/elf", dice_below(dice, size), PAGE_BYTES, 0x7000, NULL, 0);
    ptedge_image_add_raw(image, "/elf", dice_below(dice, 256), UINT64_MAX, 0x7100, NULL, 0);
    ptedge_image *copy = ptedge_image_copy(image);
    read_all(image);
    ptedge_image_remove_file(image, module ? module->path : "/elf", NULL);
    ptedge_image_free(image);
    read_all(copy);
    ptedge_image_free(copy);
}

/* Each page of the dump begins with its number. Of two with one address, the later counts. */
static void load_pages(const uint8_t *data, size_t size, struct dice *dice)
{
    uint64_t addresses[MAX_PAGES];
    ptedge_image *image = ptedge_image_new();

    size = size < sizeof addresses ? size : sizeof addresses;
    uint8_t count = (uint8_t)(size / sizeof *addresses), number;
    bool is_cut = count && dice_one_in(dice, 16);
    files_add("/pages.addr", memcpy(addresses, data, size), size);
    int dump = files_add("/pages.dump", data, 0);
    for (number = 0; number < count; number++)
        REQUIRE(pwrite(dump, &number, 1, number * PAGE_BYTES) == 1);
    REQUIRE(ftruncate(dump, count * PAGE_BYTES - is_cut) == 0);
    enum ptedge_status status = ptedge_image_add_pages(image, "/pages", NULL, 0);
    REQUIRE((status == PTEDGE_OK) == (!is_cut && size % sizeof *addresses == 0));
    for (size_t i = 0; status == PTEDGE_OK && i < count; i++)
        if (addresses[i] % PAGE_BYTES == 0)
            REQUIRE(ptedge_image_read(image, NULL, addresses[i], &number, 1) && number >= i &&
                    addresses[number] == addresses[i]);
    read_all(image);
    ptedge_image_free(image);
}

static struct ptedge_space space_of(uint32_t number)
{
    return (struct ptedge_space){number ? number << 12 : PTEDGE_ANY_SPACE, PTEDGE_ANY_SPACE};
}

/* Each byte of code is the number of the change that added it, so the newest is the highest. */
static void check_model(ptedge_image *image, uint64_t base, uint8_t model[][MODEL_BYTES])
{
    for (uint32_t number = 0; number < MODEL_SPACES; number++) {
        struct ptedge_space space = space_of(number);
        uint8_t expected[MODEL_BYTES + 1] = {0}, bytes[MODEL_BYTES];
        for (uint32_t layer = 0; layer < MODEL_SPACES; layer++)
            for (size_t i = 0; i < MODEL_BYTES && (!number || !layer || layer == number); i++)
                expected[i] = model[layer][i] > expected[i] ? model[layer][i] : expected[i];
        for (size_t i = 0, size; i < MODEL_BYTES; i += size + 1) {
            size = ptedge_image_read(image, &space, base + i, bytes, MODEL_BYTES);
            REQUIRE(size == strlen((char *)expected + i) && memcmp(bytes, expected + i, size) == 0);
        }
    }
}

static void change_image(struct dice *input)
{
    uint8_t model[MODEL_SPACES][MODEL_BYTES] = {0}, bytes[MODEL_BYTES];
    uint64_t base = dice_one_in(input, 2) ? 0 : (uint64_t)-MODEL_BYTES;
    ptedge_image *image = ptedge_image_new();

    for (int change = 1; input->size && change < MAX_CHANGES; change++) {
        uint32_t number = dice_below(input, MODEL_SPACES), first = dice_below(input, MODEL_BYTES);
        size_t size = 1 + dice_below(input, MODEL_BYTES - first);
        struct ptedge_space space = space_of(number);
        bool removes = dice_one_in(input, 3);
        memset(bytes, removes ? 0 : change, size);
        REQUIRE((removes ? ptedge_image_remove(image, base + first, base + first + size - 1, &space)
                         : ptedge_image_add_memory(image, bytes, size, base + first, &space, 0)) ==
                PTEDGE_OK);
        for (uint32_t layer = 0; layer < MODEL_SPACES; layer++)
            if (layer == number || (removes && !number))
                memcpy(model[layer] + first, bytes, size);
    }
    check_model(image, base, model);
    ptedge_image_free(image);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dice dice = {.state = size};

    if (size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0) {
        load_elf(data, size, &dice);
    } else {
        load_pages(data, size, &dice);
        change_image(&(struct dice){.bytes = data, .size = size});
    }
    files_clear();
    return 0;
}
