/* The ways from one translation to another that bypass the dispatcher. All of this needs the lock.
 *
 * A direct branch is patched to lead to its target's block. An indirect one jumps through a table,
 * by the low 16 bits of its target, to a chain of entries. Each checks the target, writes the
 * packet for it, and leads to its block.
 */
#ifndef HARNESS_RUNTIME_LINKS_H
#define HARNESS_RUNTIME_LINKS_H

#include "harness/runtime/cache.h"

void links_reset(void);

/* The address, below 2 GiB, of the table for branches from traced or from untraced code. */
uint32_t links_table(bool from_traced);
bool links_tables_lie_in(uint64_t start, uint64_t size);

/* Writes an entry that runs on into whatever is written next, once links_add_indirect opens it. */
uint32_t links_write_entry(uint64_t address, bool from_traced, bool to_traced);

/* Each may drop the link again when the block's code changes. */
void links_add_direct(struct exit *exit, struct translated_block *block);
void links_add_indirect(struct translated_block *block, bool from_traced);

/* Whether a link between the two lasts as long as they do. */
static inline bool link_is_lasting(const struct translated_block *from,
                                   const struct translated_block *to)
{
    return !scope_is_generated(&from->scope) && scopes_equal(&from->scope, &to->scope);
}

/* Drops the links into a block, or into all in a range, which no thread then runs. */
void links_revoke_block(struct translated_block *block);
void links_revoke(uint64_t start, uint64_t end);

/* Notes that ptedge has a block's bytes. */
void links_note_report(struct translated_block *block);

/* ptedge is about to get other bytes for a range: those of `successor`, or of a file. Revokes the
 * blocks that disagree, and says whether there may have been any. */
bool links_forget_reports(uint64_t start, uint64_t end, const struct translated_block *successor);

#endif
