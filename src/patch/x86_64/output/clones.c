/*
 * A hooked call takes two jumps more than the program's own: from its entry's stub back to the
 * function, and from its `ret` to the return's stub. These cost more than the hooks themselves.
 *
 * A clone is a second copy of a function's beginning, with an entry hook of its own, and avoids
 * them in two ways:
 *
 * - It holds the paths that return or make a tail call with no call on the way, and that go round
 *   no loop twice. Their returns are inline, and need not check whose frame they pop.
 * - It holds the straight way to the first call, as far as the last branch on it. Each of those
 *   branches leads back into the function, so one that is taken is the jump back as well.
 *
 * If every path returns within the clone, no call of the function can last long or have a callee.
 * Such a *closed* clone needs no frame and no return hooks: its entry only counts.
 */
#include "patch/x86_64/output/writer.h"

/* A clone is chosen among this many instructions, those nearest to the entry. */
#define MAX_STEPS 128
#define ALIGNMENT 32

enum way {
    FALL,
    BRANCH,
    WAYS
};

/* An instruction that could be cloned. */
struct step {
    uint32_t at;
    struct step *next[WAYS]; /* NULL where control leaves the clone, or does not go */
    bool is_visited, is_on_path, is_in;
    bool can_end;              /* a path from here returns or makes a tail call */
    bool can_jump;             /* the straight way from here has a branch or a jump */
    uint32_t offset, distance; /* of its copy, and of that copy's distance to next[BRANCH] */
};

struct clone {
    struct writer *writer;
    const struct code *code;
    const struct function *function;
    uint32_t start, end;
    uint8_t *numbers; /* for each place in the module, its step's index plus one */
    struct step steps[MAX_STEPS];
    unsigned count;
    bool is_closed;
};

static bool leaves_function(const struct clone *clone, uint32_t at)
{
    const struct code *code = clone->code;
    if (code_kind(code, at) == KIND_JUMP_INDIRECT)
        return !clone->writer->range->has_table;
    return kind_has_target(code_kind(code, at)) &&
           ranges_function(code, code_target(code, at)) != clone->function;
}

/* A program that has an instruction's address may rewrite it, which a copy would not see. */
static bool can_be_cloned(const struct clone *clone, uint32_t at)
{
    const struct code *code = clone->code;
    if (at < clone->start || at >= clone->end || !code_has(code, at, MARK_CODE))
        return false;
    enum kind kind = code_kind(code, at);
    return !code_has(code, at, MARK_FIXED | MARK_SKIPPED_LOCK) && !code_skips_lock(code, at) &&
           (at == clone->start || !code_has(code, at, MARK_TAKEN)) &&
           !layout_has(clone->writer->layout, at,
                       STATE_KEPT | STATE_PROBE | STATE_WATCHED | STATE_STACK_JUMP) &&
           (kind <= KIND_ENDBR || kind == KIND_BRANCH || kind == KIND_JUMP || kind == KIND_RETURN ||
            kind == KIND_JUMP_INDIRECT);
}

/* NONE if the instruction has no such way, or if that leads out of the module. */
static uint32_t place_after(const struct code *code, uint32_t at, enum way way)
{
    if (way == BRANCH)
        return code_target(code, at);
    return kind_falls_through(code_kind(code, at)) ? code_next(code, at) : NONE;
}

static struct step *step_at(struct clone *clone, uint32_t at)
{
    return at != NONE && at < clone->end && clone->numbers[at]
               ? &clone->steps[clone->numbers[at] - 1]
               : NULL;
}

static void add_step(struct clone *clone, uint32_t at)
{
    if (clone->count == MAX_STEPS || step_at(clone, at) || !can_be_cloned(clone, at))
        return;
    clone->steps[clone->count++] = (struct step){.at = at};
    clone->numbers[at] = clone->count;
}

