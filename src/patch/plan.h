/*
 * A plan says how to measure one module: its functions, the stubs that call the agent, and the
 * patches that jump to them. It depends on neither load address nor filters, so it is cached.
 * Linking it for one process gives the bytes to write there.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "segment/hooks.h"
#include "symbols/binary.h"

typedef struct plan plan_t;

struct plan_options {
    /* Patch only what the agent cannot do without: watched system calls, EVENT_JUMP and probes.
     * Functions are still listed. For modules of which no function will be chosen. */
    bool essentials_only;
    /* With essentials_only, where no full plan will follow: skips most of the code, so that the
     * list of functions may differ a little and tail jumps are not known. Several times quicker. */
    bool never_chosen;
    bool events_only; /* use HOOK_EVENT for every entry and return, so that scripts see registers */
    bool every_syscall;     /* watch them all, and not only WATCHED_SYSCALLS */
    bool instructions;      /* also count basic blocks and branches */
    const uint64_t *probes; /* addresses of instructions that get an EVENT_PROBE */
    size_t probe_count;
    /* Called now and then while a plan that was not cached is made. */
    void (*progress)(const char *module, size_t done, size_t total);
};

enum plan_function_flag {
    PLAN_HAS_SYSCALL = 1,
    PLAN_INITIALIZER = 2, /* DT_INIT, or an entry of DT_INIT_ARRAY or DT_PREINIT_ARRAY */
    PLAN_MAIN = 4,
    PLAN_NOT_CALLED = 8,   /* refused because no call leads there: _start, a signal trampoline */
    PLAN_ALIAS = 32,       /* a second name for the code of the function at its address */
    PLAN_NOT_COUNTED = 16, /* with `instructions`: its instructions could not be counted */
};

struct plan_function {
    uint64_t address;
    uint64_t size;
    unsigned flags;
    const char *refusal; /* why it cannot be measured, or NULL */
};

/* From the user's cache if it is there, whole and current. Safe to call from several threads. */
struct plan *plan_get(struct binary *binary, const struct plan_options *options, GError **error);
void plan_free(struct plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(plan_t, plan_free)

/* Why none of the module is patched (it is Go, it has text relocations), or NULL. */
const char *plan_refusal(const struct plan *plan);
size_t plan_function_count(const struct plan *plan);
struct plan_function plan_function(const struct plan *plan, size_t index);
/* Demangled, by its public alias; `module+0xOFFSET` if it has none. The caller frees it. */
char *plan_function_name(const struct plan *plan, size_t index);
/* The function that an address belongs to, cold parts included, or -1. */
ssize_t plan_function_at(const struct plan *plan, uint64_t address);
/* The addresses of a function's code: part 0 starts at its entry, the others are cold. */
bool plan_function_part(const struct plan *plan, size_t index, size_t part, uint64_t *address,
                        uint64_t *size);
bool plan_probe_placed(const struct plan *plan, size_t probe);

/* What to do about one function in one run. */
enum plan_use {
    PLAN_UNUSED,
    PLAN_EXITS, /* not measured, but a measured function may end by jumping to it */
    PLAN_MEASURED,
};

/*
 * Raises to PLAN_EXITS all that used functions, or the exports named in `symbols`, reach by tail
 * jumps. Adds to `symbols`, a set that owns its strings, the imports so reached. Returns whether
 * the set grew.
 */
bool plan_follow_tail_jumps(const struct plan *plan, uint8_t *uses, GHashTable *symbols);

struct plan_placement {
    uint64_t bias;         /* added to the file's addresses in this process */
    uint64_t stub_address; /* within 2 GiB of the whole module */
    uint64_t hooks[HOOK_COUNT];
    const uint8_t *uses;             /* an enum plan_use for each function */
    const uint32_t *function_ids;    /* what each function's entry pushes; 0 unless measured */
    const uint32_t *probe_arguments; /* one for each probe */
    uint32_t counter_offset;         /* with `instructions`: the first counter, from the %gs base */
    GArray *addresses;               /* gets a struct plan_address for each, or is NULL */
};

/* An address in the module that the stubs hold whole, apart from the one in their table. */
struct plan_address {
    uint64_t offset, value;
};

/* Bytes to write over the module's code. Patches are sorted and do not overlap. */
struct plan_patch {
    uint64_t address; /* in the process */
    uint8_t size;
    uint8_t bytes[7];
};

size_t plan_stub_size(const struct plan *plan);
/* With every function measured. */
size_t plan_patch_count(const struct plan *plan);
/* Fills `stubs`, of plan_stub_size bytes, and returns an array of struct plan_patch. */
GArray *plan_link(const struct plan *plan, const struct plan_placement *placement, uint8_t *stubs);

/*
 * The address of the instruction that an offset in the stubs is a moved copy of, or that it comes
 * before. Returns false if a sample there stands for calltime's own time.
 */
bool plan_stub_origin(const struct plan *plan, uint64_t offset, uint64_t *address);
/*
 * For a thread that an attach finds at `address`, whether or not a patch covers that: the offset in
 * the stubs at which it must go on. Returns false if it can go on where it is.
 */
bool plan_moved_to(const struct plan *plan, uint64_t address, uint64_t *offset);

/* With `instructions`: each thread has this many 64-bit counters for the module. */
size_t plan_counter_count(const struct plan *plan);

struct plan_instruction_count {
    uint64_t address;
    uint32_t function;
    bool is_branch; /* conditional */
    uint64_t executed;
    uint64_t taken;
};

/* Turns counters, summed over threads, into struct plan_instruction_count for all that ran. */
GArray *plan_instruction_counts(const struct plan *plan, const struct binary *binary,
                                const uint64_t *counters);
