/* Numbers for people. Each returns its text by value: printf("%s", units_time(ns).text). */
#pragma once

#include <stdint.h>

struct units {
    char text[32];
};

/* A negative value is unknown, and gives "-". */
struct units units_time(int64_t ns);     /* three digits: "28.5 us" */
struct units units_count(int64_t count); /* "28,538" */
struct units units_bytes(int64_t bytes); /* "27.9 KiB" */

/* "12.3%", or "-" for NAN. */
struct units units_percent(double percent);
/* As a percentage; NAN if either is unknown or the whole is 0. */
double units_share(int64_t part, int64_t whole);

/* "" for one, and otherwise "s". */
const char *units_plural(int64_t count);