/* Gathers them breadth first, and leaves them in the order of their addresses. */
static void find_steps(struct clone *clone)
{
    while (clone->count)
        clone->numbers[clone->steps[--clone->count].at] = 0;
    add_step(clone, clone->start);
    for (unsigned i = 0; i < clone->count; i++)
        for (enum way way = 0; way < WAYS; way++)
            add_step(clone, place_after(clone->code, clone->steps[i].at, way));
    qsort(clone->steps, clone->count, sizeof *clone->steps, tables_compare);
    for (unsigned i = 0; i < clone->count; i++)
        clone->numbers[clone->steps[i].at] = i + 1;
}

/* Links the steps depth first. A way back to one on the path closes a loop, and is not linked. */
static void link_steps(struct clone *clone, struct step *step)
{
    enum kind kind = code_kind(clone->code, step->at);
    step->is_visited = step->is_on_path = true;
    step->can_jump = kind > KIND_ENDBR;
    step->can_end =
        kind == KIND_RETURN || (!kind_falls_through(kind) && leaves_function(clone, step->at));
    for (enum way way = 0; way < WAYS; way++) {
        struct step *next = step_at(clone, place_after(clone->code, step->at, way));
        if (!next || next->is_on_path)
            continue;
        if (!next->is_visited)
            link_steps(clone, next);
        step->can_end |= next->can_end;
        step->can_jump |= next->can_jump;
        step->next[way] = next->can_end || (way == FALL && next->can_jump) ? next : NULL;
    }
    step->is_on_path = false;
}

static void take_in(struct clone *clone, struct step *step)
{
    enum kind kind = code_kind(clone->code, step->at);
    step->is_in = true;
    clone->is_closed &= kind != KIND_JUMP_INDIRECT &&
                        (step->next[FALL] || !kind_falls_through(kind)) &&
                        (step->next[BRANCH] || !kind_has_target(kind));
    for (enum way way = 0; way < WAYS; way++)
        if (step->next[way] && !step->next[way]->is_in)
            take_in(clone, step->next[way]);
}

/* Whether every path through a closed clone writes all of %rax before it reads it or returns. */
static bool begins_with_rax_dead(const struct clone *clone)
{
    const struct step *pending[MAX_STEPS] = {clone->steps};
    bool is_seen[MAX_STEPS] = {true};
    for (unsigned count = 1; count;) {
        const struct step *step = pending[--count];
        enum register_use use = decode_use(clone->code, step->at, ZYDIS_REGISTER_RAX);
        if (use == USE_READS || code_kind(clone->code, step->at) == KIND_RETURN)
            return false;
        for (enum way way = 0; way < WAYS && use != USE_OVERWRITES; way++) {
            const struct step *next = step->next[way];
            if (next && !is_seen[next - clone->steps]) {
                is_seen[next - clone->steps] = true;
                pending[count++] = next;
            }
        }
    }
    return true;
}

static unsigned entry_template(const struct clone *clone)
{
    const struct function *function = clone->function;
    unsigned tail = function->is_tail_called ? FORM_TAIL : 0;
    unsigned saving = function->clobbers_scratch ? 0 : FORM_SAVING;
    if (!clone->is_closed)
        return TEMPLATE_ENTER + FORM_CLONE + tail + saving;
    return TEMPLATE_COUNT_CALL + tail +
           (saving && begins_with_rax_dead(clone) ? FORM_IN_RAX : saving);
}

static void write_step(const struct clone *clone, struct step *step)
{
    struct writer *writer = clone->writer;
    enum kind kind = code_kind(clone->code, step->at);
    step->offset = assembler_offset(writer->draft);
    if (step->next[BRANCH])
        step->distance = writer_copy_branch(writer, step->at);
    else if (kind == KIND_RETURN && !clone->is_closed)
        assembler_template(writer->draft, TEMPLATE_LEAVE_CLONE, step->at, 0, 0);
    else if (kind != KIND_NOP)
        writer_copy(writer, step->at);
    if (kind_falls_through(kind) && !step->next[FALL])
        writer_jump_to(writer, code_next(clone->code, step->at));
}

