/*
 * What a profile keeps so that its listings can be drawn on any machine: machine code, line tables,
 * source text and the compiler's remarks. Whatever is missing has its reason in its place.
 *
 * Items refer to each other by index, PROFILE_NONE for none. Strings belong to the listings
 * (listings_intern). Addresses are those in the module's file.
 */
#pragma once

#include <sqlite3.h>

#include "profile/constants.h"

struct profile;
struct sqlite_writer;

/* Lines of a source file, which are numbered from 1. */
struct listings_range {
    uint32_t first, last;
};

struct listings_file {
    const char *path;   /* as the compiler or the runtime knew it */
    GBytes *text;       /* the bytes of the file or of an excerpt (listings/text.h), or NULL */
    GArray *excerpt;    /* the struct listings_range that `text` holds, or NULL if it holds all */
    const char *sha256; /* in hexadecimal, of the whole file that `text` is from, or NULL */
    /* Without text, why. With text, why it may not be what was compiled, or NULL. */
    const char *problem;
    const char *md5;       /* in hexadecimal, of what was compiled, or NULL */
    int64_t built_unix_ns; /* when the program was linked or started */
};

/* One run of the compiler. */
struct listings_unit {
    uint32_t module;
    const char *name;         /* of its main source file, as it was given to the compiler */
    const char *directory;    /* where the compiler ran */
    const char *producer;     /* the compiler, with its flags if it recorded them */
    const char *remarks_from; /* the optimization record that was read, or NULL */
    const char *problem;      /* why a record that was found was not read, or NULL */
    int64_t built_unix_ns;
    GArray *remarks; /* struct listings_remark, by file, then line */
};

enum listings_remark_kind {
    LISTINGS_PASSED,
    LISTINGS_MISSED,
    LISTINGS_ANALYSIS,
};

extern const char *const listings_remark_kinds[]; /* "passed", "missed" and "analysis" */

struct listings_remark {
    uint32_t file, line;
    enum listings_remark_kind kind;
    const char *pass;
    const char *symbol; /* of the function that was being compiled, or NULL */
    const char *text;
};

/* A copy of a function's body that the compiler put in place of a call. */
struct listings_inlining {
    uint32_t parent; /* the inlining that holds the call, which precedes this one, or none */
    uint32_t name;   /* in listings->names */
    uint32_t call_file, call_line;
};

/* Where the code from an offset up to the next row's came from. Line 0 is no line. */
struct listings_row {
    uint32_t offset; /* in the part */
    uint32_t file, line;
    uint32_t inlining; /* the innermost, among the function's own */
};

/* An unbroken range of a function's code. */
struct listings_part {
    uint64_t address;
    GBytes *bytes;
    GArray *rows; /* struct listings_row, ascending */
};

struct listings_function {
    uint32_t function;
    uint32_t unit;
    uint32_t file, line; /* of its definition */
    const char *symbol;  /* as remarks name it, or NULL */
    const char *problem; /* why it has no code or no lines, or NULL */
    GArray *parts;       /* struct listings_part: the entry, then cold parts. None if managed */
    GArray *inlinings;   /* struct listings_inlining */
    /* For each inlining a uint64_t: the address at which it begins, or 0 if it stands for no call.
     * An older profile has none. */
    GArray *entries;
};

/* The name of an address that kept code refers to: a function, a PLT entry, a GOT slot or data. */
struct listings_target {
    uint32_t module;
    uint64_t address;
    const char *name;
};

typedef struct listings {
    GArray *files, *units, *functions;
    GArray *targets;  /* by module, then address, once listings_sort_targets has run */
    GPtrArray *names; /* of inlined functions */
    GStringChunk *strings;
    const char *last_string; /* to be interned */
    GHashTable *function_index, *name_index;
} listings_t;

#define listings_file_at(l, i)     (&g_array_index((l)->files, struct listings_file, i))
#define listings_unit_at(l, i)     (&g_array_index((l)->units, struct listings_unit, i))
#define listings_function_at(l, i) (&g_array_index((l)->functions, struct listings_function, i))
#define listings_part_at(f, i)     (&g_array_index((f)->parts, struct listings_part, i))
#define listings_inlining_at(f, i) (&g_array_index((f)->inlinings, struct listings_inlining, i))
#define listings_row_at(p, i)      (&g_array_index((p)->rows, struct listings_row, i))
#define listings_remark_at(u, i)   (&g_array_index((u)->remarks, struct listings_remark, i))

struct listings *listings_new(void);
/* Takes NULL too. */
void listings_free(struct listings *listings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(listings_t, listings_free)

/* A copy that lasts as long as the listings. NULL stays NULL. */
const char *listings_intern(struct listings *listings, const char *text);

/* These copy the strings that they are given, and take over `text`, `excerpt` and `bytes`. */
uint32_t listings_add_file(struct listings *listings, struct listings_file file);
uint32_t listings_add_unit(struct listings *listings, struct listings_unit unit);
void listings_add_remark(struct listings *listings, uint32_t unit, struct listings_remark remark);
void listings_add_target(struct listings *listings, struct listings_target target);
/* The index of a name, which is added if it is new. */
uint32_t listings_add_name(struct listings *listings, const char *name);
/* These results last until the next of their kind is added. */
struct listings_function *listings_add_function(struct listings *listings, uint32_t function);
struct listings_part *listings_add_part(struct listings_function *function, uint64_t address,
                                        GBytes *bytes);

/* Replaces a file's text or excerpt with a whole text, which it takes over, or with none. */
void listings_set_text(struct listings_file *file, GBytes *text);

/* Orders the targets for listings_target_name, and drops repeats. */
void listings_sort_targets(struct listings *listings);
/* Orders a unit's remarks by file and line. Those of one line stay in the compiler's order. */
void listings_sort_remarks(struct listings *listings, uint32_t unit);

/* What is kept of one of the profile's functions, or NULL. `listings` may be NULL. */
struct listings_function *listings_find_function(const struct listings *listings,
                                                 uint32_t function);
const char *listings_target_name(const struct listings *listings, uint32_t module,
                                 uint64_t address);

/*
 * Adds to `*into`, which is made if it is NULL, the functions of `from` that it lacks or has less
 * of. The maps give the index in the merged profile of each module and function of `from`'s
 * profile; a function that maps to PROFILE_NONE is left out. `from` may be NULL.
 */
void listings_merge(struct listings **into, const struct listings *from, const uint32_t *module_map,
                    const uint32_t *function_map);

/* Adds the listing_* tables. Takes NULL too. */
void listings_save(const struct listings *listings, struct sqlite_writer *writer);
/* Checks every index, against the modules and functions of `profile` too. */
struct listings *listings_load(sqlite3 *db, const struct profile *profile, GError **error);
