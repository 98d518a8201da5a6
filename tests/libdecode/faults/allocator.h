/* Watches the allocations of the code that it is linked with, and makes chosen ones fail. */
#ifndef TESTS_FAULTS_ALLOCATOR_H
#define TESTS_FAULTS_ALLOCATOR_H

#include <stdatomic.h>
#include <stddef.h>

/* Allocations are numbered from 1. All zero lets each of them succeed. */
struct allocator {
    size_t first_to_fail, last_to_fail;
    atomic_size_t count, largest;
};

extern struct allocator allocator;

#endif
