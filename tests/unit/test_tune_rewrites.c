// Rewrites random graph files, writes each result as text, reads it back and compares who waits for whom.
#include "../../src/tune/rewrite.h"
#include "analysis/analyse.h"
#include "emit/emit.h"
#include "invented_kernels.h"
#include "yaml_fixture.h"

enum { FILE_COUNT = 1500, MOST_LEAVES = 120, MOST_SIBLINGS = 16, MOST_POINTS = 1024 };

// A leaf is a node that does work. It is known by the element of `marks` that it alone is given.
typedef struct {
    GRand *random;
    GString *text;
    uint32_t edge_percent;
    bool has_concurrency;
    uint32_t nodes;
    uint32_t leaves;
    bool needs_concurrency[MOST_LEAVES];
    bool reads_flag[MOST_LEAVES];
    bool flag_is_raced;
} Author;

typedef struct {
    uint32_t depth;
    bool is_in_child;
    bool is_in_body;
    bool allows_race;
} Nest;

static uint32_t below(const Author *author, uint32_t end) {
    return (uint32_t)g_rand_int_range(author->random, 0, (int32_t)end);
}

static void write_nodes(Author *author, Nest nest);

// Gives the number of the leaf if it is a kernel, and else NONE.
static uint32_t write_leaf(Author *author, Nest nest) {
    const uint32_t leaf = author->leaves++;
    const uint32_t kind = below(author, author->has_concurrency ? 24 : 20);
    author->needs_concurrency[leaf] = nest.allows_race;
    if (kind < 4) {
        g_string_append_printf(author->text, "type: memset, to: marks(%u), value: -3", leaf);
        return NONE;
    }
    if (kind == 20 && !nest.is_in_body) {
        g_string_append_printf(author->text, "type: batch_mem_op, ops: {wait: marks(%u), geq: 0}", leaf);
        author->needs_concurrency[leaf] = true;
        return NONE;
    }
    if (kind == 21) {
        g_string_append_printf(author->text, "type: kernel, function: k_ww, args: [marks(%u), flag], allow: race",
                               leaf);
        author->needs_concurrency[leaf] = author->flag_is_raced = true;
    } else if (kind == 22) {
        g_string_append_printf(author->text, "type: kernel, function: k_wr, args: [marks(%u), flag]", leaf);
        author->reads_flag[leaf] = true;
    } else {
        g_string_append_printf(author->text, "type: kernel, function: k_w, args: marks(%u)", leaf);
    }
    return leaf;
}

static uint32_t write_payload(Author *author, Nest nest) {
    const uint32_t kind = below(author, 12);
    Nest inner = nest;
    inner.depth++;
    if (kind == 0 && nest.depth < 3) {
        inner.is_in_child = true;
        inner.allows_race |= author->has_concurrency && !below(author, 8);
        g_string_append_printf(author->text,
                               "type: graph, allow: [%s], nodes: ", inner.allows_race > nest.allows_race ? "race" : "");
        write_nodes(author, inner);
    } else if (kind == 1 && nest.depth < 2 && !nest.is_in_child) {
        inner.is_in_body = true;
        g_string_append(author->text, "type: conditional, if: 1, then: ");
        write_nodes(author, inner);
    } else if (kind <= 3 || author->leaves == MOST_LEAVES) {
        g_string_append(author->text, "type: empty");
    } else {
        return write_leaf(author, nest);
    }
    return NONE;
}

static void write_nodes(Author *author, Nest nest) {
    static const char *const PORTS[] = {"programmatic", "launch_order"};
    uint32_t names[MOST_SIBLINGS];
    uint32_t kernels[MOST_SIBLINGS];
    const uint32_t count = below(author, nest.depth ? MOST_SIBLINGS / 2 : MOST_SIBLINGS);
    g_string_append(author->text, "{\n");
    for (uint32_t i = 0; i < count; i++) {
        names[i] = below(author, 100) * 1000 + author->nodes++;
        g_string_append_printf(author->text, " n%u: {", names[i]);
        kernels[i] = write_payload(author, nest);
        g_string_append(author->text, ", after: [");
        for (uint32_t before = 0; before < i; before++) {
            if (below(author, 100) >= author->edge_percent)
                continue;
            if (author->has_concurrency && kernels[i] != NONE && kernels[before] != NONE && !below(author, 10)) {
                g_string_append_printf(author->text, "{node: n%u, port: %s}, ", names[before], PORTS[below(author, 2)]);
                author->needs_concurrency[kernels[i]] = author->needs_concurrency[kernels[before]] = true;
            } else {
                g_string_append_printf(author->text, "n%u, ", names[before]);
            }
        }
        g_string_append(author->text, "]},\n");
    }
    g_string_append(author->text, " }");
}

