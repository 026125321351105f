#include "profile/listings/text.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int compare_ranges(const void *left, const void *right)
{
    const struct listings_range *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

void listings_text_join_ranges(GArray *array)
{
    g_array_sort(array, compare_ranges);
    struct listings_range *ranges = (void *)array->data;
    unsigned count = 0;
    for (unsigned i = 0; i < array->len; i++) {
        if (count && ranges[i].first <= ranges[count - 1].last + 1ULL)
            ranges[count - 1].last = MAX(ranges[count - 1].last, ranges[i].last);
        else
            ranges[count++] = ranges[i];
    }
    g_array_set_size(array, count);
}

static int compare_range_with_line(const void *item, const void *key)
{
    const struct listings_range *range = item;
    uint32_t line = *(const uint32_t *)key;
    return (range->first > line) - (range->last < line);
}

bool listings_text_in_ranges(const GArray *ranges, uint32_t line)
{
    return g_array_binary_search((GArray *)ranges, &line, compare_range_with_line, NULL);
}

static void free_line(void *line)
{
    if (line)
        g_string_free(line, TRUE);
}

struct line_reader {
    const char *next, *end;
    const char *line_feed; /* the first from `next` on, or `end`; below `next` if it is not known */
    const char *line;      /* without its ending */
    size_t length;
    uint32_t number;
};

static struct line_reader start_reading(const struct listings_file *file)
{
    size_t size = 0, mark = strlen(BYTE_ORDER_MARK);
    const char *text = (file->text ? g_bytes_get_data(file->text, &size) : NULL) ?: "";
    bool is_marked = size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0;
    return (struct line_reader){.next = text + (is_marked ? mark : 0),
                                .end = text + size,
                                .line_feed = memchr(text, '\n', size) ?: text + size};
}

/* Lines end as compilers count them: at LF, CRLF or a lone CR. */
static bool read_line(struct line_reader *reader)
{
    const char *line = reader->line = reader->next, *end = reader->end;
    if (reader->line_feed < line)
        reader->line_feed = memchr(line, '\n', (size_t)(end - line)) ?: end;
    const char *stop = memchr(line, '\r', (size_t)(reader->line_feed - line)) ?: reader->line_feed;
    reader->length = (size_t)(stop - reader->line);
    reader->next = stop + (stop < end) + (end - stop > 1 && stop[0] == '\r' && stop[1] == '\n');
    reader->number++;
    return reader->line < end;
}

static bool is_held(const struct listings_file *file, uint32_t line)
{
    return !file->excerpt || listings_text_in_ranges(file->excerpt, line);
}

GPtrArray *listings_text_split(const struct listings_file *file)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(free_line);
    for (struct line_reader at = start_reading(file); read_line(&at);)
        g_ptr_array_add(
            lines, is_held(file, at.number) ? g_string_new_len(at.line, (gssize)at.length) : NULL);
    return lines;
}

GPtrArray *listings_text_lines(const struct listings_file *file, GStringChunk *strings)
{
    GPtrArray *lines = g_ptr_array_new();
    for (struct line_reader at = start_reading(file); read_line(&at);)
        g_ptr_array_add(lines, is_held(file, at.number)
                                   ? g_string_chunk_insert_len(strings, at.line, (gssize)at.length)
                                   : NULL);
    return lines;
}

struct excerpt {
    GString *text;
    GArray *ranges;
    uint32_t lines; /* in the text, where those that are left out at the end take no room */
};

static struct excerpt start_excerpt(void)
{
    return (struct excerpt){g_string_new(NULL),
                            g_array_new(FALSE, FALSE, sizeof(struct listings_range)), 0};
}

/* Lines come in rising order. */
static void add_to_excerpt(struct excerpt *excerpt, uint32_t number, const char *line,
                           size_t length)
{
    GArray *ranges = excerpt->ranges;
    if (!ranges->len || excerpt->lines + 1 < number)
        g_array_append_vals(ranges, &(struct listings_range){number, number}, 1);
    g_array_index(ranges, struct listings_range, ranges->len - 1).last = number;
    while (++excerpt->lines < number)
        g_string_append_c(excerpt->text, '\n');
    g_string_append_c(g_string_append_len(excerpt->text, line, (gssize)length), '\n');
}

static void set_excerpt(struct listings_file *file, struct excerpt excerpt)
{
    listings_set_text(file, g_string_free_to_bytes(excerpt.text));
    file->excerpt = excerpt.ranges;
}

void listings_text_cut(struct listings_file *file, const GArray *ranges)
{
    struct excerpt excerpt = start_excerpt();
    const struct listings_range *all = (const void *)ranges->data;
    guint next = 0;
    bool whole = true;
    for (struct line_reader at = start_reading(file);
         (whole || next < ranges->len) && read_line(&at);) {
        while (next < ranges->len && all[next].last < at.number)
            next++;
        if (next == ranges->len || at.number < all[next].first)
            whole = false;
        else if (is_held(file, at.number))
            add_to_excerpt(&excerpt, at.number, at.line, at.length);
    }
    if (whole) {
        g_string_free(excerpt.text, TRUE);
        g_array_unref(excerpt.ranges);
    } else {
        set_excerpt(file, excerpt);
    }
}

void listings_text_unite(struct listings_file *into, const struct listings_file *from)
{
    if (!into->excerpt)
        return;
    if (!from->excerpt) {
        listings_set_text(into, g_bytes_ref(from->text));
        return;
    }
    g_autoptr(GPtrArray) lines = listings_text_split(into);
    g_autoptr(GPtrArray) others = listings_text_split(from);
    g_ptr_array_set_size(lines, (int)MAX(lines->len, others->len));
    struct excerpt excerpt = start_excerpt();
    for (unsigned i = 0; i < lines->len; i++) {
        const GString *line = lines->pdata[i] ?: i < others->len ? others->pdata[i] : NULL;
        if (line)
            add_to_excerpt(&excerpt, i + 1, line->str, line->len);
    }
    set_excerpt(into, excerpt);
}

static const char *plural(unsigned count)
{
    return count == 1 ? "" : "s";
}

char *listings_text_describe(const struct listings *listings)
{
    unsigned whole = 0, excerpts = 0;
    bool code = false;
    for (unsigned i = 0; listings && i < listings->files->len; i++) {
        const struct listings_file *file = listings_file_at(listings, i);
        whole += file->text && !file->excerpt;
        excerpts += file->excerpt && file->excerpt->len;
    }
    for (unsigned i = 0; listings && i < listings->functions->len; i++)
        code |= listings_function_at(listings, i)->parts->len > 0;

    GString *text = g_string_new("the command line, names and paths, ");
    if (code)
        g_string_append(text, "machine code, ");
    if (excerpts)
        g_string_append_printf(text, "%sthe source of the functions that ran in %u file%s%s",
                               whole ? "" : "and ", excerpts, plural(excerpts), whole ? ", " : "");
    if (whole)
        g_string_append_printf(text, "and %u whole source file%s", whole, plural(whole));
    if (!whole && !excerpts)
        g_string_append(text, "and no source");
    return g_string_free(text, FALSE);
}
