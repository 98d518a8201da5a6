/* What the decoder knows of x86 instructions. */
#ifndef PTEDGE_INSTRUCTION_H
#define PTEDGE_INSTRUCTION_H

#define PTEDGE_INSTRUCTION_MAX_SIZE 15

enum ptedge_mode {
    PTEDGE_MODE_UNKNOWN,
    PTEDGE_MODE_16,
    PTEDGE_MODE_32,
    PTEDGE_MODE_64,
};

enum ptedge_class {
    PTEDGE_CLASS_OTHER,
    PTEDGE_CLASS_PTWRITE,
    PTEDGE_CLASS_CONDITIONAL,
    PTEDGE_CLASS_JUMP,
    PTEDGE_CLASS_CALL,
    PTEDGE_CLASS_RETURN,
    PTEDGE_CLASS_FAR_JUMP,
    PTEDGE_CLASS_FAR_CALL,   /* also system calls and software interrupts */
    PTEDGE_CLASS_FAR_RETURN, /* also returns from those */
};

#endif
