/*
 * Bytecode that reads and writes places, which are what C calls lvalues: variables, members,
 * elements, and what pointers point at.
 *
 * A scalar variable is a whole 64-bit word, whatever its type. Associative arrays, and thread-local
 * strings and structs, are elements of the shared hash table. All else is at a fixed offset.
 */
#include "d/compiler/generator.h"

enum {
    SPACE_LIMIT = 16 << 20,
    THREAD_SPACE_LIMIT = 16 << 10,
    SCHEMA_LIMIT = UINT16_MAX,
    DENSE_ARRAY_LIMIT = 16,
    DENSE_SIZE = SCRIPT_DENSE_KEYS * sizeof(uint64_t),
};

struct place {
    enum {
        PLACE_SLOT,
        PLACE_ELEMENT,
        PLACE_MEMORY
    } kind;
    const struct d_type *type;
    const struct d_variable *variable; /* of a slot or an element */
    const struct d_member *member;     /* or NULL */
    unsigned first; /* the register of its address, or the spare one before its keys */
    unsigned next;  /* the first register that it leaves free */
    bool proved;    /* the address is within a variable */
};

static bool is_element(const struct d_variable *variable)
{
    return variable->key_count ||
           (variable->space == SPACE_THREAD && d_is_by_reference(variable->type));
}

static bool can_be_dense(const struct generator *generator, const struct d_variable *variable)
{
    return variable->space == SPACE_THREAD && variable->key_count == 1 &&
           d_is_integer(variable->keys[0]) && d_is_scalar(variable->type) &&
           generator->dense_count < DENSE_ARRAY_LIMIT;
}

static void give_place(struct generator *generator, struct d_variable *variable)
{
    uint32_t words = (d_size_of(generator, variable->type) + 7) / 8;
    uint64_t *used = &generator->space_sizes[variable->space];

    variable->is_placed = true;
    if (is_element(variable)) {
        struct script_schema schema = {.number = generator->schema_count++,
                                       .per_thread = variable->space == SPACE_THREAD,
                                       .key_count = variable->key_count,
                                       .value_words = words};
        if ((variable->is_dense = can_be_dense(generator, variable))) {
            schema.dense = *used / 8;
            *used += DENSE_SIZE;
            generator->dense_count++;
        }
        variable->place = d_add_schema(generator, &schema, variable->keys);
    } else {
        variable->place = *used;
        *used += 8ull * words;
    }
    if (generator->schema_count > SCHEMA_LIMIT ||
        *used > (variable->space == SPACE_THREAD
                     ? THREAD_SPACE_LIMIT + generator->dense_count * DENSE_SIZE
                     : SPACE_LIMIT))
        d_fail(generator->compiler, generator->location, "D_ID_OFLOW",
               "there is no room for the variable %s", variable->name);
}

/* A variable as a whole. */
static struct place variable_place(struct generator *generator, const struct d_node *node,
                                   unsigned to)
{
    struct d_variable *variable = node->variable;
    struct place place = {.kind = PLACE_SLOT, .type = node->type, .variable = variable, .next = to};
    if (!variable->is_placed)
        give_place(generator, variable);
    if (is_element(variable)) {
        place.kind = PLACE_ELEMENT;
        place.first = to;
        place.next = d_generate_list(generator, node->list, to + 1);
    }
    return place;
}

/* Reading a missing element creates nothing: a string is NULL, and a struct is all zeros. */
static void variable_address(struct generator *generator, const struct place *place, unsigned to,
                             bool to_write)
{
    const struct d_variable *variable = place->variable;
    if (place->kind == PLACE_SLOT) {
        d_emit(generator, OP_ADDRESS, to, variable->space, 0, variable->place);
        return;
    }
    d_emit(generator, to_write ? OP_ELEMENT_CREATE : OP_ELEMENT_FIND, to, place->first, 0,
           variable->place);
    if (!to_write && place->type->kind != TYPE_STRING) {
        guint found = d_emit(generator, OP_JUMP_IF_SET, to, 0, 0, 0);
        d_emit(generator, OP_BUILTIN, to, 0, 0, BUILTIN_ZEROS);
        d_land_jump(generator, found);
    }
}

static bool is_stored_variable(const struct d_node *node)
{
    return node->kind == NODE_VARIABLE && node->variable->kind == VARIABLE_STORED;
}

static bool generate_address(struct generator *generator, const struct d_node *node, unsigned to,
                             bool to_write);

/* A subscript into a variable is checked against its bounds, so a store there needs no other check.
 */
