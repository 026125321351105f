/*
 * A hooked call takes two jumps more than the program's own: from its entry's stub back to the
 * function, and from its `ret` to the return's stub. These cost more than the hooks themselves.
 *
 * A clone is a second copy of the paths by which a function returns or makes a tail call soon, with
 * no call and no loop on the way. It follows the entry hook and has the return hooks inline, so
 * those paths take no extra jump. All other paths leave the clone for the function itself.
 *
 * If there are no others, no call of the function can last long or have a callee. Such a *closed*
 * clone needs no frame and no return hooks: its entry only counts.
 */
#include "patch/x86_64/output/writer.h"

/* A clone lies within this many bytes of the entry. */
#define WINDOW           320
#define CLOSED_ALIGNMENT 32

struct clone {
    struct writer *writer;
    const struct function *function;
    uint32_t start, end;
    bool is_in[WINDOW];
    uint32_t offsets[WINDOW];
    bool is_closed;
};

static bool is_in(const struct clone *clone, uint32_t at)
{
    return at >= clone->start && at < clone->end && clone->is_in[at - clone->start];
}

static bool leaves_function(const struct clone *clone, uint32_t at)
{
    const struct code *code = clone->writer->code;
    if (code_kind(code, at) == KIND_JUMP_INDIRECT)
        return !clone->writer->range->has_table;
    uint32_t target = code_target(code, at);
    return kind_has_target(code_kind(code, at)) && ranges_function(code, target) != clone->function;
}

static bool can_be_cloned(const struct clone *clone, uint32_t at)
{
    const struct layout *layout = clone->writer->layout;
    const struct code *code = layout->code;
    enum kind kind = code_kind(code, at);
    return code_has(code, at, MARK_CODE) && !code_has(code, at, MARK_FIXED | MARK_SKIPPED_LOCK) &&
           (at == clone->start || !code_has(code, at, MARK_LOOP_HEAD)) &&
           !layout_has(layout, at, STATE_KEPT | STATE_PROBE | STATE_WATCHED | STATE_STACK_JUMP) &&
           (kind <= KIND_ENDBR || kind == KIND_BRANCH || kind == KIND_JUMP || kind == KIND_RETURN ||
            (kind == KIND_JUMP_INDIRECT && leaves_function(clone, at)));
}

/* The instructions that may run next. A branch backwards begins a loop, or joins a path late;
 * either way it is not followed. */
static void successors(const struct code *code, uint32_t at, uint32_t next[2])
{
    next[0] = kind_falls_through(code_kind(code, at)) ? code_next(code, at) : NONE;
    next[1] = code_target(code, at);
}

static bool leads_in(const struct clone *clone, uint32_t at, uint32_t next)
{
    return next > at && is_in(clone, next);
}

/* First takes in what leads to a way out, and then drops what cannot be reached. */
static void choose_instructions(struct clone *clone)
{
    const struct code *code = clone->writer->code;
    uint32_t next[2];
    for (uint32_t at = clone->end; at-- > clone->start;) {
        if (!can_be_cloned(clone, at))
            continue;
        successors(code, at, next);
        clone->is_in[at - clone->start] =
            code_kind(code, at) == KIND_RETURN || (next[0] == NONE && leaves_function(clone, at)) ||
            leads_in(clone, at, next[0]) || leads_in(clone, at, next[1]);
    }

    bool is_reached[WINDOW] = {true};
    clone->is_closed = true;
    for (uint32_t at = clone->start; at < clone->end; at++) {
        if (!(clone->is_in[at - clone->start] &= is_reached[at - clone->start]))
            continue;
        successors(code, at, next);
        clone->is_closed &= !leaves_function(clone, at);
        for (int i = 0; i < 2; i++) {
            if (leads_in(clone, at, next[i]))
                is_reached[next[i] - clone->start] = true;
            else
                clone->is_closed &= next[i] == NONE;
        }
    }
}

