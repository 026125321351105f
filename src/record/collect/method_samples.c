#include "record/collect/method_samples.h"

#include "record/collect/compiled_lines.h"
#include "record/collect/lines.h"
#include "sample/peek.h"

struct method_sample {
    uint64_t address, time_ns, cpu_ns;
    uint64_t node; /* that was on top */
    bool in_kernel;
};

bool method_samples_wanted(const struct thread_record *thread)
{
    const struct runtime *runtime = thread->process->exec->runtime;
    return runtime && runtime->compiles && thread->shared->newest_latencies;
}

static void add_to_probes(struct thread_record *thread, struct method_sample sample)
{
    /* The agent's system calls and page faults are in no span. */
    if (!sample.in_kernel && thread->process->has_probe_code) {
        thread->pcs.agent_ns += sample.cpu_ns;
        thread->pcs.count++;
    }
}

/* `code` is all zeros where nothing is known of it. */
static void place(struct collection *collection, struct thread_record *thread,
                  struct method_sample sample, struct code_line code)
{
    struct exec_state *exec = thread->process->exec;
    if (code.function == CODE_OF_PROBES) {
        add_to_probes(thread, sample);
        return;
    }
    const struct node *node = peek_at(&exec->reader, sample.node, sizeof *node);
    uint32_t id = code.function ?: node ? node->function : 0;
    uint32_t function =
        id & FUNCTION_DEFINED ? catalog_function(collection->catalog, exec, id) : PROFILE_NONE;
    if (function == PROFILE_NONE)
        return;
    if (code.function && code.line)
        lines_add_compiled(collection, thread, function, code.line);
    if (!thread->process->has_probe_code)
        return;
    struct code_samples *samples = thread_pcs_of(&thread->pcs, function);
    samples->ns += sample.cpu_ns;
    samples->kernel_ns += sample.in_kernel ? sample.cpu_ns : 0;
    thread->pcs.count++;
}

void method_samples_add(struct collection *collection, struct thread_record *thread,
                        const struct sample *sample)
{
    sampler_lock(collection->tasks->sampler);
    uint64_t node = sample->node ?: sampler_node_near(thread->samples, sample->time_ns);
    sampler_unlock(collection->tasks->sampler);
    struct method_sample taken = {sample->address, sample->time_ns, sample->cpu_ns, node,
                                  sample->in_kernel};
    struct code_line code;
    if (!node)
        return;
    if (exec_is_in_agent(thread->process->exec, sample->address)) {
        add_to_probes(thread, taken);
    } else if (compiled_lines_find(thread->process, sample->address, &code)) {
        place(collection, thread, taken, code);
    } else {
        if (!thread->pcs.unplaced)
            thread->pcs.unplaced = g_array_new(FALSE, FALSE, sizeof taken);
        g_array_append_val(thread->pcs.unplaced, taken);
    }
}

void method_samples_settle(struct collection *collection, struct thread_record *thread,
                           uint64_t until_ns)
{
    GArray *unplaced = thread->pcs.unplaced;
    guint count = 0;
    for (; unplaced && count < unplaced->len; count++) {
        struct method_sample sample = g_array_index(unplaced, struct method_sample, count);
        struct code_line code;
        if (sample.time_ns > until_ns)
            break;
        bool is_known = compiled_lines_find(thread->process, sample.address, &code);
        place(collection, thread, sample, is_known ? code : (struct code_line){0});
    }
    if (count && !g_array_remove_range(unplaced, 0, count)->len)
        g_clear_pointer(&thread->pcs.unplaced, g_array_unref);
}
