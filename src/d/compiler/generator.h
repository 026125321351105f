/*
 * Turns the typed tree into bytecode. Registers are used as a stack: an expression is given the
 * register for its result, and may overwrite every register above it.
 */
#pragma once

#include "d/compiler/compiler.h"

struct generator {
    struct d_compiler *compiler;
    GByteArray *bytecode; /* the head and the constants, so far */
    GArray *code, *positions;
    struct script_position position; /* of the next instruction */
    struct d_location location;      /* of the statement */
    const struct d_node *statement;  /* its value is not used */
    uint64_t space_sizes[SPACE_CONSTANT];
    unsigned schema_count, dense_count;
    size_t nodes_visited;
};

/* generate_program.c. After an error these do nothing, and the caller need not look. */

/* Returns the index of the instruction. */
guint d_emit(struct generator *generator, enum script_opcode opcode, unsigned a, unsigned b,
             unsigned c, int32_t k);
/* Makes the jump at `index` lead to the next instruction. */
void d_land_jump(struct generator *generator, guint index);
void d_begin_action(struct generator *generator);
/* These return an offset in the bytecode. */
uint32_t d_add_constant(struct generator *generator, const void *bytes, size_t size);
uint32_t d_add_schema(struct generator *generator, struct script_schema *schema,
                      const struct d_type *const *keys);
/* Refuses a type whose values are too large to copy or record. */
int32_t d_size_of(struct generator *generator, const struct d_type *type);

/* generate_values.c */
void d_generate_value(struct generator *generator, const struct d_node *node, unsigned to);
void d_generate_constant(struct generator *generator, uint64_t value, unsigned to);
void d_generate_narrowing(struct generator *generator, unsigned bits, bool is_signed, unsigned to);
/* to = left `operation` right, with the operation and signedness of the node. */
void d_generate_operation(struct generator *generator, const struct d_node *node, unsigned to,
                          unsigned left, unsigned right);
/* Puts the values in consecutive registers, and returns the first one after them. */
unsigned d_generate_list(struct generator *generator, const struct d_node *list, unsigned to);

/* generate_places.c: variables, members, elements and what pointers point at. */
void d_generate_load(struct generator *generator, const struct d_node *node, unsigned to);
void d_generate_address(struct generator *generator, const struct d_node *node, unsigned to);
void d_generate_assignment(struct generator *generator, const struct d_node *node, unsigned to);
/* Stores `from` in a member of the struct in scratch memory at the register `base`. */
void d_generate_member_store(struct generator *generator, const struct d_member *member,
                             unsigned base, unsigned from);
