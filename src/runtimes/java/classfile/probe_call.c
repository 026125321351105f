#include "runtimes/java/classfile/probe_call.h"

#include "runtimes/java/classfile/instruction.h"

const char *const probe_names[PROBE_COUNT] = {"enter", "leave", "caught"};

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
    uint16_t descriptor = add_text(&pool, PROBE_DESCRIPTOR);
    for (int probe = 0; probe < PROBE_COUNT; probe++) {
        uint16_t name = add_text(&pool, probe_names[probe]);
        uint16_t name_and_type = add_pair(&pool, CONSTANT_NAME_AND_TYPE, name, descriptor);
        constants.methods[probe] = add_pair(&pool, CONSTANT_METHOD, class, name_and_type);
    }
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

bool probe_call_begins(const struct class_file *file, struct span code)
{
    static const uint8_t opcodes[] = {OP_SIPUSH, OP_BIPUSH, OP_INVOKESTATIC};
    struct instruction instruction = {0};
    for (size_t i = 0; i < sizeof opcodes; i++)
        if (!instruction_next(code, &instruction) || instruction.opcode != opcodes[i])
            return false;
    uint16_t method = instruction_constant(&instruction);
    return span_is(class_file_method_reference(file, method).class_name, PROBE_CLASS);
}
