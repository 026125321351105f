/*
 * GCC's record is one JSON array: [metadata, tree of passes, [remark...]]. Nearly all of it is the
 * passes' own working, in notes and nested scopes. The verdicts, which -fopt-info prints, are the
 * outermost successes and failures.
 */
#include "listings/remarks/records.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void name_passes(GHashTable *names, const json_t *passes)
{
    for (size_t i = 0; i < json_array_size(passes); i++) {
        const json_t *pass = json_array_get(passes, i);
        if (text_of(pass, "id"))
            g_hash_table_insert(names, (char *)text_of(pass, "id"), (char *)text_of(pass, "name"));
        name_passes(names, json_object_get(pass, "children"));
    }
}

/* A message is a list of words, expressions, statements and functions. Its first line counts. */
static char *message_of(const json_t *items)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        const char *function = text_of(item, "symtab_node");
        const char *serial = function ? strrchr(function, '/') : NULL;
        const char *words =
            function ?: json_string_value(item) ?: text_of(item, "expr") ?: text_of(item, "stmt");
        g_string_append_len(text, words ?: "", serial ? serial - function : -1);
    }
    char *message = g_strchug(g_string_free(text, FALSE));
    *strchrnul(message, '\n') = '\0';
    return g_strchomp(message);
}

static bool is_kind(const json_t *record, const char *kind)
{
    return g_strcmp0(text_of(record, "kind"), kind) == 0;
}

/* Adds a success or a failure, if its message starts with `prefix`. */
static void add_verdict(struct remarks *remarks, const json_t *record, GHashTable *passes,
                        const char *prefix)
{
    bool passed = is_kind(record, "success");
    if (!passed && !is_kind(record, "failure"))
        return;
    const json_t *location = json_object_get(record, "location");
    g_autofree char *message = message_of(json_object_get(record, "message"));
    if (!g_str_has_prefix(message, prefix))
        return;
    remarks_add(remarks, (struct remark){
                             .file = text_of(location, "file"),
                             .line = json_integer_value(json_object_get(location, "line")),
                             .kind = passed ? LISTINGS_PASSED : LISTINGS_MISSED,
                             .pass = g_hash_table_lookup(passes, text_of(record, "pass") ?: ""),
                             .symbol = text_of(record, "function"),
                             .text = message,
                         });
}

/* Why a loop was not vectorised may be only in the scope that comes before the verdict. */
static void add_record(struct remarks *remarks, const json_t *record, const json_t *before,
                       GHashTable *passes)
{
    const json_t *working = json_object_get(before, "children");
    const char *pass = g_hash_table_lookup(passes, text_of(record, "pass") ?: "");
    if (is_kind(record, "failure") && g_strcmp0(pass, "vect") == 0)
        for (size_t i = 0; i < json_array_size(working); i++)
            add_verdict(remarks, json_array_get(working, i), passes, "not vectorized:");
    add_verdict(remarks, record, passes, "");
}

static bool skip(const char **at, char mark)
{
    *at += strspn(*at, " \n");
    if (**at != mark)
        return false;
    ++*at;
    return true;
}

/* Values are parsed one by one: as a single tree, a record would take ten times its size. */
static json_t *next_value(const char **at, const char *end)
{
    json_error_t status;
    json_t *value = json_loadb(*at, end - *at, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &status);
    if (value) {
        *at += status.position;
        skip(at, ',');
    }
    return value;
}

bool remarks_parse_gcc(struct remarks *remarks, GString *text, GError **error)
{
    const char *at = text->str, *end = at + text->len;
    g_autoptr(json_t) metadata = skip(&at, '[') ? next_value(&at, end) : NULL;
    g_autoptr(json_t) passes = metadata ? next_value(&at, end) : NULL;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    name_passes(names, passes);
    bool sound = passes && skip(&at, '[');
    g_autoptr(json_t) before = NULL;
    while (sound && !skip(&at, ']')) {
        json_t *record = next_value(&at, end);
        add_record(remarks, record, before, names);
        json_decref(before);
        before = record;
        sound = record;
    }
    if (!sound)
        g_set_error(error, REMARKS_ERROR, REMARKS_UNREADABLE,
                    "it is not one of GCC's records from byte %td on", at - text->str);
    return sound;
}
