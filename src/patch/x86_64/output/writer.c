#include "patch/x86_64/output/writer.h"

#define MODRM_CALL_TO_PUSH 0x20 /* turns ff /2 into ff /6 */
#define LONG_BRANCH        0x0f, 0x80
#define CONDITION_BITS     0x0f

/* The usual way through an entry hook then lies in one cache line, or begins one. */
#define ENTRY_ALIGNMENT 32

struct forward {
    uint32_t offset, target;
    bool outer;
};

void writer_init(struct writer *writer, const struct layout *layout, struct draft *draft)
{
    *writer = (struct writer){.layout = layout,
                              .code = layout->code,
                              .draft = draft,
                              .labels = g_array_new(FALSE, FALSE, sizeof(struct label)),
                              .forwards = g_array_new(FALSE, FALSE, sizeof(struct forward))};
}

void writer_resolve(struct writer *writer)
{
    for (size_t i = 0; i < writer->forwards->len; i++) {
        struct forward forward = g_array_index(writer->forwards, struct forward, i);
        const struct label *label = writer_label(writer, forward.target);
        assembler_aim(writer->draft, forward.offset, forward.outer ? label->outer : label->inner);
    }
}

void writer_clear(struct writer *writer)
{
    g_array_unref(writer->labels);
    g_array_unref(writer->forwards);
}

static bool comes_from_outside(const struct code *code, uint32_t source, uint32_t target)
{
    return code_kind(code, source) == KIND_CALL || code_has(code, source, MARK_RECURSES) ||
           ranges_function(code, source) != ranges_function(code, target);
}

bool writer_enters(const struct writer *writer, uint32_t source, uint32_t target)
{
    return layout_has(writer->layout, target, STATE_ENTER) &&
           comes_from_outside(writer->code, source, target);
}

bool writer_goes_by_patch_jump(const struct writer *writer, uint32_t source, uint32_t target)
{
    return layout_has(writer->layout, target, STATE_PATCH_JUMP) &&
           code_has(writer->code, target, MARK_TAKEN) &&
           comes_from_outside(writer->code, source, target);
}

void writer_depend(const struct writer *writer, uint32_t from, uint32_t on)
{
    uint32_t first = ranges_find(writer->code, from)->function;
    uint32_t second = ranges_find(writer->code, on)->function;
    if (first != second && first != NONE && second != NONE)
        draft_edge(writer->draft, TABLE_NEEDS, first, second);
}

static void aim_at_label(struct writer *writer, uint32_t offset, uint32_t target, bool outer)
{
    struct forward forward = {offset, target, outer};
    g_array_append_val(writer->forwards, forward);
}

void writer_aim_at_place(struct writer *writer, uint32_t offset, uint32_t place)
{
    assembler_set_module_distance(writer->draft, offset, offset + 4, place);
}

/*
 * A copy works whether or not its function is patched. But its counters would then count only some
 * of the runs, so with those, other functions go through the patch jump.
 */
void writer_aim_at_target(struct writer *writer, uint32_t offset, uint32_t at)
{
    const struct layout *layout = writer->layout;
    const struct code *code = writer->code;
    uint32_t target = code_target(code, at);
    bool is_moved = target != NONE && layout_has(layout, target, STATE_MOVED);
    bool is_local = target >= writer->range->start && target < writer->range->end;
    bool has_patch_jump = is_moved && layout_has(layout, target, STATE_PATCH_JUMP) &&
                          !layout_follows_watched(layout, target);
    if (!is_moved || writer_goes_by_patch_jump(writer, at, target) ||
        (code->options->instructions && has_patch_jump && !is_local &&
         ranges_find(code, target)->function != writer->range->function)) {
        writer_aim_at_place(writer, offset, code_target_address(code, at) - code->base);
        return;
    }
    if (!has_patch_jump && !is_local) {
        writer_depend(writer, target, at);
        writer_depend(writer, at, target);
    }
    aim_at_label(writer, offset, target, writer_enters(writer, at, target));
}

