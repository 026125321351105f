/* Writes the copies of moved instructions, in the order of their addresses, with their hooks. */
#include "patch/x86_64/output/writer.h"

/* How far the tables that go in the same order have been followed. */
struct progress {
    uint32_t counter_count;
    size_t next_probe;
};

static uint32_t value_at(const GArray *sites, uint32_t at)
{
    const struct event_site *site =
        bsearch(&at, sites->data, sites->len, sizeof *site, tables_compare);
    return site->value;
}

static void count(struct writer *writer, struct progress *progress, uint32_t at, unsigned id)
{
    unsigned clobbered =
        id == TEMPLATE_COUNT_BLOCK + FORM_ROUNDS ? FLAGS_ALL : FLAGS_OVERFLOW | FLAGS_RESULT;
    id += liveness_of_flags(writer->code, at, clobbered) ? FORM_SAVING : 0;
    assembler_template(writer->draft, id, at, progress->counter_count++ * sizeof(uint64_t), 0);
}

static void after_syscall(struct writer *writer, uint32_t syscall)
{
    assembler_template(writer->draft, TEMPLATE_AFTER_SYSCALL, code_next(writer->code, syscall),
                       value_at(writer->code->watched_calls, syscall), EVENT_AFTER_SYSCALL);
}

static bool copy_falls_into(const struct layout *layout, uint32_t at)
{
    return code_has(layout->code, at, MARK_FALLEN_INTO) &&
           layout_has(layout, code_previous(layout->code, at), STATE_MOVED);
}

static void write_arrival(struct writer *writer, uint32_t at)
{
    const struct layout *layout = writer->layout;
    const struct code *code = writer->code;
    struct label label = {.at = at, .outer = assembler_offset(writer->draft)};
    bool follows_syscall =
        layout_has(layout, at, STATE_PATCH_JUMP) && layout_follows_watched(layout, at);
    if (follows_syscall)
        after_syscall(writer, code_previous(code, at));
    if (layout_has(layout, at, STATE_ENTER)) {
        uint32_t entry = writer_enter(writer, &label, copy_falls_into(layout, at));
        label.outer = follows_syscall ? label.outer : entry;
    }
    label.inner = assembler_offset(writer->draft);
    /* A clone may lead to any instruction. With counters there are no clones, and nearly all moves.
     */
    if (!code->options->instructions || layout_has(layout, at, STATE_PATCH_JUMP) ||
        code_has(code, at, MARK_TARGET | MARK_CALLED))
        g_array_append_val(writer->labels, label);
}

static void write_probes(struct writer *writer, struct progress *progress, uint32_t at)
{
    const GArray *probes = writer->code->probes;
    for (; progress->next_probe < probes->len; progress->next_probe++) {
        struct event_site site = g_array_index(probes, struct event_site, progress->next_probe);
        if (site.at > at)
            break;
        if (site.at == at) {
            assembler_template(writer->draft, TEMPLATE_PROBE, at, site.value, EVENT_PROBE);
            g_array_index(writer->draft->tables[TABLE_PROBES], uint8_t, site.value) = true;
        }
    }
}

static void jump_back(struct writer *writer, uint32_t at)
{
    assembler_origin(writer->draft, at, 0, false);
    writer_aim_at_place(writer, assembler_jump(writer->draft), at);
}

static void write_departure(struct writer *writer, struct progress *progress, uint32_t at)
{
    const struct layout *layout = writer->layout;
    enum kind kind = code_kind(writer->code, at);
    uint32_t next = code_next(writer->code, at);
    if (layout_has(layout, at, STATE_WATCHED))
        after_syscall(writer, at);
    if (layout_has(layout, at, STATE_COUNT_END) && kind != KIND_REPEAT)
        count(writer, progress, next, TEMPLATE_COUNT_BLOCK);
    if (!kind_falls_through(kind) || kind_is_call(kind))
        return;
    if (!layout_has(layout, next, STATE_MOVED))
        jump_back(writer, next);
    else if (next >= writer->range->end && !layout_has(layout, next, STATE_PATCH_JUMP))
        writer_depend(writer, next, at);
}

static void write_moved(struct writer *writer, struct progress *progress, uint32_t at)
{
    const struct layout *layout = writer->layout;
    write_arrival(writer, at);
    if (layout_has(layout, at, STATE_COUNT))
        count(writer, progress, at, TEMPLATE_COUNT_BLOCK);
    if (layout_has(layout, at, STATE_PROBE))
        write_probes(writer, progress, at);
    if (layout_has(layout, at, STATE_COUNT_END) && code_kind(writer->code, at) == KIND_REPEAT)
        count(writer, progress, at, TEMPLATE_COUNT_BLOCK + FORM_ROUNDS);
    if (layout_has(layout, at, STATE_WATCHED))
        assembler_template(writer->draft, TEMPLATE_BEFORE_SYSCALL, at, 0, EVENT_BEFORE_SYSCALL);
    if (layout_has(layout, at, STATE_STACK_JUMP)) {
        assembler_template(writer->draft, TEMPLATE_EVENT, at,
                           value_at(writer->code->stack_jumps, at), EVENT_JUMP);
    } else if (layout_has(layout, at, STATE_EXIT)) {
        writer_return(writer, at);
        return;
    }
    if (layout_has(layout, at, STATE_STAYS)) {
        jump_back(writer, at);
        return;
    }
    writer_copy(writer, at);
    write_departure(writer, progress, at);
}

/* The call stays in place, but goes to its callee by way of its block's counter. */
static void write_counted_call(struct writer *writer, struct progress *progress, uint32_t at)
{
    writer_redirect(writer, at, at, assembler_offset(writer->draft));
    count(writer, progress, at, TEMPLATE_COUNT_CALLED);
    writer_aim_at_target(writer, assembler_jump(writer->draft), at);
}

void moved_write(struct writer *writer)
{
    struct progress progress = {0};
    FOR_EACH_RANGE(range, writer->code)
    {
        writer->range = range;
        for (uint32_t at = range->start; at < range->end && range_is_decoded(range); at++) {
            if (layout_has(writer->layout, at, STATE_MOVED))
                write_moved(writer, &progress, at);
            else if (layout_has(writer->layout, at, STATE_COUNT))
                write_counted_call(writer, &progress, at);
        }
    }
    draft_summary(writer->draft)->ordered_origins = writer->draft->tables[TABLE_ORIGINS]->len;
}
