/*
 * A Ruby, Python or Java listing: source, with each method's calls and time at its first line.
 * Runtimes do not say where a method ends, so indentation does.
 */
#include "profile/metrics.h"
#include "views/listing/steps.h"

#define FARTHEST_HEADING 30 /* lines above a Java method's first statement */

struct source {
    struct lister *lister;
    uint32_t file;
    uint32_t count;
};

static const char *words_of(struct source source, uint32_t line)
{
    const char *text = lister_line(source.lister, source.file, line) ?: "";
    return text + strspn(text, " ");
}

static size_t indent_of(struct source source, uint32_t line)
{
    return strspn(lister_line(source.lister, source.file, line) ?: "", " ");
}

/* The name under which Java source declares pkg.Outer$Class.method(int), with its bracket. */
static char *declared_name(const char *name)
{
    g_autofree char *qualified = g_strndup(name, strcspn(name, "("));
    if (g_str_has_suffix(qualified, ".<init>"))
        *strrchr(qualified, '.') = '\0';
    const char *dot = strrchr(g_strdelimit(qualified, "$", '.'), '.');
    return g_strconcat(dot ? dot + 1 : qualified, "(", NULL);
}

/* A class file knows only the line of a method's first statement, which may itself call it. */
static uint32_t java_heading(struct source source, const char *name, uint32_t line)
{
    g_autofree char *declared = declared_name(name);
    const char *first = words_of(source, line);
    const char *mention = strstr(first, declared), *brace = strchr(first, '{');
    if (mention && brace && mention < brace && !memchr(first, '(', mention - first))
        return line;
    for (uint32_t at = line - 1; at > 0 && line - at <= FARTHEST_HEADING; at--)
        if (indent_of(source, at) < indent_of(source, line) &&
            strstr(words_of(source, at), declared))
            return at;
    return line;
}

static uint32_t first_line(struct source source, uint32_t function)
{
    const struct listings *listings = source.lister->listings;
    uint32_t line = MAX(listings_find_function(listings, function)->line, 1);
    if (!g_str_has_suffix(listings_file_at(listings, source.file)->path, ".java"))
        return line;
    return java_heading(source, profile_function_at(source.lister->profile, function)->name, line);
}

static bool starts_with_word(const char *text, const char *word)
{
    return g_str_has_prefix(text, word) && !g_ascii_isalnum(text[strlen(word)]) &&
           text[strlen(word)] != '_';
}

static uint32_t last_line(struct source source, uint32_t first)
{
    size_t indent = indent_of(source, first);
    bool decorated = *words_of(source, first) == '@';
    uint32_t last = first;
    for (uint32_t at = first + 1; at <= source.count; at++) {
        const char *words = words_of(source, at);
        bool level = indent_of(source, at) == indent;
        if (!*words || (*words == '#' && indent_of(source, at) <= indent))
            continue;
        if (level && !decorated && (*words == '}' || starts_with_word(words, "end")))
            return at;
        bool goes_on = decorated || strchr("){", *words) || starts_with_word(words, "rescue") ||
                       starts_with_word(words, "ensure");
        if (indent_of(source, at) <= indent && !(level && goes_on))
            break;
        if (level && !strchr("@)", *words))
            decorated = false;
        last = at;
    }
    return last;
}

static int compare_lines(const void *left, const void *right)
{
    const struct listing_line *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

/* The code of a file itself, outside any method, as Python and Ruby name it. It has no line. */
static bool is_top_level(const struct lister *lister, uint32_t function)
{
    static const char *const names[] = {"<module>", "<main>", "<top (required)>", NULL};
    return g_strv_contains(names, profile_function_at(lister->profile, function)->name);
}

/* Of methods that start on one line, the count is that of the one listed, or else the costliest. */
static void add_method(struct lister *lister, const struct listing *listing,
                       struct listing_line *line, uint32_t function)
{
    const struct lister_function *totals = &lister->functions[function];
    line->self_cpu_ns = line->cpu_ns = metrics_add_known(line->cpu_ns, totals->cpu_ns);
    if (line->function == PROFILE_NONE || function == listing->function ||
        (line->function != listing->function &&
         totals->cpu_ns > lister_cpu_ns(lister, line->function))) {
        line->function = function;
        line->executed = totals->calls;
    }
}

void listing_add_methods(struct lister *lister, struct listing *listing,
                         const struct listings_function *kept, bool whole_file)
{
    if (kept->file == PROFILE_NONE || !lister->definitions[kept->file])
        return;
    struct source source = {lister, kept->file, lister_line_count(lister, kept->file)};
    whole_file |= is_top_level(lister, listing->function);
    uint32_t first = whole_file ? 1 : first_line(source, listing->function);
    uint32_t last = whole_file ? UINT32_MAX : last_line(source, first);

    struct listing_section *section = listing_add_section(listing, kept->file, NULL);
    for (uint32_t number = first; number <= MIN(last, source.count); number++) {
        struct listing_line line = listing_blank_line(lister, kept->file, number);
        g_array_append_val(section->lines, line);
    }
    GArray *methods = lister->definitions[kept->file];
    for (unsigned i = 0, index; i < methods->len; i++) {
        uint32_t method = g_array_index(methods, uint32_t, i);
        uint32_t declared = listings_find_function(lister->listings, method)->line;
        if (is_top_level(lister, method) || MAX(declared, 1) < first ||
            declared - MIN(declared, FARTHEST_HEADING) > last)
            continue;
        struct listing_line line =
            listing_blank_line(lister, kept->file, first_line(source, method));
        if (line.number < first || line.number > last)
            continue;
        /* Without the text, methods still have their lines. */
        if (!g_array_binary_search(section->lines, &line, compare_lines, &index)) {
            g_array_sort(g_array_append_val(section->lines, line), compare_lines);
            g_array_binary_search(section->lines, &line, compare_lines, &index);
        }
        add_method(lister, listing, listing_line_at(section, index), method);
        section->cpu_ns += lister_cpu_ns(lister, method);
    }

    int64_t most = 0;
    for (unsigned i = 0; i < section->lines->len; i++)
        most = MAX(most, listing_line_at(section, i)->cpu_ns);
    for (unsigned i = 0; i < section->lines->len; i++)
        listing_line_at(section, i)->hot =
            listing_is_hot(listing_line_at(section, i)->cpu_ns, most);
    if (!is_top_level(lister, listing->function))
        listing->unplaced_cpu_ns = 0;
}
