#include "profile/listings/extent.h"

#include <stdbool.h>
#include <string.h>

#define TAB_WIDTH 8

static const char *text_of(const GPtrArray *lines, uint32_t line)
{
    return line && line <= lines->len ? lines->pdata[line - 1] : NULL;
}

const char *listings_extent_words(const GPtrArray *lines, uint32_t line)
{
    const char *text = text_of(lines, line) ?: "";
    return text + strspn(text, " \t\f");
}

size_t listings_extent_indent(const GPtrArray *lines, uint32_t line)
{
    size_t width = 0;
    for (const char *at = text_of(lines, line) ?: ""; *at == ' ' || *at == '\t'; at++)
        width += *at == ' ' ? 1 : TAB_WIDTH - width % TAB_WIDTH;
    return width;
}

char *listings_extent_declared_name(const char *name)
{
    g_autofree char *qualified = g_strndup(name, strcspn(name, "("));
    if (g_str_has_suffix(qualified, ".<init>"))
        *strrchr(qualified, '.') = '\0';
    const char *dot = strrchr(g_strdelimit(qualified, "$", '.'), '.');
    return g_strconcat(dot ? dot + 1 : qualified, "(", NULL);
}

/* A class file knows only the line of a method's first statement, which may itself call it. */
static uint32_t java_heading(const GPtrArray *lines, const char *name, uint32_t line)
{
    g_autofree char *declared = listings_extent_declared_name(name);
    const char *first = listings_extent_words(lines, line);
    const char *mention = strstr(first, declared), *brace = strchr(first, '{');
    if (mention && brace && mention < brace && !memchr(first, '(', mention - first))
        return line;
    /* The first line of a method with an empty body is its closing brace. */
    size_t deepest = listings_extent_indent(lines, line) + (*first == '}');
    for (uint32_t at = line - 1; at > 0 && line - at <= LISTINGS_EXTENT_MAX_HEADING; at--)
        if (listings_extent_indent(lines, at) < deepest &&
            strstr(listings_extent_words(lines, at), declared))
            return at;
    return line;
}

uint32_t listings_extent_first(const GPtrArray *lines, const char *path, const char *name,
                               uint32_t line)
{
    line = MAX(line, 1);
    return g_str_has_suffix(path, ".java") ? java_heading(lines, name, line) : line;
}

static bool starts_with_word(const char *text, const char *word)
{
    return g_str_has_prefix(text, word) && !g_ascii_isalnum(text[strlen(word)]) &&
           text[strlen(word)] != '_';
}

uint32_t listings_extent_last(const GPtrArray *lines, uint32_t first)
{
    size_t indent = listings_extent_indent(lines, first);
    bool decorated = *listings_extent_words(lines, first) == '@';
    uint32_t last = first;
    for (uint32_t at = first + 1; text_of(lines, at); at++) {
        const char *words = listings_extent_words(lines, at);
        size_t own_indent = listings_extent_indent(lines, at);
        bool level = own_indent == indent, deeper = own_indent > indent;
        if (!*words || (*words == '#' && !deeper))
            continue;
        if (level && !decorated && (*words == '}' || starts_with_word(words, "end")))
            return at;
        bool goes_on =
            level && (decorated || strchr("){", *words) || starts_with_word(words, "rescue") ||
                      starts_with_word(words, "ensure"));
        if (!deeper && !goes_on)
            break;
        if (level && !strchr("@)", *words))
            decorated = false;
        last = at;
    }
    return last;
}
