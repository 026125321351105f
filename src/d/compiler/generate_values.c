/* Bytecode for expressions, actions and aggregations. */
#include <string.h>

#include "d/compiler/generator.h"

/* Inlines that use one another can expand to a tree of exponential size, so the work is limited. */
enum {
    NODE_VISIT_LIMIT = 4 << 20
};

void d_generate_constant(struct generator *generator, uint64_t value, unsigned to)
{
    d_emit(generator, OP_CONSTANT, to, 0, 0, (int32_t)value);
    if ((int64_t)value != (int32_t)value)
        d_emit(generator, OP_HIGH_HALF, to, 0, 0, (int32_t)(value >> 32));
}

void d_generate_narrowing(struct generator *generator, unsigned bits, bool is_signed, unsigned to)
{
    if (bits < 64)
        d_emit(generator, is_signed ? OP_EXTEND_SIGN : OP_EXTEND_ZERO, to, 0, 0, bits);
}

static void narrow_to_type(struct generator *generator, const struct d_type *type, unsigned to)
{
    if (d_is_integer(type))
        d_generate_narrowing(generator, 8 * type->size, type->is_signed, to);
}

void d_generate_operation(struct generator *generator, const struct d_node *node, unsigned to,
                          unsigned left, unsigned right)
{
    static const uint8_t opcodes[] = {
        [OPERATION_ADD] = OP_ADD,
        [OPERATION_SUBTRACT] = OP_SUBTRACT,
        [OPERATION_MULTIPLY] = OP_MULTIPLY,
        [OPERATION_DIVIDE] = OP_DIVIDE,
        [OPERATION_REMAINDER] = OP_REMAINDER,
        [OPERATION_AND] = OP_AND,
        [OPERATION_OR] = OP_OR,
        [OPERATION_XOR] = OP_XOR,
        [OPERATION_SHIFT_LEFT] = OP_SHIFT_LEFT,
        [OPERATION_SHIFT_RIGHT] = OP_SHIFT_RIGHT,
        [OPERATION_EQUAL] = OP_EQUAL,
        [OPERATION_NOT_EQUAL] = OP_NOT_EQUAL,
        [OPERATION_LESS] = OP_LESS,
        [OPERATION_LESS_OR_EQUAL] = OP_LESS_OR_EQUAL,
        [OPERATION_GREATER] = OP_LESS,
        [OPERATION_GREATER_OR_EQUAL] = OP_LESS_OR_EQUAL,
        [OPERATION_LOGICAL_XOR] = OP_XOR,
    };
    bool mirrored =
        node->operation == OPERATION_GREATER || node->operation == OPERATION_GREATER_OR_EQUAL;
    d_emit(generator, opcodes[node->operation], to, mirrored ? right : left,
           mirrored ? left : right, node->is_signed);
}

unsigned d_generate_list(struct generator *generator, const struct d_node *list, unsigned to)
{
    for (; list; list = list->next)
        d_generate_value(generator, list, to++);
    return to;
}

static void generate_binary(struct generator *generator, const struct d_node *node, unsigned to)
{
    d_generate_value(generator, node->left, to);
    if (node->operation == OPERATION_LOGICAL_AND || node->operation == OPERATION_LOGICAL_OR) {
        bool is_and = node->operation == OPERATION_LOGICAL_AND;
        guint decided = d_emit(generator, is_and ? OP_JUMP_IF_ZERO : OP_JUMP_IF_SET, to, 0, 0, 0);
        d_generate_value(generator, node->right, to);
        d_land_jump(generator, decided);
        d_emit(generator, OP_IS_SET, to, 0, 0, 0);
        return;
    }
    d_generate_value(generator, node->right, to + 1);
    if (node->operation == OPERATION_LOGICAL_XOR) {
        d_emit(generator, OP_IS_SET, to, 0, 0, 0);
        d_emit(generator, OP_IS_SET, to + 1, 0, 0, 0);
    }
    d_generate_operation(generator, node, to, to, to + 1);
}

static void generate_unary(struct generator *generator, const struct d_node *node, unsigned to)
{
    d_generate_value(generator, node->left, to);
    if (node->operation != OPERATION_ADD)
        d_emit(generator,
               node->operation == OPERATION_NOT          ? OP_IS_ZERO
               : node->operation == OPERATION_COMPLEMENT ? OP_COMPLEMENT
                                                         : OP_NEGATE,
               to, 0, 0, 0);
}

static void generate_conditional(struct generator *generator, const struct d_node *node,
                                 unsigned to)
{
    d_generate_value(generator, node->condition, to);
    guint otherwise = d_emit(generator, OP_JUMP_IF_ZERO, to, 0, 0, 0);
    d_generate_value(generator, node->left, to);
    guint done = d_emit(generator, OP_JUMP, 0, 0, 0, 0);
    d_land_jump(generator, otherwise);
    d_generate_value(generator, node->right, to);
    d_land_jump(generator, done);
}

