/*
 * Each clause becomes a function, a vm_clause. Its registers stay in struct vm, so that any
 * instruction can be a call of its entry in vm_operations, just as in the interpreter. Only
 * arithmetic, jumps and variables at fixed places are done in line. Those need no check that the
 * compiler has not made, so a script can do nothing here that it could not do if interpreted.
 */
#include "d/compiler/native.h"

#include <string.h>
#include <sys/mman.h>

#include "arch/d_assembler.h"
#include "d/vm/vm.h"

enum {
    NO_REGISTER = SCRIPT_REGISTERS
};

struct translator {
    const struct d_program *program;
    GByteArray *code;
    GHashTable *jumps; /* an instruction's index -> GArray of the marks of the jumps to it */
    guint entry;       /* of the clause */
    guint index;       /* of the instruction */
    unsigned held;     /* the register whose value the accumulator has */
};

static int32_t offset_of(unsigned number)
{
    return offsetof(struct vm, registers) + number * sizeof(uint64_t);
}

static void load(struct translator *translator, unsigned number)
{
    if (translator->held != number)
        d_asm_load(translator->code, D_ASM_BASE, offset_of(number));
    translator->held = number;
}

static void store(struct translator *translator, unsigned number)
{
    d_asm_store(translator->code, D_ASM_BASE, offset_of(number));
    translator->held = number;
}

static void point_at_space(const struct translator *translator, enum script_space space)
{
    d_asm_point(translator->code, offsetof(struct vm, spaces) + space * sizeof(uint8_t *));
}

static void call(struct translator *translator, struct script_instruction instruction)
{
    uint64_t argument;
    memcpy(&argument, &instruction, sizeof argument);
    d_asm_point(translator->code, offsetof(struct vm, operations));
    d_asm_call(translator->code, instruction.opcode * sizeof(vm_operation *), argument,
               translator->entry, translator->index);
    translator->held = NO_REGISTER;
}

static void jump(struct translator *translator, struct script_instruction instruction)
{
    void *target = GUINT_TO_POINTER(translator->index + 1 + instruction.k);
    GArray *marks = g_hash_table_lookup(translator->jumps, target);
    if (!marks)
        g_hash_table_insert(translator->jumps, target,
                            marks = g_array_new(false, false, sizeof(guint)));
    if (instruction.opcode != OP_JUMP)
        load(translator, instruction.a);
    guint mark = instruction.opcode == OP_JUMP
                     ? d_asm_jump(translator->code)
                     : d_asm_jump_if(translator->code, instruction.opcode == OP_JUMP_IF_ZERO, 1);
    g_array_append_val(marks, mark);
}

static void land_jumps(struct translator *translator)
{
    GArray *marks = g_hash_table_lookup(translator->jumps, GUINT_TO_POINTER(translator->index));
    for (guint i = 0; marks && i < marks->len; i++) {
        d_asm_land(translator->code, g_array_index(marks, guint, i));
        translator->held = NO_REGISTER;
    }
}

static void binary(struct translator *translator, struct script_instruction instruction,
                   enum d_asm_operation operation)
{
    load(translator, instruction.b);
    d_asm_operate(translator->code, operation, offset_of(instruction.c));
    store(translator, instruction.a);
}

/* a = `left` `operation` a */
static void unary(struct translator *translator, struct script_instruction instruction,
                  int32_t left, enum d_asm_operation operation)
{
    d_asm_constant(translator->code, left);
    d_asm_operate(translator->code, operation, offset_of(instruction.a));
    store(translator, instruction.a);
}

static void step(struct translator *translator, struct script_instruction instruction)
{
    GByteArray *code = translator->code;
    point_at_space(translator, instruction.b);
    d_asm_load(code, D_ASM_POINTER, instruction.k);
    d_asm_add(code, (int8_t)instruction.c);
    d_asm_store(code, D_ASM_POINTER, instruction.k);
    store(translator, instruction.a);
}

/* A key beyond the dense elements is left to the operation. */
static void access_dense(struct translator *translator, struct script_instruction instruction)
{
    GByteArray *code = translator->code;
    const struct script_schema *schema =
        (const void *)(translator->program->bytecode->data + instruction.k);
    int32_t offset = schema->dense * sizeof(uint64_t);

    load(translator, instruction.b + 1);
    guint is_dense = d_asm_jump_if(code, true, SCRIPT_DENSE_KEYS);
    call(translator, instruction);
    d_asm_load(code, D_ASM_BASE, offset_of(instruction.a));
    guint done = d_asm_jump(code);

    d_asm_land(code, is_dense);
    point_at_space(translator, SPACE_THREAD);
    d_asm_index(code);
    if (instruction.opcode == OP_DENSE_GET) {
        d_asm_load(code, D_ASM_POINTER, offset);
        store(translator, instruction.a);
    } else {
        load(translator, instruction.a);
        d_asm_store(code, D_ASM_POINTER, offset);
    }
    d_asm_land(code, done);
}

