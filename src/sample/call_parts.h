/* Where one call has spent its time: a table from a node's offset to the time that it was on top.
 */
#pragma once

#include "estimate/thread_data.h"
#include "process/segment_reader.h"

/* A table is made by the first addition to NULL, and freed with g_hash_table_unref. */
void call_parts_add(GHashTable **parts, uint32_t node, uint64_t ns);
void call_parts_add_all(GHashTable **parts, GHashTable *others);
/* The part of the time for which a node was on top, from 0 to 1. */
double call_parts_share(GHashTable *parts, uint32_t node);
/* A short list of struct call_part: each subtree below a hundredth is counted in its caller. */
GArray *call_parts_summarize(GHashTable *parts, const struct segment_reader *reader, uint32_t root);
