/* A compiled D program: the code that the VM runs, and what reading its output needs.
 */
#pragma once

#include "d/compiler/format.h"
#include "d/compiler/options.h"
#include "d/vm/layout.h"

enum {
    D_SOURCE_LIMIT = 4 << 20
};

/* The parts of a probe's name. */
enum d_part {
    PART_PROVIDER,
    PART_MODULE,
    PART_FUNCTION,
    PART_NAME,
    PART_COUNT
};

/* One script file, or one text from the command line. */
struct d_source {
    const char *path; /* NULL for a text */
    const char *text;
    size_t length;
    enum d_part last_part; /* what a description with no colon names */
};

struct d_location {
    const char *file; /* NULL unless it is an included one */
    int line;
};

struct d_description {
    const char *parts[PART_COUNT]; /* globs; they may still hold $target */
    const struct d_source *source;
    struct d_location location;
    uint32_t code, native;    /* of its clause: see struct script_enabling */
    const char *needs_kernel; /* why calltime cannot give its probes, or NULL */
};

struct d_aggregation {
    const char *name;
    struct script_schema schema;
    const struct d_type *keys[SCRIPT_KEY_LIMIT];
    uint32_t schema_offset; /* in the bytecode */
};

enum d_action_kind {
    ACTION_NOTHING, /* it only makes the clause a record */
    ACTION_TRACE,
    ACTION_TRACEMEM,
    ACTION_PRINT,
    ACTION_PRINTF,
    ACTION_SYSTEM,
    ACTION_FREOPEN,
    ACTION_FTRUNCATE,
    ACTION_SETOPT,
    ACTION_COMMIT,
    ACTION_DISCARD,
    /* The first value of these is the epoch. */
    ACTION_PRINTA,
    ACTION_CLEAR,
    ACTION_TRUNC,
    ACTION_NORMALIZE,
    ACTION_DENORMALIZE,
};

struct d_action {
    enum d_action_kind kind;
    const struct d_conversion *format; /* or NULL */
    const struct d_type **values;
    unsigned value_count;
    const struct d_aggregation **aggregations;
    unsigned aggregation_count;
};

typedef struct d_program {
    d_arena *arena;
    struct d_options options;
    GPtrArray *descriptions;  /* in program order */
    GPtrArray *aggregations;  /* by number */
    GPtrArray *actions;       /* by number */
    GPtrArray *control_texts; /* the string constants that hold a control character */
    GByteArray *bytecode;     /* it begins with a struct script_program */
    void *native;             /* the machine code, where the command can run it; or NULL */
    bool is_destructive, reads_cpu_time, reads_errno, has_typed_arguments;
    bool reads_registers;  /* for arguments or addresses. If not, lighter hooks will do */
    bool needs_open_calls; /* it uses a stack where none can be unwound: see providers/profile.c */
} d_program_t;

/* What args[N] is. One of the members is set. */
struct d_argument {
    const struct d_type *type; /* that the program's source declares */
    const char *definition;    /* the name of an inline of the prelude's */
    const char *obstacle;      /* why it is a plain integer */
};

/* What args[index] is in all the probes that a clause's descriptions match. */
typedef struct d_argument d_argument_typer(void *self, d_arena *arena,
                                           struct d_description *const *descriptions, size_t count,
                                           unsigned index);

struct d_request {
    const struct d_source *sources; /* they must outlive the program */
    size_t source_count;
    char **arguments; /* $0, $1 and so on; it ends with NULL */
    bool has_target;
    struct d_options options;
    d_argument_typer *argument_type; /* or NULL */
    void *argument_type_self;
};

struct d_program *d_compile(const struct d_request *request, GError **error);
void d_program_free(struct d_program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(d_program_t, d_program_free)

static inline struct script_program *d_program_head(const struct d_program *program)
{
    return (struct script_program *)program->bytecode->data;
}

/* Sets an error as dtrace words it: the script, the tag under errtags, the line, then the cause. */
void d_program_error(const struct d_program *program, const struct d_source *source,
                     struct d_location location, const char *tag, const char *cause,
                     GError **error);
