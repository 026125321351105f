/*
 * Finds where indirect jumps may lead without following the flow of data. Every address that a
 * function with such a jump computes is tried as a table, for as long as its entries lead to
 * instructions. That finds too much rather than too little.
 */
#include "patch/x86_64/analysis/code.h"

#define MAX_DIFFERENCES   1024 /* any array of small numbers looks like a table of differences */
#define ARITHMETIC_WITHIN 6    /* instructions after a label's address is taken */
#define TABLE_EVIDENCE    2    /* entries that must be good for a table to end the one before it */

struct table_form {
    uint64_t address;
    uint64_t base; /* what its entries are added to */
    size_t entry_size;
};

static bool is_self_relative(struct table_form table)
{
    return table.base == table.address;
}

static bool read_entry(const struct code *code, struct table_form table, size_t index,
                       uint32_t *target)
{
    const uint8_t *bytes =
        binary_bytes(code->binary, table.address + index * table.entry_size, table.entry_size);
    if (!bytes)
        return false;
    uint64_t entry = 0;
    memcpy(&entry, bytes, table.entry_size);
    unsigned spare_bits = 64 - 8 * table.entry_size;
    *target = code_place(code, table.base + ((int64_t)(entry << spare_bits) >> spare_bits));
    return *target != NONE;
}

static bool holds(const struct code_range *range, uint32_t at)
{
    return at >= range->start && at < range->end;
}

/* Whether the compiler seems to have split one range off the other. */
static bool is_cold_part_of(const struct code_range *part, const struct code_range *range)
{
    if (part->symbol)
        return part->named_cold;
    return range->unwind_index != NONE && part->unwind_index == range->unwind_index + 1 &&
           (part->start < range->start || part->unwind_start == UNWIND_MID_FRAME);
}

/* Whether a place in one range may be a case of a switch in the other. */
static bool is_related(const struct code *code, const struct code_range *range, uint32_t target)
{
    const struct code_range *other = ranges_find(code, target);
    return other == range || is_cold_part_of(other, range) ||
           ((range->named_cold || range->unwind_start == UNWIND_MID_FRAME) &&
            target != other->start);
}

/* Where a table ends: at an entry that cannot be one, or where another table starts. */
static size_t count_entries(const struct code *code, const struct code_range *range,
                            struct table_form table)
{
    uint32_t in_code = code_place(code, table.address), target;
    size_t count = 0;
    size_t limit = table.base && !is_self_relative(table) ? MAX_DIFFERENCES : SIZE_MAX;
    for (; count < limit && read_entry(code, table, count, &target); count++) {
        uint64_t offset = count * table.entry_size;
        if (count && g_hash_table_contains(code->tables, GSIZE_TO_POINTER(table.address + offset)))
            break;
        /* Clang points cases that cannot happen at the end of the function. */
        if (target == range->end)
            continue;
        /* A table among the code has put the first decoding out of step. */
        bool is_instruction = code->cells[target].size || (holds(range, target) && in_code != NONE);
        if (!is_instruction || code_has(code, target, MARK_INSIDE) || target == in_code ||
            (in_code != NONE && code_has(code, in_code + offset, MARK_CODE)))
            break;
        /* Whole addresses are pinned already, and labels are only subtracted within a function. */
        if (!is_self_relative(table) && !is_related(code, range, target))
            break;
    }
    return count;
}

static void pin_elsewhere(struct code *code, const struct code_range *range, uint32_t target)
{
    struct code_range *other = ranges_find(code, target);
    bool is_case = is_related(code, range, target);
    other->unexplored |= is_case && !code_has(code, target, MARK_CODE | MARK_CASE);
    code_mark(code, target, MARK_PINNED | (is_case ? MARK_CASE : MARK_TAKEN));
}

/* Returns how many entries lead into the range itself, other than to its start. */
static size_t pin_entries(struct code *code, struct code_range *range, struct table_form table)
{
    size_t count = count_entries(code, range, table), own = 0;
    bool holds_start = false;
    uint32_t target;
    for (size_t i = 0; i < count && read_entry(code, table, i, &target); i++) {
        holds_start |= target == range->start;
        own += target > range->start && target < range->end;
    }
    if (!own && !table.base)
        return 0;
    for (size_t i = 0; i < count && read_entry(code, table, i, &target); i++) {
        if (holds(range, target))
            code_mark(code, target,
                      MARK_PINNED | (target == range->start ? MARK_TAKEN : MARK_CASE));
        else if (target != range->end)
            pin_elsewhere(code, range, target);
    }
    uint32_t in_code = code_place(code, table.address);
    for (size_t i = 0; own && in_code != NONE && i < count * table.entry_size; i++)
        code_mark(code, in_code + i, MARK_DATA);
    range->has_table |= own > 0;
    /* A function that takes its own address does not mean it as a base. */
    range->table_holds_start |= holds_start && own && (!table.base || is_self_relative(table));
    return own;
}

