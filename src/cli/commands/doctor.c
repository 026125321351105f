#include "cli/doctor.h"
#include "cli/view_options.h"

enum {
    STATUS_WIDTH = 9,
    CHECK_WIDTH = 14
};

static const struct {
    const char *word;
    enum terminal_style style;
} verdicts[] = {
    [DOCTOR_OK] = {"ok", TERMINAL_GREEN},
    [DOCTOR_LIMITED] = {"limited", TERMINAL_YELLOW},
    [DOCTOR_BLOCKED] = {"blocked", TERMINAL_RED},
};

#define finding_at(findings, i) (&g_array_index(findings, struct doctor_finding, i))

static void print_text(const GArray *findings)
{
    struct terminal terminal = terminal_of(stdout);
    for (guint i = 0; i < findings->len; i++) {
        const struct doctor_finding *finding = finding_at(findings, i);
        terminal_printf(&terminal, verdicts[finding->verdict].style, "%-*s", STATUS_WIDTH,
                        verdicts[finding->verdict].word);
        printf("%-*s", CHECK_WIDTH, finding->check);
        terminal_wrap(&terminal, TERMINAL_PLAIN, STATUS_WIDTH + CHECK_WIDTH, finding->detail);
        if (finding->advice) {
            printf("%*s", STATUS_WIDTH + CHECK_WIDTH, "");
            terminal_wrap(&terminal, TERMINAL_BOLD, STATUS_WIDTH + CHECK_WIDTH, finding->advice);
        }
    }
}

static void print_data(const GArray *findings)
{
    static const char *const keys[] = {"check", "status", "detail", "advice"};
    struct table *table = table_new(stdout, view_options.format);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        table_add_column(table,
                         &(struct column){keys[i], "", COLUMN_TEXT, i * sizeof(char *), NULL},
                         TABLE_FIXED);
    for (guint i = 0; i < findings->len; i++) {
        const struct doctor_finding *finding = finding_at(findings, i);
        const char *row[] = {finding->check, verdicts[finding->verdict].word, finding->detail,
                             finding->advice};
        table_add_row(table, row, TERMINAL_PLAIN);
    }
    table_finish(table);
}

static int run(int argc, char **argv, GError **error)
{
    if (argc > 0) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                    "doctor takes no operand, but got '%s'", argv[0]);
        return COMMAND_MISUSED;
    }
    g_autoptr(GArray) findings = doctor_examine();
    (view_options.format == TABLE_TEXT ? print_text : print_data)(findings);
    for (guint i = 0; i < findings->len; i++)
        if (finding_at(findings, i)->verdict == DOCTOR_BLOCKED)
            return COMMAND_FAILED;
    return 0;
}

const struct command command_doctor = {
    .name = "doctor",
    .rank = 900,
    .summary = "Say what this machine allows, and how to get the rest",
    .usage = "[OPTIONS]",
    .description =
        "Checks permissions, the clock, the cache, debug symbols and the runtime adapters, for "
        "the user who runs it. It changes no setting. The exit status is 1 only if calltime "
        "cannot record at all.",
    .examples = (const char *const[]){"calltime doctor", NULL},
    .options = (const GOptionEntry *const[]){view_format_entries, NULL},
    .run = run,
};
