#include "runtimes/java/classfile/layout.h"

#include <stdlib.h>

#include "runtimes/java/classfile/instruction.h"

#define FIRST_VERSION_WITH_CLASS_LITERALS 49

struct handler layout_read_handler(struct reader *table)
{
    struct handler handler;
    handler.start = read_u2(table);
    handler.end = read_u2(table);
    handler.target = read_u2(table);
    handler.type = read_u2(table);
    return handler;
}

static bool takes_monitors(struct span code)
{
    for (struct instruction instruction = {0}; instruction_next(code, &instruction);)
        if (instruction.opcode == OP_MONITORENTER)
            return true;
    return false;
}

/* A `finally` block usually covers its own first instruction. This is the first that it does not.
 */
static uint32_t first_uncovered(struct span handlers, uint16_t target)
{
    uint32_t offset = target;
    for (struct reader table = {.rest = handlers}; table.rest.size > 0;) {
        struct handler handler = layout_read_handler(&table);
        if (handler.target == target && handler.start <= offset && offset < handler.end)
            offset = handler.end;
    }
    return offset;
}

/*
 * `caught` closes the calls that an exception left open: those of intrinsics, and those of
 * constructors, which cannot be guarded while they call super. It stays out of the blocks in which
 * javac may release a monitor, because a call there stops the JIT compilers from compiling the
 * method.
 */
static void mark_catches(struct layout *layout, const struct method_code *code)
{
    bool has_monitors = code->handlers.size > 0 && takes_monitors(code->instructions);
    for (struct reader table = {.rest = code->handlers}; table.rest.size > 0;) {
        struct handler handler = layout_read_handler(&table);
        uint32_t offset = first_uncovered(code->handlers, handler.target);
        bool may_release = has_monitors && (handler.type == 0 || offset != handler.target);
        if (offset < layout->old_size && !may_release)
            layout->placements[offset].catches = true;
    }
}

static struct callee callee_of(const struct class_file *file, const struct instruction *instruction,
                               const struct callee *callees)
{
    uint16_t index =
        callees && instruction_invokes(instruction) ? instruction_constant(instruction) : 0;
    return index && index < file->constant_count ? callees[index] : (struct callee){0};
}

bool layout_calls_any(const struct class_file *file, struct span code, const struct callee *callees)
{
    for (struct instruction instruction = {0}; callees && instruction_next(code, &instruction);)
        if (callee_of(file, &instruction, callees).id)
            return true;
    return false;
}

/* For an intrinsic that a class may override. Returns false if it is not to be counted here. */
static bool choose_condition(const struct class_file *file, const struct instruction *instruction,
                             enum probe *probe)
{
    if (instruction->opcode != OP_INVOKESPECIAL) {
        *probe = PROBE_COUNT_BY_RECEIVER;
        return instruction->opcode != OP_INVOKESTATIC;
    }
    uint16_t method = instruction_constant(instruction);
    bool calls_superclass =
        class_file_constant_tag(file, method) == CONSTANT_METHOD &&
        !span_equal(class_file_method_reference(file, method).class_name, file->name);
    bool extends_object = span_is(file->super_name, "java/lang/Object");
    *probe = extends_object ? PROBE_COUNT : PROBE_COUNT_BY_SUPERCLASS;
    return calls_superclass &&
           (extends_object || file->major_version >= FIRST_VERSION_WITH_CLASS_LITERALS);
}

/* Returns the size of the probe that goes before the instruction for its callee. */
static unsigned place_callee(struct layout *layout, const struct class_file *file,
                             const struct instruction *instruction)
{
    struct callee callee = callee_of(file, instruction, layout->plan.callees);
    enum probe probe = callee.is_leaf || !layout->plan.id ? PROBE_COUNT : PROBE_ENTER;
    if (!callee.id || (callee.overridable && !choose_condition(file, instruction, &probe)))
        return 0;
    layout->placements[instruction->offset].callee = callee;
    layout->placements[instruction->offset].callee_probe = probe;
    if (!probe_call_is_conditional(probe))
        return PROBE_CALL_SIZE;
    layout->added_stack = CONDITIONAL_CALL_STACK;
    return CONDITIONAL_CALL_SIZE;
}

