/* Unary and binary operators. Arithmetic is done in 64 bits whatever the type of its result. */
#include "d/compiler/compiler.h"

const char *d_operation_name(enum d_operation operation)
{
    static const char *const names[] = {"",   "+",  "-",  "*",  "/",  "%", "&",  "|",
                                        "^",  "<<", ">>", "==", "!=", "<", "<=", ">",
                                        ">=", "&&", "||", "^^", "!",  "~"};
    G_STATIC_ASSERT(G_N_ELEMENTS(names) == OPERATION_COMPLEMENT + 1);
    return names[operation];
}

struct d_node *d_check_unary(struct d_compiler *compiler, struct d_node *node)
{
    const struct d_node *operand = node->left;
    bool is_not = node->operation == OPERATION_NOT;
    if (!(is_not ? d_is_scalar : d_is_integer)(operand->type))
        return d_fail(compiler, node->location, is_not ? "D_OP_SCALAR" : "D_OP_INT",
                      "operator %s requires an operand of %s type",
                      d_operation_name(node->operation), is_not ? "scalar" : "integral");
    node->type = is_not ? &d_int : operand->type;
    if (operand->kind != NODE_INTEGER)
        return d_node_new(compiler, *node);

    uint64_t value = is_not                                    ? !operand->value
                     : node->operation == OPERATION_COMPLEMENT ? ~operand->value
                     : node->operation == OPERATION_SUBTRACT   ? -operand->value
                                                               : operand->value;
    return d_node_integer(compiler, node->location, node->type,
                          node->type->is_signed ? value : d_type_narrow(node->type, value));
}

static uint64_t fold(enum d_operation operation, uint64_t left, uint64_t right, bool is_signed)
{
    switch (operation) {
    case OPERATION_ADD:
        return left + right;
    case OPERATION_SUBTRACT:
        return left - right;
    case OPERATION_MULTIPLY:
        return left * right;
    case OPERATION_DIVIDE:
        return is_signed ? (uint64_t)((__int128)(int64_t)left / (int64_t)right) : left / right;
    case OPERATION_REMAINDER:
        return left - right * fold(OPERATION_DIVIDE, left, right, is_signed);
    case OPERATION_AND:
        return left & right;
    case OPERATION_OR:
        return left | right;
    case OPERATION_XOR:
        return left ^ right;
    case OPERATION_SHIFT_LEFT:
        return left << (right & 63);
    case OPERATION_SHIFT_RIGHT:
        return is_signed ? (uint64_t)((int64_t)left >> (right & 63)) : left >> (right & 63);
    case OPERATION_EQUAL:
        return left == right;
    case OPERATION_NOT_EQUAL:
        return left != right;
    case OPERATION_LESS:
        return is_signed ? (int64_t)left < (int64_t)right : left < right;
    case OPERATION_LESS_OR_EQUAL:
        return !fold(OPERATION_LESS, right, left, is_signed);
    case OPERATION_GREATER:
        return fold(OPERATION_LESS, right, left, is_signed);
    case OPERATION_GREATER_OR_EQUAL:
        return !fold(OPERATION_LESS, left, right, is_signed);
    case OPERATION_LOGICAL_AND:
        return left && right;
    case OPERATION_LOGICAL_OR:
        return left || right;
    default:
        return !left != !right;
    }
}

static struct d_node *binary(struct d_compiler *compiler, enum d_operation operation,
                             struct d_node *left, struct d_node *right, const struct d_type *type,
                             bool is_signed)
{
    if (!left || !right)
        return NULL;
    if ((operation == OPERATION_DIVIDE || operation == OPERATION_REMAINDER) && d_is_null(right))
        return d_fail(compiler, right->location, "D_DIV_ZERO",
                      "expression contains division by zero");
    if (left->kind == NODE_INTEGER && right->kind == NODE_INTEGER)
        return d_node_integer(compiler, left->location, type,
                              fold(operation, left->value, right->value, is_signed));
    return d_node_new(compiler, (struct d_node){.kind = NODE_BINARY,
                                                .operation = operation,
                                                .is_signed = is_signed,
                                                .location = left->location,
                                                .type = type,
                                                .left = left,
                                                .right = right});
}

