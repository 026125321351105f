/* The functions that sampled stacks are made of. Each is stored once, so pointers can be compared.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct stack_function {
    const char *name;
    const char *module;   /* an ELF file, a source file or a package */
    const char *build_id; /* or NULL */
    const char *source;   /* or NULL */
    uint64_t address, size;
    uint32_t line;
    bool native;    /* it is in an ELF file, at `address` */
    bool has_dwarf; /* so the place of a call in it may tell of inlined functions */
    /* Set in the one that stands for all the functions of a file whose symbols are being read. */
    struct object *unread;
};

struct named_frame {
    const struct stack_function *function;
    uint64_t address; /* of the instruction, in a native function's file; else 0 */
    /* Of an interpreted frame: native code called it, so it is the outermost of those that one call
     * of the interpreter runs. */
    bool is_entry;
};

struct function_table *function_table_new(void);
void function_table_free(struct function_table *table);
/* The strings are copied, and the name is made valid UTF-8. Any thread may call this. */
const struct stack_function *function_table_add(struct function_table *table,
                                                struct stack_function function);

static inline void named_frames_add(GArray *frames, const struct stack_function *function)
{
    g_array_append_vals(frames, &(struct named_frame){.function = function}, 1);
}

/* Whether none of their functions is `unread`. */
bool named_frames_are_read(const GArray *frames);

/* Folds recursion, as the agent does: a call goes back to an earlier frame of the same function if
 * no new function has joined the stack since. The innermost function and the set of all functions
 * stay the same, and so does every exclusive and inclusive time. */
void named_frames_fold(GArray *frames);
