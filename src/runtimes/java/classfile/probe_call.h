/*
 * What rewritten code calls: a static method of the class in CalltimeProbes.java.
 *
 *   sipush id >> 8;  bipush id;  invokestatic CalltimeProbes.PROBE(SB)V
 *
 * That is eight bytes, so the padding of later switches stays right, and it needs no constant for
 * each method, so a class's constant pool does not grow from one attach to the next.
 *
 * A *conditional* count, for an intrinsic that a class may override, is 16 bytes:
 *
 *   dup, or ldc_w SUPERCLASS;  sipush OVERRIDABLE;  and then as above
 *
 * The JVM finds that class by asking the loader of the class that calls it, and a loader may refuse
 * names that it does not know. So every loadClass(String) begins with the delegation, which answers
 * for it:
 *
 *   aload_1;  invokestatic CalltimeProbes.find;  dup;  ifnull NO;  areturn;  NO: pop;  nop;  nop
 */
#pragma once

#include "runtimes/java/classfile/class_file.h"

#define PROBE_CLASS          "java/lang/CalltimeProbes"
#define PROBE_DESCRIPTOR     "(SB)V"
#define PROBE_CALL_SIZE      8
#define PROBE_CALL_STACK     2
#define PROBE_ID_LIMIT       (1u << 24)
#define PROBE_CONSTANT_COUNT 32

#define CONDITIONAL_CALL_SIZE  16
#define CONDITIONAL_CALL_STACK 4

#define DELEGATION_NAME          "find"
#define DELEGATION_DESCRIPTOR    "(Ljava/lang/String;)Ljava/lang/Class;"
#define DELEGATION_SIZE          12
#define DELEGATION_BRANCH_TARGET 9

enum probe {
    PROBE_ENTER,
    PROBE_LEAVE,
    PROBE_CAUGHT,
    PROBE_COUNT,             /* enter and leave at once */
    PROBE_COUNT_BY_RECEIVER, /* these two are conditional */
    PROBE_COUNT_BY_SUPERCLASS,
    PROBE_KINDS,
};

/* An intrinsic that its callers count. */
struct callee {
    uint32_t id;         /* 0 if there is none */
    uint8_t overridable; /* its number, if a class may override it */
    bool is_leaf;
};

/* The indexes of the constants that probe_call_write_constants appends to a class's own. */
struct probe_constants {
    uint16_t methods[PROBE_KINDS];
    uint16_t find;
    uint16_t class;
    uint16_t throwable;
    uint16_t stack_map_table;
};

struct probe_constants probe_call_write_constants(struct writer *out, uint16_t first_index);
void probe_call_write(struct writer *out, const struct probe_constants *constants, enum probe probe,
                      uint32_t id);
void probe_call_write_conditional(struct writer *out, const struct probe_constants *constants,
                                  enum probe probe, struct callee callee, uint16_t superclass);
void probe_call_write_delegation(struct writer *out, const struct probe_constants *constants);
/* Whether the code is rewritten already, as it is when another agent hands back what it saw. */
bool probe_call_is_in(const struct class_file *file, struct span code);
/* The id in what looks like the probe that begins the code, or 0. */
uint32_t probe_call_first_id(struct span code);

static inline bool probe_call_is_conditional(enum probe probe)
{
    return probe == PROBE_COUNT_BY_RECEIVER || probe == PROBE_COUNT_BY_SUPERCLASS;
}

static inline uint32_t probe_call_id(int16_t high, int8_t low)
{
    return (uint32_t)(uint16_t)high << 8 | (uint8_t)low;
}
