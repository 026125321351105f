/*
 * The file of a native module, as listings read it. It remembers what it has worked out, so a
 * question that was asked while the program ran (see read_ahead.h) costs little afterwards. One
 * thread at a time may use it.
 */
#pragma once

#include <sys/stat.h>

#include "listings/targets.h"

/* Code with no source lines and no samples is *bare*: it is listed with no figures, as any
 * disassembler lists it. A compiler runs megabytes of that, so a profile keeps only this much of
 * each module's, the costliest first. */
#define MODULE_FILE_MAX_BARE_BYTES (512 << 10)

/* An address that some code refers to. It belongs to the file. */
struct module_target {
    uint64_t address;
    char *name;              /* see targets_name */
    struct lines_range cold; /* the cold part that a jump to it leads into, or else empty */
    bool is_jumped_to;       /* until then, `cold` has not been looked for */
    unsigned listed_in;      /* the last of the file's `readings` to have listed it */
};

struct module_reference {
    struct module_target *target;
    bool is_jump;
};

struct module_file {
    char *path;
    struct binary *binary; /* or NULL, and then so are `lines` and `targets` */
    bool packaged;         /* its debug information is the distribution's */
    struct lines *lines;   /* opened when they are first needed, which sets `problem` */
    struct targets *targets;
    char *problem; /* why a function has no code or no lines, if it has none */
    struct stat status;
    GHashTable *references;    /* the start of some code -> struct known_references */
    GHashTable *known_targets; /* an address -> struct module_target */
    unsigned readings;
    uint64_t bare_bytes_ahead; /* that read_ahead.c has decoded */
};

struct module_file *module_file_open(const char *path, const char *build_id);
void module_file_close(struct module_file *file);
/* Whether the path still leads to the file as it was when it was opened. */
bool module_file_is_current(const struct module_file *file);

/* The rest need a binary. */

/* What the debug information says of the function at an address, or NULL. The caller frees it. */
struct lines_function *module_file_describe(struct module_file *file, uint64_t address);
/* Appends a struct module_reference for each address outside some code that the code refers to. */
void module_file_references(struct module_file *file, struct lines_range code, GArray *references);
