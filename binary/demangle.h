#ifndef BINARY_DEMANGLE_H
#define BINARY_DEMANGLE_H

#include "base/text.h"

/* A C++ or Rust symbol as its source spells it, and any other as it is; printable too. Returns
 * `name`. */
char *demangle(const char *symbol, char *name, size_t size);

#endif
