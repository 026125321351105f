/*
 * CRuby's frames. The offsets are those of its vm_core.h and include/ruby/internal/core.
 *
 * A stripped Ruby exports nothing that leads to its threads. But the interpreter passes a thread's
 * execution context to nearly every function, so the machine stack is searched for a pointer to
 * one.
 */
#include <stdlib.h>
#include <string.h>

#include "stacks/runtimes/reader.h"
#include "stacks/runtimes/ruby_objects.h"

enum {
    CONTEXT_THREAD = 48,
    ISEQ_BODY = 16,
    BODY_PATH = 64,
    BODY_LABEL = 80,
    BODY_LINE = 88,

    TYPE_MASK = 0x1f,
    TYPE_ARRAY = 7,
    TYPE_INTERNAL = 0x1a,
    INTERNAL_KIND_MASK = 0xf000,
    INTERNAL_ISEQ = 0x7000,
    INTERNAL_SPECIAL_VARIABLES = 0x2000,
    INTERNAL_METHOD_ENTRY = 0x6000,
    ARRAY_EMBEDDED = 0x2000,
    /* The first word of a frame's environment has flags, and its method entry is two before. */
    FRAME_FINISH = 0x20,
    FRAME_KIND_MASK = 0x7fff0001,
    FRAME_METHOD = 0x11110001,
    ENVIRONMENT_METHOD_ENTRY = -16,
    METHOD_ENTRY_OWNER = 32,

    MAX_VM_STACK_WORDS = 1 << 27,
    MAX_TAG_DISTANCE = 8 << 20,
    SEARCH_BYTES = 1 << 14,
    MAX_FRAMES = 1 << 14
};

static const struct layout {
    unsigned major, minor;
    uint16_t frame_bytes, thread_context, embedded_text;
    bool line_is_tagged;
} layouts[] = {
    {3, 1, 64, 40, 16, true},  {3, 2, 64, 48, 24, false}, {3, 3, 56, 48, 24, false},
    {3, 4, 56, 48, 24, false}, {4, 0, 56, 48, 24, false},
};

/* How rb_execution_context_t and rb_control_frame_t begin. */
struct context {
    uint64_t vm_stack, vm_stack_words, frame, tag;
};

struct control_frame {
    uint64_t pc, sp, iseq, self, environment;
};

struct method {
    uint64_t path, label;
    const struct stack_function *function;
    unsigned uses;
};

struct ruby {
    struct reader reader;
    const struct layout *layout;
    struct function_table *functions;
    GHashTable *methods; /* by the address of the instruction sequence */
    struct ruby_objects objects;
};

/* The tag is a jump buffer in the machine stack of whichever thread is running the context. */
static bool read_own_context(struct view *view, uint64_t address, struct context *context)
{
    return address % 8 == 0 && view_read(view, address, context, sizeof *context) &&
           context->vm_stack_words < MAX_VM_STACK_WORDS &&
           context->frame - context->vm_stack < 8 * context->vm_stack_words &&
           context->tag - view->sp < MAX_TAG_DISTANCE;
}

static bool read_context_of(const struct ruby *ruby, struct view *view, uint64_t thread,
                            struct context *context)
{
    uint64_t address = thread ? view_word(view, thread + ruby->layout->thread_context) : 0;
    return read_own_context(view, address, context) &&
           view_word(view, address + CONTEXT_THREAD) == thread;
}

/* The stack may also mention another thread's context, whose tag is then further away. */
static uint64_t find_thread(const struct ruby *ruby, struct view *view)
{
    uint64_t best = 0, best_tag = UINT64_MAX, word;
    struct context context;
    for (uint64_t at = view->sp;
         at < MIN(view->sp + SEARCH_BYTES, best_tag) && view_stack_word(view, at, &word); at += 8) {
        if (word >> 47 || word < 1 << 20 || !read_own_context(view, word, &context))
            continue;
        uint64_t thread = view_word(view, word + CONTEXT_THREAD);
        if (read_context_of(ruby, view, thread, &context) && context.tag < best_tag) {
            best = thread;
            best_tag = context.tag;
        }
    }
    return best;
}

/* A path is a string, or an array of the path as given and the real one, which may be nil. */
static char *read_path(const struct ruby *ruby, struct view *view, uint64_t path)
{
    uint64_t flags = view_word(view, path);
    if ((flags & TYPE_MASK) != TYPE_ARRAY)
        return ruby_objects_string(&ruby->objects, view, path);
    uint64_t items = flags & ARRAY_EMBEDDED ? path + 16 : view_word(view, path + 32);
    return ruby_objects_string(&ruby->objects, view, view_word(view, items + 8))
               ?: ruby_objects_string(&ruby->objects, view, view_word(view, items));
}

