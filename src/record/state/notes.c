#include "record/state/notes.h"

enum {
    MAX_NOTES = 100
};

struct notes {
    GPtrArray *sentences;
};

struct notes *notes_new(void)
{
    struct notes *notes = g_new(struct notes, 1);
    notes->sentences = g_ptr_array_new_with_free_func(g_free);
    return notes;
}

void notes_free(struct notes *notes)
{
    g_ptr_array_unref(notes->sentences);
    g_free(notes);
}

const GPtrArray *notes_list(const struct notes *notes)
{
    return notes->sentences;
}

void notes_add(struct notes *notes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = notes->sentences->len < MAX_NOTES
                                ? g_strdup_vprintf(format, arguments)
                                : g_strdup("There were more notes than these.");
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(notes->sentences, text, g_str_equal, NULL))
        g_ptr_array_add(notes->sentences, g_steal_pointer(&text));
}
