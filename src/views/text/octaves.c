#include "views/text/octaves.h"

#include <inttypes.h>
#include <math.h>

#include "views/units.h"

enum {
    VALUE_WIDTH = 16,
    BAR_WIDTH = 40,
    COUNT_WIDTH = 11,
    FULL_WIDTH = 79,
    NARROW_VALUE_WIDTH = 12,
    NARROWEST_BAR = 16,
};

struct octaves octaves_of(const struct profile_histogram *histogram)
{
    struct octaves octaves = {.first = METRICS_OCTAVES, .last = -1};
    metrics_octaves(histogram, octaves.counts);
    for (int i = 0; i < METRICS_OCTAVES; i++) {
        octaves.sum += octaves.counts[i];
        if (octaves.counts[i]) {
            octaves.first = MIN(octaves.first, i);
            octaves.last = i;
        }
    }
    return octaves;
}

void octaves_draw(const struct terminal *terminal, const struct octaves *octaves)
{
    if (!octaves->sum)
        return;
    bool narrow = terminal->width && terminal->width < FULL_WIDTH;
    int value_width = narrow ? NARROW_VALUE_WIDTH : VALUE_WIDTH;
    int bar_width = narrow ? terminal->width - value_width - COUNT_WIDTH - 3 : BAR_WIDTH;
    bar_width = CLAMP(bar_width, NARROWEST_BAR, BAR_WIDTH) & ~1;

    g_autofree char *dashes = g_strnfill((bar_width - sizeof "Distribution ") / 2, '-');
    g_autofree char *marks = g_strnfill(bar_width, '@');
    fprintf(terminal->out, "%*s  %s Distribution %s count\n", value_width, "value", dashes, dashes);
    for (int i = MAX(octaves->first - 1, 0); i <= octaves->last + 1; i++) {
        int length = (int)lround((double)octaves->counts[i] * bar_width / (double)octaves->sum);
        fprintf(terminal->out, "%*" PRId64 " |", value_width, octave_start(i));
        terminal_printf(terminal, TERMINAL_CYAN, "%-*.*s", bar_width, length, marks);
        fprintf(terminal->out, " %-*" PRId64, narrow ? 0 : COUNT_WIDTH, octaves->counts[i]);
        if (!narrow)
            terminal_printf(terminal, TERMINAL_DIM, " %7s", units_time(octave_start(i)).text);
        fputc('\n', terminal->out);
    }
}
