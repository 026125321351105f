/* Gives each expression its type, and folds constants. */
#include <string.h>

#include "d/compiler/compiler.h"

bool d_is_null(const struct d_node *node)
{
    return node->kind == NODE_INTEGER && !node->value;
}

static bool pointers_agree(const struct d_type *left, const struct d_type *right)
{
    const struct d_type *one = left->target, *other = right->target;
    return one->kind == TYPE_VOID || other->kind == TYPE_VOID || d_type_equal(one, other) ||
           (d_is_integer(one) && d_is_integer(other) && one->size == other->size);
}

bool d_is_compatible(const struct d_type *type, const struct d_node *node)
{
    const struct d_type *given = node->type;
    if (d_is_text(type) && d_is_text(given))
        return true;
    if (d_is_integer(type))
        return d_is_integer(given);
    if (type->kind == TYPE_POINTER)
        return d_is_null(node) || (d_is_pointer(given) && pointers_agree(type, given)) ||
               (given->kind == TYPE_STRING && type->target->kind == TYPE_VOID);
    if (type->kind == TYPE_STRING)
        return d_is_null(node) || d_type_equal(given, &d_void_pointer);
    return d_type_equal(type, given);
}

struct d_node *d_convert(struct d_compiler *compiler, struct d_node *node,
                         const struct d_type *type)
{
    if (node->kind == NODE_INTEGER && d_is_scalar(type))
        return d_node_integer(compiler, node->location, type, d_type_narrow(type, node->value));
    if (!d_is_integer(type) && (type->kind == TYPE_ARRAY || d_type_equal(type, node->type)))
        return node;
    return d_node_new(
        compiler,
        (struct d_node){.kind = NODE_CAST, .location = node->location, .type = type, .left = node});
}

const struct d_type *d_key_type(struct d_compiler *compiler, const struct d_node *key)
{
    return key->type->kind == TYPE_ARRAY && d_is_text(key->type) ? &compiler->string : key->type;
}

struct d_node *d_subroutine(struct d_compiler *compiler, struct d_location location,
                            enum script_subroutine subroutine, const struct d_type *type,
                            struct d_node *arguments)
{
    return d_node_new(compiler, (struct d_node){.kind = NODE_SUBROUTINE,
                                                .location = location,
                                                .type = type,
                                                .value = subroutine,
                                                .list = arguments});
}

static struct d_node *typed(struct d_compiler *compiler, struct d_node *node,
                            const struct d_type *type)
{
    node->type = type;
    return d_node_new(compiler, *node);
}

/* For the error about a value that is no pointer: says why, if it is an args[N] without a type. */
static const char *untyped_note(struct d_compiler *compiler, const struct d_node *node)
{
    if (node->kind != NODE_ARGUMENT || !node->text)
        return "";
    return d_keep(compiler->arena, g_strdup_printf(" (args[%d] is a plain integer here: %s)",
                                                   (int)node->value, node->text));
}

static struct d_node *dereference(struct d_compiler *compiler, struct d_node *pointer)
{
    const struct d_type *type = pointer->type;
    if (!d_is_pointer(type) && type->kind != TYPE_STRING)
        return d_fail(compiler, pointer->location, "D_DEREF_NONPTR",
                      "cannot dereference non-pointer type%s", untyped_note(compiler, pointer));
    type = type->kind == TYPE_STRING ? &d_char : type->target;
    if (!type->size)
        return d_fail(compiler, pointer->location,
                      type->kind == TYPE_VOID ? "D_DEREF_VOID" : "D_DEREF_FUNC",
                      "cannot dereference pointer to %s", d_name_of(compiler, type));
    return d_node_new(compiler, (struct d_node){.kind = NODE_DEREFERENCE,
                                                .location = pointer->location,
                                                .type = type,
                                                .left = pointer});
}

