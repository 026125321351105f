#include "stacks/runtimes/hotspot_methods.h"

#include <string.h>

enum {
    /* Array<Method*> is a length, padding, and the items. */
    METHODS_DATA = 8,
    MAX_METHODS = 1 << 16
};

struct known_method {
    uint64_t constant_part;
    const struct stack_function *function; /* NULL if it is hidden */
};

struct hotspot_methods {
    const struct hotspot_layout *layout;
    struct function_table *functions;
    GHashTable *known;
};

struct hotspot_methods *hotspot_methods_new(const struct hotspot_layout *layout,
                                            struct function_table *functions)
{
    struct hotspot_methods *methods = g_new(struct hotspot_methods, 1);
    *methods = (struct hotspot_methods){layout, functions,
                                        g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return methods;
}

void hotspot_methods_free(struct hotspot_methods *methods)
{
    g_hash_table_unref(methods->known);
    g_free(methods);
}

static char *read_symbol(const struct hotspot_layout *at, struct view *view, uint64_t symbol)
{
    uint64_t length = view_number(view, symbol + at->symbol_length, 2);
    char *text = length ? view_text(view, symbol + at->symbol_body, length, 0) : NULL;
    if (text && strlen(text) != length)
        g_clear_pointer(&text, g_free);
    return text;
}

static uint64_t pool_symbol(const struct hotspot_layout *at, struct view *view, uint64_t constant,
                            int64_t index_field)
{
    uint64_t pool = view_word(view, constant + at->const_pool);
    return view_word(view,
                     pool + at->pool_bytes + 8 * view_number(view, constant + index_field, 2));
}

static bool is_overloaded(const struct hotspot_layout *at, struct view *view, uint64_t klass,
                          uint64_t name)
{
    uint64_t array = view_word(view, klass + at->klass_methods), namesakes = 0;
    for (uint64_t i = 0, count = view_number(view, array, 4); i < MIN(count, MAX_METHODS); i++) {
        uint64_t method = view_word(view, array + METHODS_DATA + 8 * i);
        namesakes += pool_symbol(at, view, view_word(view, method + at->method_const),
                                 at->const_name) == name;
    }
    return namesakes > 1;
}

/* Turns "(Ljava/lang/String;[I)V" into "(String, int[])". */
static void append_parameters(GString *name, const char *descriptor)
{
    static const char codes[] = "BCDFIJSZ";
    static const char *const primitives[] = {"byte", "char", "double", "float",
                                             "int",  "long", "short",  "boolean"};
    g_string_append_c(name, '(');
    for (const char *at = descriptor + 1; *at && *at != ')';) {
        if (at > descriptor + 1)
            g_string_append(name, ", ");
        size_t dimensions = strspn(at, "[");
        const char *type = at + dimensions, *code = *type ? strchr(codes, *type) : NULL;
        const char *end = code ? type : strchr(type, ';');
        if (!end)
            break;
        const char *package_end = memrchr(type, '/', end - type) ?: type;
        if (code)
            g_string_append(name, primitives[code - codes]);
        else
            g_string_append_len(name, package_end + 1, end - package_end - 1);
        while (dimensions--)
            g_string_append(name, "[]");
        at = end + 1;
    }
    g_string_append_c(name, ')');
}

static bool describe(const struct hotspot_methods *methods, struct view *view,
                     struct known_method *known)
{
    const struct hotspot_layout *at = methods->layout;
    uint64_t constant = known->constant_part,
             symbol = pool_symbol(at, view, constant, at->const_name);
    uint64_t klass = view_word(view, view_word(view, constant + at->const_pool) + at->pool_holder);
    g_autofree char *class = read_symbol(at, view, view_word(view, klass + at->klass_name));
    g_autofree char *method = read_symbol(at, view, symbol);
    g_autofree char *descriptor =
        read_symbol(at, view, pool_symbol(at, view, constant, at->const_signature));
    if (!class || !method || !descriptor || descriptor[0] != '(')
        return false;
    /* Hidden classes, which carry lambdas and method handles, have their address in their name. */
    if (strstr(class, "+0x") || g_str_has_suffix(class, "$Holder"))
        return true;

    const char *last_dot = strrchr(g_strdelimit(class, "/", '.'), '.');
    g_autofree char *package =
        last_dot ? g_strndup(class, last_dot - class) : g_strdup("(default)");
    g_autoptr(GString) name = g_string_new(NULL);
    g_string_printf(name, "%s.%s", class, method);
    if (is_overloaded(at, view, klass, symbol))
        append_parameters(name, descriptor);
    known->function = function_table_add(
        methods->functions, (struct stack_function){.name = name->str, .module = package});
    return true;
}

bool hotspot_methods_add_frame(struct hotspot_methods *methods, struct view *view, uint64_t method,
                               GArray *frames)
{
    /* A class may be unloaded and its memory used again, so a known address is checked. */
    struct known_method known = {view_word(view, method + methods->layout->method_const), NULL};
    const struct known_method *stored =
        g_hash_table_lookup(methods->known, GSIZE_TO_POINTER(method));
    if (stored && (stored->constant_part == known.constant_part || !known.constant_part))
        known = *stored;
    else if (method % 8 == 0 && known.constant_part && describe(methods, view, &known))
        g_hash_table_insert(methods->known, GSIZE_TO_POINTER(method),
                            g_memdup2(&known, sizeof known));
    else
        return false;
    if (known.function)
        named_frames_add(frames, known.function);
    return true;
}
