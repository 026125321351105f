#include "stacks/native/cfi.h"

#include <dwarf.h>
#include <glib.h>
#include <stdlib.h>

enum {
    MAX_OPERATIONS = 96,
    MAX_DEPTH = 8,
    /* Operations of our own, which pop the value that they store. */
    SET_CFA = DW_OP_lo_user,
    SET_REGISTER,
    LOAD_REGISTER
};

struct operation {
    uint8_t code, number;
    int32_t operand;
};

/* One program for a stack machine, which sets the frame's address and then each saved register. */
struct cfi_rule {
    bool is_outermost, is_signal;
    uint8_t count;
    struct operation operations[];
};

struct draft {
    struct operation operations[MAX_OPERATIONS];
    size_t count;
};

static void add(struct draft *draft, unsigned code, uint64_t number, uint64_t operand)
{
    if (draft->count < MAX_OPERATIONS)
        draft->operations[draft->count++] =
            (struct operation){(uint8_t)code, (uint8_t)number, (int32_t)operand};
}

/* Returns whether the expression gives a value, as opposed to the place of one. */
static bool add_expression(struct draft *draft, const Dwarf_Op *operations, size_t count)
{
    bool is_value = false;
    for (const Dwarf_Op *op = operations; op < operations + count; op++) {
        is_value = op->atom == DW_OP_stack_value || op->atom == DW_OP_regx;
        if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
            add(draft, DW_OP_bregx, op->atom - DW_OP_breg0, op->number);
        else if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
            add(draft, DW_OP_bregx, op->number, is_value ? 0 : op->number2);
        else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
            add(draft, DW_OP_consts, 0, op->atom - DW_OP_lit0);
        else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
            add(draft, DW_OP_consts, 0, op->number);
        else if (!is_value)
            add(draft, op->atom, 0, op->number);
    }
    return is_value;
}

struct cfi_rule *cfi_rule_at(Dwarf_CFI *tables, uint64_t address)
{
    Dwarf_Frame *frame;
    Dwarf_Op room[3], *operations;
    struct draft draft = {.count = 0};
    struct cfi_rule head = {0};
    size_t count;
    if (!tables || dwarf_cfi_addrframe(tables, address, &frame))
        return NULL;
    dwarf_frame_info(frame, NULL, NULL, &head.is_signal);
    if (!dwarf_frame_cfa(frame, &operations, &count))
        add_expression(&draft, operations, count);
    add(&draft, SET_CFA, 0, 0);
    for (unsigned number = 0; number < FRAME_REGISTER_COUNT; number++) {
        if (number != register_pc && number != register_sp && !(registers_preserved >> number & 1))
            continue;
        if (dwarf_frame_register(frame, (int)number, room, &operations, &count) || !count)
            head.is_outermost |= number == register_pc;
        else
            add(&draft, add_expression(&draft, operations, count) ? SET_REGISTER : LOAD_REGISTER,
                number, 0);
    }
    free(frame);

    struct cfi_rule *rule = g_malloc(sizeof head + draft.count * sizeof *rule->operations);
    *rule = head;
    rule->count = (uint8_t)draft.count;
    memcpy(rule->operations, draft.operations, draft.count * sizeof *rule->operations);
    return rule;
}

bool cfi_rule_needs_fp(const struct cfi_rule *rule)
{
    return rule->operations[0].code == DW_OP_bregx && rule->operations[0].number == register_fp;
}

bool cfi_rule_is_signal(const struct cfi_rule *rule)
{
    return rule->is_signal;
}

static bool combine(unsigned code, uint64_t *left, uint64_t right)
{
    switch (code) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left <<= right % 64;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

struct machine {
    const struct cursor *callee;
    struct cursor caller;
    uint64_t cfa, stack[MAX_DEPTH];
    size_t depth;
    bool valid; /* the expression that is under way has met nothing unknown */
};

static void push(struct machine *machine, uint64_t value)
{
    machine->valid &= machine->depth + 1 < MAX_DEPTH;
    if (machine->valid)
        machine->stack[++machine->depth] = value;
}

static void store(struct machine *machine, struct operation operation)
{
    uint64_t value = machine->stack[machine->depth];
    bool valid = machine->valid && machine->depth;
    machine->depth = 0;
    machine->valid = true;
    if (operation.code == SET_CFA) {
        machine->cfa = valid ? value : 0;
        return;
    }
    /* In an epilogue the tables still name the slot of a register that has been popped. */
    if (operation.code == LOAD_REGISTER && valid && machine->callee->interrupted &&
        value < cursor_sp(machine->callee) && operation.number != register_pc)
        return;
    if (valid &&
        (operation.code == SET_REGISTER || view_stack_word(machine->callee->view, value, &value)))
        cursor_set(&machine->caller, operation.number, value);
    else
        machine->caller.registers.known &= ~(1U << operation.number);
}

static void execute(struct machine *machine, struct operation operation)
{
    uint64_t *top = &machine->stack[machine->depth], operand = (uint64_t)operation.operand;
    switch (operation.code) {
    case DW_OP_bregx:
        machine->valid &= cursor_knows(machine->callee, operation.number);
        if (machine->valid)
            push(machine, machine->callee->registers.values[operation.number] + operand);
        break;
    case DW_OP_call_frame_cfa:
        push(machine, machine->cfa);
        break;
    case DW_OP_consts:
        push(machine, operand);
        break;
    case DW_OP_plus_uconst:
        *top += operand;
        break;
    case DW_OP_deref:
        machine->valid = machine->valid && view_stack_word(machine->callee->view, *top, top);
        break;
    case SET_CFA:
    case SET_REGISTER:
    case LOAD_REGISTER:
        store(machine, operation);
        break;
    default:
        machine->valid &= machine->depth > 1 && combine(operation.code, top - 1, *top);
        machine->depth -= machine->valid;
    }
}

enum step cfi_rule_apply(const struct cfi_rule *rule, struct cursor *cursor)
{
    if (rule->is_outermost)
        return STEP_OUTERMOST;
    struct machine machine = {.callee = cursor, .caller = *cursor, .valid = true};
    machine.caller.registers.known &= registers_preserved;
    for (size_t i = 0; i < rule->count; i++)
        execute(&machine, rule->operations[i]);
    if (!machine.cfa || !cursor_knows(&machine.caller, register_pc))
        return STEP_FAILED;
    if (!cursor_knows(&machine.caller, register_sp))
        cursor_set(&machine.caller, register_sp, machine.cfa);
    machine.caller.interrupted = rule->is_signal;
    *cursor = machine.caller;
    return STEP_DONE;
}
