#include "d/consumer/aggregate.h"

#include <math.h>
#include <string.h>

#include "d/consumer/histogram.h"

/* For all rows together. Past it, new keys are dropped. */
#define MEMORY_LIMIT (UINT64_C(1) << 30)

struct row {
    int64_t count, value;
    unsigned __int128 squares;
    int64_t *buckets;
    int64_t divisor;
    size_t memory;
    unsigned key_count;
    struct d_value keys[];
};

struct table {
    const struct d_aggregation *aggregation;
    struct d_histogram histogram;
    GHashTable *rows; /* a set, by keys; NULL until it is used */
    bool is_printed;
};

struct d_aggregates {
    const struct d_options *options;
    size_t memory;
    guint table_count;
    struct table tables[];
};

static guint hash_row(const void *pointer)
{
    const struct row *row = pointer;
    uint64_t hash = 0;
    for (unsigned i = 0; i < row->key_count; i++) {
        const struct d_value *key = &row->keys[i];
        hash = (hash ^ (key->bytes ? g_str_hash(key->bytes) : key->integer)) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    return hash;
}

static int compare_keys(const struct row *left, const struct row *right, uint64_t first)
{
    int order = 0;
    first = first < left->key_count ? first : 0;
    for (unsigned i = 0; !order && i < left->key_count; i++) {
        size_t index = (first + i) % left->key_count;
        order = d_value_compare(&left->keys[index], &right->keys[index]);
    }
    return order;
}

static gboolean same_keys(const void *left, const void *right)
{
    return !compare_keys(left, right, 0);
}

static void free_row(void *pointer)
{
    struct row *row = pointer;
    d_values_clear(row->keys, row->key_count);
    g_free(row->buckets);
    g_free(row);
}

struct d_aggregates *d_aggregates_new(const struct d_program *program)
{
    guint count = program->aggregations->len;
    struct d_aggregates *aggregates = g_malloc0(sizeof *aggregates + count * sizeof(struct table));
    aggregates->options = &program->options;
    aggregates->table_count = count;
    for (guint i = 0; i < count; i++)
        aggregates->tables[i].aggregation = program->aggregations->pdata[i];
    return aggregates;
}

void d_aggregates_free(struct d_aggregates *aggregates)
{
    for (guint i = 0; i < aggregates->table_count; i++) {
        g_clear_pointer(&aggregates->tables[i].rows, g_hash_table_unref);
        g_free(aggregates->tables[i].histogram.labels);
    }
    g_free(aggregates);
}

static struct table *table_at(struct d_aggregates *aggregates, unsigned number)
{
    struct table *table = &aggregates->tables[number];
    if (!table->rows) {
        table->rows = g_hash_table_new_full(hash_row, same_keys, free_row, NULL);
        table->histogram = d_histogram_of(&table->aggregation->schema);
        aggregates->memory += table->histogram.size * sizeof(int64_t);
    }
    return table;
}

static struct row *obtain_row(struct d_aggregates *aggregates, struct table *table,
                              struct d_reader *reader)
{
    unsigned key_count = table->aggregation->schema.key_count;
    size_t size = sizeof(struct row) + key_count * sizeof(struct d_value);
    struct row *row = g_malloc0(size), *old;

    if (!d_values_read(reader, table->aggregation->keys, key_count, row->keys)) {
        g_free(row);
        return NULL;
    }
    row->key_count = key_count;
    if ((old = g_hash_table_lookup(table->rows, row)) || aggregates->memory > MEMORY_LIMIT) {
        free_row(row);
        return old;
    }
    row->divisor = 1;
    row->buckets = g_new0(int64_t, table->histogram.size);
    row->memory = size + table->histogram.size * sizeof(int64_t);
    for (unsigned i = 0; i < key_count; i++)
        row->memory += row->keys[i].length;
    aggregates->memory += row->memory;
    g_hash_table_add(table->rows, row);
    return row;
}

/* Sums wrap around, as they do in the probe. */
static void add_to(int64_t *total, int64_t amount)
{
    *total = (uint64_t)*total + amount;
}

bool d_aggregates_merge(struct d_aggregates *aggregates, const struct script_partial *partial,
                        const struct d_origin *origin)
{
    uint16_t number = partial->key[0];
    uint32_t bucket = partial->key[0] >> 32;
    if (number >= aggregates->table_count ||
        (!aggregates->tables[number].rows && aggregates->memory > MEMORY_LIMIT))
        return false;
    struct table *table = table_at(aggregates, number);
    struct d_reader reader = {partial->key + 1, partial->key + partial->key_words, origin};
    struct row *row = obtain_row(aggregates, table, &reader);
    enum script_function function = table->aggregation->schema.function;

    if (!row || (row->buckets && bucket >= table->histogram.size))
        return false;
    if (row->buckets)
        add_to(&row->buckets[bucket], partial->count);
    if (function != AGGREGATE_MIN && function != AGGREGATE_MAX)
        add_to(&row->value, partial->value);
    else if (!row->count || (partial->value < row->value) == (function == AGGREGATE_MIN))
        row->value = partial->value;
    row->squares += (unsigned __int128)partial->squares[1] << 64 | partial->squares[0];
    add_to(&row->count, partial->count);
    return true;
}

static uint64_t square_root(unsigned __int128 square)
{
    uint64_t root = 0;
    for (uint64_t bit = UINT64_C(1) << 63; bit; bit >>= 1)
        if ((unsigned __int128)(root | bit) * (root | bit) <= square)
            root |= bit;
    return root;
}

/* A row that is missing, or has been cleared, gives 0. */
static int64_t value_of(const struct table *table, const struct row *row)
{
    enum script_function function = table->aggregation->schema.function;
    if (!row || !row->count)
        return 0;
    if (function != AGGREGATE_AVG && function != AGGREGATE_STDDEV)
        return function == AGGREGATE_COUNT ? row->count : row->value;
    __int128 mean = (__int128)row->value / row->count;
    if (function == AGGREGATE_AVG)
        return mean;
    unsigned __int128 mean_square = row->squares / (uint64_t)row->count, square = mean * mean;
    return mean_square > square ? square_root(mean_square - square) : 0;
}

/* What %f shows: the same, with nothing rounded. */
static long double exact_value_of(const struct table *table, const struct row *row)
{
    enum script_function function = table->aggregation->schema.function;
    if (!row || !row->count || (function != AGGREGATE_AVG && function != AGGREGATE_STDDEV))
        return value_of(table, row);
    long double mean = (long double)row->value / row->count;
    return function == AGGREGATE_AVG
               ? mean
               : sqrtl(fmaxl((long double)row->squares / row->count - mean * mean, 0));
}

static int compare_values(const struct table *table, const struct row *left,
                          const struct row *right)
{
    if (table->histogram.size)
        return d_histogram_compare(&table->histogram, left ? left->buckets : NULL,
                                   right ? right->buckets : NULL);
    int64_t one = value_of(table, left), other = value_of(table, right);
    return (one > other) - (one < other);
}

/* Tables joined on their keys. A line is the row that gives the keys, then one row or NULL for
 * each. */
struct join {
    struct table **tables;
    unsigned count;
    struct d_options order;
    GPtrArray *lines;
};

static int compare_lines(const void *one, const void *other, void *self)
{
    const struct join *join = self;
    const struct row *const *left = *(const struct row *const *const *)one;
    const struct row *const *right = *(const struct row *const *const *)other;
    uint64_t first = join->order.aggsortpos < join->count ? join->order.aggsortpos : 0;
    int order = 0;

    for (unsigned i = 0; !order && !join->order.aggsortkey && i < join->count; i++) {
        size_t index = (first + i) % join->count;
        order = compare_values(join->tables[index], left[index + 1], right[index + 1]);
    }
    order = order ? order : compare_keys(left[0], right[0], join->order.aggsortkeypos);
    return join->order.aggsortrev ? (order < 0) - (order > 0) : order;
}

static void add_line(struct join *join, unsigned source, const struct row *row)
{
    const struct row **line = g_new(const struct row *, join->count + 1);
    line[0] = row;
    for (unsigned i = 0; i < join->count; i++) {
        line[i + 1] = g_hash_table_lookup(join->tables[i]->rows, row);
        if (line[i + 1] && i < source) {
            g_free(line);
            return;
        }
    }
    g_ptr_array_add(join->lines, line);
}

/* Returns join->lines, for the caller to free. */
static GPtrArray *sort_lines(struct join *join)
{
    join->lines = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < join->count; i++) {
        GHashTableIter rows;
        g_hash_table_iter_init(&rows, join->tables[i]->rows);
        for (void *row; g_hash_table_iter_next(&rows, &row, NULL);)
            add_line(join, i, row);
    }
    g_ptr_array_sort_with_data(join->lines, compare_lines, join);
    return join->lines;
}

