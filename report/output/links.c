#include "report/output/links.h"

/* Of several exports with one name, the loader probably chose the one that ran. */
static bool add_export(struct module_links *links, const char *name, struct module_link export)
{
    uint32_t number = string_set_add(&links->names, name);
    if (number == NO_INDEX || !ARRAY_COVER(links->exports, number + 1))
        return false;
    if (!links->exports.items[number].to || export.hits > links->exports.items[number].hits)
        links->exports.items[number] = export;
    return true;
}

bool links_start(struct module_links *links, const struct report *report)
{
    for (uint32_t i = 0; i < report->modules.count; i++) {
        const struct module *module = report->modules.items[i];
        if (!ARRAY_COVER(links->indexes, module->number + 1))
            return false;
        links->indexes.items[module->number] = i + 1;
        for (uint32_t k = 0; k < module->binary->exports.count; k++) {
            const struct symbol *it = &module->binary->exports.items[k];
            if (!add_export(links, it->name,
                            (struct module_link){0, it->address,
                                                 counts_hits(&module->counts, it->address), i}))
                return false;
        }
    }
    return true;
}

static int compare_links(const void *left, const void *right)
{
    const struct module_link *a = left, *b = right;
    if (a->from != b->from)
        return COMPARE(a->from, b->from);
    return a->module != b->module ? COMPARE(b->module, a->module) : COMPARE(b->to, a->to);
}

static bool link_by_name(struct module_links *links, uint32_t index, uint64_t from,
                         const struct pointer_slot *slot)
{
    uint32_t name = string_set_add(&links->names, slot->name);
    if (name >= links->exports.count)
        return name != NO_INDEX;
    const struct module_link *export = &links->exports.items[name];
    return export->module == index ||
           ARRAY_PUSH(links->sorted, (struct module_link){from, export->to, 0, export->module});
}

bool links_choose_module(struct module_links *links, const struct report *report, uint32_t index)
{
    const struct module *module = report->modules.items[index];
    links->sorted.count = 0;
    for (uint32_t i = 0; i < module->counts.branches.count; i++) {
        const struct branch_count *it = &module->counts.branches.items[i];
        uint32_t other = it->module < links->indexes.count ? links->indexes.items[it->module] : 0;
        if (other &&
            !ARRAY_PUSH(links->sorted, (struct module_link){it->from, it->to, it->hits, other - 1}))
            return false;
    }
    SORT(links->sorted, compare_links);
    for (uint32_t i = 0, traced = links->sorted.count; i < module->cfg.blocks.count; i++) {
        uint64_t from = block_last_address(&module->cfg.blocks.items[i]);
        const struct pointer_slot *slot = binary_branch_slot(module->binary, from);
        if (slot && slot->name && !slot->target &&
            index_at(links->sorted.items, traced, sizeof *links->sorted.items, from) == NO_INDEX &&
            !link_by_name(links, index, from, slot))
            return false;
    }
    SORT(links->sorted, compare_links);
    return true;
}

void links_free(struct module_links *links)
{
    ARRAY_FREE(links->sorted);
    ARRAY_FREE(links->indexes);
    ARRAY_FREE(links->exports);
    string_set_free(&links->names);
}

const struct module_link *links_next(const struct module_links *links,
                                     const struct basic_block *block,
                                     const struct module_link *link)
{
    if (link)
        return link != links->sorted.items && link[-1].from == link->from ? link - 1 : NULL;
    uint32_t last = INDEX_AT(links->sorted, block_last_address(block));
    return last != NO_INDEX ? &links->sorted.items[last] : NULL;
}
