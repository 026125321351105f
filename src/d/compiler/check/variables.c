/* Names, subscripts and assignments. An assignment to a new name creates the variable. */
#include "d/compiler/compiler.h"

static const struct builtin {
    const char *name;
    enum script_builtin builtin;
    const struct d_type *type; /* NULL for a string */
} builtins[] = {
    {"cpu", BUILTIN_CPU, &d_int},
    {"cwd", BUILTIN_CWD, NULL},
    {"epid", BUILTIN_EPID, &d_unsigned},
    {"errno", BUILTIN_ERRNO, &d_int},
    {"execargs", BUILTIN_EXECARGS, NULL},
    {"execname", BUILTIN_EXECNAME, NULL},
    {"gid", BUILTIN_GID, &d_unsigned},
    {"id", BUILTIN_ID, &d_unsigned},
    {"pid", BUILTIN_PID, &d_int},
    {"ppid", BUILTIN_PPID, &d_int},
    {"probefunc", BUILTIN_PROBEFUNC, NULL},
    {"probemod", BUILTIN_PROBEMOD, NULL},
    {"probename", BUILTIN_PROBENAME, NULL},
    {"probeprov", BUILTIN_PROBEPROV, NULL},
    {"tid", BUILTIN_TID, &d_int},
    {"timestamp", BUILTIN_TIMESTAMP, &d_uint64},
    {"ucaller", BUILTIN_UCALLER, &d_uint64},
    {"uid", BUILTIN_UID, &d_unsigned},
    {"ustackdepth", BUILTIN_USTACKDEPTH, &d_unsigned},
    {"vtimestamp", BUILTIN_VTIMESTAMP, &d_uint64},
    {"walltimestamp", BUILTIN_WALLTIMESTAMP, &d_int64},
    /* For the prelude. */
    {"__egid", BUILTIN_EGID, &d_unsigned},
    {"__euid", BUILTIN_EUID, &d_unsigned},
    {"__pgid", BUILTIN_PGID, &d_int},
    {"__sid", BUILTIN_SID, &d_int},
};

static const char *const kernel_variables[] = {"chip", "curthread", "lgrp", "pset", NULL};

static const struct builtin *find_builtin(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++)
        if (g_str_equal(builtins[i].name, name))
            return &builtins[i];
    return NULL;
}

static bool is_argument(const char *name)
{
    return g_str_has_prefix(name, "arg") && g_ascii_isdigit(name[3]) && !name[4];
}

bool d_is_builtin(const char *name)
{
    return find_builtin(name) || is_argument(name) || g_str_equal(name, "args") ||
           g_str_equal(name, "uregs");
}

static bool is_global(const struct d_node *node, const char *name)
{
    return node->kind == NODE_NAME && node->value == SPACE_GLOBAL && g_str_equal(node->text, name);
}

static struct d_variable *find_variable(const struct d_compiler *compiler,
                                        const struct d_node *name)
{
    const struct d_variable *scope = compiler->expanding;
    for (unsigned i = 0; scope && i < scope->key_count; i++)
        if (scope->parameters[i].name && is_global(name, scope->parameters[i].name))
            return &scope->parameters[i];
    return g_hash_table_lookup(compiler->variables[name->value], name->text);
}

const char *d_full_name(struct d_compiler *compiler, const struct d_node *name)
{
    static const char *const prefixes[] = {"", "self->", "this->"};
    return d_keep(compiler->arena, g_strconcat(prefixes[name->value], name->text, NULL));
}

bool d_check_keys(struct d_compiler *compiler, struct d_location location, const char *name,
                  const struct d_type *const *types, unsigned count, const struct d_node *keys)
{
    unsigned given = d_list_length(keys);
    if (given != count)
        return d_fail(compiler, location, "D_PROTO_LEN",
                      "%s[ ] prototype mismatch: %u key%s passed, %u expected", name, given,
                      given == 1 ? "" : "s", count);
    for (unsigned i = 0; i < count; i++, keys = keys->next)
        if (!d_is_compatible(types[i], keys))
            return d_fail(compiler, location, "D_PROTO_ARG",
                          "%s[ ] key #%u is incompatible with prototype: \"%s\" given, \"%s\" "
                          "expected",
                          name, i + 1, d_name_of(compiler, keys->type),
                          d_name_of(compiler, types[i]));
    return true;
}

