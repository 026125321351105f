#include "cli/help.h"

#include "views/columns.h"
#include "views/terminal.h"

enum {
    PAGE_WIDTH = 80,
    WIDEST_PAGE = 100,
    COMMAND_INDENT = 14,
    OPTION_INDENT = 28
};

const char help_introduction[] =
    "calltime runs an unmodified native, Ruby, Java or Python program and tells which functions "
    "were called, how often, and how long they took. It needs no rebuild and no root.";

static struct terminal page_on(FILE *out)
{
    struct terminal page = terminal_of(out);
    page.width = page.width ? MIN(page.width, WIDEST_PAGE) : PAGE_WIDTH;
    return page;
}

static void print_heading(const struct terminal *page, const char *heading)
{
    terminal_printf(page, TERMINAL_BOLD, "\n%s:\n", heading);
}

static void print_item(const struct terminal *page, int indent, const char *label, const char *text)
{
    int used = fprintf(page->out, "  %s", label);
    if (used + 2 > indent) {
        fputc('\n', page->out);
        used = 0;
    }
    fprintf(page->out, "%*s", indent - used, "");
    terminal_wrap(page, TERMINAL_PLAIN, indent, text ? text : "");
}

void help_print_overview(FILE *out)
{
    struct terminal page = page_on(out);
    fputs("Usage: calltime [OPTIONS] -- PROGRAM [ARG...]\n"
          "       calltime COMMAND [ARG...]\n\n",
          out);
    terminal_wrap(&page, TERMINAL_PLAIN, 0, help_introduction);
    print_heading(&page, "Commands");
    for (const struct command *const *command = command_list(); *command; command++)
        print_item(&page, COMMAND_INDENT, (*command)->name, (*command)->summary);
    print_heading(&page, "Examples");
    fputs("  calltime -- ./server --port 8080    record, and save calltime.db\n"
          "  calltime report --sort calls        see what was called most\n"
          "  calltime html -o report.html        browse everything\n"
          "\n'calltime COMMAND --help' describes a command. 'calltime --version' gives the "
          "version.\n",
          out);
}

char *help_option_label(const GOptionEntry *option)
{
    GString *label = g_string_new(NULL);
    if (option->short_name)
        g_string_append_printf(label, "-%c", option->short_name);
    if (command_option_has_long_name(option))
        g_string_append_printf(label, "%s--%s", label->len ? ", " : "", option->long_name);
    if (option->arg_description)
        g_string_append_printf(label, " %s", option->arg_description);
    return g_string_free(label, FALSE);
}

gboolean help_needs_columns(const struct command *command)
{
    g_autoptr(GArray) options = command_options(command);
    for (const GOptionEntry *option = (GOptionEntry *)options->data; option->long_name; option++)
        if (g_strcmp0(option->arg_description, "COLUMN") == 0)
            return TRUE;
    return FALSE;
}

static void print_description(const struct terminal *page, const char *description)
{
    g_auto(GStrv) paragraphs = g_strsplit(description, "\n\n", -1);
    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        fputc('\n', page->out);
        terminal_wrap(page, TERMINAL_PLAIN, 0, g_strstrip(g_strdelimit(*paragraph, "\n", ' ')));
    }
}

static void print_options(const struct terminal *page, const struct command *command)
{
    g_autoptr(GArray) options = command_options(command);
    if (options->len)
        print_heading(page, "Options");
    for (const GOptionEntry *option = (GOptionEntry *)options->data; option->long_name; option++) {
        g_autofree char *label = help_option_label(option);
        if (!(option->flags & G_OPTION_FLAG_HIDDEN))
            print_item(page, OPTION_INDENT, label, option->description);
    }
}

void help_print_command(const struct command *command, FILE *out)
{
    struct terminal page = page_on(out);
    g_auto(GStrv) usages = g_strsplit(command->usage, "\n", -1);
    fprintf(out, "Usage: calltime %s %s\n", command->name, usages[0] ? usages[0] : "");
    for (int i = 1; usages[0] && usages[i]; i++)
        fprintf(out, "       calltime %s %s\n", command->name, usages[i]);
    print_description(&page, command->description ? command->description : command->summary);
    print_options(&page, command);
    if (help_needs_columns(command)) {
        print_heading(&page, "Columns (_ns may be left out)");
        for (int i = 0; i < COLUMNS; i++)
            print_item(&page, COMMAND_INDENT + 4, columns[i].key, columns[i].help);
    }
    if (command->examples)
        print_heading(&page, "Examples");
    for (const char *const *example = command->examples; example && *example; example++)
        fprintf(out, "  %s\n", *example);
}
