/*
 * Rows are placed wherever their edges find free places, mostly in the gaps of earlier rows. When a
 * new edge's place is taken, the smaller of the two rows moves. Its old header stays, with no
 * edges, so a frame or an edge that still points there leads to the agent, which then corrects it.
 *
 * Two callees of one node may have the same column. The second then has no edge, and the agent
 * counts its calls.
 */
#include "agent/calls/edge_cache.h"

#include "agent/calls/clock.h"
#include "agent/calls/memory.h"

enum {
    FIRST_CHUNK_BYTES = 256 << 10,
    MAX_CHUNK_BYTES = 4 << 20,
    EDGE_BYTES = sizeof(struct edge) + sizeof(struct edge_details)
};

struct edge edge_cache_no_row[ROW_COLUMNS];

uint32_t edge_cache_random(struct thread *thread, uint32_t limit)
{
    thread->random = thread->random * 1664525 + 1013904223;
    return (uint32_t)((uint64_t)thread->random * limit >> 32);
}

/* In this order, a recorder that reads meanwhile misses some calls, and never sees one twice. */
static void grant(struct edge *edge, struct edge_details *details, int32_t credit)
{
    int32_t held = details->granted - edge->credit;
    agent_assert(edge->credit >= 0 && held >= 0);
    publish(details->granted, 0);
    ((struct node *)agent_at(details->callee))->untimed_calls += (uint64_t)held;
    publish(edge->credit, credit);
    publish(details->granted, credit);
}

/* The gaps between timed calls are uneven, so that they do not beat with the program's loops. */
void edge_cache_renew(struct thread *thread, struct edge *row, struct edge *edge)
{
    struct edge_details *details = row_details(row, edge);
    const struct node *callee = agent_at(details->callee);
    uint32_t period = details->period = callee->latencies->period, half = period / 2;
    grant(edge, details, (int32_t)(period - 1 - half + edge_cache_random(thread, 2 * half + 1)));
    edge->row = edge_cache_row(callee);
}

void edge_cache_withhold(struct edge *row, struct edge *edge)
{
    grant(edge, row_details(row, edge), 0);
}

void edge_cache_uncount(struct edge *row, uint32_t function)
{
    struct edge *edge = row_find(row, function);
    if (edge)
        edge->credit++;
}

/* Edges are a cache, so they leave most of the segment to the nodes. */
static struct edge_chunk *add_chunk(struct thread *thread)
{
    struct edge_chunk *older = thread->newest_edges;
    size_t bytes = FIRST_CHUNK_BYTES;
    while (older && bytes < MAX_CHUNK_BYTES && bytes < older->count * EDGE_BYTES * 2)
        bytes *= 2;
    if (agent.segment->used + agent.segment->stacks_used + bytes > agent.settings.blocks_end / 2 ||
        agent.segment->edge_bytes > MAX_CHUNK_BYTES * 4 + agent.settings.context_limit * 256)
        return NULL;
    struct edge_chunk *chunk = memory_take_block(&thread->blocks, bytes);
    if (!chunk)
        return NULL;
    if (older) {
        thread->edge_bytes += bytes;
        __atomic_add_fetch(&agent.segment->edge_bytes, bytes, __ATOMIC_RELAXED);
    }
    chunk->count = (uint32_t)((bytes - sizeof *chunk) / EDGE_BYTES);
    chunk->older = older;
    publish(thread->newest_edges, chunk);
    return chunk;
}

/* Whether the edges of `old`, which may be NULL, and one more in `column` fit at `row`. */
static bool fits(const struct edge *row, const struct edge *old, uint32_t column)
{
    if (row->function || row[column].function)
        return false;
    for (uint32_t at = old ? old->details->next : 0; at; at = old->details[at].next)
        if (row[at].function)
            return false;
    return true;
}

