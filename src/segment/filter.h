/*
 * --only and --skip. The recorder applies them to native functions and the agent, which has no libc
 * and so no fnmatch, to those that a runtime defines; both use this, so they agree.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FILTER_MAX_PATTERNS = 32
}; /* of each kind */

/* Matches one character against `[...]`. Returns what follows the set; NULL if it is not one. */
static inline const char *filter_match_set(const char *set, char character, bool *matches)
{
    bool negated = set[1] == '!' || set[1] == '^', found = false;
    const char *first = set + 1 + negated, *p = first;
    for (; *p && (*p != ']' || p == first); p++) {
        bool range = p[1] == '-' && p[2] && p[2] != ']';
        found |= range ? *p <= character && character <= p[2] : *p == character;
        p += range ? 2 : 0;
    }
    *matches = found != negated;
    return *p ? p + 1 : NULL;
}

/* Returns what follows the pattern's first item if that matches the character. */
static inline const char *filter_match_one(const char *pattern, char character)
{
    bool matches;
    const char *after = *pattern == '[' ? filter_match_set(pattern, character, &matches) : NULL;
    if (after)
        return matches ? after : NULL;
    if (*pattern == '?')
        return pattern + 1;
    pattern += *pattern == '\\' && pattern[1];
    return *pattern == character ? pattern + 1 : NULL;
}

static inline bool filter_glob(const char *pattern, const char *text, const char *end)
{
    const char *star = NULL, *retry = NULL;
    while (text < end) {
        const char *next = *pattern && *pattern != '*' ? filter_match_one(pattern, *text) : NULL;
        if (*pattern == '*') {
            star = ++pattern;
            retry = text;
        } else if (next) {
            pattern = next;
            text++;
        } else if (star) {
            pattern = star;
            text = ++retry;
        } else {
            return false;
        }
    }
    while (*pattern == '*')
        pattern++;
    return !*pattern;
}

/* A module goes by its path, its file name, or that up to the first dot (`libc`). */
static inline bool filter_matches_module(const char *pattern, const char *module)
{
    const char *file = module, *end = module, *dot;
    for (; *end; end++)
        file = *end == '/' ? end + 1 : file;
    for (dot = file; *dot && *dot != '.'; dot++)
        ;
    return filter_glob(pattern, module, end) || filter_glob(pattern, file, end) ||
           (file != module && dot[0] && dot[1] == 's' && dot[2] == 'o' &&
            filter_glob(pattern, file, dot));
}

/* A function goes by its name, with or without the parameter list. */
static inline bool filter_matches_name(const char *pattern, const char *name)
{
    const char *end = name;
    for (; *end; end++)
        if (*end == '(' && filter_glob(pattern, name, end))
            return true;
    return filter_glob(pattern, name, end);
}

/* A bit for each pattern of a list that matches. */
static inline uint64_t filter_matches(const char *list, const char *name, const char *module)
{
    uint64_t matches = 0;
    for (unsigned i = 0; *list; i++) {
        if (filter_matches_name(list, name) || filter_matches_module(list, module))
            matches |= (uint64_t)1 << i;
        while (*list++)
            ;
    }
    return matches;
}

/* Lists hold globs that each end with NUL, then another NUL. Adds to `matches` those that match. */
static inline bool filter_chooses(const char *only, const char *skip, const char *name,
                                  const char *module, uint64_t *matches)
{
    uint64_t wanted = filter_matches(only, name, module);
    uint64_t unwanted = filter_matches(skip, name, module);
    *matches |= wanted | unwanted << FILTER_MAX_PATTERNS;
    return (wanted || !*only) && !unwanted;
}
