/* Where the generated cases keep things, as offsets from the start of their code. All that they can
 * see lies there, so two runs at one address must agree to the bit. */
#ifndef TESTS_HARNESS_NATIVE_DIFFERENTIAL_LAYOUT_H
#define TESTS_HARNESS_NATIVE_DIFFERENTIAL_LAYOUT_H

#define PAGE 4096
#define RED_ZONE 128
#define XSAVE_SIZE 3072
#define XSAVE_FEATURES 0xe7 /* x87, SSE, AVX and AVX-512 */

#define GUARD (-PAGE) /* has no access, like the page after the code */
#define DATA (GUARD - PAGE)
#define VARIABLES (DATA - 2 * PAGE)
#define STACK_TOP VARIABLES
#define STACK_POINTER (STACK_TOP - 256)
#define LOWEST (STACK_TOP - 16 * PAGE)

#define VECTORS_IN VARIABLES
#define VECTORS_OUT (VECTORS_IN + XSAVE_SIZE)
#define REGISTERS (VECTORS_OUT + XSAVE_SIZE) /* as instructions number them, then the flags */
#define REGISTER_COUNT 17
#define CASE_ENTRY (REGISTERS + 8 * REGISTER_COUNT)
#define CALLER_STACK (CASE_ENTRY + 8)
#define RESUME_AT (CALLER_STACK + 8) /* if not 0, the offset at which to go on after a fault */
#define POINTER (RESUME_AT + 8)
#define COUNTERS (POINTER + 8)

#ifndef __ASSEMBLER__
#include <stdint.h>

/* The first bytes of the code. Each is an offset from there. */
struct case_header {
    uint32_t enter, end;
    uint32_t cases, items, items_end; /* two rising lists of offsets, one after the other */
};
#endif

#endif
