#include "record/collect/thread_snapshot.h"

#include "estimate/histograms.h"
#include "sample/call_waits.h"
#include "sample/peek.h"

#define MAX_CALLS  (1ULL << 44)
#define MAX_WEIGHT UINT16_MAX
/* Any number of calls can be suspended at once, so the length of the run is no limit. */
#define MAX_SUSPENDED_NS (1ULL << 56)

/* A span in a function that holds a system call is taken as blocked from this length on. */
enum {
    LIKELY_BLOCKED_NS = 50000
};

/* Another processor wrote the record, so nearly every read of it would miss the cache. */
enum {
    CACHE_LINE = 64,
    NODES_AHEAD = 8,
    EDGES_AHEAD = 128
};

struct reader {
    struct thread_snapshot *snapshot;
    struct segment_reader *segment;
    const struct thread_source *thread;
    uint64_t max_ns; /* no time can be longer */
};

static uint32_t index_in(const struct pair_index *functions, uint32_t id)
{
    return pair_index_find(functions, id, 0);
}

static uint32_t function_entry(struct reader *reader, uint32_t id)
{
    struct thread_snapshot *snapshot = reader->snapshot;
    const struct thread_source *thread = reader->thread;
    uint32_t entry = index_in(snapshot->entries_by_id, id);
    if (entry != PROFILE_NONE)
        return entry;
    struct snapshot_function function = {
        .id = id,
        .code = snapshot->functions->len,
        .agent_costs = id & FUNCTION_DEFINED ? thread->managed_costs : thread->native_costs,
        .resume_costs = id & FUNCTION_DEFINED ? thread->resume_costs : thread->native_costs,
    };
    if (!thread->describe(thread->self, &function))
        return PROFILE_NONE;
    g_array_append_val(snapshot->functions, function);
    return pair_index_get(snapshot->entries_by_id, id, 0, snapshot->functions->len - 1);
}

static uint64_t at_most(struct reader *reader, uint64_t value, uint64_t limit)
{
    reader->segment->damaged |= value > limit;
    return value > limit ? 0 : value;
}

static uint32_t node_index(const struct reader *reader, uint32_t offset)
{
    return snapshot_node_index(reader->snapshot, reader->segment->address + offset);
}

static void read_details(struct reader *reader, struct snapshot_node *node, const struct node *from)
{
    if (!(from->resumes | from->off_cpu_ns | from->preempted_ns | from->suspended_ns |
          from->faults))
        return;
    *snapshot_details_of(reader->snapshot, node) = (struct node_details){
        .resumes = at_most(reader, from->resumes, MAX_CALLS),
        .off_cpu_ns = at_most(reader, from->off_cpu_ns, reader->max_ns),
        .preempted_ns = at_most(reader, from->preempted_ns, reader->max_ns),
        .suspended_ns = at_most(reader, from->suspended_ns, MAX_SUSPENDED_NS),
        .faults = at_most(reader, from->faults, MAX_CALLS),
    };
}

static void add_node(struct reader *reader, uint32_t offset, struct node from)
{
    struct thread_snapshot *snapshot = reader->snapshot;
    struct snapshot_node node = {
        .address = reader->segment->address + offset,
        .parent = node_index(reader, from.parent),
        .callees_of = from.callees_of == offset
                          ? snapshot->nodes->len
                          : MIN(node_index(reader, from.callees_of), snapshot->nodes->len),
        .entry = from.parent ? function_entry(reader, from.function) : PROFILE_NONE,
        .flags = from.flags & (NODE_RECURSIVE | NODE_PAIR | NODE_UNTIMED),
        .calls = at_most(reader, from.untimed_calls, MAX_CALLS),
        .timed_calls = at_most(reader, from.timed_calls, MAX_CALLS),
        .wall_ns = at_most(reader, from.wall_ns, reader->max_ns),
    };
    if (snapshot->nodes->len ? node.parent == PROFILE_NONE || node.entry == PROFILE_NONE
                             : !!from.parent) {
        reader->segment->damaged = true;
        return;
    }
    node.calls += node.timed_calls;
    read_details(reader, snapshot_add_node(snapshot, &node), &from);
}

static void add_polls(void *address, void *polls, void *snapshot)
{
    struct snapshot_node *node = snapshot_find(snapshot, (uint64_t)address);
    if (node)
        snapshot_details_of(snapshot, node)->polls = *(const struct node_polls *)polls;
}

/* Finds a cycle in a list, as Brent does: by remembering ever later items. */
struct cycle_guard {
    const void *remembered;
    size_t steps;
};

