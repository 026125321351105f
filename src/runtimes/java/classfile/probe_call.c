#include "runtimes/java/classfile/probe_call.h"

#include "runtimes/java/classfile/instruction.h"

static const struct {
    const char *name, *descriptor; /* with none, it is PROBE_DESCRIPTOR */
} probes[PROBE_KINDS] = {
    [PROBE_ENTER] = {.name = "enter"},
    [PROBE_LEAVE] = {.name = "leave"},
    [PROBE_CAUGHT] = {.name = "caught"},
    [PROBE_COUNT] = {.name = "count"},
    [PROBE_COUNT_BY_RECEIVER] = {"countUnlessOverridden", "(Ljava/lang/Object;SSB)V"},
    [PROBE_COUNT_BY_SUPERCLASS] = {"countUnlessOverriddenIn", "(Ljava/lang/Class;SSB)V"},
};

struct pool {
    struct writer *out;
    uint16_t next_index;
};

static uint16_t add_text(struct pool *pool, const char *text)
{
    write_u1(pool->out, CONSTANT_UTF8);
    write_u2(pool->out, strlen(text));
    write_text(pool->out, text);
    return pool->next_index++;
}

static uint16_t add_class(struct pool *pool, const char *name)
{
    uint16_t name_index = add_text(pool, name);
    write_u1(pool->out, CONSTANT_CLASS);
    write_u2(pool->out, name_index);
    return pool->next_index++;
}

static uint16_t add_pair(struct pool *pool, enum constant_tag tag, uint16_t first, uint16_t second)
{
    write_u1(pool->out, tag);
    write_u2(pool->out, first);
    write_u2(pool->out, second);
    return pool->next_index++;
}

struct probe_constants probe_call_write_constants(struct writer *out, uint16_t first_index)
{
    struct pool pool = {out, first_index};
    struct probe_constants constants;
    uint16_t class = add_class(&pool, PROBE_CLASS);
    uint16_t usual = add_text(&pool, PROBE_DESCRIPTOR);
    for (int probe = 0; probe < PROBE_KINDS; probe++) {
        uint16_t name = add_text(&pool, probes[probe].name);
        uint16_t descriptor =
            probes[probe].descriptor ? add_text(&pool, probes[probe].descriptor) : usual;
        uint16_t name_and_type = add_pair(&pool, CONSTANT_NAME_AND_TYPE, name, descriptor);
        constants.methods[probe] = add_pair(&pool, CONSTANT_METHOD, class, name_and_type);
    }
    uint16_t find = add_text(&pool, DELEGATION_NAME);
    find = add_pair(&pool, CONSTANT_NAME_AND_TYPE, find, add_text(&pool, DELEGATION_DESCRIPTOR));
    constants.find = add_pair(&pool, CONSTANT_METHOD, class, find);
    constants.class = add_class(&pool, "java/lang/Class");
    constants.throwable = add_class(&pool, "java/lang/Throwable");
    constants.stack_map_table = add_text(&pool, "StackMapTable");
    return constants;
}

void probe_call_write(struct writer *out, const struct probe_constants *constants, enum probe probe,
                      uint32_t id)
{
    write_u1(out, OP_SIPUSH);
    write_u2(out, id >> 8);
    write_u1(out, OP_BIPUSH);
    write_u1(out, id);
    write_u1(out, OP_INVOKESTATIC);
    write_u2(out, constants->methods[probe]);
}

void probe_call_write_conditional(struct writer *out, const struct probe_constants *constants,
                                  enum probe probe, struct callee callee, uint16_t superclass)
{
    size_t end = out->size + CONDITIONAL_CALL_SIZE;
    write_u1(out, probe == PROBE_COUNT_BY_RECEIVER ? OP_DUP : OP_LDC_W);
    if (probe == PROBE_COUNT_BY_SUPERCLASS)
        write_u2(out, superclass);
    write_u1(out, OP_SIPUSH);
    write_u2(out, callee.overridable);
    probe_call_write(out, constants, probe, callee.id);
    while (out->size < end && !out->failed)
        write_u1(out, OP_NOP);
}

void probe_call_write_delegation(struct writer *out, const struct probe_constants *constants)
{
    static const uint8_t rest[] = {OP_DUP, OP_IFNULL, 0, 4, OP_ARETURN, OP_POP, OP_NOP, OP_NOP};
    write_u1(out, OP_ALOAD_1);
    write_u1(out, OP_INVOKESTATIC);
    write_u2(out, constants->find);
    write_span(out, (struct span){rest, sizeof rest});
}

bool probe_call_is_in(const struct class_file *file, struct span code)
{
    for (struct instruction instruction = {0}; instruction_next(code, &instruction);)
        if (instruction.opcode == OP_INVOKESTATIC &&
            span_is(
                class_file_method_reference(file, instruction_constant(&instruction)).class_name,
                PROBE_CLASS))
            return true;
    return false;
}

uint32_t probe_call_first_id(struct span code)
{
    struct reader reader = {.rest = code};
    if (code.size > 0 && code.data[0] == OP_ALOAD_1)
        read_span(&reader, DELEGATION_SIZE);
    if (read_u1(&reader) != OP_SIPUSH)
        return 0;
    uint16_t high = read_u2(&reader);
    if (read_u1(&reader) != OP_BIPUSH)
        return 0;
    uint8_t low = read_u1(&reader);
    return read_u1(&reader) == OP_INVOKESTATIC ? probe_call_id(high, low) : 0;
}
