/*
 * What the compiler's passes share.
 *
 *   text -> lexer.l, parser.y -> syntax tree -> check/ -> typed tree -> generate*.c -> bytecode
 *
 * Declarations take effect as they are parsed (declare.c), because the lexer must know type names.
 * A source's clauses are checked once all of it is parsed, in order, since the first assignment
 * gives a variable its type. The first error ends the compilation: a function that returns NULL or
 * false has reported one.
 */
#pragma once

#include "d/compiler/program.h"

enum {
    D_NESTING_LIMIT = 500
};

enum d_node_kind {
    NODE_INTEGER,     /* value */
    NODE_STRING,      /* text */
    NODE_NAME,        /* text, in the space `value` */
    NODE_AGGREGATION, /* text[list] */
    NODE_INDEX,       /* left[list]; once checked, left[right] */
    NODE_CALL,        /* text(list) */
    NODE_MEMBER,      /* left.text */
    NODE_ARROW,       /* left->text */
    NODE_UNARY,       /* operation left */
    NODE_DEREFERENCE,
    NODE_ADDRESS,
    NODE_BINARY, /* left operation right */
    NODE_ASSIGN, /* left operation= right; `value` is 1 if it gives the old value, as x++ does */
    NODE_CONDITIONAL, /* condition ? left : right */
    NODE_COMMA,
    NODE_CAST, /* (type)left */
    NODE_SIZEOF,
    NODE_STRINGOF,
    NODE_XLATE, /* xlate<type>(list); once checked, `right` is the translator's members */
    NODE_IF,    /* if (condition) left else right, which are lists */

    /* Only the checker makes these. */
    NODE_VARIABLE,       /* variable[list] */
    NODE_EXPANSION,      /* left, with the parameters of `variable` standing for list */
    NODE_ARGUMENT,       /* arg`value`; for an args[N] without a type, `text` says why */
    NODE_TYPED_ARGUMENT, /* args[`value`] */
    NODE_BUILTIN,        /* enum script_builtin `value` */
    NODE_SUBROUTINE,     /* enum script_subroutine `value`, of list */
    NODE_ACTION,         /* records the action number `value` with list; left is evaluated first */
    NODE_AGGREGATE,      /* aggregation[list] gets left, with the weight right */
};

enum d_operation {
    OPERATION_NONE,
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_DIVIDE,
    OPERATION_REMAINDER,
    OPERATION_AND,
    OPERATION_OR,
    OPERATION_XOR,
    OPERATION_SHIFT_LEFT,
    OPERATION_SHIFT_RIGHT,
    OPERATION_EQUAL, /* the comparisons, from here */
    OPERATION_NOT_EQUAL,
    OPERATION_LESS,
    OPERATION_LESS_OR_EQUAL,
    OPERATION_GREATER,
    OPERATION_GREATER_OR_EQUAL,
    OPERATION_LOGICAL_AND, /* the logical ones, from here */
    OPERATION_LOGICAL_OR,
    OPERATION_LOGICAL_XOR,
    OPERATION_NOT,
    OPERATION_COMPLEMENT,
};

struct d_node {
    enum d_node_kind kind;
    enum d_operation operation;
    bool is_signed;       /* whether the operation is */
    bool is_address_only; /* it is the operand of &, so a subscript may be out of bounds */
    struct d_location location;
    unsigned depth;
    const struct d_type *type;
    uint64_t value;
    const char *text;
    struct d_node *condition, *left, *right, *list;
    struct d_node *next; /* in a list */
    struct d_variable *variable;
    struct d_aggregation *aggregation;
    struct d_member *member;
};

struct d_list {
    struct d_node *first, *last;
};

struct d_variable {
    enum {
        VARIABLE_STORED,
        VARIABLE_INLINE,
        VARIABLE_PARAMETER
    } kind;
    const char *name;
    enum script_space space;
    const struct d_type *type;
    bool is_predefined; /* a script may define its own in its place */
    bool has_declared_keys;
    unsigned key_count;
    const struct d_type *keys[SCRIPT_KEY_LIMIT];
    struct d_node *definition;     /* of an inline; enumerators are inlines too */
    struct d_variable *parameters; /* of an inline: one for each key */

    /* The generator sets these. */
    bool is_placed, is_dense;
    uint32_t place; /* an offset in its space, that of its schema, or a parameter's register */
};

/* One inline for each member, of one parameter. */
struct d_translator {
    const struct d_type *from, *to;
    struct d_variable *input; /* an inline that only holds the parameter */
    struct d_node *members;   /* NODE_MEMBER, each with its definition as `left` */
    struct d_translator *next;
};

struct d_clause {
    const struct d_source *source;
    struct d_location location;
    guint first_description, description_count;
    struct d_node *predicate, *body;
    struct d_node *arguments[SCRIPT_ARGUMENT_LIMIT]; /* args[N], once it has been used */
};

struct d_compiler {
    struct d_program *program;
    d_arena *arena;
    const struct d_request *request;
    const struct d_source *source; /* NULL in the prelude */
    GError *error;

    struct d_type string; /* its size follows the option strsize */
    GHashTable *typedefs, *tags, *variables[SPACE_CONSTANT], *aggregations;
    GHashTable *predefined_types; /* the names, among the first two, that the prelude gave */
    struct d_translator *translators;
    const struct d_variable *expanding; /* the inline whose parameters are in scope, or NULL */
    int64_t next_enumerator;
    const struct d_enumerator *enumerators; /* of the enum that is being parsed, last first */
    struct d_list pragma_names;             /* what the source's pragmas refer to */
    GHashTable *skipped_names; /* what a skipped clause failed to define -> its first description */
    GPtrArray *clauses;
    struct d_clause *clause; /* the one that is being checked, or NULL */
    bool *arguments_used;
    bool wants_stacks, sets_options;
    bool is_statement; /* the node that is about to be checked may be an action */
};

