/*
 * Lets a probe tell whether a class overrides an intrinsic. HotSpot keeps a table of virtual
 * methods after each class's own structure, and a method has the same place in those of all
 * subclasses.
 */
#pragma once

#include "runtimes/java/classfile/bytes.h"
#include "runtimes/java/vm/jvm.h"

/* CalltimeProbes.java lists them in the same order. */
enum overridable {
    OVERRIDABLE_NONE,
    OVERRIDABLE_HASH_CODE,
    OVERRIDABLE_CLONE,
    OVERRIDABLE_GET,
    OVERRIDABLE_KINDS,
};

void vtables_begin(JNIEnv *jni);

/* Gives OVERRIDABLE_NONE too for a method whose place is not known. */
enum overridable vtables_find(struct span class_name, struct span method_name);
/* The class that declares an overridable method of this name, or NULL. */
const char *vtables_declarer(struct span method_name);
/* From the start of a class's structure. */
uint64_t vtables_offset(enum overridable method);
/* Where a java.lang.Class holds the address of its structure. */
uint64_t vtables_class_field(void);
