// Sets the race search against one that compares every pair of nodes element by element, on random graph files.
#include "analysis/analyse.h"
#include "nodes/nodes.h"
#include "plan/resolve.h"
#include "yaml_fixture.h"

enum { FILE_COUNT = 4000, MOST_NODES = 200, GRAPH_COUNT = 3 };

static const char *const GRAPH_NAMES[GRAPH_COUNT] = {"main", "second", "third"};
static const struct {
    const char *name;
    Shape shape;
} BUFFERS[] = {{"line", {1, {24}}}, {"image", {2, {6, 7}}}, {"volume", {3, {3, 4, 4}}}};

typedef struct {
    GRand *random;
    GString *text;
    uint32_t edge_percent;
    uint32_t buffer_count;
    uint32_t nodes;
    uint32_t events;
    uint32_t earlier_events; // those of graphs that are launched before the one at hand
} Author;

static uint32_t below(const Author *author, uint64_t end) {
    return (uint32_t)g_rand_int_range(author->random, 0, (int32_t)end);
}

static void write_view(const Author *author) {
    const uint32_t buffer = below(author, author->buffer_count);
    const Shape *shape = &BUFFERS[buffer].shape;
    g_string_append(author->text, BUFFERS[buffer].name);
    for (uint32_t d = 0; d < shape->rank && below(author, 12); d++) {
        const uint32_t low = below(author, shape->extent[d]);
        const uint32_t longest = below(author, 3) ? 2 : UINT32_MAX;
        g_string_append_printf(author->text, "(%u..%u)", low,
                               low + 1 + below(author, MIN(shape->extent[d] - low, longest)));
    }
}

static void write_nodes(Author *author, uint32_t depth, bool is_in_child);

static void write_kernel(const Author *author) {
    g_string_append(author->text, "type: kernel, function: f, args: [");
    for (uint32_t i = 0; i < 3; i++) {
        g_string_append(author->text, i ? ", " : "");
        write_view(author);
    }
    g_string_append(author->text, below(author, 15) ? "]" : "], enabled: false");
}

static void write_conditional(Author *author, uint32_t depth) {
    const bool is_loop = !below(author, 3);
    g_string_append_printf(author->text, "type: conditional, %s: line(%u) > 0, %s: ", is_loop ? "while" : "if",
                           below(author, BUFFERS[0].shape.extent[0]), is_loop ? "body" : "then");
    write_nodes(author, depth + 1, false);
    if (!is_loop) {
        g_string_append(author->text, ", else: ");
        write_nodes(author, depth + 1, false);
    }
}

// Returns whether it is a kernel.
static bool write_payload(Author *author, uint32_t depth, bool is_in_child) {
    const uint32_t kind = below(author, 16);
    if (kind == 0 && depth < 2) {
        g_string_append(author->text, "type: graph, nodes: ");
        write_nodes(author, depth + 1, true);
    } else if (kind == 1 && depth < 2 && !is_in_child) {
        write_conditional(author, depth);
    } else if (kind == 2 && !depth) {
        g_string_append_printf(author->text, "type: event_record, event: e%u", author->events++);
    } else if ((kind == 3 || kind == 4) && !depth && author->earlier_events) {
        g_string_append_printf(author->text, "type: event_wait, event: e%u", below(author, author->earlier_events));
    } else if (kind == 5) {
        g_string_append(author->text, "type: empty");
    } else {
        write_kernel(author);
        return true;
    }
    return false;
}

static void write_nodes(Author *author, uint32_t depth, bool is_in_child) {
    static const char *const PORTS[] = {"programmatic", "launch_order"};
    enum { MOST_SIBLINGS = 14 };
    uint32_t names[MOST_SIBLINGS];
    bool is_kernel[MOST_SIBLINGS];
    const uint32_t count = below(author, depth ? 4 : MOST_SIBLINGS);
    g_string_append(author->text, "{\n");
    for (uint32_t i = 0; i < count; i++) {
        // Names break ties in dependency order, so they are shuffled.
        names[i] = below(author, 100) * 1000 + author->nodes++;
        g_string_append_printf(author->text, " n%u: {", names[i]);
        is_kernel[i] = write_payload(author, depth, is_in_child);
        g_string_append(author->text, below(author, 25) ? ", after: [" : ", allow: race, after: [");
        for (uint32_t before = 0; before < i; before++) {
            if (below(author, 100) >= author->edge_percent)
                continue;
            if (is_kernel[i] && is_kernel[before] && !below(author, 8))
                g_string_append_printf(author->text, "{node: n%u, port: %s}, ", names[before], PORTS[below(author, 2)]);
            else
                g_string_append_printf(author->text, "n%u, ", names[before]);
        }
        g_string_append(author->text, "]},\n");
    }
    g_string_append(author->text, " }");
}

