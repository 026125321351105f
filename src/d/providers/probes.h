/*
 * Matches a script's probe descriptions against the probes that providers have, and enables the
 * matches.
 *
 * A probe is a name of four parts, and has an id. A site is one place at which a probe fires, with
 * the list of clauses to run there. A probe may have many sites: a USDT note that the compiler
 * copied has several, and each exec has its own. Probes come to exist only when a description
 * matches them, so ids are given in the order of matching.
 */
#pragma once

#include "d/providers/exec.h"

enum {
    D_BEGIN_ID = 1,
    D_END_ID,
    D_ERROR_ID,
    D_FIRST_FREE_ID
};

/* A description, as it is matched. */
struct d_pattern {
    const struct d_description *description;
    char *parts[PART_COUNT]; /* with $target replaced */
    size_t matched;
    const char *hint; /* why it may match nothing, or NULL */
    bool is_skipped;
    bool is_chosen; /* for a provider to set, and its d_pattern_test to read */
};

typedef bool d_pattern_test(const struct d_pattern *pattern);

/* A probe that a provider could enable. */
struct d_candidate {
    const char *names[PART_COUNT]; /* a function or name of NULL matches any */
    uint32_t id;                   /* if it has a fixed one */
    bool is_executable;            /* its module also goes by a.out */
    bool needs_exact_provider;     /* a glob does not match its provider */
    bool is_tentative;             /* it is enabled, but does not count as a match */
    const char *symbol;            /* another name of the function, or NULL */
    d_pattern_test *accepts;       /* if not NULL, only the descriptions that pass it can match */
    uint64_t address, period_ns;
    const struct d_operand *operands;
    unsigned operand_count;
};

struct d_probe {
    uint32_t id;
    uint32_t first_epid;
    char *names[PART_COUNT]; /* escaped for a terminal, since they come from the program */
};

/* A site that the command fires itself. */
struct d_timer {
    uint32_t site;
    uint64_t due_ns;
};

struct d_probes {
    const struct d_program *program;
    pid_t target;
    GArray *patterns; /* a struct d_pattern for each description */
    GPtrArray *by_id; /* struct d_probe; NULL for an id that is not in use */
    GHashTable *by_name;
    uint32_t next_epid;

    /* The sites that need no program. Every exec's site table begins with a copy. */
    GByteArray *site_table;
    uint32_t begin, end, error;
    uint32_t profiles[SCRIPT_PROFILE_LIMIT];
    GArray *timers;        /* struct d_timer */
    struct stacks *stacks; /* what the execs' unwinders share, or NULL */
    struct script_system_sites system;
    bool has_system_probes;
    bool has_lock_probes, has_runtime_probes; /* some description may come to match one */
};

struct d_probes *d_probes_new(struct d_program *program);
void d_probes_free(struct d_probes *probes);
void d_probes_set_target(struct d_probes *probes, pid_t target);

static inline struct d_pattern *d_pattern_at(const struct d_probes *probes, guint index)
{
    return &g_array_index(probes->patterns, struct d_pattern, index);
}

bool d_pattern_matches(const struct d_pattern *pattern, const struct d_candidate *candidate);
/* Before the processes are known: whether it may match a probe of `provider` in one of them. */
bool d_pattern_may_match(const struct d_pattern *pattern, const char *provider, const char *name);
/* Looks at the provider and the module only. */
bool d_pattern_matches_module(const struct d_pattern *pattern, const struct d_candidate *candidate);
/* Sets the error that says that it matches no probes, and returns false. `reason` may be NULL. */
bool d_pattern_refuse(const struct d_probes *probes, const struct d_pattern *pattern,
                      const char *reason, GError **error);

/* Whether a description has exactly this as its function. */
bool d_probes_name_symbol(const struct d_probes *probes, const char *symbol);
bool d_candidate_is_wanted(const struct d_probes *probes, const struct d_candidate *candidate);
/* Adds a site to the exec's table and returns it, or returns 0 if no description matches. */
uint32_t d_candidate_enable(struct d_probes *probes, struct d_exec *exec,
                            const struct d_candidate *candidate);
/* The same for a site that the command and every exec have. It must come before the first exec. */
uint32_t d_candidate_enable_everywhere(struct d_probes *probes,
                                       const struct d_candidate *candidate);

/* NULL for site 0, or for an id that is not known. */
const struct script_site *d_probes_site(const struct d_probes *probes, uint32_t site);
const struct d_probe *d_probes_find(const struct d_probes *probes, uint32_t id);

/* Sets an error for the first description that has matched nothing. */
bool d_probes_all_matched(const struct d_probes *probes, GError **error);
/* Whether any may yet match something in a module that is still to be loaded. */
bool d_probes_await_modules(const struct d_probes *probes);
/* At the end of a trace under -Z, gives notice of the descriptions that never matched. */
void d_probes_report_unmatched(const struct d_probes *probes);
/* Whether a description could only match in a process, and there is none. */
bool d_probes_lack_process(const struct d_probes *probes);
/* With no target, sets an error for a description that needs system calls, but under -Z. */
bool d_probes_run_alone(const struct d_probes *probes, GError **error);
size_t d_probes_matched(const struct d_probes *probes, const struct d_source *source);
/* The process that a description such as pid123:::entry names, or 0. */
pid_t d_probes_named_process(const struct d_probes *probes);
