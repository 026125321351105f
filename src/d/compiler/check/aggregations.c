/* Statements of the form `@name[keys] = function(arguments)`. */
#include <string.h>

#include "d/compiler/compiler.h"

enum {
    LEVEL_LIMIT = UINT16_MAX,
    AGGREGATION_LIMIT = UINT16_MAX
};

static const struct {
    const char *name, *prototype;
} functions[] = {
    [AGGREGATE_COUNT] = {"count", ""},
    [AGGREGATE_SUM] = {"sum", "p"},
    [AGGREGATE_AVG] = {"avg", "p"},
    [AGGREGATE_MIN] = {"min", "p"},
    [AGGREGATE_MAX] = {"max", "p"},
    [AGGREGATE_STDDEV] = {"stddev", "p"},
    [AGGREGATE_QUANTIZE] = {"quantize", "p|i"},
    [AGGREGATE_LQUANTIZE] = {"lquantize", "pcc|ci"},
    [AGGREGATE_LLQUANTIZE] = {"llquantize", "pcccc|i"},
};

static int find_function(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        if (g_str_equal(functions[i].name, name))
            return i;
    return -1;
}

bool d_is_aggregating_function(const char *name)
{
    return find_function(name) >= 0;
}

/* Why the parameters of a histogram will not do. Both are NULL if they will. */
struct refusal {
    const char *tag, *cause;
};

static int64_t take_constant(struct d_node **arguments, int64_t fallback)
{
    const struct d_node *first = *arguments;
    *arguments = first ? first->next : NULL;
    return first ? (int64_t)first->value : fallback;
}

static struct refusal read_linear_scale(struct script_scale *scale, struct d_node **arguments)
{
    scale->low = take_constant(arguments, 0);
    scale->high = take_constant(arguments, 0);
    scale->step = take_constant(arguments, 1);
    if (scale->low != (int32_t)scale->low || scale->high != (int32_t)scale->high)
        return (struct refusal){scale->low != (int32_t)scale->low ? "D_LQUANT_BASEVAL"
                                                                  : "D_LQUANT_LIMVAL",
                                "base and limit must be 32-bit quantities"};
    if (scale->low >= scale->high)
        return (struct refusal){"D_LQUANT_MISMATCH",
                                "base (argument #1) must be less than limit (argument #2)"};
    if (scale->step <= 0)
        return (struct refusal){"D_LQUANT_STEPTYPE",
                                "step (argument #3) must be a non-zero positive integer constant"};
    int64_t levels = (scale->high - scale->low) / scale->step;
    if (!levels)
        return (struct refusal){
            "D_LQUANT_STEPLARGE",
            "step (argument #3) too large: must have at least one quantization level"};
    if (levels > LEVEL_LIMIT)
        return (struct refusal){
            "D_LQUANT_STEPSMALL",
            "step (argument #3) too small: number of quantization levels must be a 16-bit "
            "quantity"};
    scale->high = scale->low + levels * scale->step;
    return (struct refusal){0};
}

static struct refusal read_log_linear_scale(struct script_scale *scale, struct d_node **arguments)
{
    static const char *const tags[] = {"D_LLQUANT_FACTORVAL", "D_LLQUANT_LOWVAL",
                                       "D_LLQUANT_HIGHVAL", "D_LLQUANT_NSTEPVAL"};
    int64_t *fields[] = {&scale->factor, &scale->low, &scale->high, &scale->step};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if ((uint64_t)(*fields[i] = take_constant(arguments, 0)) > UINT16_MAX)
            return (struct refusal){
                tags[i], "factor, magnitudes and steps must be unsigned 16-bit quantities"};
    if (scale->factor < 2)
        return (struct refusal){"D_LLQUANT_FACTORSMALL",
                                "factor (argument #1) must be two or more"};
    if (scale->low >= scale->high)
        return (struct refusal){
            "D_LLQUANT_MAGRANGE",
            "high magnitude (argument #3) must be greater than low magnitude (argument #2)"};
    if (scale->step < scale->factor)
        return (struct refusal){
            "D_LLQUANT_FACTORNSTEPS",
            "factor (argument #1) must be less than or equal to the number of linear steps per "
            "magnitude (argument #4)"};
    int64_t power = scale->factor;
    while (power < scale->step)
        power *= scale->factor;
    if (power % scale->step || scale->step % scale->factor)
        return (struct refusal){
            "D_LLQUANT_FACTOREVEN",
            "factor (argument #1) must evenly divide the number of steps per magnitude "
            "(argument #4), and the number of steps per magnitude must evenly divide a power of "
            "the factor"};
    power = 1;
    for (int64_t magnitude = 0; magnitude <= scale->high; magnitude++)
        if (__builtin_mul_overflow(power, scale->factor, &power))
            return (struct refusal){
                "D_LLQUANT_MAGTOOBIG",
                "factor (argument #1) raised to power of high magnitude (argument #3) overflows "
                "64-bits"};
    return (struct refusal){0};
}

