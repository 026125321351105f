/*
 * Contexts are most of a large profile, so it keeps them in a table whose rows are a third
 * shorter, and `contexts` is a view of that. SQLite lets a row end early, and gives the missing
 * columns their defaults. So the columns that most often have their usual values come last, and a
 * parent and a wall time are kept as differences, which are most often 1 and 0. Only a root has its
 * thread. For the view, another table tells where each run of one thread's rows begins.
 */
#pragma once

#include "profile/profile.h"
#include "profile/store/sqlite_writer.h"

#define PACKED_CONTEXTS_TABLE "packed_contexts"

/* Whether there are enough to be worth it. A plain table is simpler to query and to change. */
bool packed_contexts_suit(const struct profile *profile);
/* Writes the tables and the view. */
void packed_contexts_save(const struct profile *profile, struct sqlite_writer *writer);

/* The SQL that gives the columns of `contexts`. What it gives needs packed_contexts_complete. */
extern const char packed_contexts_select[];
void packed_contexts_complete(struct profile *profile);