static bool place_instructions(struct layout *layout, const struct class_file *file,
                               struct span code)
{
    bool is_measured = layout->plan.id;
    uint32_t next =
        (layout->plan.delegates ? DELEGATION_SIZE : 0) + (is_measured ? PROBE_CALL_SIZE : 0);
    struct instruction instruction = {0};
    while (instruction_next(code, &instruction)) {
        struct placement *placement = &layout->placements[instruction.offset];
        placement->leaves =
            is_measured && !layout->plan.is_leaf && instruction_returns(&instruction);
        placement->catches &= !placement->leaves;
        placement->size_before = (placement->leaves + placement->catches) * PROBE_CALL_SIZE +
                                 place_callee(layout, file, &instruction);
        placement->is_start = true;
        placement->label = next;
        next += placement->size_before + instruction.bytes.size +
                (placement_leaves_callee(placement) ? PROBE_CALL_SIZE : 0);
    }
    layout->placements[code.size] = (struct placement){.label = next, .is_start = true};
    layout->new_size = next;
    return instruction.offset == code.size;
}

/* The end of the only call of a constructor that no `new` accounts for, or 0. */
static uint32_t end_of_super_call(const struct class_file *file, struct span code)
{
    uint32_t end = 0, new_objects = 0;
    for (struct instruction instruction = {0}; instruction_next(code, &instruction);) {
        new_objects += instruction.opcode == OP_NEW;
        if (instruction.opcode != OP_INVOKESPECIAL)
            continue;
        uint16_t method = instruction_constant(&instruction);
        if (!span_is(class_file_method_reference(file, method).name, "<init>"))
            continue;
        if (new_objects > 0)
            new_objects--;
        else if (end == 0)
            end = instruction.offset + instruction.bytes.size;
        else
            return 0;
    }
    return end;
}

/* Whether the code from `offset` on can be reached other than by falling into it. */
static bool is_jumped_over(const struct method_code *code, uint32_t offset)
{
    struct instruction instruction = {0};
    while (instruction_next(code->instructions, &instruction) && instruction.offset < offset)
        for (uint32_t branch = 0; branch < instruction.branch_count; branch++)
            if (instruction_branch_target(&instruction, branch) >= offset)
                return true;
    for (struct reader table = {.rest = code->handlers}; table.rest.size > 0;) {
        struct handler handler = layout_read_handler(&table);
        if (handler.start < offset && handler.target >= offset)
            return true;
    }
    return false;
}

/*
 * The verifier lets the added handler cover only code where `this` is initialized. A constructor
 * too tangled to tell where that begins has none, and relies on its caller's.
 */
static void plan_guard(struct layout *layout, const struct class_file *file,
                       const struct class_method *method)
{
    uint32_t start = 0;
    if (span_is(method->name, "<init>")) {
        start = end_of_super_call(file, method->code.instructions);
        if (start == 0 || start == layout->old_size || is_jumped_over(&method->code, start))
            return;
    }
    layout->guarded = true;
    layout->guarded_from = layout_label(layout, start);
    layout->new_size += PROBE_CALL_SIZE + 1;
}

bool layout_plan(struct layout *layout, const struct class_file *file,
                 const struct class_method *method, struct probe_plan plan)
{
    struct span code = method->code.instructions;
    *layout = (struct layout){.plan = plan, .old_size = code.size, .added_stack = PROBE_CALL_STACK};
    if (code.size == 0 || code.size > UINT16_MAX)
        return false;
    layout->placements = calloc(code.size + 1, sizeof *layout->placements);
    if (!layout->placements)
        return false;
    if (plan.id)
        mark_catches(layout, &method->code);
    if (!place_instructions(layout, file, code))
        return false;
    if (plan.id && !plan.is_leaf)
        plan_guard(layout, file, method);
    return true;
}

void layout_release(struct layout *layout)
{
    free(layout->placements);
}

static struct placement placement_of(struct layout *layout, uint32_t old_offset)
{
    if (old_offset <= layout->old_size && layout->placements[old_offset].is_start)
        return layout->placements[old_offset];
    layout->invalid = true;
    return (struct placement){0};
}

uint32_t layout_label(struct layout *layout, uint32_t old_offset)
{
    return placement_of(layout, old_offset).label;
}

uint32_t layout_instruction(struct layout *layout, uint32_t old_offset)
{
    struct placement placement = placement_of(layout, old_offset);
    return placement.label + placement.size_before;
}
