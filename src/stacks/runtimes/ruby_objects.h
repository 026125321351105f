/* CRuby's strings, and the names of its classes. */
#pragma once

#include "stacks/core/view.h"

struct ruby_objects {
    uint16_t embedded_text; /* the offset of a short string's text */
    bool has_variable_tables;
    uint64_t string_class; /* the address of rb_cString */
    /* Where a class has its name, and a singleton class its object: offsets, or keys in the table
     * of its variables. 0 until they have been found. */
    uint64_t name_place, attached_place;
};

/* These return text to free, or NULL. */
char *ruby_objects_string(const struct ruby_objects *objects, struct view *view, uint64_t string);
/* What precedes the name of a method of this class: "Array#", or "File." for a singleton class. */
char *ruby_objects_owner(struct ruby_objects *objects, struct view *view, uint64_t class);
