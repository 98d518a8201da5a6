/* The input of the self-test's program, which reads it from the file that its argument names. */
#ifndef HARNESS_STEP_SAMPLE_H
#define HARNESS_STEP_SAMPLE_H

#include <stdint.h>

enum sample_scene {
    SAMPLE_BRANCHES,
    SAMPLE_SIGNAL,
    SAMPLE_THREADS,
    SAMPLE_CHILD,
    SAMPLE_CRASH,
    SAMPLE_SCENES,
};

/* Each round of a scene takes the same branches. */
struct sample_input {
    uint32_t scene, rounds;
};

#endif
