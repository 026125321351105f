#include "profile/store/packed_contexts.h"

enum {
    MIN_CONTEXTS = 100000
};

/* Another kind of time needs a column here. */
G_STATIC_ASSERT(TIME_KINDS == TIME_SYS + 1);

static const char columns[] = "\n  function INTEGER REFERENCES functions,"
                              "\n  user_ns INTEGER DEFAULT 0,"
                              "\n  rows_to_parent INTEGER DEFAULT 1,"
                              "\n  calls INTEGER DEFAULT 1,"
                              "\n  sys_ns INTEGER DEFAULT 0,"
                              "\n  off_cpu_ns INTEGER DEFAULT 0,"
                              "\n  suspended_ns INTEGER DEFAULT 0,"
                              "\n  call_site INTEGER DEFAULT 0,"
                              "\n  root_thread INTEGER DEFAULT 0,"
                              "\n  id INTEGER PRIMARY KEY";

/* In the order of the columns. The first is always written. */
static const int64_t defaults[] = {-1, 0, 1, 1, 0, 0, 0, 0, 0};
static const bool can_be_unknown[] = {false, false, true, true, false, false, true, false, false};

#define SELECT(thread)                                                                             \
    "SELECT id, id - rows_to_parent AS parent,\n  " thread " AS thread,\n"                         \
    "  function, calls, user_ns + sys_ns + off_cpu_ns AS wall_ns, user_ns, sys_ns,\n"              \
    "  suspended_ns, call_site\n"                                                                  \
    "FROM " PACKED_CONTEXTS_TABLE " c"

const char packed_contexts_select[] = SELECT("root_thread");
static const char view[] =
    SELECT("(SELECT thread FROM packed_threads WHERE first <= c.id ORDER BY first DESC LIMIT 1)");

bool packed_contexts_suit(const struct profile *profile)
{
    return profile->contexts->len >= MIN_CONTEXTS;
}

static void save_row(struct sqlite_writer *writer, uint32_t id, const struct profile_context *row)
{
    const int64_t values[G_N_ELEMENTS(defaults)] = {
        row->function,
        row->user_ns,
        row->parent == PROFILE_NONE ? PROFILE_UNKNOWN : (int64_t)(id - row->parent),
        row->calls,
        row->sys_ns,
        row->wall_ns - row->user_ns - row->sys_ns,
        row->suspended_ns,
        (int64_t)row->call_site,
        row->parent == PROFILE_NONE ? row->thread : 0};
    size_t count = G_N_ELEMENTS(values);
    while (values[count - 1] == defaults[count - 1])
        count--;
    for (size_t i = 0; i < count; i++)
        if (values[i] < 0 && can_be_unknown[i])
            sqlite_writer_null(writer);
        else
            sqlite_writer_integer(writer, values[i]);
    sqlite_writer_end_row(writer, id);
}

static void save_threads(const struct profile *profile, struct sqlite_writer *writer)
{
    for (uint32_t i = 0, thread = PROFILE_NONE; i < profile->contexts->len; i++) {
        if (profile_context_at(profile, i)->thread == thread)
            continue;
        thread = profile_context_at(profile, i)->thread;
        sqlite_writer_null(writer);
        sqlite_writer_integer(writer, thread);
        sqlite_writer_end_row(writer, i);
    }
    sqlite_writer_end_table(writer, "packed_threads",
                            "first INTEGER PRIMARY KEY, thread INTEGER REFERENCES threads");
}

void packed_contexts_save(const struct profile *profile, struct sqlite_writer *writer)
{
    for (guint i = 0; i < profile->contexts->len; i++)
        save_row(writer, i, profile_context_at(profile, i));
    sqlite_writer_end_table(writer, PACKED_CONTEXTS_TABLE, columns);
    save_threads(profile, writer);
    sqlite_writer_add_view(writer, "contexts", view);
}

void packed_contexts_complete(struct profile *profile)
{
    for (guint i = 0; i < profile->contexts->len; i++) {
        struct profile_context *context = profile_context_at(profile, i);
        if (context->parent != PROFILE_NONE)
            context->thread = profile_context_at(profile, context->parent)->thread;
    }
}
