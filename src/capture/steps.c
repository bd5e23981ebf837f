// Puts recorded nodes in dependency order and names them.
#include "draft.h"

#include <string.h>

enum { LONGEST_NAME = 80 };

static void append_word(GString *name, const char *word, size_t length) {
    if (name->len)
        g_string_append_c(name, '_');
    for (size_t i = 0; i < length; i++)
        if (word[i] != '_' || (name->len && name->str[name->len - 1] != '_'))
            g_string_append_c(name, word[i]);
}

// Generic kernels differ only in a functor among their template arguments, which numbers and keywords would bury.
static bool is_telling(const GString *name, const char *at, size_t length) {
    static const char *const KEYWORDS[] = {"anonymous", "bool", "char",     "const", "double",    "false",
                                           "float",     "int",  "lambda",   "long",  "namespace", "operator",
                                           "short",     "true", "unsigned", "void",  "signed",    NULL};
    g_autofree char *word = g_strndup(at, length);
    return !g_ascii_isdigit(*word) && at[length] != ':' && !g_strv_contains(KEYWORDS, word) && !strstr(name->str, word);
}

const char *short_name(Arena *arena, const char *symbol) {
    g_autofree char *full = demangle(symbol);
    g_autoptr(GString) name = g_string_new(NULL);
    int depth = 0;
    for (const char *at = full; *at;) {
        const size_t length = strspn(at, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");
        depth += (*at == '<') - (*at == '>');
        if (depth <= 0 && *at == ':')
            g_string_truncate(name, 0);
        if (length && (depth <= 0 || (name->len + length < LONGEST_NAME && is_telling(name, at, length))))
            append_word(name, at, length);
        at += MAX(length, 1);
    }
    g_string_truncate(name, LONGEST_NAME);
    while (g_str_has_suffix(name->str, "_"))
        g_string_truncate(name, name->len - 1);
    return arena_strdup(arena, name->len ? name->str : "unnamed");
}

const char *symbol_text(const Draft *draft, Slice symbol) {
    g_autoptr(GString) text = g_string_new(RECORDED(draft->recording, symbol, char));
    g_string_replace(text, "$", "$$", 0);
    return arena_strdup(draft->arena, text->str);
}

static const char *describe(Draft *draft, const RecordNode *node) {
    static const char *const NAMES[] = {
        [CU_GRAPH_NODE_TYPE_KERNEL] = "kernel",
        [CU_GRAPH_NODE_TYPE_MEMCPY] = "memcpy",
        [CU_GRAPH_NODE_TYPE_MEMSET] = "memset",
        [CU_GRAPH_NODE_TYPE_HOST] = "host",
        [CU_GRAPH_NODE_TYPE_GRAPH] = "child",
        [CU_GRAPH_NODE_TYPE_EMPTY] = "empty",
        [CU_GRAPH_NODE_TYPE_WAIT_EVENT] = "event_wait",
        [CU_GRAPH_NODE_TYPE_EVENT_RECORD] = "event_record",
        [CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL] = "semaphore_signal",
        [CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT] = "semaphore_wait",
        [CU_GRAPH_NODE_TYPE_MEM_ALLOC] = "alloc",
        [CU_GRAPH_NODE_TYPE_MEM_FREE] = "free",
        [CU_GRAPH_NODE_TYPE_BATCH_MEM_OP] = "batch",
        [CU_GRAPH_NODE_TYPE_CONDITIONAL] = "conditional",
    };
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL && !node->is_unread)
        return short_name(draft->arena, RECORDED(draft->recording, node->kernel.symbol, char));
    return node->type < G_N_ELEMENTS(NAMES) ? NAMES[node->type] : "unknown";
}

// Keeps the order of creation, except that a node's dependencies are pulled in front of it.
static void sort_steps(const Recording *recording, Steps *graph) {
    enum { LISTED = UINT32_MAX };
    g_autofree uint32_t *next_edge = g_new0(uint32_t, graph->count);
    g_autofree uint32_t *stack = g_new(uint32_t, graph->count);
    uint32_t listed = 0;
    for (uint32_t root = 0; root < graph->count; root++) {
        uint32_t depth = 0;
        if (next_edge[root] != LISTED)
            stack[depth++] = root;
        while (depth) {
            const uint32_t top = stack[depth - 1];
            const Slice edges = graph->steps[top].node->edges;
            if (next_edge[top] == RECORDED_COUNT(edges, RecordEdge)) {
                graph->order[listed++] = top;
                next_edge[top] = LISTED;
                depth--;
                continue;
            }
            const uint32_t from = RECORDED(recording, edges, RecordEdge)[next_edge[top]++].from;
            if (next_edge[from] != LISTED)
                stack[depth++] = from;
        }
    }
}

static void build_graph(Draft *draft, Slice nodes, Steps *graph) {
    graph->count = RECORDED_COUNT(nodes, RecordNode);
    graph->steps = ARENA_NEW(draft->arena, Step, graph->count);
    graph->order = ARENA_NEW(draft->arena, uint32_t, graph->count);
    for (uint32_t i = 0; i < graph->count; i++)
        graph->steps[i] = (Step){.node = &RECORDED(draft->recording, nodes, RecordNode)[i], .siblings = graph};
    sort_steps(draft->recording, graph);
    for (uint32_t i = 0; i < graph->count; i++) {
        Step *step = &graph->steps[graph->order[i]];
        g_ptr_array_add(draft->steps, step);
        step->body_count = RECORDED_COUNT(step->node->bodies, Slice);
        step->bodies = ARENA_NEW(draft->arena, Steps, step->body_count);
        for (uint32_t k = 0; k < step->body_count; k++)
            build_graph(draft, RECORDED(draft->recording, step->node->bodies, Slice)[k], &step->bodies[k]);
    }
}

// Ties in dependency order go by name, so numbers of one width bring the nodes to the driver as the program did.
void steps_build(Draft *draft) {
    build_graph(draft, draft->recording->record->nodes, &draft->graph);
    const int digits = snprintf(NULL, 0, "%u", MAX(draft->steps->len, 1) - 1);
    for (uint32_t i = 0; i < draft->steps->len; i++) {
        Step *step = draft->steps->pdata[i];
        step->name = arena_printf(draft->arena, "n%0*u_%s", digits, i, describe(draft, step->node));
    }
}
