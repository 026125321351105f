/* The tokens that have a value to work out: constants and macro variables. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "d/compiler/compiler.h"

#define WORD_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"

/* The first type that holds the value. As in C, a decimal is unsigned only if it says so. */
static const struct d_type *constant_type(uint64_t value, bool is_decimal, bool is_unsigned,
                                          unsigned longs)
{
    if (!longs && !is_unsigned && value <= INT32_MAX)
        return &d_int;
    if (!longs && (is_unsigned || !is_decimal) && value <= UINT32_MAX)
        return &d_unsigned;
    if (!is_unsigned && value <= INT64_MAX)
        return longs > 1 ? &d_long_long : &d_long;
    return longs > 1 ? &d_unsigned_long_long : &d_unsigned_long;
}

struct d_node *d_read_integer(struct d_compiler *compiler, struct d_location location,
                              const char *text)
{
    static const char *const suffixes[] = {"", "u", "l", "ul", "lu", "ll", "ull", "llu", NULL};
    char *end;
    errno = 0;
    uint64_t value = g_ascii_strtoull(text, &end, 0);
    if (errno == ERANGE)
        return d_fail(compiler, location, "D_INT_OFLOW",
                      "constant %s cannot be represented in any built-in integral type", text);
    g_autofree char *suffix = g_ascii_strdown(end, -1);
    if (!g_strv_contains(suffixes, suffix))
        return d_fail(compiler, location, "D_INT_DIGIT", "constant %s contains an invalid digit",
                      text);
    bool is_unsigned = strchr(suffix, 'u');
    return d_node_integer(
        compiler, location,
        constant_type(value, *text != '0', is_unsigned, strlen(suffix) - is_unsigned), value);
}

/* `at` follows a backslash. Returns the last character that the escape takes. */
static const char *append_escape(GString *bytes, const char *at)
{
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    unsigned value = 0;

    if (*at >= '0' && *at <= '7') {
        for (int i = 0; i < 3 && *at >= '0' && *at <= '7'; i++)
            value = value * 8 + (*at++ - '0');
    } else if (*at == 'x' && g_ascii_isxdigit(at[1])) {
        for (at++; g_ascii_isxdigit(*at); at++)
            value = value * 16 + g_ascii_xdigit_value(*at);
    } else {
        const char *letter = strchr(letters, *at);
        if (letter)
            g_string_append_c(bytes, meanings[letter - letters]);
        else if (*at != '\n')
            g_string_append_len(bytes, at - 1, 2);
        return at;
    }
    g_string_append_c(bytes, value);
    return at - 1;
}

static GString *unescape(const char *text, size_t length)
{
    GString *bytes = g_string_new(NULL);
    for (const char *at = text; at < text + length; at++) {
        if (*at == '\\' && at + 1 < text + length)
            at = append_escape(bytes, at + 1);
        else
            g_string_append_c(bytes, *at);
    }
    return bytes;
}

struct d_node *d_read_character(struct d_compiler *compiler, struct d_location location,
                                const char *quoted)
{
    g_autoptr(GString) bytes = unescape(quoted + 1, strlen(quoted) - 2);
    uint64_t value = 0;
    if (!bytes->len || bytes->len > sizeof value)
        return d_fail(compiler, location, bytes->len ? "D_CHR_OFLOW" : "D_CHR_NULL",
                      "a character constant must have 1 to 8 characters");
    for (size_t i = 0; i < bytes->len; i++)
        value = value << 8 | (uint8_t)bytes->str[i];
    return d_node_integer(compiler, location, constant_type(value, true, false, 0), value);
}

static struct d_node *new_string(struct d_compiler *compiler, struct d_location location,
                                 const char *text, size_t length)
{
    char *bytes = d_keep(compiler->arena, g_string_free(unescape(text, length), false));
    return d_node_new(compiler, (struct d_node){.kind = NODE_STRING,
                                                .location = location,
                                                .type = &compiler->string,
                                                .text = bytes});
}

struct d_node *d_read_string(struct d_compiler *compiler, struct d_location location,
                             const char *quoted)
{
    return new_string(compiler, location, quoted + 1, strlen(quoted) - 2);
}

