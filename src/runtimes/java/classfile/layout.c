#include "runtimes/java/classfile/layout.h"

#include <stdlib.h>

#include "runtimes/java/classfile/instruction.h"

struct handler layout_read_handler(struct reader *table)
{
    struct handler handler;
    handler.start = read_u2(table);
    handler.end = read_u2(table);
    handler.target = read_u2(table);
    handler.type = read_u2(table);
    return handler;
}

/*
 * `caught` closes the calls that an exception left open: those of constructors, which cannot be
 * guarded while they call super. It stays out of `finally` blocks and of handlers that cover
 * themselves, because javac releases monitors there, and a call in one stops the JIT compilers from
 * compiling the method.
 */
static void mark_catches(struct layout *layout, struct span handlers)
{
    for (struct reader table = {.rest = handlers}; table.rest.size > 0;) {
        struct handler handler = layout_read_handler(&table);
        if (handler.target < layout->old_size)
            layout->placements[handler.target] =
                (struct placement){.has_probe = true, .probe = PROBE_CAUGHT};
    }
    for (struct reader table = {.rest = handlers}; table.rest.size > 0;) {
        struct handler handler = layout_read_handler(&table);
        bool covers_itself = handler.start <= handler.target && handler.target < handler.end;
        if (handler.target < layout->old_size && (handler.type == 0 || covers_itself))
            layout->placements[handler.target].has_probe = false;
    }
}

static bool place_instructions(struct layout *layout, struct span code)
{
    uint32_t next = PROBE_CALL_SIZE;
    struct instruction instruction = {0};
    while (instruction_next(code, &instruction)) {
        struct placement *placement = &layout->placements[instruction.offset];
        if (instruction_returns(&instruction))
            *placement = (struct placement){.has_probe = true, .probe = PROBE_LEAVE};
        placement->label = next;
        next += instruction.bytes.size + (placement->has_probe ? PROBE_CALL_SIZE : 0);
    }
    layout->placements[code.size].label = layout->new_size = next;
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
                 const struct class_method *method)
{
    struct span code = method->code.instructions;
    *layout = (struct layout){.old_size = code.size};
    if (code.size == 0 || code.size > UINT16_MAX)
        return false;
    layout->placements = calloc(code.size + 1, sizeof *layout->placements);
    if (!layout->placements)
        return false;
    mark_catches(layout, method->code.handlers);
    if (!place_instructions(layout, code))
        return false;
    plan_guard(layout, file, method);
    return true;
}

void layout_release(struct layout *layout)
{
    free(layout->placements);
}

uint32_t layout_label(struct layout *layout, uint32_t old_offset)
{
    uint32_t label = old_offset <= layout->old_size ? layout->placements[old_offset].label : 0;
    if (label == 0)
        layout->invalid = true;
    return label;
}

uint32_t layout_instruction(struct layout *layout, uint32_t old_offset)
{
    uint32_t label = layout_label(layout, old_offset);
    return label && layout->placements[old_offset].has_probe ? label + PROBE_CALL_SIZE : label;
}
