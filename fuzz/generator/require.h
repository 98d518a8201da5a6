/* A check that ends the process, which is how a fuzzer learns of a wrong result. */
#ifndef FUZZ_GENERATOR_REQUIRE_H
#define FUZZ_GENERATOR_REQUIRE_H

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), abort()))

#endif
