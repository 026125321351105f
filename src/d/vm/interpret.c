/*
 * The instruction loop, which runs all the clauses of a firing.
 *
 * It is threaded: each instruction ends in a jump of its own to the next, so the processor predicts
 * a clause's sequence of instructions. What hot probes use (variables, arguments, timestamp) is
 * done here, and all else is a call.
 */
#include "agent/observer.h"
#include "d/vm/vm.h"

static uint64_t divide(struct vm *vm, uint64_t left, uint64_t right, bool is_signed)
{
    if (!right)
        return vm_fault(vm, FAULT_DIVISION_BY_ZERO, 0);
    if (!is_signed)
        return left / right;
    /* The processor traps on INT64_MIN / -1. */
    return right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
}

static uint64_t load(struct vm *vm, uint64_t address, size_t size)
{
    uint64_t value = 0;
    vm_read(vm, &value, address, size);
    return value;
}

static void store(struct vm *vm, uint64_t address, uint64_t value, size_t size, bool proved)
{
    uint8_t *to = vm_writable(vm, address, size, proved);
    for (size_t i = 0; to && i < size; i++)
        to[i] = value >> 8 * i;
}

static void copy(struct vm *vm, uint64_t to, uint64_t from, size_t size, bool proved)
{
    void *destination = vm_writable(vm, to, size, proved);
    if (destination)
        vm_read(vm, destination, from, size);
}

static void copy_string(struct vm *vm, uint64_t to, uint64_t from, size_t size, size_t max_length,
                        bool proved)
{
    struct text text = from ? vm_text_up_to(vm, from, max_length) : (struct text){"", 0};
    bool has_nul = text.length < size;
    char *destination = vm_writable(vm, to, text.length + has_nul, proved);
    if (!destination || vm->fault)
        return;
    vm_copy(destination, text.bytes, text.length);
    if (has_nul)
        destination[text.length] = '\0';
}

static void set_element(struct vm *vm, const struct script_schema *schema, uint64_t *keys,
                        uint64_t value)
{
    if (!value) {
        vm_delete_element(vm, schema, keys);
        return;
    }
    uint64_t *element = vm_create_element(vm, schema, keys);
    if (element)
        *element = value;
}

/* The operands of the current instruction. */
#define A             registers[code->a]
#define B             registers[code->b]
#define C             registers[code->c]
#define K             code->k
#define VARIABLE      ((uint64_t *)(spaces[code->b] + K))
#define SCHEMA        ((const struct script_schema *)((const uint8_t *)program + K))
#define FIRST_KEY     registers[code->b + 1]
#define DENSE_ELEMENT ((uint64_t *)spaces[SPACE_THREAD])[SCHEMA->dense + FIRST_KEY]

#define NEXT                                                                                       \
    do {                                                                                           \
        goto *handlers[(++code)->opcode];                                                          \
    } while (0)
#define NEXT_UNLESS_FAULT                                                                          \
    if (__builtin_expect(vm->fault, 0))                                                            \
        goto END;                                                                                  \
    NEXT
#define HANDLER(name) [OP_##name] = &&name

