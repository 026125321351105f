/*
 * Lets Ruby go on running its operators in place.
 *
 * Ruby has an instruction of its own for `+`, `<`, `[]` and some twenty other methods of its core
 * classes. Once the calls of C methods are hooked, it replaces each with a traced instruction that
 * makes a full call, and arithmetic becomes more than ten times slower. So when one of those
 * methods is reported, the adapter puts the plain instruction back in that place. All other C
 * methods are still reported, since their events come from the call and not from the instruction.
 *
 * An instruction is the address of its code in the interpreter. The adapter learns both addresses
 * of each by watching what the first hook does to a sample of code.
 *
 * The few calls of those methods that are still reported would give a wrong count, so the methods
 * have no rows. With --operators, and under a D script, none of this happens.
 *
 * A hook of the program's own must see what it would see alone. So the traced instructions return
 * before the program adds one, and stay while one wants C methods.
 */
#pragma once

#include "runtimes/ruby/api.h"

/* Whether this C method is one of those that have no rows. The names are as in a row. */
bool ruby_is_operator(const char *owner, const char *method);
/* Whether a call of this method may add a hook, or start a Ractor that does. */
bool ruby_may_add_hook(const char *name);

/* Source code that has every operator. `hook` is called while `compiled`, made from it, is watched.
 */
extern const char ruby_operators_sample[];
void ruby_operators_learn(ruby_value compiled, void (*hook)(void));

/* `frame` has just called an operator. */
void ruby_operators_run_in_place(const struct ruby_frame *frame);
/* Makes calls of all operators again. */
void ruby_operators_restore(void);
/* The same, if an extension has added a hook that wants them. It is cheap. */
void ruby_operators_check_hooks(void);
/* The same, for good: code is not rewritten while other Ractors may be running it. */
void ruby_operators_give_up(void);
