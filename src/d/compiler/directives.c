/* The lines that begin with #: pragmas, and the line markers that the preprocessor leaves. */
#include <string.h>

#include "d/compiler/compiler.h"

static bool set_option(struct d_compiler *compiler, struct d_location location, char **words)
{
    g_autoptr(GError) error = NULL;
    if (!words[0] || words[1])
        return d_fail(compiler, location, "D_PRAGMA_MALFORM",
                      "malformed #pragma D option: expected <option> or <option>=<value>");
    const char *assignment = d_expand_macros(compiler, location, words[0]);
    if (!assignment)
        return false;
    if (!d_options_assign(&compiler->program->options, assignment, &error))
        return d_fail(compiler, location, "D_PRAGMA_OPTSET", "failed to set option '%s': %s",
                      assignment, error->message);
    compiler->string.size = compiler->program->options.strsize;
    return true;
}

static bool refuse_by_request(struct d_compiler *compiler, struct d_location location, char **words)
{
    g_autofree char *message = g_strjoinv(" ", words);
    return d_fail(compiler, location, "D_PRAGERR", "#error: %s", message);
}

/* NAME/DATA/CLASS, of which the last two are optional. */
static bool are_attributes(const char *text)
{
    static const char *const stabilities[] = {"internal", "private",  "obsolete",
                                              "external", "unstable", "evolving",
                                              "stable",   "standard", NULL};
    static const char *const classes[] = {"unknown", "cpu",    "platform", "group",
                                          "isa",     "common", NULL};
    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_auto(GStrv) parts = g_strsplit(lower, "/", 3);
    for (int i = 0; parts[i]; i++)
        if (!g_strv_contains(i < 2 ? stabilities : classes, parts[i]))
            return false;
    return true;
}

/* Stability attributes and version bindings have no effect here. They are only checked. */
static bool annotate(struct d_compiler *compiler, struct d_location location, char **words)
{
    bool is_binding = g_str_equal(words[0], "binding");
    if (!words[1] || !words[2])
        return d_fail(compiler, location, "D_PRAGMA_MALFORM", "malformed #pragma %s %s <ident>",
                      words[0], is_binding ? "\"version\"" : "<attributes>");
    if (is_binding ? !g_regex_match_simple("^\"[0-9]+(\\.[0-9]+){0,2}\"$", words[1], G_REGEX_RAW, 0)
                   : !are_attributes(words[1]))
        return d_fail(compiler, location, "D_PRAGMA_INVAL", "invalid %s specified by #pragma %s",
                      is_binding ? "version string" : "attributes", words[0]);
    if (g_str_equal(words[2], "provider"))
        return true;
    struct d_node name = {.location = location,
                          .text =
                              d_keep(compiler->arena, g_strndup(words[2], strcspn(words[2], ";")))};
    compiler->pragma_names = d_list_append(compiler->pragma_names, d_node_new(compiler, name));
    return true;
}

bool d_check_pragma_names(struct d_compiler *compiler)
{
    for (const struct d_node *name = compiler->pragma_names.first; name; name = name->next)
        if (!g_hash_table_contains(compiler->variables[SPACE_GLOBAL], name->text))
            return d_fail(compiler, name->location, "D_PRAGMA_UNUSED",
                          "unused #pragma: there is no variable or inline named %s", name->text);
    compiler->pragma_names = (struct d_list){0};
    return true;
}

static bool check_dependency(struct d_compiler *compiler, struct d_location location, char **words)
{
    static const char *const classes[] = {"library", "module", "provider", NULL};
    if (!words[0] || !words[1])
        return d_fail(compiler, location, "D_PRAGMA_MALFORM",
                      "malformed #pragma depends_on <class> <name>");
    return g_strv_contains(classes, words[0]) ||
           d_fail(compiler, location, "D_PRAGMA_INVAL",
                  "invalid class %s specified by #pragma depends_on", words[0]);
}

static bool read_pragma(struct d_compiler *compiler, struct d_location location, char **words)
{
    if (!words[0] || !g_str_equal(words[0], "D"))
        return true;
    const char *verb = words[1] ? words[1] : "";
    if (g_str_equal(verb, "option"))
        return set_option(compiler, location, words + 2);
    if (g_str_equal(verb, "error"))
        return refuse_by_request(compiler, location, words + 2);
    if (g_str_equal(verb, "attributes") || g_str_equal(verb, "binding"))
        return annotate(compiler, location, words + 1);
    if (g_str_equal(verb, "depends_on"))
        return check_dependency(compiler, location, words + 2);
    return g_str_equal(verb, "ident") ||
           d_fail(compiler, location, "D_PRAGMA_INVAL", "invalid D pragma: %s", verb);
}

/* The preprocessor's `# 12 "file"`, which is about the next line. */
static void move_to_line(struct d_compiler *compiler, struct d_location *location, const char *text)
{
    const char *open = strchr(text, '"'), *close = strrchr(text, '"');
    uint64_t line = g_ascii_strtoull(text + strcspn(text, G_CSET_DIGITS), NULL, 10);
    location->line = (int)MIN(line, INT32_MAX / 2) - 1;
    if (open != close)
        location->file = g_str_has_prefix(open, "\"<stdin>\"")
                             ? NULL
                             : d_keep(compiler->arena, g_strndup(open + 1, close - open - 1));
}

bool d_read_directive(struct d_compiler *compiler, struct d_location *location, const char *text)
{
    /* What is in quotes is a file's name or free text. */
    g_autofree char *unquoted = g_strndup(text, strcspn(text, "\""));
    if (!d_check_characters(compiler, *location, unquoted))
        return false;

    g_autofree char *line = g_strdup(strchr(text, '#') + 1);
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    for (char *rest = line, *word; (word = strtok_r(rest, " \t\r\f\v", &rest));)
        g_ptr_array_add(list, word);
    g_ptr_array_add(list, NULL);
    char **words = (char **)list->pdata;

    if (!words[0] || g_str_equal(words[0], "ident"))
        return true;
    if (g_str_equal(words[0], "pragma"))
        return read_pragma(compiler, *location, words + 1);
    if (g_str_equal(words[0], "error"))
        return refuse_by_request(compiler, *location, words + 1);
    if (!g_ascii_isdigit(*words[0]) && !g_str_equal(words[0], "line"))
        return d_fail(compiler, *location, "D_PRAGCTL_INVAL", "invalid control directive: #%s",
                      words[0]);
    move_to_line(compiler, location, text);
    return true;
}
