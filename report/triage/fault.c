#include "report/triage/fault.h"

#include "binary/disassembler.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#define PAGE_FAULT_WRITES 2
#define PAGE_FAULT_FETCHES 16

/* An access to the stack's own end lies no further from the stack pointer. */
#define BELOW_STACK 0x1100
#define ABOVE_STACK 0x100000

static const cs_insn *read_instruction(struct disassembler *disassembler, struct account *account,
                                       struct faulting_instruction at)
{
    uint8_t bytes[PTEDGE_INSTRUCTION_MAX_SIZE];
    size_t size = ptedge_image_read(at.image, NULL, at.address, bytes, sizeof bytes);
    enum ptedge_mode mode = at.bits == 32 ? PTEDGE_MODE_32 : PTEDGE_MODE_64;
    uint64_t shown = account->frames.count ? account->frames.items[0].place.address : at.address;
    struct x86_instruction decoded;

    if (!size || !disassembler_open(disassembler, mode, DISASSEMBLE_OPERANDS, &(struct error){0}))
        return NULL;
    const cs_insn *instruction = disassemble_first(disassembler, bytes, size, shown);
    char *end = account->instruction;
    if (instruction)
        snprintf(end, INSTRUCTION_SIZE, "%s%s%s", instruction->mnemonic,
                 instruction->op_str[0] ? " " : "", instruction->op_str);
    else if (x86_decode(bytes, size, shown, mode, &decoded) == PTEDGE_OK)
        for (unsigned i = 0; i < decoded.size; i++)
            end += sprintf(end, "%s 0x%02x", i ? "," : "db", bytes[i]);
    return instruction;
}

void fault_describe(struct account *account, struct faulting_instruction instruction)
{
    struct disassembler disassembler = {0};

    read_instruction(&disassembler, account, instruction);
    disassembler_close(&disassembler);
}

static bool add_register(const struct fault *fault, unsigned name, uint64_t scale, uint64_t *sum)
{
    enum register_number number = register_number(name);

    if (name == X86_REG_INVALID)
        return true;
    if (!(fault->known & FAULT_REGISTERS) || number >= REGISTER_XMM0)
        return false;
    *sum += fault->registers[number] * scale;
    return true;
}

static bool find_address(const struct fault *fault, const x86_op_mem *memory, unsigned bits,
                         uint64_t *address)
{
    *address = (uint64_t)memory->disp;
    bool is_known = memory->segment != X86_REG_FS && memory->segment != X86_REG_GS &&
                    add_register(fault, memory->base, 1, address) &&
                    add_register(fault, memory->index, (uint64_t)memory->scale, address);
    *address = bits == 32 ? (uint32_t)*address : *address;
    return is_known;
}

static bool is_canonical(uint64_t address)
{
    return (uint64_t)((int64_t)(address << 16) >> 16) == address;
}

/* Capstone 4 has many stores down as loads. */
static bool writes_first_operand(const cs_insn *instruction)
{
    static const char *const readers[] = {"cmp", "test", "push", "call", "jmp",  "div",  "idiv",
                                          "mul", "imul", "fld",  "fild", "fadd", "fmul", "fcom"};
    const char *space = strrchr(instruction->mnemonic, ' ');
    const char *name = space ? space + 1 : instruction->mnemonic;

    for (size_t i = 0; i < sizeof readers / sizeof *readers; i++)
        if (strncmp(name, readers[i], strlen(readers[i])) == 0)
            return strncmp(name, "cmpxchg", strlen("cmpxchg")) == 0;
    return instruction->id != X86_INS_BT;
}

struct access {
    bool is_known, has_address, writes;
    uint64_t address;
};

/* The kernel gives no address for one that is not canonical, and some sources give none at all. */
static struct access find_access(const cs_insn *instruction, const struct fault *fault,
                                 unsigned bits)
{
    struct access access = {0};

    for (unsigned i = 0; instruction && i < instruction->detail->x86.op_count; i++) {
        const cs_x86_op *operand = &instruction->detail->x86.operands[i];
        struct access its = {.is_known = true, .writes = !i && writes_first_operand(instruction)};
        if (operand->type != X86_OP_MEM)
            continue;
        its.has_address = find_address(fault, &operand->mem, bits, &its.address);
        if (!access.is_known ||
            (its.has_address && (!is_canonical(its.address) || its.address < NULL_PAGE_END)))
            access = its;
    }
    if (fault->known & FAULT_CAUSE && fault->code != SI_KERNEL) {
        access.has_address = true;
        access.address = fault->address;
    }
    if (fault->known & FAULT_PAGE_ERROR) {
        access.is_known = true;
        access.writes = fault->page_error & PAGE_FAULT_WRITES;
    }
    return access;
}

