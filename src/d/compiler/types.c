#include "d/compiler/types.h"

#include <string.h>

#define BASIC(type_kind, spelling, bytes, sign)                                                    \
    {                                                                                              \
        .kind = (type_kind), .name = (spelling), .size = (bytes), .alignment = (bytes),            \
        .is_signed = (sign)                                                                        \
    }

const struct d_type d_void = BASIC(TYPE_VOID, "void", 0, false);
const struct d_type d_char = BASIC(TYPE_INTEGER, "char", 1, true);
const struct d_type d_unsigned_char = BASIC(TYPE_INTEGER, "unsigned char", 1, false);
const struct d_type d_short = BASIC(TYPE_INTEGER, "short", 2, true);
const struct d_type d_unsigned_short = BASIC(TYPE_INTEGER, "unsigned short", 2, false);
const struct d_type d_int = BASIC(TYPE_INTEGER, "int", 4, true);
const struct d_type d_unsigned = BASIC(TYPE_INTEGER, "unsigned int", 4, false);
const struct d_type d_long = BASIC(TYPE_INTEGER, "long", 8, true);
const struct d_type d_unsigned_long = BASIC(TYPE_INTEGER, "unsigned long", 8, false);
const struct d_type d_long_long = BASIC(TYPE_INTEGER, "long long", 8, true);
const struct d_type d_unsigned_long_long = BASIC(TYPE_INTEGER, "unsigned long long", 8, false);
const struct d_type d_int64 = BASIC(TYPE_INTEGER, "int64_t", 8, true);
const struct d_type d_uint64 = BASIC(TYPE_INTEGER, "uint64_t", 8, false);
const struct d_type d_float = BASIC(TYPE_FLOAT, "float", 4, false);
const struct d_type d_double = BASIC(TYPE_FLOAT, "double", 8, false);
const struct d_type d_long_double = BASIC(TYPE_FLOAT, "long double", 16, false);
const struct d_type d_stack = BASIC(TYPE_STACK, "stack", 0, false);
const struct d_type d_symbol = BASIC(TYPE_SYMBOL, "_usymaddr", 0, false);
const struct d_type d_address = BASIC(TYPE_ADDRESS, "_usymaddr", 0, false);
const struct d_type d_module = BASIC(TYPE_MODULE, "_usymaddr", 0, false);
const struct d_type d_void_pointer = {
    .kind = TYPE_POINTER, .size = 8, .alignment = 8, .depth = 1, .target = &d_void};

const struct d_type *d_type_derive(d_arena *arena, enum d_type_kind kind,
                                   const struct d_type *target, uint64_t count)
{
    struct d_type *type = d_new(arena, struct d_type);
    *type =
        (struct d_type){.kind = kind, .target = target, .count = count, .depth = target->depth + 1};
    if (kind == TYPE_POINTER) {
        type->size = type->alignment = sizeof(void *);
    } else if (kind == TYPE_ARRAY) {
        type->size = count * target->size;
        type->alignment = target->alignment;
    }
    return type;
}

static uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

/* As the System V ABI has it: a bit-field never straddles an aligned integer of its type. */
void d_type_lay_out(struct d_type *type, struct d_member *members)
{
    uint64_t end = 0; /* in bits */
    type->members = members;
    type->alignment = 1;
    for (struct d_member *member = members; member; member = member->next) {
        uint64_t unit = 8ull * member->type->alignment, start = type->kind == TYPE_UNION ? 0 : end;
        bool is_padding = !member->name && d_is_integer(member->type);
        uint64_t bits = member->bits || is_padding ? member->bits : 8 * member->type->size;

        if (!member->bits || start % unit + bits > unit)
            start = round_up(start, unit);
        member->first_bit = start % unit;
        member->offset = (start - member->first_bit) / 8;
        end = MAX(end, start + bits);
        if (!is_padding)
            type->alignment = MAX(type->alignment, member->type->alignment);
        type->count += 1 + (member->name ? 0 : member->type->count);
        type->depth = MAX(type->depth, member->type->depth + 1);
    }
    type->size = round_up(MAX(end, 1), 8ull * type->alignment) / 8;
}

bool d_type_member(const struct d_type *type, const char *name, struct d_member *found)
{
    for (const struct d_member *member = type->members; member; member = member->next) {
        if (member->name && g_str_equal(member->name, name)) {
            *found = *member;
            return true;
        }
        if (!member->name && d_type_member(member->type, name, found)) {
            found->offset += member->offset;
            return true;
        }
    }
    return false;
}

const char *d_type_name(d_arena *arena, const struct d_type *type)
{
    if (type->name)
        return type->typedef_name ? type->typedef_name : type->name;
    if (type->kind == TYPE_POINTER && type->target->kind == TYPE_FUNCTION)
        return d_keep(arena, g_strconcat(d_type_name(arena, type->target->target), " (*)()", NULL));
    const char *target = d_type_name(arena, type->target);
    if (type->kind == TYPE_ARRAY)
        return d_keep(arena, g_strdup_printf("%s [%" G_GUINT64_FORMAT "]", target, type->count));
    const char *suffix = type->kind == TYPE_FUNCTION     ? " ()"
                         : g_str_has_suffix(target, "*") ? "*"
                                                         : " *";
    return d_keep(arena, g_strconcat(target, suffix, NULL));
}

/* Each source file of the program has its own copy of a struct. An anonymous one goes by its
 * typedef. */
static bool is_same_import(const struct d_type *left, const struct d_type *right)
{
    return left->is_imported && right->is_imported && left->size == right->size &&
           g_str_equal(left->name, right->name) &&
           (strchr(left->name, ' ') || !g_strcmp0(left->typedef_name, right->typedef_name));
}

bool d_type_equal(const struct d_type *left, const struct d_type *right)
{
    if (left->kind != right->kind)
        return false;
    if (d_is_compound(left))
        return left == right || is_same_import(left, right);
    if (left->target)
        return left->count == right->count && d_type_equal(left->target, right->target);
    return left->kind == TYPE_STRING ||
           (left->size == right->size && left->is_signed == right->is_signed);
}

const struct d_type *d_type_promote(const struct d_type *left, const struct d_type *right)
{
    if (left->size != right->size)
        return left->size > right->size ? left : right;
    return left->is_signed && !right->is_signed ? right : left;
}

uint64_t d_type_narrow(const struct d_type *type, uint64_t value)
{
    if (!d_is_integer(type) || type->size >= 8)
        return value;
    unsigned unused = 64 - 8 * type->size;
    return type->is_signed ? (uint64_t)((int64_t)(value << unused) >> unused)
                           : value << unused >> unused;
}

enum script_encoding d_type_encoding(const struct d_type *type)
{
    if (!d_is_by_reference(type))
        return ENCODE_INTEGER;
    if (d_is_symbolic(type))
        return ENCODE_COUNTED;
    return type->kind == TYPE_STRING ? ENCODE_STRING_OR_ADDRESS : ENCODE_BYTES;
}
