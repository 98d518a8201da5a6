#include "harness/runtime/probing.h"

#include "harness/runtime/comparisons.h"
#include "harness/runtime/emit.h"
#include "harness/runtime/modules.h"

#define LONGEST_SEARCH 64

/* All processes share the probes. Two that add the same one at once both get their own. */
int32_t probe_for(const struct translated_block *block, const struct instruction *instruction)
{
    struct probe_memory *memory = &runtime.shared->probing;
    struct probe probe;

    if (scope_is_generated(&block->scope) || !module_is_chosen(block->scope.module) ||
        !comparison_describe(instruction, &probe))
        return -1;
    probe.place = module_place(block->scope.module, instruction->address);
    probe.address = instruction->address;
    uint64_t hash = probe.place * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (unsigned i = 0; i < LONGEST_SEARCH; i++) {
        _Atomic uint32_t *slot = &memory->index[(hash + i) % COUNT(memory->index)];
        uint32_t entry = *slot, number = entry ? entry - 1 : memory->probe_count++;
        if (number >= MOST_PROBES)
            return -1;
        if (entry && memory->probes[number].place != probe.place)
            continue;
        memory->probes[number] = probe;
        if (!entry) {
            memory->budgets[number] = memory->first_budget;
            *slot = number + 1;
        }
        return (int32_t)number;
    }
    return -1;
}

uint8_t *probe_begin(uint8_t **at, int32_t probe)
{
    emit_thread_move(at, MOVE_STORE, RCX, THREAD_REGISTER(RCX));
    emit_constant(at, RCX, (uintptr_t)&runtime.shared->probing.budgets[probe]);
    EMIT(at, 0x0f, 0xb6, 0x09, 0xe3, 0); /* movzx ecx, byte [rcx]; jrcxz */
    uint8_t *begun = *at;
    emit_thread_move(at, MOVE_LOAD, RCX, THREAD_REGISTER(RCX));
    return begun;
}

uint8_t *probe_end(uint8_t **at, uint8_t *begun)
{
    begun[-1] = (uint8_t)(*at - begun);
    emit_thread_move(at, MOVE_LOAD, RCX, THREAD_REGISTER(RCX));
    return *at;
}

void probe_take_reading(const struct guest *guest, int32_t probe)
{
    struct probe_memory *memory = &runtime.shared->probing;
    struct reading reading;

    uint8_t budget = memory->budgets[probe];
    memory->budgets[probe] = budget ? budget - 1 : 0;
    if (memory->reading_count >= MOST_READINGS || !comparison_read(guest, &reading))
        return;
    uint32_t number = memory->reading_count++;
    reading.probe = (uint32_t)probe;
    if (number < MOST_READINGS)
        memory->readings[number] = reading;
}
