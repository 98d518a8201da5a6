/* A program that acts out the scenes which its input names, as in "threads 3 exit 7". */
#ifndef TESTS_HARNESS_PROGRAMS_SCENES_H
#define TESTS_HARNESS_PROGRAMS_SCENES_H

struct scene {
    const char *name;
    void (*act)(int number);
};

/* Each list ends with a null name. */
extern const struct scene flow_scenes[], signal_scenes[], state_scenes[], hostile_scenes[],
    ending_scenes[];

/* NULL for standard input. */
extern const char *input_path;

/* A store through NULL, a division by zero, a trap, abort, a call of NULL, or SIGTERM. */
void crash(int how);

/* Takes branches of every kind, in a pattern that depends on `seed`. */
unsigned wander(unsigned seed, int steps);

/* In the shared library, or linked in where the program is static. */
unsigned library_apply(unsigned (*function)(unsigned), unsigned value);

#endif
