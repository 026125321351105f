/* Each process has a tree of its code by address. The lines themselves stay in the segment. */
#include "record/collect/compiled_lines.h"

struct code {
    uint64_t start, end;
    const struct code_line *lines;
    uint32_t count;
};

/* Overlapping ranges are equal. */
static int compare_ranges(const void *a, const void *b, void *unused)
{
    (void)unused;
    const struct code *left = a, *right = b;
    return left->end <= right->start ? -1 : left->start >= right->end;
}

static void add_code(GTree *tree, struct code code)
{
    if (!code.count) {
        g_tree_remove_all(tree);
        return;
    }
    code.end = code.start + code.lines[code.count - 1].end + 1;
    if (code.end <= code.start)
        return;
    while (g_tree_remove(tree, &code))
        ;
    struct code *copy = g_memdup2(&code, sizeof code);
    g_tree_insert(tree, copy, copy);
}

static void catch_up(struct process_record *process)
{
    struct segment_reader *reader = &process->exec->reader;
    const struct process *shared = segment_follow(reader, (struct process *)process->shared);
    const struct code_lines *newest = shared ? segment_load(shared->newest_code) : NULL;
    if (newest == process->newest_code)
        return;
    g_autoptr(GArray) added = g_array_new(FALSE, FALSE, sizeof(struct code));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (const struct code_lines *at = newest, *described;
         at != process->newest_code && (described = segment_follow(reader, at)) &&
         g_hash_table_add(seen, (void *)at);
         at = described->older) {
        struct code code = {described->address, 0, described->lines,
                            segment_load(described->count)};
        if (segment_at(reader, at, sizeof *at + code.count * sizeof *code.lines))
            g_array_append_val(added, code);
    }
    process->newest_code = newest;
    for (guint i = added->len; i--;) {
        struct code code = g_array_index(added, struct code, i);
        add_code(process->compiled_code, code);
        process->has_probe_code =
            code.count && (process->has_probe_code || code.lines->function == CODE_OF_PROBES);
    }
}

bool compiled_lines_find(struct process_record *process, uint64_t address, struct code_line *found)
{
    if (!process->compiled_code)
        process->compiled_code = g_tree_new_full(compare_ranges, NULL, g_free, NULL);
    catch_up(process);
    const struct code *code =
        g_tree_lookup(process->compiled_code, &(struct code){.start = address, .end = address + 1});
    if (!code)
        return false;
    uint32_t low = 0, high = code->count - 1;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (address - code->start <= code->lines[middle].end)
            high = middle;
        else
            low = middle + 1;
    }
    *found = code->lines[low];
    return true;
}
