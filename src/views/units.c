#include "views/units.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const struct units unknown = {"-"};

static struct units scaled(int64_t value, double step, const char *const *names)
{
    struct units units;
    double amount = (double)value;
    if (value < 0)
        return unknown;
    if (amount < step) {
        g_snprintf(units.text, sizeof units.text, "%" PRId64 " %s", value, *names);
        return units;
    }
    /* The limits are where rounding would add a digit. */
    for (; amount >= step - 0.5 && names[1]; names++)
        amount /= step;
    int decimals = amount < 9.995 ? 2 : amount < 99.95 ? 1 : 0;
    g_snprintf(units.text, sizeof units.text, "%.*f %s", decimals, amount, *names);
    return units;
}

struct units units_time(int64_t ns)
{
    return scaled(ns, 1000, (const char *[]){"ns", "us", "ms", "s", NULL});
}

struct units units_bytes(int64_t bytes)
{
    return scaled(bytes, 1024, (const char *[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

struct units units_count(int64_t count)
{
    if (count < 0)
        return unknown;
    struct units units = {""};
    char digits[24], *next = units.text;
    int length = g_snprintf(digits, sizeof digits, "%" PRId64, count);
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return units;
}

struct units units_percent(double percent)
{
    struct units units = unknown;
    if (!isnan(percent))
        g_snprintf(units.text, sizeof units.text, "%.1f%%", percent);
    return units;
}

double units_share(int64_t part, int64_t whole)
{
    return part < 0 || whole <= 0 ? NAN : 100.0 * (double)part / (double)whole;
}

const char *units_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
