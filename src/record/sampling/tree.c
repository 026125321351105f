#include "record/sampling/tree.h"

#include "profile/pair_index.h"
#include "profile/waits.h"
#include "record/sampling/graft.h"
#include "sample/source.h"
#include "symbols/lines.h"

enum {
    MAX_ROWS = 2048,
    /* Past this, a walk waits for the symbols after all. */
    MAX_DRAFT_FRAMES = 1 << 20
};

/* In the index of edges, a thread's root is its row with this bit. */
#define ROOT_BIT 0x80000000U

/* The number of a draft is its index with this bit. */
#define DRAFT_BIT 0x80000000U

/* A stack that waits for its names, so that reading a large file's symbols holds up no sampling. */
struct draft {
    GArray *frames; /* NULL once it has its context */
    uint32_t thread, context;
    bool whole;
    uint64_t sample_ns; /* for its innermost instruction */
    struct tree_time time;
};

/* A function is reported when it is first in a stack, and again when it is first on top of one. */
struct report {
    uint32_t function;
    bool sampled;
};

struct tree {
    struct profile *rows; /* its instructions are only there for tree_fill */
    GArray *drafts;
    guint finished_drafts; /* the first so many */
    size_t draft_frames;
    struct pair_index *waits; /* context -> the index of its blocked time among the rows' waits */
    GArray *reports;
    GHashTable *sampled;          /* the functions that have been on top */
    GHashTable *function_numbers; /* struct stack_function -> index + 1 */
    struct pair_index *calls;     /* numbers the pairs of a function and a place that calls it */
    GHashTable *edges;            /* (context, call) -> context + 1 */
    GHashTable *instructions;     /* (function, offset from its start) -> samples */
    GHashTable *shared_rows;      /* name -> row + 1, for processes, threads and modules */
    uint32_t call_count;
    uint64_t context_limit;
    const struct stack_function *unknown_callers, *other_callers;
};

struct tree *tree_new(uint64_t context_limit, const struct stack_function *unknown_callers,
                      const struct stack_function *other_callers)
{
    struct tree *tree = g_new(struct tree, 1);
    *tree = (struct tree){
        .rows = profile_new(),
        .drafts = g_array_new(FALSE, FALSE, sizeof(struct draft)),
        .waits = pair_index_new(0),
        .reports = g_array_new(FALSE, FALSE, sizeof(struct report)),
        .sampled = g_hash_table_new(NULL, NULL),
        .function_numbers = g_hash_table_new(NULL, NULL),
        .calls = pair_index_new(0),
        .edges = pair_table_new(),
        .instructions = pair_table_new(),
        .shared_rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .context_limit = context_limit,
        .unknown_callers = unknown_callers,
        .other_callers = other_callers,
    };
    return tree;
}

void tree_free(struct tree *tree)
{
    profile_free(tree->rows);
    for (guint i = 0; i < tree->drafts->len; i++)
        g_clear_pointer(&g_array_index(tree->drafts, struct draft, i).frames, g_array_unref);
    g_array_unref(tree->drafts);
    pair_index_free(tree->waits);
    g_array_unref(tree->reports);
    g_hash_table_unref(tree->sampled);
    g_hash_table_unref(tree->function_numbers);
    pair_index_free(tree->calls);
    g_hash_table_unref(tree->edges);
    g_hash_table_unref(tree->instructions);
    g_hash_table_unref(tree->shared_rows);
    g_free(tree);
}

/* Takes over `key`. Returns the row that it has, or gives it `next`. */
static uint32_t shared_row(struct tree *tree, char *key, uint32_t next)
{
    uint32_t row = GPOINTER_TO_UINT(g_hash_table_lookup(tree->shared_rows, key)) ?: next + 1;
    g_hash_table_insert(tree->shared_rows, key, GUINT_TO_POINTER(row));
    return row - 1;
}

uint32_t tree_add_process(struct tree *tree, struct profile_process process)
{
    GArray *processes = tree->rows->processes;
    uint32_t row = processes->len;
    if (row >= MAX_ROWS) {
        process.pid = process.parent_pid = 0;
        process.command = process.name;
        row = shared_row(tree, g_strdup_printf("process %s", process.name), row);
    }
    process.name = profile_intern(tree->rows, process.name);
    process.command = profile_intern(tree->rows, process.command);
    if (row == processes->len)
        g_array_append_val(processes, process);
    return row;
}

