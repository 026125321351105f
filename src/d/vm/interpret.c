/* The instruction loop. */
#include "d/vm/machine.h"

static uint64_t divide(struct machine *machine, uint64_t left, uint64_t right, bool is_signed)
{
    if (!right)
        return machine_fault(machine, FAULT_DIVISION_BY_ZERO, 0);
    if (!is_signed)
        return left / right;
    /* The processor traps on INT64_MIN / -1. */
    return right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
}

static uint64_t load(struct machine *machine, uint64_t address, size_t size)
{
    uint64_t value = 0;
    machine_read(machine, &value, address, size);
    return value;
}

static void store(struct machine *machine, uint64_t address, uint64_t value, size_t size,
                  bool proved)
{
    uint8_t *to = machine_writable(machine, address, size, proved);
    for (size_t i = 0; to && i < size; i++)
        to[i] = value >> 8 * i;
}

static void copy(struct machine *machine, uint64_t to, uint64_t from, size_t size, bool proved)
{
    void *destination = machine_writable(machine, to, size, proved);
    if (destination)
        machine_read(machine, destination, from, size);
}

static void copy_string(struct machine *machine, uint64_t to, uint64_t from, size_t size,
                        bool proved)
{
    struct text text = from ? machine_text_up_to(machine, from, size - 1) : (struct text){"", 0};
    char *destination = machine_writable(machine, to, text.length + 1, proved);
    if (destination && !machine->fault) {
        machine_copy(destination, text.bytes, text.length);
        destination[text.length] = '\0';
    }
}

static void set_element(struct machine *machine, const struct script_shape *shape, uint64_t *keys,
                        uint64_t value)
{
    if (!value) {
        machine_delete_element(machine, shape, keys);
        return;
    }
    uint64_t *element = machine_create_element(machine, shape, keys);
    if (element)
        *element = value;
}

/* In the switch, `continue` follows what cannot fault and `break` what can. */
const struct script_instruction *machine_run(struct machine *machine,
                                             const struct script_instruction *code)
{
    uint64_t registers[SCRIPT_REGISTERS];
    uint8_t *const spaces[SPACE_COUNT] = {
        [SPACE_GLOBAL] = machine->region + machine->program->globals,
        [SPACE_THREAD] = (uint8_t *)machine->thread->variables,
        [SPACE_CLAUSE] = (uint8_t *)machine->workspace->variables,
        [SPACE_REGION] = machine->region,
    };

#define A        registers[code->a]
#define B        registers[code->b]
#define C        registers[code->c]
#define K        code->k
#define VARIABLE ((uint64_t *)(spaces[code->b] + K))
#define SHAPE    ((const struct script_shape *)((const uint8_t *)machine->program + K))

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
            A = divide(machine, B, C, K);
            break;
        case OP_REMAINDER:
            A = B - C * divide(machine, B, C, K);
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
            A = machine_address(machine, VARIABLE);
            continue;
        case OP_ARGUMENT:
            A = machine_argument(machine, K);
            break;
        case OP_BUILTIN:
            A = machine_builtin(machine, K);
            break;
        case OP_LOAD:
            A = load(machine, B, K);
            break;
        case OP_STORE:
            store(machine, B, A, K, code->c);
            break;
        case OP_COPY:
            copy(machine, B, A, K, code->c);
            break;
        case OP_COPY_STRING:
            copy_string(machine, B, A, K, code->c);
            break;
        case OP_CHECK_INDEX:
            if (A >= (uint64_t)K)
                machine_fault(machine, FAULT_BAD_ADDRESS, B + A);
            break;
        case OP_ELEMENT_GET:
            element = machine_find_element(machine, SHAPE, &B);
            A = element ? *element : 0;
            break;
        case OP_ELEMENT_SET:
            set_element(machine, SHAPE, &B, A);
            break;
        case OP_ELEMENT_FIND:
            element = machine_find_element(machine, SHAPE, &B);
            A = element ? machine_address(machine, element) : 0;
            break;
        case OP_ELEMENT_CREATE:
            element = machine_create_element(machine, SHAPE, &B);
            A = element ? machine_address(machine, element) : 0;
            break;
        case OP_ELEMENT_DELETE:
            machine_delete_element(machine, SHAPE, &B);
            break;
        case OP_AGGREGATE:
            machine_aggregate(machine, SHAPE, &B, A, C);
            break;
        case OP_CALL:
            A = machine_call(machine, K, &A, code->b);
            break;
        case OP_RECORD:
            machine_record_word(machine, K);
            continue;
        case OP_PUT:
            machine_record_value(machine, A, code->b, K);
            break;
        case OP_SPLIT:
            machine_commit(machine);
            if (machine->exited)
                return code;
            continue;
        default:
            __builtin_unreachable();
        }
        if (machine->fault)
            return code;
    }
}
