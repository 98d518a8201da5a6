#include "harness/runtime/translate.h"

#include "harness/runtime/emit.h"
#include "harness/runtime/entry.h"
#include "harness/runtime/links.h"
#include "harness/runtime/probing.h"
#include "harness/runtime/settings.h"
#include "harness/runtime/trace.h"

#define TNT_CAPACITY 6
#define CACHE_LINE 64
#define EXIT_STUB_SIZE 17
#define STALE_STUB_SIZE 11

struct translation {
    struct translated_block *block;
    const struct window *window;
    uint8_t *at;
    uint64_t checked_to; /* in volatile code, the guest's bytes before this were compared */
    bool r11_is_guests;
    /* The conditional branches so far. As the block went on, none was taken. So each exit knows
     * all of its bits, and writes them at once. */
    unsigned branches;
    uint8_t *return_site; /* of the instruction that pushes `return_address` */
    uint64_t return_address;
};

static unsigned unwritten_bits(const struct translation *t)
{
    return t->block->is_traced ? t->branches : 0;
}

static uint32_t offset_of(const uint8_t *code)
{
    return (uint32_t)(code - cache.code);
}

/* The next `size` bytes stand for the guest's at `address`. */
static void mark(struct translation *t, uint64_t address, size_t size, unsigned flags,
                 unsigned borrowed)
{
    flags |=
        (t->r11_is_guests ? POINT_R11_IS_GUESTS : 0) | (t->block->is_traced ? POINT_TRACED : 0);
    struct point point = {.address = address,
                          .code = offset_of(t->at),
                          .size = (uint8_t)size,
                          .flags = (uint8_t)flags,
                          .not_taken = (uint8_t)unwritten_bits(t),
                          .borrowed = (uint8_t)borrowed};
    uint32_t count = atomic_load_explicit(&cache.point_count, memory_order_relaxed);
    struct point *last = &cache.points[count - 1];
    if (count && last->code >= t->block->code) {
        if (last->code == point.code) {
            *last = point;
            return;
        }
        if (last->code + last->size == point.code && last->address + last->size == address &&
            last->size + size <= UINT8_MAX && last->flags == point.flags && !last->borrowed &&
            !borrowed && last->not_taken == point.not_taken) {
            last->size += point.size;
            return;
        }
    }
    cache.points[count] = point;
    atomic_store_explicit(&cache.point_count, count + 1, memory_order_release);
}

static void give_r11(struct translation *t, bool to_guest)
{
    if (t->r11_is_guests == to_guest)
        return;
    emit_thread_move(&t->at, MOVE_STORE, R11, to_guest ? THREAD_CURSOR : THREAD_REGISTER(R11));
    emit_thread_move(&t->at, MOVE_LOAD, R11, to_guest ? THREAD_REGISTER(R11) : THREAD_CURSOR);
    t->r11_is_guests = to_guest;
}

/* Copying */

/* A register that the instruction does not use, and that its REX.B bit can name. */
static unsigned spare_register(const struct instruction *instruction)
{
    unsigned spare = RDI, reg = instruction_modrm(instruction) >> 3 & 7;
    while (spare == reg || spare == (instruction->vvvv & 7u))
        spare--;
    return spare | (instruction->extensions & REX_B ? R8 : 0);
}

