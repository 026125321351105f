/*
 * GOption converts and stores the values. Which word is an option, a value or an operand is decided
 * here, as getopt_long does: GOption knows no -oFILE, suggests nothing, and sometimes keeps "--".
 */
#include "cli/arguments.h"

#include "views/suggest.h"

#include <string.h>

struct parser {
    const struct command *command;
    GArray *options; /* GOptionEntry */
    char **next;
    GPtrArray *long_forms; /* "--name=value", for GOption */
};

static char **typed_words;
static size_t typed_option_count;

#define option_at(parser, i) (&g_array_index((parser)->options, GOptionEntry, i))

static bool fail_unknown(const struct parser *parser, const char *typed, GError **error)
{
    g_autofree const char **names = g_new0(const char *, parser->options->len + 2);
    names[0] = "help";
    for (guint i = 0; i < parser->options->len; i++)
        names[i + 1] = option_at(parser, i)->long_name;
    const char *name = typed + strspn(typed, "-");
    const char *meant = strlen(name) > 1 ? suggest_nearest(name, names) : NULL;
    if (meant)
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_UNKNOWN_OPTION,
                    "%s has no option '%s'; did you mean '--%s'?", parser->command->name, typed,
                    meant);
    else
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_UNKNOWN_OPTION,
                    "%s has no option '%s'; see 'calltime %s --help'", parser->command->name, typed,
                    parser->command->name);
    return false;
}

static bool accept_option(struct parser *parser, const GOptionEntry *option, const char *value,
                          GError **error)
{
    bool needs_value = command_option_takes_value(option);
    if (needs_value && !value && *parser->next)
        value = *parser->next++;
    if (needs_value && !value) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "--%s needs a value: %s",
                    option->long_name, option->arg_description);
        return false;
    }
    if (value && !needs_value && !(option->flags & G_OPTION_FLAG_OPTIONAL_ARG)) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "--%s takes no value",
                    option->long_name);
        return false;
    }
    g_ptr_array_add(parser->long_forms,
                    g_strconcat("--", option->long_name, value ? "=" : NULL, value, NULL));
    return true;
}

static const GOptionEntry *find_long(const struct parser *parser, const char *name)
{
    for (guint i = 0; i < parser->options->len; i++)
        if (g_str_equal(option_at(parser, i)->long_name, name))
            return option_at(parser, i);
    return NULL;
}

static const GOptionEntry *find_short(const struct parser *parser, char letter)
{
    for (guint i = 0; i < parser->options->len; i++)
        if (option_at(parser, i)->short_name == letter)
            return option_at(parser, i);
    return NULL;
}

static bool parse_long(struct parser *parser, const char *word, GError **error)
{
    const char *equals = strchrnul(word, '=');
    g_autofree char *typed = g_strndup(word, equals - word);
    const GOptionEntry *option = find_long(parser, typed + 2);
    if (!option)
        return fail_unknown(parser, typed, error);
    return accept_option(parser, option, *equals ? equals + 1 : NULL, error);
}

static bool parse_short(struct parser *parser, const char *word, GError **error)
{
    /* Read as letters, "-only" would quietly mean "-o nly". */
    if (word[2] && find_long(parser, word + 1))
        return fail_unknown(parser, word, error);
    for (const char *letter = word + 1; *letter; letter++) {
        const GOptionEntry *option = find_short(parser, *letter);
        if (!option)
            return fail_unknown(parser, word, error);
        if (command_option_takes_value(option))
            return accept_option(parser, option, letter[1] ? letter + 1 : NULL, error);
        if (!accept_option(parser, option, NULL, error))
            return false;
    }
    return true;
}

/* GOption recodes strings from the locale's character set, but leaves file names as they are. */
static void keep_bytes(GOptionEntry *option)
{
    if (option->arg == G_OPTION_ARG_STRING)
        option->arg = G_OPTION_ARG_FILENAME;
    else if (option->arg == G_OPTION_ARG_STRING_ARRAY)
        option->arg = G_OPTION_ARG_FILENAME_ARRAY;
    else if (option->arg == G_OPTION_ARG_CALLBACK)
        option->flags |= G_OPTION_FLAG_FILENAME;
}

static bool store_values(struct parser *parser, GError **error)
{
    for (guint i = 0; i < parser->options->len; i++)
        keep_bytes(option_at(parser, i));
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_add_main_entries(context, option_at(parser, 0), NULL);

    g_ptr_array_add(parser->long_forms, NULL);
    g_auto(GStrv) words = g_strdupv((char **)parser->long_forms->pdata);
    return g_option_context_parse_strv(context, &words, error);
}

bool arguments_parse(const struct command *command, char **argv, struct arguments *arguments,
                     GError **error)
{
    g_autoptr(GArray) options = command_options(command);
    g_autoptr(GPtrArray) long_forms = g_ptr_array_new_with_free_func(g_free);
    struct parser parser = {command, options, argv, long_forms};
    *arguments = (struct arguments){.operands = g_ptr_array_new()};
    g_ptr_array_add(long_forms, g_strdup("calltime"));

    bool options_ended = command->parses_itself;
    while (*parser.next) {
        char *word = *parser.next++;
        if (word == argv[0] && g_str_equal(word, "--help"))
            options_ended = false;
        if (options_ended || word[0] != '-' || !word[1]) {
            g_ptr_array_add(arguments->operands, word);
            options_ended |= command->runs_program;
        } else if (g_str_equal(word, "--")) {
            options_ended = true;
        } else if (g_str_equal(word, "--help") || g_str_equal(word, "-h")) {
            arguments->wants_help = true;
            return true;
        } else if (!(word[1] == '-' ? parse_long : parse_short)(&parser, word, error)) {
            return false;
        } else {
            typed_words = argv;
            typed_option_count = (size_t)(parser.next - argv);
        }
    }
    g_ptr_array_add(arguments->operands, NULL);
    return command->parses_itself || store_values(&parser, error);
}

char **arguments_typed_options(void)
{
    char **words = g_new0(char *, typed_option_count + 1);
    for (size_t i = 0; i < typed_option_count; i++)
        words[i] = typed_words[i];
    return words;
}

guint64 arguments_parse_number(const char *option, const char *text, guint64 most, const char *what,
                               GError **error)
{
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, most, &number, NULL))
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s takes %s, not '%s'",
                    option, what, text);
    return number;
}
