#include "runtimes/java/classfile/rewriter.h"

#include <stdlib.h>

#include "runtimes/java/classfile/instruction.h"
#include "runtimes/java/classfile/stack_map.h"

#define FIRST_VERSION_WITH_STACK_MAPS 50
/* HotSpot's HugeMethodLimit: longer methods stay in the interpreter. */
#define LONGEST_COMPILED_METHOD 8000

static const char MALFORMED[] = "its bytecode is malformed";

struct draft {
    const struct class_file *file;
    const struct method_code *code;
    const struct probe_constants *constants;
    struct layout layout;
    struct writer *out;
    bool branch_overflows;
};

static void move_instruction(struct draft *draft, const struct instruction *instruction)
{
    size_t start = draft->out->size;
    write_span(draft->out, instruction->bytes);
    for (uint32_t branch = 0; branch < instruction->branch_count; branch++) {
        uint32_t target = instruction_branch_target(instruction, branch);
        int32_t displacement = layout_label(&draft->layout, target) -
                               layout_instruction(&draft->layout, instruction->offset);
        if (instruction->branch_width == 2 && displacement != (int16_t)displacement)
            draft->branch_overflows = true;
        write_over(draft->out, start + instruction_branch_position(instruction, branch),
                   instruction->branch_width, displacement);
    }
}

static void write_probe(struct draft *draft, enum probe probe, uint32_t id)
{
    probe_call_write(draft->out, draft->constants, probe, id);
}

static void write_with_probes(struct draft *draft, const struct instruction *instruction)
{
    const struct placement *placement = &draft->layout.placements[instruction->offset];
    uint32_t id = draft->layout.plan.id;
    if (placement->catches)
        write_probe(draft, PROBE_CAUGHT, id);
    if (placement->leaves)
        write_probe(draft, PROBE_LEAVE, id);
    if (probe_call_is_conditional(placement->callee_probe))
        probe_call_write_conditional(draft->out, draft->constants, placement->callee_probe,
                                     placement->callee, draft->file->super_index);
    else if (placement->callee.id)
        write_probe(draft, placement->callee_probe, placement->callee.id);
    move_instruction(draft, instruction);
    if (placement_leaves_callee(placement))
        write_probe(draft, PROBE_LEAVE, placement->callee.id);
}

static void write_instructions(struct draft *draft)
{
    const struct probe_plan *plan = &draft->layout.plan;
    write_u4(draft->out, draft->layout.new_size);
    if (plan->delegates)
        probe_call_write_delegation(draft->out, draft->constants);
    if (plan->id)
        write_probe(draft, plan->is_leaf ? PROBE_COUNT : PROBE_ENTER, plan->id);
    struct instruction instruction = {0};
    while (instruction_next(draft->code->instructions, &instruction))
        write_with_probes(draft, &instruction);
    if (draft->layout.guarded) {
        write_probe(draft, PROBE_LEAVE, plan->id);
        write_u1(draft->out, OP_ATHROW);
    }
}

static void write_handler(struct writer *out, struct handler handler)
{
    write_u2(out, handler.start);
    write_u2(out, handler.end);
    write_u2(out, handler.target);
    write_u2(out, handler.type);
}

static void write_handlers(struct draft *draft)
{
    struct layout *layout = &draft->layout;
    write_u2(draft->out, draft->code->handlers.size / sizeof(struct handler) + layout->guarded);
    for (struct reader table = {.rest = draft->code->handlers}; table.rest.size > 0;) {
        struct handler handler = layout_read_handler(&table);
        handler.start = layout_label(layout, handler.start);
        handler.end = layout_label(layout, handler.end);
        handler.target = layout_label(layout, handler.target);
        write_handler(draft->out, handler);
    }
    if (layout->guarded) {
        uint16_t end = layout_label(layout, layout->old_size);
        write_handler(draft->out, (struct handler){layout->guarded_from, end, end, 0});
    }
}

/* `enter` belongs to the first line, and has the parameters in scope. */
static uint32_t move_debug_offset(struct layout *layout, uint32_t offset)
{
    return offset == 0 ? 0 : layout_label(layout, offset);
}

static void write_debug_table(struct draft *draft, struct span body, bool of_variables)
{
    struct reader table = {.rest = body};
    uint16_t count = read_u2(&table);
    write_u2(draft->out, count);
    for (; count > 0 && !table.failed; count--) {
        uint32_t old_start = read_u2(&table);
        uint32_t start = move_debug_offset(&draft->layout, old_start);
        write_u2(draft->out, start);
        if (of_variables) {
            uint32_t end = move_debug_offset(&draft->layout, old_start + read_u2(&table));
            write_u2(draft->out, end - start);
        }
        write_span(draft->out, read_span(&table, of_variables ? 6 : 2));
    }
    draft->layout.invalid |= table.failed;
}

/* Returns where the body starts, for end_attribute. */
static size_t begin_attribute(struct writer *out, uint16_t name_index)
{
    write_u2(out, name_index);
    write_u4(out, 0);
    return out->size;
}

