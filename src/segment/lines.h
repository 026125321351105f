/*
 * How the recorder learns which source line a runtime's thread is running. The program does no work
 * for it. An interpreter's adapter says where each thread's frames are, and the recorder reads them
 * from outside (sample/interpreter.h). A JIT compiler's adapter describes the machine code, and the
 * recorder looks up its samples of the instruction pointer there.
 */
#pragma once

#include <stdint.h>

/* Offsets in CPython's structures. */
struct python_frames {
    int16_t holder_frame; /* in what `root` points to; -1 if that is the frame itself */
    uint16_t frame_code, frame_position;
    uint16_t code_file, code_first_line, code_line_table, code_instructions;
    uint16_t header_size; /* of every object */
    int16_t thread_id;    /* of the thread's pthread_t, from `root` */
    uint16_t ascii_text;  /* in a string */
};

struct ruby_frames {
    uint16_t frame_size;
};

enum interpreter {
    INTERPRETER_PYTHON = 1,
    INTERPRETER_RUBY
};

/* The way to a thread's innermost frame. */
struct interpreter_frames {
    uint64_t root;    /* the address of the first pointer to follow; 0 if it is not known */
    uint16_t kind;    /* enum interpreter */
    uint16_t version; /* 311 for 3.11 */
    union {
        struct python_frames python;
        struct ruby_frames ruby;
    };
};

/* In the place of a function: the code is that of probes. Where an adapter describes any, it must
 * describe all, since samples then decide what the probes have cost. */
#define CODE_OF_PROBES UINT32_MAX

/* It covers the code after the end of the one before, up to and including its own end. */
struct code_line {
    uint32_t end; /* an offset in the code */
    uint32_t function;
    uint32_t line;
};

/* One piece of compiled code. It replaces any older one at the same addresses. */
struct code_lines {
    struct code_lines *older;
    uint64_t address;
    uint32_t count;
    struct code_line lines[];
};
