/* Writes x86 instructions. None of those that the translator adds changes a flag, unless it has
 * saved them. */
#ifndef HARNESS_RUNTIME_EMIT_H
#define HARNESS_RUNTIME_EMIT_H

#include "harness/runtime/instruction.h"
#include "harness/runtime/thread.h"

enum {
    MOVE_STORE = 0x89,
    MOVE_LOAD = 0x8b,
    LOAD_ADDRESS = 0x8d
};

#define EMIT(at, ...)                                                                              \
    emit_bytes(at, (const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__})

static inline void emit_bytes(uint8_t **at, const void *bytes, size_t size)
{
    __builtin_memcpy(*at, bytes, size);
    *at += size;
}

static inline void emit_32(uint8_t **at, uint32_t value)
{
    emit_bytes(at, &value, sizeof value);
}

static inline void emit_64(uint8_t **at, uint64_t value)
{
    emit_bytes(at, &value, sizeof value);
}

static inline bool fits_32(uint64_t value)
{
    return (int64_t)value == (int32_t)value;
}

/* Points a 32-bit displacement that ends its instruction. This is one store, so another thread may
 * be running the code. */
static inline void patch(uint8_t *site, const uint8_t *target)
{
    uint32_t displacement = (uint32_t)(target - site - 4);
    __asm__ volatile("mov %1, %0" : "=m"(*(uint8_t(*)[4])site) : "r"(displacement) : "memory");
}

static inline void emit_displacement(uint8_t **at, const uint8_t *target)
{
    patch(*at, target);
    *at += 4;
}

static inline void emit_jump(uint8_t **at, const uint8_t *target)
{
    EMIT(at, 0xe9);
    emit_displacement(at, target);
}

static inline uint8_t rex_for(unsigned reg)
{
    return REX | REX_W | (reg >= R8 ? REX_R : 0);
}

/* Moves between a register and a field of the thread. */
static inline void emit_thread_move(uint8_t **at, uint8_t opcode, unsigned reg, size_t offset)
{
    EMIT(at, 0x65, rex_for(reg), opcode, (uint8_t)((reg & 7) << 3 | 4), 0x25);
    emit_32(at, (uint32_t)offset);
}

/* An instruction on a register and [r11 + offset]. */
static inline void emit_at_cursor(uint8_t **at, uint8_t opcode, unsigned reg, uint8_t offset)
{
    EMIT(at, rex_for(reg) | REX_B, opcode, (uint8_t)(0x43 | (reg & 7) << 3), offset);
}

static inline void emit_constant(uint8_t **at, unsigned reg, uint64_t value)
{
    EMIT(at, REX | REX_W | (reg >= R8 ? REX_B : 0), (uint8_t)(0xb8 | (reg & 7)));
    emit_64(at, value);
}

#endif
