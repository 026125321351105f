/* A clause's predicate and statements, and the rules on what may share a record with speculation.
 */
#include "d/compiler/compiler.h"

enum effect {
    RECORDS = 1,
    AGGREGATES = 2,
    SPECULATES = 4,
    COMMITS = 8,
    IRREVOCABLE = 16, /* exit(), and what is destructive */
};

static unsigned effects_of(const struct d_compiler *compiler, const struct d_node *node)
{
    if (node->kind == NODE_COMMA)
        return effects_of(compiler, node->left) | effects_of(compiler, node->right);
    if (node->kind == NODE_SUBROUTINE)
        return node->value == CALL_COPYOUT || node->value == CALL_COPYOUTSTR ? IRREVOCABLE : 0;
    if (node->kind != NODE_ACTION)
        return node->kind == NODE_AGGREGATE ? AGGREGATES : 0;
    if (node->left)
        return node->left->value == CALL_SPECULATE ? SPECULATES : RECORDS | IRREVOCABLE;

    const struct d_action *action = compiler->program->actions->pdata[node->value];
    if (action->kind == ACTION_COMMIT || action->kind == ACTION_DISCARD)
        return action->kind == ACTION_COMMIT ? COMMITS : 0;
    return action->kind == ACTION_SYSTEM || action->kind == ACTION_FREOPEN ? RECORDS | IRREVOCABLE
                                                                           : RECORDS;
}

