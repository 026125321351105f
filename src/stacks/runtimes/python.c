/* CPython's frames. The offsets are those of its Include/cpython and Include/internal headers. */
#include <string.h>

#include "stacks/runtimes/reader.h"

enum {
    /* These are the same in every version. */
    OBJECT_TYPE = 8,
    TYPE_NAME = 24,
    THREAD_PREVIOUS = 0,
    THREAD_NEXT = 8,
    THREAD_INTERPRETER = 16,
    STRING_LENGTH = 16,
    STRING_STATE = 32,
    /* But in a free-threaded build every object's header is this much longer, which moves all the
     * fields of types, strings and code. */
    FREE_THREADED_HEADER = 16,
    /* Where a pthread_t has the kernel's id of its thread. */
    GLIBC_TID = 0x2d0,
    MUSL_TID = 0x30,

    RUNTIME_SEARCH_BYTES = 1024,
    INTERPRETER_SEARCH_BYTES = 8192,
    MAX_THREADS = 1 << 16,
    MAX_FRAMES = 1 << 14
};

static const struct layout {
    unsigned minor;
    uint16_t thread_id, thread_frame; /* in PyThreadState */
    int16_t cframe_frame;             /* in the _PyCFrame that thread_frame leads to, or -1 */
    uint16_t frame_code, frame_previous;
    int16_t frame_is_entry; /* or every frame is one (0), or a frame of no code precedes it (-1) */
    uint16_t code_line, code_file, code_name;
    uint16_t ascii_text, other_text;
} layouts[] = {
    {8, 176, 24, -1, 32, 24, 0, 40, 104, 112, 48, 72},
    {9, 176, 24, -1, 32, 24, 0, 40, 104, 112, 48, 72},
    {10, 176, 24, -1, 32, 24, 0, 40, 104, 112, 48, 72},
    {11, 152, 56, 8, 32, 48, 68, 72, 112, 128, 48, 72},
    {12, 136, 56, 0, 0, 8, -1, 68, 112, 128, 40, 56},
    {13, 152, 72, -1, 0, 8, -1, 68, 112, 128, 40, 56},
    {14, 152, 72, -1, 0, 8, -1, 68, 112, 128, 40, 56},
    {15, 176, 72, -1, 0, 8, -1, 68, 112, 128, 40, 56},
};

/* A code object's address may be used again, so what identifies it is kept. */
struct code {
    uint64_t name, file;
    uint32_t line;
    const struct stack_function *function; /* NULL for the interpreter's own trampoline */
    unsigned uses;
};

struct python {
    struct reader reader;
    const struct layout *layout;
    unsigned longer_header; /* 0 or FREE_THREADED_HEADER */
    unsigned interned_bits; /* at the start of a string's state */
    struct function_table *functions;
    uint64_t runtime, code_type;
    uint64_t interpreter_slot, thread_slot; /* the offsets that lead to a first thread */
    GHashTable *codes;
};

static uint64_t thread_through(const struct python *python, struct view *view, uint64_t interpreter)
{
    uint64_t thread = view_word(view, interpreter + python->thread_slot);
    if (thread % 8 || view_word(view, thread + THREAD_INTERPRETER) != interpreter)
        return 0;
    uint64_t pthread = view_word(view, thread + python->layout->thread_id);
    return pthread && view_word(view, pthread) == pthread ? thread : 0;
}

/*
 * The structures that lead to the threads change even between patch releases. But the runtime
 * points at the interpreter, that at a thread, and the thread back at the interpreter, which is
 * enough to find them. A pthread_t, in turn, begins by pointing at itself.
 */
static uint64_t any_thread(struct python *python, struct view *view)
{
    uint64_t thread =
        thread_through(python, view, view_word(view, python->runtime + python->interpreter_slot));
    for (uint64_t slot = 0; !thread && slot < RUNTIME_SEARCH_BYTES; slot += 8) {
        uint64_t interpreter = view_word(view, python->runtime + slot), unused;
        if (interpreter % 8 || !view_read(view, interpreter, &unused, sizeof unused))
            continue;
        python->interpreter_slot = slot;
        for (uint64_t inner = 0; !thread && inner < INTERPRETER_SEARCH_BYTES; inner += 8) {
            python->thread_slot = inner;
            thread = thread_through(python, view, interpreter);
        }
    }
    return thread;
}

static bool belongs_to(const struct python *python, struct view *view, uint64_t state, pid_t tid)
{
    uint64_t pthread = state ? view_word(view, state + python->layout->thread_id) : 0;
    return pthread && (view_number(view, pthread + GLIBC_TID, sizeof tid) == (uint64_t)tid ||
                       view_number(view, pthread + MUSL_TID, sizeof tid) == (uint64_t)tid);
}

static uint64_t current_frame(const struct python *python, struct view *view, uint64_t state)
{
    const struct layout *layout = python->layout;
    uint64_t frame = view_word(view, state + layout->thread_frame);
    return layout->cframe_frame < 0 ? frame : view_word(view, frame + layout->cframe_frame);
}

/* A new thread's state has its creator's id at first, but it has no frame then. */
static uint64_t find_state(struct python *python, struct view *view, pid_t tid)
{
    uint64_t first = any_thread(python, view);
    for (uint64_t link = THREAD_PREVIOUS; link <= THREAD_NEXT; link += THREAD_NEXT) {
        uint64_t state = first;
        for (int i = 0; state && i < MAX_THREADS; i++, state = view_word(view, state + link))
            if (belongs_to(python, view, state, tid) && current_frame(python, view, state))
                return state;
    }
    return 0;
}

