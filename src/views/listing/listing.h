/*
 * Annotated listings of one function, for the terminal and the HTML report to draw.
 *
 * A function's exclusive CPU time is shared out among its instructions by their samples, and a line
 * has the time of its instructions. Counts and times may be PROFILE_UNKNOWN. Every string is valid
 * UTF-8 with no control characters, tabs expanded, and lasts as long as the lister.
 */
#pragma once

#include "views/listing/lister.h"

struct listing_instruction {
    uint64_t address;
    uint32_t size;
    const uint8_t *bytes;
    const char *text;         /* "jne 0x1180" */
    const char *kind;         /* its class in the instruction mix */
    unsigned traits;          /* enum disassembly_traits */
    uint32_t jumps_to;        /* the index of the instruction that it jumps to, or PROFILE_NONE */
    uint64_t target;          /* of a branch, a call or an operand relative to the code, or 0 */
    const char *target_name;  /* "main+0x20", "puts@plt", or NULL */
    const char *target_brief; /* the same, with the name shortened */
    uint32_t target_function; /* the profile's function that it leads to, this one included */
    uint32_t file, line;      /* innermost; PROFILE_NONE and 0 if it has none */
    const char *inlined;      /* "dot < norm": what it was inlined from, innermost first, or NULL */
    const char *inlined_brief;     /* the same, with the names shortened */
    uint32_t call_file, call_line; /* the function's own line that it was inlined at, likewise */
    int64_t samples, cpu_ns;
    int64_t executed, taken, not_taken;
    bool starts_part; /* the first of a cold part */
    bool starts_line; /* its line is not that of the instruction before */
    bool hot;
    bool trimmed; /* only the full listing shows it */
};

struct listing_remark {
    const char *kind; /* "passed", "missed" or "analysis" */
    const char *pass; /* the compiler's name for the pass; inlining found in DWARF is "inline" */
    const char *text;
    const char *brief; /* the same, without the template arguments in it */
    bool inlined;      /* it says no more than that a call was inlined */
};

struct listing_line {
    uint32_t number;     /* ascending in a section, with gaps where code is far apart */
    const char *text;    /* NULL if the source is missing */
    uint64_t address;    /* of its hottest instruction, or 0 if it has no code */
    int64_t samples;     /* these two include the code that was inlined at this line */
    int64_t cpu_ns;      /* managed: with the built-in functions that it calls */
    int64_t self_cpu_ns; /* without inlined code: over all sections these add up to the function */
    int64_t executed;    /* the count of its most executed instruction; managed: calls */
    int64_t instructions;
    uint32_t function; /* managed: the costliest method that starts here, or PROFILE_NONE */
    GArray *remarks;   /* struct listing_remark, what was missed first; or NULL */
    bool loops;        /* one of its own instructions is a branch backwards */
    bool hot;
    bool trimmed;
};

/* The lines of the function itself, or of one that was inlined into it, in one file. */
struct listing_section {
    uint32_t file;
    const char *inlined; /* the inlined function's name, or NULL */
    int64_t cpu_ns;
    GArray *lines; /* struct listing_line */
    bool trimmed;  /* all its lines are */
};

struct listing_mix {
    const char *kind; /* "move", "integer", "branch", "vector"... */
    int64_t executed;
};

typedef struct listing {
    uint32_t function;
    bool managed; /* it has one section and no instructions */
    int64_t calls, cpu_ns, samples;
    int64_t executed, taken, not_taken; /* totals over its instructions */
    int64_t unplaced_cpu_ns;            /* the part of cpu_ns that is on no line */
    const char *compiler;               /* with its flags, or NULL */
    GPtrArray *notes;                   /* sentences: what is missing or doubtful, and what to do */
    GArray *mix;                        /* struct listing_mix, largest first; none without counts */
    GArray *instructions;               /* struct listing_instruction: the entry part first */
    GArray *sections; /* struct listing_section: its own first, then inlined ones by time */
} listing_t;

#define listing_instruction_at(l, i)                                                               \
    (&g_array_index((l)->instructions, struct listing_instruction, i))
#define listing_section_at(l, i) (&g_array_index((l)->sections, struct listing_section, i))
#define listing_line_at(s, i)    (&g_array_index((s)->lines, struct listing_line, i))

/* A listing with a function's totals and nothing else. build.h makes whole ones. */
struct listing *listing_new_empty(const struct lister *lister, uint32_t index);
void listing_free(struct listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(listing_t, listing_free)

/* Whether a weight is at least half of the greatest in its listing. */
static inline bool listing_is_hot(int64_t weight, int64_t greatest)
{
    return weight > 0 && weight >= greatest - weight;
}

/* Adds a sentence to the notes, once. NULL adds nothing. */
void listing_note(struct lister *lister, struct listing *listing, const char *text);
struct listing_section *listing_add_section(struct listing *listing, uint32_t file,
                                            const char *inlined);
/* A line that has its text and nothing measured. */
struct listing_line listing_blank_line(struct lister *lister, uint32_t file, uint32_t number);
