#include "d/compiler/source.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The file may have no end, so this stops just past the limit, which the compiler then reports. */
static GString *read_bounded(FILE *file)
{
    GString *text = g_string_new(NULL);
    char block[BUFSIZ];
    for (size_t size; text->len <= D_SOURCE_LIMIT && (size = fread(block, 1, sizeof block, file));)
        g_string_append_len(text, block, size);
    return text;
}

static GString *read_file(const char *path, GError **error)
{
    FILE *file = fopen(g_str_equal(path, "-") ? "/dev/stdin" : path, "re");
    GString *text = file ? read_bounded(file) : NULL;
    if (!file || ferror(file)) {
        g_set_error(error, D_ERROR, 0, "failed to open %s: %s", path, g_strerror(errno));
        if (text)
            g_string_free(g_steal_pointer(&text), true);
    }
    if (file)
        fclose(file);
    return text;
}

/* Windows saves "Unicode" text as UTF-16. What fails to convert is left for the compiler to refuse.
 */
static void convert_utf16(GString *text)
{
    size_t length;
    if (!g_str_has_prefix(text->str, "\xff\xfe") && !g_str_has_prefix(text->str, "\xfe\xff"))
        return;
    g_autofree char *converted =
        g_convert(text->str, text->len, "UTF-8", "UTF-16", NULL, &length, NULL);
    if (converted)
        g_string_append_len(g_string_truncate(text, 0), converted, length);
}

/* Drops a byte order mark and the #! line, and makes every line end in a newline alone. */
static void normalize(GString *text)
{
    convert_utf16(text);
    size_t from = g_str_has_prefix(text->str, "\xef\xbb\xbf") ? 3 : 0, to = 0;
    if (g_str_has_prefix(text->str + from, "#!"))
        from += strcspn(text->str + from, "\r\n");
    for (; from < text->len; from++)
        if (text->str[from] != '\r' || text->str[from + 1] != '\n')
            text->str[to++] = text->str[from] == '\r' ? '\n' : text->str[from];
    g_string_truncate(text, to);
}

static GPtrArray *cpp_command(const char *path, char **options)
{
    /* Without __GNUC__, the C library's headers keep to declarations that D can read. */
    static const char *const fixed[] = {
        "cpp", "-std=c11", "-w", "-fno-diagnostics-show-caret", "-U__GNUC__", "-D__SUNW_D=1",
        "-D__SUNW_D_64=1", "-D_DEFAULT_SOURCE",
        "-D__attribute__(x)=", "-D__extension__=", "-D__builtin_va_list=void *",
        "-D_Bool=unsigned char",
        /* These two headers define functions. */
        "-D_BITS_BYTESWAP_H", "-D_BITS_UINTN_IDENTITY_H", "-iquote"};
    GPtrArray *command = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        g_ptr_array_add(command, g_strdup(fixed[i]));
    g_ptr_array_add(command, g_path_get_dirname(path));
    for (; *options; options++)
        g_ptr_array_add(command, g_strdup(*options));
    g_ptr_array_add(command, NULL);
    return command;
}

static GString *preprocess(const char *path, const GString *text, char **options, GError **error)
{
    g_autoptr(GPtrArray) command = cpp_command(path, options);
    int input = memfd_create("script", MFD_CLOEXEC), output, status = 0;
    GPid pid;

    bool started = pwrite(input, text->str, text->len, 0) == (ssize_t)text->len &&
                   g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)command->pdata, NULL,
                                                    G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                                                    NULL, NULL, input, -1, -1, NULL, NULL, 0, &pid,
                                                    NULL, &output, NULL, NULL);
    close(input);
    if (!started) {
        g_set_error(error, D_ERROR, 0,
                    "failed to compile script %s: cannot run cpp, which -C needs", path);
        return NULL;
    }
    FILE *pipe = fdopen(output, "r");
    GString *result = read_bounded(pipe);
    fclose(pipe);
    waitpid(pid, &status, 0);
    if (!status || result->len > D_SOURCE_LIMIT)
        return result;
    g_set_error(error, D_ERROR, 0,
                "failed to compile script %s: Preprocessor failed to process input program", path);
    g_string_free(result, true);
    return NULL;
}

bool d_source_load(struct d_source *source, char **cpp_options, GError **error)
{
    GString *text = read_file(source->path, error);
    if (text && text->len <= D_SOURCE_LIMIT)
        normalize(text);
    if (text && text->len <= D_SOURCE_LIMIT && cpp_options) {
        g_autoptr(GString) original = text;
        text = preprocess(source->path, original, cpp_options, error);
    }
    if (!text)
        return false;
    source->length = text->len;
    source->text = g_string_free(text, false);
    return true;
}