static char *read_string(const struct python *python, struct view *view, uint64_t string)
{
    string += python->longer_header;
    /* Three bits have the width of a character. One each says that it is compact, and ASCII. */
    uint64_t state = view_number(view, string + STRING_STATE, 2) >> python->interned_bits,
             width = state & 7;
    if (!(state & 8) || !width || width > 4)
        return NULL;
    return view_text(
        view, string + (state & 16 ? python->layout->ascii_text : python->layout->other_text),
        view_word(view, string + STRING_LENGTH), (unsigned)width);
}

/* The executable may have its own copy of the library's PyCode_Type, so that is known by name. */
static bool is_code(struct python *python, struct view *view, uint64_t object)
{
    uint64_t type = view_word(view, object + python->longer_header + OBJECT_TYPE);
    if (!python->code_type) {
        g_autofree char *name =
            view_string(view, view_word(view, type + python->longer_header + TYPE_NAME));
        python->code_type = g_strcmp0(name, "code") ? 0 : type;
    }
    return type && type == python->code_type;
}

static const struct stack_function *function_of(struct python *python, struct view *view,
                                                uint64_t object)
{
    const struct layout *layout = python->layout;
    struct code *known = g_hash_table_lookup(python->codes, GSIZE_TO_POINTER(object));
    if (known && reader_skips_check(&known->uses))
        return known->function;
    if (!is_code(python, view, object))
        return NULL;
    uint64_t address = object + python->longer_header;
    struct code code = {view_word(view, address + layout->code_name),
                        view_word(view, address + layout->code_file),
                        (uint32_t)view_number(view, address + layout->code_line, 4), NULL, 0};
    if (known && known->name == code.name && known->file == code.file && known->line == code.line)
        return known->function;

    g_autofree char *name = read_string(python, view, code.name);
    g_autofree char *file = read_string(python, view, code.file);
    if (!name || !file)
        return NULL;
    if (!g_str_equal(file, "<shim>") && !g_str_equal(name, "<interpreter trampoline>"))
        code.function = function_table_add(
            python->functions, (struct stack_function){.name = name,
                                                       .module = file,
                                                       .source = file[0] == '<' ? NULL : file,
                                                       .line = code.line});
    /* A module's code is freed once it has run, and the next often has the very same addresses. */
    if (!g_str_equal(name, "<module>"))
        g_hash_table_insert(python->codes, GSIZE_TO_POINTER(object), g_memdup2(&code, sizeof code));
    return code.function;
}

static void python_read_frames(struct reader *reader, struct view *view,
                               struct reader_thread *thread, GArray *frames)
{
    struct python *python = (struct python *)reader;
    const struct layout *layout = python->layout;
    uint64_t frame = belongs_to(python, view, thread->state, thread->own_id)
                         ? current_frame(python, view, thread->state)
                         : 0;
    if (!frame && reader_should_search(thread) &&
        (thread->state = find_state(python, view, thread->own_id)))
        frame = current_frame(python, view, thread->state);

    for (int i = 0; frame && i < MAX_FRAMES; i++) {
        /* Since 3.14 the low bits of the reference to the code are a tag. */
        struct named_frame named = {
            .function = function_of(python, view, view_word(view, frame + layout->frame_code) & ~7),
            .is_entry =
                !layout->frame_is_entry || (layout->frame_is_entry > 0 &&
                                            view_number(view, frame + layout->frame_is_entry, 1)),
        };
        if (named.function)
            g_array_append_val(frames, named);
        else if (frames->len)
            g_array_index(frames, struct named_frame, frames->len - 1).is_entry = true;
        frame = view_word(view, frame + layout->frame_previous);
    }
}

static void python_close(struct reader *reader)
{
    g_hash_table_unref(((struct python *)reader)->codes);
    g_free(reader);
}

/* Each version before 3.11, which states its own, is known by a function that it added. */
static unsigned minor_version(const struct binary *binary)
{
    uint64_t stated = binary_export(binary, "Py_Version");
    const uint8_t *version = stated ? binary_bytes(binary, stated, 4) : NULL;
    return version                                           ? version[2]
           : binary_export(binary, "Py_NewRef")              ? 10
           : binary_export(binary, "PyThreadState_GetFrame") ? 9
           : binary_export(binary, "Py_RunMain")             ? 8
                                                             : 0;
}

static struct reader *python_open(const struct reader_module *module)
{
    static const char *const interpreters[] = {"_PyEval_EvalFrameDefault", NULL};
    unsigned minor = minor_version(module->binary);
    struct python python = {
        .reader = {.read_frames = python_read_frames,
                   .interpreters = interpreters,
                   .close = python_close},
        .functions = module->functions,
        .runtime = reader_symbol(module, "_PyRuntime"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
        if (layouts[i].minor == minor)
            python.layout = &layouts[i];
    bool is_free_threaded = reader_symbol(module, "_Py_DecRefShared");
    python.longer_header = is_free_threaded ? FREE_THREADED_HEADER : 0;
    python.interned_bits = is_free_threaded && minor >= 14 ? 8 : 2;
    if (!python.layout || !python.runtime)
        return NULL;
    python.codes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return g_memdup2(&python, sizeof python);
}

const struct reader_kind reader_python = {"python", "CPython", "PyEval_EvalCode", "3.8 to 3.15",
                                          python_open};
