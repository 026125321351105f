/*
 * The client of a recording that turns the agents' events into lines, as they come. Each exec has
 * one ring in its observer memory, which all its threads write to. The reader drains the rings when
 * it is polled, and keeps each thread's stack of open calls so that a return finds its entry.
 */
#pragma once

#include "flow/printer.h"
#include "record/record.h"

struct flow_reader {
    struct flow_printer printer;
    unsigned max_depth; /* 0 for any */
    int64_t min_ns;     /* shorter calls are not printed */
    bool attached;
    struct recording *recording;

    GPtrArray *rings;
    uint64_t origin_ns;
    uint64_t dropped;
    int write_error; /* the errno of the write that ended the printing, or 0 */
};

struct record_client flow_reader_client(struct flow_reader *reader);
/* After the recording's end: prints the calls that never returned, and frees what the reader holds.
 */
void flow_reader_finish(struct flow_reader *reader);
