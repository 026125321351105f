/* Each script is a fixed part, in cli/completion.SHELL, and a function that holds the tables. */
#include "cli/command.h"
#include "views/columns.h"
#include "views/suggest.h"

#include <stdio.h>
#include <string.h>

extern const char completion_bash[], completion_zsh[];

static char *join_column_keys(void)
{
    GString *keys = g_string_new(NULL);
    for (int i = 0; i < COLUMNS; i++)
        g_string_append_printf(keys, "%s%s", i ? "|" : "", columns[i].key);
    g_string_replace(keys, "_ns", "", 0);
    return g_string_free(keys, FALSE);
}

/* FILE, DIR, PID, choices as "a|b", another word for a value that cannot be offered, or "" for
 * none. */
static char *describe_value(const GOptionEntry *option)
{
    const char *value = option->arg_description ?: "";
    if (g_str_equal(value, "COLUMN") || g_str_has_prefix(value, "COLUMN="))
        return join_column_keys();
    return g_strdup(value);
}

/* The same for the operands, with PROGRAM for a command line. */
static char *describe_operand(const struct command *command)
{
    if (command->runs_program && !command->parses_itself)
        return g_strdup("PROGRAM");
    if (g_str_equal(command->usage, "[COMMAND]")) {
        GString *names = g_string_new(NULL);
        for (const struct command *const *other = command_list(); *other; other++)
            g_string_append_printf(names, "%s%s", names->len ? "|" : "", (*other)->name);
        return g_string_free(names, FALSE);
    }
    bool lists_choices = strchr(command->usage, '|') && !strchr(command->usage, ' ');
    return g_strdup(lists_choices ? command->usage : "FILE");
}

static void print_quoted(const char *before, const char *word)
{
    g_autofree char *quoted = g_shell_quote(word);
    printf("%s%s", before, quoted);
}

/* Calls `print` for each way to write each option. */
static void print_options(const struct command *command,
                          void (*print)(const char *spelling, const GOptionEntry *))
{
    g_autoptr(GArray) options = command_options(command);
    for (const GOptionEntry *option = (GOptionEntry *)options->data; option->long_name; option++) {
        g_autofree char *long_form = g_strconcat("--", option->long_name, NULL);
        if (option->flags & G_OPTION_FLAG_HIDDEN)
            continue;
        if (option->short_name)
            print((char[]){'-', option->short_name, '\0'}, option);
        if (command_option_has_long_name(option))
            print(long_form, option);
    }
}

static void print_bash_option(const char *spelling, const GOptionEntry *option)
{
    g_autofree char *value = describe_value(option);
    printf("\n            [%s]", spelling);
    print_quoted("=", value);
}

static void print_bash(void)
{
    printf("%s\n_calltime_describe() {\n    case $1 in\n    '') commands='", completion_bash);
    for (const struct command *const *command = command_list(); *command; command++)
        printf(" %s", (*command)->name);
    puts("' ;;");
    for (const struct command *const *command = command_list(); *command; command++) {
        g_autofree char *operand = describe_operand(*command);
        printf("    %s)\n        operand='%s'\n        options=(", (*command)->name, operand);
        print_options(*command, print_bash_option);
        puts("\n        ) ;;");
    }
    puts("    esac\n}");
}

/* ":message:action", as _arguments takes it. */
static char *zsh_argument(const char *value)
{
    if (g_str_equal(value, "FILE"))
        return g_strdup(":file:_files");
    if (g_str_equal(value, "DIR"))
        return g_strdup(":directory:_files -/");
    if (g_str_equal(value, "PID"))
        return g_strdup(":process:_pids");
    if (g_str_equal(value, "PROGRAM"))
        return g_strdup("::program:_normal");
    g_autofree char *words = g_strdelimit(g_strdup(value), "|:", ' ');
    return strchr(value, '|') ? g_strdup_printf(":value:(%s)", words)
                              : g_strdup_printf(":%s: ", words);
}

static void print_zsh_option(const char *spelling, const GOptionEntry *option)
{
    g_autofree char *value = describe_value(option);
    g_autofree char *argument = *value ? zsh_argument(value) : g_strdup("");
    g_autoptr(GString) description = g_string_new(option->description);
    g_string_replace(description, "]", "\\]", 0);
    const char *joiner = !*value ? "" : spelling[1] == '-' ? "=" : "+";
    g_autofree char *spec =
        g_strdup_printf("*%s%s[%s]%s", spelling, joiner, description->str, argument);
    print_quoted("\n        ", spec);
}

static void print_zsh(void)
{
    printf("%s\n_calltime_describe() {\n    case $1 in\n    '') subcommands=(", completion_zsh);
    for (const struct command *const *command = command_list(); *command; command++) {
        g_autofree char *entry = g_strdup_printf("%s:%s", (*command)->name, (*command)->summary);
        print_quoted("\n        ", entry);
    }
    puts("\n    ) ;;");
    for (const struct command *const *command = command_list(); *command; command++) {
        g_autofree char *operand = describe_operand(*command);
        g_autofree char *argument = zsh_argument(operand);
        printf("    %s) specs=(%s", (*command)->name, (*command)->runs_program ? "-A '-*'" : "");
        print_options(*command, print_zsh_option);
        printf("\n        '*%s'\n    ) ;;\n", argument);
    }
    /* The script is either found in $fpath, and run as the function's body, or sourced. */
    puts("    esac\n}\n\n"
         "if [[ $funcstack[1] == _calltime ]]; then\n    _calltime \"$@\"\n"
         "else\n    compdef _calltime calltime\nfi");
}

static int run(int argc, char **argv, GError **error)
{
    int shell = suggest_choose("shell", argc == 1 ? argv[0] : "",
                               (const char *[]){"bash", "zsh", NULL}, error);
    if (shell < 0)
        return COMMAND_MISUSED;
    (shell == 0 ? print_bash : print_zsh)();
    return 0;
}

const struct command command_completion = {
    .name = "completion",
    .rank = 980,
    .summary = "Write a completion script for a shell",
    .usage = "bash|zsh",
    .description =
        "An installation has these scripts already. This is for a build that is not installed.",
    .examples = (const char *const[]){"source <(calltime completion bash)", NULL},
    .run = run,
};
