/*
 * Early releases of Python 3.11, such as Debian's 3.11.2, pass over the frame evaluator when they
 * have specialised a subscript that calls __getitem__. They specialise it only for a function whose
 * version number fits in 16 bits, so the adapter moves the counter of those numbers past that.
 */
#pragma once

/* There must be no evaluator yet. If the counter is not found, nothing changes. */
void python_function_versions_skip_short_ones(void);
