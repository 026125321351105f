/*
 * A name is cut into segments at the `::`, `.` and `#` that are outside all brackets. Each segment
 * is a word, which template arguments, parameters and qualifiers may follow. A bracket that opens a
 * segment belongs to its word, as in `<init>`, `(anonymous namespace)` and `{lambda()#1}`. Brackets
 * that do not close, as in Ruby's `Array#<<`, are ordinary letters.
 */
#include "views/names.h"

#include "views/terminal.h"

#include <string.h>

#define OMITTED "..."

struct span {
    const char *start, *end;
};

struct segment {
    struct span separator, word, arguments, parameters, qualifiers;
};

enum detail {
    WITH_PARAMETERS, /* without their scopes and template arguments */
    WITH_BRACKETS,   /* which show only that there are arguments and parameters */
    WORDS_ONLY,
};

#define segment_at(segments, i) (&g_array_index(segments, struct segment, i))

static bool is_letter(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '$' || (c & 0x80);
}

/* Returns what follows the bracket that closes the one at `at`, or NULL if there is none. */
static const char *skip_brackets(const char *at, const char *end)
{
    static const char openers[] = "<([{", closers[] = ">)]}";
    const char *kind = at < end ? strchr(openers, *at) : NULL;
    int depth = 0;
    for (const char *start = at; kind && at < end; at++) {
        bool arrow = *at == '>' && at > start && at[-1] == '-';
        depth += (*at == *kind) - (*at == closers[kind - openers] && !arrow);
        if (depth == 0)
            return at + 1;
    }
    return NULL;
}

/* Returns the end of a C++ operator's name, or `at` if none starts there. */
static const char *skip_operator(const char *at, const char *end)
{
    const char *symbol = at + strlen("operator");
    if (!g_str_has_prefix(at, "operator") || symbol >= end || is_letter(*symbol))
        return at;
    if (g_str_has_prefix(symbol, "()") || g_str_has_prefix(symbol, "[]"))
        return symbol + 2;
    if (*symbol == ' ') /* `operator new[]`, or a conversion to a type that may have scopes */
        return memchr(symbol, '(', end - symbol) ?: end;
    symbol += strspn(symbol, "<>=!+-*/%^&|~,");
    return symbol + g_str_has_prefix(symbol, " <");
}

static size_t separator_length(const char *at, bool dots_separate)
{
    if (at[0] == ':' && at[1] == ':')
        return 2;
    return (*at == '#' || (*at == '.' && dots_separate)) && at[1];
}

/* In `scan.isra.0`, `main.cold` and `libc.so.6+0x1f40` a dot does not end a scope. */
static bool dots_separate_in(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && !g_ascii_isdigit(dot[1]) && !strstr(name, "+0x") && !g_str_equal(dot, ".cold");
}

static const char *parse_segment(const char *at, const char *end, bool dots,
                                 struct segment *segment)
{
    segment->word.start = at;
    at = skip_brackets(at + (*at == '#'), end) ?: skip_operator(at, end);
    while (at < end && !separator_length(at, dots) && *at != ' ' &&
           (*at == '{' || !skip_brackets(at, end)))
        at = skip_brackets(at, end) ?: at + 1;
    segment->word.end = at;

    while (g_str_has_prefix(at, "[abi:") && skip_brackets(at, end))
        at = skip_brackets(at, end);
    segment->arguments.start = at;
    at = segment->arguments.end = (*at == '<' || *at == '[' ? skip_brackets(at, end) : NULL) ?: at;
    segment->parameters.start = at;
    at = segment->parameters.end = (*at == '(' ? skip_brackets(at, end) : NULL) ?: at;

    segment->qualifiers.start = at;
    while (at > segment->parameters.start && at < end && !separator_length(at, false))
        at = skip_brackets(at, end) ?: at + 1;
    return segment->qualifiers.end = at;
}

static bool is_empty(struct span span)
{
    return span.start == span.end;
}

/* Only a function template's name has a return type. Other spaces are part of a word. */
static const char *skip_return_type(const char *name, const char *end)
{
    const char *start = name;
    for (const char *at = name; at < end;) {
        const char *operator_end = at == name || !is_letter(at[-1]) ? skip_operator(at, end) : at;
        if (operator_end > at) {
            at = operator_end;
            continue;
        }
        if (*at == '(' && at > name && at[-1] != ' ' && at[-1] != ':')
            return at[-1] == '>' ? start : name;
        start = *at == ' ' ? at + 1 : start;
        at = skip_brackets(at, end) ?: at + 1;
    }
    return name;
}

/* Returns where a final " (note)" starts, or the end of the name. */
static const char *find_note(const char *name)
{
    const char *end = name + strlen(name), *note = g_strrstr(name, " (");
    return note && note > name && skip_brackets(note + 1, end) == end ? note : end;
}

static GArray *parse(const char *name, const char *end)
{
    GArray *segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
    g_autofree char *bare = g_strndup(name, end - name);
    bool dots = dots_separate_in(bare);
    for (const char *at = skip_return_type(name, end); at < end;) {
        struct segment segment = {.separator = {at, at}};
        if (segments->len) /* Whatever else ended the last segment joins the two as one word. */
            at = segment.separator.end += separator_length(at, dots) ?: 1;
        at = parse_segment(at, end, dots, &segment);
        g_array_append_val(segments, segment);
    }
    return segments;
}

