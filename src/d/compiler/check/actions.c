/* Actions: checks formats against their arguments, and enters each action in the program's table.
 */
#include <string.h>

#include "d/compiler/compiler.h"

enum {
    TRACEMEM_LIMIT = 65536
};

static bool parse_format(struct d_compiler *compiler, const struct d_node *call,
                         const struct d_node *text, struct d_action *action)
{
    g_autoptr(GError) error = NULL;
    if (text->kind != NODE_STRING)
        return d_fail(compiler, call->location, "D_PRINTF_ARG_FMT",
                      "%s( ) argument #1 must be a string constant", call->text);
    if (!*text->text && action->kind != ACTION_FREOPEN)
        return d_fail(compiler, call->location, "D_PRINTF_FMT_EMPTY",
                      "%s( ) format string is empty", call->text);
    action->format = d_format_parse(compiler->arena, text->text, &error);
    return action->format || d_fail(compiler, call->location, "D_SYNTAX", "%s", error->message);
}

static bool check_conversion(struct d_compiler *compiler, const struct d_node *call,
                             const struct d_action *action, const struct d_conversion *conversion,
                             char letter, const struct d_type *type)
{
    bool is_star = letter == '*';
    unsigned number = conversion - action->format + 1;
    if (!type)
        return d_fail(compiler, call->location,
                      is_star ? "D_PRINTF_DYN_PROTO" : "D_PRINTF_ARG_PROTO",
                      "%s( ) prototype mismatch: conversion #%u (%%%c) is missing a corresponding "
                      "%s",
                      call->text, number, conversion->letter,
                      action->kind == ACTION_PRINTA ? "aggregation key" : "value argument");
    const char *wanted = d_format_mismatch(is_star ? 'd' : letter, type);
    if (wanted)
        return d_fail(compiler, call->location, is_star ? "D_PRINTF_DYN_TYPE" : "D_PRINTF_ARG_TYPE",
                      "%s( ) argument is incompatible with conversion #%u (%%%c) prototype: \"%s\" "
                      "given, %s expected",
                      call->text, number, conversion->letter, d_name_of(compiler, type), wanted);
    return true;
}

/* Returns how many of `types` the format takes, or -1. */
static int check_conversions(struct d_compiler *compiler, const struct d_node *call,
                             const struct d_action *action, const struct d_type *const *types,
                             unsigned count)
{
    unsigned used = 0;
    for (const struct d_conversion *it = action->format; it->letter; it++) {
        if (it->aggregation && action->kind != ACTION_PRINTA) {
            d_fail(compiler, call->location, "D_PRINTF_AGG_CONV",
                   "%%@ conversion requires an aggregation and is not for use with %s( )",
                   call->text);
            return -1;
        }
        int stars = (it->width == FORMAT_FROM_ARGUMENT) + (it->precision == FORMAT_FROM_ARGUMENT);
        for (int i = 0; i < stars + !it->aggregation; i++, used++)
            if (!check_conversion(compiler, call, action, it, i < stars ? '*' : it->letter,
                                  used < count ? types[used] : NULL))
                return -1;
        if (it->aggregation && !strchr("eEfgG", it->letter) &&
            !check_conversion(compiler, call, action, it, it->letter, &d_int64))
            return -1;
    }
    return used;
}

static bool check_printf(struct d_compiler *compiler, const struct d_node *call,
                         const struct d_action *action)
{
    int used = check_conversions(compiler, call, action, action->values, action->value_count);
    if (used >= 0 && (unsigned)used < action->value_count)
        return d_fail(compiler, call->location, "D_PRINTF_ARG_EXTRA",
                      "%s( ) prototype mismatch: only %d arguments required by this format string",
                      call->text, used + 1);
    return used >= 0;
}

static bool check_printa(struct d_compiler *compiler, const struct d_node *call,
                         const struct d_action *action)
{
    const struct d_aggregation *first = action->aggregations[0];
    for (unsigned i = 1; i < action->aggregation_count; i++) {
        const struct d_aggregation *other = action->aggregations[i];
        bool agree = other->schema.key_count == first->schema.key_count;
        for (unsigned k = 0; agree && k < first->schema.key_count; k++)
            agree = other->keys[k]->kind == first->keys[k]->kind;
        if (!agree)
            return d_fail(compiler, call->location,
                          other->schema.key_count == first->schema.key_count ? "D_PRINTA_AGGPROTO"
                                                                             : "D_PRINTA_AGGKEY",
                          "printa( ): %s and %s do not have matching key signatures", first->name,
                          other->name);
    }
    return !action->format ||
           check_conversions(compiler, call, action, first->keys, first->schema.key_count) >= 0;
}

static const char *misuse_tag(enum d_action_kind kind)
{
    return kind == ACTION_PRINTA  ? "D_PRINTA_AGGARG"
           : kind == ACTION_CLEAR ? "D_CLEAR_AGGARG"
           : kind == ACTION_TRUNC ? "D_TRUNC_AGGARG"
                                  : "D_NORMALIZE_AGGARG";
}

