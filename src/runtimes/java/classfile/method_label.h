/* What a method is called in a profile. All strings are UTF-8. */
#pragma once

#include "runtimes/java/classfile/class_file.h"

struct method_label {
    const char *package; /* java.lang */
    const char *name;    /* java.lang.String.length, or java.lang.String.indexOf(String, int) */
    const char *source;  /* java/lang/String.java, or NULL */
};

/*
 * The strings are kept in `storage` until its next use. With no method, the label stands for the
 * whole class: java.lang.String.*. Returns false if memory ran out.
 */
bool method_label_make(struct method_label *label, struct writer *storage,
                       const struct class_file *file, const struct class_method *method);
/* The same for the class of a descriptor such as [Ljava/lang/String;, whose name is
 * java.lang.String[]. */
bool method_label_of_type(struct method_label *label, struct writer *storage,
                          struct span descriptor);
