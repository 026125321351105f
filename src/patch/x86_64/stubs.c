/* Writes the copies of moved instructions, in the order of their addresses, with their hooks. */
#include "patch/x86_64/stubs.h"

#include "patch/x86_64/assembler.h"
#include "patch/x86_64/leaves.h"

#define MODRM_CALL_TO_PUSH 0x20 /* turns ff /2 into ff /6 */

/* A distance that waits for its label. */
struct forward {
    uint32_t offset, target;
    bool outer;
};

struct writer {
    const struct layout *layout;
    const struct code *code;
    struct draft *draft;
    const struct region *region;
    GArray *labels;
    GArray *forwards;
    uint32_t counter_count;
    size_t next_probe;
};

/* What is written next copies `size` bytes at a place, or is calltime's own if that is 0. */
static void set_origin(struct writer *writer, uint32_t at, uint32_t size, bool verbatim)
{
    GArray *rows = writer->draft->tables[TABLE_ORIGINS];
    struct origin_row row = {assembler_offset(writer->draft), at, size};
    struct origin_row *last =
        rows->len ? &g_array_index(rows, struct origin_row, rows->len - 1) : NULL;
    if (last && !size && !last->size && last->start == at)
        return;
    if (last && verbatim && last->size && last->start + last->size == at &&
        last->offset + last->size == row.offset)
        last->size += size;
    else
        g_array_append_val(rows, row);
}

static void event(struct writer *writer, uint32_t at, enum hook_event event, uint32_t argument)
{
    set_origin(writer, at, 0, false);
    assembler_event(writer->draft, event, argument);
}

static void count(struct writer *writer, uint32_t at, bool rounds)
{
    unsigned clobbered = rounds ? FLAGS_ALL : FLAGS_OVERFLOW | FLAGS_RESULT;
    set_origin(writer, at, 0, false);
    assembler_count(writer->draft, writer->counter_count++, rounds,
                    liveness_of_flags(writer->code, at, clobbered));
}

static bool comes_from_outside(const struct code *code, uint32_t source, uint32_t target)
{
    return code_kind(code, source) == KIND_CALL || code_has(code, source, MARK_RECURSES) ||
           regions_function(code, source) != regions_function(code, target);
}

bool stubs_enters(const struct layout *layout, uint32_t source, uint32_t target)
{
    return layout_has(layout, target, STATE_ENTER) &&
           comes_from_outside(layout->code, source, target);
}

bool stubs_goes_by_door(const struct layout *layout, uint32_t source, uint32_t target)
{
    return layout_has(layout, target, STATE_DOOR) && code_has(layout->code, target, MARK_TAKEN) &&
           comes_from_outside(layout->code, source, target);
}

void stubs_depend(const struct layout *layout, struct draft *draft, uint32_t from, uint32_t on)
{
    uint32_t first = regions_find(layout->code, from)->function;
    uint32_t second = regions_find(layout->code, on)->function;
    if (first != second && first != NONE && second != NONE)
        draft_edge(draft, TABLE_NEEDS, first, second);
}

static void distance_to_module(struct writer *writer, uint64_t address)
{
    uint32_t offset = assembler_offset(writer->draft);
    assembler_int32(writer->draft, 0);
    assembler_set_module_distance(writer->draft, offset, offset + 4, address - writer->code->base);
}

/*
 * A copy works whether or not its function is patched. But its counters would then count only some
 * of the runs, so with those, other functions go through the door.
 */
