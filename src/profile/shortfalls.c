/*
 * A profile has no flags for these. A crash shows in a run's exit status, and a loss in the words
 * of a note. Those words are therefore part of the file format (docs/file-format.md): a new note
 * about missing calls must use one of them, and none can be dropped from the table.
 */
#include "profile/shortfalls.h"

#include <signal.h>
#include <string.h>

static const struct {
    const char *words;
    enum shortfall kind;
} phrases[] = {
    {"NOT COUNTED", SHORTFALL_LOST_CALLS},        {"DAMAGED", SHORTFALL_LOST_CALLS},
    {" not measured", SHORTFALL_UNMEASURED},      {" were not counted: ", SHORTFALL_UNMEASURED},
    {" not profiled", SHORTFALL_UNMEASURED},      {"nothing was measured", SHORTFALL_UNMEASURED},
    {"Only Python's main", SHORTFALL_UNMEASURED}, {"Only Ruby's main", SHORTFALL_UNMEASURED},
};

/* SIGINT, SIGTERM and their kind are not here, since they are the usual way to end a server. */
static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL,  SIGFPE,  SIGABRT,
                                    SIGTRAP, SIGSYS, SIGKILL, SIGXCPU, SIGXFSZ};

static char *describe_crash(const struct profile_run *run)
{
    for (size_t i = 0; i < G_N_ELEMENTS(crash_signals); i++) {
        int signal = crash_signals[i];
        if (run->exit_status == 128 + signal)
            return g_strdup_printf("The program %s (SIG%s, status %d), so this is only the work "
                                   "that it had done by then.",
                                   signal == SIGKILL ? "was killed" : "crashed",
                                   sigabbrev_np(signal), 128 + signal);
    }
    return NULL;
}

static bool reports(const struct profile_note *note, enum shortfall kinds)
{
    for (size_t i = 0; i < G_N_ELEMENTS(phrases); i++)
        if (phrases[i].kind & kinds && strstr(note->text, phrases[i].words))
            return true;
    return false;
}

/* Takes over `sentence`, which may be NULL. */
static void add_once(GPtrArray *sentences, GHashTable *seen, char *sentence)
{
    if (!sentence || g_hash_table_contains(seen, sentence)) {
        g_free(sentence);
        return;
    }
    g_hash_table_add(seen, sentence);
    g_ptr_array_add(sentences, sentence);
}

GPtrArray *shortfalls_of(const struct profile *profile, enum shortfall kinds)
{
    GPtrArray *sentences = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; kinds & SHORTFALL_CRASH && i < profile->runs->len; i++)
        add_once(sentences, seen, describe_crash(profile_run_at(profile, i)));
    for (guint i = 0; i < profile->notes->len; i++)
        if (reports(profile_note_at(profile, i), kinds))
            add_once(sentences, seen, g_strdup(profile_note_at(profile, i)->text));
    return sentences;
}
