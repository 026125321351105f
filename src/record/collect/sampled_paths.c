#include "record/collect/sampled_paths.h"

#include "profile/pair_index.h"
#include "stacks/stacks.h"

/* Past this many in one thread, only the known paths gain weight. */
enum {
    MAX_PATHS = 20000
};

struct sampled_paths {
    struct catalog *catalog;
    struct stacks *stacks;
    GHashTable *programs;  /* struct process_record -> struct stacks_program */
    GHashTable *functions; /* struct stack_function -> catalog index + 1 */
    GArray *frames;
};

/* A thread's table has these, as GBytes, and for each its CPU time. */
struct path {
    uint64_t node;
    uint32_t flat_function, length;
    uint32_t functions[]; /* outermost first */
};

struct sampled_paths *sampled_paths_new(struct catalog *catalog, bool native)
{
    struct sampled_paths *paths = g_new(struct sampled_paths, 1);
    *paths = (struct sampled_paths){
        catalog, stacks_new(STACKS_NAMES_LATER | (native ? STACKS_NATIVE : 0)),
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)stacks_program_free),
        g_hash_table_new(NULL, NULL), g_array_new(FALSE, FALSE, sizeof(struct named_frame))};
    return paths;
}

void sampled_paths_free(struct sampled_paths *paths)
{
    g_hash_table_unref(paths->programs);
    g_hash_table_unref(paths->functions);
    g_array_unref(paths->frames);
    stacks_free(paths->stacks);
    g_free(paths);
}

void sampled_paths_forget_process(struct sampled_paths *paths, const struct process_record *process)
{
    g_hash_table_remove(paths->programs, process);
}

/* NULL if the process has gone. */
static struct stacks_program *program_of(struct sampled_paths *paths,
                                         struct process_record *process, pid_t tid)
{
    struct stacks_program *program = g_hash_table_lookup(paths->programs, process);
    if (program)
        return program;
    program = stacks_program_new(paths->stacks, process->pid);
    g_hash_table_insert(paths->programs, process, program);
    if (stacks_program_refresh(program, tid))
        return program;
    sampled_paths_forget_process(paths, process);
    return NULL;
}

static struct location locate(const struct process_record *process, const struct named_frame *frame)
{
    for (guint i = 0; frame->function->native && i < process->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(process->mappings, struct mapping, i);
        if (mapping->module &&
            g_str_equal(binary_name(mapping->module->binary), frame->function->module))
            return mappings_locate(process->mappings, mapping->bias + frame->address);
    }
    return (struct location){.function = -1};
}

static uint32_t function_of(struct sampled_paths *paths, const struct process_record *process,
                            const struct named_frame *frame)
{
    const struct stack_function *named = frame->function;
    struct location location = locate(process, frame);
    if (location.function >= 0)
        return catalog_native(paths->catalog, location.mapping->module, (size_t)location.function);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(paths->functions, named));
    if (!index) {
        index =
            catalog_sampled(paths->catalog,
                            (struct profile_module){named->module, named->build_id, named->native},
                            (struct profile_function){.name = named->name,
                                                      .address = named->address,
                                                      .size = named->size,
                                                      .source = named->source,
                                                      .line = named->line}) +
            1;
        g_hash_table_insert(paths->functions, (void *)named, GUINT_TO_POINTER(index));
    }
    return index - 1;
}

void sampled_paths_add(struct sampled_paths *paths, struct thread_record *thread,
                       const struct sample *sample, struct uncounted_samples flat)
{
    struct stacks_program *program = program_of(paths, thread->process, sample->tid);
    if (!program)
        return;
    stacks_walk(program,
                &(struct stacks_sample){sample->tid, sample->registers, sample->stack,
                                        sample->stack_bytes, .time_ns = sample->time_ns},
                paths->frames);
    GArray *frames = paths->frames;
    guint count = 0;
    for (; count < frames->len; count++) {
        struct location location =
            locate(thread->process, &g_array_index(frames, struct named_frame, count));
        if (location_is_measured(&location))
            break;
    }
    if (!count)
        return;
    stacks_name_frames(g_array_set_size(frames, count));
    named_frames_fold(frames);
    struct path *path = g_malloc(sizeof *path + frames->len * sizeof *path->functions);
    *path = (struct path){flat.node, flat.function, frames->len};
    for (guint i = 0; i < frames->len; i++)
        path->functions[frames->len - 1 - i] =
            function_of(paths, thread->process, &g_array_index(frames, struct named_frame, i));

    g_autoptr(GBytes) key =
        g_bytes_new_take(path, sizeof *path + path->length * sizeof *path->functions);
    GHashTable *known = thread->pcs.paths;
    char *ns = g_hash_table_lookup(known, key);
    if (ns || g_hash_table_size(known) < MAX_PATHS)
        g_hash_table_insert(known, g_bytes_ref(key), ns + MAX(flat.ns, 1));
}