static void distance_to_target(struct writer *writer, uint32_t at)
{
    const struct layout *layout = writer->layout;
    uint32_t target = code_target(writer->code, at);
    bool is_moved = target != NONE && layout_has(layout, target, STATE_MOVED);
    bool is_local = target >= writer->region->start && target < writer->region->end;
    bool has_door = is_moved && layout_has(layout, target, STATE_DOOR) &&
                    !layout_follows_watched(layout, target);
    if (!is_moved || stubs_goes_by_door(layout, at, target) ||
        (writer->code->options->instructions && has_door && !is_local &&
         regions_find(writer->code, target)->function != writer->region->function)) {
        distance_to_module(writer, code_target_address(writer->code, at));
        return;
    }
    if (!has_door && !is_local) {
        stubs_depend(layout, writer->draft, target, at);
        stubs_depend(layout, writer->draft, at, target);
    }
    struct forward forward = {assembler_offset(writer->draft), target,
                              stubs_enters(layout, at, target)};
    g_array_append_val(writer->forwards, forward);
    assembler_int32(writer->draft, 0);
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

/* The target waits in the red zone while the return address is pushed. */
static void copy_indirect_call(struct writer *writer, uint32_t at)
{
    struct draft *draft = writer->draft;
    struct instruction call;
    decode_fully(writer->code, at, &call);
    uint32_t modrm = assembler_offset(draft) + call.info.raw.modrm.offset;
    copy_bytes(writer, at);
    g_array_index(draft->tables[TABLE_STUBS], uint8_t, modrm) |= MODRM_CALL_TO_PUSH;
    ASSEMBLE(draft, 0xff, 0x34, 0x24);           /* push (%rsp) */
    ASSEMBLE(draft, 0x48, 0x8d, 0x64, 0x24, 16); /* lea 16(%rsp), %rsp */
    assembler_return_address(draft, code_next(writer->code, at));
    ASSEMBLE(draft, 0xff, 0x64, 0x24, 0xf8); /* jmp *-8(%rsp) */
}

static void copy_transfer(struct writer *writer, uint32_t at)
{
    const struct code *code = writer->code;
    struct draft *draft = writer->draft;
    uint32_t next = code_next(code, at);
    switch (code_kind(code, at)) {
    case KIND_BRANCH:
        ASSEMBLE(draft, 0x0f, 0x80 | (code->bytes[next - (code_is_short(code, at) ? 2 : 5)] & 0xf));
        break;
    case KIND_LOOP:
        assembler_bytes(draft, code->bytes + at, next - at - 1);
        ASSEMBLE(draft, SHORT_JUMP_SIZE, SHORT_JUMP, LONG_JUMP_SIZE, LONG_JUMP);
        break;
    case KIND_CALL:
        assembler_return_address(draft, next);
        /* fall through */
    default:
        ASSEMBLE(draft, LONG_JUMP);
    }
    distance_to_target(writer, at);
}

static void copy_instruction(struct writer *writer, uint32_t at)
{
    enum kind kind = code_kind(writer->code, at);
    set_origin(writer, at, writer->code->cells[at].size,
               !kind_has_target(kind) && kind != KIND_CALL_INDIRECT);
    if (kind_has_target(kind))
        copy_transfer(writer, at);
    else if (kind == KIND_CALL_INDIRECT)
        copy_indirect_call(writer, at);
    else
        copy_bytes(writer, at);
}

static void jump_back(struct writer *writer, uint32_t at)
{
    set_origin(writer, at, 0, false);
    ASSEMBLE(writer->draft, LONG_JUMP);
    distance_to_module(writer, writer->code->base + at);
}

static bool copy_falls_into(const struct layout *layout, uint32_t at)
{
    return code_has(layout->code, at, MARK_FALLEN_INTO) &&
           layout_has(layout, code_previous(layout->code, at), STATE_MOVED);
}

static void write_arrival(struct writer *writer, uint32_t at)
{
    const struct code *code = writer->code;
    struct label label = {.at = at, .outer = assembler_offset(writer->draft)};
    if (layout_has(writer->layout, at, STATE_DOOR) && layout_follows_watched(writer->layout, at))
        event(writer, at, EVENT_AFTER_SYSCALL, 0);
    if (layout_has(writer->layout, at, STATE_ENTER)) {
        uint32_t function = writer->region->function;
        set_origin(writer, at, 0, false);
        if (code->options->events_only || code_function(code, function)->careful_entry)
            assembler_event(writer->draft, EVENT_ENTER, function);
        else if (code_function(code, function)->is_leaf && !copy_falls_into(writer->layout, at))
            label.outer = leaves_enter(writer->draft, function);
        else
            assembler_enter(writer->draft, function, HOOK_ENTER);
    }
    label.inner = assembler_offset(writer->draft);
    if (layout_has(writer->layout, at, STATE_DOOR) || code_has(code, at, MARK_TARGET | MARK_CALLED))
        g_array_append_val(writer->labels, label);
}

static void write_probes(struct writer *writer, uint32_t at)
{
    const GArray *probes = writer->code->probes;
    for (; writer->next_probe < probes->len; writer->next_probe++) {
        struct event_site site = g_array_index(probes, struct event_site, writer->next_probe);
        if (site.at > at)
            break;
        if (site.at == at) {
            event(writer, at, EVENT_PROBE, site.value);
            g_array_index(writer->draft->tables[TABLE_PROBES], uint8_t, site.value) = true;
        }
    }
}

/* Returns true if the hook stands in for the instruction. */
static bool write_exit(struct writer *writer, uint32_t at)
{
    const struct code *code = writer->code;
    const struct function *function = code_function(code, writer->region->function);
    if (layout_has(writer->layout, at, STATE_STACK_JUMP)) {
        const struct event_site *site = bsearch(
            &at, code->stack_jumps->data, code->stack_jumps->len, sizeof *site, tables_compare);
        event(writer, at, EVENT_JUMP, site->value);
        return false;
    }
    if (code->options->events_only || function->careful_exit ||
        code_kind(code, at) != KIND_RETURN) {
        event(writer, at, EVENT_RETURN, at - code_region(code, function->region)->start);
        return false;
    }
    set_origin(writer, at, code->cells[at].size, false);
    (function->is_leaf ? leaves_return : assembler_return)(writer->draft);
    return true;
}

static void write_departure(struct writer *writer, uint32_t at)
{
    const struct layout *layout = writer->layout;
    enum kind kind = code_kind(writer->code, at);
    uint32_t next = code_next(writer->code, at);
    if (layout_has(layout, at, STATE_WATCHED))
        event(writer, next, EVENT_AFTER_SYSCALL, 0);
    if (layout_has(layout, at, STATE_COUNT_END) && kind != KIND_REPEAT)
        count(writer, next, false);
    if (!kind_falls_through(kind) || kind_is_call(kind))
        return;
    if (!layout_has(layout, next, STATE_MOVED))
        jump_back(writer, next);
    else if (next >= writer->region->end && !layout_has(layout, next, STATE_DOOR))
        stubs_depend(layout, writer->draft, next, at);
}

static void write_moved(struct writer *writer, uint32_t at)
{
    const struct layout *layout = writer->layout;
    write_arrival(writer, at);
    if (layout_has(layout, at, STATE_COUNT))
        count(writer, at, false);
    if (layout_has(layout, at, STATE_PROBE))
        write_probes(writer, at);
    if (layout_has(layout, at, STATE_COUNT_END) && code_kind(writer->code, at) == KIND_REPEAT)
        count(writer, at, true);
    if (layout_has(layout, at, STATE_WATCHED))
        event(writer, at, EVENT_BEFORE_SYSCALL, 0);
    if (layout_has(layout, at, STATE_EXIT | STATE_STACK_JUMP) && write_exit(writer, at))
        return;
    if (layout_has(layout, at, STATE_STAYS)) {
        jump_back(writer, at);
        return;
    }
    copy_instruction(writer, at);
    write_departure(writer, at);
}

/* The call stays in place, but goes to its callee by way of its block's counter. */
static void write_counted_call(struct writer *writer, uint32_t at)
{
    patches_redirect(writer->layout, writer->draft, at, at, assembler_offset(writer->draft));
    count(writer, at, false);
    ASSEMBLE(writer->draft, LONG_JUMP);
    distance_to_target(writer, at);
}

void stubs_write(const struct layout *layout, struct draft *draft)
{
    g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(struct label));
    g_autoptr(GArray) forwards = g_array_new(FALSE, FALSE, sizeof(struct forward));
    struct writer writer = {.layout = layout,
                            .code = layout->code,
                            .draft = draft,
                            .labels = labels,
                            .forwards = forwards};
    FOR_EACH_REGION(region, layout->code)
    {
        writer.region = region;
        for (uint32_t at = region->start; at < region->end && region_is_decoded(region); at++) {
            if (layout_has(layout, at, STATE_MOVED))
                write_moved(&writer, at);
            else if (layout_has(layout, at, STATE_COUNT))
                write_counted_call(&writer, at);
        }
    }
    for (size_t i = 0; i < forwards->len; i++) {
        struct forward forward = g_array_index(forwards, struct forward, i);
        const struct label *label = stubs_label(labels, forward.target);
        assembler_set_distance(draft, forward.offset, forward.offset + 4,
                               forward.outer ? label->outer : label->inner);
    }
    patches_write(layout, labels, draft);
}
