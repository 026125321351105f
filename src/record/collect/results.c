#include "record/collect/results.h"

#include <string.h>

#include "estimate/histograms.h"
#include "profile/child_index.h"
#include "record/collect/line_samples.h"
#include "record/state/thread_reports.h"

/* Past these limits, threads and processes share rows by name, so that memory stays bounded. */
enum {
    MAX_THREAD_ROWS = 2048,
    MAX_PROCESS_ROWS = 2048
};

enum {
    MANY_CONTEXTS = 1 << 15,
    RESERVED_CONTEXTS = 1 << 19
};

static void clear_function(void *item)
{
    struct function_results *function = item;
    profile_histogram_clear(&function->inclusive);
    profile_histogram_clear(&function->exclusive);
    profile_histogram_clear(&function->lifetimes);
}

struct results *results_new(const struct run *run, struct catalog *catalog)
{
    struct results *results = g_new(struct results, 1);
    *results = (struct results){
        .run = run,
        .catalog = catalog,
        .processes = g_array_new(FALSE, FALSE, sizeof(struct profile_process)),
        .threads = g_array_new(FALSE, FALSE, sizeof(struct profile_thread)),
        .contexts = g_array_new(FALSE, FALSE, sizeof(struct profile_context)),
        .functions = g_array_new(FALSE, TRUE, sizeof(struct function_results)),
        .lifetimes = g_array_new(FALSE, TRUE, sizeof(struct lifetime)),
        .slowest = slowest_new(),
        .instruction_samples = pair_table_new(),
        .newly_sampled = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .line_samples = line_samples_new(),
        .process_rows = g_hash_table_new(NULL, NULL),
        .shared_rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .shared_contexts = child_index_new(0, 0),
        .waits = wait_table_new(),
        .strings = g_string_chunk_new(4096),
    };
    g_array_set_clear_func(results->functions, clear_function);
    return results;
}

static void copy_entry(void *key, void *value, void *table)
{
    g_hash_table_insert(table, key, value);
}

static void copy_named_entry(void *key, void *value, void *table)
{
    g_hash_table_insert(table, g_strdup(key), value);
}

struct results *results_copy(const struct results *results)
{
    struct results *copy = results_new(results->run, results->catalog);
    g_array_append_vals(copy->processes, results->processes->data, results->processes->len);
    g_array_append_vals(copy->threads, results->threads->data, results->threads->len);
    g_array_append_vals(copy->contexts, results->contexts->data, results->contexts->len);
    g_array_append_vals(copy->functions, results->functions->data, results->functions->len);
    for (guint i = 0; i < copy->functions->len; i++) {
        struct function_results *function = results_function(copy, i);
        function->inclusive.buckets =
            function->inclusive.buckets ? g_array_copy(function->inclusive.buckets) : NULL;
        function->exclusive.buckets =
            function->exclusive.buckets ? g_array_copy(function->exclusive.buckets) : NULL;
        function->lifetimes.buckets =
            function->lifetimes.buckets ? g_array_copy(function->lifetimes.buckets) : NULL;
    }
    g_hash_table_foreach(results->instruction_samples, copy_entry, copy->instruction_samples);
    line_samples_add_all(copy->line_samples, results->line_samples, NULL);
    g_hash_table_foreach(results->process_rows, copy_entry, copy->process_rows);
    g_hash_table_foreach(results->shared_rows, copy_named_entry, copy->shared_rows);
    child_index_free(copy->shared_contexts);
    copy->shared_contexts = child_index_copy(results->shared_contexts);
    g_array_append_vals(copy->lifetimes, results->lifetimes->data, results->lifetimes->len);
    slowest_add_all(copy->slowest, results->slowest);
    wait_table_add_all(copy->waits, results->waits);
    copy->overhead_ns = results->overhead_ns;
    return copy;
}

void results_free(struct results *results)
{
    g_array_unref(results->processes);
    g_array_unref(results->threads);
    g_array_unref(results->contexts);
    g_array_unref(results->functions);
    g_array_unref(results->lifetimes);
    slowest_free(results->slowest);
    g_hash_table_unref(results->instruction_samples);
    g_array_unref(results->newly_sampled);
    g_hash_table_unref(results->line_samples);
    g_hash_table_unref(results->process_rows);
    g_hash_table_unref(results->shared_rows);
    child_index_free(results->shared_contexts);
    wait_table_free(results->waits);
    g_string_chunk_free(results->strings);
    g_free(results);
}

/* An array that doubles as it fills is copied, and touches twice the memory that it needs. Room
 * that is only reserved costs neither. */
void results_expect_contexts(struct results *results, guint count)
{
    guint used = results->contexts->len;
    if (used + count >= MANY_CONTEXTS)
        g_array_set_size(g_array_set_size(results->contexts, MAX(used + count, RESERVED_CONTEXTS)),
                         used);
}

