/*
 * The C library has one implementation for memcpy and memmove, which two ifunc resolvers choose.
 * Users think of them as two functions, so such an implementation gets an *alias*: a second row in
 * the plan. A call or jump through a slot that is bound to the second name leaves a mark for the
 * entry hook. One through a copy of the pointer cannot be told apart, and counts under the first.
 */
#include "patch/x86_64/analysis/code.h"
#include "symbols/pointers.h"

#define THROUGH_SLOT_SIZE 6

bool aliases_is_second_name(const char *name)
{
    return name && (g_str_equal(name, "memmove") || g_str_equal(name, "__memmove_chk"));
}

/* Within the C library, a slot names the resolver by its address. */
static bool is_bound_to_second_name(const struct code *code, uint64_t slot)
{
    const struct pointer *pointer = pointers_at(code->pointers, slot);
    const struct function *function =
        pointer && pointer->value ? ranges_function(code, code_place(code, pointer->value)) : NULL;
    return (pointer && aliases_is_second_name(pointer->symbol)) ||
           (function && function->flags & ROW_RESOLVER &&
            aliases_is_second_name(function->symbol->name));
}

bool aliases_is_site(const struct code *code, uint32_t at)
{
    enum kind kind = code_kind(code, at);
    return (kind == KIND_JUMP_INDIRECT || kind == KIND_CALL_INDIRECT) &&
           code->cells[at].operand == OPERAND_MEMORY_0 && !code_has(code, at, MARK_FIXED) &&
           is_bound_to_second_name(code, decode_reference(code, at));
}

/* The entries of a PLT are not followed as code, but each is reached by a call or a jump. */
static void add_plt_entry(struct code *code, uint32_t at, GHashTable *seen)
{
    if (at == NONE || ranges_find(code, at)->source != RANGE_FOREIGN ||
        !g_hash_table_add(seen, GUINT_TO_POINTER(at)))
        return;
    if (decode_cell(code, at) && code_kind(code, at) == KIND_ENDBR)
        at = code_next(code, at);
    if (decode_cell(code, at) && aliases_is_site(code, at))
        g_array_append_val(code->alias_sites, at);
}

void aliases_find_sites(struct code *code)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    FOR_EACH_RANGE(range, code)
    {
        FOR_EACH_INSTRUCTION(at, code, range)
        {
            add_plt_entry(code, code_target(code, at), seen);
            if (code->cells[at].size == THROUGH_SLOT_SIZE && range->attention == ATTENTION_FULL &&
                aliases_is_site(code, at))
                g_array_append_val(code->alias_sites, at);
        }
    }
}
