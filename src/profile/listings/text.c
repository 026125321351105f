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

/* Lines end as compilers count them: at LF, CRLF or a lone CR. */
GPtrArray *listings_text_split(const struct listings_file *file)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(free_line);
    size_t size = 0;
    const char *at = file->text ? g_bytes_get_data(file->text, &size) : NULL;
    if (!size)
        return lines;
    const char *end = at + size;
    if (size >= strlen(BYTE_ORDER_MARK) &&
        memcmp(at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        at += strlen(BYTE_ORDER_MARK);
    while (at < end) {
        const char *stop = at;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        bool held = !file->excerpt || listings_text_in_ranges(file->excerpt, lines->len + 1);
        g_ptr_array_add(lines, held ? g_string_new_len(at, stop - at) : NULL);
        at = stop + (stop < end) + (end - stop > 1 && stop[0] == '\r' && stop[1] == '\n');
    }
    return lines;
}

/* The reverse of listings_text_split. The lines that are left out at the end take no room. */
static void set_excerpt(struct listings_file *file, const GPtrArray *lines)
{
    GString *text = g_string_new(NULL);
    size_t size = 0;
    listings_set_text(file, NULL);
    file->excerpt = g_array_new(FALSE, FALSE, sizeof(struct listings_range));
    for (uint32_t number = 1; number <= lines->len; number++) {
        const GString *line = lines->pdata[number - 1];
        if (line) {
            struct listings_range range = {number, number};
            g_array_append_val(file->excerpt, range);
            size = g_string_append_len(text, line->str, (gssize)line->len)->len + 1;
        }
        g_string_append_c(text, '\n');
    }
    listings_text_join_ranges(file->excerpt);
    file->text = g_string_free_to_bytes(g_string_truncate(text, size));
}

void listings_text_cut(struct listings_file *file, const GArray *ranges)
{
    g_autoptr(GPtrArray) lines = listings_text_split(file);
    bool whole = true;
    for (uint32_t i = 0; i < lines->len; i++) {
        if (!listings_text_in_ranges(ranges, i + 1)) {
            g_clear_pointer(&lines->pdata[i], free_line);
            whole = false;
        }
    }
    if (!whole)
        set_excerpt(file, lines);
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
    for (unsigned i = 0; i < others->len; i++)
        if (!lines->pdata[i])
            lines->pdata[i] = g_steal_pointer(&others->pdata[i]);
    set_excerpt(into, lines);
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