/* `address` is the guest's instruction that this one stands for. */
static void copy_rip_relative(struct translation *t, const struct instruction *instruction,
                              uint64_t address)
{
    size_t modrm_at = instruction->x86.modrm_at, size = instruction->x86.size;
    uint8_t reg_field = instruction_modrm(instruction) & 0x38;
    int32_t displacement;
    __builtin_memcpy(&displacement, instruction->bytes + modrm_at + 1, sizeof displacement);
    uint64_t operand = instruction_end(instruction) + (uint64_t)displacement;
    uint64_t from_copy = operand - (uintptr_t)(t->at + size);
    bool is_near = fits_32(from_copy);
    bool is_low = fits_32(operand) && !(instruction->extensions & REX_X) &&
                  size < PTEDGE_INSTRUCTION_MAX_SIZE;
    unsigned spare = is_near || is_low ? 0 : spare_register(instruction);

    if (spare) {
        emit_thread_move(&t->at, MOVE_STORE, spare, THREAD_REGISTER(spare));
        emit_constant(&t->at, spare, operand);
    }
    mark(t, address, size, 0, spare);
    emit_bytes(&t->at, instruction->bytes, modrm_at);
    if (spare)
        EMIT(&t->at, (uint8_t)(0x80 | reg_field | (spare & 7)));
    else if (is_near)
        EMIT(&t->at, reg_field | 5);
    else
        EMIT(&t->at, reg_field | 4, 0x25);
    emit_32(&t->at, (uint32_t)(spare ? 0 : is_near ? from_copy : operand));
    emit_bytes(&t->at, instruction->bytes + modrm_at + 5, size - modrm_at - 5);
    if (spare)
        emit_thread_move(&t->at, MOVE_LOAD, spare, THREAD_REGISTER(spare));
}

static void copy(struct translation *t, const struct instruction *instruction, uint64_t address)
{
    if (instruction_may_use_r11(instruction))
        give_r11(t, true);
    if (instruction_is_rip_relative(instruction)) {
        copy_rip_relative(t, instruction, address);
        return;
    }
    mark(t, address, instruction->x86.size, 0, 0);
    emit_bytes(&t->at, instruction->bytes, instruction->x86.size);
}

/* The real base is ours, so the guest's is a field of the thread. */
static void move_gs_base(struct translation *t, const struct instruction *instruction)
{
    size_t field = offsetof(struct thread, guest.gs_base);
    uint8_t modrm = instruction_modrm(instruction);
    unsigned reg = (modrm & 7u) | (instruction->extensions & REX_B ? R8 : 0);
    bool writes = modrm & 0x10, is_wide = instruction->extensions & REX_W;

    give_r11(t, true);
    mark(t, instruction->address, 1, 0, 0);
    if (writes && !is_wide) {
        EMIT(&t->at, 0x65, REX | REX_W, 0xc7, 0x04, 0x25);
        emit_64(&t->at, field); /* its address, and the value 0 */
    }
    uint8_t *rex = t->at + 1;
    emit_thread_move(&t->at, writes ? MOVE_STORE : MOVE_LOAD, reg, field);
    if (!is_wide)
        *rex &= (uint8_t)~REX_W;
}

/* Exits */

static struct exit *add_exit(struct translation *t, enum exit_kind kind, uint64_t address)
{
    struct exit *exit = &cache.exits[cache.exit_count++];
    *exit =
        (struct exit){.address = address, .block = block_number(t->block), .kind = (uint8_t)kind};
    return exit;
}

static void take_exit(uint8_t **at, const struct exit *exit)
{
    EMIT(at, 0x65, 0xc7, 0x04, 0x25, THREAD_EXIT, 0, 0, 0);
    emit_32(at, (uint32_t)(exit - cache.exits));
    emit_jump(at, cache.code + cache.gate);
}

static uint8_t *take_cold(size_t size)
{
    cache.cold -= (uint32_t)size;
    return cache.code + cache.cold;
}

/* A jump with this opcode that is patched once its target has a block. NULL if it has one now. */
static struct exit *jump_to_guest(struct translation *t, const uint8_t *opcode, size_t opcode_size,
                                  enum exit_kind kind, uint64_t target)
{
    const struct translated_block *block = t->block;
    /* The dispatcher must see every arrival at the entry or at an exit. */
    bool may_link = !scope_is_generated(&block->scope) && kind != EXIT_BRANCH &&
                    !entry_lies_in(target, target + 1);
    const struct translated_block *known =
        may_link ? cache_find_block(target, &block->scope) : NULL;
    if (known) {
        emit_bytes(&t->at, opcode, opcode_size);
        emit_displacement(&t->at, cache.code + known->code);
        return NULL;
    }
    /* A displacement that lies in two cache lines could be seen half patched. */
    while (((uintptr_t)t->at + opcode_size) % CACHE_LINE > CACHE_LINE - 4)
        EMIT(&t->at, 0x90);
    emit_bytes(&t->at, opcode, opcode_size);
    struct exit *exit = add_exit(t, kind, target);
    uint8_t *stub = take_cold(EXIT_STUB_SIZE);
    exit->site = offset_of(t->at);
    exit->stub = offset_of(stub);
    emit_displacement(&t->at, stub);
    take_exit(&stub, exit);
    return exit;
}