static void write_file(Author *author) {
    g_string_printf(author->text,
                    "buffers: {marks: {dtype: i32, shape: %d}, flag: {dtype: i32, shape: 1}}\nnodes: ", MOST_LEAVES);
    author->edge_percent = below(author, 4) ? below(author, 25) : 60;
    author->has_concurrency = below(author, 2);
    write_nodes(author, (Nest){0});
    for (uint32_t leaf = 0; leaf < author->leaves; leaf++)
        author->needs_concurrency[leaf] |= author->reads_flag[leaf] && author->flag_is_raced;
}

static Plan *load(Parsed *parsed) {
    g_assert_nonnull(parsed->root);
    Plan *plan = plan_resolve(parsed->root, PURPOSE_FILE, NULL, parsed->diags);
    // The kernels that rewrites add have no signature in their names.
    for (uint32_t i = 0; i < plan->symbols->len; i++)
        if (g_str_has_prefix(plan_symbol(plan, i)->name, "fill<"))
            plan_symbol(plan, i)->name = "fill_wuu";
    bind_by_names(plan, parsed->diags);
    analyse(plan, NULL, parsed->diags);
    if (diag_error_count(parsed->diags))
        diag_print(parsed->diags, stderr);
    g_assert_cmpuint(diag_error_count(parsed->diags), ==, 0);
    return plan;
}

// Each node is two points in time, its start and its end.
typedef struct {
    uint64_t later[MOST_POINTS][MOST_POINTS / 64];
    uint32_t nodes[MOST_LEAVES];  // by leaf, or NONE
    uint32_t bodies[MOST_LEAVES]; // how many conditionals are around it
} Order;

static void require(Order *order, uint32_t first, uint32_t second) {
    order->later[first][second / 64] |= 1ULL << (second % 64);
}

static bool precedes(const Order *order, uint32_t first, uint32_t second) {
    return order->later[first][second / 64] >> (second % 64) & 1;
}

static void find_leaf(const Plan *plan, uint32_t index, Order *order) {
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    const Node *node = plan_node(plan, index);
    node_accesses(plan, node, accesses);
    if (!accesses->len)
        return;
    const uint64_t leaf = g_array_index(accesses, Access, 0).view.first;
    g_assert_cmpuint(order->nodes[leaf], ==, NONE);
    order->nodes[leaf] = index;
    for (; plan_graph(plan, node->graph)->parent != NONE; node = plan_node(plan, plan_graph(plan, node->graph)->parent))
        order->bodies[leaf] += plan_graph(plan, node->graph)->role == GRAPH_BODY;
}

static Order *find_order(const Plan *plan) {
    const uint32_t points = 2 * plan->nodes->len;
    g_assert_cmpuint(points, <=, MOST_POINTS);
    Order *order = g_new0(Order, 1);
    memset(order->nodes, 0xff, sizeof order->nodes);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        const uint32_t holder = plan_graph(plan, node->graph)->parent;
        find_leaf(plan, i, order);
        require(order, 2 * i, 2 * i + 1);
        if (holder != NONE) {
            require(order, 2 * holder, 2 * i);
            require(order, 2 * i + 1, 2 * holder + 1);
        }
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++)
            require(order, 2 * plan_edge(plan, at)->from + (plan_edge(plan, at)->kind == EDGE_FULL), 2 * i);
    }
    for (uint32_t via = 0; via < points; via++)
        for (uint32_t from = 0; from < points; from++)
            for (uint32_t word = 0; word <= (points - 1) / 64 && precedes(order, from, via); word++)
                order->later[from][word] |= order->later[via][word];
    return order;
}

