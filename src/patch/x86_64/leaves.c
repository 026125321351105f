#include "patch/x86_64/leaves.h"

#include "patch/x86_64/assembler.h"
#include "patch/x86_64/layout.h"
#include "segment/offsets.h"

#define GS        0x65
#define AT(field) 0x25, (field), 0, 0, 0 /* an absolute address, after a ModRM byte */
#define JAE       0x73
#define JNE       0x75
#define JS        0x78

/* Where link fills in the function's number, from the start of the entry. */
enum {
    SPREAD_ID_AT = 44,
    ID_AT = 73,
    ENTRY_SIZE = 139
};

static bool stays_inside(const struct code *code, const struct function *function,
                         const struct region *region, uint32_t at)
{
    enum kind kind = code_kind(code, at);
    uint32_t next = code_next(code, at);
    if (kind_is_call(kind))
        return next >= region->end || !code_has(code, next, MARK_FALLEN_INTO);
    if (kind_has_target(kind) && (regions_function(code, code_target(code, at)) != function ||
                                  code_has(code, at, MARK_RECURSES)))
        return false;
    return kind != KIND_STACK_LOAD && kind != KIND_SYSCALL && kind != KIND_JUMP_INDIRECT &&
           kind != KIND_RETURN_POPPING && !(kind_falls_through(kind) && next >= region->end);
}

static bool is_leaf(const struct code *code, const struct function *function)
{
    bool returns = false;
    if (function->level < LEVEL_HOOKED || function->careful_entry || function->careful_exit)
        return false;
    FOR_EACH_PART(region, code, function)
    {
        FOR_EACH_INSTRUCTION(at, code, region)
        {
            if (!stays_inside(code, function, region, at))
                return false;
            returns |= code_kind(code, at) == KIND_RETURN;
        }
    }
    return returns;
}

void leaves_find(struct code *code)
{
    for (size_t i = 0; !code->options->events_only && i < code->functions->len; i++)
        code_function(code, i)->is_leaf = is_leaf(code, code_function(code, i));
}

static void branch_back(struct draft *draft, uint8_t condition, uint32_t target)
{
    ASSEMBLE(draft, condition, (uint8_t)(target - (assembler_offset(draft) + SHORT_JUMP_SIZE)));
}

static void find_shortcut(struct draft *draft, uint32_t function, uint32_t give_up)
{
    ASSEMBLE(draft, GS, 0x48, 0x8b, 0x04, AT(LANE_TOP));       /* mov top, %rax */
    ASSEMBLE(draft, 0x48, 0x3b, 0x20);                         /* cmp (%rax), %rsp */
    branch_back(draft, JAE, give_up);                          /* perhaps a tail call */
    ASSEMBLE(draft, 0x8d, 0x81, 0, 0, 0, 0);                   /* lea spread id(%rcx), %eax */
    ASSEMBLE(draft, GS, 0x23, 0x04, AT(LANE_SHORTCUT_MASK));   /* and mask, %eax */
    ASSEMBLE(draft, GS, 0x48, 0x03, 0x04, AT(LANE_SHORTCUTS)); /* add shortcuts, %rax */
    ASSEMBLE(draft, 0x48, 0x39, 0x08);                         /* cmp %rcx, (%rax) */
    branch_back(draft, JNE, give_up);
    ASSEMBLE(draft, 0x81, 0x78, SHORTCUT_FUNCTION); /* cmpl $id, function(%rax) */
    assembler_int32(draft, function);
    branch_back(draft, JNE, give_up);
}

uint32_t leaves_enter(struct draft *draft, uint32_t function)
{
    G_STATIC_ASSERT(FRAME_SP == 0 && SHORTCUT_CALLER == 0);
    uint32_t out_of_credit = assembler_offset(draft);
    ASSEMBLE(draft, 0xff, 0x40, SHORTCUT_CREDIT); /* incl credit(%rax) */
    uint32_t give_up = assembler_offset(draft);
    assembler_enter(draft, function, HOOK_ENTER_BEGUN);
    ASSEMBLE(draft, LONG_JUMP, ENTRY_SIZE, 0, 0, 0);

    uint32_t entry = assembler_offset(draft);
    assembler_fix_next(draft, FIXUP_LEAF);
    ASSEMBLE(draft, 0x48, 0x89, 0x44, 0x24, 0xe8);           /* mov %rax, -24(%rsp) */
    ASSEMBLE(draft, 0x48, 0x89, 0x4c, 0x24, 0xe0);           /* mov %rcx, -32(%rsp) */
    ASSEMBLE(draft, GS, 0x48, 0x8b, 0x0c, AT(LANE_CURRENT)); /* mov current, %rcx */
    ASSEMBLE(draft, GS, 0x48, 0xff, 0x04, AT(LANE_CURRENT)); /* incq current */
    find_shortcut(draft, function, give_up);
    ASSEMBLE(draft, 0xff, 0x48, SHORTCUT_CREDIT); /* decl credit(%rax) */
    branch_back(draft, JS, out_of_credit);
    ASSEMBLE(draft, 0x48, 0x8b, 0x40, SHORTCUT_CALLEE);            /* mov callee(%rax), %rax */
    ASSEMBLE(draft, GS, 0x48, 0x89, 0x04, AT(LANE_LEAF));          /* mov %rax, leaf */
    ASSEMBLE(draft, GS, 0x48, 0x89, 0x24, AT(LANE_LEAF_SP));       /* mov %rsp, leaf_sp */
    ASSEMBLE(draft, GS, 0x48, 0xff, 0x04, AT(LANE_UNTIMED_CALLS)); /* incq untimed_calls */
    ASSEMBLE(draft, 0x48, 0x0f, 0xba, 0xe9, IN_LEAF_BIT);          /* bts $bit, %rcx */
    ASSEMBLE(draft, GS, 0x48, 0x89, 0x0c, AT(LANE_CURRENT));       /* mov %rcx, current */
    ASSEMBLE(draft, 0x48, 0x8b, 0x44, 0x24, 0xe8);                 /* mov -24(%rsp), %rax */
    ASSEMBLE(draft, 0x48, 0x8b, 0x4c, 0x24, 0xe0);                 /* mov -32(%rsp), %rcx */
    g_assert(assembler_offset(draft) == entry + ENTRY_SIZE);
    return entry;
}

void leaves_return(struct draft *draft)
{
    ASSEMBLE(draft, GS, 0x48, 0x0f, 0xba, 0x34, AT(LANE_CURRENT), IN_LEAF_BIT); /* btrq */
    ASSEMBLE(draft, JAE, 1, 0xc3); /* ret, if it was set */
    assembler_return(draft);
}

void leaves_link(uint8_t *bytes, const uint32_t *function_ids)
{
    uint32_t index;
    memcpy(&index, bytes + ID_AT, sizeof index);
    uint32_t id = function_ids[index], spread = id * SHORTCUT_SPREAD;
    memcpy(bytes + ID_AT, &id, sizeof id);
    memcpy(bytes + SPREAD_ID_AT, &spread, sizeof spread);
    if (!id)
        memcpy(bytes, (uint8_t[]){LONG_JUMP, ENTRY_SIZE - LONG_JUMP_SIZE, 0, 0, 0}, LONG_JUMP_SIZE);
}