uint32_t tree_add_thread(struct tree *tree, uint32_t process, pid_t tid)
{
    GArray *threads = tree->rows->threads;
    struct profile_thread thread = {.process = process, .tid = tid, .name = ""};
    uint32_t row = threads->len;
    if (row >= MAX_ROWS && tid != profile_process_at(tree->rows, process)->pid) {
        thread = (struct profile_thread){.process = process, .name = "<other threads>"};
        row = shared_row(tree, g_strdup_printf("threads %u", process), row);
    }
    if (row == threads->len)
        g_array_append_val(threads, thread);
    profile_thread_at(tree->rows, row)->count++;
    return row;
}

void tree_describe(struct tree *tree, uint32_t row, const char *name, const char *runtime)
{
    struct profile_thread *thread = profile_thread_at(tree->rows, row);
    if (thread->tid)
        thread->name = profile_intern(tree->rows, name);
    profile_process_at(tree->rows, thread->process)->runtime = runtime;
}

static uint32_t module_of(struct tree *tree, const struct stack_function *function)
{
    struct profile *rows = tree->rows;
    uint32_t row = shared_row(tree,
                              g_strdup_printf("module %d %s %s", function->native,
                                              function->build_id ?: "", function->module),
                              rows->modules->len);
    struct profile_module added = {function->module, function->build_id, function->native};
    if (row == rows->modules->len)
        g_array_append_val(rows->modules, added);
    return row;
}

static uint32_t number_of(struct tree *tree, const struct stack_function *function)
{
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(tree->function_numbers, function));
    if (number)
        return number - 1;
    struct profile_function added = {
        .module = module_of(tree, function),
        .name = function->name,
        .address = function->address,
        .size = function->native ? function->size : 0,
        .source = function->source,
        .line = function->line,
        .estimated = true,
        .timed_calls = PROFILE_UNKNOWN,
        .instructions = PROFILE_UNKNOWN,
    };
    number = g_array_append_val(tree->rows->functions, added)->len;
    g_hash_table_insert(tree->function_numbers, (void *)function, GUINT_TO_POINTER(number));
    g_array_append_vals(tree->reports, &(struct report){number - 1, false}, 1);
    return number - 1;
}

/* PROFILE_NONE at the limit, unless `always`. */
static uint32_t callee(struct tree *tree, uint32_t thread, uint32_t caller, uint64_t call_site,
                       const struct stack_function *called, bool always)
{
    GArray *contexts = tree->rows->contexts;
    uint32_t function = number_of(tree, called);
    uint32_t call = pair_index_get(tree->calls, function, (uint32_t)call_site, tree->call_count);
    tree->call_count += call == tree->call_count;
    void *key = pair_key(caller == PROFILE_NONE ? thread | ROOT_BIT : caller, call);
    uint32_t context = GPOINTER_TO_UINT(g_hash_table_lookup(tree->edges, key)) - 1;
    if (context != PROFILE_NONE || (!always && contexts->len >= tree->context_limit))
        return context;
    struct profile_context added = {.parent = caller,
                                    .thread = thread,
                                    .function = function,
                                    .calls = PROFILE_UNKNOWN,
                                    .suspended_ns = PROFILE_UNKNOWN,
                                    .call_site = call_site};
    g_array_append_val(contexts, added);
    g_hash_table_insert(tree->edges, key, GUINT_TO_POINTER(contexts->len));
    return contexts->len - 1;
}

static uint32_t context_of(struct tree *tree, uint32_t thread, GArray *frames, bool whole)
{
    stacks_name_frames(frames);
    named_frames_fold(frames);
    const struct named_frame *frame = (const struct named_frame *)frames->data;
    uint32_t context =
        whole ? PROFILE_NONE : callee(tree, thread, PROFILE_NONE, 0, tree->unknown_callers, true);
    for (guint i = frames->len; i--;) {
        uint64_t call_site =
            i + 1 < frames->len && frame[i + 1].function->has_dwarf ? frame[i + 1].address : 0;
        if ((context = callee(tree, thread, context, call_site, frame[i].function, false)) ==
            PROFILE_NONE) {
            context = callee(tree, thread, PROFILE_NONE, 0, tree->other_callers, true);
            return callee(tree, thread, context, 0, frame[0].function, true);
        }
    }
    return context;
}

uint32_t tree_context(struct tree *tree, uint32_t thread, GArray *frames, bool whole)
{
    if (named_frames_are_read(frames) || tree->draft_frames > MAX_DRAFT_FRAMES)
        return context_of(tree, thread, frames, whole);
    tree->draft_frames += frames->len;
    struct draft draft = {.frames = g_array_copy(frames), .thread = thread, .whole = whole};
    return (g_array_append_val(tree->drafts, draft)->len - 1) | DRAFT_BIT;
}

static struct draft *draft_of(const struct tree *tree, uint32_t context)
{
    return context & DRAFT_BIT ? &g_array_index(tree->drafts, struct draft, context ^ DRAFT_BIT)
                               : NULL;
}