static bool is_cycle(struct reader *reader, struct cycle_guard *guard, const void *item)
{
    if (item == guard->remembered)
        return reader->segment->damaged = true;
    guard->steps++;
    if (!(guard->steps & (guard->steps - 1)))
        guard->remembered = item;
    return false;
}

static void read_nodes(struct reader *reader, const struct thread *record)
{
    struct segment_reader *segment = reader->segment;
    g_autoptr(GPtrArray) newest_first = g_ptr_array_new();
    struct cycle_guard guard = {0};
    for (struct node *node = segment_follow(segment, record->newest_node);
         node && !is_cycle(reader, &guard, node);
         node = node->older ? segment_at_offset(segment, node->older, sizeof *node) : NULL) {
        /* Older nodes lie below, among other things. */
        __builtin_prefetch(node - NODES_AHEAD);
        __builtin_prefetch(&node[-NODES_AHEAD].older);
        g_ptr_array_add(newest_first, node);
    }
    /* This makes room for all the nodes at once. */
    g_array_set_size(g_array_set_size(reader->snapshot->nodes, newest_first->len), 0);
    for (guint i = newest_first->len; i--;) {
        const struct node *node = newest_first->pdata[i],
                          *later = newest_first->pdata[i - MIN(i, NODES_AHEAD)];
        __builtin_prefetch(later);
        __builtin_prefetch(&later->older);
        add_node(reader, (uint32_t)((const char *)node - (const char *)segment->segment), *node);
    }
}

bool thread_snapshot_has_nodes(struct segment_reader *segment, const struct thread *shared,
                               size_t count)
{
    const struct node *node =
        segment->segment->contexts >= count ? segment_follow(segment, shared->newest_node) : NULL;
    while (node && --count)
        node = node->older ? segment_at_offset(segment, node->older, sizeof *node) : NULL;
    return node;
}

static void read_edge(struct reader *reader, const struct edge *edges, uint32_t at,
                      struct edge_details details)
{
    struct edge edge = edges[at];
    uint32_t column = edge_column(edge.function);
    if (!edge.function || edge.function == ROW_HEADER || column > at)
        return;
    /* The thread may have made either node since the nodes were read. */
    struct snapshot_edge found = {node_index(reader, edges[at - column].node),
                                  node_index(reader, details.callee)};
    if (found.caller == PROFILE_NONE || found.callee == PROFILE_NONE || !found.callee)
        return;
    g_array_append_val(reader->snapshot->edges, found);
    /* A stub that has found no credit leaves it at -1 for a moment. */
    int64_t held = (int64_t)details.granted - MAX(edge.credit, 0);
    if (held > 0)
        snapshot_node_at(reader->snapshot, found.callee)->calls += (uint64_t)held;
}

static void read_edges(struct reader *reader, const struct thread *record)
{
    struct segment_reader *segment = reader->segment;
    struct cycle_guard guard = {0};
    const struct edge_chunk *address = record->newest_edges;
    for (const struct edge_chunk *chunk;
         (chunk = segment_follow(segment, address)) && !is_cycle(reader, &guard, chunk);
         address = chunk->older) {
        uint32_t count = segment_load(chunk->count);
        if (!segment_at(segment, address,
                        sizeof *chunk +
                            count * (sizeof(struct edge) + sizeof(struct edge_details))))
            return;
        const struct edge_details *details = (const void *)&chunk->edges[count];
        /* Reading a page that was never used would allocate it. */
        uint32_t used = segment_load(chunk->used);
        for (uint32_t at = 0; at < count && at < used; at++) {
            __builtin_prefetch(&chunk->edges[at + EDGES_AHEAD]);
            __builtin_prefetch(&details[at + EDGES_AHEAD]);
            if (chunk->edges[at].function && chunk->edges[at].function != ROW_HEADER)
                read_edge(reader, chunk->edges, at, details[at]);
        }
    }
}

static void read_histogram(struct segment_reader *segment, struct profile_histogram *into,
                           const struct histogram *from)
{
    const uint64_t *octaves[HISTOGRAM_OCTAVES];
    for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++) {
        uint32_t offset = from->octaves[i];
        octaves[i] =
            offset ? segment_at_offset(segment, offset, HISTOGRAM_STEPS * sizeof **octaves) : NULL;
    }
    segment->damaged |= !histograms_read(into, from, octaves);
}

