/*
 * The text of a source file as lines, and excerpts of it.
 *
 * An excerpt keeps the numbering of the whole file: its text has an empty line in place of each one
 * that was left out, and its ranges tell those from the lines that really are empty.
 */
#pragma once

#include "profile/listings.h"

/*
 * A GString for each line, without its ending, or NULL for a line that an excerpt leaves out. The
 * array is empty if the file has no text.
 */
GPtrArray *listings_text_split(const struct listings_file *file);
/* The same, far faster, as plain strings that are kept in `strings`. */
GPtrArray *listings_text_lines(const struct listings_file *file, GStringChunk *strings);

/* Cuts a file that has its whole text down to the lines whose numbers are in the joined `ranges`.
 */
void listings_text_cut(struct listings_file *file, const GArray *ranges);
/* Adds to an excerpt the lines that another copy of the same file holds. */
void listings_text_unite(struct listings_file *into, const struct listings_file *from);

/* Sorts struct listings_range, and joins those that touch. */
void listings_text_join_ranges(GArray *ranges);
/* The ranges must have been joined. */
bool listings_text_in_ranges(const GArray *ranges, uint32_t line);

/* What a profile with these listings holds, as words that follow "It holds". They may be NULL. */
char *listings_text_describe(const struct listings *listings);
