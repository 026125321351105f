#include "views/html/slow_calls.h"

#include "profile/slow.h"
#include "views/html/json.h"
#include "views/wait_words.h"

enum {
    MAX_CALLERS = 4,
    MAX_CALLS = 32 /* of one function, which only a merged profile reaches */
};

static json_t *call_json(const struct profile *profile, const struct slow_entry *entry)
{
    const struct profile_slow_call *call = entry->call;
    json_t *object = json_object();
    json_object_set_new(object, "run", html_index(profile_run_of_thread(profile, entry->thread)));
    json_object_set_new(object, "thread", html_index(entry->thread));
    json_object_set_new(object, "start_ns", html_number(call->start_ns));
    json_object_set_new(object, "wall_ns", html_number(call->wall_ns));
    json_object_set_new(object, "cpu_ns", html_number(call->cpu_ns));
    json_object_set_new(object, "gc_ns", html_number(entry->gc_ns));
    json_object_set_new(object, "stopped_ns", html_number(call->stopped_ns));
    json_object_set_new(object, "estimated", json_boolean(call->estimated));
    json_object_set_new(object, "cause", html_index(entry->cause));

    json_t *callers = html_add_list(object, "callers"), *frames = json_object();
    for (uint32_t at = profile_context_at(profile, call->context)->parent;
         at != PROFILE_NONE && json_array_size(callers) < MAX_CALLERS;
         at = profile_context_at(profile, at)->parent)
        json_array_append_new(callers, html_index(profile_context_at(profile, at)->function));
    for (guint i = 0; i < entry->frames->len; i++) {
        html_append(frames, "function", html_index(slow_frame_at(entry, i)->function));
        html_append(frames, "depth", html_index(slow_frame_at(entry, i)->depth));
        html_append(frames, "wall_ns", html_number(slow_frame_at(entry, i)->wall_ns));
    }
    json_object_set_new(object, "frames", frames);

    json_t *waits = html_add_list(object, "waits");
    for (guint i = 0; i < slow_main_waits(entry); i++) {
        g_autofree char *brief = wait_words_in_brief(profile, waits_row_at(entry->waits, i));
        g_autofree char *sentence = wait_words_of_row(profile, waits_row_at(entry->waits, i));
        json_array_append_new(
            waits, json_pack("{soso}", "brief", html_text(brief), "sentence", html_text(sentence)));
    }
    return object;
}

static void release(void *list)
{
    json_decref(list);
}

GHashTable *html_slow_calls(const struct profile *profile)
{
    GHashTable *lists = g_hash_table_new_full(NULL, NULL, NULL, release);
    g_autoptr(GArray) entries = slow_entries_new(profile);
    for (guint i = 0; i < entries->len; i++) {
        const struct slow_entry *entry = slow_entry_at(entries, i);
        json_t *list = g_hash_table_lookup(lists, GUINT_TO_POINTER(entry->function));
        if (!list)
            g_hash_table_insert(lists, GUINT_TO_POINTER(entry->function), list = json_array());
        if (json_array_size(list) < MAX_CALLS)
            json_array_append_new(list, call_json(profile, entry));
    }
    return lists;
}
