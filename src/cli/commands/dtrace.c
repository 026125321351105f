/* dtrace(1)'s command line. Its messages begin with "dtrace:", so it prints them itself. */
#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "cli/command.h"
#include "cli/help.h"
#include "cli/record_output.h"
#include "d/compiler/source.h"
#include "d/consumer/session.h"
#include "d/providers/argument_types.h"
#include "d/providers/notice.h"
#include "profile/output_file.h"

enum {
    STATUS_ERROR = 1,
    STATUS_USAGE = 2
};

#define FLAG(letter, name, help)                                                                   \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_NONE, NULL, help, NULL                                       \
    }
#define VALUE(letter, name, what, help)                                                            \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_STRING, NULL, help, what                                     \
    }

static const GOptionEntry entries[] = {
    VALUE('s', "script", "FILE", "Run the D script in FILE"),
    VALUE('n', "name", "TEXT", "Run TEXT, whose descriptions end in a probe's name"),
    VALUE('f', "function", "TEXT", "The same, ending in a function"),
    VALUE('m', "module", "TEXT", "The same, ending in a module"),
    VALUE('P', "provider", "TEXT", "The same, ending in a provider"),
    VALUE('c', "command", "COMMAND", "Start COMMAND as $target, and end with it"),
    VALUE('p', "pid", "PID", "Attach to PID as $target, and end with it"),
    FLAG('l', "list", "List the matching probes instead of enabling them"),
    FLAG('e', "compile-only", "Exit after compiling"),
    FLAG('q', "quiet", "Print only what the script traces"),
    FLAG('F', "flowindent", "Indent the output by function entry and return"),
    FLAG('Z', "zdefs", "Allow descriptions that match no probes"),
    FLAG('w', "destructive", "Allow destructive actions"),
    VALUE('x', "option", "NAME[=VALUE]", "Set an option, as #pragma D option does"),
    VALUE('b', "bufsize", "SIZE", "Set the size of each buffer of records"),
    VALUE('o', "output", "FILE", "Append the output to FILE"),
    FLAG('C', "cpp", "Run scripts through the C preprocessor"),
    VALUE('D', "define", "NAME[=VALUE]", "Define a macro for the preprocessor"),
    VALUE('U', "undefine", "NAME", "Undefine a macro for the preprocessor"),
    VALUE('I', "include", "DIR", "Add DIR to the preprocessor's search path"),
    FLAG('V', "version", "Print the version"),
    {0},
};

extern const struct command command_dtrace;

struct invocation {
    GArray *sources; /* struct d_source */
    GPtrArray *arguments, *cpp_options;
    struct d_options options;
    struct d_session_request request;
    const char *output_path;
    bool preprocesses, compiles_only;
    bool is_answered; /* by the help or the version */
};

static bool fail(GError **error, int status, const char *format, ...) G_GNUC_PRINTF(3, 4);

static bool fail(GError **error, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(D_ERROR, status, format, arguments));
    va_end(arguments);
    return false;
}

static void add_text(struct invocation *invocation, const char *text, enum d_part last_part)
{
    struct d_source source = {
        .text = g_strdup(text), .length = strlen(text), .last_part = last_part};
    g_array_append_val(invocation->sources, source);
}

static bool set_target(struct d_session_request *request, int letter, const char *value,
                       GError **error)
{
    guint64 pid;
    if (request->command || request->pid)
        return fail(error, STATUS_USAGE, "only one of -c and -p may be given, once");
    if (letter == 'c')
        return g_shell_parse_argv(value, NULL, &request->command, NULL) ||
               fail(error, STATUS_ERROR, "failed to parse command '%s'", value);
    if (!g_ascii_string_to_unsigned(value, 10, 1, G_MAXINT32, &pid, NULL))
        return fail(error, STATUS_ERROR, "invalid pid: %s", value);
    request->pid = pid;
    return true;
}