void vm_run_clauses(struct vm *vm)
{
    static const void *const handlers[] = {
        HANDLER(END),
        HANDLER(CONSTANT),
        HANDLER(HIGH_HALF),
        HANDLER(MOVE),
        HANDLER(ADD_CONSTANT),
        HANDLER(ADD),
        HANDLER(SUBTRACT),
        HANDLER(MULTIPLY),
        HANDLER(DIVIDE),
        HANDLER(REMAINDER),
        HANDLER(SHIFT_RIGHT),
        HANDLER(LESS),
        HANDLER(LESS_OR_EQUAL),
        HANDLER(SHIFT_LEFT),
        HANDLER(AND),
        HANDLER(OR),
        HANDLER(XOR),
        HANDLER(EQUAL),
        HANDLER(NOT_EQUAL),
        HANDLER(NEGATE),
        HANDLER(COMPLEMENT),
        HANDLER(IS_ZERO),
        HANDLER(IS_SET),
        HANDLER(EXTEND_SIGN),
        HANDLER(EXTEND_ZERO),
        HANDLER(JUMP),
        HANDLER(JUMP_IF_ZERO),
        HANDLER(JUMP_IF_SET),
        HANDLER(GET),
        HANDLER(SET),
        HANDLER(STEP),
        HANDLER(STEP_LATER),
        HANDLER(ADDRESS),
        HANDLER(ARGUMENT),
        HANDLER(TIMESTAMP),
        HANDLER(BUILTIN),
        HANDLER(LOAD),
        HANDLER(STORE),
        HANDLER(COPY),
        HANDLER(COPY_STRING),
        HANDLER(COPY_TEXT),
        HANDLER(CHECK_INDEX),
        HANDLER(DENSE_GET),
        HANDLER(DENSE_SET),
        HANDLER(ELEMENT_GET),
        HANDLER(ELEMENT_SET),
        HANDLER(ELEMENT_FIND),
        HANDLER(ELEMENT_CREATE),
        HANDLER(ELEMENT_DELETE),
        HANDLER(AGGREGATE),
        HANDLER(CALL),
        HANDLER(RECORD),
        HANDLER(PUT),
        HANDLER(SPLIT),
    };
    const struct script_program *program = vm->program;
    const struct script_site *site = vm->firing->site;
    uint8_t *const spaces[SPACE_COUNT] = {
        [SPACE_GLOBAL] = vm->observer_memory + program->globals,
        [SPACE_THREAD] = (uint8_t *)vm->thread->variables,
        [SPACE_CLAUSE] = (uint8_t *)vm->workspace->variables,
        [SPACE_CONSTANT] = vm->observer_memory,
    };
    uint64_t registers[SCRIPT_REGISTERS], *element;

    for (uint32_t i = 0; i < site->enabling_count && !vm->exited; i++) {
        struct script_enabling enabling = site->enablings[i];
        if (enabling.only_pid && enabling.only_pid != (uint32_t)vm->firing->pid)
            continue;
        vm->enabling = i;
        vm->timestamp = vm->firing->timestamp;
        vm->scratch_next = program->scratch;
        const struct script_instruction *code = vm_code(vm) + enabling.code;
        goto *handlers[code->opcode];

    CONSTANT:
        A = (int64_t)K;
        NEXT;
    HIGH_HALF:
        A = (uint32_t)A | (uint64_t)K << 32;
        NEXT;
    MOVE:
        A = B;
        NEXT;
    ADD_CONSTANT:
        A = B + K;
        NEXT;
    ADD:
        A = B + C;
        NEXT;
    SUBTRACT:
        A = B - C;
        NEXT;
    MULTIPLY:
        A = B * C;
        NEXT;
    DIVIDE:
        A = divide(vm, B, C, K);
        NEXT_UNLESS_FAULT;
    REMAINDER:
        A = B - C * divide(vm, B, C, K);
        NEXT_UNLESS_FAULT;
    SHIFT_RIGHT:
        A = K ? (uint64_t)((int64_t)B >> (C & 63)) : B >> (C & 63);
        NEXT;
    LESS:
        A = K ? (int64_t)B < (int64_t)C : B < C;
        NEXT;
    LESS_OR_EQUAL:
        A = K ? (int64_t)B <= (int64_t)C : B <= C;
        NEXT;
    SHIFT_LEFT:
        A = B << (C & 63);
        NEXT;
    AND:
        A = B & C;
        NEXT;
    OR:
        A = B | C;
        NEXT;
    XOR:
        A = B ^ C;
        NEXT;
    EQUAL:
        A = B == C;
        NEXT;
    NOT_EQUAL:
        A = B != C;
        NEXT;
    NEGATE:
        A = -A;
        NEXT;
    COMPLEMENT:
        A = ~A;
        NEXT;
    IS_ZERO:
        A = !A;
        NEXT;
    IS_SET:
        A = !!A;
        NEXT;
    EXTEND_SIGN:
        A = (int64_t)(A << (64 - K)) >> (64 - K);
        NEXT;
    EXTEND_ZERO:
        A = A << (64 - K) >> (64 - K);
        NEXT;
    JUMP:
        code += K;
        NEXT;
    JUMP_IF_ZERO:
        if (!A)
            code += K;
        NEXT;
    JUMP_IF_SET:
        if (A)
            code += K;
        NEXT;
    GET:
        A = *VARIABLE;
        NEXT;
    SET:
        *VARIABLE = A;
        NEXT;
    STEP:
        A = *VARIABLE += (int8_t)code->c;
        NEXT;
    STEP_LATER:
        A = *VARIABLE;
        *VARIABLE = A + (int8_t)code->c;
        NEXT;
    ADDRESS:
        A = vm_address(vm, VARIABLE);
        NEXT;
    ARGUMENT:
        A = vm_argument(vm, K, code->b);
        NEXT_UNLESS_FAULT;
    TIMESTAMP:
        A = vm_timestamp(vm);
        NEXT;
    BUILTIN:
        A = vm_builtin(vm, K);
        NEXT_UNLESS_FAULT;
    LOAD:
        A = load(vm, B, K);
        NEXT_UNLESS_FAULT;
    STORE:
        store(vm, B, A, K, code->c);
        NEXT_UNLESS_FAULT;
    COPY:
        copy(vm, B, A, K, code->c);
        NEXT_UNLESS_FAULT;
    COPY_STRING:
        copy_string(vm, B, A, K, K, code->c);
        NEXT_UNLESS_FAULT;
    COPY_TEXT:
        copy_string(vm, B, A, K, K - 1, code->c);
        NEXT_UNLESS_FAULT;
    CHECK_INDEX:
        if (A >= (uint64_t)K)
            vm_fault(vm, FAULT_BAD_ADDRESS, B + A);
        NEXT_UNLESS_FAULT;
    DENSE_GET:
        if (FIRST_KEY >= SCRIPT_DENSE_KEYS)
            goto ELEMENT_GET;
        A = DENSE_ELEMENT;
        NEXT;
    DENSE_SET:
        if (FIRST_KEY >= SCRIPT_DENSE_KEYS)
            goto ELEMENT_SET;
        DENSE_ELEMENT = A;
        NEXT;
    ELEMENT_GET:
        element = vm_find_element(vm, SCHEMA, &B);
        A = element ? *element : 0;
        NEXT_UNLESS_FAULT;
    ELEMENT_SET:
        set_element(vm, SCHEMA, &B, A);
        NEXT_UNLESS_FAULT;
    ELEMENT_FIND:
        element = vm_find_element(vm, SCHEMA, &B);
        A = element ? vm_address(vm, element) : 0;
        NEXT_UNLESS_FAULT;
    ELEMENT_CREATE:
        element = vm_create_element(vm, SCHEMA, &B);
        A = element ? vm_address(vm, element) : 0;
        NEXT_UNLESS_FAULT;
    ELEMENT_DELETE:
        vm_delete_element(vm, SCHEMA, &B);
        NEXT_UNLESS_FAULT;
    AGGREGATE:
        vm_aggregate(vm, SCHEMA, &B, A, code->c ? C : 1);
        NEXT_UNLESS_FAULT;
    CALL:
        A = vm_call(vm, K, &A, code->b);
        NEXT_UNLESS_FAULT;
    RECORD:
        vm_record_word(vm, K);
        NEXT;
    PUT:
        vm_record_value(vm, A, code->b, K);
        NEXT_UNLESS_FAULT;
    SPLIT:
        vm_commit(vm);
        if (vm->exited)
            goto END;
        NEXT;
    END:
        if (vm->record_words | vm->fault)
            vm_end_clause(vm, code);
    }
}