static struct d_node *check_address(struct d_compiler *compiler, struct d_node *node)
{
    const struct d_node *object = node->left;
    if (object->kind == NODE_VARIABLE)
        return d_fail(compiler, node->location, "D_ADDROF_VAR",
                      "cannot take address of dynamic variable");
    if (object->kind == NODE_MEMBER && object->member->bits)
        return d_fail(compiler, node->location, "D_ADDROF_BITFIELD",
                      "cannot take address of bit-field");
    if (object->kind != NODE_VARIABLE && object->kind != NODE_MEMBER &&
        object->kind != NODE_INDEX && object->kind != NODE_DEREFERENCE)
        return d_fail(compiler, node->location, "D_ADDROF_LVAL",
                      "unacceptable operand for unary & operator");
    return typed(compiler, node, d_type_derive(compiler->arena, TYPE_POINTER, object->type, 0));
}

/* One member of a translation is worked out alone, without the others. */
static struct d_node *translated_member(struct d_compiler *compiler, const struct d_node *node,
                                        const struct d_node *xlate)
{
    const struct d_node *member = xlate->right;
    while (member && !g_str_equal(member->text, node->text))
        member = member->next;
    if (!member)
        return d_fail(compiler, node->location, "D_XLATE_NOCONV",
                      "translator does not define conversion for member: %s", node->text);
    struct d_node *value = d_convert(compiler, member->left, member->type);
    if (!value)
        return NULL;
    return d_node_new(compiler, (struct d_node){.kind = NODE_EXPANSION,
                                                .location = node->location,
                                                .type = value->type,
                                                .variable = xlate->variable,
                                                .list = xlate->list,
                                                .left = value});
}

/* The same where inlines, such as fds[], lead to the translation. Their parameters stay bound. */
static struct d_node *expanded_member(struct d_compiler *compiler, const struct d_node *node,
                                      const struct d_node *object)
{
    if (object->kind == NODE_XLATE)
        return translated_member(compiler, node, object);
    struct d_node expansion = *object;
    if (!(expansion.left = expanded_member(compiler, node, object->left)) || !object->list)
        return expansion.left;
    return typed(compiler, &expansion, expansion.left->type);
}

static struct d_node *check_member(struct d_compiler *compiler, struct d_node *node)
{
    const char *spelling = node->kind == NODE_ARROW ? "->" : ".";
    const struct d_type *type = node->left->type;
    if (node->kind == NODE_ARROW && !d_is_pointer(type))
        return d_fail(compiler, node->location, "D_OP_PTR",
                      "operator -> must be applied to a pointer%s",
                      untyped_note(compiler, node->left));
    type = node->kind == NODE_ARROW ? type->target : type;
    if (!d_is_compound(type))
        return d_fail(compiler, node->location, "D_OP_SOU",
                      "operator %s cannot be applied to type \"%s\"; must be applied to a struct "
                      "or union",
                      spelling, d_name_of(compiler, node->left->type));
    if (!type->size)
        return d_fail(compiler, node->location, "D_OP_INCOMPLETE",
                      "operator %s cannot be applied to a forward declaration: no %s definition is "
                      "available",
                      spelling, type->name);
    node->member = d_new(compiler->arena, struct d_member);
    if (!d_type_member(type, node->text, node->member))
        return d_fail(compiler, node->location, "D_TYPE_MEMBER", "%s is not a member of %s",
                      node->text, type->name);

    const struct d_node *object = node->left;
    while (object->kind == NODE_EXPANSION)
        object = object->left;
    if (object->kind == NODE_XLATE)
        return expanded_member(compiler, node, node->left);
    if (node->kind == NODE_ARROW && !(node->left = dereference(compiler, node->left)))
        return NULL;
    node->kind = NODE_MEMBER;
    return typed(compiler, node, node->member->type);
}

static struct d_node *check_xlate(struct d_compiler *compiler, struct d_node *node)
{
    const struct d_type *to = node->type->kind == TYPE_POINTER ? node->type->target : node->type;
    const struct d_translator *best = NULL;
    if (!d_check_list(compiler, &node->list))
        return NULL;
    for (const struct d_translator *it = compiler->translators; it; it = it->next)
        if (it->to == to && d_is_compatible(it->from, node->list) &&
            (!best || d_type_equal(it->from, node->list->type)))
            best = it;
    if (!best)
        return d_fail(compiler, node->location, "D_XLATE_NONE",
                      "cannot translate from \"%s\" to \"%s\"",
                      d_name_of(compiler, node->list->type), d_name_of(compiler, node->type));
    node->variable = best->input;
    node->right = best->members;
    return d_node_new(compiler, *node);
}