struct line_printer {
    const struct join *join;
    const struct row *const *line;
    unsigned next;
};

/* Each %@ takes the next aggregation, and the last one repeats. */
static void print_next_value(const struct d_printer *printer, const struct d_conversion *conversion,
                             void *self)
{
    struct line_printer *state = self;
    const struct table *table = state->join->tables[state->next];
    const struct row *row = state->line[state->next + 1];
    int64_t divisor = row ? row->divisor : 1;

    state->next += state->next + 1 < state->join->count;
    if (table->histogram.size) {
        d_histogram_print(printer->text, printer->options, &table->histogram,
                          row ? row->buckets : NULL, divisor);
        return;
    }
    struct d_value value = {.integer = (__int128)value_of(table, row) / divisor};
    if (!conversion)
        d_print_key(printer, &d_int64, &value);
    else if (strchr("eEfgG", conversion->letter))
        d_print_fraction(printer, conversion, exact_value_of(table, row) / divisor);
    else
        d_print_conversion(printer, conversion, &d_int64, &value);
}

static const struct row *row_at(const GPtrArray *lines, guint index)
{
    return *(const struct row **)lines->pdata[index];
}

/* With agghist, the rows of an aggregation with plain values are the bars of one chart. */
static void print_chart(const struct table *table, const GPtrArray *lines,
                        const struct d_printer *printer)
{
    const struct d_aggregation *aggregation = table->aggregation;
    int width = d_compact_keys_width(aggregation->keys, aggregation->schema.key_count);
    struct d_bar_scale scale = {0};
    for (guint i = 0; i < lines->len; i++)
        d_bar_scale_add(&scale, printer->options, value_of(table, row_at(lines, i)));
    scale.total = truncl(scale.total); /* DTrace keeps it in an integer */
    d_bar_print_heading(printer->text, width ? width : 16, width ? "key" : "value");
    for (guint i = 0; i < lines->len; i++) {
        const struct row *row = row_at(lines, i);
        d_print_compact_keys(printer, aggregation->keys, row->keys, row->key_count);
        g_string_append_printf(printer->text, "%*s", width ? 1 : 17, "");
        d_bar_print(printer->text, printer->options, &scale, value_of(table, row), row->divisor);
    }
}