static bool set_option(struct invocation *invocation, int letter, const char *value, GError **error)
{
    if (letter == 'b' ? d_options_set(&invocation->options, "bufsize", value, false, error)
                      : d_options_assign(&invocation->options, value, error))
        return true;
    g_prefix_error(error, "failed to set -%c %s: ", letter, value);
    return false;
}

static bool take_option(struct invocation *invocation, int letter, char *value, GError **error)
{
    static const char descriptions[] = "Pmfn"; /* in the order of enum d_part */
    switch (letter) {
    case 1:
        g_ptr_array_add(invocation->arguments, value);
        break;
    case 's':
        g_array_append_vals(invocation->sources,
                            &(struct d_source){.path = value, .last_part = PART_NAME}, 1);
        invocation->arguments->pdata[0] = value;
        break;
    case 'P':
    case 'm':
    case 'f':
    case 'n':
        add_text(invocation, value, strchr(descriptions, letter) - descriptions);
        break;
    case 'c':
    case 'p':
        return set_target(&invocation->request, letter, value, error);
    case 'x':
    case 'b':
        return set_option(invocation, letter, value, error);
    case 'D':
    case 'U':
    case 'I':
        g_ptr_array_add(invocation->cpp_options, g_strdup_printf("-%c", letter));
        g_ptr_array_add(invocation->cpp_options, g_strdup(value));
        break;
    case 'o':
        invocation->output_path = value;
        break;
    case 'h':
        help_print_command(&command_dtrace, stdout);
        invocation->is_answered = true;
        break;
    case 'V':
        puts("dtrace: calltime " CALLTIME_VERSION);
        invocation->is_answered = true;
        break;
    default:
        invocation->request.list_only |= letter == 'l';
        invocation->compiles_only |= letter == 'e';
        invocation->preprocesses |= letter == 'C';
        invocation->options.quiet |= letter == 'q';
        invocation->options.flowindent |= letter == 'F';
        invocation->options.zdefs |= letter == 'Z';
        invocation->options.destructive |= letter == 'w';
    }
    return true;
}

/* `argv` begins with the command's name, as getopt expects. Operands may stand among options. */
static bool parse(struct invocation *invocation, int argc, char **argv, GError **error)
{
    g_autoptr(GString) letters = g_string_new("-:h");
    struct option names[G_N_ELEMENTS(entries) + 1] = {{"help", no_argument, NULL, 'h'}};
    for (size_t i = 0; entries[i].long_name; i++) {
        bool takes_value = entries[i].arg != G_OPTION_ARG_NONE;
        g_string_append_printf(letters, "%c%s", entries[i].short_name, takes_value ? ":" : "");
        names[i + 1] =
            (struct option){entries[i].long_name, takes_value, NULL, entries[i].short_name};
    }
    for (int letter; (letter = getopt_long(argc, argv, letters->str, names, NULL)) != -1;) {
        if (letter == '?' && !optopt)
            return fail(error, STATUS_USAGE, "illegal option %s", argv[optind - 1]);
        if (letter == '?' || letter == ':')
            return fail(error, STATUS_USAGE, "%s -- %c",
                        letter == ':' ? "option requires an argument" : "illegal option", optopt);
        if (!take_option(invocation, letter, optarg, error))
            return false;
    }
    while (optind < argc)
        g_ptr_array_add(invocation->arguments, argv[optind++]);
    if (!invocation->sources->len && invocation->request.list_only)
        add_text(invocation, ":::", PART_NAME);
    g_ptr_array_add(invocation->arguments, NULL);
    g_ptr_array_add(invocation->cpp_options, NULL);
    return invocation->sources->len || invocation->is_answered ||
           fail(error, STATUS_USAGE, "no probes specified: give -s FILE or -n TEXT");
}