static bool may_follow(struct d_compiler *compiler, struct d_location location, unsigned before,
                       unsigned effects)
{
    static const struct {
        unsigned effect, before;
        const char *tag, *message;
    } rules[] = {
        {SPECULATES, SPECULATES, "D_SPEC_SPEC", "speculate( ) may not follow speculate( )"},
        {SPECULATES, COMMITS, "D_SPEC_COMM", "speculate( ) may not follow commit( )"},
        {SPECULATES, RECORDS | AGGREGATES, "D_SPEC_DREC",
         "speculate( ) may not follow data-recording action(s)"},
        {AGGREGATES, SPECULATES, "D_AGG_SPEC", "aggregating actions may not follow speculate( )"},
        {IRREVOCABLE, SPECULATES, "D_ACT_SPEC",
         "exit( ) and destructive actions may not follow speculate( )"},
        {COMMITS, RECORDS | AGGREGATES | SPECULATES, "D_COMM_DREC",
         "commit( ) may not follow data-recording action(s)"},
        {COMMITS, COMMITS, "D_COMM_COMM", "commit( ) may not follow commit( )"},
        {AGGREGATES, COMMITS, "D_AGG_COMM", "aggregating actions may not follow commit( )"},
        {RECORDS, COMMITS, "D_DREC_COMM", "data-recording actions may not follow commit( )"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (effects & rules[i].effect && before & rules[i].before)
            return d_fail(compiler, location, rules[i].tag, "%s", rules[i].message);
    return true;
}

static bool check_condition(struct d_compiler *compiler, struct d_node **condition)
{
    if (!(*condition = d_check_value(compiler, *condition)))
        return false;
    return d_is_scalar((*condition)->type) ||
           d_fail(compiler, (*condition)->location, "D_PRED_SCALAR",
                  "predicate result must be of scalar type");
}

static bool check_statements(struct d_compiler *compiler, struct d_node **list)
{
    for (unsigned before = 0; *list; list = &(*list)->next) {
        struct d_node *statement = *list, *next = statement->next;
        if (statement->kind == NODE_IF) {
            if (!check_condition(compiler, &statement->condition) ||
                !check_statements(compiler, &statement->left) ||
                !check_statements(compiler, &statement->right))
                return false;
            before = 0;
            continue;
        }
        statement->next = NULL;
        compiler->is_statement = true;
        if (!(*list = d_check(compiler, statement)))
            return false;
        (*list)->next = next;
        unsigned effects = effects_of(compiler, *list);
        if (!may_follow(compiler, statement->location, before, effects))
            return false;
        before |= effects;
    }
    return true;
}

static bool assigns(const struct d_node *list)
{
    for (; list; list = list->next)
        if (list->kind == NODE_ASSIGN || assigns(list->condition) || assigns(list->left) ||
            assigns(list->right) || assigns(list->list))
            return true;
    return false;
}

static bool is_skipped(const struct d_compiler *compiler, const struct d_clause *clause)
{
    struct d_description **descriptions = (void *)compiler->program->descriptions->pdata;
    for (guint i = 0; i < clause->description_count; i++)
        if (!descriptions[clause->first_description + i]->needs_kernel)
            return false;
    return true;
}

/* This comes before the errors of any clause, since it is their likely cause. */
bool d_check_providers(struct d_compiler *compiler)
{
    const GPtrArray *descriptions = compiler->program->descriptions;
    for (guint i = 0; i < descriptions->len && !compiler->program->options.zdefs; i++) {
        const struct d_description *it = descriptions->pdata[i];
        if (it->needs_kernel)
            return d_fail(compiler, it->location, "D_PDESC_ZERO",
                          "probe description %s:%s:%s:%s does not match any probes: %s",
                          it->parts[0], it->parts[1], it->parts[2], it->parts[3], it->needs_kernel);
    }
    return true;
}

const char *d_skipped_note(struct d_compiler *compiler, const char *name)
{
    const struct d_description *it = g_hash_table_lookup(compiler->skipped_names, name);
    if (!it)
        return "";
    return d_keep(compiler->arena,
                  g_strdup_printf(" (it is set in the clause for %s:%s:%s:%s on line %d, but %s)",
                                  it->parts[0], it->parts[1], it->parts[2], it->parts[3],
                                  it->location.line, it->needs_kernel));
}

static void note_assigned_names(struct d_compiler *compiler, const struct d_node *list,
                                struct d_description *description)
{
    for (; list; list = list->next) {
        const struct d_node *name = list->kind != NODE_ASSIGN ? NULL : list->left;
        while (name && name->kind == NODE_INDEX)
            name = name->left;
        if (name && (name->kind == NODE_NAME || name->kind == NODE_AGGREGATION))
            g_hash_table_insert(compiler->skipped_names, (char *)d_full_name(compiler, name),
                                description);
        note_assigned_names(compiler, list->left, description);
        note_assigned_names(compiler, list->right, description);
    }
}

/*
 * A clause for a kernel's probes never runs, and may use what only a kernel has. It is checked only
 * for the variables and aggregations that it introduces to the other clauses. A statement that does
 * not compile introduces nothing, so its names are noted for the errors that may follow.
 */
static void check_skipped(struct d_compiler *compiler, struct d_clause *clause)
{
    struct d_program *program = compiler->program, before = *program;
    bool wants_stacks = compiler->wants_stacks;
    note_assigned_names(compiler, clause->body,
                        compiler->program->descriptions->pdata[clause->first_description]);
    for (struct d_node *statement = clause->body, *next; statement; statement = next) {
        next = g_steal_pointer(&statement->next);
        check_statements(compiler, &statement);
        g_clear_error(&compiler->error);
    }
    program->is_destructive = before.is_destructive;
    program->reads_errno = before.reads_errno;
    program->needs_open_calls = before.needs_open_calls;
    compiler->wants_stacks = wants_stacks;
    clause->predicate = clause->body = NULL;
}

/* As in DTrace, a predicate may use a variable that its own body introduces, so the body is checked
 * first. The order is reversed if the predicate itself assigns to something. */
bool d_check_clause(struct d_compiler *compiler, struct d_clause *clause)
{
    if (is_skipped(compiler, clause)) {
        check_skipped(compiler, clause);
        return true;
    }
    bool predicate_first = assigns(clause->predicate);
    if (predicate_first && !check_condition(compiler, &clause->predicate))
        return false;
    if (!clause->body)
        clause->body = d_check_action(compiler, &(struct d_node){.location = clause->location},
                                      ACTION_NOTHING);
    else if (!check_statements(compiler, &clause->body))
        return false;
    return !clause->predicate || predicate_first || check_condition(compiler, &clause->predicate);
}