/* Whether something is added to the label whose address the instruction takes. */
static bool is_offset(const struct code *code, uint32_t at)
{
    struct instruction instruction;
    decode_fully(code, at, &instruction);
    if (instruction.info.mnemonic == ZYDIS_MNEMONIC_ADD)
        return true;
    ZydisRegister label = decode_register(&instruction.operands[0]);
    for (int i = 0; i < ARITHMETIC_WITHIN && code_kind(code, at) < KIND_JUMP; i++) {
        at = code_next(code, at);
        decode_fully(code, at, &instruction);
        const ZydisDecodedOperand *operands = instruction.operands;
        ZydisMnemonic mnemonic = instruction.info.mnemonic;
        if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
            (decode_register(&operands[0]) == label || decode_register(&operands[1]) == label))
            return true;
        if (mnemonic == ZYDIS_MNEMONIC_LEA &&
            (operands[1].mem.base == label || operands[1].mem.index == label))
            return true;
        if (decode_writes(&instruction, label))
            break;
    }
    return false;
}

/* A jump to a label plus a computed distance may land on any instruction of the label's run. */
static void pin_run(struct code *code, const struct code_range *range, uint32_t label)
{
    while (code_has(code, label, MARK_FALLEN_INTO) && label > range->start &&
           code_kind(code, code_previous(code, label)) < KIND_BRANCH)
        label = code_previous(code, label);
    for (uint32_t at = label; at < range->end && decode_cell(code, at); at = code_next(code, at)) {
        code_mark(code, at, MARK_PINNED);
        if (!kind_falls_through(code_kind(code, at)))
            break;
    }
}

/* Tables of differences between labels, as `&&label - &&base` makes. Returns whether there is one.
 */
static bool pin_differences(struct code *code, struct code_range *range, const GArray *tables,
                            uint32_t label, size_t entry_size)
{
    bool found = false;
    for (size_t i = 0; i < tables->len; i++) {
        struct table_form table = {g_array_index(tables, uint64_t, i), code->base + label,
                                   entry_size};
        found |= table.address != table.base && pin_entries(code, range, table) > 1;
    }
    return found;
}

/* `at` takes the address of the label. */
static void pin_relative_to_label(struct code *code, struct code_range *range, const GArray *tables,
                                  uint32_t at, uint32_t label)
{
    if (pin_differences(code, range, tables, label, 4) || !is_offset(code, at))
        return;
    pin_differences(code, range, tables, label, 2);
    pin_differences(code, range, tables, label, 1);
    pin_run(code, ranges_find(code, label), label);
}

static bool computes_address(const struct code *code, uint32_t at)
{
    return code->cells[at].operand == OPERAND_ADDRESS ||
           code->cells[at].operand == OPERAND_ABSOLUTE;
}

static void pin_tables(struct code *code, struct code_range *range, GArray *tables)
{
    FOR_EACH_INSTRUCTION(at, code, range)
    {
        if (!computes_address(code, at))
            continue;
        uint64_t address = decode_reference(code, at);
        uint32_t place = code_place(code, address);
        if (place != NONE && code_has(code, place, MARK_CODE))
            continue;
        g_array_append_val(tables, address);
        size_t own = pin_entries(code, range, (struct table_form){address, address, 4});
        if (!own && code->fixed_address)
            own = pin_entries(code, range, (struct table_form){address, 0, 8});
        if (!own && place != NONE && code_has(code, place, MARK_DATA))
            pin_entries(code, range, (struct table_form){address, address, 2});
    }
}

static bool starts_table(const struct code *code, const struct code_range *range,
                         struct table_form table)
{
    uint32_t target;
    for (size_t i = 0; i < TABLE_EVIDENCE; i++) {
        if (!read_entry(code, table, i, &target) || !code->cells[target].size ||
            code_has(code, target, MARK_INSIDE) || !is_related(code, range, target))
            return false;
    }
    return true;
}

void jump_tables_find(struct code *code, struct code_range *range)
{
    FOR_EACH_INSTRUCTION(at, code, range)
    {
        enum operand operand = code->cells[at].operand;
        if (code_kind(code, at) == KIND_JUMP_INDIRECT && operand != OPERAND_MEMORY_0)
            range->jumps_indirectly = true;
        /* The jump itself may be in another part of the function. */
        uint64_t address = computes_address(code, at) ? decode_reference(code, at) : 0;
        struct table_form table = {address, address, 4};
        if (operand == OPERAND_ABSOLUTE)
            table = (struct table_form){address, 0, 8};
        if (address && starts_table(code, range, table)) {
            g_hash_table_add(code->tables, GSIZE_TO_POINTER(address));
            range->has_table = true;
        }
    }
}

void jump_tables_pin(struct code *code, struct code_range *range)
{
    if (!range->jumps_indirectly && !range->has_table)
        return;
    g_autoptr(GArray) tables = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    pin_tables(code, range, tables);
    g_autoptr(GHashTable) labels = g_hash_table_new(NULL, NULL);
    FOR_EACH_INSTRUCTION(at, code, range)
    {
        uint32_t label =
            computes_address(code, at) ? code_place(code, decode_reference(code, at)) : NONE;
        if (label != NONE && !code_has(code, label, MARK_DATA) && is_related(code, range, label) &&
            g_hash_table_add(labels, GUINT_TO_POINTER(label)))
            pin_relative_to_label(code, range, tables, at, label);
    }
}
