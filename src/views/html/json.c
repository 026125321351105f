#include "views/html/json.h"

#include "views/names.h"
#include "views/terminal.h"

#include <string.h>
#include <zlib.h>

/* Below zlib's default, since a large report has tens of megabytes of JSON. */
enum {
    DEFLATE_LEVEL = 4
};

json_t *html_text(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *escaped = terminal_escape(text);
    return json_string(escaped);
}

json_t *html_number(int64_t value)
{
    return value < 0 ? json_null() : json_integer(value);
}

json_t *html_index(uint32_t index)
{
    return index == PROFILE_NONE ? json_null() : json_integer(index);
}

json_t *html_with_time(json_t *object, const struct metrics_time *time)
{
    json_object_set_new(object, "wall_ns", json_integer(time->wall_ns));
    json_object_set_new(object, "cpu_ns", json_integer(time->cpu_ns));
    return object;
}

json_t *html_column(const struct column *column)
{
    const char *kind = column->kind == COLUMN_TIME ? "time"
                       : column->kind == COLUMN_ID ? "id"
                                                   : "count";
    return json_pack("{ss ss ss ss}", "key", column->key, "title", column->title, "kind", kind,
                     "help", column->help);
}

void html_append(json_t *columns, const char *field, json_t *value)
{
    json_t *column = json_object_get(columns, field);
    if (!column) {
        column = json_array();
        json_object_set_new(columns, field, column);
    }
    json_array_append_new(column, value);
}

void html_append_name(json_t *columns, const char *name)
{
    g_auto(GStrv) forms = names_forms(name);
    json_t *shorter = json_array();
    for (char **form = forms + 1; *form; form++)
        json_array_append_new(shorter, json_string(*form));
    html_append(columns, "name", json_string(forms[0]));
    html_append(columns, "short_names", shorter);
}

json_t *html_add_list(json_t *object, const char *key)
{
    json_t *list = json_array();
    json_object_set_new(object, key, list);
    return list;
}

void html_write_text_block(FILE *out, const char *text, const char *name)
{
    uLong length = text ? strlen(text) : 0, size = compressBound(length);
    g_autofree Bytef *packed = g_malloc(size);
    if (!text || compress2(packed, &size, (const Bytef *)text, length, DEFLATE_LEVEL) != Z_OK)
        g_error("no memory for the report's %s", name);

    g_autofree char *encoded = g_base64_encode(packed, size);
    fprintf(out, "<script type=\"text/plain\" id=\"block-%s\">%s\n</script>\n", name, encoded);
}

void html_write_block(FILE *out, json_t *value, const char *name_format, ...)
{
    va_list arguments;
    va_start(arguments, name_format);
    g_autofree char *name = g_strdup_vprintf(name_format, arguments);
    va_end(arguments);

    g_autofree char *text = json_dumps(value, JSON_COMPACT);
    json_decref(value);
    html_write_text_block(out, text, name);
}