static struct d_node *check_cast(struct d_compiler *compiler, struct d_node *node)
{
    const struct d_type *to = node->type, *from = node->left->type;
    bool is_word = d_is_scalar(from) || d_is_pointer(from) || from->kind == TYPE_STRING;
    if ((is_word && (d_is_scalar(to) || to->kind == TYPE_STRING)) || to->kind == TYPE_VOID ||
        d_type_equal(to, from))
        return d_convert(compiler, node->left, to);
    return d_fail(compiler, node->location, "D_CAST_INVAL",
                  "invalid cast expression: \"%s\" to \"%s\"", d_name_of(compiler, from),
                  d_name_of(compiler, to));
}

static struct d_node *check_stringof(struct d_compiler *compiler, struct d_node *node)
{
    const struct d_type *from = node->left->type;
    if (!d_is_scalar(from) && !d_is_pointer(from) && from->kind != TYPE_STRING)
        return d_fail(compiler, node->location, "D_STRINGOF_TYPE",
                      "cannot apply stringof to a value of type %s", d_name_of(compiler, from));
    return d_convert(compiler, node->left, &compiler->string);
}

static struct d_node *check_sizeof(struct d_compiler *compiler, struct d_node *node)
{
    if (node->left && !(node->left = d_check_value(compiler, node->left)))
        return NULL;
    const struct d_node *operand = node->left;
    uint64_t size = (operand ? operand->type : node->type)->size;
    if (operand && operand->kind == NODE_STRING)
        size = strlen(operand->text) + 1;
    if (operand && operand->kind == NODE_MEMBER && operand->member->bits)
        return d_fail(compiler, node->location, "D_SIZEOF_BITFIELD",
                      "cannot apply sizeof to a bit-field");
    if (!size)
        return d_fail(compiler, node->location, "D_SIZEOF_TYPE",
                      "cannot apply sizeof to an operand of unknown size");
    return d_node_integer(compiler, node->location, &d_unsigned_long, size);
}

static const struct d_type *common_type(struct d_compiler *compiler, const struct d_node *left,
                                        const struct d_node *right)
{
    if (d_is_integer(left->type) && d_is_integer(right->type))
        return d_type_promote(left->type, right->type);
    if (d_is_text(left->type) && d_is_text(right->type) &&
        (left->type->kind != TYPE_POINTER || right->type->kind != TYPE_POINTER))
        return &compiler->string;
    if (d_is_compatible(left->type, right))
        return left->type;
    return d_is_compatible(right->type, left) ? right->type : NULL;
}

/* With a constant condition the other arm is never looked at, and this one may be an action. */
static struct d_node *check_conditional(struct d_compiler *compiler, struct d_node *node,
                                        bool is_statement)
{
    if (!(node->condition = d_check_value(compiler, node->condition)))
        return NULL;
    if (!d_is_scalar(node->condition->type))
        return d_fail(compiler, node->location, "D_OP_SCALAR",
                      "operator ?: expression must be of scalar type");
    if (node->condition->kind == NODE_INTEGER) {
        compiler->is_statement = is_statement;
        return d_check(compiler, node->condition->value ? node->left : node->right);
    }
    if (!(node->left = d_check_value(compiler, node->left)) ||
        !(node->right = d_check_value(compiler, node->right)))
        return NULL;
    const struct d_type *type = common_type(compiler, node->left, node->right);
    if (!type)
        return d_fail(compiler, node->location, "D_OP_INCOMPAT",
                      "operator ?: operands must have compatible types");
    return typed(compiler, node, type);
}

