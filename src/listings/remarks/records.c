#include "listings/remarks/records.h"

#include <errno.h>
#include <zlib.h>

enum remarks_format remarks_format_of(const char *path)
{
    if (g_str_has_suffix(path, ".opt-record.json.gz"))
        return REMARKS_GCC;
    if (g_str_has_suffix(path, ".opt.yaml") || g_str_has_suffix(path, ".opt.ld.yaml"))
        return REMARKS_CLANG;
    return REMARKS_NONE;
}

/* zlib passes a file that is not compressed through as it is. */
static GString *read_text(const char *path, size_t limit, GError **error)
{
    gzFile file = gzopen(path, "rbe");
    if (!file) {
        g_set_error_literal(error, REMARKS_ERROR, REMARKS_UNREADABLE, g_strerror(errno));
        return NULL;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    char block[1 << 16];
    int size = 0;
    while (text->len <= limit && (size = gzread(file, block, sizeof block)) > 0)
        g_string_append_len(text, block, size);
    bool whole = gzclose(file) == Z_OK && size == 0;
    if (text->len > limit)
        g_set_error_literal(error, REMARKS_ERROR, REMARKS_TOO_LARGE, "it is too large");
    else if (!whole)
        g_set_error_literal(error, REMARKS_ERROR, REMARKS_UNREADABLE, "it is damaged or cut short");
    return whole ? g_steal_pointer(&text) : NULL;
}

/* Compilers copy bytes from the source into their records, where neither format allows them. */
static GString *printable(const GString *text)
{
    g_autofree char *valid = g_utf8_make_valid(text->str, text->len);
    for (char *at = valid; *at; at++)
        if (g_ascii_iscntrl(*at) && *at != '\n')
            *at = ' ';
    return g_string_new(valid);
}

struct remarks *remarks_read(const char *path, size_t *budget, GError **error)
{
    g_autoptr(GString) raw = read_text(path, *budget, error);
    if (!raw)
        return NULL;
    *budget -= raw->len;
    g_autoptr(GString) text = printable(raw);
    g_autoptr(remarks_t) remarks = g_new(struct remarks, 1);
    remarks->items = g_array_new(FALSE, FALSE, sizeof(struct remark));
    remarks->strings = g_string_chunk_new(1 << 14);
    bool parsed = remarks_format_of(path) == REMARKS_GCC
                      ? remarks_parse_gcc(remarks, text, error)
                      : remarks_parse_clang(remarks, text, error);
    return parsed ? g_steal_pointer(&remarks) : NULL;
}

void remarks_free(struct remarks *remarks)
{
    g_array_unref(remarks->items);
    g_string_chunk_free(remarks->strings);
    g_free(remarks);
}

void remarks_add(struct remarks *remarks, struct remark remark)
{
    if (!remark.file || !remark.line || !*remark.text)
        return;
    remark.file = g_string_chunk_insert_const(remarks->strings, remark.file);
    remark.pass = g_string_chunk_insert_const(remarks->strings, remark.pass ?: "");
    remark.text = g_string_chunk_insert_const(remarks->strings, remark.text);
    if (remark.symbol)
        remark.symbol = g_string_chunk_insert_const(remarks->strings, remark.symbol);
    g_array_append_val(remarks->items, remark);
}