typedef enum { FREE, STARTS_AFTER, WAITS_FOR_END } Bond;

static Bond bond(const Order *order, uint32_t first, uint32_t second) {
    const uint32_t start = 2 * order->nodes[second];
    if (precedes(order, 2 * order->nodes[first] + 1, start))
        return WAITS_FOR_END;
    return precedes(order, 2 * order->nodes[first], start) ? STARTS_AFTER : FREE;
}

// Gives how many pairs have a new bond.
static uint32_t compare_orders(const Author *author, const Plan *old_plan, const Plan *new_plan) {
    g_autofree Order *old = find_order(old_plan);
    g_autofree Order *new = find_order(new_plan);
    uint32_t added = 0;
    for (uint32_t a = 0; a < author->leaves; a++) {
        g_assert_cmpuint(new->nodes[a], !=, NONE);
        g_assert_cmpuint(new->bodies[a], ==, old->bodies[a]);
    }
    for (uint32_t a = 0; a < author->leaves; a++) {
        for (uint32_t b = 0; b < author->leaves; b++) {
            g_assert_cmpuint(bond(new, a, b), >=, bond(old, a, b));
            if (author->needs_concurrency[a] || author->needs_concurrency[b])
                g_assert_cmpuint(bond(new, a, b), ==, bond(old, a, b));
            added += bond(new, a, b) != bond(old, a, b);
        }
    }
    return added;
}

static uint32_t count_ports(const Plan *plan, EdgeKind kind) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->edges->len; i++)
        count += plan_edge(plan, i)->kind == kind;
    return count;
}

static GHashTable *invent_times(const Author *author, const Plan *plan) {
    GHashTable *times = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        g_hash_table_insert(times, node_path(plan, plan_node(plan, i)),
                            g_memdup2(&(double){below(author, 50)}, sizeof(double)));
    return times;
}

typedef struct {
    uint32_t uses[REWRITE_COUNT]; // files that each changed
    uint32_t folded_beside_concurrency;
} Coverage;

static void check_recipe(const Author *author, Recipe recipe, Coverage *coverage) {
    g_auto(Parsed) file = parse(author->text->str);
    g_autoptr(Plan) original = load(&file);
    g_autoptr(GHashTable) times = below(author, 2) ? invent_times(author, original) : NULL;
    RewriteCounts changes;
    g_autoptr(Plan) rewritten = rewrite_plan(original, recipe, &(RewriteBasis){times}, &changes);
    g_autoptr(GString) text = plan_to_yaml(rewritten, &(YamlOptions){0}, NULL);
    g_auto(Parsed) output = parse(text->str);
    g_autoptr(Plan) read_back = load(&output);
    const uint32_t added = compare_orders(author, original, read_back);
    if (!changes.count[REWRITE_CHAINS])
        g_assert_cmpuint(added, ==, 0);
    if (!recipe.use[REWRITE_EMPTIES] && !recipe.use[REWRITE_CHILDREN])
        g_assert_cmpuint(count_ports(read_back, EDGE_PROGRAMMATIC), ==, count_ports(original, EDGE_PROGRAMMATIC));
    for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++)
        coverage->uses[rewrite] += changes.count[rewrite] > 0;
    coverage->folded_beside_concurrency += added && memchr(author->needs_concurrency, true, author->leaves);
}

static void test_random_files(void) {
    Coverage coverage = {0};
    for (uint32_t seed = 0; seed < FILE_COUNT; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) text = g_string_new(NULL);
        Author author = {random, text};
        write_file(&author);
        Recipe alone = {0};
        Recipe mixed = {0};
        Rewrite chosen = seed % REWRITE_COUNT;
        while (rewrite_needs_values(chosen))
            chosen = below(&author, REWRITE_COUNT);
        alone.use[chosen] = 1;
        for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++)
            mixed.use[rewrite] = below(&author, rewrite == REWRITE_CHAINS ? 5 : 2);
        check_recipe(&author, alone, &coverage);
        check_recipe(&author, mixed, &coverage);
    }
    for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++)
        g_assert_cmpuint(coverage.uses[rewrite] > FILE_COUNT / 5, ==, !rewrite_needs_values(rewrite));
    g_assert_cmpuint(coverage.folded_beside_concurrency, >, FILE_COUNT / 20);
}

