/* The options and the operand of the commands that read a profile. */
#pragma once

#include "cli/command.h"
#include "profile/store.h"
#include "views/view.h"

/* The values of the options below, which are checked as they are parsed. */
struct view_options {
    enum table_format format;
    int top;
    bool by_cpu;
    char **functions; /* globs for views/selection.h, or NULL */
    char *process, *thread;
    char **modules; /* globs, or NULL */
    gboolean mine, inlined, idle;
};

extern struct view_options view_options;

extern const GOptionEntry view_format_entries[];   /* --format */
extern const GOptionEntry view_top_entries[];      /* --top */
extern const GOptionEntry view_function_entries[]; /* --function */
extern const GOptionEntry view_thread_entries[];   /* --process and --thread */
extern const GOptionEntry view_clock_entries[];    /* --clock */
extern const GOptionEntry view_module_entries[];   /* --module, --mine and --inline */
extern const GOptionEntry view_idle_entries[];     /* --idle */

/* Parses the value of an option that takes a count. */
gboolean view_options_parse_count(const char *option, const char *value, int *count,
                                  GError **error);

/* Loads the one operand, or calltime.db if there is none. */
struct profile *view_options_load(int argc, char **argv, enum profile_part parts, GError **error);

/* Whether a view's text leaves out the threads that only idle, unless the options ask for them. */
enum view_idle_threads {
    VIEW_KEEPS_IDLE,
    VIEW_SETS_IDLE_ASIDE
};

/* Loads the profile, applies the options, and calls `print`. Returns the exit status. */
int view_options_run(int argc, char **argv, void (*print)(const struct view *),
                     enum view_idle_threads idle_threads, GError **error);
