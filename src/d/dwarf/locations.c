/*
 * There are two sources. In optimized code DWARF gives each parameter's location at each address,
 * and that is the truth even where the compiler has left the calling convention. In other code it
 * gives only the stack slot that the prologue is about to fill, so at a function's entry the
 * location is worked out from the calling convention and the types of the parameters.
 */
#include "d/dwarf/locations.h"

#include <dwarf.h>
#include <stdlib.h>

#include "symbols/die.h"

enum {
    MAX_MEMBERS_SEEN = 256 /* in a value that is small enough for registers */
};

static const struct d_operand nowhere = {.base = D_NO_REGISTER, .index = D_NO_REGISTER};

struct expression {
    Dwarf_Op *operations;
    size_t count;
    bool holds_everywhere; /* as opposed to an entry of a location list */
};

/* An empty range at the address counts: it holds for a moment before the instruction there runs. */
static struct expression expression_at(Dwarf_Die *die, unsigned attribute, uint64_t address)
{
    Dwarf_Attribute found;
    Dwarf_Addr base, start, end;
    struct expression it;
    if (!dwarf_attr(die, attribute, &found))
        return (struct expression){0};
    for (ptrdiff_t at = 0; (at = dwarf_getlocations(&found, at, &base, &start, &end, &it.operations,
                                                    &it.count)) > 0;) {
        it.holds_everywhere = end == (Dwarf_Addr)-1;
        if (start == address || (start < address && address < end))
            return it;
    }
    return (struct expression){0};
}

static bool is_register(const Dwarf_Op *operation)
{
    return (operation->atom >= DW_OP_reg0 && operation->atom <= DW_OP_reg31) ||
           operation->atom == DW_OP_regx;
}

/* The value of an operation that is a register, a constant, or a register plus a constant. */
static bool read_term(const Dwarf_Op *operation, uint64_t bias, struct d_operand *operand)
{
    uint8_t atom = operation->atom;
    if (is_register(operation))
        return d_register_from_dwarf(
            atom == DW_OP_regx ? operation->number : atom - DW_OP_reg0 + 0u, &operand->base);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        operand->displacement = operation->number;
        return d_register_from_dwarf(atom - DW_OP_breg0, &operand->base);
    }
    if (atom == DW_OP_bregx) {
        operand->displacement = operation->number2;
        return d_register_from_dwarf(operation->number, &operand->base);
    }
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
        operand->displacement = atom - DW_OP_lit0;
        return true;
    }
    operand->displacement = operation->number + (atom == DW_OP_addr ? bias : 0);
    return atom == DW_OP_addr || (atom >= DW_OP_const1u && atom <= DW_OP_consts);
}

static bool read_frame_base(struct d_debug_info *info, const struct d_instance *instance,
                            struct d_operand *operand)
{
    Dwarf_Die host = instance->host;
    struct expression base = expression_at(&host, DW_AT_frame_base, instance->address);
    Dwarf_Frame *frame = NULL;
    if (base.count == 1 && base.operations->atom == DW_OP_call_frame_cfa &&
        (!(frame = d_debug_info_frame(info, instance->address)) ||
         dwarf_frame_cfa(frame, &base.operations, &base.count)))
        base.count = 0;
    bool is_known = base.count == 1 && read_term(base.operations, 0, operand);
    free(frame);
    return is_known;
}

/* Knows one term, which is the value if it is a register or DW_OP_stack_value follows, and else its
 * address. */
static bool evaluate(struct d_debug_info *info, const struct d_instance *instance, uint64_t bias,
                     struct expression expression, struct d_operand *operand)
{
    const Dwarf_Op *first = expression.operations;
    bool is_value = expression.count == 2 && first[1].atom == DW_OP_stack_value;
    if (expression.count != 1 && !is_value)
        return false;
    operand->in_memory = !is_value && !is_register(first);
    if (first->atom != DW_OP_fbreg)
        return read_term(first, bias, operand);
    if (!read_frame_base(info, instance, operand))
        return false;
    operand->displacement = (uint64_t)operand->displacement + first->number;
    return true;
}

static bool peeled_type(Dwarf_Die *die, Dwarf_Die *type)
{
    return d_die_follow(die, DW_AT_type, type) && !dwarf_peel_type(type, type);
}