void writer_jump_to(struct writer *writer, uint32_t place)
{
    assembler_origin(writer->draft, place, 0, false);
    uint32_t offset = assembler_jump(writer->draft);
    if (layout_has(writer->layout, place, STATE_MOVED))
        aim_at_label(writer, offset, place, false);
    else
        writer_aim_at_place(writer, offset, place);
}

static void copy_bytes(struct writer *writer, uint32_t at)
{
    const struct code *code = writer->code;
    uint32_t offset = assembler_offset(writer->draft), size = code->cells[at].size;
    assembler_bytes(writer->draft, code->bytes + at, size);
    if (code->cells[at].operand >= OPERAND_ADDRESS)
        assembler_set_module_distance(writer->draft, offset + code_distance_field(code, at) - at,
                                      offset + size, decode_reference(code, at) - code->base);
}

uint32_t writer_copy_branch(struct writer *writer, uint32_t at)
{
    const struct code *code = writer->code;
    struct draft *draft = writer->draft;
    uint32_t next = code_next(code, at);
    assembler_origin(draft, at, next - at, false);
    if (code_kind(code, at) == KIND_BRANCH) {
        uint8_t opcode = code->bytes[next - (code_is_short(code, at) ? 2 : 5)];
        uint8_t branch[6] = {LONG_BRANCH | (opcode & CONDITION_BITS)};
        assembler_bytes(draft, branch, sizeof branch);
        return assembler_offset(draft) - 4;
    }
    /* This kind has no long form, so it branches over a short jump to a long one. */
    if (code_kind(code, at) == KIND_LOOP) {
        assembler_bytes(draft, code->bytes + at, next - at - 1);
        assembler_bytes(draft, (uint8_t[]){SHORT_JUMP_SIZE, SHORT_JUMP, LONG_JUMP_SIZE}, 3);
    }
    return assembler_jump(draft);
}

static void copy_call(struct writer *writer, uint32_t at)
{
    struct draft *draft = writer->draft;
    uint32_t next = code_next(writer->code, at);
    if (code_kind(writer->code, at) == KIND_CALL) {
        assembler_template(draft, TEMPLATE_PUSH_RETURN, at, next, 0);
        writer_aim_at_target(writer, assembler_jump(draft), at);
        return;
    }
    struct instruction call;
    decode_fully(writer->code, at, &call);
    uint32_t modrm = assembler_offset(draft) + call.info.raw.modrm.offset;
    copy_bytes(writer, at);
    g_array_index(draft->tables[TABLE_STUBS], uint8_t, modrm) |= MODRM_CALL_TO_PUSH;
    assembler_template(draft, TEMPLATE_CALL_PUSHED, at, next, 0);
}

void writer_copy(struct writer *writer, uint32_t at)
{
    enum kind kind = code_kind(writer->code, at);
    if (kind_has_target(kind) && kind != KIND_CALL) {
        writer_aim_at_target(writer, writer_copy_branch(writer, at), at);
        return;
    }
    if (kind == KIND_JUMP_INDIRECT && aliases_is_site(writer->code, at)) {
        assembler_origin(writer->draft, at, writer->code->cells[at].size, false);
        writer_aim_at_place(writer,
                            assembler_template(writer->draft, TEMPLATE_MARK_ALIAS, at, 0, 0).target,
                            decode_reference(writer->code, at) - writer->code->base);
        return;
    }
    assembler_origin(writer->draft, at, writer->code->cells[at].size, !kind_is_call(kind));
    (kind_is_call(kind) ? copy_call : copy_bytes)(writer, at);
}

