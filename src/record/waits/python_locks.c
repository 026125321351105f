/*
 * An RLock has the id of its owner. A Lock has none, but a `with` statement keeps the lock's
 * `__exit__` on its frame's stack until it ends. Above the stack's top lie stale pointers, and a
 * running frame does not say where its top is. But its innermost exception handler says how much of
 * the stack it keeps, and that part has every `__exit__`.
 *
 * A lock's body begins with the address of a semaphore, which is the futex. From 3.13 or 3.14 it is
 * a PyMutex instead, and a waiter has a semaphore of its own that follows the mutex's address.
 */
#include "record/waits/lock_keys.h"

#include <glib.h>
#include <string.h>

#include "process/peek.h"

enum {
    MAX_FRAMES = 200,
    MAX_STACK_WORDS = 256,
    MAX_TABLE_BYTES = 4096,
    REFERENCE_TAG = 7,
    LOWEST_ADDRESS = 4096,
    INSTRUCTION_BYTES = 2,
    FREE_THREADED_HEADER = 32,
    FRAME_COPY_INDEX = 72,
    /* These follow an object's header. */
    TYPE_NAME = 8,
    BYTES_CONTENTS = 16,
    CODE_EXCEPTION_TABLE = 24,
    FRAME_CALLER = 8,
    FRAME_STACK = 48,
    FUNCTION_SELF = 8,
    DESCRIPTOR_DEFINITION = 24,
    RLOCK_OWNER = 8,
    /* Up to 3.10, these follow a frame's position. */
    FRAME_BLOCK_COUNT = 8,
    FRAME_BLOCKS = 16
};

struct search {
    pid_t tid;
    unsigned version;
    const struct python_frames *layout;
    struct lock_keys keys;
};

struct value_stack {
    uint64_t address;
    uint32_t size; /* in words, at most */
    uint32_t kept; /* the words that are sure to be in use */
};

static uint64_t body_of(const struct search *search, uint64_t object)
{
    return object + search->layout->header_size;
}

static uint32_t integer_at(const struct search *search, uint64_t address)
{
    uint32_t integer;
    return peek(search->tid, address, &integer, sizeof integer) ? integer : 0;
}

static bool says(const struct search *search, uint64_t address, const char *text)
{
    char copy[32];
    size_t size = strlen(text) + 1;
    return address && peek(search->tid, address, copy, size) && memcmp(copy, text, size) == 0;
}

/* The address of the name of an object's type, or 0. A header ends with the type. */
static uint64_t type_name_of(const struct search *search, uint64_t object)
{
    uint64_t type =
        object < LOWEST_ADDRESS ? 0 : peek_word(search->tid, body_of(search, object) - sizeof type);
    return type ? peek_word(search->tid, body_of(search, type) + TYPE_NAME) : 0;
}

/* Six bits to a byte, the highest first: see CPython's notes on exception handling. */
static uint64_t read_number(const uint8_t **at, const uint8_t *end)
{
    uint64_t number = 0;
    for (bool goes_on = true; goes_on && *at < end; (*at)++) {
        number = number << 6 | (**at & 63);
        goes_on = **at & 64;
    }
    return number;
}

static uint32_t depth_of_handler(const struct search *search, uint64_t code, uint64_t instruction)
{
    uint8_t bytes[MAX_TABLE_BYTES];
    uint64_t table =
        body_of(search, peek_word(search->tid, body_of(search, code) + CODE_EXCEPTION_TABLE));
    size_t size = peek_word(search->tid, table);
    size = MIN(size, sizeof bytes);
    const uint8_t *at = bytes,
                  *end = at + peek_some(search->tid, table + BYTES_CONTENTS, bytes, size);
    while (at < end) {
        uint64_t start = read_number(&at, end), length = read_number(&at, end);
        read_number(&at, end);
        uint64_t depth = read_number(&at, end) >> 1;
        if (instruction - start < length)
            return (uint32_t)depth;
    }
    return 0;
}

/* From 3.14, each thread of a free-threaded build runs a copy. The code object's last field points
 * to the number of copies and then their addresses. */
static uint64_t instructions_of(const struct search *search, uint64_t frame, uint64_t code)
{
    uint64_t own = code + search->layout->code_instructions;
    if (search->version < 314 || search->layout->header_size != FREE_THREADED_HEADER)
        return own;
    uint64_t copy = integer_at(search, frame + FRAME_COPY_INDEX);
    return peek_word(search->tid,
                     peek_word(search->tid, own - sizeof own) + (1 + copy) * sizeof own);
}

/* From 3.11 a frame's variables and then its stack follow it. Their sizes are on both sides of the
 * code's first line. */
