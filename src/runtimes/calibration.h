/*
 * Measures what a runtime spends on delivering the events of one call, by running the same loops
 * without hooks and with hooks that lead to a silent agent.
 */
#pragma once

#include <stdint.h>

/* Every loop makes this many turns. All but the empty one make this many calls in each. */
#define CALIBRATION_TURNS 32
#define CALIBRATION_CALLS 8

#define CALIBRATION_QUOTE(text)  #text
#define CALIBRATION_TEXT(macro)  CALIBRATION_QUOTE(macro)
#define CALIBRATION_REPEAT(call) call call call call call call call call

enum calibration_loop {
    LOOP_EMPTY,
    LOOP_MANAGED,  /* calls a function written in the language */
    LOOP_BUILT_IN, /* calls one written in C */
    LOOP_OPERATOR, /* uses an operator, which Ruby makes a call only while it is hooked */
    LOOP_METHOD = LOOP_OPERATOR, /* in Python: calls a C method, which is bound only while hooked */
    LOOP_GENERATOR,              /* resumes a Python generator */
    LOOP_ACCESSOR = LOOP_GENERATOR, /* in Ruby: calls an attr_reader */
    LOOP_STATEMENTS,                /* in Python: runs ordinary statements, and makes no call */
    LOOP_COUNT,
};

struct calibration {
    uint64_t ns[LOOP_COUNT];
};

/* Times the first `count` loops, as they would run at a pace of PACE_ONE. */
struct calibration calibration_time(void (*run)(enum calibration_loop), unsigned count);
uint32_t calibration_cost_ps(const struct calibration *plain, const struct calibration *hooked,
                             enum calibration_loop loop);
