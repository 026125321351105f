/* Keeps a closed stream, a file size limit or a signal from harming what a command writes. */
#pragma once

#include <stdbool.h>

/* A program that calltime goes on to execute inherits nothing of this. */
void process_setup(bool runs_program);