static void read_slowest(struct reader *reader, const struct slow_call *address)
{
    const struct slow_call *calls =
        address ? segment_at(reader->segment, address, SLOWEST_CALLS * sizeof *calls) : NULL;
    for (size_t i = 0; calls && i < SLOWEST_CALLS; i++) {
        struct slow_call call = calls[i];
        if (!call.node || call.inclusive_ns > reader->max_ns ||
            call.start_ns < reader->thread->measured_from_ns)
            continue;
        struct snapshot_call added = snapshot_call_of(&call, reader->segment->address);
        added.waits = call_waits_of_timed(&call, reader->segment);
        g_array_append_val(reader->snapshot->slow_calls, added);
    }
}

static void prefetch(const void *start, size_t size)
{
    for (size_t at = 0; at < size + CACHE_LINE - 1; at += CACHE_LINE)
        __builtin_prefetch((const char *)start + at);
}

/* A prefetch never faults, so these pointers need no check. */
static void prefetch_latencies(const struct segment_reader *segment, const struct latencies *from)
{
    uintptr_t start = (uintptr_t)segment->segment;
    prefetch((void *)(start + (uintptr_t)from->older - segment->address), sizeof *from);
    const struct histogram *histograms[] = {&from->inclusive, &from->exclusive};
    for (size_t i = 0; i < G_N_ELEMENTS(histograms); i++)
        for (size_t octave = 0; octave < HISTOGRAM_OCTAVES; octave++)
            if (histograms[i]->octaves[octave])
                prefetch((void *)(start + histograms[i]->octaves[octave]),
                         HISTOGRAM_STEPS * sizeof(uint64_t));
}

static void read_latencies(struct reader *reader, const struct thread *record)
{
    struct segment_reader *segment = reader->segment;
    struct cycle_guard guard = {0};
    for (const struct latencies *from = segment_follow(segment, record->newest_latencies);
         from && !is_cycle(reader, &guard, from); from = segment_follow(segment, from->older)) {
        prefetch_latencies(segment, from);
        uint32_t entry = index_in(reader->snapshot->entries_by_id, from->function);
        if (entry == PROFILE_NONE)
            continue;
        struct snapshot_function *function = snapshot_function_at(reader->snapshot, entry);
        read_histogram(segment, &function->inclusive, &from->inclusive);
        read_histogram(segment, &function->exclusive, &from->exclusive);
        read_slowest(reader, from->slowest);
        const struct histogram *lifetimes = segment_follow(segment, from->lifetimes);
        if (lifetimes)
            read_histogram(segment, &function->lifetimes, lifetimes);
        function->outermost_ns += MIN(from->outermost_ns, reader->max_ns);
        function->partial_calls += at_most(reader, from->partial_calls, MAX_CALLS);
        function->paces.sum += at_most(reader, from->paces.sum, MAX_CALLS);
        function->paces.count += at_most(reader, from->paces.count, MAX_CALLS);
        if (!function->first_call_ns)
            function->first_call_ns = MIN(from->first_call_ns, reader->max_ns);
    }
}

static struct snapshot_function *add_latency(struct reader *reader,
                                             const struct snapshot_node *node, int64_t inclusive,
                                             int64_t exclusive, uint64_t weight)
{
    struct snapshot_function *function = snapshot_function_at(reader->snapshot, node->entry);
    inclusive = CLAMP(inclusive, 0, (int64_t)reader->max_ns);
    weight = CLAMP(weight, 1, MAX_WEIGHT);
    histograms_add_value(&function->inclusive, inclusive, weight);
    histograms_add_value(&function->exclusive, MIN(exclusive, inclusive), weight);
    function->outermost_ns += node->flags & NODE_RECURSIVE ? 0 : (uint64_t)inclusive * weight;
    return function;
}

static void read_last_latency(struct reader *reader, struct last_latency last)
{
    const struct snapshot_node *node = snapshot_find(reader->snapshot, (uint64_t)last.node);
    if (node && node->entry != PROFILE_NONE)
        add_latency(reader, node, (int64_t)last.inclusive_ns, (int64_t)last.exclusive_ns,
                    last.weight);
}

/* The agent reads the CPU clock only when a span ends, so for the last span we rely on a reading
 * from outside. */
static uint64_t off_cpu_in_last_span(const struct reader *reader, uint64_t start, uint64_t span,
                                     bool may_block)
{
    const struct thread_source *thread = reader->thread;
    if (thread->outside.at_ns <= start)
        return may_block && span >= LIKELY_BLOCKED_NS ? span : 0;
    int64_t off = (int64_t)((thread->outside.at_ns - thread->shared->cpu_read_at_ns) -
                            (thread->outside.cpu_ns - thread->shared->cpu_ns));
    uint64_t known = MIN((uint64_t)MAX(off, 0), span);
    if (!thread->outside.running && start + span > thread->outside.at_ns)
        known += start + span - thread->outside.at_ns;
    return MIN(known, span);
}

