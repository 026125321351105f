/*
 * The kinds of time that a profile keeps for each calling context, defined once. The structs, the
 * file's columns, the SQL view `report`, merging, the columns of every view and the exports are all
 * made from this table, so a new kind of time is one more line in it.
 *
 * A line gives the kind's id, its name, the key of its inclusive column, what other tools call it,
 * and the start of its help. A STORED line makes the field `name_ns` of struct profile_context,
 * which is exclusive. A DERIVED line is worked out by metrics_time_of.
 *
 * Every profile has the times up to SYS. A later one is unknown unless the recorder adds it to
 * `known_times` in struct profile, and so it is also unknown in a file from an older calltime.
 */
#pragma once

#define TIME_TABLE(STORED, DERIVED)                                                                \
    STORED(WALL, wall, "wall_incl", "Elapsed time", "Elapsed time, blocked time included,")        \
    DERIVED(CPU, cpu, "cpu_incl", "CPU time", "Time on a processor")                               \
    STORED(USER, user, "user_incl", "User time", "CPU time outside the kernel")                    \
    STORED(SYS, sys, "sys_incl", "System time", "CPU time in the kernel")

#define TIME_IGNORED(...)
#define FOR_EACH_TIME(LINE)        TIME_TABLE(LINE, LINE)
#define FOR_EACH_STORED_TIME(LINE) TIME_TABLE(LINE, TIME_IGNORED)

#define TIME_ID(id, ...)          TIME_##id,
#define TIME_FIELD(id, name, ...) int64_t name##_ns;

enum time_kind {
    FOR_EACH_TIME(TIME_ID) TIME_KINDS
};

/* A set of kinds has one bit for each. */
#define TIME_BIT(kind)     (1U << (kind))
#define TIMES_ALWAYS_KNOWN (TIME_BIT(TIME_SYS + 1) - 1)

struct time_description {
    const char *name;  /* "wall" */
    const char *title; /* "Elapsed time" */
};

extern const struct time_description time_descriptions[TIME_KINDS];