struct function_results *results_function(struct results *results, uint32_t function)
{
    if (function >= results->functions->len)
        g_array_set_size(results->functions, function + 1);
    return &g_array_index(results->functions, struct function_results, function);
}

void results_add_instruction_sample(struct results *results, uint32_t function, uint64_t address,
                                    uint32_t weight)
{
    if (!results_function(results, function)->sampled)
        g_array_append_val(results->newly_sampled, function);
    results_function(results, function)->sampled = true;
    void *key = pair_key(function, (uint32_t)address);
    g_hash_table_insert(results->instruction_samples, key,
                        (char *)g_hash_table_lookup(results->instruction_samples, key) + weight);
}

/* Takes over `key`. Returns the row that it has, or gives it `next`. */
static uint32_t shared_row(struct results *results, char *key, uint32_t next)
{
    void *row;
    if (!g_hash_table_lookup_extended(results->shared_rows, key, NULL, &row))
        row = GUINT_TO_POINTER(next);
    g_hash_table_insert(results->shared_rows, key, row);
    return GPOINTER_TO_UINT(row);
}

static uint32_t process_row(struct results *results, const struct process_record *process)
{
    const struct exec_state *exec = process->exec;
    uint32_t row = GPOINTER_TO_UINT(g_hash_table_lookup(results->process_rows,
                                                        GUINT_TO_POINTER(process->serial))) -
                   1;
    if (row != PROFILE_NONE)
        return row;

    g_autofree char *name = g_path_get_basename(exec->executable ? exec->executable : "?");
    struct profile_process added = {0,
                                    process->pid,
                                    process->parent_pid,
                                    g_string_chunk_insert_const(results->strings, name),
                                    g_string_chunk_insert_const(results->strings, exec->command),
                                    exec->runtime ? exec->runtime->name : "native",
                                    PROFILE_UNKNOWN};
    row = results->processes->len;
    if (row >= MAX_PROCESS_ROWS && process->pid != results->run->program.pid) {
        added.pid = added.parent_pid = 0;
        added.command = added.name;
        row = shared_row(results, g_strdup_printf("process %s", name), row);
    } else {
        g_hash_table_insert(results->process_rows, GUINT_TO_POINTER(process->serial),
                            GUINT_TO_POINTER(row + 1));
    }
    if (row == results->processes->len)
        g_array_append_val(results->processes, added);
    return row;
}

uint32_t results_thread_row(struct results *results, const struct thread_record *thread,
                            bool *shared)
{
    g_autofree char *name = thread_reports_name(thread);
    struct profile_thread added = {process_row(results, thread->process),
                                   thread->tid > 0 ? thread->tid : thread->shared->tid, NULL, 0};
    uint32_t row = results->threads->len;

    *shared =
        row >= MAX_THREAD_ROWS &&
        added.tid != g_array_index(results->processes, struct profile_process, added.process).pid;
    if (*shared) {
        added.tid = 0;
        row = shared_row(results, g_strdup_printf("threads %u", added.process), row);
    }
    if (row == results->threads->len) {
        added.name =
            g_string_chunk_insert_const(results->strings, *shared ? "<other threads>" : name);
        g_array_append_val(results->threads, added);
        g_array_set_size(results->lifetimes, results->threads->len);
    }
    g_array_index(results->threads, struct profile_thread, row).count++;
    return row;
}

void results_add_functions(struct results *results, uint32_t row,
                           const struct thread_snapshot *snapshot)
{
    struct profile_process *process =
        &g_array_index(results->processes, struct profile_process,
                       g_array_index(results->threads, struct profile_thread, row).process);

    g_autofree int64_t *timed_calls = g_new0(int64_t, snapshot->functions->len + 1);
    for (guint i = 1; i < snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        timed_calls[node->entry] += (int64_t)node->timed_calls;
    }
    for (guint i = 0; i < snapshot->functions->len; i++) {
        const struct snapshot_function *from = snapshot_function_at(snapshot, i);
        struct function_results *function = results_function(results, from->function);
        profile_histogram_absorb(&function->inclusive, &from->inclusive);
        profile_histogram_absorb(&function->exclusive, &from->exclusive);
        profile_histogram_absorb(&function->lifetimes, &from->lifetimes);
        function->timed_calls += timed_calls[i];
        function->partial_calls += (int64_t)from->partial_calls;
        function->estimated |= from->estimated;
        if (catalog_entry_at(results->catalog, from->function)->plan_flags & PLAN_MAIN &&
            from->inclusive.count && from->first_call_ns &&
            process->before_main_ns == PROFILE_UNKNOWN)
            process->before_main_ns = (int64_t)from->first_call_ns;
    }
}
