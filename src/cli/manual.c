/* The manual page, in roff. */
#include "cli/help.h"
#include "views/columns.h"

/* The sections that no table describes. */
extern const char manual_ending[];

/* One line of text, in which nothing is taken for a request and every character can be pasted. */
static void print_line(FILE *out, const char *text)
{
    fputs("\\&", out);
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar letter = g_utf8_get_char(text);
        if (letter == '-')
            fputs("\\-", out);
        else if (letter == '\\')
            fputs("\\e", out);
        else if (letter == '\'')
            fputs("\\(aq", out);
        else if (letter == '`')
            fputs("\\(ga", out);
        else if (letter == '~')
            fputs("\\(ti", out);
        else if (letter > 0x7f)
            fprintf(out, "\\[u%04X]", letter);
        else
            fputc(letter == '\n' ? ' ' : (int)letter, out);
    }
    fputc('\n', out);
}

static void print_item(FILE *out, const char *label, const char *text)
{
    fputs(".TP\n.B\n", out);
    print_line(out, label);
    print_line(out, text ?: "");
}

static void print_usages(FILE *out, const struct command *command)
{
    g_auto(GStrv) usages = g_strsplit(*command->usage ? command->usage : " ", "\n", -1);
    for (char **usage = usages; *usage; usage++) {
        fprintf(out, ".B calltime %s\n", command->name);
        print_line(out, *usage);
        fputs(".br\n", out);
    }
}

static void print_command(FILE *out, const struct command *command)
{
    fprintf(out, ".SS %s\n", command->name);
    print_usages(out, command);
    g_auto(GStrv) paragraphs = g_strsplit(command->description ?: command->summary, "\n\n", -1);
    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        fputs(".PP\n", out);
        print_line(out, *paragraph);
    }

    g_autoptr(GArray) options = command_options(command);
    for (const GOptionEntry *option = (GOptionEntry *)options->data; option->long_name; option++) {
        g_autofree char *label = help_option_label(option);
        if (!(option->flags & G_OPTION_FLAG_HIDDEN))
            print_item(out, label, option->description);
    }
    fputs(".PP\n.RS 4\n.EX\n", out);
    for (const char *const *example = command->examples; example && *example; example++)
        print_line(out, *example);
    fputs(".EE\n.RE\n", out);
}

void help_print_manual(FILE *out)
{
    fputs(".TH CALLTIME 1 \"\" \"calltime " CALLTIME_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
          ".SH NAME\ncalltime \\- count and time the functions of an unmodified program\n"
          ".SH SYNOPSIS\n.B calltime\n[OPTIONS] \\-\\- PROGRAM [ARG...]\n.br\n",
          out);
    for (const struct command *const *command = command_list(); *command; command++)
        print_usages(out, *command);
    fputs(".SH DESCRIPTION\n", out);
    print_line(out, help_introduction);
    fputs(".SH COMMANDS\n", out);
    for (const struct command *const *command = command_list(); *command; command++)
        print_command(out, *command);
    fputs(".SH COLUMNS\nIn an option, _ns may be left out.\n", out);
    for (int i = 0; i < COLUMNS; i++)
        print_item(out, columns[i].key, columns[i].help);
    fputs(manual_ending, out);
}
