/* The instruction loop. */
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

static void copy_string(struct vm *vm, uint64_t to, uint64_t from, size_t size, bool proved)
{
    struct text text = from ? vm_text_up_to(vm, from, size - 1) : (struct text){"", 0};
    char *destination = vm_writable(vm, to, text.length + 1, proved);
    if (destination && !vm->fault) {
        vm_copy(destination, text.bytes, text.length);
        destination[text.length] = '\0';
    }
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

/* In the switch, `continue` follows what cannot fault and `break` what can. */
const struct script_instruction *vm_run(struct vm *vm, const struct script_instruction *code)
{
    uint64_t registers[SCRIPT_REGISTERS];
    uint8_t *const spaces[SPACE_COUNT] = {
        [SPACE_GLOBAL] = vm->observer_memory + vm->program->globals,
        [SPACE_THREAD] = (uint8_t *)vm->thread->variables,
        [SPACE_CLAUSE] = (uint8_t *)vm->workspace->variables,
        [SPACE_CONSTANT] = vm->observer_memory,
    };

#define A        registers[code->a]
#define B        registers[code->b]
#define C        registers[code->c]
#define K        code->k
#define VARIABLE ((uint64_t *)(spaces[code->b] + K))
#define SCHEMA   ((const struct script_schema *)((const uint8_t *)vm->program + K))

    for (;; code++) {
        uint64_t *element;
        switch ((enum script_opcode)code->opcode) {
        case OP_END:
            return code;
        case OP_CONSTANT:
            A = (int64_t)K;
            continue;
        case OP_HIGH_HALF:
            A = (uint32_t)A | (uint64_t)K << 32;
            continue;
        case OP_MOVE:
            A = B;
            continue;
        case OP_ADD_CONSTANT:
            A = B + K;
            continue;
        case OP_ADD:
            A = B + C;
            continue;
        case OP_SUBTRACT:
            A = B - C;
            continue;
        case OP_MULTIPLY:
            A = B * C;
            continue;
        case OP_DIVIDE:
            A = divide(vm, B, C, K);
            break;
        case OP_REMAINDER:
            A = B - C * divide(vm, B, C, K);
            break;
        case OP_SHIFT_RIGHT:
            A = K ? (uint64_t)((int64_t)B >> (C & 63)) : B >> (C & 63);
            continue;
        case OP_LESS:
            A = K ? (int64_t)B < (int64_t)C : B < C;
            continue;
        case OP_LESS_OR_EQUAL:
            A = K ? (int64_t)B <= (int64_t)C : B <= C;
            continue;
        case OP_SHIFT_LEFT:
            A = B << (C & 63);
            continue;
        case OP_AND:
            A = B & C;
            continue;
        case OP_OR:
            A = B | C;
            continue;
        case OP_XOR:
            A = B ^ C;
            continue;
        case OP_EQUAL:
            A = B == C;
            continue;
        case OP_NOT_EQUAL:
            A = B != C;
            continue;
        case OP_NEGATE:
            A = -A;
            continue;
        case OP_COMPLEMENT:
            A = ~A;
            continue;
        case OP_IS_ZERO:
            A = !A;
            continue;
        case OP_IS_SET:
            A = !!A;
            continue;
        case OP_EXTEND_SIGN:
            A = (int64_t)(A << (64 - K)) >> (64 - K);
            continue;
        case OP_EXTEND_ZERO:
            A = A << (64 - K) >> (64 - K);
            continue;
        case OP_JUMP:
            code += K;
            continue;
        case OP_JUMP_IF_ZERO:
            if (!A)
                code += K;
            continue;
        case OP_JUMP_IF_SET:
            if (A)
                code += K;
            continue;
        case OP_GET:
            A = *VARIABLE;
            continue;
        case OP_SET:
            *VARIABLE = A;
            continue;
        case OP_ADDRESS:
            A = vm_address(vm, VARIABLE);
            continue;
        case OP_ARGUMENT:
            A = vm_argument(vm, K);
            break;
        case OP_BUILTIN:
            A = vm_builtin(vm, K);
            break;
        case OP_LOAD:
            A = load(vm, B, K);
            break;
        case OP_STORE:
            store(vm, B, A, K, code->c);
            break;
        case OP_COPY:
            copy(vm, B, A, K, code->c);
            break;
        case OP_COPY_STRING:
            copy_string(vm, B, A, K, code->c);
            break;
        case OP_CHECK_INDEX:
            if (A >= (uint64_t)K)
                vm_fault(vm, FAULT_BAD_ADDRESS, B + A);
            break;
        case OP_ELEMENT_GET:
            element = vm_find_element(vm, SCHEMA, &B);
            A = element ? *element : 0;
            break;
        case OP_ELEMENT_SET:
            set_element(vm, SCHEMA, &B, A);
            break;
        case OP_ELEMENT_FIND:
            element = vm_find_element(vm, SCHEMA, &B);
            A = element ? vm_address(vm, element) : 0;
            break;
        case OP_ELEMENT_CREATE:
            element = vm_create_element(vm, SCHEMA, &B);
            A = element ? vm_address(vm, element) : 0;
            break;
        case OP_ELEMENT_DELETE:
            vm_delete_element(vm, SCHEMA, &B);
            break;
        case OP_AGGREGATE:
            vm_aggregate(vm, SCHEMA, &B, A, C);
            break;
        case OP_CALL:
            A = vm_call(vm, K, &A, code->b);
            break;
        case OP_RECORD:
            vm_record_word(vm, K);
            continue;
        case OP_PUT:
            vm_record_value(vm, A, code->b, K);
            break;
        case OP_SPLIT:
            vm_commit(vm);
            if (vm->exited)
                return code;
            continue;
        default:
            __builtin_unreachable();
        }
        if (vm->fault)
            return code;
    }
}
