/* Keeps one copy of each string, and numbers them from 0 as they come. */
#ifndef BASE_STRING_SET_H
#define BASE_STRING_SET_H

#include "base/index.h"
#include "base/sorted.h"

/* All zero is empty. */
struct string_set {
    ARRAY(char *) strings;
    struct index index;
};

/* The string's number, or NO_INDEX if out of memory. */
uint32_t string_set_add(struct string_set *set, const char *string);
void string_set_free(struct string_set *set);

#endif