/* `macro` has its dollar signs. */
static const char *macro_value(struct d_compiler *compiler, struct d_location location,
                               const char *macro)
{
    const char *name = macro + strspn(macro, "$");
    if (g_ascii_isdigit(*name)) {
        uint64_t index = g_ascii_strtoull(name, NULL, 10);
        if (index < g_strv_length(compiler->request->arguments)) {
            compiler->arguments_used[index] = true;
            return compiler->request->arguments[index];
        }
        if (compiler->program->options.defaultargs)
            return macro[1] == '$' ? "" : "0";
        return d_fail(compiler, location, "D_MACRO_UNDEF", "macro argument %s is not defined",
                      macro);
    }
    const struct {
        const char *name;
        long value;
    } macros[] = {{"egid", getegid()}, {"euid", geteuid()}, {"gid", getgid()}, {"pgid", getpgid(0)},
                  {"pid", getpid()},   {"ppid", getppid()}, {"projid", 0},     {"sid", getsid(0)},
                  {"target", 0},       {"taskid", 0},       {"uid", getuid()}};
    for (size_t i = 0; i < G_N_ELEMENTS(macros); i++)
        if (g_str_equal(macros[i].name, name))
            return d_keep(compiler->arena, g_strdup_printf("%ld", macros[i].value));
    return d_fail(compiler, location, "D_MACRO_UNDEF", "macro variable %s is not defined", macro);
}

/* The script is compiled before its target starts, so $target is read when a clause runs. */
static struct d_node *target(struct d_compiler *compiler, struct d_location location,
                             bool as_string)
{
    struct d_node *pid = d_node_new(compiler, (struct d_node){.kind = NODE_BUILTIN,
                                                              .location = location,
                                                              .type = &d_int,
                                                              .value = BUILTIN_TARGET});
    if (!as_string)
        return pid;
    return d_node_new(
        compiler,
        (struct d_node){.kind = NODE_CALL, .location = location, .text = "lltostr", .list = pid});
}

static bool is_integer(const char *text)
{
    char *end;
    g_ascii_strtoull(text, &end, 0);
    return g_ascii_isdigit(*text) && !end[strspn(end, "uUlL")];
}

struct d_node *d_read_macro(struct d_compiler *compiler, struct d_location location,
                            const char *text)
{
    bool as_string = text[1] == '$';
    if (compiler->request->has_target && g_str_equal(text + 1 + as_string, "target"))
        return target(compiler, location, as_string);

    const char *value = macro_value(compiler, location, text);
    if (!value)
        return NULL;
    if (as_string)
        return new_string(compiler, location, value, strlen(value));
    const char *digits = value + (*value == '-' || *value == '+');
    if (is_integer(digits)) {
        struct d_node *number = d_read_integer(compiler, location, digits);
        if (number && *value == '-')
            number->value = -number->value;
        return number;
    }
    /* What is neither an integer nor an identifier is a string, with or without its quotes. */
    size_t length = strlen(value);
    if (length > 1 && *value == '"' && value[length - 1] == '"')
        return d_read_string(compiler, location, value);
    if (!length || g_ascii_isdigit(*value) || value[strspn(value, WORD_CHARACTERS)])
        return new_string(compiler, location, value, length);
    return d_node_new(compiler,
                      (struct d_node){.kind = NODE_NAME, .location = location, .text = value});
}

const char *d_expand_macros(struct d_compiler *compiler, struct d_location location,
                            const char *text)
{
    g_autoptr(GString) result = g_string_new(NULL);
    while (*text) {
        size_t dollars = *text != '$' ? 0 : text[1] == '$' ? 2 : 1;
        size_t name = dollars
                          ? strspn(text + dollars,
                                   g_ascii_isdigit(text[dollars]) ? G_CSET_DIGITS : WORD_CHARACTERS)
                          : 0;
        if (!name) {
            g_string_append_c(result, *text++);
            continue;
        }
        g_autofree char *macro = g_strndup(text, dollars + name);
        const char *value = compiler->request->has_target && g_str_equal(macro + dollars, "target")
                                ? "$target"
                                : macro_value(compiler, location, macro);
        if (!value)
            return NULL;
        g_string_append(result, value);
        text += dollars + name;
    }
    return d_keep(compiler->arena, g_strdup(result->str));
}