static bool is_compound(Dwarf_Die *type)
{
    int tag = dwarf_tag(type);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/*
 * Adds what is at `offset` within a value to its description. Returns false for what the calling
 * convention may treat in a way of its own: vectors, long double, and C++ classes with methods.
 */
static bool describe_part(Dwarf_Die *type, uint64_t offset, struct d_abi_value *value, int *budget)
{
    Dwarf_Die child, inner;
    Dwarf_Word size;
    int tag = dwarf_tag(type);
    if (--*budget < 0 || dwarf_aggregate_size(type, &size) ||
        dwarf_hasattr(type, DW_AT_GNU_vector) ||
        die_number(type, DW_AT_alignment, 0) > sizeof(uint64_t))
        return false;
    if (is_compound(type)) {
        FOR_EACH_CHILD(child, type)
        {
            if (dwarf_tag(&child) == DW_TAG_subprogram || dwarf_tag(&child) == DW_TAG_inheritance)
                return false;
            uint64_t start =
                d_die_member_offset(&child) + die_number(&child, DW_AT_data_bit_offset, 0) / 8;
            if (dwarf_tag(&child) != DW_TAG_member || dwarf_hasattr(&child, DW_AT_declaration))
                continue;
            if (dwarf_hasattr(&child, DW_AT_bit_size))
                d_abi_value_add_integer(value, offset + start, 1);
            else if (!peeled_type(&child, &inner) ||
                     !describe_part(&inner, offset + start, value, budget))
                return false;
        }
        return true;
    }
    if (tag == DW_TAG_array_type) {
        Dwarf_Word step;
        if (!peeled_type(type, &inner) || dwarf_aggregate_size(&inner, &step) || !step)
            return false;
        for (uint64_t at = 0; at < MIN(size, D_ABI_DESCRIBED_BYTES); at += step)
            if (!describe_part(&inner, offset + at, value, budget))
                return false;
        return true;
    }
    uint64_t encoding = die_number(type, DW_AT_encoding, DW_ATE_signed);
    if (encoding != DW_ATE_float && encoding != DW_ATE_complex_float)
        d_abi_value_add_integer(value, offset, size);
    return size && size <= sizeof(uint64_t) && offset % size == 0;
}

/* Of a parameter or a function's result. A result of void has the size 0. */
static bool describe(Dwarf_Die *die, struct d_abi_value *value)
{
    Dwarf_Die type;
    int budget = MAX_MEMBERS_SEEN;
    *value = (struct d_abi_value){0};
    return !peeled_type(die, &type) ||
           (!dwarf_aggregate_size(&type, &value->size) && describe_part(&type, 0, value, &budget));
}

static bool follows_convention(Dwarf_Die *function)
{
    int language = dwarf_srclang(dwarf_diecu(function, &(Dwarf_Die){0}, NULL, NULL));
    return die_number(function, DW_AT_calling_convention, DW_CC_normal) == DW_CC_normal &&
           language != DW_LANG_Rust && language != DW_LANG_Go &&
           !(language == DW_LANG_Fortran90 || language == DW_LANG_Fortran08);
}

static struct d_operand locate(struct d_debug_info *info, const struct d_instance *instance,
                               uint64_t bias, Dwarf_Die *parameter, uint64_t size)
{
    struct expression expression = expression_at(parameter, DW_AT_location, instance->address);
    struct d_operand operand = nowhere;
    Dwarf_Attribute constant;
    bool is_known = dwarf_attr(parameter, DW_AT_const_value, &constant)
                        ? !dwarf_formudata(&constant, (Dwarf_Word *)&operand.displacement)
                        : evaluate(info, instance, bias, expression, &operand);
    /* A slot that holds for a whole function is not filled yet at its entry. */
    if (!instance->name && expression.holds_everywhere && operand.in_memory)
        is_known = false;
    operand.size = is_known && size <= sizeof(uint64_t) ? size : 0;
    return operand;
}

static bool is_signed(Dwarf_Die *die)
{
    Dwarf_Die type;
    uint64_t encoding = peeled_type(die, &type) ? die_number(&type, DW_AT_encoding, 0) : 0;
    return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

unsigned d_locate_parameters(struct d_debug_info *info, const struct d_instance *instance,
                             uint64_t bias, bool is_clone,
                             struct d_operand operands[SCRIPT_ARGUMENT_LIMIT])
{
    Dwarf_Die function = instance->die, parameters[SCRIPT_ARGUMENT_LIMIT];
    unsigned count = d_instance_parameters(instance, parameters);
    struct d_abi_value value;
    bool by_convention = describe(&function, &value) && !instance->name && !is_clone &&
                         follows_convention(&function);
    struct d_abi_call call = d_abi_call_begin(&value);

    for (unsigned i = 0; i < count; i++) {
        by_convention &= describe(&parameters[i], &value);
        struct d_operand passed = d_abi_call_next(&call, &value);
        /* A function that only its own file can call may have lost a parameter that it does not
         * use. */
        by_convention &= dwarf_hasattr(&parameters[i], DW_AT_location) ||
                         dwarf_hasattr_integrate(&function, DW_AT_external);
        operands[i] = locate(info, instance, bias, &parameters[i], value.size);
        if (!operands[i].size && by_convention)
            operands[i] = passed;
        operands[i].size *= is_signed(&parameters[i]) ? -1 : 1;
    }
    return count;
}

struct d_operand d_locate_result(const struct d_instance *function)
{
    Dwarf_Die die = function->die;
    struct d_abi_value value;
    return describe(&die, &value) ? d_abi_result(&value) : nowhere;
}