static uint32_t count_entry(struct writer *writer, uint32_t at, uint32_t index, bool tests_alias,
                            uint32_t *to_alias)
{
    struct draft *draft = writer->draft;
    const struct function *function = code_function(writer->code, writer->range->function);
    if (writer->code->options->events_only || function->careful_entry) {
        uint32_t entry = assembler_offset(draft);
        if (tests_alias)
            *to_alias = assembler_template(draft, TEMPLATE_TEST_ALIAS, at, 0, 0).target;
        assembler_template(draft, TEMPLATE_ENTER_EVENT, at, index, EVENT_ENTER);
        return entry;
    }
    unsigned id = TEMPLATE_ENTER + (function->clobbers_scratch ? 0 : FORM_SAVING) +
                  (function->is_tail_called ? FORM_TAIL : 0) + (tests_alias ? FORM_ALIAS : 0);
    assembler_align(draft, ENTRY_ALIGNMENT, template_find(&templates[id], LABEL_ENTRY, 0));
    struct placed_template placed = assembler_template(draft, id, at, index, 0);
    *to_alias = placed.target;
    return placed.entry;
}

static uint32_t jump_from(struct writer *writer, uint32_t at)
{
    assembler_origin(writer->draft, at, 0, false);
    return assembler_jump(writer->draft);
}

/* Only the calls that a clone's hook could not count come here, so they go straight to the agent.
 */
static uint32_t enter_after_clone(struct writer *writer, struct label *label, uint32_t index,
                                  uint32_t alias)
{
    struct draft *draft = writer->draft;
    uint32_t past = NONE;
    if (alias) {
        label->alias = assembler_template(draft, TEMPLATE_ENTER_AGENT, label->at, alias, 0).entry;
        past = jump_from(writer, label->at);
    }
    uint32_t entry = assembler_template(draft, TEMPLATE_ENTER_AGENT, label->at, index, 0).entry;
    assembler_aim(draft, past, assembler_offset(draft));
    return entry;
}

/* A call by the function's second name is counted by a hook of its own, which comes first. */
uint32_t writer_enter(struct writer *writer, struct label *label, bool falls_in)
{
    struct draft *draft = writer->draft;
    uint32_t index = writer->range->function, alias = code_function(writer->code, index)->alias;
    if (code_function(writer->code, index)->has_clone && !falls_in)
        return enter_after_clone(writer, label, index, alias);
    uint32_t at = label->at, over = falls_in ? jump_from(writer, at) : NONE;
    uint32_t alias_start = assembler_offset(draft), past = NONE, to_alias = NONE;
    if (alias) {
        uint32_t to_entry = assembler_template(draft, TEMPLATE_TAKE_ALIAS, at, 0, 0).target;
        label->alias = count_entry(writer, at, alias, false, &to_alias);
        assembler_aim(draft, to_entry, label->alias);
        past = jump_from(writer, at);
    }
    uint32_t entry = count_entry(writer, at, index, alias, &to_alias);
    assembler_aim(draft, over, entry);
    assembler_aim(draft, to_alias, alias_start);
    assembler_aim(draft, past, assembler_offset(draft));
    return entry;
}

void writer_return(struct writer *writer, uint32_t at)
{
    const struct code *code = writer->code;
    const struct function *function = code_function(code, writer->range->function);
    if (code->options->events_only || function->careful_exit ||
        code_kind(code, at) != KIND_RETURN) {
        assembler_template(writer->draft, TEMPLATE_EVENT, at,
                           at - code_range(code, function->range)->start, EVENT_RETURN);
        writer_copy(writer, at);
        return;
    }
    assembler_origin(writer->draft, at, code->cells[at].size, false);
    assembler_template(writer->draft,
                       TEMPLATE_RETURN + (function->clobbers_scratch ? 0 : FORM_SAVING), at, 0, 0);
}

void writer_patch(struct writer *writer, struct patch_row patch)
{
    g_array_append_val(writer->draft->tables[TABLE_PATCHES], patch);
}

void writer_redirect(struct writer *writer, uint32_t at, uint32_t owner, uint32_t target)
{
    writer_patch(writer, (struct patch_row){.start = code_next(writer->code, at) - 4,
                                            .function = ranges_find(writer->code, owner)->function,
                                            .target = target});
}
