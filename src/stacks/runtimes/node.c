/*
 * The JavaScript frames of Node. V8 gives every frame a frame pointer, and that of a JavaScript
 * function holds the function's object, in all its tiers. Node exports the layouts of V8's objects
 * for debuggers, as v8dbg_*. So names can be read from the heap: Node needs no flag, writes no
 * file, and can be attached to.
 *
 * The heap is read a few milliseconds after the sample. A young function may have been moved by
 * then, but its old copy still points at its SharedFunctionInfo, which is old and so stays in
 * place.
 */
#include <string.h>

#include "process/peek.h"
#include "stacks/runtimes/reader.h"

enum {
    HEAP_OBJECT_TAG = 1,
    FIRST_NON_STRING_TYPE = 0x80,
    STRING_ONE_BYTE = 8,
    STRING_SHAPE_MASK = 7,
    STRING_SEQUENTIAL = 0,
    STRING_CONS = 1,
    STRING_EXTERNAL = 2,
    STRING_THIN = 5,
    STRING_LENGTH = 12,
    STRING_BODY = 16,
    EXTERNAL_DATA = 24,
    MAX_STRING_NESTING = 8,

    FRAME_CONTEXT = -8,
    FRAME_FUNCTION = -16,
    /* A ScopeInfo with this many locals has a table of their names in one slot. */
    MAX_INLINED_LOCALS = 75,
    SCOPE_LOCAL_COUNT = 24,
    SCOPE_FIRST_VARIABLE = 32,
    SCOPE_TAIL_SLOTS = 6,
    MAX_SOURCE_CHARACTERS = 64 << 20
};

struct constants {
    int32_t map_type, function_shared, shared_name, shared_script, script_name, script_source;
    int32_t shared_type, scope_type, script_type;
};

struct known_function {
    uint64_t name, script;
    const struct stack_function *function;
};

struct node {
    struct reader reader;
    struct constants at;
    struct function_table *functions;
    GHashTable *known; /* by the address of the SharedFunctionInfo */
    uint64_t source;   /* the string that `newlines` belongs to */
    GArray *newlines;
};

static uint64_t field(struct view *view, uint64_t object, int64_t offset)
{
    return view_word(view, object - HEAP_OBJECT_TAG + offset);
}

/* -1 for what is no object. */
static int32_t type_of(const struct node *node, struct view *view, uint64_t object)
{
    uint64_t map = object % 8 == HEAP_OBJECT_TAG ? field(view, object, 0) : 0;
    return map % 8 == HEAP_OBJECT_TAG
               ? (int32_t)view_number(view, map - HEAP_OBJECT_TAG + node->at.map_type, 2)
               : -1;
}

static bool is_small_integer(uint64_t value)
{
    return (uint32_t)value == 0;
}

struct text {
    uint64_t address; /* 0 if the string is not in one piece */
    uint32_t length;
    unsigned width;
};

static struct text text_of(const struct node *node, struct view *view, uint64_t string)
{
    int32_t type = type_of(node, view, string), shape = type & STRING_SHAPE_MASK;
    if (type < 0 || type >= FIRST_NON_STRING_TYPE)
        return (struct text){0};
    return (struct text){shape == STRING_SEQUENTIAL ? string - HEAP_OBJECT_TAG + STRING_BODY
                         : shape == STRING_EXTERNAL ? field(view, string, EXTERNAL_DATA)
                                                    : 0,
                         (uint32_t)field(view, string, STRING_LENGTH),
                         type & STRING_ONE_BYTE ? 1 : 2};
}

static void append_string(const struct node *node, struct view *view, uint64_t string, int nesting,
                          GString *to)
{
    struct text text = text_of(node, view, string);
    int32_t shape = type_of(node, view, string) & STRING_SHAPE_MASK;
    g_autofree char *flat =
        text.address ? view_text(view, text.address, text.length, text.width) : NULL;
    if (flat)
        g_string_append(to, flat);
    if (!text.length || nesting > MAX_STRING_NESTING)
        return;
    if (shape == STRING_CONS || shape == STRING_THIN)
        append_string(node, view, field(view, string, STRING_BODY), nesting + 1, to);
    if (shape == STRING_CONS)
        append_string(node, view, field(view, string, STRING_BODY + 8), nesting + 1, to);
}

