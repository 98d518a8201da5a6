/* The table of sources. */
#include "harness/source.h"

#include <stdio.h>
#include <strings.h>

/* In the order in which --source auto tries them. */
static const struct source_type *const sources[] = {&hardware_source, &native_source,
                                                    &emulated_source};

const struct source_type *target_source_at(size_t index)
{
    return index < sizeof sources / sizeof(const struct source_type *) ? sources[index] : NULL;
}

const struct source_type *target_source_named(const char *name)
{
    const struct source_type *source;
    for (size_t i = 0; (source = target_source_at(i)) && strcasecmp(name, source->name) != 0; i++)
        continue;
    return source;
}

const char *target_source_name(const struct source_type *source)
{
    return source ? source->name : "auto";
}

const char *target_source_list(char text[TARGET_SOURCE_LIST_SIZE])
{
    int used = snprintf(text, TARGET_SOURCE_LIST_SIZE, "auto");
    for (size_t i = 0; target_source_at(i); i++)
        used += snprintf(text + used, TARGET_SOURCE_LIST_SIZE - (size_t)used, "%s%s",
                         target_source_at(i + 1) ? ", " : " or ", sources[i]->name);
    return text;
}

struct source_facts target_source_facts(const struct source_type *source,
                                        const struct target_options *options)
{
    struct source_facts facts = {.subject = source->name, .text = "programs start"};
    if (source->describe)
        source->describe(options, &facts);
    return facts;
}