static bool exhausts_stack(const cs_insn *instruction, const struct fault *fault,
                           struct access access, bool is_deep)
{
    bool pushes = instruction && (instruction->id == X86_INS_PUSH ||
                                  (instruction->id == X86_INS_CALL &&
                                   instruction->detail->x86.operands[0].type == X86_OP_IMM));
    uint64_t stack = fault->registers[REGISTER_RSP];

    if (!(fault->known & FAULT_REGISTERS) || !access.has_address)
        return is_deep || (pushes && !access.is_known);
    if (access.address <= stack)
        return stack - access.address < BELOW_STACK;
    /* Above it lies the stack's other end too, which a long overflow runs into. */
    bool uses_stack = instruction && (strstr(instruction->op_str, "sp]") ||
                                      strstr(instruction->op_str, "sp + 0") ||
                                      strstr(instruction->op_str, "bp - "));
    return access.address - stack < ABOVE_STACK && (is_deep || (uses_stack && access.writes));
}

static enum bug_kind judge_branch(struct account *account, const cs_insn *instruction,
                                  const struct fault *fault)
{
    const cs_x86_op *operand = &instruction->detail->x86.operands[0];
    bool returns = disassembled_class(instruction) == PTEDGE_CLASS_RETURN;

    if (fault->target) {
        account->has_address = true;
        account->address = fault->target;
    } else if (!returns && operand->type == X86_OP_REG) {
        account->address = 0;
        account->has_address = add_register(fault, operand->reg, 1, &account->address);
    } else if (!(fault->known & FAULT_PAGE_ERROR) && account->address >= NULL_PAGE_END &&
               is_canonical(account->address)) {
        account->has_address = false; /* that is only where the pointer lies */
    }
    if (returns)
        return BUG_RETURN_OVERWRITTEN;
    return account->has_address && account->address < NULL_PAGE_END ? BUG_NULL_CALL
                                                                    : BUG_WILD_BRANCH;
}

static enum bug_kind judge_access(struct account *account, const cs_insn *instruction,
                                  const struct fault *fault, unsigned bits, bool is_deep)
{
    struct access access = find_access(instruction, fault, bits);
    enum ptedge_class class = instruction ? disassembled_class(instruction) : PTEDGE_CLASS_OTHER;
    bool is_null = access.has_address && access.address < NULL_PAGE_END;

    account->has_address = access.has_address;
    account->address = access.address;
    if (fault->known & FAULT_PAGE_ERROR && fault->page_error & PAGE_FAULT_FETCHES)
        return is_null ? BUG_NULL_CALL : BUG_WILD_BRANCH;
    if (class != PTEDGE_CLASS_RETURN && exhausts_stack(instruction, fault, access, is_deep))
        return BUG_STACK_EXHAUSTION;
    if (class == PTEDGE_CLASS_CALL || class == PTEDGE_CLASS_JUMP || class == PTEDGE_CLASS_RETURN)
        return judge_branch(account, instruction, fault);
    if (instruction && instruction->id == X86_INS_HLT) /* as musl stops */
        return BUG_TRAP;
    if (!access.is_known)
        return BUG_BAD_ACCESS;
    if (!access.has_address)
        return access.writes ? BUG_BAD_WRITE : BUG_BAD_READ;
    return access.writes ? (is_null ? BUG_NULL_WRITE : BUG_WILD_WRITE)
                         : (is_null ? BUG_NULL_READ : BUG_WILD_READ);
}

enum bug_kind fault_judge(struct account *account, struct faulting_instruction at,
                          const struct fault *fault, bool is_deep)
{
    struct disassembler disassembler = {0};
    const cs_insn *instruction = read_instruction(&disassembler, account, at);
    enum bug_kind kind = BUG_SIGNAL;

    if (account->signal == SIGSEGV || account->signal == SIGBUS)
        kind = judge_access(account, instruction, fault, at.bits, is_deep);
    else if (account->signal == SIGFPE)
        kind = BUG_ARITHMETIC;
    else if (account->signal == SIGTRAP || strncmp(account->instruction, "ud", 2) == 0)
        kind = BUG_TRAP;
    else if (account->signal == SIGILL)
        kind = BUG_ILLEGAL_INSTRUCTION;
    disassembler_close(&disassembler);
    return kind;
}
