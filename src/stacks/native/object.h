/* An ELF file as samples meet it: for each address, the function and the way to its caller. */
#pragma once

#include "stacks/core/cursor.h"
#include "stacks/core/functions.h"
#include "symbols/binary.h"

/* What is known of one instruction. It is worked out once, and lives as long as the object. */
struct site {
    uint64_t address;
    const struct stack_function *function; /* NULL until object_function_at is called */
    struct cfi_rule *rule;                 /* or NULL */
    enum {
        SITE_NOT_GO,
        SITE_GO,
        SITE_GO_OUTERMOST,
        SITE_GO_SWITCHES_STACKS
    } go;
    uint32_t frame_bytes; /* Go's below the return address; else below the frame pointer */
    bool frame_varies, frame_is_measured;
    bool ends_call, ends_call_is_known;
};

/* A thread that reads the symbols of objects. It is freed before them. */
GThreadPool *object_reader_new(void);

/* Takes over the binary. `reader` may be NULL. */
struct object *object_new(struct binary *binary, struct function_table *functions,
                          GThreadPool *reader);
void object_free(struct object *object);
struct binary *object_binary(const struct object *object);

/* Addresses are those in the file. */
struct site *object_site(struct object *object, uint64_t address);
/* Both need the symbols, which are slow to read. The first waits for them. With a reader, the
 * second does not, and until they are there it gives a function that is `unread`. */
const struct stack_function *object_function_at(struct object *object, struct site *site);
const struct stack_function *object_function_so_far(struct object *object, struct site *site);
bool object_has_symbols(const struct object *object);
/* Whether a call ends with the site's byte, so that the next address can be a return address. */
bool object_ends_call(const struct object *object, struct site *site);
/* For a site that ends a call: the address that it calls, or 0 if that is known only as it runs. */
uint64_t object_call_target(const struct object *object, const struct site *site);
/* For a site whose function keeps a frame pointer: sets `frame_bytes` and `frame_varies`, and
 * returns the function's address. */
uint64_t object_measure_frame(struct object *object, struct site *site);

static inline bool site_can_step(const struct site *site)
{
    return site->rule || site->go != SITE_NOT_GO;
}

enum step site_step(const struct site *site, struct cursor *cursor);
