/*
 * The two hash tables. The elements of associative arrays are in one that all threads share.
 * Partial aggregates are in one that belongs to the workspace, and so needs no atomic operations.
 *
 * Elements take no lock, because a node never leaves its chain. Deleting one marks it free, and a
 * later key of the same bucket takes it over. Two threads that create one key at once may both
 * succeed; that is harmless, as look-ups use the first and deletion frees both.
 */
#include "d/vm/vm.h"

enum {
    NODE_FREE,
    NODE_FILLING,
    NODE_LIVE
};

struct element_node {
    uint32_t next; /* in words, plus one */
    uint32_t capacity;
    uint64_t state;   /* the key's hash with NODE_LIVE set, if it is in use */
    uint64_t words[]; /* the key, then the value */
};

enum {
    NODE_WORDS = sizeof(struct element_node) / 8
};

struct key {
    const uint64_t *words;
    size_t count;  /* 0 after a fault, or if it is too long */
    uint64_t hash; /* only its top bits depend on all of the key */
};

static __attribute__((noinline)) size_t
encode_key(struct vm *vm, const struct script_schema *schema, const uint64_t *keys)
{
    uint64_t *words = vm->workspace->key;
    size_t count = 1;
    words[0] = keys[0];
    for (unsigned i = 0; i < schema->key_count && count <= SCRIPT_KEY_WORDS; i++)
        count += vm_encode(vm, words + count, SCRIPT_KEY_WORDS - count, keys[i + 1],
                           schema->keys[i].encoding, schema->keys[i].size);
    return count > SCRIPT_KEY_WORDS || vm->fault ? 0 : count;
}

static inline bool is_own_encoding(const struct vm *vm, const struct script_schema *schema,
                                   const uint64_t *keys)
{
    for (unsigned i = 0; !schema->integer_keys && i < schema->key_count; i++)
        if (!vm_is_own_encoding(vm, keys[i + 1], schema->keys[i].encoding))
            return false;
    return true;
}

static inline struct key hashed_key(const uint64_t *words, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ hash >> 29 ^ words[i]) * 0x9e3779b97f4a7c15u;
    return (struct key){words, count, hash | NODE_LIVE};
}

/* A key that needs no encoding is used where it is, in the registers. */
static inline struct key make_key(struct vm *vm, const struct script_schema *schema, uint64_t *keys,
                                  uint64_t first_word)
{
    keys[0] = first_word;
    return is_own_encoding(vm, schema, keys)
               ? hashed_key(keys, schema->key_count + 1)
               : hashed_key(vm->workspace->key, encode_key(vm, schema, keys));
}

static inline bool key_equals(const struct key *key, const uint64_t *words)
{
    for (size_t i = 0; i < key->count; i++)
        if (words[i] != key->words[i])
            return false;
    return true;
}

static inline struct key element_key(struct vm *vm, const struct script_schema *schema,
                                     uint64_t *keys)
{
    uint64_t owner = schema->per_thread ? vm->thread->serial : 0;
    return make_key(vm, schema, keys, owner << 16 | schema->number);
}

static inline uint32_t *element_bucket(const struct vm *vm, const struct key *key)
{
    uint32_t *buckets = (uint32_t *)(vm->observer_memory + vm->program->element_buckets);
    return &buckets[(key->hash >> 32) * vm->program->element_bucket_count >> 32];
}

/* A walk along one chain. Links lead to lower addresses, so even a damaged chain ends. */
struct walk {
    uint64_t *nodes;
    uint64_t limit;
    uint32_t link;
};

static inline struct walk walk_begin(const struct vm *vm, const struct key *key)
{
    return (struct walk){(uint64_t *)(vm->observer_memory + vm->program->elements),
                         vm->program->element_words,
                         __atomic_load_n(element_bucket(vm, key), __ATOMIC_ACQUIRE)};
}

/* A damaged node cannot lead outside the observer memory, since more than any key and value follows
 * the table. */
static inline struct element_node *walk_next(struct walk *walk)
{
    uint64_t offset = walk->link - 1ull;
    if (offset >= walk->limit)
        return NULL;
    struct element_node *node = (struct element_node *)(walk->nodes + offset);
    walk->limit = offset;
    walk->link = node->next;
    return node;
}

static inline struct element_node *walk_to_key(struct walk *walk, const struct key *key)
{
    for (struct element_node *node; key->count && (node = walk_next(walk));)
        if (__atomic_load_n(&node->state, __ATOMIC_ACQUIRE) == key->hash &&
            key_equals(key, node->words))
            return node;
    return NULL;
}