static bool convert_keys(struct d_compiler *compiler, const struct d_variable *variable,
                         struct d_node **keys)
{
    for (unsigned i = 0; *keys; i++, keys = &(*keys)->next) {
        struct d_node *next = (*keys)->next;
        (*keys)->next = NULL;
        if (!(*keys = d_convert(compiler, *keys, variable->keys[i])))
            return false;
        (*keys)->next = next;
    }
    return true;
}

/* `keys` are checked already. */
static struct d_node *use_variable(struct d_compiler *compiler, const struct d_node *name,
                                   struct d_variable *variable, struct d_node *keys)
{
    if (variable->key_count && !keys)
        return d_fail(compiler, name->location, "D_IDENT_BADREF",
                      "associative array %s may not be referenced as a scalar",
                      d_full_name(compiler, name));
    if (keys && (!d_check_keys(compiler, name->location, d_full_name(compiler, name),
                               variable->keys, variable->key_count, keys) ||
                 (variable->has_declared_keys && !convert_keys(compiler, variable, &keys))))
        return NULL;

    struct d_node *definition = variable->definition;
    struct d_node node = {.kind = definition ? NODE_EXPANSION : NODE_VARIABLE,
                          .type = definition ? definition->type : variable->type,
                          .variable = variable,
                          .left = definition,
                          .list = keys};
    if (definition && !keys &&
        (definition->kind == NODE_INTEGER || definition->kind == NODE_STRING))
        node = *definition;
    node.location = name->location;
    return d_node_new(compiler, node);
}

static struct d_node *leaf(struct d_compiler *compiler, struct d_location location,
                           enum d_node_kind kind, const struct d_type *type, uint64_t value)
{
    return d_node_new(
        compiler,
        (struct d_node){.kind = kind, .location = location, .type = type, .value = value});
}

struct d_node *d_check_name(struct d_compiler *compiler, struct d_node *node)
{
    struct d_variable *variable = find_variable(compiler, node);
    if (variable)
        return use_variable(compiler, node, variable, NULL);
    if (node->value != SPACE_GLOBAL)
        return d_fail(compiler, node->location, "D_VAR_UNDEF",
                      "%s has not yet been declared or assigned%s", d_full_name(compiler, node),
                      d_skipped_note(compiler, d_full_name(compiler, node)));
    if (is_argument(node->text))
        return leaf(compiler, node->location, NODE_ARGUMENT, &d_int64, node->text[3] - '0');

    const struct builtin *builtin = find_builtin(node->text);
    if (!builtin)
        return d_fail(compiler, node->location, "D_IDENT_UNDEF", "failed to resolve %s: %s%s",
                      node->text,
                      g_strv_contains(kernel_variables, node->text) ? "only a kernel can give it"
                      : d_is_builtin(node->text)                    ? "it needs a subscript"
                                                                    : "Unknown variable name",
                      d_skipped_note(compiler, node->text));
    if (builtin->builtin == BUILTIN_USTACKDEPTH)
        compiler->wants_stacks = compiler->program->needs_open_calls = true;
    compiler->program->reads_cpu_time |= builtin->builtin == BUILTIN_VTIMESTAMP;
    compiler->program->reads_errno |= builtin->builtin == BUILTIN_ERRNO;
    return leaf(compiler, node->location, NODE_BUILTIN,
                builtin->type ? builtin->type : &compiler->string, builtin->builtin);
}

static struct d_node *check_subscript(struct d_compiler *compiler, const struct d_node *node)
{
    struct d_node *subscript = d_check_value(compiler, node->list);
    if (subscript && (node->list->next || !d_is_integer(subscript->type)))
        return d_fail(compiler, node->location, "D_PROTO_ARG",
                      "operator [ ] requires one subscript of integral type");
    return subscript;
}

