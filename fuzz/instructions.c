/* Any bytes as x86 code. An instruction depends on its own bytes alone, and the shortcut for common
 * instructions agrees with the decoder. */
#include "fuzz/target.h"
#include "libdecode/x86/x86.h"

#include <string.h>

#define ADDRESS UINT64_C(0xfff0)

/* Decodes a copy, so that a read past `size` is caught. */
static enum ptedge_status decode_exactly(const uint8_t *bytes, size_t size, enum ptedge_mode mode,
                                         struct x86_instruction *instruction)
{
    uint8_t *copy = memcpy(malloc(size), bytes, size);
    enum ptedge_status status = x86_decode(copy, size, ADDRESS, mode, instruction);

    free(copy);
    return status;
}

static void check_first(const uint8_t *bytes, size_t size, enum ptedge_mode mode)
{
    struct x86_instruction whole, alone;
    enum ptedge_status status = x86_decode(bytes, size, ADDRESS, mode, &whole);

    if (status != PTEDGE_OK) {
        REQUIRE(status == PTEDGE_ERROR_INSTRUCTION ||
                (status == PTEDGE_END && size < PTEDGE_INSTRUCTION_MAX_SIZE));
        return;
    }
    REQUIRE(whole.size && whole.size <= size && whole.size <= PTEDGE_INSTRUCTION_MAX_SIZE);
    REQUIRE(whole.direct || whole.kind != PTEDGE_CLASS_CONDITIONAL);
    REQUIRE(!whole.direct || mode == PTEDGE_MODE_64 || whole.target <= UINT32_MAX);
    REQUIRE(decode_exactly(bytes, whole.size, mode, &alone) == PTEDGE_OK);
    REQUIRE(alone.size == whole.size && alone.kind == whole.kind && alone.direct == whole.direct);
    REQUIRE(!whole.direct || alone.target == whole.target);
    for (size_t cut = 1; cut < whole.size; cut++)
        REQUIRE(decode_exactly(bytes, cut, mode, &alone) == PTEDGE_END);
}

static void check_shortcut(const uint8_t *bytes, uint16_t size)
{
    struct x86_stretch stretch = x86_skip_plain(bytes, size);
    struct x86_instruction instruction = {0};
    size_t done = 0;

    for (unsigned i = 0; i < stretch.count; i++, done += instruction.size) {
        REQUIRE(x86_decode(bytes + done, size - done, 0, PTEDGE_MODE_64, &instruction) ==
                PTEDGE_OK);
        REQUIRE(instruction.kind == PTEDGE_CLASS_OTHER);
        REQUIRE(!instruction.writes_cr3 && !instruction.loads_vmcs);
    }
    REQUIRE(done == stretch.size && done < size);
    REQUIRE(!stretch.count || stretch.last_size == instruction.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size || size > UINT16_MAX)
        return 0;
    for (enum ptedge_mode mode = PTEDGE_MODE_16; mode <= PTEDGE_MODE_64; mode++)
        check_first(data, size, mode);
    check_shortcut(data, (uint16_t)size);
    return 0;
}
