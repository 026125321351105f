#include "profile/store/schema.h"

#include "profile/metrics.h"

// clang-format off
/* Each table defines ROW, the struct that its fields are in. */
#define COLUMN(key, member, how, ...) \
    {.name = key, .kind = SCHEMA_##how, .offset = offsetof(ROW, member), __VA_ARGS__}
#define NAMED(key, member, how) COLUMN(key, member, how, )
#define FIELD(member, how)      COLUMN(#member, member, how, )
#define INDEX(member, table)    COLUMN(#member, member, INDEX, .target = &(table))
#define FIELDS(...)             ((const struct schema_field[]){__VA_ARGS__, {0}})
#define TABLE(array, ...)       {#array, offsetof(struct profile, array), FIELDS(__VA_ARGS__), false}
#define ADDED_TABLE(array, ...) \
    {#array, offsetof(struct profile, array), FIELDS(__VA_ARGS__), .added = true}

/* What a line of the table of times adds to `contexts`, to `totals` and to the view `report`. */
#define CONTEXT_TIME(id, time_name, ...) \
    , COLUMN(#time_name "_ns", time_name##_ns, AMOUNT, \
             .added = TIME_##id > TIME_SYS, .time = TIME_BIT(TIME_##id))
#define TOTAL_TIMES(id, time_name, inclusive_key, ...) \
    NAMED(#time_name "_excl_ns", exclusive.time_name##_ns, OPTIONAL_AMOUNT), \
    NAMED(inclusive_key "_ns", inclusive.time_name##_ns, OPTIONAL_AMOUNT),
#define REPORT_TIMES(id, time_name, inclusive_key, ...) \
    "  " #time_name "_excl_ns, " inclusive_key "_ns,\n"

#define ROW struct profile_run
static const struct schema_table runs = TABLE(runs,
    FIELD(command, TEXT),
    FIELD(directory, TEXT),
    FIELD(host, TEXT),
    FIELD(kernel, TEXT),
    FIELD(cpu_model, TEXT),
    FIELD(calltime_version, TEXT),
    FIELD(options, TEXT),
    FIELD(cpu_count, NUMBER),
    FIELD(started_unix_ns, NUMBER),
    FIELD(elapsed_ns, OPTIONAL_AMOUNT),
    FIELD(user_ns, OPTIONAL_AMOUNT),
    FIELD(sys_ns, OPTIONAL_AMOUNT),
    FIELD(max_rss_bytes, NUMBER),
    FIELD(minor_faults, OPTIONAL_AMOUNT),
    FIELD(major_faults, OPTIONAL_AMOUNT),
    FIELD(voluntary_switches, OPTIONAL_AMOUNT),
    FIELD(involuntary_switches, OPTIONAL_AMOUNT),
    FIELD(overhead_ns, OPTIONAL_AMOUNT),
    FIELD(exit_status, NUMBER),
    COLUMN("has_waits", has_waits, FLAG, .added = true));
#undef ROW

#define ROW struct profile_note
static const struct schema_table notes = TABLE(notes,
    INDEX(run, runs),
    FIELD(text, TEXT));
#undef ROW

#define ROW struct profile_process
static const struct schema_table processes = TABLE(processes,
    INDEX(run, runs),
    FIELD(pid, NUMBER),
    FIELD(parent_pid, NUMBER),
    FIELD(name, TEXT),
    FIELD(command, TEXT),
    FIELD(runtime, TEXT),
    FIELD(before_main_ns, OPTIONAL_AMOUNT));
#undef ROW

#define ROW struct profile_thread
static const struct schema_table threads = TABLE(threads,
    INDEX(process, processes),
    FIELD(tid, NUMBER),
    FIELD(name, TEXT),
    FIELD(count, AMOUNT));
#undef ROW

#define ROW struct profile_module
static const struct schema_table modules = TABLE(modules,
    FIELD(path, TEXT),
    FIELD(build_id, OPTIONAL_TEXT),
    FIELD(native, FLAG));
#undef ROW

#define ROW struct profile_function
static const struct schema_table functions = TABLE(functions,
    INDEX(module, modules),
    FIELD(type, TYPE),
    FIELD(name, TEXT),
    FIELD(address, ADDRESS),
    FIELD(size, ADDRESS),
    FIELD(source, OPTIONAL_TEXT),
    FIELD(line, AMOUNT),
    FIELD(refusal, OPTIONAL_TEXT),
    FIELD(estimated, FLAG),
    FIELD(partial_calls, AMOUNT),
    COLUMN("timed_calls", timed_calls, OPTIONAL_AMOUNT, .added = true),
    FIELD(instructions, OPTIONAL_AMOUNT),
    NAMED("incl_count", inclusive.count, AMOUNT),
    NAMED("incl_sum_ns", inclusive.sum_ns, AMOUNT),
    NAMED("incl_min_ns", inclusive.min_ns, NUMBER),
    NAMED("incl_max_ns", inclusive.max_ns, NUMBER),
    NAMED("incl_buckets", inclusive.buckets, BUCKETS),
    NAMED("excl_count", exclusive.count, AMOUNT),
    NAMED("excl_sum_ns", exclusive.sum_ns, AMOUNT),
    NAMED("excl_min_ns", exclusive.min_ns, NUMBER),
    NAMED("excl_max_ns", exclusive.max_ns, NUMBER),
    NAMED("excl_buckets", exclusive.buckets, BUCKETS),
    COLUMN("lifetime_count", lifetimes.count, AMOUNT, .added = true),
    COLUMN("lifetime_sum_ns", lifetimes.sum_ns, AMOUNT, .added = true),
    COLUMN("lifetime_min_ns", lifetimes.min_ns, NUMBER, .added = true),
    COLUMN("lifetime_max_ns", lifetimes.max_ns, NUMBER, .added = true),
    COLUMN("lifetime_buckets", lifetimes.buckets, BUCKETS, .added = true));
#undef ROW

#define ROW struct profile_context
const struct schema_table schema_contexts = TABLE(contexts,
    FIELD(parent, PARENT),
    INDEX(thread, threads),
    INDEX(function, functions),
    FIELD(calls, OPTIONAL_AMOUNT)
    FOR_EACH_STORED_TIME(CONTEXT_TIME),
    COLUMN("suspended_ns", suspended_ns, OPTIONAL_AMOUNT, .added = true),
    COLUMN("call_site", call_site, ADDRESS, .added = true));
#undef ROW

#define ROW struct profile_instruction
const struct schema_table schema_instructions = TABLE(instructions,
    INDEX(function, functions),
    FIELD(address, ADDRESS),
    FIELD(samples, AMOUNT),
    FIELD(executed, OPTIONAL_AMOUNT),
    FIELD(taken, OPTIONAL_AMOUNT));
#undef ROW

#define ROW struct profile_slow_call
static const struct schema_table slow_calls = ADDED_TABLE(slow_calls,
    INDEX(context, schema_contexts),
    FIELD(start_ns, AMOUNT),
    FIELD(wall_ns, AMOUNT),
    FIELD(cpu_ns, OPTIONAL_AMOUNT),
    FIELD(stopped_ns, AMOUNT),
    FIELD(estimated, FLAG));
#undef ROW

#define ROW struct profile_slow_part
static const struct schema_table slow_parts = ADDED_TABLE(slow_parts,
    INDEX(call, slow_calls),
    INDEX(context, schema_contexts),
    FIELD(wall_ns, AMOUNT),
    FIELD(reason, OPTIONAL_TEXT),
    FIELD(syscall, OPTIONAL_TEXT),
    FIELD(object, OPTIONAL_TEXT),
    FIELD(holder, OPTIONAL_TEXT),
    FIELD(holder_activity, OPTIONAL_TEXT),
    FIELD(wait_ns, AMOUNT));
#undef ROW

#define ROW struct profile_wait
static const struct schema_table waits = ADDED_TABLE(waits,
    INDEX(context, schema_contexts),
    FIELD(reason, TEXT),
    FIELD(syscall, OPTIONAL_TEXT),
    FIELD(object, OPTIONAL_TEXT),
    FIELD(holder, OPTIONAL_TEXT),
    FIELD(holder_activity, OPTIONAL_TEXT),
    FIELD(wait_ns, AMOUNT),
    FIELD(waits, OPTIONAL_AMOUNT),
    FIELD(bytes, AMOUNT),
    FIELD(deadlock_tid, NUMBER),
    NAMED("timed_count", times.count, AMOUNT),
    NAMED("timed_sum_ns", times.sum_ns, AMOUNT),
    NAMED("min_ns", times.min_ns, NUMBER),
    NAMED("max_ns", times.max_ns, NUMBER),
    NAMED("buckets", times.buckets, BUCKETS));
#undef ROW

#define ROW struct profile_line
static const struct schema_table lines = ADDED_TABLE(lines,
    INDEX(function, functions),
    FIELD(source, TEXT),
    FIELD(line, NUMBER),
    FIELD(samples, AMOUNT),
    FIELD(cpu_ns, AMOUNT));
#undef ROW

#define ROW struct metrics_row
const struct schema_table schema_totals = {.name = "totals", .fields = FIELDS(
    INDEX(function, functions),
    FIELD(calls, OPTIONAL_AMOUNT),
    FOR_EACH_TIME(TOTAL_TIMES)
    FIELD(suspended_ns, OPTIONAL_AMOUNT),
    FIELD(p50_ns, NUMBER),
    FIELD(p99_ns, NUMBER),
    FIELD(max_ns, NUMBER),
    FIELD(p999_ns, NUMBER))};
#undef ROW

const struct schema_table *const schema_tables[] = {
    &runs,      &notes,    &processes,           &threads, &modules,
    &functions, &schema_contexts, &schema_instructions, &slow_calls, &slow_parts, &waits, &lines,
    NULL,
};

const struct schema_view schema_views[] = {
    {"report",
    "SELECT f.id AS function, f.type, m.path AS module, f.name, t.calls,\n"
    FOR_EACH_TIME(REPORT_TIMES)
    "  p50_ns, p99_ns, max_ns,\n"
    "  CASE WHEN f.estimated THEN 'estimated' ELSE 'measured' END AS timing, f.instructions,\n"
    "  p999_ns, suspended_ns\n"
    "FROM totals t JOIN functions f ON f.id = t.function JOIN modules m ON m.id = f.module"},

    {"thread_report",
    "SELECT p.run, r.host, p.pid, t.tid, t.name AS thread,\n"
    "  f.id AS function, f.type, m.path AS module, f.name, sum(c.calls) AS calls,\n"
    "  sum(c.wall_ns) AS wall_excl_ns, sum(c.user_ns + c.sys_ns) AS cpu_excl_ns\n"
    "FROM contexts c JOIN threads t ON t.id = c.thread JOIN processes p ON p.id = t.process\n"
    "  JOIN runs r ON r.id = p.run JOIN functions f ON f.id = c.function\n"
    "  JOIN modules m ON m.id = f.module\n"
    "GROUP BY c.thread, c.function"},

    {"edges",
    "SELECT a.id AS caller_function, coalesce(a.name, '" METRICS_TOTAL_NAME "') AS caller,\n"
    "  b.id AS callee_function, b.name AS callee, sum(c.calls) AS calls\n"
    "FROM contexts c JOIN functions b ON b.id = c.function\n"
    "  LEFT JOIN contexts p ON p.id = c.parent LEFT JOIN functions a ON a.id = p.function\n"
    "GROUP BY a.id, b.id"},

    {"stacks",
    "SELECT c.id AS context, c.function,\n"
    "  (WITH RECURSIVE up(parent, stack) AS (\n"
    "     SELECT c.parent, f.name UNION ALL\n"
    "     SELECT p.parent, g.name || ';' || up.stack\n"
    "     FROM up JOIN contexts p ON p.id = up.parent JOIN functions g ON g.id = p.function)\n"
    "   SELECT stack FROM up WHERE parent IS NULL) AS stack,\n"
    "  f.name, t.tid, c.calls, c.wall_ns AS wall_excl_ns, c.user_ns + c.sys_ns AS cpu_excl_ns\n"
    "FROM contexts c JOIN functions f ON f.id = c.function JOIN threads t ON t.id = c.thread"},

    {"latencies",
    "SELECT f.id AS function, f.name, 'inclusive' AS kind,\n"
    "  CAST(b.key AS INTEGER) AS from_ns, b.value AS count\n"
    "FROM functions f, json_each(f.incl_buckets) b UNION ALL\n"
    "SELECT f.id, f.name, 'exclusive', CAST(b.key AS INTEGER), b.value\n"
    "FROM functions f, json_each(f.excl_buckets) b"},

    {"unmeasured",
    "SELECT f.id AS function, m.path AS module, f.name, f.refusal AS reason\n"
    "FROM functions f JOIN modules m ON m.id = f.module WHERE f.refusal IS NOT NULL"},
    {0},
};
// clang-format on