static void print_packed(const struct table *table, const GPtrArray *lines,
                         const struct d_printer *printer)
{
    const struct d_aggregation *aggregation = table->aggregation;
    struct d_bucket_range range = D_NO_BUCKETS;
    for (guint i = 0; i < lines->len; i++)
        d_packed_range_add(&range, &table->histogram, row_at(lines, i)->buckets);
    d_packed_print_heading(printer->text, &table->histogram, range,
                           d_compact_keys_width(aggregation->keys, aggregation->schema.key_count));
    for (guint i = 0; i < lines->len; i++) {
        const struct row *row = row_at(lines, i);
        d_print_compact_keys(printer, aggregation->keys, row->keys, row->key_count);
        d_packed_print(printer->text, printer->options, &table->histogram, range, row->buckets,
                       row->divisor);
    }
}

/* Returns false if neither agghist nor aggpack applies to the table. */
static bool print_compactly(const struct table *table, const GPtrArray *lines,
                            const struct d_printer *printer)
{
    enum script_function function = table->aggregation->schema.function;
    if (printer->options->agghist && !table->histogram.size && function != AGGREGATE_MIN &&
        function != AGGREGATE_MAX)
        print_chart(table, lines, printer);
    else if (printer->options->aggpack &&
             (function == AGGREGATE_QUANTIZE || function == AGGREGATE_LQUANTIZE))
        print_packed(table, lines, printer);
    else
        return false;
    return true;
}

