/* Runs the compiler's passes over each source, and words its errors. */
#include <string.h>
#include <sys/mman.h>

#include "d/compiler/compiler.h"

extern const char d_prelude[], d_prelude_end[], d_registers[], d_registers_end[];

enum {
    QUOTED_TEXT_LIMIT = 200
};

/* An error is one line, so a text from the command line is squeezed and cut. */
static char *one_line(const char *text)
{
    GString *line = g_string_new(NULL);
    for (; *text && line->len < QUOTED_TEXT_LIMIT; text++)
        if (!g_ascii_isspace(*text) || (line->len && !g_ascii_isspace(text[-1])))
            g_string_append_c(line, g_ascii_iscntrl(*text) ? ' ' : *text);
    g_string_append(line, *text ? "..." : "");
    return g_string_free(line, false);
}

void d_program_error(const struct d_program *program, const struct d_source *source,
                     struct d_location location, const char *tag, const char *cause, GError **error)
{
    g_autoptr(GString) message = g_string_new(NULL);
    if (source && source->path) {
        g_string_printf(message, "failed to compile script %s: ", source->path);
    } else if (source) {
        g_autofree char *text = one_line(source->text);
        g_string_printf(message, "invalid probe specifier %s: ", text);
    }
    if (program->options.errtags)
        g_string_append_printf(message, "[%s] ", tag);
    if (location.file)
        g_string_append_printf(message, "\"%s\", ", location.file);
    if (location.line)
        g_string_append_printf(message, "line %d: ", location.line);
    g_set_error(error, D_ERROR, 0, "%s%s", message->str, cause);
}

void *d_fail(struct d_compiler *compiler, struct d_location location, const char *tag,
             const char *format, ...)
{
    if (compiler->error)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    d_program_error(compiler->program, compiler->source, location, tag, cause, &compiler->error);
    return NULL;
}

static bool compile_source(struct d_compiler *compiler, const struct d_source *source)
{
    guint first = compiler->clauses->len;
    struct d_location location = {NULL, 1};
    compiler->source = source;
    if (source->length > D_SOURCE_LIMIT)
        return d_fail(compiler, (struct d_location){0}, "D_PROG_SIZE",
                      "script is larger than %d MiB", D_SOURCE_LIMIT >> 20);
    if (memchr(source->text, '\0', source->length)) {
        for (const char *at = source->text; *at; at++)
            location.line += *at == '\n';
        return d_fail(compiler, location, "D_SYNTAX", "script contains a NUL byte: it is not text");
    }
    if (!d_parse(compiler, source->text, source->length) || !d_check_providers(compiler))
        return false;
    for (guint i = first; i < compiler->clauses->len; i++) {
        compiler->clause = compiler->clauses->pdata[i];
        if (!d_check_clause(compiler, compiler->clause))
            return false;
    }
    compiler->clause = NULL;
    return d_check_pragma_names(compiler);
}

static bool check_whole(struct d_compiler *compiler)
{
    const struct d_options *options = &compiler->program->options;
    char **arguments = compiler->request->arguments;
    if (!compiler->clauses->len && !options->empty)
        return d_fail(compiler, (struct d_location){0}, "D_EMPTY",
                      "empty D program translation unit");
    for (size_t i = 1; arguments[i] && !options->argref; i++)
        if (!compiler->arguments_used[i])
            return d_fail(compiler, (struct d_location){0}, "D_MACRO_UNUSED",
                          "extraneous argument '%s' ($%zu is not referenced)", arguments[i], i);
    return true;
}

static bool run_passes(struct d_compiler *compiler)
{
    g_hash_table_insert(compiler->typedefs, "string", &compiler->string);
    if (!d_parse(compiler, d_prelude, d_prelude_end - d_prelude) ||
        !d_parse(compiler, d_registers, d_registers_end - d_registers))
        return false;
    for (size_t i = 0; i < compiler->request->source_count; i++)
        if (!compile_source(compiler, &compiler->request->sources[i]))
            return false;
    return check_whole(compiler) && d_generate(compiler);
}

struct d_program *d_compile(const struct d_request *request, GError **error)
{
    struct d_program *program = g_new(struct d_program, 1);
    *program = (struct d_program){.arena = d_arena_new(),
                                  .options = request->options,
                                  .descriptions = g_ptr_array_new(),
                                  .aggregations = g_ptr_array_new(),
                                  .actions = g_ptr_array_new(),
                                  .control_texts = g_ptr_array_new(),
                                  .bytecode = g_byte_array_new()};
    /* In the arena, because the program's types point at its `string`. */
    struct d_compiler *compiler = d_new(program->arena, struct d_compiler);
    *compiler = (struct d_compiler){
        .program = program,
        .arena = program->arena,
        .request = request,
        .string = {.kind = TYPE_STRING,
                   .name = "string",
                   .size = request->options.strsize,
                   .alignment = 1},
        .clauses = g_ptr_array_new(),
        .arguments_used = d_new_array(program->arena, bool, g_strv_length(request->arguments)),
    };
    GHashTable **tables[] = {&compiler->typedefs,
                             &compiler->tags,
                             &compiler->aggregations,
                             &compiler->predefined_types,
                             &compiler->skipped_names,
                             &compiler->variables[SPACE_GLOBAL],
                             &compiler->variables[SPACE_THREAD],
                             &compiler->variables[SPACE_CLAUSE]};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        *tables[i] = g_hash_table_new(g_str_hash, g_str_equal);

    bool compiled = run_passes(compiler);

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(*tables[i]);
    g_ptr_array_unref(compiler->clauses);
    if (compiled)
        return program;
    g_propagate_error(error, compiler->error);
    d_program_free(program);
    return NULL;
}

void d_program_free(struct d_program *program)
{
    g_ptr_array_unref(program->descriptions);
    g_ptr_array_unref(program->aggregations);
    g_ptr_array_unref(program->actions);
    g_ptr_array_unref(program->control_texts);
    if (program->native)
        munmap(program->native, d_program_head(program)->native_size);
    g_byte_array_unref(program->bytecode);
    g_ptr_array_unref(program->arena);
    g_free(program);
}
