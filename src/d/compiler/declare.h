/* C's declarations and D's, as the parser hands them over. */
#pragma once

#include "d/compiler/compiler.h"

enum d_storage {
    STORAGE_GLOBAL,
    STORAGE_SELF,
    STORAGE_THIS,
    STORAGE_TYPEDEF,
    STORAGE_EXTERN
};

/* The keywords of a basic type are added up, so each has a few bits to count in. */
enum d_word {
    WORD_VOID = 1 << 0,
    WORD_CHAR = 1 << 3,
    WORD_SHORT = 1 << 6,
    WORD_INT = 1 << 9,
    WORD_LONG = 1 << 12,
    WORD_FLOAT = 1 << 15,
    WORD_DOUBLE = 1 << 18,
    WORD_SIGNED = 1 << 21,
    WORD_UNSIGNED = 1 << 24,
};

/* `*name[3]` is a pointer around an array around a name. */
struct d_declarator {
    enum d_declarator_kind {
        DECLARE_NAME,
        DECLARE_POINTER,
        DECLARE_ARRAY,
        DECLARE_KEYS,
        DECLARE_FUNCTION,
    } kind;
    const char *name; /* NULL if it is abstract */
    struct d_declarator *inner;
    struct d_node *detail; /* an array's size, or the list of its keys */
};

struct d_declarator *d_declarator_new(struct d_compiler *compiler, enum d_declarator_kind kind,
                                      struct d_declarator *inner, struct d_node *detail);
struct d_declarator *d_declarator_name(struct d_compiler *compiler, const char *name);

/* Returns 0 if the word is one too many. */
unsigned d_add_word(struct d_compiler *compiler, struct d_location location, unsigned words,
                    enum d_word word);
const struct d_type *d_basic_type(struct d_compiler *compiler, struct d_location location,
                                  unsigned words);
/* `kind` is TYPE_INTEGER for an enum. A NULL tag makes a new type. */
struct d_type *d_tagged_type(struct d_compiler *compiler, enum d_type_kind kind, const char *tag);
const struct d_type *d_define_compound(struct d_compiler *compiler, struct d_location location,
                                       enum d_type_kind kind, const char *tag,
                                       struct d_node *members);
bool d_define_enumerator(struct d_compiler *compiler, struct d_location location, const char *name,
                         struct d_node *value);

/* Gives a NODE_NAME with the name and type. An associative array's keys are its list. */
struct d_node *d_apply_declarator(struct d_compiler *compiler, struct d_location location,
                                  const struct d_type *base, const struct d_declarator *declarator);
bool d_check_prototype(struct d_compiler *compiler, const struct d_node *parameters,
                       bool is_variadic);
/* These take what d_apply_declarator gave. */
bool d_declare(struct d_compiler *compiler, enum d_storage storage, const struct d_node *declared);
bool d_define_inline(struct d_compiler *compiler, const struct d_node *declared,
                     struct d_node *definition);
bool d_define_translator(struct d_compiler *compiler, const struct d_type *to,
                         const struct d_node *input, struct d_node *members);

struct d_node *d_offset_of(struct d_compiler *compiler, struct d_location location,
                           const struct d_type *type, const char *name);
