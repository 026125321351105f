/*
 * Lets Ruby go on running its operators in place.
 *
 * Ruby has an instruction of its own for `+`, `<`, `[]` and some twenty other methods of its core
 * classes. Once the calls of C methods are hooked, it rewrites each such instruction into a full
 * call, which makes arithmetic more than ten times slower. So when one of those methods is
 * reported, the adapter has Ruby rewrite the calling code once more, as if C methods were not
 * hooked. All other C methods are still reported, since their events come from the call and not
 * from the code.
 *
 * The few calls of those methods that are still reported would give a wrong count, so the methods
 * have no rows. With --operators, and under a D script, none of this happens.
 *
 * A hook of the program's own must see what it would see alone. So the code is put back before the
 * program adds one, and is left alone while one wants C methods.
 */
#pragma once

#include "runtimes/ruby/api.h"

/* Whether this C method is one of those that have no rows. The names are as in a row. */
bool ruby_is_operator(const char *owner, const char *method);
/* Whether a call of this method may add a hook, or start a Ractor that does. */
bool ruby_may_add_hook(const char *name);

/* `frame` has just called an operator. */
void ruby_operators_run_in_place(const struct ruby_frame *frame);
/* Makes calls of all operators again. */
void ruby_operators_restore(void);
/* The same, if an extension has added a hook that wants them. It is cheap. */
void ruby_operators_check_hooks(void);
/* The same, for good: code is not rewritten while other Ractors may be running it. */
void ruby_operators_give_up(void);