static void add_blocked(struct tree *tree, uint32_t context, int64_t ns)
{
    GArray *waits = tree->rows->waits;
    uint32_t index = pair_index_get(tree->waits, 0, context, waits->len);
    struct profile_wait added = {.context = context,
                                 .reason = wait_reason_name(REASON_OTHER),
                                 .object = WAITS_NOT_RECORDED,
                                 .waits = PROFILE_UNKNOWN,
                                 .deadlock_tid = PROFILE_UNKNOWN};
    if (index == waits->len)
        g_array_append_val(waits, added);
    profile_wait_at(tree->rows, index)->wait_ns += ns;
}

void tree_add_time(struct tree *tree, uint32_t index, struct tree_time time)
{
    struct draft *draft = draft_of(tree, index);
    if (draft && draft->frames) {
        draft->time.user_ns += time.user_ns;
        draft->time.sys_ns += time.sys_ns;
        draft->time.blocked_ns += time.blocked_ns;
        draft->time.ready_ns += time.ready_ns;
        return;
    }
    index = draft ? draft->context : index;
    struct profile_context *context = profile_context_at(tree->rows, index);
    context->wall_ns += time.user_ns + time.sys_ns + time.blocked_ns + time.ready_ns;
    context->user_ns += time.user_ns;
    context->sys_ns += time.sys_ns;
    if (time.blocked_ns)
        add_blocked(tree, index, time.blocked_ns);
}

void tree_add_instruction(struct tree *tree, uint32_t context, uint64_t address, uint64_t cpu_ns)
{
    struct draft *draft = draft_of(tree, context);
    if (draft) {
        draft->sample_ns = cpu_ns;
        return;
    }
    uint32_t number = profile_context_at(tree->rows, context)->function;
    const struct profile_function *function = profile_function_at(tree->rows, number);
    void *key = pair_key(number, (uint32_t)(address - function->address));
    if (!function->size)
        return;
    g_hash_table_insert(tree->instructions, key,
                        (char *)g_hash_table_lookup(tree->instructions, key) +
                            sample_units(cpu_ns));
    if (g_hash_table_add(tree->sampled, GUINT_TO_POINTER(number)))
        g_array_append_vals(tree->reports, &(struct report){number, true}, 1);
}

static void finish_draft(struct tree *tree, struct draft *draft)
{
    g_autoptr(GArray) frames = g_steal_pointer(&draft->frames);
    tree->draft_frames -= frames->len;
    draft->context = context_of(tree, draft->thread, frames, draft->whole);
    tree_add_time(tree, draft->context, draft->time);
    if (draft->sample_ns)
        tree_add_instruction(tree, draft->context,
                             g_array_index(frames, struct named_frame, 0).address,
                             draft->sample_ns);
}

void tree_report_functions(struct tree *tree, const struct record_options *options)
{
    for (; tree->finished_drafts < tree->drafts->len; tree->finished_drafts++) {
        struct draft *draft = &g_array_index(tree->drafts, struct draft, tree->finished_drafts);
        if (!stacks_can_name_frames(draft->frames))
            break;
        finish_draft(tree, draft);
    }
    for (guint i = 0; options->functions_called && i < tree->reports->len; i++) {
        struct report report = g_array_index(tree->reports, struct report, i);
        const struct profile_function *function = profile_function_at(tree->rows, report.function);
        struct lines_range range = {function->address, function->address + function->size};
        g_autoptr(GArray) code = g_array_new(FALSE, FALSE, sizeof range);
        if (function->size)
            options->functions_called(options->self,
                                      profile_module_at(tree->rows, function->module),
                                      g_array_append_val(code, range), report.sampled);
    }
    g_array_set_size(tree->reports, 0);
}

static void add_instruction(void *key, void *samples, void *self)
{
    struct profile *rows = self;
    uint32_t function = (uint32_t)((uint64_t)key >> 32);
    struct profile_instruction instruction = {
        .function = function,
        .address = profile_function_at(rows, function)->address + (int32_t)(uint64_t)key,
        .samples = (int64_t)samples,
        .executed = PROFILE_UNKNOWN,
        .taken = PROFILE_UNKNOWN,
    };
    g_array_append_val(rows->instructions, instruction);
}

void tree_fill(struct tree *tree, struct profile *profile)
{
    while (tree->finished_drafts < tree->drafts->len)
        finish_draft(tree, &g_array_index(tree->drafts, struct draft, tree->finished_drafts++));
    g_array_set_size(tree->rows->instructions, 0);
    g_hash_table_foreach(tree->instructions, add_instruction, tree->rows);
    graft_samples(profile, tree->rows);
}