static struct d_program *compile(struct invocation *invocation, GError **error)
{
    struct d_source *sources = (struct d_source *)invocation->sources->data;
    char **cpp_options = invocation->preprocesses ? (char **)invocation->cpp_options->pdata : NULL;
    for (guint i = 0; i < invocation->sources->len; i++)
        if (sources[i].path && !d_source_load(&sources[i], cpp_options, error))
            return NULL;
    invocation->request.sources = sources;
    invocation->request.source_count = invocation->sources->len;
    g_autoptr(d_target_files_t) files =
        d_target_files_new(invocation->request.command, invocation->request.pid);
    return d_compile(
        &(struct d_request){.sources = sources,
                            .source_count = invocation->sources->len,
                            .arguments = (char **)invocation->arguments->pdata,
                            .has_target = invocation->request.command || invocation->request.pid,
                            .options = invocation->options,
                            .argument_type = d_argument_type,
                            .argument_type_self = files},
        error);
}

static int compile_and_run(struct invocation *invocation, GError **error)
{
    const char *path = invocation->output_path;
    g_autoptr(d_program_t) program = compile(invocation, error);
    if (!program || invocation->compiles_only)
        return 0;
    for (size_t i = 0; path && i < invocation->request.source_count; i++)
        if (!record_output_check_script(path, invocation->request.sources[i].path, error))
            return STATUS_ERROR;
    if (path && !record_output_check(path, NULL, NULL, error))
        return STATUS_ERROR;
    FILE *output = invocation->request.output = path ? output_file_append(path) : stdout;
    if (!output)
        return fail(error, STATUS_ERROR, "failed to open output file '%s': %s", path,
                    g_strerror(errno));
    int status = d_session_run(program, &invocation->request, error);
    if (path)
        fclose(output);
    return status;
}

static void clear_source(void *source)
{
    g_free((char *)((struct d_source *)source)->text);
}

static int run(int argc, char **argv, GError **unused G_GNUC_UNUSED)
{
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(struct d_source));
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    g_autoptr(GPtrArray) cpp_options = g_ptr_array_new_with_free_func(g_free);
    g_autofree char **words = g_new(char *, argc + 2);
    g_autoptr(GError) error = NULL;
    struct invocation invocation = {.sources = sources,
                                    .arguments = arguments,
                                    .cpp_options = cpp_options,
                                    .options = d_options_default()};
    int status = 0;

    g_array_set_clear_func(sources, clear_source);
    g_ptr_array_add(arguments, words[0] = "dtrace");
    memcpy(words + 1, argv, (argc + 1) * sizeof *argv);
    if (parse(&invocation, argc + 1, words, &error) && !invocation.is_answered)
        status = compile_and_run(&invocation, &error);
    g_strfreev(invocation.request.command);
    if (!error)
        return status;
    d_notice("%s", error->message);
    if (!g_error_matches(error, D_ERROR, STATUS_USAGE))
        return STATUS_ERROR;
    fputs("Usage: dtrace [-CeFlqwZ] [-c cmd | -p pid] [-o output] [-x opt[=val]] [-D name[=def]]\n"
          "\t[-I path] [-s script] [-n probe [[ predicate ] action ]] [ args ... ]\n",
          stderr);
    return STATUS_USAGE;
}

const struct command command_dtrace = {
    .name = "dtrace",
    .rank = 48,
    .summary = "Run a DTrace script on a program",
    .usage = "[OPTIONS] -s FILE [-c COMMAND | -p PID] [ARG...]\n"
             "[OPTIONS] -n TEXT [-c COMMAND | -p PID] [ARG...]",
    .description =
        "Runs D scripts as dtrace(1) does, with its flags, output and exit statuses, but "
        "in user space and without root. The providers are dtrace, pid, profile, syscall, "
        "proc, sched, sysinfo, plockstat, ruby, python, hotspot and a program's USDT "
        "notes. The ARGs are the script's $1, $2 and so on. "
        "Called through a link named dtrace, calltime acts as this command.",
    .examples =
        (const char *const[]){
            "calltime dtrace -n 'pid$target:a.out::entry { @[probefunc] = count(); }' -c ./program",
            "calltime dtrace -s script.d -c 'ruby app.rb'",
            "calltime dtrace -l -n 'pid$target:libc:mall*:' -c ./program",
            NULL,
        },
    .options = (const GOptionEntry *const[]){entries, NULL},
    .parses_itself = TRUE,
    .run = run,
};