/* Whether every path through a closed clone writes all of %rax before it reads it or returns. */
static bool begins_with_rax_dead(const struct clone *clone)
{
    const struct code *code = clone->writer->code;
    bool is_dead[WINDOW] = {false};
    for (uint32_t at = clone->end, next[2]; at-- > clone->start;) {
        if (!is_in(clone, at) || code_kind(code, at) == KIND_RETURN)
            continue;
        enum register_use use = decode_use(code, at, ZYDIS_REGISTER_RAX);
        successors(code, at, next);
        is_dead[at - clone->start] =
            use == USE_OVERWRITES ||
            (use == USE_NONE && (next[0] == NONE || is_dead[next[0] - clone->start]) &&
             (next[1] == NONE || is_dead[next[1] - clone->start]));
    }
    return is_dead[0];
}

static uint32_t write_closed_entry(const struct clone *clone, uint32_t ordinary_entry)
{
    struct draft *draft = clone->writer->draft;
    unsigned id = TEMPLATE_COUNT_CALL + (begins_with_rax_dead(clone) ? 0 : FORM_SAVING) +
                  (clone->function->is_tail_called ? FORM_TAIL : 0);
    assembler_align(draft, CLOSED_ALIGNMENT, template_find(&templates[id], LABEL_ENTRY, 0));
    struct placed_template placed =
        assembler_template(draft, id, clone->start, clone->writer->range->function, 0);
    assembler_set_distance(draft, placed.target, placed.target + 4, ordinary_entry);
    return placed.entry;
}

static void write_body(struct clone *clone)
{
    struct writer *writer = clone->writer;
    const struct code *code = writer->code;
    uint32_t distances[WINDOW], next[2];
    for (uint32_t at = clone->start; at < clone->end; at++) {
        distances[at - clone->start] = NONE;
        if (!is_in(clone, at))
            continue;
        clone->offsets[at - clone->start] = assembler_offset(writer->draft);
        successors(code, at, next);
        if (leads_in(clone, at, next[1]))
            distances[at - clone->start] = writer_copy_branch(writer, at);
        else if (code_kind(code, at) == KIND_RETURN && !clone->is_closed)
            writer_return(writer, at);
        else if (code_kind(code, at) != KIND_NOP)
            writer_copy(writer, at);
        if (next[0] != NONE && !is_in(clone, next[0]))
            writer_jump_to(writer, next[0]);
    }
    for (uint32_t at = clone->start; at < clone->end; at++) {
        uint32_t offset = distances[at - clone->start];
        if (offset != NONE)
            assembler_set_distance(writer->draft, offset, offset + 4,
                                   clone->offsets[code_target(code, at) - clone->start]);
    }
}

/* The last instruction of a range may fall into another function, which would be a call. */
static uint32_t end_of_window(const struct code *code, const struct code_range *range,
                              uint32_t start)
{
    uint32_t end = MIN(range->end, start + WINDOW);
    if (end == range->end && end < code->size && code_has(code, end, MARK_FALLEN_INTO))
        return code_previous(code, end);
    return end;
}

void clones_write(struct writer *writer)
{
    const struct code *code = writer->code;
    if (code->options->events_only || code->options->instructions)
        return;
    for (size_t i = 0; i < writer->labels->len; i++) {
        struct label *label = &g_array_index(writer->labels, struct label, i);
        if (!layout_has(writer->layout, label->at, STATE_ENTER) ||
            layout_follows_watched(writer->layout, label->at))
            continue;
        writer->range = ranges_find(code, label->at);
        struct clone clone = {writer, code_function(code, writer->range->function), label->at,
                              .end = end_of_window(code, writer->range, label->at)};
        if (clone.function->careful_entry || clone.function->careful_exit)
            continue;
        choose_instructions(&clone);
        if (!is_in(&clone, clone.start))
            continue;
        clone.is_closed &= !clone.function->alias;
        label->outer = clone.is_closed ? write_closed_entry(&clone, label->outer)
                                       : writer_enter(writer, clone.start, false);
        write_body(&clone);
    }
}
