/*
 * Pointers make a program's types one large graph with cycles. So a struct that is only pointed at
 * starts without members and waits in a queue, and recursion is only into what a type contains. A
 * struct that contains itself, which takes a damaged file, loses that member.
 */
#include "d/dwarf/import_types.h"

#include <dwarf.h>

#include "symbols/die.h"

enum {
    MAX_STRUCTS = 20000 /* for one argument; those that are further away stay incomplete */
};

struct compound {
    struct d_type type;
    Dwarf_Die die;
    enum {
        WAITING,
        FILLING,
        FILLED
    } state;
};

struct importer {
    d_arena *arena;
    GHashTable *compounds; /* by the address of their entry */
    GQueue waiting;
};

static const struct d_type *import(struct importer *importer, Dwarf_Die *die, bool is_pointed_at,
                                   int depth);

static const struct d_type *type_of(struct importer *importer, Dwarf_Die *die, bool is_pointed_at,
                                    int depth)
{
    Dwarf_Die type;
    return depth < D_TYPE_DEPTH_LIMIT && d_die_follow(die, DW_AT_type, &type)
               ? import(importer, &type, is_pointed_at, depth + 1)
               : &d_void;
}

/* The name after `prefix`, with what is not printable replaced, since print() shows it. */
static const char *name_of(struct importer *importer, const char *prefix, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    char *whole = g_strconcat(prefix, *prefix && name ? " " : "", name, NULL);
    for (char *at = whole; *at; at++)
        *at = g_ascii_isprint(*at) ? *at : '?';
    return d_keep(importer->arena, whole);
}

static const struct d_type *import_scalar(struct importer *importer, Dwarf_Die *die)
{
    bool is_enum = dwarf_tag(die) == DW_TAG_enumeration_type;
    uint64_t size = die_number(die, DW_AT_byte_size, 0);
    uint64_t encoding = die_number(die, DW_AT_encoding, DW_ATE_signed);
    if (!size || size > sizeof(uint64_t) || size & (size - 1) || encoding == DW_ATE_complex_float)
        return &d_void;
    struct d_type *type = d_new(importer->arena, struct d_type);
    *type =
        (struct d_type){.kind = encoding == DW_ATE_float ? TYPE_FLOAT : TYPE_INTEGER,
                        .name = name_of(importer, is_enum ? "enum" : "", die),
                        .size = size,
                        .alignment = size,
                        .is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char};
    Dwarf_Die child;
    FOR_EACH_CHILD(child, die)
    {
        if (dwarf_tag(&child) != DW_TAG_enumerator)
            continue;
        struct d_enumerator *enumerator = d_new(importer->arena, struct d_enumerator);
        *enumerator =
            (struct d_enumerator){name_of(importer, "", &child),
                                  die_number(&child, DW_AT_const_value, 0), type->enumerators};
        type->enumerators = enumerator;
    }
    return type;
}

/* Each child gives one dimension, the outermost first. One without a bound has no elements. */
static const struct d_type *import_array(struct importer *importer, Dwarf_Die *die, int depth)
{
    uint64_t counts[D_TYPE_DEPTH_LIMIT];
    size_t dimensions = 0;
    Dwarf_Die child;
    FOR_EACH_CHILD(child, die)
    {
        if (dimensions < G_N_ELEMENTS(counts))
            counts[dimensions++] = die_number(
                &child, DW_AT_count, die_number(&child, DW_AT_upper_bound, UINT64_MAX) + 1);
    }
    const struct d_type *type = type_of(importer, die, false, depth);
    while (dimensions--) {
        if (!type->size || counts[dimensions] > D_TYPE_SIZE_LIMIT / type->size)
            return &d_void;
        type = d_type_derive(importer->arena, TYPE_ARRAY, type, counts[dimensions]);
    }
    return type;
}

/* Before DWARF 4, a bit-field's offset counts from the most significant bit of its integer. */
static bool place_member(Dwarf_Die *die, struct d_member *member)
{
    uint64_t unit = 8 * member->type->size, bits = die_number(die, DW_AT_bit_size, 0);
    member->offset = d_die_member_offset(die);
    if (!bits)
        return true;
    if (!d_is_integer(member->type) || bits > unit)
        return false;
    uint64_t start = 8 * member->offset + unit - bits - die_number(die, DW_AT_bit_offset, 0);
    start = die_number(die, DW_AT_data_bit_offset, start);
    member->bits = bits;
    member->first_bit = start % unit;
    member->offset = (start - member->first_bit) / 8;
    return member->first_bit + bits <= unit;
}