static struct value_stack stack_of_frame(const struct search *search, uint64_t frame)
{
    const struct python_frames *layout = search->layout;
    uint64_t code = peek_word(search->tid, frame + layout->frame_code) & ~(uint64_t)REFERENCE_TAG;
    if (!says(search, type_name_of(search, code), "code"))
        return (struct value_stack){0};
    uint64_t variables = integer_at(search, code + layout->code_first_line + sizeof(uint32_t));
    uint64_t offset = peek_word(search->tid, frame + layout->frame_position) -
                      instructions_of(search, frame, code);
    return (struct value_stack){
        frame + (search->version < 314 ? 72 : 80) + variables * sizeof(uint64_t),
        integer_at(search, code + layout->code_first_line - sizeof(uint32_t)),
        depth_of_handler(search, code, offset / INSTRUCTION_BYTES)};
}

/* Up to 3.10 a frame is an object, with a block for each handler: its type, target and depth. */
static struct value_stack stack_of_frame_object(const struct search *search, uint64_t frame)
{
    uint64_t position = frame + search->layout->frame_position;
    uint64_t blocks = integer_at(search, position + FRAME_BLOCK_COUNT);
    return (struct value_stack){
        peek_word(search->tid, body_of(search, frame) + FRAME_STACK),
        (uint32_t)peek_word(search->tid, body_of(search, frame)),
        blocks ? integer_at(search, position + FRAME_BLOCKS + (3 * blocks - 1) * sizeof(uint32_t))
               : 0};
}

static uint64_t caller_of(const struct search *search, uint64_t frame)
{
    return peek_word(search->tid, search->version < 311
                                      ? body_of(search, frame) + FRAME_CALLER
                                      : frame + (search->version == 311 ? 48 : 8));
}

static uint64_t key_of(const struct search *search, uint64_t lock)
{
    uint64_t body = body_of(search, lock), semaphore = peek_word(search->tid, body);
    bool is_mutex = search->version >= 314 ||
                    (search->version == 313 && (semaphore & 3 || semaphore < LOWEST_ADDRESS));
    return is_mutex ? body : semaphore;
}

/* `method` is where the address of a built-in method's definition is, which begins with its name.
 */
static void note_method(struct search *search, uint64_t method, uint64_t self, bool is_in_use)
{
    struct lock_keys *keys = &search->keys;
    uint64_t type = type_name_of(search, self);
    if (says(search, type, "_thread.RLock") && lock_keys_awaits(keys, key_of(search, self)))
        keys->awaited[2] = peek_word(search->tid, body_of(search, self) + RLOCK_OWNER);
    else if (is_in_use && keys->held_count < MAX_HELD_KEYS && says(search, type, "_thread.lock") &&
             says(search, peek_word(search->tid, peek_word(search->tid, method)), "__exit__"))
        keys->held[keys->held_count++] = key_of(search, self);
}

/* A method is either bound to its object, or has it next on the stack. */
static void search_stack(struct search *search, struct value_stack stack, uint32_t count)
{
    uint64_t words[MAX_STACK_WORDS + 1] = {0};
    count = MIN(count, MAX_STACK_WORDS);
    peek_some(search->tid, stack.address, words, count * sizeof *words);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t object = words[i] & ~(uint64_t)REFERENCE_TAG, body = body_of(search, object);
        uint64_t type = type_name_of(search, object);
        if (says(search, type, "builtin_function_or_method"))
            note_method(search, body, peek_word(search->tid, body + FUNCTION_SELF), i < stack.kept);
        else if (says(search, type, "method_descriptor"))
            note_method(search, body + DESCRIPTOR_DEFINITION,
                        words[i + 1] & ~(uint64_t)REFERENCE_TAG, i < stack.kept);
        else if (i >= stack.kept)
            note_method(search, 0, object, false);
    }
}

struct lock_keys lock_keys_of_python(pid_t tid, const struct interpreter_frames *frames,
                                     uint64_t futex)
{
    const struct python_frames *layout = &frames->python;
    uint64_t parked_on = frames->version >= 313 ? peek_word(tid, futex - sizeof parked_on) : 0;
    uint64_t own_id = peek_word(tid, frames->root + layout->thread_id);
    struct search search = {tid, frames->version, layout, {{futex, parked_on}, {own_id}, 1}};
    uint64_t frame = peek_word(tid, frames->root);
    if (layout->holder_frame >= 0)
        frame = peek_word(tid, frame + layout->holder_frame);
    for (int depth = 0; frame && depth < MAX_FRAMES; depth++, frame = caller_of(&search, frame)) {
        struct value_stack stack =
            (frames->version < 311 ? stack_of_frame_object : stack_of_frame)(&search, frame);
        /* The lock that is being asked for is known by its key, wherever it is found. */
        search_stack(&search, stack, depth ? stack.kept : stack.size);
    }
    return search.keys;
}
