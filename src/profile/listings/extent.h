/*
 * Where a Ruby, Python or Java method starts and ends in its source file. A runtime gives only one
 * line of a method, so the rest is worked out from the indentation.
 *
 * `lines` holds a string for each line of the file, or NULL for one that an excerpt leaves out.
 * Lines are numbered from 1.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A line without its indentation. It is empty if there is no such line. */
const char *listings_extent_words(const GPtrArray *lines, uint32_t line);
/* The width of a line's indentation, in columns. */
size_t listings_extent_indent(const GPtrArray *lines, uint32_t line);

/* How source declares pkg.Outer$Class.method(int): "method(". The caller frees it. */
char *listings_extent_declared_name(const char *name);

/* The first line of the method for which the runtime gave this name, file and line. */
uint32_t listings_extent_first(const GPtrArray *lines, const char *path, const char *name,
                               uint32_t line);
uint32_t listings_extent_last(const GPtrArray *lines, uint32_t first);

/* How far above the line that the runtime gave the first one can be. */
#define LISTINGS_EXTENT_MAX_HEADING 30