/* A base class is an anonymous member, so its own members are found by their names. */
static bool import_member(struct importer *importer, const struct d_type *parent, Dwarf_Die *die,
                          struct d_member *member, int depth)
{
    int tag = dwarf_tag(die);
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
        dwarf_hasattr(die, DW_AT_declaration))
        return false;
    *member = (struct d_member){.name = dwarf_diename(die) ? name_of(importer, "", die) : NULL,
                                .type = type_of(importer, die, false, depth)};
    const struct d_type *type = member->type;
    return (type->size || type->kind == TYPE_ARRAY) && type->depth < D_TYPE_DEPTH_LIMIT &&
           (member->name ||
            (d_is_compound(type) && parent->count + type->count < D_MEMBER_LIMIT)) &&
           place_member(die, member) && member->offset <= parent->size &&
           type->size <= parent->size - member->offset;
}

static void fill(struct importer *importer, struct compound *compound, int depth)
{
    struct d_type *type = &compound->type;
    uint64_t size = die_number(&compound->die, DW_AT_byte_size, 0);
    struct d_member **end = &type->members, member;
    Dwarf_Die child;

    compound->state = FILLING;
    type->size = size <= D_TYPE_SIZE_LIMIT ? size : 0;
    FOR_EACH_CHILD(child, &compound->die)
    {
        if (!import_member(importer, type, &child, &member, depth))
            continue;
        *end = d_keep(importer->arena, g_memdup2(&member, sizeof member));
        end = &(*end)->next;
        type->count += 1 + (member.name ? 0 : member.type->count);
        type->depth = MAX(type->depth, member.type->depth + 1);
        type->alignment = MAX(type->alignment, member.type->alignment);
    }
    compound->state = FILLED;
}

static const struct d_type *import_compound(struct importer *importer, Dwarf_Die *die,
                                            bool is_pointed_at, int depth)
{
    struct compound *compound = g_hash_table_lookup(importer->compounds, die->addr);
    if (!compound) {
        bool is_union = dwarf_tag(die) == DW_TAG_union_type;
        compound = d_new(importer->arena, struct compound);
        compound->type =
            (struct d_type){.kind = is_union ? TYPE_UNION : TYPE_STRUCT,
                            .name = name_of(importer, is_union ? "union" : "struct", die),
                            .alignment = 1,
                            .is_imported = true};
        compound->die = *die;
        g_hash_table_insert(importer->compounds, die->addr, compound);
        g_queue_push_tail(&importer->waiting, compound);
    }
    if (!is_pointed_at && compound->state == WAITING)
        fill(importer, compound, depth);
    return is_pointed_at || compound->state == FILLED ? &compound->type : &d_void;
}

static const struct d_type *import_typedef(struct importer *importer, Dwarf_Die *die,
                                           bool is_pointed_at, int depth)
{
    const struct d_type *type = type_of(importer, die, is_pointed_at, depth);
    if (d_is_compound(type) && !type->typedef_name)
        ((struct d_type *)type)->typedef_name = name_of(importer, "", die);
    if (!d_is_integer(type))
        return type;
    struct d_type *named = d_keep(importer->arena, g_memdup2(type, sizeof *type));
    named->name = name_of(importer, "", die);
    return named;
}

static const struct d_type *import(struct importer *importer, Dwarf_Die *die, bool is_pointed_at,
                                   int depth)
{
    struct d_type *pointer;
    switch (dwarf_tag(die)) {
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type:
        return import_scalar(importer, die);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        pointer = d_keep(importer->arena, g_memdup2(&d_void_pointer, sizeof *pointer));
        pointer->target = type_of(importer, die, true, depth);
        return pointer;
    case DW_TAG_subroutine_type:
        return d_type_derive(importer->arena, TYPE_FUNCTION, type_of(importer, die, true, depth),
                             0);
    case DW_TAG_array_type:
        return import_array(importer, die, depth);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        return import_compound(importer, die, is_pointed_at, depth);
    case DW_TAG_typedef:
        return import_typedef(importer, die, is_pointed_at, depth);
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        return type_of(importer, die, is_pointed_at, depth);
    default:
        return &d_void;
    }
}

const struct d_type *d_import_type(d_arena *arena, Dwarf_Die *die)
{
    struct importer importer = {arena, g_hash_table_new(NULL, NULL), G_QUEUE_INIT};
    const struct d_type *type = type_of(&importer, die, false, 0);
    for (struct compound *next; (next = g_queue_pop_head(&importer.waiting));)
        if (next->state == WAITING && g_hash_table_size(importer.compounds) < MAX_STRUCTS)
            fill(&importer, next, 0);
    g_hash_table_unref(importer.compounds);
    return type;
}
