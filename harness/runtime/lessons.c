#include "harness/runtime/lessons.h"

static uint32_t lessons_learnt;

/* Only the snapshot's files are the same for all who share the lessons. */
static const struct mapping *lasting_code_at(uint64_t address)
{
    const struct mapping *mapping = mapping_at(address);
    return mapping && mapping->protection & PROT_EXEC && mapping->flags & MAPPING_ORIGINAL &&
                   !mapping_is_generated(mapping)
               ? mapping
               : NULL;
}

void lessons_record(uint64_t address, const struct way *way)
{
    struct lesson lesson = {.target = address, .way = (uint8_t)way->kind};
    if (!lasting_code_at(address))
        return;
    if (way->kind == WAY_DIRECT && way->generation == cache.generation) {
        const struct translated_block *source = &cache.blocks[way->exit->block];
        lesson.source = source->address;
        lesson.exit = (uint32_t)(way->exit - cache.exits) - source->first_exit;
    }
    runtime.shared->lessons[runtime.shared->lesson_count++ % LESSON_COUNT] = lesson;
}

void lessons_skip(void)
{
    lessons_learnt = runtime.shared->lesson_count;
}

/* The lesson is in shared memory, so it may be anything. */
static struct way way_of(const struct lesson *lesson, const struct scope *scope)
{
    struct way way = {.kind = lesson->way < WAY_DIRECT ? lesson->way : WAY_NONE};
    const struct translated_block *source =
        lesson->way == WAY_DIRECT ? cache_find_block(lesson->source, scope) : NULL;
    if (source && lesson->exit < cache.exit_count - source->first_exit) {
        struct exit *exit = &cache.exits[source->first_exit + lesson->exit];
        if (exit->block == block_number(source) && exit->address == lesson->target)
            way = (struct way){WAY_DIRECT, exit, cache.generation};
    }
    return way;
}

void lessons_learn(void)
{
    uint32_t count = runtime.shared->lesson_count;
    if (count - lessons_learnt > LESSON_COUNT)
        lessons_learnt = count - LESSON_COUNT;
    for (; lessons_learnt != count; lessons_learnt++) {
        struct lesson lesson = runtime.shared->lessons[lessons_learnt % LESSON_COUNT];
        const struct mapping *mapping = lasting_code_at(lesson.target);
        if (!mapping)
            continue;
        struct scope scope = scope_of(mapping);
        struct way way = way_of(&lesson, &scope);
        struct translated_block *block = lookup_block(lesson.target, &way, &(uint64_t){0});
        if (block && !scope_is_generated(&block->scope))
            lookup_link(&way, block);
    }
}