static bool is_internal(struct view *view, uint64_t object, uint64_t kind)
{
    return (view_word(view, object) & (TYPE_MASK | INTERNAL_KIND_MASK)) == (TYPE_INTERNAL | kind);
}

/* Once a method has used $~ or $_, its entry is found through the object that holds them. */
static char *read_owner(struct ruby *ruby, struct view *view, uint64_t environment)
{
    uint64_t entry = view_word(view, environment + ENVIRONMENT_METHOD_ENTRY);
    if (is_internal(view, entry, INTERNAL_SPECIAL_VARIABLES))
        entry = view_word(view, entry + 8);
    return (view_word(view, environment) & FRAME_KIND_MASK) == FRAME_METHOD &&
                   is_internal(view, entry, INTERNAL_METHOD_ENTRY)
               ? ruby_objects_owner(&ruby->objects, view,
                                    view_word(view, entry + METHOD_ENTRY_OWNER))
               : NULL;
}

static const struct stack_function *function_of(struct ruby *ruby, struct view *view,
                                                const struct control_frame *frame)
{
    struct method *known = g_hash_table_lookup(ruby->methods, GSIZE_TO_POINTER(frame->iseq));
    if (known && reader_skips_check(&known->uses))
        return known->function;
    if (!is_internal(view, frame->iseq, INTERNAL_ISEQ))
        return NULL;
    uint64_t body = view_word(view, frame->iseq + ISEQ_BODY);
    struct method method = {view_word(view, body + BODY_PATH), view_word(view, body + BODY_LABEL),
                            NULL, 0};
    if (known && known->path == method.path && known->label == method.label)
        return known->function;

    g_autofree char *label = ruby_objects_string(&ruby->objects, view, method.label);
    g_autofree char *path = read_path(ruby, view, method.path);
    if (!label || !path)
        return NULL;
    uint32_t line =
        (uint32_t)view_number(view, body + BODY_LINE, 4) >> ruby->layout->line_is_tagged;
    g_autofree char *owner = read_owner(ruby, view, frame->environment);
    g_autofree char *name = g_strconcat(owner ?: "", label, NULL);
    method.function = function_table_add(
        ruby->functions,
        (struct stack_function){
            .name = name, .module = path, .source = path[0] == '/' ? path : NULL, .line = line});
    g_hash_table_insert(ruby->methods, GSIZE_TO_POINTER(frame->iseq),
                        g_memdup2(&method, sizeof method));
    return method.function;
}

static void ruby_read_frames(struct reader *reader, struct view *view, struct reader_thread *thread,
                             GArray *frames)
{
    struct ruby *ruby = (struct ruby *)reader;
    struct context context;
    if (!read_context_of(ruby, view, thread->state, &context)) {
        uint64_t found = reader_should_search(thread) ? find_thread(ruby, view) : 0;
        if (!read_context_of(ruby, view, found, &context))
            return;
        thread->state = found;
    }
    /* The outermost frame is a dummy. One of a method in C has no pc, and its name is out of reach.
     */
    uint64_t end = context.vm_stack + 8 * context.vm_stack_words - ruby->layout->frame_bytes;
    struct control_frame frame;
    for (uint64_t at = context.frame;
         at < end && frames->len < MAX_FRAMES && view_read(view, at, &frame, sizeof frame);
         at += ruby->layout->frame_bytes) {
        struct named_frame named = {.function = frame.pc ? function_of(ruby, view, &frame) : NULL};
        if (!named.function)
            continue;
        named.is_entry = view_word(view, frame.environment) & FRAME_FINISH;
        g_array_append_val(frames, named);
    }
}

static void ruby_close(struct reader *reader)
{
    g_hash_table_unref(((struct ruby *)reader)->methods);
    g_free(reader);
}

static struct reader *ruby_open(const struct reader_module *module)
{
    static const char *const interpreters[] = {"rb_vm_exec", "vm_exec", NULL};
    uint32_t version[2];
    uint64_t address = binary_export(module->binary, "ruby_api_version");
    const uint8_t *stated = address ? binary_bytes(module->binary, address, sizeof version) : NULL;
    if (!stated)
        return NULL;
    memcpy(version, stated, sizeof version);
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        if (layouts[i].major != version[0] || layouts[i].minor != version[1])
            continue;
        struct ruby ruby = {
            {.read_frames = ruby_read_frames, .interpreters = interpreters, .close = ruby_close},
            &layouts[i],
            module->functions,
            g_hash_table_new_full(NULL, NULL, NULL, g_free),
            {.embedded_text = layouts[i].embedded_text,
             .has_variable_tables = version[0] == 3 && version[1] == 1,
             .string_class = reader_symbol(module, "rb_cString")},
        };
        return g_memdup2(&ruby, sizeof ruby);
    }
    return NULL;
}

const struct reader_kind reader_ruby = {"ruby", "CRuby", "ruby_run_node", "3.1 to 4.0", ruby_open};
