#include "views/suggest.h"

#include <string.h>

enum {
    LONGEST_WORD = 80,
    SHORTEST_ABBREVIATION = 3
};

/* Insertions, deletions, changes and swaps of neighbours that turn one word into the other. */
static size_t count_slips(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned char slips[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                slips[i][j] = i + j;
                continue;
            }
            int changed = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            int fewest = MIN(slips[i - 1][j], slips[i][j - 1]) + 1;
            fewest = MIN(fewest, slips[i - 1][j - 1] + changed);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                fewest = MIN(fewest, slips[i - 2][j - 2] + 1);
            slips[i][j] = fewest;
        }
    }
    return slips[a_length][b_length];
}

const char *suggest_nearest(const char *typed, const char *const *words)
{
    size_t length = strlen(typed), allowed = length <= 4 ? 1 : length <= 10 ? 2 : 3;
    const char *nearest = NULL, *abbreviated = NULL;
    size_t fewest = allowed + 1;
    if (length > LONGEST_WORD)
        return NULL;
    for (; *words; words++) {
        size_t other = strlen(*words);
        if (!abbreviated && length >= SHORTEST_ABBREVIATION && g_str_has_prefix(*words, typed))
            abbreviated = *words;
        if (other > LONGEST_WORD || MAX(length, other) - MIN(length, other) > allowed)
            continue;
        size_t slips = count_slips(typed, length, *words, other);
        if (slips < fewest) {
            fewest = slips;
            nearest = *words;
        }
    }
    return nearest && (fewest <= 1 || !abbreviated) ? nearest : abbreviated;
}

int suggest_choose(const char *what, const char *typed, const char *const *words, GError **error)
{
    for (int i = 0; words[i]; i++)
        if (g_str_equal(words[i], typed))
            return i;
    const char *meant = suggest_nearest(typed, words);
    g_autofree char *all = g_strjoinv(", ", (char **)words);
    if (meant)
        g_set_error(error, SUGGEST_ERROR, 0, "unknown %s '%s'; did you mean '%s'?", what, typed,
                    meant);
    else
        g_set_error(error, SUGGEST_ERROR, 0, "unknown %s '%s'; choose from %s", what, typed, all);
    return -1;
}