static struct exit *go_to(struct translation *t, enum exit_kind kind, uint64_t target)
{
    return jump_to_guest(t, (const uint8_t[]){0xe9}, 1, kind, target);
}

/* The store is wide, so that a zero follows the packet. */
static void write_tnt(struct translation *t, uint8_t packet)
{
    EMIT(&t->at, REX | REX_B, 0xc7, 0x03, packet, 0, 0, 0);
    emit_at_cursor(&t->at, LOAD_ADDRESS, R11, 1);
}

/* Readies the state in which blocks begin. */
static void settle(struct translation *t)
{
    give_r11(t, false);
    if (unwritten_bits(t))
        write_tnt(t, tnt_packet(t->branches, false));
    t->branches = 0;
}

static void leave(struct translation *t, enum exit_kind kind, uint64_t address)
{
    settle(t);
    take_exit(&t->at, add_exit(t, kind, address));
}

/* Only this tells a program that recovers from a fault from one that exits in the handler. */
static void watch_stack_switch(struct translation *t, uint64_t next)
{
    settle(t);
    emit_at_cursor(&t->at, MOVE_STORE, RCX, SCRATCH_FIRST);
    EMIT(&t->at, 0x65, MOVE_LOAD, 0x0c, 0x25); /* mov ecx, gs:[...] */
    emit_32(&t->at, offsetof(struct thread, crash.signal));
    EMIT(&t->at, 0xe3, 0); /* jrcxz */
    uint8_t *in_handler = t->at;
    emit_at_cursor(&t->at, MOVE_LOAD, RCX, SCRATCH_FIRST);
    leave(t, EXIT_STACK_SWITCH, next);
    in_handler[-1] = (uint8_t)(t->at - in_handler);
    emit_at_cursor(&t->at, MOVE_LOAD, RCX, SCRATCH_FIRST);
}

/* Branches */

static void translate_conditional(struct translation *t, const struct instruction *instruction)
{
    const uint8_t *opcode = instruction->opcode;
    uint64_t target = instruction->x86.target;
    uint8_t condition = opcode[opcode[0] == 0x0f] & 15, packet = tnt_packet(t->branches++, true);
    enum exit_kind kind = t->block->is_traced ? EXIT_BRANCH : EXIT_CONDITIONAL;
    struct exit *exit = NULL;

    give_r11(t, false);
    if (opcode[0] >= 0xe0) { /* LOOP and JRCXZ, which reach only a short way */
        if (instruction->address_prefix)
            EMIT(&t->at, 0x67);
        EMIT(&t->at, opcode[0], 2, 0xeb, 0);
        uint8_t *taken = t->at;
        exit = go_to(t, kind, target);
        taken[-1] = (uint8_t)(t->at - taken);
    } else if (kind == EXIT_BRANCH && target <= instruction->address) {
        /* A loop's branch is mostly taken, so that way gets no second jump. */
        EMIT(&t->at, 0x70 | (condition ^ 1), 0);
        uint8_t *taken = t->at;
        write_tnt(t, packet);
        go_to(t, EXIT_CONDITIONAL, target);
        taken[-1] = (uint8_t)(t->at - taken);
    } else {
        exit = jump_to_guest(t, (const uint8_t[]){0x0f, 0x80 | condition}, 2, kind, target);
    }
    if (exit)
        exit->packet = packet;
}

