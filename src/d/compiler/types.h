/* D's types, which are those of 64-bit C with strings, stacks and symbols added. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "d/compiler/arena.h"
#include "d/vm/bytecode.h"

enum {
    D_TYPE_DEPTH_LIMIT = 64,
    D_MEMBER_LIMIT = 1024,
    D_TYPE_SIZE_LIMIT = 1 << 30
};

enum d_type_kind {
    TYPE_VOID,
    TYPE_INTEGER, /* enums too */
    TYPE_FLOAT,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_STRUCT,
    TYPE_UNION,
    TYPE_FUNCTION,
    TYPE_STRING,
    TYPE_STACK,
    TYPE_SYMBOL,  /* usym(), ufunc() */
    TYPE_ADDRESS, /* uaddr() */
    TYPE_MODULE,  /* umod() */
};

struct d_member {
    const char *name; /* NULL for padding and for an anonymous struct or union */
    const struct d_type *type;
    uint64_t offset;
    unsigned first_bit, bits; /* within the integer at `offset`; `bits` is 0 if it is whole */
    struct d_member *next;
};

struct d_enumerator {
    const char *name;
    int64_t value;
    const struct d_enumerator *next;
};

struct d_type {
    enum d_type_kind kind;
    const char *name; /* NULL if it is derived from `target` */
    uint64_t size;    /* 0 while it is incomplete */
    unsigned alignment;
    bool is_signed;
    bool is_imported; /* a struct or union of the program's, of which there may be many copies */
    unsigned depth;   /* how many types it is built from, one within the other */
    const struct d_type *target; /* of a pointer, array or function */
    uint64_t
        count; /* an array's elements; a struct's members, counting those of anonymous members */
    struct d_member *members;
    const struct d_enumerator *enumerators; /* of an enum */
    const char *typedef_name; /* the first that a struct or union was given, or NULL */
};

extern const struct d_type d_void, d_char, d_unsigned_char, d_short, d_unsigned_short, d_int,
    d_unsigned, d_long, d_unsigned_long, d_long_long, d_unsigned_long_long, d_float, d_double,
    d_long_double, d_int64, d_uint64, d_void_pointer, d_stack, d_symbol, d_address, d_module;

const struct d_type *d_type_derive(d_arena *arena, enum d_type_kind kind,
                                   const struct d_type *target, uint64_t count);
/* Gives the members their offsets, and the struct or union its size. */
void d_type_lay_out(struct d_type *type, struct d_member *members);
/* Looks into anonymous members too. `found` gets the offset from the start of `type`. */
bool d_type_member(const struct d_type *type, const char *name, struct d_member *found);
const char *d_type_name(d_arena *arena, const struct d_type *type);

bool d_type_equal(const struct d_type *left, const struct d_type *right);
/* The type of arithmetic on two integers: the wider, and at equal width the unsigned. */
const struct d_type *d_type_promote(const struct d_type *left, const struct d_type *right);
/* What is left of a value in an integer of this type. */
uint64_t d_type_narrow(const struct d_type *type, uint64_t value);
/* How a value is stored in a record, or in an aggregation's key. */
enum script_encoding d_type_encoding(const struct d_type *type);

static inline bool d_is_integer(const struct d_type *type)
{
    return type->kind == TYPE_INTEGER;
}

/* Arrays count, as they do in C's expressions. */
static inline bool d_is_pointer(const struct d_type *type)
{
    return type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY;
}

/* A pointer to void or to a function, on which there is no arithmetic. */
static inline bool d_points_at_unknown_size(const struct d_type *type)
{
    return type->kind == TYPE_POINTER &&
           (type->target->kind == TYPE_VOID || type->target->kind == TYPE_FUNCTION);
}

static inline bool d_is_scalar(const struct d_type *type)
{
    return type->kind == TYPE_INTEGER || type->kind == TYPE_POINTER;
}

static inline bool d_is_compound(const struct d_type *type)
{
    return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION;
}

/* A string, or a pointer to or array of char. */
static inline bool d_is_text(const struct d_type *type)
{
    return type->kind == TYPE_STRING || (d_is_pointer(type) && d_is_integer(type->target) &&
                                         type->target->size == 1 && type->target->is_signed);
}

/* A register holds its address. */
static inline bool d_is_by_reference(const struct d_type *type)
{
    return type->kind >= TYPE_ARRAY;
}

/* A stack or a symbol: it can be traced or be an aggregation's key, and nothing else. */
static inline bool d_is_symbolic(const struct d_type *type)
{
    return type->kind >= TYPE_STACK;
}