/* Where the probes give it no type, args[N] is argN. */
static struct d_node *type_argument(struct d_compiler *compiler, unsigned index)
{
    const struct d_clause *clause = compiler->clause;
    const struct d_request *request = compiler->request;
    struct d_description **descriptions = (void *)compiler->program->descriptions->pdata;
    struct d_argument argument = request->argument_type(
        request->argument_type_self, compiler->arena, descriptions + clause->first_description,
        clause->description_count, index);
    if (argument.definition)
        return d_check_name(compiler, &(struct d_node){.kind = NODE_NAME,
                                                       .location = clause->location,
                                                       .text = argument.definition,
                                                       .value = SPACE_GLOBAL});
    const struct d_type *type = argument.type;
    struct d_node *node =
        leaf(compiler, clause->location, type ? NODE_TYPED_ARGUMENT : NODE_ARGUMENT,
             type ? type : &d_int64, index);
    node->text = argument.obstacle;
    compiler->program->has_typed_arguments |= type != NULL;
    return node;
}

static struct d_node *check_args(struct d_compiler *compiler, const struct d_node *node)
{
    struct d_node *index = check_subscript(compiler, node);
    if (index && (index->kind != NODE_INTEGER || index->value >= SCRIPT_ARGUMENT_LIMIT))
        return d_fail(compiler, node->location, "D_ARGS_IDX",
                      "args[ ] must be indexed by a constant from 0 to %d",
                      SCRIPT_ARGUMENT_LIMIT - 1);
    if (!index || !compiler->clause || !compiler->request->argument_type)
        return index ? leaf(compiler, node->location, NODE_ARGUMENT, &d_int64, index->value) : NULL;

    struct d_node **known = &compiler->clause->arguments[index->value];
    if (!*known && !(*known = type_argument(compiler, index->value)))
        return NULL;
    (*known)->location = node->location;
    return d_node_new(compiler, **known);
}

static struct d_node *check_element(struct d_compiler *compiler, struct d_node *node)
{
    if (!(node->left = d_check_value(compiler, node->left)) ||
        !(node->right = check_subscript(compiler, node)))
        return NULL;
    const struct d_type *type = node->left->type;
    if (type->kind != TYPE_STRING && !(d_is_pointer(type) && type->target->size))
        return d_fail(compiler, node->location, "D_IDENT_BADREF",
                      "operator [ ] cannot be applied to type \"%s\"", d_name_of(compiler, type));
    if (type->count && node->right->kind == NODE_INTEGER && node->right->value >= type->count &&
        node->left->kind == NODE_VARIABLE && !node->is_address_only)
        return d_fail(compiler, node->location, "D_ARR_BOUNDS",
                      "index outside of array bounds: %" G_GINT64_FORMAT
                      ", max is %" G_GUINT64_FORMAT,
                      node->right->value, type->count - 1);
    node->list = NULL;
    node->type = type->kind == TYPE_STRING ? &d_char : type->target;
    return d_node_new(compiler, *node);
}

struct d_node *d_check_index(struct d_compiler *compiler, struct d_node *node)
{
    const struct d_node *name = node->left;
    struct d_variable *variable = name->kind == NODE_NAME ? find_variable(compiler, name) : NULL;

    if (variable && variable->key_count)
        return d_check_list(compiler, &node->list)
                   ? use_variable(compiler, name, variable, node->list)
                   : NULL;
    if (is_global(name, "args"))
        return check_args(compiler, node);
    if (!is_global(name, "uregs"))
        return check_element(compiler, node);
    struct d_node *number = check_subscript(compiler, node);
    return number ? d_subroutine(compiler, node->location, CALL_UREGS, &d_uint64, number) : NULL;
}

static struct d_node *create_variable(struct d_compiler *compiler, const struct d_node *name,
                                      struct d_node *keys, const struct d_type *type)
{
    if (keys && name->value == SPACE_CLAUSE)
        return d_fail(compiler, name->location, "D_ARR_LOCAL",
                      "local variables may not be used as associative arrays: %s", name->text);
    if (d_list_length(keys) > SCRIPT_KEY_LIMIT)
        return d_fail(compiler, name->location, "D_NOTUPREG", "%s has more than %d keys",
                      name->text, SCRIPT_KEY_LIMIT);
    if (!type->size)
        return d_fail(compiler, name->location, "D_OP_DYN", "a variable cannot hold a %s",
                      d_name_of(compiler, type));
    if (!d_check_list(compiler, &keys))
        return NULL;