/* compile.c */
G_GNUC_PRINTF(4, 5)
void *d_fail(struct d_compiler *compiler, struct d_location location, const char *tag,
             const char *format, ...);

static inline const char *d_name_of(struct d_compiler *compiler, const struct d_type *type)
{
    return d_type_name(compiler->arena, type);
}

/* lexer.l */
bool d_parse(struct d_compiler *compiler, const char *text, size_t length);

/* characters.c */
/* Reports the character at `text`, which is not ASCII, as a syntax error. */
void d_refuse_character(struct d_compiler *compiler, struct d_location location, const char *text);
/* Refuses a text that holds a character which only looks like a plain one. */
bool d_check_characters(struct d_compiler *compiler, struct d_location location, const char *text);

/* syntax.c */
struct d_node *d_node_new(struct d_compiler *compiler, struct d_node node);
struct d_node *d_node_integer(struct d_compiler *compiler, struct d_location location,
                              const struct d_type *type, uint64_t value);
struct d_node *d_node_join_strings(struct d_compiler *compiler, struct d_node *first,
                                   const struct d_node *second);
struct d_list d_list_append(struct d_list list, struct d_node *node);
unsigned d_list_length(const struct d_node *list);
bool d_add_clause(struct d_compiler *compiler, struct d_node *descriptions,
                  struct d_node *predicate, struct d_node *body);

/* tokens.c */
struct d_node *d_read_integer(struct d_compiler *compiler, struct d_location location,
                              const char *text);
struct d_node *d_read_character(struct d_compiler *compiler, struct d_location location,
                                const char *quoted);
struct d_node *d_read_string(struct d_compiler *compiler, struct d_location location,
                             const char *quoted);
/* Gives an integer, a string, a name or, for $target, an expression. */
struct d_node *d_read_macro(struct d_compiler *compiler, struct d_location location,
                            const char *text);
/* Replaces each macro but $target. */
const char *d_expand_macros(struct d_compiler *compiler, struct d_location location,
                            const char *text);

/* directives.c */
/* Acts on a line that begins with #, which may move `location`. */
bool d_read_directive(struct d_compiler *compiler, struct d_location *location, const char *text);
/* At the end of a source, refuses a pragma about a name that was never declared. */
bool d_check_pragma_names(struct d_compiler *compiler);

/* check/expressions.c */
struct d_node *d_check(struct d_compiler *compiler, struct d_node *node);
/* The same, for what must give a value. */
struct d_node *d_check_value(struct d_compiler *compiler, struct d_node *node);
bool d_check_list(struct d_compiler *compiler, struct d_node **list);
bool d_check_constant(struct d_compiler *compiler, struct d_node *node, const char *tag,
                      const char *what, int64_t *value);
bool d_is_null(const struct d_node *node);
/* Whether a value can be assigned or passed to something of the type. */
bool d_is_compatible(const struct d_type *type, const struct d_node *node);
struct d_node *d_convert(struct d_compiler *compiler, struct d_node *node,
                         const struct d_type *type);

/* The type by which a value is a key. */
const struct d_type *d_key_type(struct d_compiler *compiler, const struct d_node *key);
struct d_node *d_subroutine(struct d_compiler *compiler, struct d_location location,
                            enum script_subroutine subroutine, const struct d_type *type,
                            struct d_node *arguments);

/* check/operators.c: the operands are checked already. */
struct d_node *d_check_unary(struct d_compiler *compiler, struct d_node *node);
struct d_node *d_check_binary(struct d_compiler *compiler, struct d_node *node);
/* Multiplies an integer by the size of what the pointer points at. */
struct d_node *d_scale(struct d_compiler *compiler, struct d_node *integer,
                       const struct d_type *pointer);
const char *d_operation_name(enum d_operation operation);

/* check/variables.c */
bool d_is_builtin(const char *name);
/* With its self-> or this->. */
const char *d_full_name(struct d_compiler *compiler, const struct d_node *name);
struct d_node *d_check_name(struct d_compiler *compiler, struct d_node *node);
struct d_node *d_check_index(struct d_compiler *compiler, struct d_node *node);
struct d_node *d_check_assignment(struct d_compiler *compiler, struct d_node *node);
/* `keys` are checked already. */
bool d_check_keys(struct d_compiler *compiler, struct d_location location, const char *name,
                  const struct d_type *const *types, unsigned count, const struct d_node *keys);

/* check/calls.c */
struct d_node *d_check_call(struct d_compiler *compiler, struct d_node *node, bool is_statement);
/* See the table there for `prototype`. */
bool d_check_arguments(struct d_compiler *compiler, struct d_node *call, const char *prototype);

/* check/actions.c: turns a call whose arguments are checked into a NODE_ACTION. */
struct d_node *d_check_action(struct d_compiler *compiler, struct d_node *call,
                              enum d_action_kind kind);

/* check/aggregations.c */
bool d_is_aggregating_function(const char *name);
struct d_node *d_check_aggregation(struct d_compiler *compiler, struct d_node *assignment);

/* check/clauses.c */
/* For the error about an undefined name: says which skipped clause should have defined it, or is
 * "". */
const char *d_skipped_note(struct d_compiler *compiler, const char *name);
/* Refuses a description that needs a kernel, unless -Z allows it. */
bool d_check_providers(struct d_compiler *compiler);
bool d_check_clause(struct d_compiler *compiler, struct d_clause *clause);

/* generate_program.c */
bool d_generate(struct d_compiler *compiler);
