#include "views/listing/lister.h"

#include "profile/listings/text.h"
#include "profile/metrics.h"
#include "views/names.h"
#include "views/terminal.h"

#define TAB_WIDTH        8
#define SHORT_NAME_WIDTH 48

struct entry {
    uint32_t module, function;
    uint64_t start, end;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->module != b->module)
        return a->module < b->module ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

static int compare_entry_with_place(const void *item, const void *key)
{
    const struct entry *entry = item, *place = key;
    if (entry->module != place->module)
        return entry->module < place->module ? -1 : 1;
    return (entry->start > place->start) - (entry->end <= place->start);
}

static void total_functions(struct lister *lister)
{
    const struct profile *profile = lister->profile;
    for (unsigned i = 0; i < profile->functions->len; i++)
        lister->functions[i].calls = PROFILE_UNKNOWN;
    for (unsigned i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        struct lister_function *function = &lister->functions[context->function];
        function->calls = metrics_add_known(function->calls, context->calls);
        function->cpu_ns += metrics_time_of(context).cpu_ns;
        function->sys_ns += metrics_time_of(context).sys_ns;
    }
    for (unsigned i = 0; i < profile->instructions->len; i++) {
        const struct profile_instruction *instruction = profile_instruction_at(profile, i);
        struct lister_function *function = &lister->functions[instruction->function];
        if (!function->instruction_count++)
            function->first_instruction = i;
        function->samples += MAX(instruction->samples, 0);
    }
}

static void index_function(struct lister *lister, uint32_t index)
{
    const struct profile_function *function = profile_function_at(lister->profile, index);
    if (function->type != PROFILE_FUNC)
        return;
    if (profile_module_at(lister->profile, function->module)->native) {
        struct entry entry = {function->module, index, function->address,
                              function->address + function->size};
        g_array_append_val(lister->entries, entry);
        bool shared = g_hash_table_contains(lister->by_name, function->name);
        g_hash_table_insert(lister->by_name, (char *)function->name,
                            GUINT_TO_POINTER(shared ? PROFILE_NONE : index));
        return;
    }
    const struct listings_function *kept = listings_find_function(lister->listings, index);
    if (!kept || kept->file == PROFILE_NONE)
        return;
    if (!lister->definitions[kept->file])
        lister->definitions[kept->file] = g_array_new(FALSE, FALSE, sizeof index);
    g_array_append_val(lister->definitions[kept->file], index);
}

/*
 * Several modules may define one name: the dynamic loader has a memcpy of its own. The calls that a
 * module made tell which of them its import was bound to.
 */
static void index_imports(struct lister *lister)
{
    const struct profile *profile = lister->profile;
    for (unsigned i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        if (context->parent == PROFILE_NONE)
            continue;
        uint32_t caller = profile_context_at(profile, context->parent)->function;
        uint32_t module = profile_function_at(profile, caller)->module;
        const struct profile_function *callee = profile_function_at(profile, context->function);
        if (callee->module == module || callee->type != PROFILE_FUNC)
            continue;
        if (!lister->imports[module])
            lister->imports[module] = g_hash_table_new(g_str_hash, g_str_equal);
        g_hash_table_insert(lister->imports[module], (char *)callee->name,
                            GUINT_TO_POINTER(context->function));
    }
}

static void index_timed_lines(struct lister *lister)
{
    for (unsigned i = 0; i < lister->profile->lines->len; i++) {
        struct profile_line *line = profile_line_at(lister->profile, i);
        GPtrArray *lines = g_hash_table_lookup(lister->timed_lines, line->source);
        if (!lines)
            g_hash_table_insert(lister->timed_lines, (char *)line->source,
                                lines = g_ptr_array_new());
        g_ptr_array_add(lines, line);
        lister->functions[line->function].lines_cpu_ns += line->cpu_ns;
        lister->functions[line->function].samples += line->samples;
    }
}

struct lister *lister_new(const struct profile *profile)
{
    struct listings *none = profile->listings ? NULL : listings_new();
    const struct listings *listings = profile->listings ?: none;
    struct lister *lister = g_new(struct lister, 1);
    *lister = (struct lister){
        .profile = profile,
        .listings = listings,
        .no_listings = none,
        .functions = g_new0(struct lister_function, profile->functions->len),
        .entries = g_array_new(FALSE, FALSE, sizeof(struct entry)),
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .imports = g_new0(GHashTable *, profile->modules->len),
        .lines = g_new0(GPtrArray *, listings->files->len),
        .definitions = g_new0(GArray *, listings->files->len),
        .timed_lines =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
        .short_names = g_hash_table_new(g_str_hash, g_str_equal),
        .strings = g_string_chunk_new(1 << 16),
    };
    total_functions(lister);
    index_imports(lister);
    index_timed_lines(lister);
    for (uint32_t i = 0; i < profile->functions->len; i++)
        index_function(lister, i);
    g_array_sort(lister->entries, compare_entries);
    return lister;
}

