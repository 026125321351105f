#include "patch/x86_64/assembler.h"

#include <string.h>

#define STEP_OVER_RED_ZONE 0x48, 0x8d, 0x64, 0x24, 0x80 /* lea -128(%rsp), %rsp */
#define ADD_TO_RSP         0x48, 0x8d, 0xa4, 0x24       /* lea disp32(%rsp), %rsp */
#define PUSH_INT32         0x68
#define PUSH_INT8          0x6a
#define CALL_THROUGH       0x15
#define JUMP_THROUGH       0x25

uint32_t assembler_offset(const struct draft *draft)
{
    return draft->tables[TABLE_STUBS]->len;
}

void assembler_bytes(struct draft *draft, const uint8_t *bytes, size_t size)
{
    g_array_append_vals(draft->tables[TABLE_STUBS], bytes, size);
}

void assembler_int32(struct draft *draft, uint32_t value)
{
    assembler_bytes(draft, (const uint8_t *)&value, sizeof value);
}

static void add_fixup(struct draft *draft, uint32_t offset, enum fixup_kind kind)
{
    struct fixup_row fixup = {offset, kind};
    g_array_append_val(draft->tables[TABLE_FIXUPS], fixup);
}

void assembler_fix_next(struct draft *draft, enum fixup_kind kind)
{
    add_fixup(draft, assembler_offset(draft), kind);
}

void assembler_set_distance(struct draft *draft, uint32_t offset, uint32_t end, uint32_t target)
{
    uint32_t distance = target - end;
    memcpy(draft->tables[TABLE_STUBS]->data + offset, &distance, sizeof distance);
}

void assembler_set_module_distance(struct draft *draft, uint32_t offset, uint32_t end,
                                   uint32_t target)
{
    assembler_set_distance(draft, offset, end, target);
    add_fixup(draft, offset, FIXUP_DISTANCE);
}

void assembler_hook_table(struct draft *draft)
{
    g_array_set_size(draft->tables[TABLE_STUBS], HOOK_COUNT * sizeof(uint64_t));
}

static void go_to_hook(struct draft *draft, uint8_t how, enum hook hook)
{
    uint32_t end = assembler_offset(draft) + HOOK_JUMP_SIZE;
    assembler_fix_next(draft, FIXUP_HOOK);
    ASSEMBLE(draft, 0xff, how);
    assembler_int32(draft, hook * sizeof(uint64_t) - end);
}

void assembler_enter(struct draft *draft, uint32_t function, enum hook hook)
{
    uint32_t start = assembler_offset(draft);
    ASSEMBLE(draft, PUSH_INT32);
    assembler_int32(draft, function);
    go_to_hook(draft, CALL_THROUGH, hook);
    add_fixup(draft, start, FIXUP_ENTER);
}

void assembler_return(struct draft *draft)
{
    go_to_hook(draft, JUMP_THROUGH, HOOK_RETURN);
}

void assembler_event(struct draft *draft, enum hook_event event, uint32_t argument)
{
    ASSEMBLE(draft, STEP_OVER_RED_ZONE, PUSH_INT32);
    if (event == EVENT_ENTER || event == EVENT_PROBE)
        assembler_fix_next(draft, event == EVENT_ENTER ? FIXUP_FUNCTION : FIXUP_PROBE);
    assembler_int32(draft, argument);
    ASSEMBLE(draft, PUSH_INT8, event);
    go_to_hook(draft, CALL_THROUGH, HOOK_EVENT);
    ASSEMBLE(draft, ADD_TO_RSP, 144, 0, 0, 0);
}

/* One instruction does the adding, so a signal handler that runs the same code loses nothing. */
void assembler_count(struct draft *draft, uint32_t counter, bool rounds, bool keep_flags)
{
    if (keep_flags)
        ASSEMBLE(draft, STEP_OVER_RED_ZONE, 0x50, 0x9f, 0x0f, 0x90, 0xc0); /* push, lahf, seto */
    if (rounds)
        ASSEMBLE(draft, 0x65, 0x48, 0x01, 0x0c, 0x25); /* add %rcx, %gs:counter */
    else
        ASSEMBLE(draft, 0x65, 0x48, 0xff, 0x04, 0x25); /* incq %gs:counter */
    assembler_fix_next(draft, FIXUP_COUNTER);
    assembler_int32(draft, counter * sizeof(uint64_t));
    if (keep_flags)
        ASSEMBLE(draft, 0x04, 0x7f, 0x9e, 0x58, ADD_TO_RSP, 128, 0, 0, 0); /* add, sahf, pop */
}

/* The `call` keeps the processor's own stack of return addresses at the right depth. */
void assembler_return_address(struct draft *draft, uint32_t place)
{
    ASSEMBLE(draft, 0xe8, 8, 0, 0, 0); /* call, over the address */
    assembler_fix_next(draft, FIXUP_ADDRESS);
    assembler_int32(draft, place);
    assembler_int32(draft, 0);
    ASSEMBLE(draft, 0x48, 0x8d, 0x64, 0x24, 8);          /* lea 8(%rsp), %rsp */
    ASSEMBLE(draft, 0xff, 0x35, 0xed, 0xff, 0xff, 0xff); /* push the address */
}