static char *random_file(uint32_t seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Author author = {random, g_string_new("buffers: {line: {shape: 24}, image: {shape: [6, 7]}, "
                                          "volume: {shape: [3, 4, 4]}}\nnodes: ")};
    author.edge_percent = 10 + below(&author, 90);
    author.buffer_count = 1 + below(&author, G_N_ELEMENTS(BUFFERS));
    const uint32_t graph_count = 1 + seed % GRAPH_COUNT;
    write_nodes(&author, 0, false);
    g_string_append(author.text, "\ngraphs: {");
    for (uint32_t graph = 1; graph < graph_count; graph++) {
        author.earlier_events = author.events;
        g_string_append_printf(author.text, "%s: {nodes: ", GRAPH_NAMES[graph]);
        write_nodes(&author, 0, false);
        g_string_append(author.text, "}, ");
    }
    g_string_append(author.text, "}\nlaunch: [main");
    for (uint32_t graph = 1; graph < graph_count; graph++)
        g_string_append_printf(author.text, below(&author, 2) ? ", %s" : ", {graph: %s, stream: side}",
                               GRAPH_NAMES[graph]);
    g_string_append(author.text, "]\n");
    return g_string_free(author.text, false);
}

// Stands in for the compiler: f(const char *, const char *, char *).
static void bind_kernels(const Plan *plan) {
    static const KernelInfo WAITING = {.grid_wait = GRID_WAIT_CALLED};
    for (uint32_t i = 0; i < plan->symbols->len; i++)
        plan_symbol(plan, i)->kernel = &WAITING;
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        for (uint32_t k = 0; plan_node(plan, i)->type == NODE_KERNEL && k < 3; k++)
            plan_node(plan, i)->kernel->arguments.items[k].mode = k < 2 ? ACCESS_READ : ACCESS_WRITE;
}

// Each node has two moments: its start, and its end.
typedef struct {
    const Plan *plan;
    uint32_t count;
    bool precedes[2 * MOST_NODES][2 * MOST_NODES];
} Moments;

static uint32_t start_of(uint32_t node) {
    return 2 * node;
}

static uint32_t end_of(uint32_t node) {
    return 2 * node + 1;
}

static void close_order(Moments *moments) {
    for (uint32_t via = 0; via < moments->count; via++)
        for (uint32_t from = 0; from < moments->count; from++)
            for (uint32_t to = 0; moments->precedes[from][via] && to < moments->count; to++)
                moments->precedes[from][to] |= moments->precedes[via][to];
}

static uint32_t parent_of(const Plan *plan, uint32_t node) {
    return plan_graph(plan, plan_node(plan, node)->graph)->parent;
}

static uint32_t launch_of(const Plan *plan, uint32_t node) {
    uint32_t launch = 0;
    while (plan_launch(plan, launch)->graph != plan_graph(plan, plan_node(plan, node)->graph)->root)
        launch++;
    return launch;
}

static bool is_ordered_from_outside(const Plan *plan, uint32_t a, uint32_t b) {
    const Node *first = plan_node(plan, a);
    const Node *second = plan_node(plan, b);
    if (first->type == NODE_EVENT_RECORD && second->type == NODE_EVENT_WAIT && first->event == second->event)
        return true;
    // Branches exclude each other.
    if (parent_of(plan, a) != NONE && parent_of(plan, a) == parent_of(plan, b))
        return first->graph < second->graph;
    return launch_of(plan, a) < launch_of(plan, b) &&
           plan_launch(plan, launch_of(plan, a))->stream == plan_launch(plan, launch_of(plan, b))->stream;
}

// The start of a kernel is when its blocks run, which a programmatic edge lets come before the other's end. Its work
// waits for that end all the same, and counts as done at its own end.
static void order_node(Moments *moments, uint32_t index) {
    const Plan *plan = moments->plan;
    const Node *node = plan_node(plan, index);
    moments->precedes[start_of(index)][end_of(index)] = true;
    for (uint32_t i = 0; i < node->edge_count; i++) {
        const Edge edge = *plan_edge(plan, node->first_edge + i);
        moments->precedes[edge.kind == EDGE_FULL ? end_of(edge.from) : start_of(edge.from)][start_of(index)] = true;
        moments->precedes[end_of(edge.from)][end_of(index)] |= edge.kind == EDGE_PROGRAMMATIC;
    }
    if (parent_of(plan, index) != NONE) {
        moments->precedes[start_of(parent_of(plan, index))][start_of(index)] = true;
        moments->precedes[end_of(index)][end_of(parent_of(plan, index))] = true;
    }
    for (uint32_t other = 0; other < plan->nodes->len; other++)
        moments->precedes[end_of(other)][start_of(index)] |= is_ordered_from_outside(plan, other, index);
}

