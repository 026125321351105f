/* Writes entries and returns as indented text, or as Chrome's trace events, which Perfetto reads.
 */
#pragma once

#include <stdint.h>

#include "views/terminal.h"

enum flow_format {
    FLOW_TEXT,
    FLOW_CHROME
};

struct flow_function {
    char *module, *name;
    char *printed; /* the name as this format needs it; made on first use */
};

struct flow_line {
    struct flow_function *function;
    int32_t pid, tid;
    unsigned depth;
    uint64_t at_ns;    /* since the first event, on the thread's own time line */
    uint64_t clock_ns; /* likewise, but with calltime's cost, so that it holds for all threads */
    const char *note;  /* "resumed", "suspended", "unfinished" or NULL */
};

struct flow_times {
    int64_t wall_incl_ns, wall_excl_ns, cpu_incl_ns, cpu_excl_ns;
};

struct flow_printer {
    struct terminal terminal;
    enum flow_format format;
    uint64_t lines;
};

void flow_print_entry(struct flow_printer *printer, const struct flow_line *line);
void flow_print_return(struct flow_printer *printer, const struct flow_line *line,
                       struct flow_times times);
void flow_print_end(struct flow_printer *printer);