static struct d_node *element_size(struct d_compiler *compiler, struct d_location location,
                                   const struct d_type *pointer)
{
    return d_node_integer(compiler, location, &d_long,
                          pointer->target && pointer->target->size ? pointer->target->size : 1);
}

struct d_node *d_scale(struct d_compiler *compiler, struct d_node *integer,
                       const struct d_type *pointer)
{
    struct d_node *size = element_size(compiler, integer->location, pointer);
    return size->value == 1 ? integer
                            : binary(compiler, OPERATION_MULTIPLY, integer, size, &d_long, true);
}

static struct d_node *refuse_operands(struct d_compiler *compiler, const struct d_node *node)
{
    return d_fail(compiler, node->location, "D_OP_INCOMPAT",
                  "operands have incompatible types: \"%s\" %s \"%s\"",
                  d_name_of(compiler, node->left->type), d_operation_name(node->operation),
                  d_name_of(compiler, node->right->type));
}

static struct d_node *check_pointer_arithmetic(struct d_compiler *compiler, struct d_node *node)
{
    bool swapped = node->operation == OPERATION_ADD && d_is_integer(node->left->type);
    struct d_node *pointer = swapped ? node->right : node->left;
    struct d_node *other = swapped ? node->left : node->right;
    if (pointer->type->kind == TYPE_STRING && d_is_integer(other->type))
        return binary(compiler, node->operation, pointer, other, pointer->type, false);
    if (!d_is_pointer(pointer->type) || d_points_at_unknown_size(pointer->type))
        return refuse_operands(compiler, node);

    const struct d_type *type = pointer->type;
    if (type->kind == TYPE_ARRAY)
        type = d_type_derive(compiler->arena, TYPE_POINTER, type->target, 0);
    if (d_is_integer(other->type))
        return binary(compiler, node->operation, pointer, d_scale(compiler, other, type), type,
                      false);
    if (node->operation == OPERATION_ADD || !d_is_pointer(other->type) ||
        !d_is_compatible(type, other))
        return refuse_operands(compiler, node);
    return binary(compiler, OPERATION_DIVIDE,
                  binary(compiler, OPERATION_SUBTRACT, pointer, other, &d_long, true),
                  element_size(compiler, node->location, type), &d_long, true);
}

static bool is_comparable_with(const struct d_node *one, const struct d_node *other)
{
    return (one->type->kind == TYPE_POINTER || one->type->kind == TYPE_STRING) &&
           d_is_compatible(one->type, other);
}

static struct d_node *check_comparison(struct d_compiler *compiler, struct d_node *node)
{
    struct d_node *left = node->left, *right = node->right;
    if (!is_comparable_with(left, right) && !is_comparable_with(right, left))
        return refuse_operands(compiler, node);
    if (left->type->kind != TYPE_STRING && right->type->kind != TYPE_STRING)
        return binary(compiler, node->operation, left, right, &d_int, false);
    left->next = right;
    return binary(compiler, node->operation,
                  d_subroutine(compiler, node->location, CALL_STRCMP, &d_long, left),
                  d_node_integer(compiler, node->location, &d_int, 0), &d_int, true);
}

struct d_node *d_check_binary(struct d_compiler *compiler, struct d_node *node)
{
    enum d_operation operation = node->operation;
    const struct d_type *left = node->left->type, *right = node->right->type;

    if (operation >= OPERATION_LOGICAL_AND) {
        if (d_is_scalar(left) && d_is_scalar(right))
            return binary(compiler, operation, node->left, node->right, &d_int, false);
        return d_fail(compiler, node->location, "D_OP_SCALAR",
                      "operator %s requires operands of scalar type", d_operation_name(operation));
    }
    if (d_is_integer(left) && d_is_integer(right)) {
        const struct d_type *type = d_type_promote(left, right);
        return binary(compiler, operation, node->left, node->right,
                      operation >= OPERATION_EQUAL ? &d_int : type, type->is_signed);
    }
    if (operation >= OPERATION_EQUAL)
        return check_comparison(compiler, node);
    if (operation == OPERATION_ADD || operation == OPERATION_SUBTRACT)
        return check_pointer_arithmetic(compiler, node);
    return d_fail(compiler, node->location, "D_OP_INT",
                  "operator %s requires operands of integral type", d_operation_name(operation));
}
