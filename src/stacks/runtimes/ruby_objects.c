/*
 * Where a class keeps its name differs in every version: up to 3.1 it is a hidden instance
 * variable, and since 3.3 a field. So the place is learnt from a class whose name is known, String.
 * In 3.2 it varies from class to class, and is not read.
 */
#include "stacks/runtimes/ruby_objects.h"

#include <glib.h>

enum {
    TYPE_MASK = 0x1f,
    TYPE_STRING = 5,
    STRING_NOT_EMBEDDED = 0x2000,
    OBJECT_CLASS = 8,
    FIRST_FIELD = 32,
    CLASS_BYTES = 160,
    /* In 3.1: the way from a class to the entries of its st_table, each a hash, key and value. */
    CLASS_EXTENSION = 24,
    EXTENSION_VARIABLES = 8,
    TABLE_BOUND = 40,
    TABLE_ENTRIES = 48,
    MAX_VARIABLES = 256
};

char *ruby_objects_string(const struct ruby_objects *objects, struct view *view, uint64_t string)
{
    uint64_t flags = string % 8 ? 0 : view_word(view, string);
    if ((flags & TYPE_MASK) != TYPE_STRING)
        return NULL;
    return flags & STRING_NOT_EMBEDDED
               ? view_text(view, view_word(view, string + 24), view_word(view, string + 16), 0)
               : view_string(view, string + objects->embedded_text);
}

/* Gives a class's places, and what they hold, one at a time. */
static bool place_at(const struct ruby_objects *objects, struct view *view, uint64_t class,
                     uint64_t index, uint64_t *place, uint64_t *value)
{
    if (!objects->has_variable_tables) {
        *place = FIRST_FIELD + 8 * index;
        *value = view_word(view, class + *place);
        return *place < CLASS_BYTES;
    }
    uint64_t table =
        view_word(view, view_word(view, class + CLASS_EXTENSION) + EXTENSION_VARIABLES);
    uint64_t entry = view_word(view, table + TABLE_ENTRIES) + 24 * index;
    *place = view_word(view, entry + 8);
    *value = view_word(view, entry + 16);
    return index < MIN(view_word(view, table + TABLE_BOUND), MAX_VARIABLES);
}

static uint64_t value_in(const struct ruby_objects *objects, struct view *view, uint64_t class,
                         uint64_t wanted)
{
    uint64_t place, value;
    for (uint64_t i = 0; wanted && place_at(objects, view, class, i, &place, &value); i++)
        if (place == wanted)
            return value;
    return 0;
}

static void learn_places(struct ruby_objects *objects, struct view *view)
{
    uint64_t class = view_word(view, objects->string_class), place, value;
    for (uint64_t i = 0; class && place_at(objects, view, class, i, &place, &value); i++) {
        g_autofree char *text = ruby_objects_string(objects, view, value);
        if (!g_strcmp0(text, "String"))
            objects->name_place = place;
    }
    uint64_t singleton = view_word(view, class + OBJECT_CLASS);
    for (uint64_t i = 0; singleton && place_at(objects, view, singleton, i, &place, &value); i++)
        if (value == class)
            objects->attached_place = place;
}

static char *name_of(const struct ruby_objects *objects, struct view *view, uint64_t class)
{
    enum {
        TYPE_CLASS = 2,
        TYPE_MODULE = 3
    };
    uint64_t type = view_word(view, class) & TYPE_MASK;
    return type == TYPE_CLASS || type == TYPE_MODULE
               ? ruby_objects_string(objects, view,
                                     value_in(objects, view, class, objects->name_place))
               : NULL;
}

char *ruby_objects_owner(struct ruby_objects *objects, struct view *view, uint64_t class)
{
    if (!objects->name_place)
        learn_places(objects, view);
    g_autofree char *name = name_of(objects, view, class);
    if (name)
        return g_strconcat(name, "#", NULL);
    name = name_of(objects, view, value_in(objects, view, class, objects->attached_place));
    return name ? g_strconcat(name, ".", NULL) : NULL;
}