static uint32_t work_of(const Plan *plan, uint32_t node) {
    return plan_node(plan, node)->type == NODE_CONDITIONAL ? start_of(node) : end_of(node);
}

// A bit for each element. No buffer has more than 64.
static uint64_t touched(const Plan *plan, uint32_t node, uint32_t buffer, bool writes_only) {
    for (uint32_t around = node; around != NONE; around = parent_of(plan, around))
        if (node_allows(plan_node(plan, around), DIAG_RACE) || plan_node(plan, around)->is_disabled)
            return 0;
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    node_accesses(plan, plan_node(plan, node), accesses);
    uint64_t elements = 0;
    for (uint32_t i = 0; i < accesses->len; i++) {
        const Access *access = &g_array_index(accesses, Access, i);
        if (access->view.buffer != buffer || (writes_only && access->mode != ACCESS_WRITE))
            continue;
        const Box box = view_box(access->view, &plan_buffer(plan, buffer)->shape);
        for (uint64_t k = 0; k < box_count(&box); k++)
            elements |= 1ULL << box_element(&box, k);
    }
    return elements;
}

static bool is_race(const Moments *moments, Race race) {
    const Plan *plan = moments->plan;
    const uint32_t a = work_of(plan, race.first);
    const uint32_t b = work_of(plan, race.second);
    if (a == b || moments->precedes[a][b] || moments->precedes[b][a])
        return false;
    return (touched(plan, race.first, race.buffer, true) & touched(plan, race.second, race.buffer, false)) ||
           (touched(plan, race.first, race.buffer, false) & touched(plan, race.second, race.buffer, true));
}

static bool has_race(const Moments *moments) {
    for (uint32_t second = 0; second < moments->plan->nodes->len; second++)
        for (uint32_t first = 0; first < second; first++)
            for (uint32_t buffer = 0; buffer < moments->plan->buffers->len; buffer++)
                if (is_race(moments, (Race){first, second, buffer}))
                    return true;
    return false;
}

static uint32_t count_race_warnings(const Diagnostics *diags) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < diag_count(diags); i++) {
        g_assert_true(diag_at(diags, i)->code == DIAG_RACE || diag_at(diags, i)->code == DIAG_HANG);
        count += diag_at(diags, i)->code == DIAG_RACE;
    }
    return count;
}

// All that is reported must be a race, and no race may be left once those pairs are ordered. Returns their count.
static uint32_t compare_on_file(uint32_t seed) {
    g_autofree char *text = random_file(seed);
    g_auto(Parsed) parsed = parse(text);
    g_autoptr(Plan) plan = plan_resolve(parsed.root, PURPOSE_FILE, NULL, parsed.diags);
    g_assert_cmpuint(diag_count(parsed.diags), ==, 0);
    g_assert_cmpuint(plan->nodes->len, <=, MOST_NODES);
    bind_kernels(plan);
    analyse(plan, NULL, parsed.diags);
    const GArray *races = plan->races;
    if (diag_count(parsed.diags) < 200)
        g_assert_cmpuint(count_race_warnings(parsed.diags), ==, races->len);

    g_autofree Moments *moments = g_new0(Moments, 1);
    moments->plan = plan;
    moments->count = 2 * plan->nodes->len;
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        order_node(moments, i);
    close_order(moments);
    for (uint32_t i = 0; i < races->len; i++)
        if (!is_race(moments, g_array_index(races, Race, i)))
            g_error("seed %u: a false alarm in\n%s", seed, text);
    for (uint32_t i = 0; i < races->len; i++) {
        const Race *race = &g_array_index(races, Race, i);
        moments->precedes[work_of(plan, race->first)][work_of(plan, race->second)] = true;
    }
    close_order(moments);
    if (has_race(moments))
        g_error("seed %u: a race is missed in\n%s", seed, text);
    return races->len;
}

static void test_against_brute_force(void) {
    uint32_t racy = 0;
    for (uint32_t seed = 0; seed < FILE_COUNT; seed++)
        racy += compare_on_file(seed) > 0;
    g_test_message("%u of %d files have a race", racy, FILE_COUNT);
    g_assert_cmpuint(racy, >, FILE_COUNT / 5);
    g_assert_cmpuint(racy, <, FILE_COUNT * 9 / 10);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/analysis/races-against-brute-force", test_against_brute_force);
    return g_test_run();
}