static void print_join(struct join *join, const struct d_conversion *format,
                       const struct d_printer *printer)
{
    const struct d_type *const *types = join->tables[0]->aggregation->keys;
    g_autoptr(GPtrArray) lines = sort_lines(join);
    if (!format && join->count == 1 && lines->len &&
        print_compactly(join->tables[0], lines, printer))
        return;

    for (guint i = 0; i < lines->len; i++) {
        struct line_printer state = {join, lines->pdata[i], 0};
        const struct row *keys = state.line[0];
        if (format) {
            d_print_format(printer, format, types, keys->keys, print_next_value, &state);
            continue;
        }
        for (unsigned k = 0; k < keys->key_count; k++)
            d_print_key(printer, types[k], &keys->keys[k]);
        for (unsigned k = 0; k < join->count; k++)
            print_next_value(printer, NULL, &state);
        g_string_append_c(printer->text, '\n');
    }
}

static void print_action(struct d_aggregates *aggregates, const struct d_action *action,
                         const struct d_printer *printer)
{
    g_autofree struct table **tables = g_new(struct table *, action->aggregation_count);
    for (unsigned i = 0; i < action->aggregation_count; i++) {
        tables[i] = table_at(aggregates, action->aggregations[i]->schema.number);
        tables[i]->is_printed = true;
    }
    if (!action->format)
        g_string_append_c(printer->text, '\n');
    print_join(&(struct join){tables, action->aggregation_count, *aggregates->options, NULL},
               action->format, printer);
}

void d_aggregates_print_rest(struct d_aggregates *aggregates, const struct d_printer *printer)
{
    for (guint i = 0; i < aggregates->table_count; i++) {
        struct table *table = &aggregates->tables[i];
        if (table->rows && !table->is_printed)
            print_join(&(struct join){&table, 1, *aggregates->options, NULL}, NULL, printer);
    }
}

/* Keeps the largest, or with a negative count the smallest, whatever the options on sorting say. */
static void truncate_table(struct d_aggregates *aggregates, struct table *table, int64_t count)
{
    uint64_t kept = count < 0 ? -(uint64_t)count : (uint64_t)count;
    g_autoptr(GPtrArray) lines =
        sort_lines(&(struct join){&table, 1, {.aggsortrev = count > 0}, NULL});
    for (uint64_t i = kept; i < lines->len; i++) {
        const struct row *row = row_at(lines, i);
        aggregates->memory -= row->memory;
        g_hash_table_remove(table->rows, row);
    }
}

static void clear_row(const struct table *table, struct row *row)
{
    row->count = row->value = row->squares = 0;
    if (row->buckets)
        memset(row->buckets, 0, table->histogram.size * sizeof *row->buckets);
}

void d_aggregates_act(struct d_aggregates *aggregates, const struct d_action *action,
                      int64_t argument, const struct d_printer *printer)
{
    struct table *table = table_at(aggregates, action->aggregations[0]->schema.number);
    if (action->kind == ACTION_PRINTA) {
        print_action(aggregates, action, printer);
    } else if (action->kind == ACTION_TRUNC) {
        truncate_table(aggregates, table, argument);
    } else {
        GHashTableIter rows;
        g_hash_table_iter_init(&rows, table->rows);
        for (void *row; g_hash_table_iter_next(&rows, &row, NULL);) {
            if (action->kind == ACTION_CLEAR)
                clear_row(table, row);
            else
                ((struct row *)row)->divisor = argument ? argument : 1;
        }
    }
}
