/*
 * The tree is built in three steps. Contexts with the same path of functions are merged into
 * drafts, each of which follows its parent and has only what decides its place. Those are laid out
 * depth first, so that a subtree is a range of the array. Last, the contexts are added to their
 * nodes. No step recurses, since a call tree can be hundreds of thousands of levels deep.
 */
#include "profile/merged_tree.h"

#include "profile/child_index.h"

#include <stdlib.h>

struct draft {
    uint32_t parent, function;
    uint32_t size;  /* of its subtree */
    uint32_t place; /* in the tree */
    int64_t weight; /* the inclusive time by which siblings are ordered */
};

struct merger {
    const struct profile *profile;
    enum merged_tree_flags flags;
    struct draft *drafts; /* the first is <Total> */
    uint32_t count;
    uint32_t *draft_of_context; /* 0 for one that is left out */
};

static void merge_contexts(struct merger *merger, const bool *threads, const bool *roots)
{
    const struct profile *profile = merger->profile;
    struct draft *drafts = merger->drafts;
    drafts[merger->count++] = (struct draft){PROFILE_NONE, PROFILE_NONE, .size = 1};
    g_autoptr(child_index_t) children = child_index_new(1, profile->contexts->len);
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        uint32_t parent =
            context->parent == PROFILE_NONE ? 0 : merger->draft_of_context[context->parent];
        if ((threads && !threads[context->thread]) ||
            (roots && !parent && !roots[context->function]))
            continue;
        bool folds = merger->flags & MERGED_TREE_FOLD_RECURSION &&
                     drafts[parent].function == context->function;
        uint32_t draft = merger->draft_of_context[i] =
            folds ? parent : child_index_get(children, parent, context->function, merger->count);
        if (draft == merger->count)
            drafts[merger->count++] = (struct draft){parent, context->function, .size = 1};
        drafts[draft].weight += merger->flags & MERGED_TREE_ORDER_BY_CPU
                                    ? metrics_time_of(context).cpu_ns
                                    : context->wall_ns;
    }
    for (uint32_t i = merger->count; --i;) {
        drafts[drafts[i].parent].size += drafts[i].size;
        drafts[drafts[i].parent].weight += drafts[i].weight;
    }
}

static int heaviest_first(const void *a, const void *b, void *all)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    const struct draft *drafts = all;
    if (drafts[first].weight != drafts[second].weight)
        return drafts[first].weight > drafts[second].weight ? -1 : 1;
    return first < second ? -1 : 1;
}

/* A counting sort brings each draft's children together, which leaves only short runs to compare. A
 * draft follows its parent, so it has its place before its children need that. */
static void place_depth_first(struct draft *drafts, uint32_t count)
{
    g_autofree uint32_t *siblings = g_new(uint32_t, count);
    g_autofree uint32_t *ends = g_new0(uint32_t, count + 1);
    for (uint32_t i = 1; i < count; i++)
        ends[drafts[i].parent + 1]++;
    for (uint32_t i = 1; i < count; i++)
        ends[i] += ends[i - 1];
    for (uint32_t i = 1; i < count; i++)
        siblings[ends[drafts[i].parent]++] = i;
    for (uint32_t i = 0, at = 0; i < count; i++) {
        if (ends[i] - at > 1)
            qsort_r(&siblings[at], ends[i] - at, sizeof *siblings, heaviest_first, drafts);
        for (uint32_t next = drafts[i].place + 1; at < ends[i]; at++) {
            drafts[siblings[at]].place = next;
            next += drafts[siblings[at]].size;
        }
    }
}

static struct merged_node *make_nodes(const struct merger *merger)
{
    struct merged_node *nodes = g_new(struct merged_node, merger->count);
    for (uint32_t i = 0; i < merger->count; i++) {
        const struct draft *draft = &merger->drafts[i];
        uint32_t parent = i ? merger->drafts[draft->parent].place : PROFILE_NONE;
        nodes[draft->place] = (struct merged_node){.parent = parent,
                                                   .function = draft->function,
                                                   .depth = i ? nodes[parent].depth + 1 : 0,
                                                   .end = draft->place + draft->size,
                                                   .calls = PROFILE_UNKNOWN,
                                                   .suspended_ns = PROFILE_UNKNOWN};
    }
    for (guint i = 0; i < merger->profile->contexts->len; i++) {
        if (!merger->draft_of_context[i])
            continue;
        const struct profile_context *context = profile_context_at(merger->profile, i);
        struct merged_node *node = &nodes[merger->drafts[merger->draft_of_context[i]].place];
        struct metrics_time time = metrics_time_of(context);
        node->calls = metrics_add_known(node->calls, context->calls);
        node->suspended_ns = metrics_add_known(node->suspended_ns, context->suspended_ns);
        metrics_time_add(&node->exclusive, &time);
    }
    for (uint32_t i = merger->count; i--;) {
        metrics_time_add(&nodes[i].inclusive, &nodes[i].exclusive);
        if (i)
            metrics_time_add(&nodes[nodes[i].parent].inclusive, &nodes[i].inclusive);
    }
    return nodes;
}

struct merged_tree *merged_tree_below(const struct profile *profile, const bool *threads,
                                      const bool *roots, enum merged_tree_flags flags)
{
    g_autofree struct draft *drafts = g_new(struct draft, profile->contexts->len + 1);
    g_autofree uint32_t *draft_of_context = g_new0(uint32_t, profile->contexts->len);
    struct merger merger = {profile, flags, drafts, 0, draft_of_context};
    merge_contexts(&merger, threads, roots);
    place_depth_first(drafts, merger.count);
    struct merged_tree *tree = g_new(struct merged_tree, 1);
    tree->nodes = make_nodes(&merger);
    tree->count = merger.count;
    return tree;
}

struct merged_tree *merged_tree_new(const struct profile *profile, const bool *threads,
                                    enum merged_tree_flags flags)
{
    return merged_tree_below(profile, threads, NULL, flags);
}

void merged_tree_free(struct merged_tree *tree)
{
    g_free(tree->nodes);
    g_free(tree);
}
