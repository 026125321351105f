/* The table of subroutines and actions, and the checks that follow from it. */
#include <string.h>

#include "d/compiler/compiler.h"

enum routine_flag {
    DESTRUCTIVE = 1
};

/*
 * A prototype has one letter for each argument: i is an integer, c a constant, s a string, n a
 * string or NULL, p a pointer or an integer, and v any value. Those after | are optional, and .
 * stands for any number of values.
 *
 * A subroutine has only a call, which gives its result. An action has a kind; if it has a call too,
 * that happens in the probe.
 */
struct routine {
    const char *name, *prototype;
    const struct d_type *result; /* NULL for a string */
    int call;                    /* an enum script_subroutine, or NONE */
    int action;                  /* an enum d_action_kind, or NONE */
    unsigned flags;
};

enum {
    NONE = -1
};

static const struct routine routines[] = {
    {"alloca", "i", &d_void_pointer, CALL_ALLOCA, NONE, 0},
    {"basename", "s", NULL, CALL_BASENAME, NONE, 0},
    {"bcopy", "ppi", &d_void, CALL_BCOPY, NONE, 0},
    {"cleanpath", "s", NULL, CALL_CLEANPATH, NONE, 0},
    {"copyin", "pi", &d_void_pointer, CALL_COPYIN, NONE, 0},
    {"copyinstr", "p|i", NULL, CALL_COPYINSTR, NONE, 0},
    {"copyinto", "pip", &d_void, CALL_COPYINTO, NONE, 0},
    {"copyout", "ppi", &d_void, CALL_COPYOUT, NONE, DESTRUCTIVE},
    {"copyoutstr", "spi", &d_void, CALL_COPYOUTSTR, NONE, DESTRUCTIVE},
    {"dirname", "s", NULL, CALL_DIRNAME, NONE, 0},
    {"htonl", "i", &d_unsigned, CALL_SWAP32, NONE, 0},
    {"htonll", "i", &d_uint64, CALL_SWAP64, NONE, 0},
    {"htons", "i", &d_unsigned_short, CALL_SWAP16, NONE, 0},
    {"index", "ss|i", &d_int, CALL_INDEX, NONE, 0},
    {"inet_ntoa", "p", NULL, CALL_INET_NTOA, NONE, 0},
    {"inet_ntoa6", "p", NULL, CALL_INET_NTOA6, NONE, 0},
    {"inet_ntop", "ip", NULL, CALL_INET_NTOP, NONE, 0},
    {"json", "ss", NULL, CALL_JSON, NONE, 0},
    {"lltostr", "i|i", NULL, CALL_LLTOSTR, NONE, 0},
    {"ntohl", "i", &d_unsigned, CALL_SWAP32, NONE, 0},
    {"ntohll", "i", &d_uint64, CALL_SWAP64, NONE, 0},
    {"ntohs", "i", &d_unsigned_short, CALL_SWAP16, NONE, 0},
    {"progenyof", "i", &d_int, CALL_PROGENYOF, NONE, 0},
    {"rand", "", &d_int, CALL_RAND, NONE, 0},
    {"rindex", "ss|i", &d_int, CALL_RINDEX, NONE, 0},
    {"speculation", "", &d_int, CALL_SPECULATION, NONE, 0},
    {"strchr", "si", NULL, CALL_STRCHR, NONE, 0},
    {"strjoin", "ss", NULL, CALL_STRJOIN, NONE, 0},
    {"strlen", "s", &d_unsigned_long, CALL_STRLEN, NONE, 0},
    {"strrchr", "si", NULL, CALL_STRRCHR, NONE, 0},
    {"strstr", "ss", NULL, CALL_STRSTR, NONE, 0},
    {"strtok", "ns", NULL, CALL_STRTOK, NONE, 0},
    {"strtoll", "s|i", &d_int64, CALL_STRTOLL, NONE, 0},
    {"substr", "si|i", NULL, CALL_SUBSTR, NONE, 0},
    {"tolower", "s", NULL, CALL_TOLOWER, NONE, 0},
    {"toupper", "s", NULL, CALL_TOUPPER, NONE, 0},

    /* For the prelude. */
    {"__file_flags", "i", &d_int, CALL_FILE_FLAGS, NONE, 0},
    {"__file_mount", "i", NULL, CALL_FILE_MOUNT, NONE, 0},
    {"__file_offset", "i", &d_int64, CALL_FILE_OFFSET, NONE, 0},
    {"__file_path", "i", NULL, CALL_FILE_PATH, NONE, 0},
    {"__file_system", "i", NULL, CALL_FILE_SYSTEM, NONE, 0},
    {"__process_number", "isi", &d_int, CALL_PROCESS_NUMBER, NONE, 0},
    {"__process_words", "ii", NULL, CALL_PROCESS_WORDS, NONE, 0},

    /* As a statement, each of these traces its result. */
    {"jstack", "|cc", &d_stack, CALL_STACK, NONE, 0},
    {"ustack", "|cc", &d_stack, CALL_STACK, NONE, 0},
    {"uaddr", "p", &d_address, CALL_SYMBOL, NONE, 0},
    {"ufunc", "p", &d_symbol, CALL_SYMBOL, NONE, 0},
    {"umod", "p", &d_module, CALL_SYMBOL, NONE, 0},
    {"usym", "p", &d_symbol, CALL_SYMBOL, NONE, 0},

    {"chill", "i", &d_void, CALL_CHILL, ACTION_NOTHING, DESTRUCTIVE},
    {"commit", "i", &d_int, CALL_END_SPECULATION, ACTION_COMMIT, 0},
    {"discard", "i", &d_int, CALL_END_SPECULATION, ACTION_DISCARD, 0},
    {"exit", "i", &d_void, CALL_EXIT, ACTION_NOTHING, 0},
    {"raise", "i", &d_void, CALL_RAISE, ACTION_NOTHING, DESTRUCTIVE},
    {"speculate", "i", &d_void, CALL_SPECULATE, ACTION_NOTHING, 0},
    {"stop", "", &d_void, CALL_STOP, ACTION_NOTHING, DESTRUCTIVE},

    {"freopen", "s.", &d_void, NONE, ACTION_FREOPEN, DESTRUCTIVE},
    {"ftruncate", "", &d_void, NONE, ACTION_FTRUNCATE, 0},
    {"print", "v", &d_void, NONE, ACTION_PRINT, 0},
    {"printf", "s.", &d_void, NONE, ACTION_PRINTF, 0},
    {"setopt", "s|s", &d_void, NONE, ACTION_SETOPT, 0},
    {"system", "s.", &d_void, NONE, ACTION_SYSTEM, DESTRUCTIVE},
    {"trace", "v", &d_void, NONE, ACTION_TRACE, 0},
    {"tracemem", "pc|i", &d_void, NONE, ACTION_TRACEMEM, 0},

    /* These take aggregations, and the prototype is of what follows them. */
    {"clear", "", &d_void, NONE, ACTION_CLEAR, 0},
    {"denormalize", "", &d_void, NONE, ACTION_DENORMALIZE, 0},
    {"normalize", "i", &d_void, NONE, ACTION_NORMALIZE, 0},
    {"printa", "", &d_void, NONE, ACTION_PRINTA, 0},
    {"trunc", "|i", &d_void, NONE, ACTION_TRUNC, 0},
};