void lister_free(struct lister *lister)
{
    for (unsigned i = 0; i < lister->listings->files->len; i++) {
        g_clear_pointer(&lister->lines[i], g_ptr_array_unref);
        g_clear_pointer(&lister->definitions[i], g_array_unref);
    }
    for (unsigned i = 0; i < lister->profile->modules->len; i++)
        g_clear_pointer(&lister->imports[i], g_hash_table_unref);
    g_free(lister->imports);
    listings_free(lister->no_listings);
    g_free(lister->functions);
    g_array_unref(lister->entries);
    g_hash_table_unref(lister->by_name);
    g_free(lister->lines);
    g_free(lister->definitions);
    g_hash_table_unref(lister->timed_lines);
    g_hash_table_unref(lister->short_names);
    g_string_chunk_free(lister->strings);
    g_free(lister);
}

int64_t lister_cpu_ns(const struct lister *lister, uint32_t function)
{
    return lister->functions[function].cpu_ns;
}

uint32_t lister_function_at(const struct lister *lister, uint32_t module, uint64_t address)
{
    struct entry place = {.module = module, .start = address};
    unsigned index;
    if (!g_array_binary_search(lister->entries, &place, compare_entry_with_place, &index))
        return PROFILE_NONE;
    return g_array_index(lister->entries, struct entry, index).function;
}

uint32_t lister_import(const struct lister *lister, uint32_t module, const char *name)
{
    void *function;
    GHashTable *called = lister->imports[module];
    if (!(called && g_hash_table_lookup_extended(called, name, NULL, &function)) &&
        !g_hash_table_lookup_extended(lister->by_name, name, NULL, &function))
        return PROFILE_NONE;
    return GPOINTER_TO_UINT(function);
}

const char *lister_text(struct lister *lister, const char *text)
{
    if (!text)
        return NULL;
    g_autofree char *escaped = terminal_escape(text);
    return g_string_chunk_insert_const(lister->strings, escaped);
}

const char *lister_short_name(struct lister *lister, const char *name)
{
    char *known = name ? g_hash_table_lookup(lister->short_names, name) : NULL;
    if (known || !name)
        return known;
    g_autofree char *shortened = names_shorten(name, SHORT_NAME_WIDTH);
    known = g_string_chunk_insert(lister->strings, shortened);
    g_hash_table_insert(lister->short_names, g_string_chunk_insert_const(lister->strings, name),
                        known);
    return known;
}

const char *lister_printf(struct lister *lister, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return lister_text(lister, text);
}

const char *lister_path(struct lister *lister, uint32_t file)
{
    if (file == PROFILE_NONE)
        return NULL;
    return lister_text(lister, listings_file_at(lister->listings, file)->path);
}

/* Appends a line's bytes with tabs expanded, and whatever is not printable UTF-8 as \xNN. */
static void append_shown(GString *shown, const char *start, const char *end)
{
    int column = 0;
    while (start < end) {
        const char *stop = start;
        while (stop < end && *stop && *stop != '\t' && *stop != '\f')
            stop++;
        g_autofree char *piece = g_strndup(start, stop - start);
        g_autofree char *escaped = terminal_escape(piece);
        g_string_append(shown, escaped);
        if (stop == end)
            break;
        column += terminal_width_of(escaped);
        size_t before = shown->len;
        if (*stop == '\t')
            g_string_append_printf(shown, "%*s", TAB_WIDTH - column % TAB_WIDTH, "");
        else if (!*stop)
            g_string_append(shown, "\\x00");
        column += shown->len - before;
        start = stop + 1;
    }
}

/* A line that the profile's excerpt of the file leaves out is NULL. */
static GPtrArray *split_lines(struct lister *lister, const struct listings_file *file)
{
    g_autoptr(GPtrArray) raw = listings_text_split(file);
    g_autoptr(GString) shown = g_string_new(NULL);
    GPtrArray *lines = g_ptr_array_new();
    g_ptr_array_set_size(lines, (int)raw->len);
    for (unsigned i = 0; i < raw->len; i++) {
        const GString *line = raw->pdata[i];
        if (!line)
            continue;
        append_shown(g_string_truncate(shown, 0), line->str, line->str + line->len);
        lines->pdata[i] = g_string_chunk_insert(lister->strings, g_strchomp(shown->str));
    }
    return lines;
}

uint32_t lister_line_count(struct lister *lister, uint32_t file)
{
    if (file == PROFILE_NONE)
        return 0;
    if (!lister->lines[file])
        lister->lines[file] = split_lines(lister, listings_file_at(lister->listings, file));
    return lister->lines[file]->len;
}

const char *lister_line(struct lister *lister, uint32_t file, uint32_t line)
{
    return line && line <= lister_line_count(lister, file) ? lister->lines[file]->pdata[line - 1]
                                                           : NULL;
}
