/* The emulated source: qemu-user runs the program, and our plugin in it writes the packets. */
#ifndef HARNESS_EMULATED_EMULATED_H
#define HARNESS_EMULATED_EMULATED_H

#include "harness/source.h"

/* Finds the QEMU for programs of this width, unless `given` names it, and refuses one that plainly
 * cannot load a plugin. */
bool emulated_find_qemu(const char *given, unsigned bits, char path[PATH_MAX], struct error *error);

#endif
