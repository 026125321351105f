/*
 * LLVM's record is a stream of YAML documents, one for each remark:
 *
 *     --- !Missed
 *     Pass: inline
 *     DebugLoc: { File: a.c, Line: 9, Column: 17 }
 *     Function: scale
 *     Args: [ { Callee: rand, DebugLoc: ... }, { String: ' will not be inlined' } ]
 *
 * The message is the first value of each argument, joined.
 */
#include "listings/remarks/records.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <yaml.h>

/* These report sizes and counts for every block, and no decision. */
static const char *const statistics_passes[] = {
    "asm-printer", "prologepilog", "size-info", "stack-frame-layout", "annotation-remarks", NULL};

static const char *scalar(const yaml_node_t *node)
{
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static yaml_node_t *member(yaml_document_t *document, const yaml_node_t *node, const char *key)
{
    if (!node || node->type != YAML_MAPPING_NODE)
        return NULL;
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++)
        if (g_strcmp0(scalar(yaml_document_get_node(document, pair->key)), key) == 0)
            return yaml_document_get_node(document, pair->value);
    return NULL;
}

static void append_argument(GString *message, yaml_document_t *document, const yaml_node_t *node)
{
    if (node->type != YAML_MAPPING_NODE ||
        node->data.mapping.pairs.start == node->data.mapping.pairs.top)
        return;
    const char *value =
        scalar(yaml_document_get_node(document, node->data.mapping.pairs.start->value)) ?: "";
    char *demangled = value[0] == '_' ? cplus_demangle(value, DMGL_AUTO) : NULL;
    g_string_append(message, demangled ?: value);
    free(demangled);
}

static void add_document(struct remarks *remarks, yaml_document_t *document,
                         const yaml_node_t *root)
{
    const char *pass = scalar(member(document, root, "Pass")) ?: "";
    const yaml_node_t *arguments = member(document, root, "Args");
    if (g_strv_contains(statistics_passes, pass) || !arguments ||
        arguments->type != YAML_SEQUENCE_NODE)
        return;
    g_autoptr(GString) message = g_string_new(NULL);
    for (yaml_node_item_t *item = arguments->data.sequence.items.start;
         item < arguments->data.sequence.items.top; item++)
        append_argument(message, document, yaml_document_get_node(document, *item));

    const char *tag = (const char *)root->tag;
    enum listings_remark_kind kind = LISTINGS_MISSED;
    /* The cost model (TTI) reports its advice against unrolling as "Passed". */
    if (g_str_equal(tag, "!Passed") && !g_str_equal(pass, "TTI"))
        kind = LISTINGS_PASSED;
    else if (g_str_has_prefix(tag, "!Analysis"))
        kind = LISTINGS_ANALYSIS;
    const yaml_node_t *place = member(document, root, "DebugLoc");
    remarks_add(remarks,
                (struct remark){
                    .file = scalar(member(document, place, "File")),
                    .line = strtoul(scalar(member(document, place, "Line")) ?: "", NULL, 10),
                    .kind = kind,
                    .pass = pass,
                    .symbol = scalar(member(document, root, "Function")),
                    .text = g_strstrip(g_strdelimit(message->str, "\n", ' ')),
                });
}

bool remarks_parse_clang(struct remarks *remarks, GString *text, GError **error)
{
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text->str, text->len);
    yaml_document_t document;
    bool ended = false;
    while (!ended && yaml_parser_load(&parser, &document)) {
        const yaml_node_t *root = yaml_document_get_root_node(&document);
        if (root)
            add_document(remarks, &document, root);
        ended = !root;
        yaml_document_delete(&document);
    }
    if (!ended)
        g_set_error(error, REMARKS_ERROR, REMARKS_UNREADABLE, "line %zu is not YAML: %s",
                    parser.problem_mark.line + 1, parser.problem ?: "out of memory");
    yaml_parser_delete(&parser);
    return ended;
}