static void index_newlines(struct node *node, struct view *view, uint64_t source)
{
    struct text text = text_of(node, view, source);
    size_t size = text.length < MAX_SOURCE_CHARACTERS ? (size_t)text.length * text.width : 0;
    g_autofree uint8_t *bytes = g_malloc(size);
    bool readable = size && peek(view->tid, text.address, bytes, size);
    g_array_set_size(node->newlines, 0);
    for (uint32_t i = 0; readable && i < text.length; i++)
        if (bytes[(size_t)i * text.width] == '\n' && (text.width == 1 || !bytes[2 * (size_t)i + 1]))
            g_array_append_val(node->newlines, i);
    node->source = readable ? source : 0;
}

static uint32_t line_at(struct node *node, struct view *view, uint64_t script, uint64_t position)
{
    uint64_t source = field(view, script, node->at.script_source);
    if (source != node->source)
        index_newlines(node, view, source);
    uint32_t line = 0;
    while (line < node->newlines->len && g_array_index(node->newlines, uint32_t, line) < position)
        line++;
    return node->source ? line + 1 : 0;
}

/*
 * A compiled function's name is in its ScopeInfo, whose slots depend on flags that V8 does not
 * export. After the locals come a name, perhaps empty, and an inferred name. The function's start
 * and end in the source are a pair of small integers: before the locals since V8 12, else after the
 * names. Returns the start.
 */
static uint64_t read_scope(const struct node *node, struct view *view, uint64_t scope,
                           GString *name)
{
    uint64_t locals = field(view, scope, SCOPE_LOCAL_COUNT) >> 32, at = SCOPE_FIRST_VARIABLE;
    uint64_t start = field(view, scope, at), end = field(view, scope, at + 8);
    bool has_position = is_small_integer(start) && is_small_integer(end) && start < end;
    at += 8 * (2 * has_position + (locals < MAX_INLINED_LOCALS ? locals : 1) + locals);
    for (int i = 0; i < SCOPE_TAIL_SLOTS; i++, at += 8) {
        uint64_t slot = field(view, scope, (int64_t)at), next = field(view, scope, (int64_t)at + 8);
        if (!has_position && is_small_integer(slot) && is_small_integer(next) && slot < next &&
            slot >> 63 == 0 && !is_small_integer(field(view, scope, (int64_t)at + 16)))
            return slot >> 32;
        if (!name->len && (!has_position || i < 3))
            append_string(node, view, slot, 0, name);
    }
    return has_position ? start >> 32 : 0;
}

static const struct stack_function *describe(struct node *node, struct view *view,
                                             const struct known_function *known)
{
    g_autoptr(GString) name = g_string_new(NULL), file = g_string_new(NULL);
    uint64_t script = known->script, position = 0;
    if (type_of(node, view, known->name) == node->at.scope_type)
        position = read_scope(node, view, known->name, name);
    else
        append_string(node, view, known->name, 0, name);
    bool has_script = type_of(node, view, script) == node->at.script_type;
    if (has_script)
        append_string(node, view, field(view, script, node->at.script_name), 0, file);
    g_autofree char *path = g_filename_from_uri(file->str, NULL, NULL) ?: g_strdup(file->str);
    return function_table_add(
        node->functions,
        (struct stack_function){.name = name->len ? name->str : "(anonymous)",
                                .module = *path        ? path
                                          : has_script ? "<eval>"
                                                       : "<built-in>",
                                .source = path[0] == '/' ? path : NULL,
                                .line = has_script ? line_at(node, view, script, position) : 0});
}

