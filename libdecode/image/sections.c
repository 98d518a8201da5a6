/* A treap. The functions that build trees take over the references that they are given, and on lack
 * of memory set `*failed` and leave nodes out. */
#include "libdecode/image/sections.h"

#include "base/index.h"

#include <stdlib.h>

/* NOLINTBEGIN(misc-no-recursion): as deep as the tree, which is logarithmic */

struct section_tree *sections_share(struct section_tree *tree)
{
    if (tree)
        tree->references++;
    return tree;
}

void sections_release(struct section_tree *tree)
{
    if (!tree || --tree->references)
        return;
    sections_release(tree->sides[0]);
    sections_release(tree->sides[1]);
    image_blob_release(tree->section.blob);
    free(tree);
}

static struct section_tree *new_leaf(const struct image_section *section, bool *failed)
{
    struct section_tree *leaf = malloc(sizeof *leaf);

    *failed |= !leaf;
    if (leaf) {
        *leaf = (struct section_tree){.section = *section,
                                      .priority = index_hash(section->first, section->serial),
                                      .references = 1};
        section->blob->references++;
    }
    return leaf;
}

/* The same tree, with a root that nobody else has and that may therefore be changed. */
static struct section_tree *own_root(struct section_tree *tree, bool *failed)
{
    if (!tree || tree->references == 1)
        return tree;
    struct section_tree *root = new_leaf(&tree->section, failed);
    for (size_t side = 0; root && side < 2; side++)
        root->sides[side] = sections_share(tree->sides[side]);
    tree->references--;
    return root;
}

/* The sections that end before `address` go to `*low`, and the others to `*high`. */
static void split(struct section_tree *tree, uint64_t address, struct section_tree **low,
                  struct section_tree **high, bool *failed)
{
    tree = own_root(tree, failed);
    if (!tree) {
        *low = *high = NULL;
    } else if (tree->section.last < address) {
        *low = tree;
        split(tree->sides[1], address, &tree->sides[1], high, failed);
    } else {
        *high = tree;
        split(tree->sides[0], address, low, &tree->sides[0], failed);
    }
}

static struct section_tree *join(struct section_tree *low, struct section_tree *high, bool *failed)
{
    if (!low || !high)
        return low ? low : high;
    bool low_is_root = low->priority > high->priority;
    struct section_tree *root = own_root(low_is_root ? low : high, failed);
    if (!root)
        return low_is_root ? high : low;
    root->sides[low_is_root] =
        low_is_root ? join(root->sides[1], high, failed) : join(low, root->sides[0], failed);
    return root;
}

/* NOLINTEND(misc-no-recursion) */

static struct section_tree *append(struct section_tree *tree, struct image_section section,
                                   uint64_t first, uint64_t last, bool *failed)
{
    section.first = first;
    section.last = last;
    return join(tree, new_leaf(&section, failed), failed);
}

bool sections_replace(struct section_tree **tree, uint64_t first, uint64_t last,
                      const struct image_section *section)
{
    const struct image_section *head = sections_from(*tree, first);
    const struct image_section *tail = sections_from(*tree, last);
    bool cuts_tail = tail && tail->first <= last, failed = false;
    uint64_t last_covered = cuts_tail ? tail->last : last;
    struct section_tree *low, *covered, *high = NULL;

    split(sections_share(*tree), first, &low, &covered, &failed);
    if (last_covered != UINT64_MAX)
        split(covered, last_covered + 1, &covered, &high, &failed);
    sections_release(covered);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the old tree still holds head and tail */
    if (head && head->first < first)
        low = append(low, *head, head->first, first - 1, &failed);
    if (section)
        low = append(low, *section, first, last, &failed);
    if (last_covered > last)
        low = append(low, *tail, last + 1, last_covered, &failed);
    low = join(low, high, &failed);
    sections_release(failed ? low : *tree);
    if (!failed)
        *tree = low;
    return !failed;
}