static const char *const kernel_routines[] = {"breakpoint",
                                              "ddi_pathname",
                                              "func",
                                              "getmajor",
                                              "getminor",
                                              "mod",
                                              "msgdsize",
                                              "msgsize",
                                              "mutex_owned",
                                              "mutex_owner",
                                              "panic",
                                              "rw_iswriter",
                                              "rw_read_held",
                                              "rw_write_held",
                                              "stack",
                                              "sym",
                                              "mutex_type_adaptive",
                                              "mutex_type_spin",
                                              NULL};

/* NULL if the argument fits. */
static const char *wanted_instead(char letter, const struct d_node *argument)
{
    const struct d_type *type = argument->type;
    switch (letter) {
    case 'i':
        return d_is_integer(type) ? NULL : "an integer";
    case 'c':
        return argument->kind == NODE_INTEGER ? NULL : "an integer constant";
    case 'n':
    case 's':
        return d_is_text(type) || d_type_equal(type, &d_void_pointer) ||
                       (letter == 'n' && d_is_null(argument))
                   ? NULL
                   : "a string";
    case 'p':
        return d_is_scalar(type) || d_is_pointer(type) || type->kind == TYPE_STRING
                   ? NULL
                   : "a pointer or an integer";
    default:
        return NULL;
    }
}