static const struct stack_function *function_of(struct node *node, struct view *view,
                                                uint64_t function)
{
    uint64_t shared =
        function % 8 == HEAP_OBJECT_TAG ? field(view, function, node->at.function_shared) : 0;
    const struct known_function *stored =
        g_hash_table_lookup(node->known, GSIZE_TO_POINTER(shared));
    struct known_function known = {field(view, shared, node->at.shared_name),
                                   field(view, shared, node->at.shared_script), NULL};
    if (stored && stored->name == known.name && stored->script == known.script)
        return stored->function;
    if (type_of(node, view, shared) != node->at.shared_type)
        return NULL;
    known.function = describe(node, view, &known);
    g_hash_table_insert(node->known, GSIZE_TO_POINTER(shared), g_memdup2(&known, sizeof known));
    return known.function;
}

/*
 * Code that has no frame of its own, such as a bytecode's handler, counts as the function whose
 * frame it runs in. A frame that is not a function's has a small integer where the context would
 * be.
 */
static bool node_step(struct reader *reader, struct cursor *cursor, GArray *frames,
                      enum step *outcome)
{
    uint64_t fp = cursor_fp(cursor), context, function;
    if (fp + FRAME_FUNCTION < cursor_sp(cursor) ||
        !view_stack_word(cursor->view, fp + FRAME_CONTEXT, &context) ||
        !view_stack_word(cursor->view, fp + FRAME_FUNCTION, &function) ||
        context % 8 != HEAP_OBJECT_TAG)
        return false;
    const struct stack_function *found = function_of((struct node *)reader, cursor->view, function);
    if (!found)
        return false;
    named_frames_add(frames, found);
    *outcome = cursor_follow_fp(cursor);
    return true;
}

static void node_close(struct reader *reader)
{
    struct node *node = (struct node *)reader;
    g_hash_table_unref(node->known);
    g_array_unref(node->newlines);
    g_free(node);
}

/* A name ends with the field's type, which changes between versions. Returns -1 if there is none.
 */
static int32_t constant(const struct binary *binary, const char *prefix)
{
    size_t count;
    for (const Elf64_Sym *symbol = binary_dynamic_symbols(binary, &count); count--; symbol++) {
        const char *name = binary_dynamic_name(binary, symbol);
        const uint8_t *bytes = name[0] == 'v' && g_str_has_prefix(name, prefix)
                                   ? binary_bytes(binary, symbol->st_value, sizeof(int32_t))
                                   : NULL;
        int32_t value;
        if (bytes)
            return *(int32_t *)memcpy(&value, bytes, sizeof value);
    }
    return -1;
}

static struct reader *node_open(const struct reader_module *module)
{
    const struct binary *binary = module->binary;
    struct constants at = {
        .map_type = constant(binary, "v8dbg_class_Map__instance_type__"),
        .function_shared = constant(binary, "v8dbg_class_JSFunction__shared__"),
        .shared_name = constant(binary, "v8dbg_class_SharedFunctionInfo__name_or_scope_info__"),
        .script_name = constant(binary, "v8dbg_class_Script__name__"),
        .script_source = constant(binary, "v8dbg_class_Script__source__"),
        .shared_type = constant(binary, "v8dbg_type_SharedFunctionInfo__"),
        .scope_type = constant(binary, "v8dbg_type_ScopeInfo__"),
        .script_type = constant(binary, "v8dbg_type_Script__"),
    };
    /* Not every version states this one. It follows the name and the outer scope. */
    at.shared_script = at.shared_name + 16;
    if (at.map_type < 0 || at.function_shared < 0 || at.shared_name < 0 || at.script_name < 0 ||
        at.script_source < 0 || at.shared_type < 0 || at.scope_type < 0 || at.script_type < 0 ||
        constant(binary, "v8dbg_TaggedSizeLog2") != 3)
        return NULL;
    struct node node = {
        .reader = {.step = node_step, .shows_own_work = true, .close = node_close},
        .at = at,
        .functions = module->functions,
        .known = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .newlines = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    return g_memdup2(&node, sizeof node);
}

const struct reader_kind reader_node = {"node", "Node", "napi_create_function",
                                        "where it exports V8's v8dbg_ symbols", node_open};