static void end_attribute(struct writer *out, size_t body)
{
    write_over(out, body - 4, 4, out->size - body);
}

/* Other attributes of code, such as type annotations, mean nothing to the JVM and are left out. */
static void write_attributes(struct draft *draft)
{
    struct writer *out = draft->out;
    size_t count_offset = out->size;
    unsigned count = 0;
    write_u2(out, 0);

    struct span stack_map = {0};
    struct reader reader = {.rest = draft->code->attributes};
    for (unsigned left = read_u2(&reader); left > 0 && !reader.failed; left--) {
        struct class_attribute attribute = class_file_read_attribute(draft->file, &reader);
        bool of_variables = span_is(attribute.name, "LocalVariableTable") ||
                            span_is(attribute.name, "LocalVariableTypeTable");
        if (of_variables || span_is(attribute.name, "LineNumberTable")) {
            size_t body = begin_attribute(out, attribute.name_index);
            write_debug_table(draft, attribute.body, of_variables);
            end_attribute(out, body);
            count++;
        } else if (span_is(attribute.name, "StackMapTable")) {
            stack_map = attribute.body;
        }
    }
    draft->layout.invalid |= reader.failed;

    if (draft->file->major_version >= FIRST_VERSION_WITH_STACK_MAPS) {
        size_t body = begin_attribute(out, draft->constants->stack_map_table);
        stack_map_write(out, stack_map, &draft->layout, draft->constants);
        end_attribute(out, body);
        count++;
    }
    write_over(out, count_offset, 2, count);
}

static const char *write_code(struct draft *draft)
{
    const struct layout *layout = &draft->layout;
    /* The added handler has the exception under a probe's arguments. */
    uint32_t max_stack =
        (draft->code->max_stack ? draft->code->max_stack : 1) + layout->added_stack;
    if (layout->new_size > UINT16_MAX || max_stack > UINT16_MAX ||
        draft->code->handlers.size / sizeof(struct handler) == UINT16_MAX)
        return "probes would take it past the JVM's limit on the size of a method";
    if (layout->old_size <= LONGEST_COMPILED_METHOD && layout->new_size > LONGEST_COMPILED_METHOD)
        return "probes would make it too long for the JIT to compile";

    write_u2(draft->out, max_stack);
    write_u2(draft->out, draft->code->max_locals);
    write_instructions(draft);
    write_handlers(draft);
    write_attributes(draft);
    if (layout->invalid)
        return MALFORMED;
    if (draft->branch_overflows)
        return "probes would put a branch out of its 16-bit range";
    return draft->out->failed ? "there was no memory to rewrite it" : NULL;
}

const char *rewriter_draft(struct rewriter *rewriter, const struct class_method *method,
                           struct probe_plan plan)
{
    if (rewriter->file->constant_count > UINT16_MAX - PROBE_CONSTANT_COUNT)
        return "its class has no room for more constants";
    struct draft draft = {
        .file = rewriter->file,
        .code = &method->code,
        .constants = &rewriter->constants,
        .out = &rewriter->draft,
    };
    rewriter->draft.size = 0;
    const char *refusal =
        layout_plan(&draft.layout, draft.file, method, plan) ? write_code(&draft) : MALFORMED;
    layout_release(&draft.layout);
    return refusal;
}

static void copy_up_to(struct rewriter *rewriter, const uint8_t *end)
{
    write_span(&rewriter->class, (struct span){rewriter->copied, end - rewriter->copied});
    rewriter->copied = end;
}

void rewriter_begin(struct rewriter *rewriter, const struct class_file *file)
{
    *rewriter = (struct rewriter){.file = file, .copied = file->whole.data};
    copy_up_to(rewriter, file->constants.data + file->constants.size);
    write_over(&rewriter->class, file->constants.data - 2 - file->whole.data, 2,
               file->constant_count + PROBE_CONSTANT_COUNT);
    rewriter->constants = probe_call_write_constants(&rewriter->class, file->constant_count);
}

void rewriter_accept(struct rewriter *rewriter, const struct class_method *method)
{
    struct span old_body = method->code.whole;
    copy_up_to(rewriter, old_body.data - 4); /* the attribute's size comes before its body */
    write_u4(&rewriter->class, rewriter->draft.size);
    write_span(&rewriter->class, written(&rewriter->draft));
    rewriter->copied = old_body.data + old_body.size;
    rewriter->changed = true;
}

struct span rewriter_finish(struct rewriter *rewriter)
{
    if (!rewriter->changed)
        return (struct span){0};
    copy_up_to(rewriter, rewriter->file->whole.data + rewriter->file->whole.size);
    return rewriter->class.failed ? (struct span){0} : written(&rewriter->class);
}

void rewriter_release(struct rewriter *rewriter)
{
    free(rewriter->class.data);
    free(rewriter->draft.data);
}