/* Writes the clone for one of the function's names. */
static struct placed_template write_clone(struct clone *clone, unsigned id, uint32_t index,
                                          uint32_t ordinary_entry)
{
    struct draft *draft = clone->writer->draft;
    assembler_align(draft, ALIGNMENT, template_find(&templates[id], LABEL_ENTRY, 0));
    struct placed_template placed = assembler_template(draft, id, clone->start, index, 0);
    assembler_aim(draft, placed.ordinary, ordinary_entry);
    struct step *end = clone->steps + clone->count;
    for (struct step *step = clone->steps; step < end; step++)
        if (step->is_in)
            write_step(clone, step);
    for (struct step *step = clone->steps; step < end; step++)
        if (step->is_in && step->next[BRANCH])
            assembler_aim(draft, step->distance, step->next[BRANCH]->offset);
    return placed;
}

/* Returns the function's new entry. */
static uint32_t write_clones(struct clone *clone, const struct label *label)
{
    struct draft *draft = clone->writer->draft;
    uint32_t index = clone->writer->range->function, alias = clone->function->alias;
    clone->is_closed = !alias;
    take_in(clone, clone->steps);
    unsigned id = entry_template(clone);
    if (!alias)
        return write_clone(clone, id, index, label->outer).entry;

    struct placed_template taken = assembler_template(draft, TEMPLATE_TAKE_ALIAS, label->at, 0, 0);
    assembler_aim(draft, taken.target, write_clone(clone, id, alias, label->alias).entry);
    struct placed_template placed = write_clone(clone, id + FORM_ALIAS, index, label->outer);
    assembler_aim(draft, placed.target, taken.entry);
    return placed.entry;
}

/* The last instruction of a range may fall into another function, which would be a call. */
static uint32_t end_of(const struct code *code, const struct code_range *range)
{
    bool falls = range->end < code->size && code_has(code, range->end, MARK_FALLEN_INTO);
    return falls ? code_previous(code, range->end) : range->end;
}

/* Finds the steps of the function that has an entry hook here. Returns whether a clone would gain.
 */
static bool examine(struct clone *clone, const struct code_range *range, uint32_t at)
{
    clone->writer->range = range;
    clone->function = code_function(clone->code, range->function);
    clone->start = at;
    clone->end = end_of(clone->code, range);
    find_steps(clone);
    if (clone->count)
        link_steps(clone, clone->steps);
    return clone->count && clone->steps->can_jump;
}

void clones_choose(struct writer *writer)
{
    const struct code *code = writer->code;
    if (code->options->events_only || code->options->instructions)
        return;
    g_autofree uint8_t *numbers = g_new0(uint8_t, code->size);
    struct clone clone = {writer, code, .numbers = numbers};
    for (uint32_t i = 0; i < code->functions->len; i++) {
        struct function *function = code_function(code, i);
        const struct code_range *range = code_range(code, function->range);
        uint32_t at = range->start;
        if (!layout_has(writer->layout, at, STATE_ENTER))
            at = code_next(code, at); /* past an endbr64 */
        function->has_clone = layout_has(writer->layout, at, STATE_ENTER) && at < range->end &&
                              !function->careful_entry && !function->careful_exit &&
                              !layout_follows_watched(writer->layout, at) &&
                              examine(&clone, range, at);
    }
}

void clones_write(struct writer *writer)
{
    const struct code *code = writer->code;
    g_autofree uint8_t *numbers = g_new0(uint8_t, code->size);
    struct clone clone = {writer, code, .numbers = numbers};
    for (size_t i = 0; i < writer->labels->len; i++) {
        struct label *label = &g_array_index(writer->labels, struct label, i);
        if (layout_has(writer->layout, label->at, STATE_ENTER) &&
            ranges_function(code, label->at)->has_clone &&
            examine(&clone, ranges_find(code, label->at), label->at))
            label->outer = write_clones(&clone, label);
    }
}
