/* The length and branch class of an x86 instruction. */
#ifndef LIBDECODE_X86_X86_H
#define LIBDECODE_X86_X86_H

#include "ptedge/instruction.h"
#include "ptedge/status.h"

#include <stdbool.h>
#include <stddef.h>

struct x86_instruction {
    uint64_t target; /* of a direct branch, wrapped to the mode's address width */
    uint8_t size;
    uint8_t kind; /* enum ptedge_class */
    bool direct; /* a conditional, jump or call by displacement; JMPABS is not, as it takes a TIP */
    bool writes_cr3;  /* a MOV to CR3, which a PIP or a TIP.PGD can bind to */
    bool loads_vmcs;  /* a VMPTRLD, which a VMCS packet can bind to */
    bool enters_vm;   /* a VMLAUNCH or VMRESUME */
    uint8_t modrm_at; /* the offset of its ModRM byte, or 0 if it has none */
};

/* Decodes the instruction at `address`. PTEDGE_END means that it needs more than `size` bytes. */
enum ptedge_status x86_decode(const uint8_t *bytes, size_t size, uint64_t address,
                              enum ptedge_mode mode, struct x86_instruction *instruction);

struct x86_stretch {
    uint16_t size, count;
    uint32_t last_size; /* wide, so that the whole is built in a register */
};

/* Measures the commonest instructions of 64-bit code, which neither branch nor matter to a trace,
 * up to the first other one. It always leaves that, or some of the `size` bytes, to x86_decode. */
struct x86_stretch x86_skip_plain(const uint8_t *bytes, uint16_t size);

#endif
