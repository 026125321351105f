/*
 * A read-only view of a class file (chapter 4 of the JVM specification). The JVM has not checked
 * the bytes yet, so nothing in them is trusted. Every span points into them.
 */
#pragma once

#include "runtimes/java/classfile/bytes.h"

enum constant_tag {
    CONSTANT_UTF8 = 1,
    CONSTANT_INTEGER = 3,
    CONSTANT_FLOAT = 4,
    CONSTANT_LONG = 5,
    CONSTANT_DOUBLE = 6,
    CONSTANT_CLASS = 7,
    CONSTANT_STRING = 8,
    CONSTANT_FIELD = 9,
    CONSTANT_METHOD = 10,
    CONSTANT_INTERFACE_METHOD = 11,
    CONSTANT_NAME_AND_TYPE = 12,
    CONSTANT_METHOD_HANDLE = 15,
    CONSTANT_METHOD_TYPE = 16,
    CONSTANT_DYNAMIC = 17,
    CONSTANT_INVOKE_DYNAMIC = 18,
    CONSTANT_MODULE = 19,
    CONSTANT_PACKAGE = 20,
};

enum access {
    ACCESS_PRIVATE = 0x2,
    ACCESS_STATIC = 0x8,
    ACCESS_FINAL = 0x10,
    ACCESS_SYNCHRONIZED = 0x20,
    ACCESS_BRIDGE = 0x40,
    ACCESS_NATIVE = 0x100,
    ACCESS_ABSTRACT = 0x400,
};

struct class_attribute {
    uint16_t name_index;
    struct span name;
    struct span body;
};

/* The parts of a Code attribute. */
struct method_code {
    struct span whole; /* the attribute's body; empty if the method has none */
    uint16_t max_stack;
    uint16_t max_locals;
    struct span instructions;
    struct span handlers;   /* the exception table, without its count */
    struct span attributes; /* with their count */
};

struct class_method {
    uint16_t access;
    struct span name;
    struct span descriptor;
    struct method_code code;
    uint32_t line;  /* the first that it has code for, or 0 */
    bool intrinsic; /* annotated @IntrinsicCandidate */
};

struct class_file {
    struct span whole;
    uint16_t major_version;
    uint16_t constant_count;
    uint32_t *constant_offsets; /* 0 for an index that is not in use */
    struct span constants;
    uint16_t access;
    struct span name; /* java/lang/String */
    struct span super_name;
    uint16_t super_index;    /* of its constant */
    struct span source_file; /* String.java, or empty */
    uint16_t method_count;
    struct class_method *methods;
};

struct method_reference {
    struct span class_name;
    struct span name;
    struct span descriptor;
};

/* Whether or not it succeeds, the file must be released. */
bool class_file_parse(struct class_file *file, struct span bytes);
/* Fills in only the constants, from a constant pool that begins with its count. */
bool class_file_parse_constants(struct class_file *file, struct span pool);
void class_file_release(struct class_file *file);

struct class_attribute class_file_read_attribute(const struct class_file *file,
                                                 struct reader *reader);
/* Its spans are empty if the constant is not a reference to a method. */
struct method_reference class_file_method_reference(const struct class_file *file, uint16_t index);
/* The class that a reference to a field names; empty if the constant is something else. */
struct span class_file_field_class(const struct class_file *file, uint16_t index);
/* 0 if there is no such constant. */
enum constant_tag class_file_constant_tag(const struct class_file *file, uint16_t index);
