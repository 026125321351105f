#include "stacks/runtimes/hotspot_layout.h"

#include <glib.h>
#include <string.h>

enum {
    MAX_ENTRIES = 1 << 14
};

/* VMStructEntry and VMTypeEntry, from runtime/vmStructs.hpp. */
struct field_entry {
    uint64_t type_name, field_name, type_string, is_static, offset, address;
};

struct type_entry {
    uint64_t name, superclass;
    int32_t flags[4];
    uint64_t size;
};

/* Maps "Type::field" to its entry, and "Type" to an entry with the type's size as its offset. */
static GHashTable *read_tables(struct view *view, const struct hotspot_exports *exports)
{
    GHashTable *table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    uint64_t fields = view_word(view, exports->structs), types = view_word(view, exports->types);
    struct field_entry field;
    struct type_entry type;
    for (size_t i = 0;
         i < MAX_ENTRIES && view_read(view, fields + i * sizeof field, &field, sizeof field) &&
         field.type_name;
         i++) {
        g_autofree char *owner = view_string(view, field.type_name);
        g_autofree char *name = view_string(view, field.field_name);
        if (owner && name)
            g_hash_table_insert(table, g_strconcat(owner, "::", name, NULL),
                                g_memdup2(&field, sizeof field));
    }
    for (size_t i = 0; i < MAX_ENTRIES &&
                       view_read(view, types + i * sizeof type, &type, sizeof type) && type.name;
         i++) {
        char *name = view_string(view, type.name);
        field = (struct field_entry){.offset = type.size};
        if (name)
            g_hash_table_insert(table, name, g_memdup2(&field, sizeof field));
    }
    return table;
}

static int64_t offset_of(GHashTable *table, const char *name)
{
    const struct field_entry *entry = g_hash_table_lookup(table, name);
    return entry ? (int64_t)entry->offset : -1;
}

static uint64_t address_of(GHashTable *table, const char *name)
{
    const struct field_entry *entry = g_hash_table_lookup(table, name);
    return entry ? entry->address : 0;
}

/* For the fields that later versions narrowed from an int. */
static int bytes_of(struct view *view, GHashTable *table, const char *name)
{
    const struct field_entry *entry = g_hash_table_lookup(table, name);
    g_autofree char *type = entry ? view_string(view, entry->type_string) : NULL;
    return type && (strstr(type, "16") || g_str_equal(type, "u2")) ? 2 : 4;
}

static uint64_t find_flag(struct view *view, GHashTable *table, const char *wanted)
{
    uint64_t flag = view_word(view, address_of(table, "JVMFlag::flags"));
    uint64_t count = view_word(view, address_of(table, "JVMFlag::numFlags"));
    for (uint64_t i = 0; i < MIN(count, MAX_ENTRIES); i++, flag += offset_of(table, "JVMFlag")) {
        g_autofree char *name =
            view_string(view, view_word(view, flag + offset_of(table, "JVMFlag::_name")));
        if (!g_strcmp0(name, wanted))
            return view_word(view, flag + offset_of(table, "JVMFlag::_addr"));
    }
    return 0;
}

bool hotspot_layout_read(struct view *view, const struct hotspot_exports *exports,
                         struct hotspot_layout *layout)
{
    g_autoptr(GHashTable) table = read_tables(view, exports);
#define AT(name) offset_of(table, name)
    *layout = (struct hotspot_layout){
        .heaps = address_of(table, "CodeCache::_heaps"),
        .major_version =
            (int)view_number(view, address_of(table, "Abstract_VM_Version::_vm_major_version"), 4),
        .heap_memory = AT("CodeHeap::_memory"),
        .heap_segmap = AT("CodeHeap::_segmap"),
        .heap_log2_segment_size = AT("CodeHeap::_log2_segment_size"),
        .space_low = AT("VirtualSpace::_low"),
        .space_high = AT("VirtualSpace::_high"),
        .array_length = AT("GrowableArrayBase::_len"),
        .array_data = AT("GrowableArray<int>::_data"),
        .heap_block_bytes = AT("HeapBlock"),
        .blob_name = AT("CodeBlob::_name"),
        .blob_size = AT("CodeBlob::_size"),
        .blob_frame_size = AT("CodeBlob::_frame_size"),
        .blob_frame_complete = AT("CodeBlob::_frame_complete_offset"),
        .blob_code_begin = AT("CodeBlob::_code_begin"),
        .blob_code_offset = AT("CodeBlob::_code_offset"),
        .blob_mutable_data = AT("CodeBlob::_mutable_data"),
        .blob_relocation_size = AT("CodeBlob::_relocation_size"),
        .blob_data_offset = AT("CodeBlob::_data_offset"),
        .frame_complete_bytes = bytes_of(view, table, "CodeBlob::_frame_complete_offset"),
        .metadata_offset_bytes = bytes_of(view, table, "nmethod::_metadata_offset"),
        .nmethod_method = MAX(AT("nmethod::_method"), AT("CompiledMethod::_method")),
        .nmethod_immutable_data = AT("nmethod::_immutable_data"),
        .nmethod_metadata_offset = AT("nmethod::_metadata_offset"),
        .nmethod_scopes_pcs = AT("nmethod::_scopes_pcs_offset"),
        .nmethod_scopes_data = AT("nmethod::_scopes_data_offset"),
        .nmethod_scopes_data_begin = AT("CompiledMethod::_scopes_data_begin"),
        .nmethod_dependencies = AT("nmethod::_dependencies_offset"),
        .pc_desc_bytes = AT("PcDesc"),
        .method_const = AT("Method::_constMethod"),
        .const_pool = AT("ConstMethod::_constants"),
        .const_name = AT("ConstMethod::_name_index"),
        .const_signature = AT("ConstMethod::_signature_index"),
        .pool_holder = AT("ConstantPool::_pool_holder"),
        .pool_bytes = AT("ConstantPool"),
        .klass_name = AT("Klass::_name"),
        .klass_methods = AT("InstanceKlass::_methods"),
        .symbol_length = AT("Symbol::_length"),
        .symbol_body = AT("Symbol::_body"),
        .debug_non_safepoints = find_flag(view, table, "DebugNonSafepoints"),
    };
#undef AT
    return layout->heaps && layout->major_version && layout->pc_desc_bytes > 0 &&
           layout->nmethod_method >= 0 && layout->array_length >= 0;
}
