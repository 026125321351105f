/*
 * A plan is a set of flat tables, the same in memory and in the cache, so loading one is an mmap.
 * Places in the module are 32-bit offsets from `base`; strings are offsets in TABLE_STRINGS.
 */
#pragma once

#include "patch/plan.h"
#include "segment/stubs.h"

#define NONE UINT32_MAX

struct summary_row {
    uint64_t base;
    uint32_t refusal; /* 0, the empty string, for none */
    uint32_t counter_count;
    uint32_t ordered_origins; /* see struct stub_table */
    uint32_t unused;
};

/* Beside enum plan_function_flag. */
enum function_row_flag {
    ROW_PUBLIC_FLAGS = 0xff,
    ROW_RESOLVER = 0x100,
    ROW_ESSENTIAL = 0x200,      /* patched whether or not it is chosen */
    ROW_JUMPS_ANYWHERE = 0x400, /* it may end with a jump through a pointer */
    ROW_ADDRESS_TAKEN = 0x800,
};

struct function_row {
    uint32_t start, size, name, refusal, flags;
};

/* A function or a cold part of one. Sorted. */
struct range_row {
    uint32_t start, end, function;
    uint32_t next_start; /* of the function's next part, or NONE */
};

/* Sorted by `from`, a function. */
struct edge_row {
    uint32_t from, to;
};

/* Up to two bytes, then the distance to `target` in the stubs unless that is NONE. Sorted. */
struct patch_row {
    uint32_t start;
    uint32_t function; /* or NONE, for a patch that is always applied */
    uint32_t target;
    uint8_t head_size, head[2];
    bool is_patch_jump; /* it stands for the instruction that it overwrites */
};

enum block_end {
    BLOCK_FALLS,    /* into the next row */
    BLOCK_LEAVES,   /* for places that have their own counters, or by a jump to `target` */
    BLOCK_BRANCHES, /* to `target`; `end_counter` counts the times that it does not */
    BLOCK_REPEATS,  /* falls, after a string instruction whose rounds `end_counter` counts */
};

/* Without a counter, a block ran as often as earlier rows led to it. Sorted. */
struct block_row {
    uint32_t start, size, function, counter, end, end_counter, target;
};

enum table {
    TABLE_SUMMARY,
    TABLE_STRINGS,
    TABLE_FUNCTIONS,
    TABLE_RANGES,
    TABLE_TAIL_JUMPS,   /* edges to functions */
    TABLE_TAIL_IMPORTS, /* edges to the names of symbols */
    TABLE_EXPORTS,      /* edges to the names that a function is exported by */
    TABLE_NEEDS,        /* edges to the functions without whose patches its own do not work */
    TABLE_STUBS,
    TABLE_FIXUPS, /* offsets of distances to the module, which count as if both were at 0 */
    TABLE_PATCHES,
    TABLE_ORIGINS,
    TABLE_BLOCKS,
    TABLE_PROBES, /* a byte for each: whether it was placed */
    TABLE_COUNT,
};

/* Orders rows, or anything else that starts with a uint32_t, by that. */
int tables_compare(const void *left, const void *right);

/* A plan while it is being made. */
struct draft {
    GArray *tables[TABLE_COUNT];
};

static inline struct summary_row *draft_summary(struct draft *draft)
{
    return (struct summary_row *)draft->tables[TABLE_SUMMARY]->data;
}

void draft_init(struct draft *draft);
uint32_t draft_string(struct draft *draft, const char *text);
void draft_edge(struct draft *draft, enum table table, uint32_t from, uint32_t to);
/* Frees the draft, and returns its tables as one piece with a checksum. */
GBytes *draft_finish(struct draft *draft);

struct plan {
    GBytes *contents;
    char *module; /* for naming functions that have no symbol */
    const struct summary_row *summary;
    const void *rows[TABLE_COUNT];
    size_t counts[TABLE_COUNT];
};

/* Points a plan at the tables in a file, which it then owns. False if that is damaged. */
bool tables_load(struct plan *plan, GBytes *contents);
/* How many of the sorted rows have a 32-bit field, `field` bytes in, of at most `key`. */
size_t tables_rank(const struct plan *plan, enum table table, size_t field, uint64_t key);
/* Extends a set of functions, a byte for each, along a table of edges. New members become 1. */
void tables_close(const struct plan *plan, enum table edges, uint8_t *members);