static uint64_t end_last_span(struct reader *reader, const struct thread *record, uint64_t end_ns)
{
    struct snapshot_node *owner = snapshot_find(reader->snapshot, (uint64_t)record->owner);
    uint64_t start = record->span_start_ns + record->stolen_ns;
    if (!owner || end_ns <= start || end_ns - start > reader->max_ns)
        return 0;
    bool may_block = owner->entry != PROFILE_NONE &&
                     snapshot_function_at(reader->snapshot, owner->entry)->id & FUNCTION_MAY_BLOCK;
    owner->wall_ns += end_ns - start;
    snapshot_details_of(reader->snapshot, owner)->off_cpu_ns +=
        off_cpu_in_last_span(reader, start, end_ns - start, may_block);
    return end_ns - start;
}

/* Does for the calls that are still open what their returns would have. */
static void close_open_calls(struct reader *reader, const struct thread *record, uint64_t last_span)
{
    uint64_t bytes = (uint64_t)record->top - (uint64_t)record->frames;
    const struct frame *frames =
        bytes < UINT32_MAX ? segment_at(reader->segment, record->frames, bytes + sizeof *frames)
                           : NULL;
    const struct snapshot_node *owner = snapshot_find(reader->snapshot, (uint64_t)record->owner);
    uint64_t now = (uint64_t)thread_net_ns(record) + last_span -
                   ((record->managed_calls - record->managed_before_span) *
                        reader->thread->managed_costs.untimed >>
                    COST_SHIFT),
             callees = (uint64_t)record->callees_ns;

    for (size_t i = frames ? bytes / sizeof *frames : 0;
         i > 0 && owner && owner->entry != PROFILE_NONE; i--) {
        struct frame frame = frames[i];
        if (!(frame_flags(&frame) & FRAME_TIMED))
            continue;
        uint64_t elapsed = now - (uint64_t)frame.start_ns;
        if (!(frame.flags & FRAME_PARTIAL))
            add_latency(reader, owner, (int64_t)elapsed, (int64_t)(elapsed - callees), 1)
                ->partial_calls++;
        callees = (uint64_t)frame.outer_callees_ns + elapsed - (uint64_t)frame.carried_ns;
        owner = snapshot_find(reader->snapshot, reader->segment->address + frame.outer_owner);
    }
}

/* The calls that are open at a baseline have begun before what is measured. */
static void count_open_calls(struct reader *reader)
{
    for (const struct snapshot_node *node =
             snapshot_find(reader->snapshot, reader->thread->top_node);
         node && node->entry != PROFILE_NONE;
         node = snapshot_node_at(reader->snapshot, node->parent))
        snapshot_function_of(reader->snapshot, node)->partial_calls++;
}

static void subtract_details(struct node_details *details, const struct node_details *before)
{
    details->resumes = less(details->resumes, before->resumes);
    details->off_cpu_ns = less(details->off_cpu_ns, before->off_cpu_ns);
    details->preempted_ns = less(details->preempted_ns, before->preempted_ns);
    details->suspended_ns = less(details->suspended_ns, before->suspended_ns);
    details->faults = less(details->faults, before->faults);
}

static void subtract(struct thread_snapshot *snapshot, const struct thread_snapshot *baseline)
{
    for (guint i = 0; i < baseline->nodes->len; i++) {
        const struct snapshot_node *before = snapshot_node_at(baseline, i);
        struct snapshot_node *node = snapshot_find(snapshot, before->address);
        if (!node)
            continue;
        node->calls = less(node->calls, before->calls);
        node->timed_calls = MIN(less(node->timed_calls, before->timed_calls), node->calls);
        node->wall_ns = less(node->wall_ns, before->wall_ns);
        if (before->details != &snapshot_no_details)
            subtract_details(snapshot_details_of(snapshot, node), before->details);
    }
    for (guint i = 0; i < baseline->functions->len; i++) {
        const struct snapshot_function *before = snapshot_function_at(baseline, i);
        uint32_t entry = index_in(snapshot->entries_by_id, before->id);
        struct snapshot_function *function =
            entry == PROFILE_NONE ? NULL : snapshot_function_at(snapshot, entry);
        if (!function)
            continue;
        histograms_subtract(&function->inclusive, &before->inclusive);
        histograms_subtract(&function->exclusive, &before->exclusive);
        histograms_subtract(&function->lifetimes, &before->lifetimes);
        function->outermost_ns = less(function->outermost_ns, before->outermost_ns);
        function->paces.sum = less(function->paces.sum, before->paces.sum);
        function->paces.count = less(function->paces.count, before->paces.count);
        function->first_call_ns = 0;
        function->partial_calls = MAX(function->partial_calls, before->partial_calls);
    }
    snapshot->own_work_ns = less(snapshot->own_work_ns, baseline->own_work_ns);
    snapshot->sys_ns = less(snapshot->sys_ns, baseline->sys_ns);
    snapshot->whole_run = false;
}

