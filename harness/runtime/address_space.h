/* The guest's mappings, as its system calls made them. All of this needs the lock. */
#ifndef HARNESS_RUNTIME_ADDRESS_SPACE_H
#define HARNESS_RUNTIME_ADDRESS_SPACE_H

#include "harness/runtime/kernel.h"

enum mapping_flag {
    MAPPING_SHARED = 1 << 0,
    MAPPING_OF_FILE = 1 << 1,
    MAPPING_WRITTEN = 1 << 2,  /* it has been writable, so its bytes need not be its file's */
    MAPPING_ORIGINAL = 1 << 3, /* it was there at the snapshot */
    MAPPING_SAVED = 1 << 4,    /* ... and its pages are put back */
    MAPPING_POOLED = 1 << 5,   /* its pages stay when it is unmapped; see pools.c */
};

struct mapping {
    uint64_t start, end;
    uint64_t origin; /* where its file, or the whole of the memory that was asked for, begins */
    uint32_t module; /* see modules.h; 0 for generated code and for data */
    uint8_t protection, flags;
};

extern struct mapping_list {
    struct mapping *mappings; /* sorted */
    size_t count;
    uint64_t heap_start, program_break;
    bool changed; /* since the snapshot */
} address_space;

void address_space_open(void);

/* The first that ends above `address`, or the end of the list. */
struct mapping *mapping_from(uint64_t address);

/* The one that holds `address`, or NULL. */
struct mapping *mapping_at(uint64_t address);

static inline struct mapping *mappings_end(void)
{
    return address_space.mappings + address_space.count;
}

/* Goes through those that overlap a range. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here */
#define FOR_MAPPINGS(name, first, limit)                                                           \
    for (struct mapping *name = mapping_from(first);                                               \
         name < mappings_end() && name->start < (limit); name++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Splits mappings, so that each lies inside the range or outside. Call it before changing those
 * inside: no translation of theirs runs afterwards without being looked up again. */
void mappings_isolate(uint64_t start, uint64_t end);

/* Joins what need not stay split. */
void mappings_join(uint64_t start, uint64_t end);

void mappings_remove(uint64_t start, uint64_t end);

/* It replaces what was there. */
void mappings_add(struct mapping mapping);

/* Whether its code may differ from a file's, and whether that can come about at any moment. */
static inline bool mapping_is_generated(const struct mapping *mapping)
{
    return !mapping->module || mapping->flags & MAPPING_WRITTEN;
}

static inline bool mapping_is_volatile(const struct mapping *mapping)
{
    return mapping->protection & PROT_WRITE || mapping->flags & MAPPING_SHARED;
}

#endif