struct exit *translate_taken_branch(struct exit *branch)
{
    struct translation t = {.block = &cache.blocks[branch->block], .at = cache.code + cache.hot};
    uint8_t *start = t.at;
    write_tnt(&t, branch->packet);
    struct exit *onward = go_to(&t, EXIT_CONDITIONAL, branch->address);
    cache.hot = offset_of(t.at);
    patch(cache.code + branch->site, start);
    branch->site = 0;
    return onward;
}

/* The guest's own address, so that whatever reads its stack finds what it expects. */
static void push_return_address(struct translation *t, const struct instruction *call,
                                unsigned flags)
{
    mark(t, call->address, 1, flags, 0);
    t->return_address = instruction_end(call);
    if (fits_32(t->return_address)) {
        EMIT(&t->at, 0x68);
    } else {
        EMIT(&t->at, 0xff, 0x35);
        t->return_site = t->at;
    }
    emit_32(&t->at, (uint32_t)t->return_address);
}

/* mov r10, with the branch's operand. */
static void load_target(struct translation *t, const struct instruction *branch)
{
    uint8_t bytes[2 * PTEDGE_INSTRUCTION_MAX_SIZE + 2] = {0}, *at = bytes;
    size_t after_modrm = branch->x86.modrm_at + 1u;
    if (branch->segment)
        EMIT(&at, branch->segment);
    if (branch->address_prefix)
        EMIT(&at, 0x67);
    EMIT(&at, rex_for(R10) | (branch->extensions & (REX_X | REX_B)), MOVE_LOAD,
         (instruction_modrm(branch) & 0xc7) | (R10 & 7) << 3);
    emit_bytes(&at, branch->bytes + after_modrm, branch->x86.size - after_modrm);

    struct instruction load;
    instruction_decode(&load, bytes, sizeof bytes, instruction_end(branch) - (size_t)(at - bytes));
    copy(t, &load, branch->address);
    give_r11(t, false);
}

static void translate_indirect(struct translation *t, const struct instruction *branch)
{
    settle(t);
    struct exit *exit = add_exit(t, EXIT_INDIRECT, branch->address);
    emit_at_cursor(&t->at, MOVE_STORE, RCX, SCRATCH_FIRST);
    emit_at_cursor(&t->at, MOVE_STORE, R10, SCRATCH_SECOND);
    if (branch->x86.kind == PTEDGE_CLASS_RETURN) {
        const uint8_t *opcode = branch->opcode;
        uint32_t extra = opcode[0] == 0xc2 ? opcode[1] | (uint32_t)opcode[2] << 8 : 0;
        mark(t, branch->address, 1, 0, 0);
        EMIT(&t->at, REX | REX_B, 0x5a); /* pop r10 */
        if (extra) {
            EMIT(&t->at, REX | REX_W, LOAD_ADDRESS, 0xa4, 0x24);
            emit_32(&t->at, extra);
        }
        exit->popped = (int32_t)(8 + extra);
    } else {
        load_target(t, branch);
    }
    if (branch->x86.kind == PTEDGE_CLASS_CALL) {
        push_return_address(t, branch, POINT_R10_IS_SPILT);
        exit->popped = -8;
    }
    EMIT(&t->at, REX | REX_B, 0xc7, 0x43, SCRATCH_EXIT);
    emit_32(&t->at, (uint32_t)(exit - cache.exits));
    EMIT(&t->at, REX | REX_B, 0x0f, 0xb7, 0xca); /* movzx ecx, r10w */
    EMIT(&t->at, 0xff, 0x24, 0xcd);              /* jmp [rcx * 8 + table] */
    emit_32(&t->at, links_table(t->block->is_traced));
}

