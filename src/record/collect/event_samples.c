#include "record/collect/event_samples.h"

#include "arch/calls.h"

/* A function shorter than this does little but call another. */
enum {
    WRAPPER_BYTES = 64
};

enum {
    /* The events of a call take about 100 ns, so with calls this close they are a third of all. */
    DENSE_CALL_NS = 300,
    DENSITY_WINDOW_NS = 3000000,
    SPARSE_RATE = SAMPLE_FIRST_RATE / 4
};

struct code_range {
    uint64_t start, end;
    double cost;     /* for each nanosecond there */
    double slowdown; /* see estimate/slowdown.h */
};

static bool is_described(const struct exec_state *exec)
{
    return !exec->retired && segment_load(exec->reader.segment->event_code.adapter_end);
}

unsigned event_samples_rate(struct thread_record *thread)
{
    if (!is_described(thread->process->exec))
        return 0;
    struct call_density *density = &thread->pcs.density;
    if (density->cpu_ns >= DENSITY_WINDOW_NS) {
        uint64_t calls = segment_load(thread->shared->managed_calls);
        *density = (struct call_density){calls, .is_high = calls - density->calls_before >
                                                           density->cpu_ns / DENSE_CALL_NS};
    }
    return density->is_high ? SAMPLE_FIRST_RATE : SPARSE_RATE;
}

/* The first range that holds an address, or NULL. */
static const struct code_range *range_at(const GArray *ranges, uint64_t address)
{
    for (guint i = 0; i < ranges->len; i++) {
        const struct code_range *range = &g_array_index(ranges, struct code_range, i);
        if (address >= range->start && address < range->end)
            return range;
    }
    return NULL;
}

/* Sets a range to the function around an address. Returns its code, or NULL. */
static const uint8_t *function_around(const GArray *mappings, uint64_t address,
                                      struct code_range *range)
{
    struct location location = mappings_locate(mappings, address);
    if (location.function < 0)
        return NULL;
    const struct mapping *mapping = location.mapping;
    struct plan_function function = plan_function(mapping->plan, (size_t)location.function);
    range->start = mapping->bias + function.address;
    range->end = range->start + function.size;
    return binary_bytes(mapping->module->binary, function.address, function.size);
}

/* Bytes that only look like a call hardly ever lead to the start of a function. */
static void add_with_callees(GArray *ranges, const GArray *mappings, uint64_t address, double cost)
{
    struct code_range caller = {.cost = cost}, callee = caller;
    const uint8_t *code = function_around(mappings, address, &caller);
    if (!code)
        return;
    g_array_append_val(ranges, caller);
    for (uint64_t end = CALL_MAX_BYTES; end <= caller.end - caller.start; end++) {
        int64_t distance;
        if (!call_is_direct(code + end - CALL_MAX_BYTES, &distance))
            continue;
        uint64_t target = caller.start + end + (uint64_t)distance;
        if (range_at(ranges, target) || !function_around(mappings, target, &callee) ||
            callee.start != target)
            continue;
        if (callee.end - callee.start < WRAPPER_BYTES)
            add_with_callees(ranges, mappings, target, cost);
        else
            g_array_append_val(ranges, callee);
    }
}

/* The loop comes before the delivery, some rare path of which may call it. */
static GArray *find_ranges(const struct process_record *process)
{
    struct event_code code = process->exec->reader.segment->event_code;
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct code_range));
    struct code_range adapter = {code.adapter_start, code.adapter_end, .cost = 1};
    struct code_range loop = {.slowdown = code.loop_slowdown_percent / 100.0};
    g_array_append_val(ranges, adapter);
    for (size_t i = 0; i < G_N_ELEMENTS(code.loop); i++)
        if (code.loop[i] && function_around(process->mappings, code.loop[i], &loop))
            g_array_append_val(ranges, loop);
    for (size_t i = 0; i < MAX_DELIVERY_FUNCTIONS && code.delivery[i]; i++)
        add_with_callees(ranges, process->mappings, code.delivery[i],
                         1 + code.raising_percent / 100.0);
    return ranges;
}

void event_samples_add(struct collection *collection, struct thread_record *thread,
                       const struct sample *sample, bool is_in_stub)
{
    struct exec_state *exec = thread->process->exec;
    if (!is_described(exec))
        return;
    thread->pcs.density.cpu_ns += sample->cpu_ns;
    exec->event_code = exec->event_code ?: find_ranges(thread->process);
    static const struct code_range ours = {.cost = 1}, programs = {0};
    const struct code_range *range =
        is_in_stub || exec_is_in_agent(exec, sample->address)
            ? &ours
            : (range_at(exec->event_code, sample->address) ?: &programs);
    /* The agent's system calls and page faults are in no span. */
    if (range->cost > 0 && sample->in_kernel)
        return;
    double ns = sample->in_kernel ? 0 : (double)sample->cpu_ns;
    sampler_lock(collection->tasks->sampler);
    sampler_add_sample(thread->samples, sample, (uint64_t)(range->cost * ns),
                       (uint64_t)(range->slowdown * ns));
    sampler_unlock(collection->tasks->sampler);
}