/* A definition cannot use itself, so its parameters are bound to one set of registers at a time. */
static unsigned bind_parameters(struct generator *generator, const struct d_node *node, unsigned to)
{
    unsigned next = d_generate_list(generator, node->list, to);
    for (unsigned i = 0; to + i < next; i++)
        node->variable->parameters[i].place = to + i;
    return next;
}

static void generate_expansion(struct generator *generator, const struct d_node *node, unsigned to)
{
    unsigned result = bind_parameters(generator, node, to);
    d_generate_value(generator, node->left, result);
    if (result != to)
        d_emit(generator, OP_MOVE, to, result, 0, 0);
}

/* The whole struct, built in scratch memory. */
static void generate_translation(struct generator *generator, const struct d_node *node,
                                 unsigned to)
{
    const struct d_type *type = node->type->target ? node->type->target : node->type;
    d_generate_constant(generator, d_size_of(generator, type), to);
    d_emit(generator, OP_CALL, to, 1, 0, CALL_ALLOCA);
    unsigned value = bind_parameters(generator, node, to + 1);
    for (const struct d_node *member = node->right; member; member = member->next) {
        d_generate_value(generator, member->left, value);
        d_generate_member_store(generator, member->member, to, value);
    }
}

static void generate_action(struct generator *generator, const struct d_node *node, unsigned to)
{
    const struct d_action *action = generator->compiler->program->actions->pdata[node->value];
    const struct d_type *const *type = action->values;

    if (node->left)
        d_generate_value(generator, node->left, to);
    d_emit(generator, OP_RECORD, 0, 0, 0, node->value);
    for (const struct d_node *value = node->list; value; value = value->next, type++) {
        if (value != node->list)
            d_begin_action(generator);
        d_generate_value(generator, value, to);
        d_emit(generator, OP_PUT, to, d_type_encoding(*type), 0, d_size_of(generator, *type));
    }
}

/* As in DTrace, the aggregation's identity, each key and the function are actions of their own. */
static void generate_aggregate(struct generator *generator, const struct d_node *node, unsigned to)
{
    unsigned next = to + 1;
    for (const struct d_node *key = node->list; key; key = key->next, next++) {
        d_begin_action(generator);
        d_generate_value(generator, key, next);
        narrow_to_type(generator, key->type, next);
    }
    d_begin_action(generator);
    d_generate_value(generator, node->left, next);
    d_generate_value(generator, node->right, next + 1);
    d_emit(generator, OP_AGGREGATE, next, to, next + 1, node->aggregation->schema_offset);
}

static void generate_string(struct generator *generator, const char *text, unsigned to)
{
    if (strpbrk(text, "\a\b\033\f\r\v"))
        g_ptr_array_add(generator->compiler->program->control_texts, (char *)text);
    uint32_t offset = d_add_constant(generator, text, strlen(text) + 1);
    d_emit(generator, OP_ADDRESS, to, SPACE_CONSTANT, 0, SCRIPT_PROGRAM_OFFSET + offset);
}

void d_generate_value(struct generator *generator, const struct d_node *node, unsigned to)
{
    if (++generator->nodes_visited > NODE_VISIT_LIMIT)
        d_fail(generator->compiler, generator->location, "D_PROG_SIZE", "program is too large");
    if (generator->compiler->error)
        return;
    switch (node->kind) {
    case NODE_INTEGER:
        d_generate_constant(generator, node->value, to);
        break;
    case NODE_STRING:
        generate_string(generator, node->text, to);
        break;
    case NODE_ARGUMENT:
        d_emit(generator, OP_ARGUMENT, to, 0, 0, node->value);
        break;
    case NODE_TYPED_ARGUMENT:
        d_emit(generator, OP_ARGUMENT, to, true, 0, node->value);
        narrow_to_type(generator, node->type, to);
        break;
    case NODE_BUILTIN:
        d_emit(generator, node->value == BUILTIN_TIMESTAMP ? OP_TIMESTAMP : OP_BUILTIN, to, 0, 0,
               node->value);
        break;
    case NODE_SUBROUTINE:
        d_emit(generator, OP_CALL, to, d_generate_list(generator, node->list, to) - to, 0,
               node->value);
        break;
    case NODE_UNARY:
        generate_unary(generator, node, to);
        break;
    case NODE_BINARY:
        generate_binary(generator, node, to);
        break;
    case NODE_CONDITIONAL:
        generate_conditional(generator, node, to);
        break;
    case NODE_COMMA:
        d_generate_value(generator, node->left, to);
        d_generate_value(generator, node->right, to);
        break;
    case NODE_CAST:
        d_generate_value(generator, node->left, to);
        narrow_to_type(generator, node->type, to);
        break;
    case NODE_EXPANSION:
        generate_expansion(generator, node, to);
        break;
    case NODE_XLATE:
        generate_translation(generator, node, to);
        break;
    case NODE_ACTION:
        generate_action(generator, node, to);
        break;
    case NODE_AGGREGATE:
        generate_aggregate(generator, node, to);
        break;
    case NODE_ASSIGN:
        d_generate_assignment(generator, node, to);
        break;
    case NODE_ADDRESS:
        d_generate_address(generator, node->left, to);
        break;
    default:
        d_generate_load(generator, node, to);
    }
}
