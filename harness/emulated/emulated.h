/* What the runner needs of the emulated source beyond harness/source.h. */
#ifndef HARNESS_EMULATED_EMULATED_H
#define HARNESS_EMULATED_EMULATED_H

#include "harness/source.h"

#include <limits.h>

/* Finds the QEMU for programs of this width, unless `given` names it, and refuses one that plainly
 * cannot load a plugin. */
bool emulated_find_qemu(const char *given, unsigned bits, char path[PATH_MAX], struct error *error);

/* True once a QEMU has loaded the plugin and begun to run the program. */
bool emulated_source_started(const struct source *source);

#endif