struct weighed_path {
    const struct path *path;
    double ns;
};

/* For each flat function, an array of struct weighed_path. */
static GHashTable *paths_by_function(GHashTable *known)
{
    GHashTable *all = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, known);
    for (void *key, *ns; g_hash_table_iter_next(&iterator, &key, &ns);) {
        struct weighed_path added = {g_bytes_get_data(key, NULL), (double)(uintptr_t)ns};
        void *function = GUINT_TO_POINTER(added.path->flat_function);
        if (!g_hash_table_contains(all, function))
            g_hash_table_insert(all, function, g_array_new(FALSE, FALSE, sizeof added));
        g_array_append_val(g_hash_table_lookup(all, function), added);
    }
    return all;
}

static uint32_t add_node(struct thread_snapshot *snapshot, struct pair_index *entries,
                         uint32_t parent, uint32_t function)
{
    uint32_t entry = pair_index_get(entries, 0, function, snapshot->functions->len);
    struct snapshot_function added = {.function = function, .code = entry, .estimated = true};
    if (entry == snapshot->functions->len)
        g_array_append_val(snapshot->functions, added);
    struct snapshot_node node = {.parent = parent,
                                 .callees_of = snapshot->nodes->len,
                                 .entry = entry,
                                 .flags = NODE_UNTIMED | NODE_UNCOUNTED};
    snapshot_add_node(snapshot, &node);
    return node.callees_of;
}

/* A node takes the paths that were seen below its own caller, or all if there are none of those. */
static void divide(struct thread_snapshot *snapshot, struct pair_index *entries, uint32_t index,
                   const GArray *candidates)
{
    const struct snapshot_node flat = *snapshot_node_at(snapshot, index);
    const struct weighed_path *all = (const void *)candidates->data;
    uint64_t caller = snapshot_node_at(snapshot, flat.parent)->address;
    double own_ns = 0, all_ns = 0;
    for (guint i = 0; i < candidates->len; i++) {
        own_ns += all[i].path->node == caller ? all[i].ns : 0;
        all_ns += all[i].ns;
    }
    for (guint i = 0; i < candidates->len; i++) {
        if (own_ns > 0 && all[i].path->node != caller)
            continue;
        uint32_t at = flat.parent;
        for (uint32_t j = 0; j < all[i].path->length; j++)
            at = add_node(snapshot, entries, at, all[i].path->functions[j]);
        double share = all[i].ns / (own_ns > 0 ? own_ns : all_ns);
        struct snapshot_node *node = snapshot_node_at(snapshot, at);
        node->cpu_ns = flat.cpu_ns * share;
        node->blocked_ns = flat.blocked_ns * share;
        node->sys_share = flat.sys_share;
    }
    snapshot_node_at(snapshot, index)->cpu_ns = snapshot_node_at(snapshot, index)->blocked_ns = 0;
}

void sampled_paths_apply(const struct thread_record *thread, struct thread_snapshot *snapshot)
{
    if (!g_hash_table_size(thread->pcs.paths))
        return;
    g_autoptr(GHashTable) candidates = paths_by_function(thread->pcs.paths);
    g_autoptr(pair_index_t) entries = pair_index_new(0);
    for (guint i = 1, count = snapshot->nodes->len; i < count; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        if (!(node->flags & NODE_UNCOUNTED))
            continue;
        const GArray *paths = g_hash_table_lookup(
            candidates, GUINT_TO_POINTER(snapshot_function_of(snapshot, node)->function));
        if (paths)
            divide(snapshot, entries, i, paths);
    }
}