bool d_check_arguments(struct d_compiler *compiler, struct d_node *call, const char *prototype)
{
    unsigned given = d_list_length(call->list), min = strcspn(prototype, "|.");
    unsigned max = strchr(prototype, '.') ? UINT32_MAX : strlen(prototype) - !!prototype[min];
    if (given < min || given > max)
        return d_fail(compiler, call->location, "D_PROTO_LEN",
                      "%s( ) prototype mismatch: %u arg%s passed, %s%u expected", call->text, given,
                      given == 1 ? "" : "s",
                      min == max    ? ""
                      : given < min ? "at least "
                                    : "at most ",
                      given < min ? min : max);
    if (!d_check_list(compiler, &call->list))
        return false;

    unsigned number = 1;
    for (const struct d_node *argument = call->list; argument;
         argument = argument->next, number++) {
        prototype += *prototype == '|';
        const char *wanted = wanted_instead(*prototype, argument);
        if (wanted)
            return d_fail(compiler, argument->location, "D_PROTO_ARG",
                          "%s( ) argument #%u is incompatible with prototype: \"%s\" given, %s "
                          "expected",
                          call->text, number, d_name_of(compiler, argument->type), wanted);
        prototype += *prototype != '.';
    }
    return true;
}

static bool is_for_profile_probes(const struct d_compiler *compiler)
{
    const struct d_clause *clause = compiler->clause;
    struct d_description **descriptions = (void *)compiler->program->descriptions->pdata;
    for (guint i = 0; clause && i < clause->description_count; i++)
        if (!g_str_has_prefix(descriptions[clause->first_description + i]->parts[PART_NAME],
                              "profile-"))
            return false;
    return clause;
}

/* Leaves one argument, the number of frames. */
static bool check_stack(struct d_compiler *compiler, struct d_node *call)
{
    const struct d_options *options = &compiler->program->options;
    int64_t frames = call->list           ? (int64_t)call->list->value
                     : *call->text == 'j' ? options->jstackframes
                                          : options->ustackframes;
    if (frames <= 0)
        return d_fail(compiler, call->location, "D_USTACK_FRAMES",
                      "%s( ) argument #1 must be a non-zero positive integer constant", call->text);
    compiler->wants_stacks = true;
    compiler->program->needs_open_calls |= !is_for_profile_probes(compiler);
    call->list = d_node_integer(compiler, call->location, &d_int, MIN(frames, SCRIPT_FRAME_LIMIT));
    return true;
}

/* Moves the aggregations that lead the arguments, with a format before them, to call->right. */
static void set_aggregations_aside(struct d_node *call, bool is_printa)
{
    struct d_node **rest = &call->list;
    while (*rest && (is_printa || rest == &call->list))
        rest = &(*rest)->next;
    struct d_node *others = *rest;
    *rest = NULL;
    call->right = call->list;
    call->list = others;
}

static const struct routine *find_routine(struct d_compiler *compiler, const struct d_node *call)
{
    for (size_t i = 0; i < G_N_ELEMENTS(routines); i++)
        if (g_str_equal(routines[i].name, call->text))
            return &routines[i];
    if (d_is_aggregating_function(call->text))
        return d_fail(compiler, call->location, "D_AGG_FUNC",
                      "%s( ) must be assigned to an aggregation", call->text);
    if (g_strv_contains(kernel_routines, call->text))
        return d_fail(compiler, call->location, "D_FUNC_UNDEF", "%s( ) needs a kernel", call->text);
    return d_fail(compiler, call->location, "D_FUNC_UNDEF", "undefined function name: %s",
                  call->text);
}

struct d_node *d_check_call(struct d_compiler *compiler, struct d_node *node, bool is_statement)
{
    const struct routine *routine = find_routine(compiler, node);
    if (!routine)
        return NULL;
    if (routine->action != NONE && !is_statement)
        return d_fail(compiler, node->location, "D_OP_ACT",
                      "%s( ) is an action and may not be used as an operand", node->text);
    if (routine->action >= ACTION_PRINTA)
        set_aggregations_aside(node, routine->action == ACTION_PRINTA);
    if (!d_check_arguments(compiler, node, routine->prototype) ||
        (routine->call == CALL_STACK && !check_stack(compiler, node)))
        return NULL;
    compiler->program->is_destructive |= routine->flags & DESTRUCTIVE;
    if (routine->call == NONE)
        return d_check_action(compiler, node, routine->action);

    struct d_node *result =
        d_subroutine(compiler, node->location, routine->call,
                     routine->result ? routine->result : &compiler->string, node->list);
    if (!result || (routine->action == NONE && !(is_statement && d_is_symbolic(result->type))))
        return result;
    node->left = result->type == &d_void ? result : NULL;
    node->list = result->type == &d_void ? NULL : result;
    return d_check_action(compiler, node, routine->action == NONE ? ACTION_TRACE : routine->action);
}
