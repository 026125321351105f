/* Builds the syntax tree. */
#include <fnmatch.h>
#include <string.h>

#include "d/compiler/compiler.h"

enum {
    JOINED_STRING_LIMIT = 16384
};

static unsigned deepest(const struct d_node *list)
{
    unsigned depth = 0;
    for (; list; list = list->next)
        depth = MAX(depth, list->depth);
    return depth;
}

/* The limit on depth is what keeps the later, recursive passes within their stack. */
struct d_node *d_node_new(struct d_compiler *compiler, struct d_node node)
{
    const struct d_node *children[] = {node.condition, node.left, node.right, node.list};
    node.next = NULL;
    node.depth = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++) {
        unsigned depth = deepest(children[i]) + 1;
        node.depth = MAX(node.depth, depth);
    }
    if (node.depth > D_NESTING_LIMIT)
        return d_fail(compiler, node.location, "D_NESTING", "program is nested more than %d deep",
                      D_NESTING_LIMIT);
    return d_keep(compiler->arena, g_memdup2(&node, sizeof node));
}

struct d_node *d_node_integer(struct d_compiler *compiler, struct d_location location,
                              const struct d_type *type, uint64_t value)
{
    return d_node_new(
        compiler,
        (struct d_node){.kind = NODE_INTEGER, .location = location, .type = type, .value = value});
}

/* Each join copies what there is so far, hence the limits. `value` counts the joins. */
struct d_node *d_node_join_strings(struct d_compiler *compiler, struct d_node *first,
                                   const struct d_node *second)
{
    if (++first->value > D_NESTING_LIMIT || strlen(first->text) > JOINED_STRING_LIMIT)
        return d_fail(compiler, second->location, "D_STR_OFLOW",
                      "too many adjacent string literals");
    first->text = d_keep(compiler->arena, g_strconcat(first->text, second->text, NULL));
    return first;
}

struct d_list d_list_append(struct d_list list, struct d_node *node)
{
    if (!node)
        return list;
    if (list.last)
        list.last->next = node;
    return (struct d_list){list.first ? list.first : node, node};
}

unsigned d_list_length(const struct d_node *list)
{
    unsigned length = 0;
    for (; list; list = list->next)
        length++;
    return length;
}

static const char *const kernel_providers[] = {
    "cpc",   "fbt", "fc",    "fpuinfo",  "fsinfo",   "io",        "ip",     "iscsi",
    "kinst", "mib", "nfsv3", "nfsv4",    "lockstat", "mach_trap", "rawtp",  "sctp",
    "sdt",   "srp", "tcp",   "sysevent", "udp",      "vfs",       "vminfo", NULL};

/* The kernel's providers of which system calls show a part. */
static const struct {
    const char *provider, *names;
} partial_providers[] = {
    {"sched", "off-cpu, on-cpu"},
    {"sysinfo", "readch, writech, sysread, syswrite, sysfork, sysvfork, sysexec"},
};

static bool matches_any(const char *glob, const char *list)
{
    g_auto(GStrv) names = g_strsplit(list, ", ", 0);
    for (char **name = names; *name; name++)
        if (!*glob || !fnmatch(glob, *name, 0))
            return true;
    return false;
}

static const char *needs_kernel(struct d_compiler *compiler, const char *const *parts)
{
    const char *provider = parts[PART_PROVIDER], *given = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(partial_providers); i++)
        if (g_str_equal(provider, partial_providers[i].provider))
            given = partial_providers[i].names;
    if (given ? matches_any(parts[PART_NAME], given) : !g_strv_contains(kernel_providers, provider))
        return NULL;
    return d_keep(compiler->arena,
                  g_strdup_printf("only a kernel can give the %s provider%s%s", provider,
                                  given ? ", but for " : "", given ? given : ""));
}

static bool add_description(struct d_compiler *compiler, const struct d_node *node)
{
    const char *text = d_expand_macros(compiler, node->location, node->text);
    if (!text)
        return false;
    g_auto(GStrv) parts = g_strsplit(text, ":", PART_COUNT + 1);
    int count = g_strv_length(parts), first = (int)compiler->source->last_part + 1 - count;
    if (first < 0)
        return d_fail(compiler, node->location, "D_PDESC_INVAL",
                      "invalid probe description \"%s\": Overspecified probe description", text);

    struct d_description *description = d_new(compiler->arena, struct d_description);
    description->source = compiler->source;
    description->location = node->location;
    for (int i = 0; i < PART_COUNT; i++)
        description->parts[i] = i >= first && i < first + count
                                    ? d_keep(compiler->arena, g_strdup(parts[i - first]))
                                    : "";
    description->needs_kernel = needs_kernel(compiler, description->parts);
    g_ptr_array_add(compiler->program->descriptions, description);
    return true;
}

bool d_add_clause(struct d_compiler *compiler, struct d_node *descriptions,
                  struct d_node *predicate, struct d_node *body)
{
    struct d_clause *clause = d_new(compiler->arena, struct d_clause);
    *clause = (struct d_clause){.source = compiler->source,
                                .location = descriptions->location,
                                .first_description = compiler->program->descriptions->len,
                                .description_count = d_list_length(descriptions),
                                .predicate = predicate,
                                .body = body};
    g_ptr_array_add(compiler->clauses, clause);
    for (; descriptions; descriptions = descriptions->next)
        if (!add_description(compiler, descriptions))
            return false;
    return true;
}
