/*
 * Shortens functions' names by their structure. What says least about a function goes first: the
 * return type and template arguments, then the parameters, then the scopes from the outside in. The
 * function's own name goes last. This works alike for C++, Rust, Go, Java, Python and Ruby:
 *
 *     void ns::Tree<std::string, int>::add<int>(std::string const&) const [clone .isra.0]
 *     ns::Tree<...>::add<...>(string const&) const [clone .isra.0]
 *     ns::Tree<...>::add<...>(...)
 *     ns::Tree::add
 *     ...Tree::add
 *     ...add
 *
 * A note in parentheses after a space, as in the labels of labels.h, is always kept. A name may
 * hold any bytes, and its forms are as terminal_escape gives them.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The whole name, and then ever shorter forms of it. The caller frees them. */
GStrv names_forms(const char *name);

/* The longest form that fits in `width` columns, or else the last with "..." in its middle. */
char *names_shorten(const char *name, int width);

/* Whether `typed` is what names_shorten gives for `name` at some width. */
bool names_match(const char *typed, const char *name);

/* Whether `typed` is the name without some of its outer scopes, as `add` or `Tree::add` are. */
bool names_match_end(const char *typed, const char *name);