static bool element_address(struct generator *generator, const struct d_node *node, unsigned to,
                            bool to_write)
{
    const struct d_type *array = node->left->type;
    uint64_t count = array->kind == TYPE_STRING ? array->size : array->count;
    bool proved = false;

    if (array->kind == TYPE_POINTER)
        d_generate_value(generator, node->left, to);
    else
        proved = generate_address(generator, node->left, to, to_write);
    d_generate_value(generator, node->right, to + 1);
    proved &= !node->is_address_only;
    if (proved)
        d_emit(generator, OP_CHECK_INDEX, to + 1, to, 0, count);
    if (node->type->size > 1) {
        d_generate_constant(generator, node->type->size, to + 2);
        d_emit(generator, OP_MULTIPLY, to + 1, to + 1, to + 2, 0);
    }
    d_emit(generator, OP_ADD, to, to, to + 1, 0);
    return proved;
}

/* Returns whether the address is proved to be within a variable. */
static bool generate_address(struct generator *generator, const struct d_node *node, unsigned to,
                             bool to_write)
{
    if (is_stored_variable(node)) {
        struct place place = variable_place(generator, node, to);
        variable_address(generator, &place, to, to_write);
        return true;
    }
    if (node->kind == NODE_INDEX)
        return element_address(generator, node, to, to_write);
    if (node->kind != NODE_MEMBER) {
        d_generate_value(generator, node->kind == NODE_DEREFERENCE ? node->left : node, to);
        return false;
    }
    bool proved = generate_address(generator, node->left, to, to_write);
    if (node->member->offset)
        d_emit(generator, OP_ADD_CONSTANT, to, to, 0, node->member->offset);
    return proved;
}

void d_generate_address(struct generator *generator, const struct d_node *node, unsigned to)
{
    generate_address(generator, node, to, false);
}

static struct place find_place(struct generator *generator, const struct d_node *node, unsigned to,
                               bool to_write)
{
    if (is_stored_variable(node))
        return variable_place(generator, node, to);
    return (struct place){.kind = PLACE_MEMORY,
                          .type = node->type,
                          .member = node->kind == NODE_MEMBER ? node->member : NULL,
                          .first = to,
                          .next = to + 1,
                          .proved = generate_address(generator, node, to, to_write)};
}

static unsigned bits_of(const struct place *place)
{
    return place->member && place->member->bits ? place->member->bits : 8 * place->type->size;
}

/* May overwrite the register after `to`. */
static void load_scalar(struct generator *generator, const struct place *place, unsigned to)
{
    if (place->kind == PLACE_SLOT) {
        d_emit(generator, OP_GET, to, place->variable->space, 0, place->variable->place);
        return;
    }
    if (place->kind == PLACE_ELEMENT) {
        d_emit(generator, place->variable->is_dense ? OP_DENSE_GET : OP_ELEMENT_GET, to,
               place->first, 0, place->variable->place);
        return;
    }
    d_emit(generator, OP_LOAD, to, place->first, 0, place->type->size);
    if (place->member && place->member->first_bit) {
        d_generate_constant(generator, place->member->first_bit, to + 1);
        d_emit(generator, OP_SHIFT_RIGHT, to, to, to + 1, false);
    }
    d_generate_narrowing(generator, bits_of(place), place->type->is_signed, to);
}

void d_generate_load(struct generator *generator, const struct d_node *node, unsigned to)
{
    if (node->kind == NODE_VARIABLE && node->variable->kind == VARIABLE_PARAMETER) {
        d_emit(generator, OP_MOVE, to, node->variable->place, 0, 0);
    } else if (d_is_by_reference(node->type)) {
        generate_address(generator, node, to, false);
    } else {
        struct place place = find_place(generator, node, to, false);
        load_scalar(generator, &place, to);
    }
}

/* Gives the register that holds the whole integer with the bit-field's bits replaced. */
static unsigned merge_bits(struct generator *generator, const struct place *place, unsigned from)
{
    unsigned whole = place->next, changed = whole + 1, constant = whole + 2;
    uint64_t mask = UINT64_MAX >> (64 - place->member->bits) << place->member->first_bit;

    d_emit(generator, OP_LOAD, whole, place->first, 0, place->type->size);
    d_generate_constant(generator, place->member->first_bit, constant);
    d_emit(generator, OP_SHIFT_LEFT, changed, from, constant, 0);
    d_emit(generator, OP_XOR, changed, changed, whole, 0);
    d_generate_constant(generator, mask, constant);
    d_emit(generator, OP_AND, changed, changed, constant, 0);
    d_emit(generator, OP_XOR, whole, whole, changed, 0);
    return whole;
}