static void append(GString *text, struct span span)
{
    g_string_append_len(text, span.start, span.end - span.start);
}

/* Appends a bracketed list of types, without their scopes and template arguments. */
static void append_types(GString *text, struct span span)
{
    size_t word = text->len;
    for (const char *at = span.start; at < span.end;) {
        bool follows_word = at > span.start && is_letter(at[-1]);
        if (*at == '<' && follows_word && skip_brackets(at, span.end)) {
            at = skip_brackets(at, span.end);
        } else if (at[0] == ':' && at[1] == ':') {
            g_string_truncate(text, word);
            at += 2;
        } else {
            g_string_append_c(text, *at);
            word = is_letter(*at++) ? word : text->len;
        }
    }
}

static void append_segment(GString *text, const struct segment *segment, enum detail detail)
{
    (skip_brackets(segment->word.start, segment->word.end) ? append_types : append)(text,
                                                                                    segment->word);
    if (detail == WORDS_ONLY) {
        /* The space of `operator< <int>` is needed only before the arguments. */
        g_string_truncate(text, text->len - g_str_has_suffix(text->str, " "));
        return;
    }
    if (!is_empty(segment->arguments))
        g_string_append(text, *segment->arguments.start == '<' ? "<" OMITTED ">" : "[" OMITTED "]");
    if (detail == WITH_PARAMETERS) {
        append_types(text, segment->parameters);
        append(text, segment->qualifiers);
    } else if (!is_empty(segment->parameters)) {
        g_string_append(text, segment->parameters.start[1] == ')' ? "()" : "(" OMITTED ")");
    }
}

static char *render(const GArray *segments, guint first, enum detail detail, const char *note)
{
    GString *text = g_string_new(first ? OMITTED : "");
    for (guint i = first; i < segments->len; i++) {
        if (i > first)
            append(text, segment_at(segments, i)->separator);
        append_segment(text, segment_at(segments, i), detail);
    }
    return g_string_free(g_string_append(text, note), FALSE);
}

/* Whether a form can start here. A lambda, a constructor or an operator needs its scope. */
static bool can_lead(const struct segment *segment)
{
    const struct span *word = &segment->word;
    return !is_empty(*word) && strchr(":.#", *segment->separator.start) &&
           is_letter(*word->start) && skip_operator(word->start, word->end) == word->start;
}

/* Takes over `form`. */
static void add_if_shorter(GPtrArray *forms, char *form)
{
    if (*form && strlen(form) < strlen(forms->pdata[forms->len - 1]))
        g_ptr_array_add(forms, form);
    else
        g_free(form);
}

GStrv names_forms(const char *name)
{
    char *escaped = terminal_escape(name);
    const char *note = find_note(escaped);
    g_autoptr(GArray) segments = parse(escaped, note);
    GPtrArray *forms = g_ptr_array_new();
    g_ptr_array_add(forms, escaped);
    for (enum detail detail = WITH_PARAMETERS; detail <= WORDS_ONLY; detail++)
        add_if_shorter(forms, render(segments, 0, detail, note));
    for (guint first = 1; first < segments->len; first++)
        if (can_lead(segment_at(segments, first)))
            add_if_shorter(forms, render(segments, first, WORDS_ONLY, note));
    g_ptr_array_add(forms, NULL);
    return (GStrv)g_ptr_array_free(forms, FALSE);
}

char *names_shorten(const char *name, int width)
{
    g_autofree char *escaped = terminal_escape(name);
    if (terminal_width_of(escaped) <= width)
        return g_steal_pointer(&escaped);
    g_auto(GStrv) forms = names_forms(escaped);
    char **form = forms;
    while (form[1] && terminal_width_of(*form) > width)
        form++;
    return terminal_fit(*form, width);
}

bool names_match(const char *typed, const char *name)
{
    g_auto(GStrv) forms = names_forms(name);
    if (g_strv_contains((const char *const *)forms, typed))
        return true;
    /* A wide letter that did not fit leaves the text one column short of the width it was cut to.
     */
    for (int spare = 0; spare <= 1 && strstr(typed, OMITTED); spare++) {
        g_autofree char *cut =
            terminal_fit(forms[g_strv_length(forms) - 1], terminal_width_of(typed) + spare);
        if (g_str_equal(cut, typed))
            return true;
    }
    return false;
}

bool names_match_end(const char *typed, const char *name)
{
    g_autofree char *escaped = terminal_escape(name);
    const char *note = find_note(escaped);
    g_autoptr(GArray) segments = parse(escaped, note);
    for (guint first = 1; first < segments->len; first++) {
        g_autofree char *form = render(segments, first, WORDS_ONLY, "");
        if (strchr(":.#", *segment_at(segments, first)->separator.start) &&
            g_str_equal(form + strlen(OMITTED), typed))
            return true;
    }
    return false;
}
