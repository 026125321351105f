#pragma once

#include "sample/interpreter.h"

interpreter_reader python_line_read;
