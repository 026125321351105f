/* What each instruction does, but for the jumps. The interpreter and machine code call these. */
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

static uint64_t get_element(struct vm *vm, const struct script_schema *schema, uint64_t *keys)
{
    const uint64_t *element = vm_find_element(vm, schema, keys);
    return element ? *element : 0;
}

static uint64_t address_or_null(const struct vm *vm, const uint64_t *element)
{
    return element ? vm_address(vm, element) : 0;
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

/* The operands of the instruction. */
#define A             vm->registers[it.a]
#define B             vm->registers[it.b]
#define C             vm->registers[it.c]
#define K             it.k
#define VARIABLE      ((uint64_t *)(vm->spaces[it.b] + K))
#define SCHEMA        ((const struct script_schema *)((const uint8_t *)vm->program + K))
#define FIRST_KEY     vm->registers[it.b + 1]
#define IS_DENSE      (FIRST_KEY < SCRIPT_DENSE_KEYS)
#define DENSE_ELEMENT vm->thread->variables[SCHEMA->dense + FIRST_KEY]

/* clang-format off */
#define OPERATIONS(X)                                                                              \
    X(CONSTANT, A = (int64_t)K)                                                                    \
    X(HIGH_HALF, A = (uint32_t)A | (uint64_t)K << 32)                                              \
    X(MOVE, A = B)                                                                                 \
    X(ADD_CONSTANT, A = B + K)                                                                     \
    X(ADD, A = B + C)                                                                              \
    X(SUBTRACT, A = B - C)                                                                         \
    X(MULTIPLY, A = B * C)                                                                         \
    X(DIVIDE, A = divide(vm, B, C, K))                                                             \
    X(REMAINDER, A = B - C * divide(vm, B, C, K))                                                  \
    X(SHIFT_RIGHT, A = K ? (uint64_t)((int64_t)B >> (C & 63)) : B >> (C & 63))                     \
    X(LESS, A = K ? (int64_t)B < (int64_t)C : B < C)                                               \
    X(LESS_OR_EQUAL, A = K ? (int64_t)B <= (int64_t)C : B <= C)                                    \
    X(SHIFT_LEFT, A = B << (C & 63))                                                               \
    X(AND, A = B & C)                                                                              \
    X(OR, A = B | C)                                                                               \
    X(XOR, A = B ^ C)                                                                              \
    X(EQUAL, A = B == C)                                                                           \
    X(NOT_EQUAL, A = B != C)                                                                       \
    X(NEGATE, A = -A)                                                                              \
    X(COMPLEMENT, A = ~A)                                                                          \
    X(IS_ZERO, A = !A)                                                                             \
    X(IS_SET, A = !!A)                                                                             \
    X(EXTEND_SIGN, A = (int64_t)(A << (64 - K)) >> (64 - K))                                       \
    X(EXTEND_ZERO, A = A << (64 - K) >> (64 - K))                                                  \
    X(GET, A = *VARIABLE)                                                                          \
    X(SET, *VARIABLE = A)                                                                          \
    X(STEP, A = *VARIABLE += (int8_t)it.c)                                                         \
    X(ADDRESS, A = vm_address(vm, VARIABLE))                                                       \
    X(ARGUMENT, A = vm_argument(vm, K, it.b))                                                      \
    X(TIMESTAMP, A = vm_timestamp(vm))                                                             \
    X(BUILTIN, A = vm_builtin(vm, K))                                                              \
    X(LOAD, A = load(vm, B, K))                                                                    \
    X(STORE, store(vm, B, A, K, it.c))                                                             \
    X(COPY, copy(vm, B, A, K, it.c))                                                               \
    X(COPY_STRING, copy_string(vm, B, A, K, K, it.c))                                              \
    X(COPY_TEXT, copy_string(vm, B, A, K, K - 1, it.c))                                            \
    X(CHECK_INDEX, if (A >= (uint64_t)K) vm_fault(vm, FAULT_BAD_ADDRESS, B + A))                   \
    X(ELEMENT_GET, A = get_element(vm, SCHEMA, &B))                                                \
    X(ELEMENT_SET, set_element(vm, SCHEMA, &B, A))                                                 \
    X(DENSE_GET, A = IS_DENSE ? DENSE_ELEMENT : get_element(vm, SCHEMA, &B))                       \
    X(DENSE_SET, if (IS_DENSE) DENSE_ELEMENT = A; else set_element(vm, SCHEMA, &B, A))             \
    X(ELEMENT_FIND, A = address_or_null(vm, vm_find_element(vm, SCHEMA, &B)))                      \
    X(ELEMENT_CREATE, A = address_or_null(vm, vm_create_element(vm, SCHEMA, &B)))                  \
    X(ELEMENT_DELETE, vm_delete_element(vm, SCHEMA, &B))                                           \
    X(AGGREGATE, vm_aggregate(vm, SCHEMA, &B, A, C))                                               \
    X(CALL, A = vm_call(vm, K, &A, it.b))                                                          \
    X(RECORD, vm_record_word(vm, K))                                                               \
    X(PUT, vm_record_value(vm, A, it.b, K))
/* clang-format on */

#define DEFINE(name, statement)                                                                    \
    static bool run_##name(struct vm *vm, struct script_instruction it)                            \
    {                                                                                              \
        statement;                                                                                 \
        return vm->fault;                                                                          \
    }
OPERATIONS(DEFINE)

static bool run_SPLIT(struct vm *vm, struct script_instruction it __attribute__((unused)))
{
    vm_commit(vm);
    return vm->exited;
}

#define LIST(name, statement) [OP_##name] = run_##name,
vm_operation *const vm_operations[OP_COUNT] = {[OP_SPLIT] = run_SPLIT, OPERATIONS(LIST)};
