/* What the writing of stubs and the writing of patches share. */
#pragma once

#include "patch/x86_64/layout.h"

/* Where a moved instruction is in the stubs. */
struct label {
    uint32_t at;
    uint32_t outer; /* before the hook of an entry, or the one after a system call */
    uint32_t inner; /* after it, for branches that are no such arrival */
};

/* `labels` is sorted, and has every moved instruction that is more than fallen into. */
static inline const struct label *stubs_label(const GArray *labels, uint32_t at)
{
    return bsearch(&at, labels->data, labels->len, sizeof(struct label), tables_compare);
}

/* Whether a direct branch or call to a moved instruction counts as a call of its function. */
bool stubs_enters(const struct layout *layout, uint32_t source, uint32_t target);
/* A program that has a function's address may write a detour over its door, which calls must see.
 */
bool stubs_goes_by_door(const struct layout *layout, uint32_t source, uint32_t target);
/* Records that the code at one place works only if the function at another is patched too. */
void stubs_depend(const struct layout *layout, struct draft *draft, uint32_t from, uint32_t on);

/* patches.c: writes the doors and islands, and points unmoved branches at copies. */
void patches_write(const struct layout *layout, const GArray *labels, struct draft *draft);
/* Points a branch or call with a 32-bit distance at the stubs, if the owner's function is used. */
void patches_redirect(const struct layout *layout, struct draft *draft, uint32_t at, uint32_t owner,
                      uint32_t target);
