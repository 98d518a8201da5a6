/* Sorts each run's edges into the modules that they are in. */
#include "report/versions.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

struct collector {
    struct report *report;
    ptedge_image *image;
    ARRAY(struct ptedge_edge) edges;
    const struct ptedge_module *last_met;
    struct module *last, left_out;
    bool out_of_memory;
};

bool report_add_input(struct report *report, const char *path)
{
    char *copy = ARRAY_RESERVE(report->inputs, 1) ? strdup(path) : NULL;
    if (copy)
        report->inputs.items[report->inputs.count++] = (struct report_input){.path = copy};
    return copy != NULL;
}

static struct module *find_module(const struct report *report, uint64_t identity, bool is_raw)
{
    struct index_search search = index_search(&report->module_index, index_hash(identity, 0));
    for (uint32_t number; (number = index_next(&search));) {
        struct module *module = report->modules.items[number - 1];
        if (module->identity == identity && !module->known_as == is_raw)
            return module;
    }
    return NULL;
}

struct module *report_new_module(struct report *report, uint64_t identity)
{
    struct module *module = ARRAY_RESERVE(report->modules, 1) ? calloc(1, sizeof *module) : NULL;
    if (!module)
        return NULL;
    report->modules.items[report->modules.count++] = module;
    module->identity = identity;
    module->number = report->modules.count;
    return index_add(&report->module_index, index_hash(identity, 0), module->number) ? module
                                                                                     : NULL;
}

static bool is_wanted(const struct report *report, const char *path)
{
    return !report->wants || report->wants(report->wants_context, path);
}

/* perf's build-id cache keeps a file as CACHE/PATH/BUILD_ID/elf. */
static char *known_path(const struct module *module)
{
    char real[PATH_MAX];
    char *folder = module->build_id && realpath(module->path, real) ? dirname(real) : NULL;
    const char *leaf = strrchr(module->path, '/');
    bool cached = folder && leaf && strcmp(basename(folder), module->build_id) == 0 &&
                  (strcmp(leaf, "/elf") == 0 || strcmp(leaf, "/vdso") == 0);
    return strdup(cached ? dirname(folder) : module->path);
}

struct module *report_module(struct report *report, const struct ptedge_module *file)
{
    struct module *module = find_module(report, file->identity, false);
    if (module)
        return module;
    if (!(module = report_new_module(report, file->identity)))
        return NULL;
    if (file->has_no_file)
        return (module->known_as = strdup(file->path)) ? module : NULL;
    if (!(module->path = strdup(file->path)) ||
        (file->build_id_size && !(module->build_id = malloc(2 * file->build_id_size + 1))))
        return NULL;
    for (size_t i = 0; i < file->build_id_size; i++)
        sprintf(module->build_id + 2 * i, "%02x", file->build_id[i]);
    if (!(module->known_as = known_path(module)))
        return NULL;
    struct error error;
    if (!is_wanted(report, module->known_as) ||
        ((module->binary = binary_open_module(file, &error)) &&
         binary_read_symbols(module->binary, &error)))
        return module;
    if (error.code == ERROR_NO_MEMORY)
        return NULL;
    report->warn("%s, so the report leaves it out", error.text);
    return module;
}

bool report_add_module(struct report *report, const struct ptedge_module *module,
                       struct error *error)
{
    return report_module(report, module) || error_no_memory(error);
}

/* This and the next are NULL if out of memory. */
static struct module *raw_module(struct collector *collector, uint64_t address)
{
    struct report *report = collector->report;
    struct module *module = find_module(report, address >> 32, true);
    bool is_new = !module;
    if (is_new && (!(module = report_new_module(report, address >> 32)) ||
                   (is_wanted(report, "") && !(module->binary = binary_new_raw(PTEDGE_MODE_64)))))
        return NULL;
    if (!module->binary || binary_code_at(module->binary, address))
        return module;
    return module_load_raw(module, collector->image) &&
                   (!is_new ||
                    module_guess_mode(module, collector->edges.items, collector->edges.count))
               ? module
               : NULL;
}

static struct module *module_at(struct collector *collector, const struct ptedge_location *location)
{
    if (!location->module)
        return raw_module(collector, location->address);
    if (location->module == collector->last_met)
        return collector->last;
    struct module *module = report_module(collector->report, location->module);
    if (module && !(module = version_of(module, version_number(location->module))))
        module = &collector->left_out;
    collector->last_met = location->module;
    return collector->last = module;
}

static bool count_edge(struct collector *collector, const struct ptedge_edge *edge)
{
    const struct ptedge_location *from = &edge->from, *to = &edge->to;
    bool is_edge = edge->kind != PTEDGE_EDGE_START && edge->kind != PTEDGE_EDGE_STOP;
    struct module *module = module_at(collector, to);
    struct module *origin = module && is_edge ? module_at(collector, from) : module;
    if (!origin)
        return false;
    bool leaves = origin != module && edge->kind != PTEDGE_EDGE_RETURN;
    /* Whichever version it leads to, a branch has gone that way. */
    bool stays = origin == module ||
                 (from->module && to->module && from->module->identity == to->module->identity);
    struct branch_count branch = {from->offset, to->offset, edge->count, 0};
    if (origin->binary && stays &&
        (edge->kind == PTEDGE_EDGE_CONDITIONAL || edge->kind == PTEDGE_EDGE_INDIRECT))
        counts_branch(&origin->counts, branch);
    if (!module->binary)
        return true;
    branch.module = module->number;
    if (origin->binary && leaves)
        counts_branch(&origin->counts, branch);
    enum arrival arrival = is_edge ? (leaves ? ARRIVAL_FOREIGN : ARRIVAL_BRANCH)
                           : edge->kind == PTEDGE_EDGE_START ? ARRIVAL_START
                                                             : ARRIVAL_STOP;
    counts_arrive(&module->counts, module->binary, to->offset, arrival, edge->count);
    return true;
}

static void keep_edge(void *context, const struct ptedge_edge *edge)
{
    struct collector *collector = context;
    collector->out_of_memory |= !ARRAY_PUSH(collector->edges, *edge);
}

bool report_add_run(struct report *report, uint32_t input, ptedge_coverage *decoder,
                    ptedge_image *image, struct error *error)
{
    struct collector collector = {.report = report, .image = image};
    bool fine = ptedge_coverage_edges(decoder, keep_edge, &collector) == PTEDGE_OK &&
                !collector.out_of_memory;
    for (uint32_t i = 0; fine && i < collector.edges.count; i++)
        fine = count_edge(&collector, &collector.edges.items[i]);
    ARRAY_FREE(collector.edges);

    bool *incomplete = &report->inputs.items[input].incomplete;
    *incomplete |= trace_has_holes(decoder);
    for (uint32_t i = 0; i < report->modules.count; i++) {
        struct module *module = report->modules.items[i];
        if (report->inputs.items[input].outcome == OUTCOME_HUNG)
            counts_enter_endless_loops(&module->counts, module->binary);
        counts_end_run(&module->counts, module->binary, input, !*incomplete);
        fine &= !module->counts.out_of_memory;
    }
    return fine || error_no_memory(error);
}
