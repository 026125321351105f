/* What the writing of stubs, clones and patches shares: copies of instructions, and their labels.
 */
#pragma once

#include "patch/x86_64/layout/layout.h"
#include "patch/x86_64/output/assembler.h"

/* Where a moved instruction is in the stubs. */
struct label {
    uint32_t at;
    uint32_t outer; /* before the hook of an entry, or the one after a system call */
    uint32_t inner; /* after it, for branches that are no such arrival */
    uint32_t alias; /* before the hook that counts a call by the function's second name */
};

struct writer {
    const struct layout *layout;
    const struct code *code;
    struct draft *draft;
    const struct code_range *range; /* the one being written */
    GArray *labels;                 /* sorted by place */
    GArray *forwards;               /* distances that wait for their labels */
};

void writer_init(struct writer *writer, const struct layout *layout, struct draft *draft);
/* Fills in the distances to labels, once all are known. */
void writer_resolve(struct writer *writer);
void writer_clear(struct writer *writer);

/* NULL if the instruction is only fallen into. */
static inline struct label *writer_label(const struct writer *writer, uint32_t at)
{
    return bsearch(&at, writer->labels->data, writer->labels->len, sizeof(struct label),
                   tables_compare);
}

/* Whether a direct branch or call to a moved instruction counts as a call of its function. */
bool writer_enters(const struct writer *writer, uint32_t source, uint32_t target);
/* A program that has a function's address may write a detour over its entry, which calls must see.
 */
bool writer_goes_by_patch_jump(const struct writer *writer, uint32_t source, uint32_t target);
/* Records that the code at one place works only if the function at another is patched too. */
void writer_depend(const struct writer *writer, uint32_t from, uint32_t on);

/* These fill in the distance at `offset`: to a place in the module, or to where the branch or call
 * `at` must now lead. */
void writer_aim_at_place(struct writer *writer, uint32_t offset, uint32_t place);
void writer_aim_at_target(struct writer *writer, uint32_t offset, uint32_t at);

/* Copies a jump or a conditional branch in its long form. Returns the offset of its distance. */
uint32_t writer_copy_branch(struct writer *writer, uint32_t at);
void writer_copy(struct writer *writer, uint32_t at);
/* Goes on at an instruction, wherever that now runs. Nothing is done that belongs to an arrival. */
void writer_jump_to(struct writer *writer, uint32_t place);
/* A function's entry hook, with the way round to it if control `falls_in`. Returns its entry. */
uint32_t writer_enter(struct writer *writer, struct label *label, bool falls_in);
/* A `ret` with its hook. */
void writer_return(struct writer *writer, uint32_t at);
/* Patches the code at a place with a few bytes and a distance to the stubs. */
void writer_patch(struct writer *writer, struct patch_row patch);
/* Points a branch or call with a 32-bit distance at the stubs, if the owner's function is used. */
void writer_redirect(struct writer *writer, uint32_t at, uint32_t owner, uint32_t target);

/* The steps, in order. */

/* clones.c: sets has_clone. */
void clones_choose(struct writer *writer);
/* moved.c: the copies of moved instructions, with their hooks. */
void moved_write(struct writer *writer);
/* clones.c: quicker copies of the beginnings of functions. */
void clones_write(struct writer *writer);
/* detours.c: the few stubs that belong to no function. */
void detours_write(struct writer *writer);
/* patches.c: the patch jumps and islands, and unmoved branches that are pointed at copies. */
void patches_write(struct writer *writer);