/* call->right holds the aggregations, after printa's format. */
static bool find_aggregations(struct d_compiler *compiler, const struct d_node *call,
                              struct d_action *action)
{
    struct d_node *name = call->right;
    if (action->kind == ACTION_PRINTA && name && name->kind != NODE_AGGREGATION && name->next) {
        struct d_node *next = name->next, *text = d_check_value(compiler, name);
        if (!text || !parse_format(compiler, call, text, action))
            return false;
        name = next;
    }
    action->aggregations =
        d_new_array(compiler->arena, const struct d_aggregation *, d_list_length(name));
    do {
        if (!name || name->kind != NODE_AGGREGATION)
            return d_fail(compiler, call->location, misuse_tag(action->kind),
                          "%s( ) requires an aggregation, without keys", call->text);
        const struct d_aggregation *found = g_hash_table_lookup(compiler->aggregations, name->text);
        if (!found)
            return d_fail(compiler, call->location, "D_PRINTA_AGGBAD",
                          "undefined aggregation: %s%s", name->text,
                          d_skipped_note(compiler, name->text));
        action->aggregations[action->aggregation_count++] = found;
    } while ((name = name->next));
    return true;
}

static bool prepend_epoch(struct d_compiler *compiler, struct d_node *call)
{
    struct d_node *epoch = d_node_new(compiler, (struct d_node){.kind = NODE_BUILTIN,
                                                                .location = call->location,
                                                                .type = &d_int,
                                                                .value = BUILTIN_NEXT_EPOCH});
    epoch->next = call->list;
    call->list = epoch;
    call->right = NULL;
    return true;
}

/* Turns the address and the size into one array. */
static bool prepare_tracemem(struct d_compiler *compiler, struct d_node *call)
{
    struct d_node *address = call->list, *size = address->next;
    if (!size->value || size->value > TRACEMEM_LIMIT)
        return d_fail(compiler, call->location, "D_TRACEMEM_SIZE",
                      "tracemem( ) argument #2 must be a constant from 1 to %d", TRACEMEM_LIMIT);
    address->next = NULL;
    const struct d_type *bytes =
        d_type_derive(compiler->arena, TYPE_ARRAY, &d_unsigned_char, size->value);
    call->list = d_node_new(compiler, (struct d_node){.kind = NODE_CAST,
                                                      .location = call->location,
                                                      .type = bytes,
                                                      .left = address});
    if (call->list)
        call->list->next = size->next;
    return call->list;
}

/* Leaves in call->list the values that the action records. */
static bool prepare_values(struct d_compiler *compiler, struct d_node *call,
                           struct d_action *action)
{
    const struct d_node *first = call->list;
    switch (action->kind) {
    case ACTION_PRINTF:
    case ACTION_SYSTEM:
    case ACTION_FREOPEN:
        call->list = first->next;
        return parse_format(compiler, call, first, action);
    case ACTION_PRINT:
        return first->type->size || d_fail(compiler, call->location, "D_PRINT_DYN",
                                           "print( ) may not be applied to a value of type %s",
                                           d_name_of(compiler, first->type));
    case ACTION_TRACEMEM:
        return prepare_tracemem(compiler, call);
    default:
        return action->kind < ACTION_PRINTA ||
               (find_aggregations(compiler, call, action) && prepend_epoch(compiler, call));
    }
}

/* What %s and setopt() take is recorded as a string, even if it is a pointer to char. */
static void record_as_strings(struct d_compiler *compiler, struct d_action *action)
{
    const struct d_type **value = action->values;
    for (unsigned i = 0; action->kind == ACTION_SETOPT && i < action->value_count; i++)
        value[i] = &compiler->string;
    for (const struct d_conversion *it = action->format; it && it->letter; it++, value++) {
        value += (it->width == FORMAT_FROM_ARGUMENT) + (it->precision == FORMAT_FROM_ARGUMENT);
        if ((*value)->kind == TYPE_POINTER && strchr("sS", it->letter))
            *value = &compiler->string;
    }
}

struct d_node *d_check_action(struct d_compiler *compiler, struct d_node *call,
                              enum d_action_kind kind)
{
    struct d_action *action = d_new(compiler->arena, struct d_action);
    action->kind = kind;
    if (!prepare_values(compiler, call, action))
        return NULL;
    action->values = d_new_array(compiler->arena, const struct d_type *, d_list_length(call->list));
    for (const struct d_node *value = call->list; value; value = value->next)
        action->values[action->value_count++] = value->type;

    if (kind == ACTION_PRINTA ? !check_printa(compiler, call, action)
                              : action->format && !check_printf(compiler, call, action))
        return NULL;
    if (kind != ACTION_PRINTA)
        record_as_strings(compiler, action);
    compiler->sets_options |= kind == ACTION_SETOPT;
    call->kind = NODE_ACTION;
    call->type = &d_void;
    call->value = compiler->program->actions->len;
    g_ptr_array_add(compiler->program->actions, action);
    return d_node_new(compiler, *call);
}