/* The array thins out beyond the newest rows, so the search takes ever longer steps. */
static struct edge *find_room(struct thread *thread, const struct edge *old, uint32_t column)
{
    for (struct edge_chunk *chunk = thread->newest_edges ?: add_chunk(thread); chunk;
         chunk = add_chunk(thread)) {
        while (chunk->next_row < chunk->count && chunk->edges[chunk->next_row].function)
            chunk->next_row++;
        for (uint32_t at = chunk->next_row, step = 0; at + ROW_COLUMNS <= chunk->count;
             at += 1 + step++ / 8) {
            if (!fits(&chunk->edges[at], old, column))
                continue;
            /* Leaving gaps behind keeps the array about half full, where rows seldom collide. */
            chunk->next_row += 2;
            if (at + ROW_COLUMNS > chunk->used)
                publish(chunk->used, at + ROW_COLUMNS);
            chunk->edges[at].details = (struct edge_details *)&chunk->edges[chunk->count] + at;
            return &chunk->edges[at];
        }
    }
    return NULL;
}

static void link_edge(struct edge *row, uint32_t column, struct edge edge,
                      struct edge_details details)
{
    details.next = row->details->next;
    row->details[column] = details;
    row->details->next = column;
    row->details->granted++;
    row[column].credit = edge.credit;
    row[column].row = edge.row;
    publish(row[column].function, edge.function);
}

/* Gives the node a row, or another one, in which `column` is free. */
static struct edge *place_row(struct thread *thread, struct node *node, uint32_t column)
{
    struct edge *old = node->row, *row = find_room(thread, old, column);
    if (!row)
        return NULL;
    row->node = agent_offset(node);
    *row->details = (struct edge_details){0};
    publish(row->function, ROW_HEADER);
    for (uint32_t at = old ? old->details->next : 0; at; at = old->details[at].next) {
        struct edge edge = old[at];
        publish(old[at].function, 0);
        link_edge(row, at, edge, old->details[at]);
    }
    if (old)
        *old->details = (struct edge_details){0};
    return node->row = row;
}

/* Returns the node's row, with `column` free; or NULL. */
static struct edge *make_room(struct thread *thread, struct node *node, uint32_t column)
{
    struct edge *row = node->row;
    uint32_t taken_by = row ? row[column].function : ROW_HEADER;
    if (!taken_by)
        return row;
    struct edge *other = taken_by == ROW_HEADER ? NULL : &row[column] - edge_column(taken_by);
    if (other && other == row)
        return NULL;
    if (!other || other->details->granted >= row->details->granted)
        return place_row(thread, node, column);
    agent_assert(other->function == ROW_HEADER);
    return place_row(thread, agent_at(other->node), 0) ? make_room(thread, node, column) : NULL;
}

static void add(struct thread *thread, struct node *caller, struct node *callee)
{
    struct node *entered = agent_at(callee->callees_of);
    uint32_t column = edge_column(callee->function), period = callee->latencies->period;
    struct edge *row =
        entered->row || place_row(thread, entered, 0) ? make_room(thread, caller, column) : NULL;
    if (!row)
        return;
    /* The first gap is of any length, so that each call is as likely to be timed as any other. */
    int32_t credit = (int32_t)edge_cache_random(thread, period);
    link_edge(row, column,
              (struct edge){.function = callee->function, .credit = credit, .row = entered->row},
              (struct edge_details){agent_offset(callee), credit, period, 0});
}

void edge_cache_add(struct thread *thread, struct node *caller, struct node *callee)
{
    caller = agent_at(caller->callees_of);
    uint32_t there = caller->row ? caller->row[edge_column(callee->function)].function : 0;
    bool sibling_has_column =
        there && there != ROW_HEADER && edge_column(there) == edge_column(callee->function);
    if (sibling_has_column || thread->edges_are_full)
        return;
    uint64_t since = clock_begin_own_work(thread);
    add(thread, caller, callee);
    thread->edges_are_full = !row_find(edge_cache_row(caller), callee->function);
    clock_end_own_work(thread, since);
}

void edge_cache_clear(const struct node *node)
{
    struct edge *row = ((const struct node *)agent_at(node->callees_of))->row;
    for (uint32_t at = row ? row->details->next : 0; at; at = row->details[at].next) {
        grant(&row[at], &row->details[at], 0);
        publish(row[at].function, 0);
    }
    if (row)
        *row->details = (struct edge_details){0};
}