static const struct running_report *find_running_report(struct reader *reader)
{
    struct segment_reader *segment = reader->segment;
    const struct process *process = segment_follow(segment, reader->thread->shared->process);
    struct cycle_guard guard = {0};
    for (const struct running_report *report =
             process ? segment_follow(segment, segment_load(process->newest_running)) : NULL;
         report && !is_cycle(reader, &guard, report);
         report = segment_follow(segment, report->older))
        if (report->tid == reader->thread->shared->tid)
            return report;
    return NULL;
}

/* Until a thread's first event its time is in the root. A runtime may have said where it was. */
static void add_running_calls(struct reader *reader, uint64_t end_ns)
{
    struct thread_snapshot *snapshot = reader->snapshot;
    const struct running_report *report = snapshot->nodes->len ? find_running_report(reader) : NULL;
    uint32_t count = report ? segment_load(report->count) : 0, innermost = 0;
    if (!count || !segment_at_offset(reader->segment,
                                     (uint64_t)((char *)report - (char *)reader->segment->segment),
                                     sizeof *report + count * sizeof *report->functions))
        return;
    for (uint32_t i = 0, entry;
         i < count && (entry = function_entry(reader, report->functions[i])) != PROFILE_NONE; i++) {
        struct snapshot_node node = {
            .parent = innermost, .callees_of = snapshot->nodes->len, .entry = entry};
        snapshot_function_at(snapshot, entry)->partial_calls++;
        innermost = snapshot->nodes->len;
        snapshot_details_of(snapshot, snapshot_add_node(snapshot, &node))->resumes = 1;
    }

    struct snapshot_node *root = snapshot_node_at(snapshot, 0),
                         *node = snapshot_node_at(snapshot, innermost);
    uint64_t until_ns = reader->thread->shared->first_call_at_ns ?: end_ns;
    uint64_t ns = MIN(less(until_ns, reader->thread->measured_from_ns), root->wall_ns);
    uint64_t off_cpu_ns =
        ns ? (uint64_t)((double)root->details->off_cpu_ns * (double)ns / (double)root->wall_ns) : 0;
    root->wall_ns -= ns;
    snapshot_details_of(snapshot, root)->off_cpu_ns = less(root->details->off_cpu_ns, off_cpu_ns);
    node->wall_ns += ns;
    snapshot_details_of(snapshot, node)->off_cpu_ns += off_cpu_ns;
}

struct thread_snapshot *thread_snapshot_read(const struct thread_source *thread, uint64_t end_ns,
                                             enum snapshot_purpose purpose)
{
    struct thread_snapshot *snapshot = thread_snapshot_new(thread->segment->address);
    struct reader reader = {snapshot, thread->segment, thread, thread->max_ns};
    struct thread record = *thread->shared;

    read_nodes(&reader, &record);
    if (thread->node_polls)
        g_hash_table_foreach(thread->node_polls, add_polls, snapshot);
    read_edges(&reader, &record);
    read_latencies(&reader, &record);
    read_last_latency(&reader, record.last_latency);
    snapshot->own_work_ns = MIN(record.own_work_ns, reader.max_ns);
    snapshot->sys_ns = MIN(less(record.sys_ns, record.own_sys_ns), reader.max_ns);
    if (record.state == THREAD_RUNNING) {
        bool is_waiting = record.muted || record.request.state != REQUEST_IDLE;
        uint64_t last_span = end_last_span(&reader, &record, is_waiting ? 0 : end_ns);
        if (purpose == SNAPSHOT_FINAL)
            close_open_calls(&reader, &record, last_span);
        else
            count_open_calls(&reader);
    }
    if (purpose == SNAPSHOT_FINAL && thread->baseline)
        subtract(snapshot, thread->baseline);
    if (purpose == SNAPSHOT_FINAL)
        add_running_calls(&reader, end_ns);
    return snapshot;
}
