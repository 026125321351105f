/* One line for each stack: its functions from the outside in, parted by semicolons, and its own
 * time. */
#include "profile/merged_tree.h"
#include "views/export/export.h"

#include <inttypes.h>

void export_folded(const struct view *view)
{
    g_auto(GStrv) names = export_names(view->profile);
    for (char **name = names; *name; name++)
        g_strdelimit(*name, ";", ':');

    g_autoptr(merged_tree_t) tree =
        merged_tree_new(view->profile, view->threads, MERGED_TREE_PLAIN);
    g_autofree size_t *length_at_depth = g_new0(size_t, tree->count);
    g_autoptr(GString) stack = g_string_new(NULL);
    for (const struct merged_node *node = tree->nodes + 1; node < tree->nodes + tree->count;
         node++) {
        g_string_truncate(stack, length_at_depth[node->depth - 1]);
        g_string_append(stack, node->depth > 1 ? ";" : "");
        length_at_depth[node->depth] = g_string_append(stack, names[node->function])->len;
        if (view_weigh(view, &node->exclusive) > 0)
            fprintf(view->out, "%s %" PRId64 "\n", stack->str, view_weigh(view, &node->exclusive));
    }
}