/* Sets the function and scale of `schema`, and the value and weight of `node`. */
static bool check_function(struct d_compiler *compiler, struct d_node *call,
                           struct script_schema *schema, struct d_node *node)
{
    int function = call->kind == NODE_CALL ? find_function(call->text) : -1;
    if (function < 0)
        return d_fail(compiler, node->location, "D_AGG_FUNC",
                      "an aggregation must be assigned the result of an aggregating function");
    if (!d_check_arguments(compiler, call, functions[function].prototype))
        return false;
    if (call->list && !d_is_scalar(call->list->type))
        return d_fail(compiler, call->location, "D_AGG_SCALAR",
                      "%s( ) argument #1 must be of scalar type", call->text);

    struct d_node *rest = call->list ? call->list->next : NULL;
    struct refusal refusal = {0};
    if (function == AGGREGATE_LQUANTIZE)
        refusal = read_linear_scale(&schema->scale, &rest);
    else if (function == AGGREGATE_LLQUANTIZE)
        refusal = read_log_linear_scale(&schema->scale, &rest);
    if (refusal.tag)
        return d_fail(compiler, call->location, refusal.tag, "%s( ) %s", call->text, refusal.cause);
    schema->function = function;
    node->left = call->list ? call->list : d_node_integer(compiler, call->location, &d_int, 0);
    node->left->next = NULL;
    node->right = rest ? rest : d_node_integer(compiler, call->location, &d_int, 1);
    return true;
}

static struct d_aggregation *define(struct d_compiler *compiler, const struct d_node *node,
                                    struct script_schema schema)
{
    GPtrArray *all = compiler->program->aggregations;
    if (d_list_length(node->list) > SCRIPT_KEY_LIMIT)
        return d_fail(compiler, node->location, "D_NOTUPREG", "%s has more than %d keys",
                      node->text, SCRIPT_KEY_LIMIT);
    if (all->len >= AGGREGATION_LIMIT)
        return d_fail(compiler, node->location, "D_ID_OFLOW", "there are more than %d aggregations",
                      AGGREGATION_LIMIT);
    struct d_aggregation *aggregation = d_new(compiler->arena, struct d_aggregation);
    *aggregation = (struct d_aggregation){.name = node->text, .schema = schema};
    aggregation->schema.number = all->len;
    for (const struct d_node *key = node->list; key; key = key->next)
        aggregation->keys[aggregation->schema.key_count++] = d_key_type(compiler, key);
    g_hash_table_insert(compiler->aggregations, (char *)node->text, aggregation);
    g_ptr_array_add(all, aggregation);
    return aggregation;
}

static const char *mismatch_tag(const struct script_scale *old, const struct script_scale *new)
{
    if (!old->factor)
        return old->low != new->low     ? "D_LQUANT_MATCHBASE"
               : old->step != new->step ? "D_LQUANT_MATCHSTEP"
                                        : "D_LQUANT_MATCHLIM";
    return old->factor != new->factor ? "D_LLQUANT_FACTORMATCH"
           : old->low != new->low     ? "D_LLQUANT_LOWMATCH"
           : old->high != new->high   ? "D_LLQUANT_HIGHMATCH"
                                      : "D_LLQUANT_NSTEPMATCH";
}

/* An integer key is shown as wide as the widest that any statement gives. */
static bool agrees(struct d_compiler *compiler, const struct d_node *node,
                   struct d_aggregation *old, const struct script_schema *schema)
{
    if (old->schema.function != schema->function)
        return d_fail(compiler, node->location, "D_AGG_REDEF",
                      "aggregation redefined: %s is %s( ) here and %s( ) before", old->name,
                      functions[schema->function].name, functions[old->schema.function].name);
    if (memcmp(&old->schema.scale, &schema->scale, sizeof schema->scale) != 0)
        return d_fail(compiler, node->location, mismatch_tag(&old->schema.scale, &schema->scale),
                      "%s( ) parameters of %s do not match its previous declaration",
                      functions[schema->function].name, old->name);
    if (!d_check_keys(compiler, node->location, old->name, old->keys, old->schema.key_count,
                      node->list))
        return false;
    const struct d_type **type = old->keys;
    for (const struct d_node *key = node->list; key; key = key->next, type++)
        if (d_is_integer(*type) && key->type->size > (*type)->size)
            *type = key->type;
    return true;
}

struct d_node *d_check_aggregation(struct d_compiler *compiler, struct d_node *assignment)
{
    const struct d_node *target = assignment->left;
    struct script_schema schema = {0};
    struct d_node node = {.kind = NODE_AGGREGATE,
                          .location = assignment->location,
                          .type = &d_void,
                          .text = (target->kind == NODE_INDEX ? target->left : target)->text,
                          .list = target->list};
    if (assignment->operation)
        return d_fail(compiler, node.location, "D_OP_DYN",
                      "operator %s= cannot be applied to an aggregation",
                      d_operation_name(assignment->operation));
    if (!d_check_list(compiler, &node.list) ||
        !check_function(compiler, assignment->right, &schema, &node))
        return NULL;

    node.aggregation = g_hash_table_lookup(compiler->aggregations, node.text);
    if (node.aggregation ? !agrees(compiler, &node, node.aggregation, &schema)
                         : !(node.aggregation = define(compiler, &node, schema)))
        return NULL;
    return d_node_new(compiler, node);
}