/* A call through the PLT goes on into the stub's jump, which is then predicted for each caller. */
static bool follow_to_stub(struct translation *t, uint64_t target)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    const struct scope *scope = &t->block->scope;
    uint8_t bytes[16];
    if (target < scope->start || target + sizeof bytes > scope->end ||
        entry_lies_in(target, target + sizeof bytes) || !guest_read(bytes, target, sizeof bytes))
        return false;
    size_t skipped = memcmp(bytes, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
    struct instruction jump;
    if (instruction_decode(&jump, bytes + skipped, sizeof bytes - skipped, target + skipped) ||
        jump.x86.kind != PTEDGE_CLASS_JUMP || jump.x86.direct || instruction_obstacle(&jump))
        return false;
    translate_indirect(t, &jump);
    return true;
}

static void translate_direct(struct translation *t, const struct instruction *branch)
{
    settle(t);
    if (branch->x86.kind == PTEDGE_CLASS_CALL)
        push_return_address(t, branch, 0);
    if (!follow_to_stub(t, branch->x86.target))
        go_to(t, EXIT_JUMP, branch->x86.target);
}

/* Volatile code */

static enum ptedge_status decode_at(const struct translation *t, uint64_t address,
                                    struct instruction *instruction)
{
    size_t offset = address - t->block->address;
    return instruction_decode(instruction, t->window->bytes + offset, t->window->size - offset,
                              address);
}

/* No instruction before the last of these can change any of them. */
static uint64_t end_of_stretch(const struct translation *t, uint64_t address)
{
    for (struct instruction instruction;;) {
        enum ptedge_status status = decode_at(t, address, &instruction);
        if (status == PTEDGE_END)
            return address;
        address = instruction_end(&instruction);
        if (status != PTEDGE_OK || instruction.x86.kind != PTEDGE_CLASS_OTHER ||
            instruction_may_store(&instruction) || instruction_obstacle(&instruction) ||
            entry_lies_in(address, address + 1))
            return address;
    }
}

static void restore_after_check(uint8_t **at)
{
    EMIT(at, 0x04, 0x7f, 0x9e); /* add al, 127; sahf */
    emit_at_cursor(at, MOVE_LOAD, RAX, SCRATCH_FIRST);
    emit_at_cursor(at, MOVE_LOAD, RCX, SCRATCH_SECOND);
}

/* Compares the guest's bytes with those that were translated. This needs no page protection, so it
 * also sees what the kernel writes, and writes through another mapping. */
static void check_bytes(struct translation *t, uint64_t start)
{
    uint64_t end = t->checked_to = end_of_stretch(t, start);
    const uint8_t *bytes = t->window->bytes + (start - t->block->address);
    size_t size = end - start, width = size < 4 ? 1 : 4;
    uint8_t *stale = take_cold(STALE_STUB_SIZE + EXIT_STUB_SIZE), *stub = stale;
    restore_after_check(&stub);
    take_exit(&stub, add_exit(t, EXIT_STALE, start));

    give_r11(t, false);
    emit_at_cursor(&t->at, MOVE_STORE, RAX, SCRATCH_FIRST);
    emit_at_cursor(&t->at, MOVE_STORE, RCX, SCRATCH_SECOND);
    EMIT(&t->at, 0x9f, 0x0f, 0x90, 0xc0); /* lahf; seto al */
    emit_constant(&t->at, RCX, start);
    for (size_t done = 0; done < size; done += width) {
        size_t offset = MIN(done, size - width);
        bool is_short = offset <= INT8_MAX;
        EMIT(&t->at, width == 1 ? 0x80 : 0x81, is_short ? 0x79 : 0xb9); /* cmp [rcx + offset] */
        emit_bytes(&t->at, &offset, is_short ? 1 : 4);
        emit_bytes(&t->at, bytes + offset, width);
        EMIT(&t->at, 0x0f, 0x85);
        emit_displacement(&t->at, stale);
    }
    restore_after_check(&t->at);
}

/* The block */

static bool is_breakpoint(const uint8_t *opcode)
{
    return opcode[0] == 0xcc || (opcode[0] == 0xcd && opcode[1] == 3);
}