    struct d_variable *variable = d_new(compiler->arena, struct d_variable);
    *variable = (struct d_variable){.name = name->text, .space = name->value, .type = type};
    for (const struct d_node *key = keys; key; key = key->next)
        variable->keys[variable->key_count++] = d_key_type(compiler, key);
    g_hash_table_insert(compiler->variables[name->value], (char *)name->text, variable);
    return use_variable(compiler, name, variable, keys);
}

static struct d_node *check_destination(struct d_compiler *compiler, const struct d_node *node)
{
    struct d_node *target = node->left, *name = target->kind == NODE_INDEX ? target->left : target;
    if (name->kind == NODE_NAME && !find_variable(compiler, name) &&
        !(name->value == SPACE_GLOBAL && d_is_builtin(name->text)))
        return create_variable(compiler, name, target->list,
                               node->operation ? &d_int64 : node->right->type);

    if (!(target = d_check_value(compiler, target)))
        return NULL;
    if (target->kind == NODE_MEMBER || target->kind == NODE_INDEX ||
        target->kind == NODE_DEREFERENCE ||
        (target->kind == NODE_VARIABLE && target->variable->kind == VARIABLE_STORED))
        return target;
    return d_fail(compiler, node->location, name->kind == NODE_NAME ? "D_OP_WRITE" : "D_OP_LVAL",
                  "operator %s= can only be applied to a writable variable",
                  d_operation_name(node->operation));
}

/* A struct in a thread-local or an element is freed by 0, like any other value there. */
static bool can_assign(const struct d_node *target, const struct d_node *value)
{
    return d_is_compatible(target->type, value) ||
           (d_is_null(value) && target->kind == NODE_VARIABLE &&
            (target->list || target->variable->space == SPACE_THREAD));
}

static bool check_compound(struct d_compiler *compiler, struct d_node *node)
{
    const struct d_type *type = node->left->type;
    bool steps = node->operation == OPERATION_ADD || node->operation == OPERATION_SUBTRACT;
    if (steps && d_points_at_unknown_size(type))
        return d_fail(compiler, node->location, "D_OP_VFPTR",
                      "operator %s= requires an operand of known size",
                      d_operation_name(node->operation));
    if (!d_is_integer(node->right->type) || !(steps ? d_is_scalar : d_is_integer)(type))
        return d_fail(compiler, node->location, steps ? "D_OP_SCALAR" : "D_OP_INT",
                      "operator %s= requires operands of integral type",
                      d_operation_name(node->operation));
    if (type->kind == TYPE_POINTER)
        return (node->right = d_scale(compiler, node->right, type));
    node->is_signed = d_type_promote(type, node->right->type)->is_signed;
    return true;
}

struct d_node *d_check_assignment(struct d_compiler *compiler, struct d_node *node)
{
    if (!(node->right = d_check_value(compiler, node->right)) ||
        !(node->left = check_destination(compiler, node)))
        return NULL;
    node->type = node->left->type;
    if (node->operation)
        return check_compound(compiler, node) ? d_node_new(compiler, *node) : NULL;
    if (node->type->kind == TYPE_ARRAY && !d_is_text(node->type) && !d_is_null(node->right))
        return d_fail(compiler, node->location, "D_OP_ARRFUN",
                      "operator = may not be applied to operand of type \"%s\"",
                      d_name_of(compiler, node->type));
    if (!can_assign(node->left, node->right))
        return d_fail(compiler, node->location, "D_OP_INCOMPAT",
                      "operands have incompatible types: \"%s\" = \"%s\"",
                      d_name_of(compiler, node->type), d_name_of(compiler, node->right->type));
    /* An int constant such as 1 << 40 keeps all its bits in an int variable, as in DTrace. */
    if (node->right->kind == NODE_INTEGER && !d_type_equal(node->type, node->right->type))
        node->right->value = d_type_narrow(node->type, node->right->value);
    return d_node_new(compiler, *node);
}
