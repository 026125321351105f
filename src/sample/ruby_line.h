#pragma once

#include "sample/interpreter.h"

interpreter_reader ruby_line_read;