static void translate(struct translator *translator, struct script_instruction instruction)
{
    static const enum d_asm_operation operations[] = {[OP_ADD] = D_ASM_ADD,
                                                      [OP_SUBTRACT] = D_ASM_SUBTRACT,
                                                      [OP_MULTIPLY] = D_ASM_MULTIPLY,
                                                      [OP_AND] = D_ASM_AND,
                                                      [OP_OR] = D_ASM_OR,
                                                      [OP_XOR] = D_ASM_XOR,
                                                      [OP_EQUAL] = D_ASM_EQUAL,
                                                      [OP_NOT_EQUAL] = D_ASM_NOT_EQUAL};
    GByteArray *code = translator->code;

    switch (instruction.opcode) {
    case OP_END:
        d_asm_return(code, translator->index);
        break;
    case OP_JUMP:
    case OP_JUMP_IF_ZERO:
    case OP_JUMP_IF_SET:
        jump(translator, instruction);
        break;
    case OP_CONSTANT:
        d_asm_constant(code, instruction.k);
        store(translator, instruction.a);
        break;
    case OP_MOVE:
        load(translator, instruction.b);
        store(translator, instruction.a);
        break;
    case OP_ADD_CONSTANT:
        load(translator, instruction.b);
        d_asm_add(code, instruction.k);
        store(translator, instruction.a);
        break;
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY:
    case OP_AND:
    case OP_OR:
    case OP_XOR:
    case OP_EQUAL:
    case OP_NOT_EQUAL:
        binary(translator, instruction, operations[instruction.opcode]);
        break;
    case OP_LESS:
        binary(translator, instruction, instruction.k ? D_ASM_LESS : D_ASM_BELOW);
        break;
    case OP_LESS_OR_EQUAL:
        binary(translator, instruction, instruction.k ? D_ASM_LESS_OR_EQUAL : D_ASM_BELOW_OR_EQUAL);
        break;
    case OP_IS_ZERO:
    case OP_IS_SET:
        unary(translator, instruction, 0,
              instruction.opcode == OP_IS_ZERO ? D_ASM_EQUAL : D_ASM_NOT_EQUAL);
        break;
    case OP_EXTEND_SIGN:
    case OP_EXTEND_ZERO:
        load(translator, instruction.a);
        d_asm_extend(code, instruction.k, instruction.opcode == OP_EXTEND_SIGN);
        store(translator, instruction.a);
        break;
    case OP_GET:
        point_at_space(translator, instruction.b);
        d_asm_load(code, D_ASM_POINTER, instruction.k);
        store(translator, instruction.a);
        break;
    case OP_SET:
        load(translator, instruction.a);
        point_at_space(translator, instruction.b);
        d_asm_store(code, D_ASM_POINTER, instruction.k);
        break;
    case OP_STEP:
        step(translator, instruction);
        break;
    case OP_DENSE_GET:
    case OP_DENSE_SET:
        access_dense(translator, instruction);
        break;
    default:
        call(translator, instruction);
    }
}

GByteArray *d_native_translate(struct d_program *program, const GArray *instructions)
{
    const struct script_instruction *all = (const void *)instructions->data;
    g_autoptr(GHashTable) jumps =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autofree guint *entries = g_new0(guint, instructions->len);
    struct translator translator = {program, g_byte_array_new(), jumps, 0, 0, NO_REGISTER};

    for (guint i = 0; i < instructions->len; translator.index = ++i) {
        if (!i || all[i - 1].opcode == OP_END) {
            entries[i] = translator.entry = d_asm_function(translator.code);
            translator.held = NO_REGISTER;
        }
        land_jumps(&translator);
        translate(&translator, all[i]);
        if (translator.code->len > SCRIPT_NATIVE_LIMIT)
            return g_byte_array_set_size(translator.code, 0);
    }
    for (guint i = 0; i < program->descriptions->len; i++) {
        struct d_description *description = program->descriptions->pdata[i];
        description->native = entries[description->code];
    }
    return translator.code;
}

void *d_native_map(const GByteArray *code)
{
    void *copy = mmap(NULL, code->len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return NULL;
    memcpy(copy, code->data, code->len);
    if (mprotect(copy, code->len, PROT_READ | PROT_EXEC) == 0)
        return copy;
    munmap(copy, code->len);
    return NULL;
}
