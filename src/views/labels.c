#include "views/labels.h"

#include <inttypes.h>
#include <string.h>

static char *add_line(const struct profile_function *function, uint32_t index)
{
    (void)index;
    if (!function->source)
        return g_strdup(function->name);
    return g_strdup_printf("%s (%s:%" PRId64 ")", function->name, basename(function->source),
                           function->line);
}

static char *add_address(const struct profile_function *function, uint32_t index)
{
    if (!function->address)
        return g_strdup_printf("%s (#%u)", function->name, index);
    return g_strdup_printf("%s (0x%" PRIx64 ")", function->name, function->address);
}

struct label {
    const struct profile_function *function;
    const char *text;
    guint hash;
    bool is_shared;
};

static guint hash_label(const void *label)
{
    return ((const struct label *)label)->hash;
}

static gboolean are_same_label(const void *left, const void *right)
{
    const struct label *a = left, *b = right;
    return a->function->module == b->function->module && a->function->type == b->function->type &&
           g_str_equal(a->text, b->text);
}

/* Gives each function whose label another has the label that `make` makes. Returns whether there
 * was any. */
static bool relabel_shared(const struct profile *profile, char **labels,
                           char *(*make)(const struct profile_function *, uint32_t))
{
    g_autoptr(GHashTable) first = g_hash_table_new(hash_label, are_same_label);
    g_autofree struct label *all = g_new(struct label, profile->functions->len);
    bool any = false;
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        all[i] =
            (struct label){function, labels[i], g_str_hash(labels[i]) + function->module, false};
        struct label *other = g_hash_table_lookup(first, &all[i]);
        if (other)
            other->is_shared = all[i].is_shared = any = true;
        else
            g_hash_table_add(first, &all[i]);
    }
    for (guint i = 0; i < profile->functions->len; i++) {
        if (all[i].is_shared) {
            g_free(labels[i]);
            labels[i] = make(profile_function_at(profile, i), i);
        }
    }
    return any;
}

GStrv labels_new(const struct profile *profile)
{
    char **labels = g_new0(char *, profile->functions->len + 1);
    for (guint i = 0; i < profile->functions->len; i++)
        labels[i] = g_strdup(profile_function_at(profile, i)->name ?: "");
    if (relabel_shared(profile, labels, add_line))
        relabel_shared(profile, labels, add_address);
    return labels;
}

/* Returns the end of the path that has one more part than `end`, or the whole path. */
static const char *lengthen(const char *path, const char *end)
{
    for (end -= end > path; end > path && end[-1] != '/'; end--)
        ;
    return end == path + 1 ? path : end;
}

GHashTable *labels_of_paths(const GPtrArray *paths)
{
    GHashTable *labels = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) uses = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i], *end = path + strlen(path);
        for (bool is_new = g_hash_table_add(labels, (char *)path); is_new && end > path;) {
            end = lengthen(path, end);
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(uses, end));
            g_hash_table_insert(uses, (char *)end, GUINT_TO_POINTER(count + 1));
        }
    }
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i], *end = lengthen(path, path + strlen(path));
        while (end > path && (GPOINTER_TO_UINT(g_hash_table_lookup(uses, end)) > 1 ||
                              g_str_equal(end, "__init__.py") || g_str_equal(end, "__main__.py")))
            end = lengthen(path, end);
        g_hash_table_insert(labels, (char *)path, (char *)end);
    }
    return labels;
}

GHashTable *labels_of_modules(const struct profile *profile)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (guint i = 0; i < profile->modules->len; i++)
        g_ptr_array_add(paths, (char *)profile_module_at(profile, i)->path);
    return labels_of_paths(paths);
}
