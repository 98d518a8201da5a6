/* Looks at each block as QEMU translates it, and picks its callback. QEMU holds a lock meanwhile.
 */
#include "harness/emulated/plugin/plugin.h"
#include "libdecode/x86/x86.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Noreturn void give_up(const char *reason)
{
    fprintf(stderr, "ptedge's plugin %s\n", reason);
    _exit(EXIT_FAILURE);
}

/* Of the far calls, only LCALL stays in user mode. */
static bool is_lcall(const uint8_t *bytes)
{
    while (*bytes != 0x9a && *bytes != 0xff && *bytes != 0x0f && *bytes != 0xf1 &&
           (*bytes < 0xcc || *bytes > 0xce))
        bytes++;
    return *bytes == 0x9a || *bytes == 0xff;
}

static enum block_end end_by(const struct x86_instruction *instruction, uint64_t address)
{
    if (instruction->kind == PTEDGE_CLASS_OTHER || instruction->kind == PTEDGE_CLASS_PTWRITE)
        return END_NO_BRANCH;
    if (instruction->direct)
        return instruction->kind == PTEDGE_CLASS_CONDITIONAL ? END_CONDITIONAL : END_DIRECT;
    if (instruction->kind == PTEDGE_CLASS_FAR_CALL && !is_lcall(guest_memory(address)))
        return END_KERNEL;
    return END_INDIRECT;
}

static packed_block describe(const struct qemu_plugin_tb *tb)
{
    struct qemu_plugin_insn *last = qemu_plugin_tb_get_insn(tb, qemu_plugin_tb_n_insns(tb) - 1);
    uint64_t start = qemu_plugin_tb_vaddr(tb), address = qemu_plugin_insn_vaddr(last);
    size_t size = qemu_plugin_insn_size(last);

    struct x86_instruction instruction;
    enum ptedge_status status =
        x86_decode(guest_memory(address), size, address,
                   guest.is_64_bit ? PTEDGE_MODE_64 : PTEDGE_MODE_32, &instruction);
    /* QEMU lists an instruction that it began and then left to the next block, as it crosses a
     * page, or that it found invalid, in which case the fault is at the block's end. */
    if (status == PTEDGE_END && address != start)
        return block_pack(start, address, END_NO_BRANCH);
    return block_pack(start, address + size,
                      status == PTEDGE_OK ? end_by(&instruction, address) : END_NO_BRANCH);
}

uint64_t block_last_instruction(packed_block block)
{
    uint64_t address = block_start(block), end = address + block_size(block);
    struct x86_instruction instruction;
    while (x86_decode(guest_memory(address), end - address, address,
                      guest.is_64_bit ? PTEDGE_MODE_64 : PTEDGE_MODE_32,
                      &instruction) == PTEDGE_OK &&
           address + instruction.size < end)
        address += instruction.size;
    return address;
}

/* A new process's stack holds argc, the arguments, the environment and the auxiliary vector. */
static uint64_t find_vdso(uint64_t stack)
{
    uint64_t word = guest_word_size(), at = stack + (guest_read_word(stack) + 2) * word;
    while (guest_read_word(at))
        at += word;
    for (at += word; guest_read_word(at) != AT_NULL; at += 2 * word)
        if (guest_read_word(at) == AT_SYSINFO_EHDR)
            return guest_read_word(at + word);
    return 0;
}

static void on_first_block(unsigned cpu, void *data)
{
    (void)cpu;
    packed_block block = (packed_block)data;
    const void *registers = GUEST_REGISTERS();
    static bool checked;
    if (!checked) {
        if (signals_instruction_pointer(registers) != block_start(block))
            give_up("cannot find the guest's registers in this QEMU");
        guest.vdso = find_vdso(signals_stack_pointer(registers));
        trace_memory->started = checked = true;
    }
    packets_enter(block, registers);
}

static qemu_block_callback *callback_for(const struct qemu_plugin_tb *tb, packed_block block)
{
    if (signals_is_handler(block_start(block)))
        return signals_on_handler_block;
    if (block_kind(block) == END_OUTSIDE)
        return packets_on_untraced_block;
    if (qemu_plugin_tb_n_insns(tb) == 1 && block_kind(block) == END_NO_BRANCH)
        return packets_on_lone_instruction;
    return packets_on_traced_block;
}

void translate_block(qemu_plugin_id_t id, struct qemu_plugin_tb *tb)
{
    (void)id;
    static bool started;
    uint64_t start = qemu_plugin_tb_vaddr(tb);
    /* NULL in the vsyscall page, which QEMU only pretends to have. */
    void *host_address = qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(tb, 0));
    if (!started)
        guest.base = (uintptr_t)host_address - start;
    warming_note_block(start);

    packed_block block = host_address && code_is_traced(start)
                             ? describe(tb)
                             : block_pack(start, start, END_OUTSIDE);
    qemu_plugin_register_vcpu_tb_exec_cb(tb, started ? callback_for(tb, block) : on_first_block,
                                         QEMU_PLUGIN_CB_NO_REGS, (void *)block);
    started = true;
}