static struct d_node *check_comma(struct d_compiler *compiler, struct d_node *node,
                                  bool is_statement)
{
    compiler->is_statement = is_statement;
    if (!(node->left = d_check(compiler, node->left)))
        return NULL;
    compiler->is_statement = is_statement;
    if (!(node->right = d_check(compiler, node->right)))
        return NULL;
    return typed(compiler, node, node->right->type);
}

/* The kinds whose operands are plain values. */
static struct d_node *check_operation(struct d_compiler *compiler, struct d_node *node)
{
    node->left->is_address_only = node->kind == NODE_ADDRESS;
    if (!(node->left = d_check_value(compiler, node->left)) ||
        (node->right && !(node->right = d_check_value(compiler, node->right))))
        return NULL;
    switch (node->kind) {
    case NODE_UNARY:
        return d_check_unary(compiler, node);
    case NODE_BINARY:
        return d_check_binary(compiler, node);
    case NODE_DEREFERENCE:
        return dereference(compiler, node->left);
    case NODE_ADDRESS:
        return check_address(compiler, node);
    case NODE_CAST:
        return check_cast(compiler, node);
    case NODE_STRINGOF:
        return check_stringof(compiler, node);
    default:
        return check_member(compiler, node);
    }
}

static bool names_aggregation(const struct d_node *node)
{
    return (node->kind == NODE_INDEX ? node->left : node)->kind == NODE_AGGREGATION;
}

struct d_node *d_check(struct d_compiler *compiler, struct d_node *node)
{
    bool is_statement = compiler->is_statement;
    compiler->is_statement = false;

    if (node->kind == NODE_ASSIGN && is_statement && names_aggregation(node->left))
        return d_check_aggregation(compiler, node);
    if (node->kind == NODE_ADDRESS && names_aggregation(node->left))
        return d_fail(compiler, node->location, "D_ADDROF_VAR",
                      "cannot take address of an aggregation");
    switch (node->kind) {
    case NODE_INTEGER:
    case NODE_STRING:
    case NODE_BUILTIN:
        return node;
    case NODE_AGGREGATION:
        return d_fail(compiler, node->location, is_statement ? "D_AGG_NULL" : "D_OP_DYN",
                      "%s can only be given an aggregating function's result, in a statement of "
                      "its own",
                      node->text);
    case NODE_NAME:
        return d_check_name(compiler, node);
    case NODE_INDEX:
        return d_check_index(compiler, node);
    case NODE_ASSIGN:
        return d_check_assignment(compiler, node);
    case NODE_CALL:
        return d_check_call(compiler, node, is_statement);
    case NODE_CONDITIONAL:
        return check_conditional(compiler, node, is_statement);
    case NODE_COMMA:
        return check_comma(compiler, node, is_statement);
    case NODE_SIZEOF:
        return check_sizeof(compiler, node);
    case NODE_XLATE:
        return check_xlate(compiler, node);
    default:
        return check_operation(compiler, node);
    }
}

struct d_node *d_check_value(struct d_compiler *compiler, struct d_node *node)
{
    if (!(node = d_check(compiler, node)))
        return NULL;
    if (node->type->kind == TYPE_VOID)
        return d_fail(compiler, node->location, "D_OP_ACT",
                      "an expression of type void cannot be used as a value");
    if (node->type->kind == TYPE_FLOAT && node->type->size > sizeof(double))
        return d_fail(compiler, node->location, "D_OP_ARITH", "long double is not supported");
    return node;
}

bool d_check_list(struct d_compiler *compiler, struct d_node **list)
{
    for (; *list; list = &(*list)->next) {
        struct d_node *next = (*list)->next;
        (*list)->next = NULL;
        if (!(*list = d_check_value(compiler, *list)))
            return false;
        (*list)->next = next;
    }
    return true;
}

bool d_check_constant(struct d_compiler *compiler, struct d_node *node, const char *tag,
                      const char *what, int64_t *value)
{
    if (!(node = d_check_value(compiler, node)))
        return false;
    if (node->kind != NODE_INTEGER)
        return d_fail(compiler, node->location, tag, "%s must be an integral constant expression",
                      what);
    *value = node->value;
    return true;
}