static void add_probe(struct translation *t, const struct instruction *instruction)
{
    int32_t probe = probe_for(t->block, instruction);
    if (probe < 0)
        return;
    give_r11(t, false);
    struct exit *exit = add_exit(t, EXIT_PROBE, instruction->address);
    uint8_t *begun = probe_begin(&t->at, probe);
    take_exit(&t->at, exit);
    exit->probe = probe;
    exit->stub = offset_of(probe_end(&t->at, begun));
}

/* Returns whether the block goes on. */
static bool translate_instruction(struct translation *t, const struct instruction *instruction)
{
    const uint8_t *opcode = instruction->opcode;
    if (instruction_obstacle(instruction)) {
        leave(t, EXIT_OBSTACLE, instruction->address);
        return false;
    }
    if (runtime.flags & RUNTIME_PROBE)
        add_probe(t, instruction);
    switch (instruction->x86.kind) {
    case PTEDGE_CLASS_CONDITIONAL:
        translate_conditional(t, instruction);
        return true;
    case PTEDGE_CLASS_JUMP:
    case PTEDGE_CLASS_CALL:
    case PTEDGE_CLASS_RETURN:
        (instruction->x86.direct ? translate_direct : translate_indirect)(t, instruction);
        return false;
    case PTEDGE_CLASS_FAR_CALL:
        if (is_breakpoint(opcode))
            leave(t, EXIT_BREAKPOINT, instruction_end(instruction));
        else if (opcode[0] == 0x0f && opcode[1] == 0x05)
            leave(t, EXIT_SYSCALL, instruction_end(instruction));
        else
            copy(t, instruction, instruction->address); /* it faults */
        return false;
    default:
        if (instruction_writes_fs_base(instruction))
            settings_distrust_fs_base();
        if (instruction_moves_gs_base(instruction))
            move_gs_base(t, instruction);
        else
            copy(t, instruction, instruction->address);
        if (instruction_loads_stack_pointer(instruction))
            watch_stack_switch(t, instruction_end(instruction));
        return true;
    }
}

/* Returns where the guest's code ends. */
static uint64_t translate_body(struct translation *t)
{
    const struct scope *scope = &t->block->scope;
    /* ptedge gets generated code's bytes, so that is not translated beyond what will run. */
    unsigned most_branches = scope_is_generated(scope) ? 1 : TNT_CAPACITY;
    uint64_t address = t->block->address;

    mark(t, address, 1, 0, 0);
    for (struct instruction instruction;; address = instruction_end(&instruction)) {
        enum ptedge_status status = decode_at(t, address, &instruction);
        if (status == PTEDGE_END || t->branches == most_branches ||
            (address != t->block->address && entry_lies_in(address, address + 1))) {
            settle(t);
            go_to(t, EXIT_FALL_THROUGH, address);
            return address;
        }
        if (scope->is_volatile && address >= t->checked_to)
            check_bytes(t, address);
        if (status != PTEDGE_OK) {
            mark(t, address, 1, 0, 0);
            /* An instruction that is too long has another fault than an undefined one. */
            for (int i = 0; instruction.x86.size > PTEDGE_INSTRUCTION_MAX_SIZE && i < 15; i++)
                EMIT(&t->at, 0x2e);
            EMIT(&t->at, 0x0f, 0x0b); /* ud2 */
            return instruction_end(&instruction);
        }
        if (!translate_instruction(t, &instruction))
            return instruction_end(&instruction);
    }
}

void translate(struct translated_block *block, const struct window *window)
{
    struct translation t = {.block = block, .window = window, .at = cache.code + block->code};
    uint64_t end = translate_body(&t);
    block->size = (uint16_t)MIN(end - block->address, window->size);

    if (t.return_site) {
        uint8_t *constant = take_cold(sizeof t.return_address + cache.cold % 8);
        patch(t.return_site, constant);
        emit_64(&constant, t.return_address);
    }
    if (scope_is_generated(&block->scope))
        block->bytes = offset_of(memcpy(take_cold(block->size), window->bytes, block->size));
    cache.hot = offset_of(t.at);
}
