/* See arch/d_operands.h. USDT notes use AT&T syntax: `%edi`, `$5`, `16(%rsp)`, `table(,%rax,8)`. */
#include "arch/d_operands.h"

#include <glib.h>
#include <string.h>

#include "arch/x86_64/d_registers.h"

/* `name` has no %. Sets `shift` for the registers that are the second byte of another. */
static int register_number(const char *name, uint8_t *shift)
{
    static const char *const spellings[D_REGISTER_COUNT][4] = {
        {"rax", "eax", "ax", "al"},
        {"rcx", "ecx", "cx", "cl"},
        {"rdx", "edx", "dx", "dl"},
        {"rbx", "ebx", "bx", "bl"},
        {"rbp", "ebp", "bp", "bpl"},
        {"rsi", "esi", "si", "sil"},
        {"rdi", "edi", "di", "dil"},
        {"r8", "r8d", "r8w", "r8b"},
        {"r9", "r9d", "r9w", "r9b"},
        {"r10", "r10d", "r10w", "r10b"},
        {"r11", "r11d", "r11w", "r11b"},
        {"r12", "r12d", "r12w", "r12b"},
        {"r13", "r13d", "r13w", "r13b"},
        {"r14", "r14d", "r14w", "r14b"},
        {"r15", "r15d", "r15w", "r15b"},
        [D_RSP] = {"rsp", "esp", "sp", "spl"},
        [D_RIP] = {"rip"}};
    static const char high_bytes[] = "acdb";

    for (int number = 0; number < D_REGISTER_COUNT; number++)
        for (size_t width = 0; width < G_N_ELEMENTS(*spellings); width++)
            if (!g_strcmp0(spellings[number][width], name))
                return number;
    if (!*name || !strchr(high_bytes, *name) || !g_str_equal(name + 1, "h"))
        return -1;
    *shift = 8;
    return strchr(high_bytes, *name) - high_bytes;
}

static bool parse_register(const char *text, uint8_t *number, uint8_t *shift)
{
    int found = *text == '%' ? register_number(text + 1, shift) : *text ? -1 : D_NO_REGISTER;
    *number = found;
    return found >= 0;
}

/* Numbers and symbols, added up: `8+table`, `table-8`. */
static bool parse_sum(const char *text, d_symbol_lookup *lookup, const void *self, int64_t *result)
{
    uint64_t sum = 0;
    while (*text) {
        bool negative = *text == '-';
        text += negative || *text == '+';
        g_autofree char *term = g_strndup(text, strcspn(text, "+-"));
        char *end = term;
        uint64_t number = g_ascii_isdigit(*term) ? g_ascii_strtoull(term, &end, 0) : 0;
        if (!*term || (*end && (negative || !lookup(term, self, &number))))
            return false;
        sum += negative ? -number : number;
        text += strlen(term);
    }
    *result = sum;
    return true;
}

/* displacement(base,index,scale), of which any part may be missing. */
static bool parse_memory(char *text, d_symbol_lookup *lookup, const void *self,
                         struct d_operand *operand)
{
    char *displacement = strsep(&text, "(");
    uint8_t unused;
    operand->in_memory = true;
    if (text) {
        text = strsep(&text, ")");
        const char *base = strsep(&text, ","), *index = strsep(&text, ",");
        if (!parse_register(base, &operand->base, &unused) ||
            !parse_register(index ? index : "", &operand->index, &unused))
            return false;
        operand->scale = text ? g_ascii_strtoull(text, NULL, 10) : 1;
    }
    /* `symbol(%rip)` is the symbol's own address. */
    if (operand->base == D_RIP)
        operand->base = D_NO_REGISTER;
    return parse_sum(displacement, lookup, self, &operand->displacement);
}

bool d_operand_parse(char *text, d_symbol_lookup *lookup, const void *self,
                     struct d_operand *operand)
{
    *operand =
        (struct d_operand){.size = operand->size, .base = D_NO_REGISTER, .index = D_NO_REGISTER};
    if (*text == '$')
        return parse_sum(text + 1, lookup, self, &operand->displacement);
    if (*text == '%')
        return parse_register(text, &operand->base, &operand->shift);
    return parse_memory(text, lookup, self, operand);
}

bool d_register_from_dwarf(uint64_t dwarf_number, uint8_t *number)
{
    static const uint8_t first[] = {D_RAX, D_RDX, D_RCX, D_RBX, D_RSI, D_RDI, D_RBP, D_RSP};
    enum {
        DWARF_RIP = 16,
        DWARF_XMM15 = 32
    };
    if (dwarf_number > DWARF_XMM15)
        return false;
    if (dwarf_number < G_N_ELEMENTS(first))
        *number = first[dwarf_number];
    else
        *number = dwarf_number < DWARF_RIP ? D_R8 + (dwarf_number - G_N_ELEMENTS(first))
                                           : D_RIP + (dwarf_number - DWARF_RIP);
    return true;
}

/*
 * The System V convention. A value of up to two words goes in registers if enough are left: each
 * word in an integer register if it holds any integer, and otherwise in a vector register. All else
 * goes on the stack, and a larger result is written through a hidden first argument.
 */

enum {
    WORD = 8,
    FLOAT_REGISTERS = 8
};

static const uint8_t integer_registers[] = {D_RDI, D_RSI, D_RDX, D_RCX, D_R8, D_R9};

static struct d_operand in_register(const struct d_abi_value *value, uint8_t number)
{
    return (struct d_operand){
        .size = value->size <= WORD ? value->size : 0, .base = number, .index = D_NO_REGISTER};
}

struct d_abi_call d_abi_call_begin(const struct d_abi_value *result)
{
    return (struct d_abi_call){.integers = result->size > 2 * WORD};
}

struct d_operand d_abi_call_next(struct d_abi_call *call, const struct d_abi_value *parameter)
{
    uint64_t words = (parameter->size + WORD - 1) / WORD;
    unsigned integers = !!(parameter->integer_bytes & 0xff) + !!(parameter->integer_bytes >> WORD);
    if (words <= 2 && integers <= words &&
        call->integers + integers <= G_N_ELEMENTS(integer_registers) &&
        call->floats + (words - integers) <= FLOAT_REGISTERS) {
        uint8_t number = integers ? integer_registers[call->integers] : D_XMM0 + call->floats;
        call->integers += integers;
        call->floats += words - integers;
        return in_register(parameter, number);
    }
    struct d_operand operand = in_register(parameter, D_RSP);
    operand.in_memory = true;
    operand.displacement = WORD + call->stack_bytes; /* above the return address */
    call->stack_bytes += words * WORD;
    return operand;
}

struct d_operand d_abi_result(const struct d_abi_value *result)
{
    return in_register(result, result->integer_bytes ? D_RAX : D_XMM0);
}
