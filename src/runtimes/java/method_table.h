/*
 * What the id in a probe stands for.
 *
 * A call that is running when its class is restored keeps the rewritten code, so probes go on
 * firing after a detach, even into the next attach. Ids therefore go on counting from one session
 * to the next, and those of a past session stand for nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtimes/java/classfile/class_file.h"
#include "runtimes/java/vm/jvm.h"

/* The arguments of the hotspot provider's method probes. */
struct method_names {
    struct method_names *next;
    const char *class_name, *name, *descriptor;
    uint16_t class_name_length, name_length, descriptor_length;
    char text[];
};

enum method_kind {
    METHOD_PLAIN,
    METHOD_SYNCHRONIZED,
    METHOD_INTRINSIC, /* its probes are in its callers */
};

/* These are indexed by id. Id 0 is never used. */
extern uint8_t *method_table_kinds;
extern uint32_t *method_table_functions;
extern const struct method_names **method_table_names;

bool method_table_begin(void);
/* Nothing may be added during or after this. */
void method_table_end(void);

/* Returns 0 when the session has used them all. */
uint32_t method_table_new_id(void);
/* The id of the method's own probes, or 0. It is read from the code, because a method that is
 * running may be an older version. */
uint32_t method_table_id_of(jmethodID method);
bool method_table_add_names(uint32_t id, const struct class_file *file,
                            const struct class_method *method);