// `expected` has each node with those that it waits for: "a b<a c<a,b".
static void assert_rewrite(const char *nodes, Recipe recipe, GHashTable *node_us, const char *expected) {
    g_autofree char *text = g_strdup_printf("x-k: &k {type: kernel, function: k}\nnodes: {%s}", nodes);
    g_auto(Parsed) file = parse(text);
    g_autoptr(Plan) original = load(&file);
    g_autoptr(Plan) plan = rewrite_plan(original, recipe, &(RewriteBasis){node_us}, &(RewriteCounts){0});
    g_autoptr(GString) shape = g_string_new(NULL);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        g_string_append_printf(shape, "%s%s", i ? " " : "", node->name);
        for (uint32_t k = 0; k < node->edge_count; k++)
            g_string_append_printf(shape, "%c%s", k ? ',' : '<',
                                   plan_node(plan, plan_edge(plan, node->first_edge + k)->from)->name);
    }
    g_assert_cmpstr(shape->str, ==, expected);
}

static void test_shapes(void) {
    assert_rewrite("a: *k, b: {<<: *k, after: a}, c: {<<: *k, after: [a, b]}", (Recipe){{[REWRITE_EDGES] = 1}}, NULL,
                   "a b<a c<b");
    assert_rewrite("a: *k, b: *k, e: {type: empty, after: [a, b]}, f: {<<: *k, after: e}",
                   (Recipe){{[REWRITE_EMPTIES] = 1}}, NULL, "a b f<a,b");
    assert_rewrite("a: *k, g: {type: graph, for: {i: -1..0}, after: a, nodes: {x: *k, y: *k}}, z: {<<: *k, after: g}",
                   (Recipe){{[REWRITE_CHILDREN] = 1}}, NULL, "a g_m1_x<a g_m1_y<a z<g_m1_x,g_m1_y");
    assert_rewrite("a: *k, b: *k", (Recipe){{[REWRITE_ENDS] = 1}}, NULL, "root a<root b<root sink<a,b");
    assert_rewrite("a: *k, b: *k, c: *k, d: *k, e: *k", (Recipe){{[REWRITE_CHAINS] = 2}}, NULL, "a b c<a d<b e<c");
    assert_rewrite("a: *k, b: {<<: *k, after: a}, c: *k, d: {<<: *k, after: c}, e: *k, f: {<<: *k, after: e}",
                   (Recipe){{[REWRITE_CHAINS] = 2}}, NULL, "a b<a c d<c e<b f<e");
}

static void test_balance(void) {
    g_autoptr(GHashTable) times = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(times, "d", &(double){100});
    assert_rewrite("a: *k, b: *k, c: *k, d: *k", (Recipe){{[REWRITE_CHAINS] = 2}}, times, "d a b<a c<b");
}

static void test_crowded_empty(void) {
    g_auto(Parsed) file = parse("nodes: {a: {type: kernel, function: k, for: {i: 50}}, e: {type: empty, after: a},\n"
                                "        z: {type: kernel, function: k, for: {i: 50}, after: e}}");
    g_autoptr(Plan) original = load(&file);
    g_autoptr(Plan) plan =
        rewrite_plan(original, (Recipe){{[REWRITE_EMPTIES] = 1}}, &(RewriteBasis){0}, &(RewriteCounts){0});
    g_assert_cmpuint(plan->edges->len, ==, 100);
    g_assert_cmpstr(plan_symbol(plan, node_symbol(plan_node(plan, 50)))->name, ==, "joint");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tune/random files keep their paths and their concurrency", test_random_files);
    g_test_add_func("/tune/each rewrite gives its shape", test_shapes);
    g_test_add_func("/tune/chains are balanced by time", test_balance);
    g_test_add_func("/tune/an empty node where many meet becomes a kernel", test_crowded_empty);
    return g_test_run();
}
