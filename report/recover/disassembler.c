#include "report/recover/disassembler.h"

#include "report/arrays.h"

struct disassembler disassembler_open(enum ptedge_mode mode)
{
    static const cs_mode modes[] = {[PTEDGE_MODE_16] = CS_MODE_16,
                                    [PTEDGE_MODE_32] = CS_MODE_32,
                                    [PTEDGE_MODE_64] = CS_MODE_64};
    struct disassembler disassembler;
    cs_err error = cs_open(CS_ARCH_X86, modes[mode], &disassembler.handle);
    if (error == CS_ERR_OK)
        error = cs_option(disassembler.handle, CS_OPT_DETAIL, CS_OPT_ON);
    if (error != CS_ERR_OK)
        errx(EXIT_FAILURE, "cannot start Capstone: %s", cs_strerror(error));
    disassembler.instruction = allocated(cs_malloc(disassembler.handle));
    return disassembler;
}

void disassembler_close(struct disassembler *disassembler)
{
    cs_free(disassembler->instruction, 1);
    cs_close(&disassembler->handle);
}

const cs_insn *disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                           uint64_t address)
{
    bool known =
        cs_disasm_iter(disassembler->handle, &bytes, &size, &address, disassembler->instruction);
    return known && !size ? disassembler->instruction : NULL;
}