uint64_t *vm_find_element(struct vm *vm, const struct script_schema *schema, uint64_t *keys)
{
    struct key key = element_key(vm, schema, keys);
    struct walk walk = walk_begin(vm, &key);
    struct element_node *node = walk_to_key(&walk, &key);
    return node ? node->words + key.count : NULL;
}

void vm_delete_element(struct vm *vm, const struct script_schema *schema, uint64_t *keys)
{
    struct key key = element_key(vm, schema, keys);
    struct walk walk = walk_begin(vm, &key);
    for (struct element_node *node; (node = walk_to_key(&walk, &key));)
        __atomic_store_n(&node->state, NODE_FREE, __ATOMIC_RELEASE);
}

static struct element_node *reuse_node(const struct vm *vm, const struct key *key, size_t words)
{
    struct walk walk = walk_begin(vm, key);
    for (struct element_node *node; (node = walk_next(&walk));) {
        uint64_t state = NODE_FREE;
        if (node->state == NODE_FREE && node->capacity >= words &&
            __atomic_compare_exchange_n(&node->state, &state, NODE_FILLING, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return node;
    }
    return NULL;
}

static __attribute__((noinline)) struct element_node *add_node(const struct vm *vm,
                                                               const struct key *key, size_t words)
{
    const struct script_program *program = vm->program;
    uint32_t *bucket = element_bucket(vm, key);
    uint64_t *used = &vm_counters(vm)->element_words_used;

    /* If a newer node reaches the bucket first, this one is wasted, to keep the chain in order. */
    for (int attempt = 0; attempt < 64; attempt++) {
        uint32_t head = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
        uint64_t offset = __atomic_fetch_add(used, NODE_WORDS + words, __ATOMIC_RELAXED);
        if (offset > program->element_words || NODE_WORDS + words > program->element_words - offset)
            break;
        struct element_node *node =
            (struct element_node *)(vm->observer_memory + program->elements + offset * 8);
        node->capacity = words;
        node->state = NODE_FILLING;
        while (head <= offset) {
            node->next = head;
            if (__atomic_compare_exchange_n(bucket, &head, offset + 1, false, __ATOMIC_RELEASE,
                                            __ATOMIC_ACQUIRE))
                return node;
        }
    }
    return NULL;
}

uint64_t *vm_create_element(struct vm *vm, const struct script_schema *schema, uint64_t *keys)
{
    struct key key = element_key(vm, schema, keys);
    if (vm->fault)
        return NULL;
    struct walk walk = walk_begin(vm, &key);
    struct element_node *node = walk_to_key(&walk, &key);
    if (node)
        return node->words + key.count;

    size_t words = key.count + schema->value_words;
    if (!key.count ||
        !((node = reuse_node(vm, &key, words)) || (node = add_node(vm, &key, words)))) {
        vm_drop(vm_state(vm), DROP_VARIABLE);
        return vm_allocate(vm, schema->value_words * 8ull);
    }
    for (size_t i = 0; i < words; i++)
        node->words[i] = i < key.count ? key.words[i] : 0;
    __atomic_store_n(&node->state, key.hash, __ATOMIC_RELEASE);
    return node->words + key.count;
}

static uint64_t quantize_bucket(int64_t value)
{
    if (value > 0)
        return QUANTIZE_ZERO_BUCKET + 64 - __builtin_clzll(value);
    if (value == INT64_MIN)
        return 0;
    return value ? QUANTIZE_ZERO_BUCKET - 64 + __builtin_clzll(-value) : QUANTIZE_ZERO_BUCKET;
}

static uint64_t lquantize_bucket(const struct script_scale *scale, int64_t value)
{
    if (value < scale->low)
        return 0;
    return 1 + ((value < scale->high ? value : scale->high) - scale->low) / scale->step;
}

static __attribute__((noinline)) uint64_t llquantize_bucket(const struct script_scale *scale,
                                                            int64_t value)
{
    int64_t start = 1;
    uint64_t bucket = 1;
    for (int64_t magnitude = 0; magnitude < scale->low; magnitude++)
        start *= scale->factor;
    if (value < start)
        return 0;
    for (int64_t magnitude = scale->low; magnitude <= scale->high; magnitude++) {
        int64_t end = start * scale->factor, width = script_llquantize_width(scale, end);
        if (value < end)
            return bucket + (value - start) / width;
        bucket += (end - start) / width;
        start = end;
    }
    return bucket;
}

static inline uint64_t *partial_table(const struct vm *vm)
{
    return (uint64_t *)((uint8_t *)vm->workspace + vm->program->partials);
}

static inline uint32_t *partial_bucket(const struct vm *vm, const struct key *key)
{
    return &vm->workspace->partial_buckets[key->hash / (UINT64_MAX / SCRIPT_PARTIAL_BUCKETS + 1)];
}

static inline struct script_partial *find_partial(const struct vm *vm, const struct key *key)
{
    struct script_partial *partial;
    for (uint64_t limit = vm->program->partial_words, at = *partial_bucket(vm, key) - 1ull;
         at < limit; at = partial->next - 1ull) {
        partial = (struct script_partial *)(partial_table(vm) + at);
        if (key_equals(key, partial->key))
            return partial;
        limit = at;
    }
    return NULL;
}

static struct script_partial *add_partial(const struct vm *vm, const struct key *key)
{
    uint32_t *bucket = partial_bucket(vm, key);
    uint64_t capacity = vm->program->partial_words, used = vm->workspace->partial_words_used;
    if (used > capacity || SCRIPT_PARTIAL_WORDS + key->count > capacity - used)
        return NULL;
    struct script_partial *partial = (struct script_partial *)(partial_table(vm) + used);
    *partial = (struct script_partial){.next = *bucket, .key_words = key->count};
    for (size_t i = 0; i < key->count; i++)
        partial->key[i] = key->words[i];
    __atomic_store_n(&vm->workspace->partial_words_used, used + SCRIPT_PARTIAL_WORDS + key->count,
                     __ATOMIC_RELEASE);
    *bucket = used + 1;
    return partial;
}

static void add_square(struct script_partial *partial, int64_t value)
{
    unsigned __int128 sum = (unsigned __int128)partial->squares[1] << 64 | partial->squares[0];
    sum += (unsigned __int128)((__int128)value * value);
    partial->squares[0] = sum;
    partial->squares[1] = sum >> 64;
}

static __attribute__((noinline)) struct script_partial *
obtain_any_partial(struct vm *vm, const struct script_schema *schema, uint64_t *keys,
                   uint64_t first_word)
{
    struct key key = make_key(vm, schema, keys, first_word);
    struct script_partial *partial = key.count ? find_partial(vm, &key) : NULL;
    if (key.count && !partial)
        partial = add_partial(vm, &key);
    if (!partial && !vm->fault)
        vm_drop(vm_state(vm), DROP_AGGREGATION);
    return partial;
}

/* Most updates have at most one key, and find it. For those the length is a constant, with no loop.
 */
static inline struct script_partial *obtain_partial(struct vm *vm,
                                                    const struct script_schema *schema,
                                                    uint64_t *keys, uint64_t first_word)
{
    struct script_partial *partial = NULL;
    if (!schema->key_count) {
        struct key key = hashed_key(&first_word, 1);
        partial = find_partial(vm, &key);
    } else if (schema->key_count == 1 &&
               vm_is_own_encoding(vm, keys[1], schema->keys[0].encoding)) {
        const uint64_t words[] = {first_word, keys[1]};
        struct key key = hashed_key(words, 2);
        partial = find_partial(vm, &key);
    }
    return partial ? partial : obtain_any_partial(vm, schema, keys, first_word);
}

void vm_aggregate(struct vm *vm, const struct script_schema *schema, uint64_t *keys, int64_t value,
                  int64_t weight)
{
    enum script_function function = schema->function;
    uint64_t bucket = function < AGGREGATE_QUANTIZE     ? 0
                      : function == AGGREGATE_QUANTIZE  ? quantize_bucket(value)
                      : function == AGGREGATE_LQUANTIZE ? lquantize_bucket(&schema->scale, value)
                                                        : llquantize_bucket(&schema->scale, value);
    struct script_partial *partial =
        obtain_partial(vm, schema, keys, bucket << 32 | (uint64_t)vm->epoch << 16 | schema->number);
    if (!partial)
        return;
    if (function == AGGREGATE_MIN || function == AGGREGATE_MAX) {
        if (!partial->count || (value < partial->value) == (function == AGGREGATE_MIN))
            partial->value = value;
    } else {
        partial->value = (uint64_t)partial->value + value;
    }
    if (function == AGGREGATE_STDDEV)
        add_square(partial, value);
    partial->count = (uint64_t)partial->count + weight;
}