static void store_scalar(struct generator *generator, const struct place *place, unsigned from)
{
    if (place->kind == PLACE_SLOT) {
        d_emit(generator, OP_SET, from, place->variable->space, 0, place->variable->place);
    } else if (place->kind == PLACE_ELEMENT) {
        d_emit(generator, place->variable->is_dense ? OP_DENSE_SET : OP_ELEMENT_SET, from,
               place->first, 0, place->variable->place);
    } else {
        d_generate_narrowing(generator, bits_of(place), place->type->is_signed, from);
        if (place->member && place->member->bits)
            from = merge_bits(generator, place, from);
        d_emit(generator, OP_STORE, from, place->first, place->proved, place->type->size);
    }
}

static void copy_to(struct generator *generator, const struct place *place, unsigned address,
                    unsigned from)
{
    d_emit(generator,
           place->type->kind == TYPE_STRING              ? OP_COPY_STRING
           : d_is_text(place->type) && place->type->size ? OP_COPY_TEXT
                                                         : OP_COPY,
           from, address, place->kind != PLACE_MEMORY || place->proved,
           d_size_of(generator, place->type));
}

static void store_by_reference(struct generator *generator, const struct place *place,
                               unsigned from)
{
    guint done = 0;
    if (place->kind == PLACE_MEMORY) {
        copy_to(generator, place, place->first, from);
        return;
    }
    if (place->kind == PLACE_ELEMENT) {
        guint is_set = d_emit(generator, OP_JUMP_IF_SET, from, 0, 0, 0);
        d_emit(generator, OP_ELEMENT_DELETE, 0, place->first, 0, place->variable->place);
        done = d_emit(generator, OP_JUMP, 0, 0, 0, 0);
        d_land_jump(generator, is_set);
    }
    variable_address(generator, place, place->next, true);
    copy_to(generator, place, place->next, from);
    if (place->kind == PLACE_ELEMENT)
        d_land_jump(generator, done);
}

static void store(struct generator *generator, const struct place *place, unsigned from)
{
    (d_is_by_reference(place->type) ? store_by_reference : store_scalar)(generator, place, from);
}

void d_generate_member_store(struct generator *generator, const struct d_member *member,
                             unsigned base, unsigned from)
{
    struct place place = {.kind = PLACE_MEMORY,
                          .type = member->type,
                          .member = member,
                          .first = from + 1,
                          .next = from + 2};
    d_emit(generator, OP_ADD_CONSTANT, place.first, base, 0, member->offset);
    store(generator, &place, from);
}

/* ++, -- and their like, which most clauses on a hot probe have. Returns false for anything else.
 */
static bool generate_step(struct generator *generator, const struct d_node *node, unsigned to)
{
    if ((node->operation != OPERATION_ADD && node->operation != OPERATION_SUBTRACT) ||
        node->right->kind != NODE_INTEGER || node->right->value > INT32_MAX)
        return false;
    int32_t step = node->operation == OPERATION_ADD ? node->right->value : -node->right->value;
    struct place place = find_place(generator, node->left, to + 1, true);
    if (place.kind == PLACE_SLOT && step == (int8_t)step) {
        d_emit(generator, OP_STEP, to, place.variable->space, (uint8_t)step, place.variable->place);
        if (node->value && node != generator->statement)
            d_emit(generator, OP_ADD_CONSTANT, to, to, 0, -step);
        return true;
    }
    unsigned old = place.kind == PLACE_MEMORY ? place.next++ : to;
    unsigned stepped = node->value ? place.next++ : to;

    load_scalar(generator, &place, old);
    d_emit(generator, OP_ADD_CONSTANT, stepped, old, 0, step);
    store_scalar(generator, &place, stepped);
    if (node->value && old != to)
        d_emit(generator, OP_MOVE, to, old, 0, 0);
    return true;
}

void d_generate_assignment(struct generator *generator, const struct d_node *node, unsigned to)
{
    if (generate_step(generator, node, to))
        return;
    /* As in DTrace, `x += f` reads x before it evaluates f. */
    if (node->operation && is_stored_variable(node->left) && !node->left->list) {
        struct place slot = variable_place(generator, node->left, to);
        load_scalar(generator, &slot, to);
        d_generate_value(generator, node->right, to + 1);
        d_generate_operation(generator, node, node->value ? to + 1 : to, to, to + 1);
        store_scalar(generator, &slot, node->value ? to + 1 : to);
        return;
    }
    d_generate_value(generator, node->right, to);
    struct place place = find_place(generator, node->left, to + 1, true);
    if (!node->operation) {
        store(generator, &place, to);
        return;
    }
    unsigned old = place.next++;
    load_scalar(generator, &place, old);
    d_generate_operation(generator, node, to, old, to);
    store_scalar(generator, &place, to);
    if (node->value)
        d_emit(generator, OP_MOVE, to, old, 0, 0);
}
