/*
 * The lister holds what would be slow to work out again for each listing: every function's totals,
 * indexes that resolve a call's target, and source files split into lines that are safe to show.
 */
#pragma once

#include "profile/listings.h"
#include "profile/profile.h"

/* What is known of one function, by one pass over the profile. */
struct lister_function {
    int64_t calls, cpu_ns, sys_ns, samples;
    int64_t lines_cpu_ns; /* managed: the part of cpu_ns that samples have put on lines */
    uint32_t first_instruction, instruction_count;
};

typedef struct lister {
    const struct profile *profile;
    const struct listings *listings;
    struct listings *no_listings; /* stands in for those of a profile that has none */
    struct lister_function *functions;
    GArray *entries;      /* native functions, by module, then address */
    GHashTable *by_name;  /* native functions, PROFILE_NONE where two have one name */
    GHashTable **imports; /* for each module, by name, what it called in other modules; or NULL */
    GPtrArray **lines;    /* of each file, once they are asked for */
    GArray **definitions; /* for each file, the managed functions in it, or NULL */
    GHashTable *timed_lines; /* by a managed function's source: its struct profile_line pointers */
    GHashTable *short_names; /* by the whole name */
    GStringChunk *strings;
} lister_t;

struct lister *lister_new(const struct profile *profile);
void lister_free(struct lister *lister);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(lister_t, lister_free)

/* A function's exclusive CPU time. It needs no listing, so it serves to choose what to list. */
int64_t lister_cpu_ns(const struct lister *lister, uint32_t function);

/* A file is an index into profile->listings->files. */
const char *lister_path(struct lister *lister, uint32_t file);
/* 0 if its text is missing. */
uint32_t lister_line_count(struct lister *lister, uint32_t file);
/* The first line is 1. NULL if there is no such file or line, or the profile lacks it. */
const char *lister_line(struct lister *lister, uint32_t file, uint32_t line);

/* A copy that is safe to show, and lasts as long as the lister. NULL stays NULL. */
const char *lister_text(struct lister *lister, const char *text);
const char *lister_printf(struct lister *lister, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same for a function's name, shortened by its structure to suit a listing. */
const char *lister_short_name(struct lister *lister, const char *name);

/* The native function whose entry part holds an address, or PROFILE_NONE. */
uint32_t lister_function_at(const struct lister *lister, uint32_t module, uint64_t address);
/* The function that a module reaches by importing a name, or PROFILE_NONE. */
uint32_t lister_import(const struct lister *lister, uint32_t module, const char *name);
