#include "record/sampling/tree.h"

#include "profile/pair_index.h"

enum {
    MAX_ROWS = 2048
};

/* In the index of edges, a thread's root is its row with this bit. */
#define ROOT_BIT 0x80000000U

struct tree {
    struct profile *rows; /* has the processes, threads and contexts */
    GPtrArray *functions;
    GHashTable *function_numbers; /* struct stack_function -> index + 1 */
    GHashTable *edges;            /* (context, function) -> context + 1 */
    GHashTable *instructions;     /* (function, offset from its start) -> samples */
    GHashTable *shared_rows;      /* name -> row + 1 */
    uint64_t context_limit;
    const struct stack_function *unknown_callers, *other_callers;
};

struct tree *tree_new(uint64_t context_limit, const struct stack_function *unknown_callers,
                      const struct stack_function *other_callers)
{
    struct tree *tree = g_new(struct tree, 1);
    *tree = (struct tree){
        .rows = profile_new(),
        .functions = g_ptr_array_new(),
        .function_numbers = g_hash_table_new(NULL, NULL),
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
    g_ptr_array_unref(tree->functions);
    g_hash_table_unref(tree->function_numbers);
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

static uint32_t number_of(struct tree *tree, const struct stack_function *function)
{
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(tree->function_numbers, function));
    if (!number) {
        g_ptr_array_add(tree->functions, (void *)function);
        number = tree->functions->len;
        g_hash_table_insert(tree->function_numbers, (void *)function, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

/* PROFILE_NONE at the limit, unless `always`. */
static uint32_t callee(struct tree *tree, uint32_t thread, uint32_t caller,
                       const struct stack_function *called, bool always)
{
    GArray *contexts = tree->rows->contexts;
    uint32_t function = number_of(tree, called);
    void *key = pair_key(caller == PROFILE_NONE ? thread | ROOT_BIT : caller, function);
    uint32_t context = GPOINTER_TO_UINT(g_hash_table_lookup(tree->edges, key)) - 1;
    if (context != PROFILE_NONE || (!always && contexts->len >= tree->context_limit))
        return context;
    struct profile_context added = {.parent = caller,
                                    .thread = thread,
                                    .function = function,
                                    .calls = PROFILE_UNKNOWN,
                                    .suspended_ns = PROFILE_UNKNOWN};
    g_array_append_val(contexts, added);
    g_hash_table_insert(tree->edges, key, GUINT_TO_POINTER(contexts->len));
    return contexts->len - 1;
}

uint32_t tree_context(struct tree *tree, uint32_t thread, GArray *frames, bool whole)
{
    named_frames_fold(frames);
    const struct named_frame *frame = (const struct named_frame *)frames->data;
    uint32_t context =
        whole ? PROFILE_NONE : callee(tree, thread, PROFILE_NONE, tree->unknown_callers, true);
    for (guint i = frames->len; i--;) {
        if ((context = callee(tree, thread, context, frame[i].function, false)) == PROFILE_NONE) {
            context = callee(tree, thread, PROFILE_NONE, tree->other_callers, true);
            return callee(tree, thread, context, frame[0].function, true);
        }
    }
    return context;
}

void tree_add_time(struct tree *tree, uint32_t index, int64_t wall_ns, int64_t user_ns,
                   int64_t sys_ns)
{
    struct profile_context *context = profile_context_at(tree->rows, index);
    context->wall_ns += wall_ns;
    context->user_ns += user_ns;
    context->sys_ns += sys_ns;
}

void tree_add_instruction(struct tree *tree, uint32_t context, uint64_t address)
{
    uint32_t number = profile_context_at(tree->rows, context)->function;
    const struct stack_function *function = tree->functions->pdata[number];
    void *key = pair_key(number, (uint32_t)(address - function->address));
    if (function->native && function->size)
        g_hash_table_insert(tree->instructions, key,
                            (char *)g_hash_table_lookup(tree->instructions, key) + 1);
}

static void fill_functions(const struct tree *tree, struct profile *profile)
{
    g_autoptr(GHashTable) modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < tree->functions->len; i++) {
        const struct stack_function *from = tree->functions->pdata[i];
        char *key = g_strdup_printf("%d %s %s", from->native, from->build_id ?: "", from->module);
        uint32_t module = GPOINTER_TO_UINT(g_hash_table_lookup(modules, key));
        if (!module) {
            struct profile_module added = {.path = profile_intern(profile, from->module),
                                           .build_id = profile_intern(profile, from->build_id),
                                           .native = from->native};
            module = g_array_append_val(profile->modules, added)->len;
        }
        g_hash_table_insert(modules, key, GUINT_TO_POINTER(module));
        struct profile_function function = {
            .module = module - 1,
            .name = profile_intern(profile, from->name),
            .address = from->address,
            .size = from->size,
            .source = profile_intern(profile, from->source),
            .line = from->line,
            .estimated = true,
            .timed_calls = PROFILE_UNKNOWN,
            .instructions = PROFILE_UNKNOWN,
        };
        g_array_append_val(profile->functions, function);
    }
}

static void fill_instruction(void *key, void *samples, void *self)
{
    struct profile *profile = self;
    uint32_t function = (uint32_t)((uint64_t)key >> 32);
    struct profile_instruction instruction = {
        .function = function,
        .address = profile_function_at(profile, function)->address + (int32_t)(uint64_t)key,
        .samples = (int64_t)samples,
        .executed = PROFILE_UNKNOWN,
        .taken = PROFILE_UNKNOWN,
    };
    g_array_append_val(profile->instructions, instruction);
}

static int compare_instructions(const void *a, const void *b)
{
    const struct profile_instruction *left = a, *right = b;
    if (left->function != right->function)
        return left->function < right->function ? -1 : 1;
    return (left->address > right->address) - (left->address < right->address);
}

void tree_fill(const struct tree *tree, struct profile *profile)
{
    const struct profile *rows = tree->rows;
    for (guint i = 0; i < rows->processes->len; i++) {
        struct profile_process process = *profile_process_at(rows, i);
        process.name = profile_intern(profile, process.name);
        process.command = profile_intern(profile, process.command);
        g_array_append_val(profile->processes, process);
    }
    for (guint i = 0; i < rows->threads->len; i++) {
        struct profile_thread thread = *profile_thread_at(rows, i);
        thread.name = profile_intern(profile, thread.name);
        g_array_append_val(profile->threads, thread);
    }
    fill_functions(tree, profile);
    g_array_append_vals(profile->contexts, rows->contexts->data, rows->contexts->len);
    g_hash_table_foreach(tree->instructions, fill_instruction, profile);
    g_array_sort(profile->instructions, compare_instructions);
}
