/*
 * A module of which no function can be chosen needs only a few hooks, and decoding all of it would
 * take most of a second. So its bytes are searched for what might need one, and the rest is
 * skipped.
 */
#include "patch/x86_64/analysis/code.h"

#define MODRM_MOD 0xc0
#define MODRM_REG 0x38
#define MODRM_RM  0x07

/* Whether the bytes would be a system call or a load of %rsp, if an instruction started there. */
static bool may_be_site(const uint8_t *bytes)
{
    if ((bytes[0] & 0xf8) != 0x48)
        return bytes[0] == 0x0f && bytes[1] == 0x05;
    bool in_reg = !(bytes[0] & 4) && (bytes[2] & MODRM_REG) == 0x20;
    bool in_rm = !(bytes[0] & 1) && (bytes[2] & (MODRM_MOD | MODRM_RM)) == 0xc4;
    switch (bytes[1]) {
    case 0x8b:
        return in_reg;
    case 0x8d: /* but for the usual epilogue, which is relative to %rbp */
        return in_reg && (bytes[2] & MODRM_RM) != 5;
    case 0x89:
        return in_rm;
    case 0x87:
        return in_reg || in_rm;
    default:
        return bytes[1] == 0x94;
    }
}

/* Short branches from the neighbours may lead into a range, so those are decoded too. */
static void keep(struct code *code, struct code_range *range)
{
    if (range->source == RANGE_FOREIGN)
        return;
    range->attention = ATTENTION_FULL;
    struct code_range *last = ranges_find(code, range->end + SHORT_REACH);
    for (struct code_range *near =
             ranges_find(code, range->start - MIN(range->start, 2 * SHORT_REACH));
         near <= last; near++)
        near->attention = MIN(near->attention, ATTENTION_NEIGHBOUR);
}

/* Most matches are in the middle of an instruction. A gap may hold data, so there all count. */
static bool holds_site(struct code *code, const struct code_range *range)
{
    uint32_t instruction = range->start;
    for (uint32_t at = range->start; at < range->end; at++) {
        if (!may_be_site(code->bytes + at))
            continue;
        while (instruction < at && decode_cell(code, instruction))
            instruction = code_next(code, instruction);
        if (instruction <= at || range->source == RANGE_GAP)
            return true;
    }
    return false;
}

void skim_ranges(struct code *code)
{
    FOR_EACH_RANGE(range, code)
    range->attention = ATTENTION_NONE;
    FOR_EACH_RANGE(range, code)
    {
        /* Resolvers give other functions their names. */
        if (holds_site(code, range) || (range->symbol && range->symbol->kind == SYMBOL_RESOLVER))
            keep(code, range);
    }
    for (size_t i = 0; i < code->options->probe_count; i++) {
        uint32_t at = code_place(code, code->options->probes[i]);
        if (at != NONE)
            keep(code, ranges_find(code, at));
    }
}

GArray *skim_long_jumps(const struct code *code)
{
    GArray *targets = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    bool any_full = false;
    FOR_EACH_RANGE(range, code)
    any_full |= range->attention == ATTENTION_FULL;
    FOR_EACH_RANGE(range, code)
    {
        if (!any_full || range->attention != ATTENTION_NONE || range->source == RANGE_FOREIGN)
            continue;
        for (uint32_t at = range->start; at < range->end; at++) {
            const uint8_t *bytes = code->bytes + at;
            bool is_branch = bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80;
            if (!is_branch && (bytes[0] & 0xfe) != 0xe8)
                continue;
            uint32_t field = at + 1 + is_branch, target = field + 4 + code_int32(code, field);
            if (target < code->size && ranges_find(code, target)->attention == ATTENTION_FULL &&
                code->cells[target].size)
                g_array_append_val(targets, target);
        }
    }
    return targets;
}
