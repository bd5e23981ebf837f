// Writes graph.h and graph.c: the functions that build, update and rearm the graphs.
#include "exporter.h"

#include "base/embedded.h"
#include "measure/runner.h"

#include <string.h>

typedef struct {
    const char *verb; // in the name
    const char *mode;
    const char *purpose; // the comment in graph.h, which may go on with the stage's name
} FunctionKind;

static const FunctionKind BUILD = {"build", "MODE_ADD", "As graph_build, for the graph"};
static const FunctionKind SETUP = {"build_setup", "MODE_ADD",
                                   "Builds the setup, in a Graph of its own. It is launched once, before the graph"};
static const FunctionKind SET = {"set", "MODE_SET", "Sets the nodes of the executable graph to what they are"};
static const FunctionKind WARM_UP = {
    "warm_up", "MODE_RUN",
    "Makes each library call once, with the nodes before it, so that it can make its handles and plans outside a\n"
    "// capture. It takes a Graph of its own, and changes the buffers. Call it before building the graph"};
static const FunctionKind RESTORE = {"restore", "MODE_SET", "Undoes what kernels have done to the nodes of the graph"};
static const FunctionKind RAISE = {"raise", "MODE_SET",
                                   "Gives the semaphore nodes the bases that the inputs have now, in the graph"};

// Which graph a function is for.
typedef struct {
    const char *suffix; // of its name
    const char *words;  // of its comment
} Occasion;

static Body function_begin(Exporter *exporter, const Plan *plan, const FunctionKind *kind, Occasion occasion) {
    const char *prefix = FORMAT(exporter, "graph_%s_", kind->verb);
    return body_begin(exporter, plan, unique_name(exporter, exporter->identifiers, prefix, occasion.suffix));
}

// `next` is a function that follows if all went well, or NULL.
static const char *function_end(Body *body, const FunctionKind *kind, Occasion occasion, const char *next) {
    Exporter *exporter = body->exporter;
    const char *statements = body_end(body);
    const char *head = FORMAT(exporter, "CUresult %s(Graph *graph, const GraphInputs *in)", body->name);
    if (strcmp(body->name, "graph_build") != 0)
        g_string_append_printf(exporter->declarations, "// %s%s.\n%s;\n", kind->purpose, occasion.words, head);
    g_string_append_printf(exporter->graph_code,
                           "%s {\n    Builder builder = begin(graph, in, %s);\n    Builder *b = &builder;\n%s"
                           "    return %s;\n}\n\n",
                           head, kind->mode, statements,
                           next ? FORMAT(exporter, "b->error ? b->error : %s(graph, in)", next) : "b->error");
    return body->name;
}

static bool is_among(const GArray *order, uint32_t graph) {
    for (uint32_t i = 0; i < order->len; i++)
        if (g_array_index(order, uint32_t, i) == graph)
            return true;
    return false;
}

static bool is_built(const Plan *plan, const GArray *order, const Node *node) {
    return is_among(order, plan_graph(plan, node->graph)->root);
}

static void add_uploads(Body *body, const GArray *order) {
    const Plan *plan = body->plan;
    for (uint32_t i = 0; i < order->len; i++) {
        const uint32_t root = g_array_index(order, uint32_t, i);
        const Graph *graph = plan_graph(plan, root);
        bool is_uploaded = (graph->flags & FLAG_DEVICE_LAUNCH) && (graph->flags & FLAG_UPLOAD);
        for (uint32_t k = 0; k < plan->device_nodes->len; k++)
            is_uploaded |= plan_graph(plan, plan_device_node(plan, k)->graph)->root == root;
        if (is_uploaded)
            body_add(body, "upload(b, %s);", graph_id(body->exporter, graph));
    }
}

static void add_switch(Body *body, uint32_t node) {
    body_add(body, "set_enabled(b, %s, %s);", plan_code(body->exporter, body->plan)->node_ids[node],
             plan_node(body->plan, node)->is_disabled ? "false" : "true");
}

// NULL if there is nothing to restore.
static const char *write_restore(Exporter *exporter, const Plan *plan, const GArray *order, Occasion occasion) {
    if (!plan->device_nodes->len)
        return NULL;
    Body body = function_begin(exporter, plan, &RESTORE, occasion);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        if (!node_updates_on_device(plan_node(plan, i)) || !is_built(plan, order, plan_node(plan, i)))
            continue;
        body_add_node(&body, i, false);
        add_switch(&body, i);
    }
    add_uploads(&body, order);
    return function_end(&body, &RESTORE, occasion, NULL);
}

static const char *write_raise(Exporter *exporter, const Plan *plan, Occasion occasion) {
    if (!plan->semaphores->len)
        return NULL;
    Body body = function_begin(exporter, plan, &RAISE, occasion);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if ((node->type == NODE_SEMAPHORE_SIGNAL || node->type == NODE_SEMAPHORE_WAIT) &&
            is_built(plan, plan->build_order, node))
            body_add_node(&body, i, false);
    }
    return function_end(&body, &RAISE, occasion, NULL);
}

static const char *flags_text(Exporter *exporter, uint32_t flags) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t bit = 0; FLAG_WORDS[bit].name; bit++) {
        g_autofree char *name = g_ascii_strup(FLAG_WORDS[bit].name, -1);
        if (flags >> bit & 1)
            g_string_append_printf(text, "%sCUDA_GRAPH_INSTANTIATE_FLAG_%s", text->len ? " | " : "", name);
    }
    return flags ? arena_strdup(exporter->arena, text->str) : "0";
}

// A kernel may take the handle of a node that is made after it, so `restore` comes last.
static const char *write_build(Exporter *exporter, const Plan *plan, const FunctionKind *kind, Occasion occasion,
                               const char *restore) {
    const GArray *order = kind == &SETUP ? plan->setup_order : plan->build_order;
    Body body = function_begin(exporter, plan, kind, occasion);
    for (uint32_t i = 0; i < order->len; i++) {
        const uint32_t root = g_array_index(order, uint32_t, i);
        const char *nodes = write_nodes_function(exporter, plan, root);
        body_add(&body, "outermost_graph(b, %s, %s, %s);", graph_id(exporter, plan_graph(plan, root)), nodes,
                 flags_text(exporter, plan_graph(plan, root)->flags));
    }
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        if (g_hash_table_contains(exporter->disabled, plan_code(exporter, plan)->node_ids[i]) &&
            NODE_KINDS[plan_node(plan, i)->type]->traits & TRAIT_CAN_BE_DISABLED &&
            is_built(plan, order, plan_node(plan, i)))
            add_switch(&body, i);
    if (!restore)
        add_uploads(&body, order);
    return function_end(&body, kind, occasion, restore);
}

static const char *write_set(Exporter *exporter, const Plan *plan, const Plan *old, const Prediction *change,
                             Occasion occasion) {
    Body body = function_begin(exporter, plan, &SET, occasion);
    for (uint32_t i = 0; i < change->changed->len; i++)
        body_add_node(&body, g_array_index(change->changed, uint32_t, i), false);
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        if (change->partners[i] != NONE && is_built(plan, plan->build_order, plan_node(plan, i)) &&
            plan_node(old, change->partners[i])->is_disabled != plan_node(plan, i)->is_disabled)
            add_switch(&body, i);
    add_uploads(&body, plan->build_order);
    return function_end(&body, &SET, occasion, NULL);
}

static const char *write_warm_up(Exporter *exporter, const Plan *plan, const GArray *nodes, Occasion occasion) {
    if (!nodes->len)
        return NULL;
    Body body = function_begin(exporter, plan, &WARM_UP, occasion);
    g_autofree bool *is_allocated = g_new0(bool, plan->buffers->len + 1);
    const char *const *ids = plan_code(exporter, plan)->node_ids;
    for (uint32_t i = 0; i < nodes->len; i++) {
        const Node *node = plan_node(plan, g_array_index(nodes, uint32_t, i));
        if (node->type == NODE_ALLOC || node->type == NODE_FREE)
            is_allocated[node->buffer] = node->type == NODE_ALLOC;
        if (node->type == NODE_FREE)
            body_add(&body, "TRY(b, cuMemFree(allocated(b, %s)));", ids[plan_buffer(plan, node->buffer)->node]);
        else
            body_add_node(&body, g_array_index(nodes, uint32_t, i), false);
    }
    for (uint32_t i = 0; i < plan->buffers->len; i++)
        if (is_allocated[i])
            body_add(&body, "TRY(b, cuMemFree(allocated(b, %s)));", ids[plan_buffer(plan, i)->node]);
    return function_end(&body, &WARM_UP, occasion, NULL);
}

static Occasion stage_occasion(Exporter *exporter, const char *name) {
    return (Occasion){name ? name : "", name ? FORMAT(exporter, " after '%s'", comment_text(exporter, name)) : ""};
}

const char *write_stage_functions(Exporter *exporter, const Stage *stage, const PlannedUpdate *update,
                                  const char *name) {
    const Occasion whole = stage_occasion(exporter, name);
    const Plan *live = stage_live_plan(stage);
    const bool sets_nodes = stage->plan->each_launch && stage->plan->each_launch_method == METHOD_NODES;
    g_autoptr(GPtrArray) warm_ups = warm_up_order(stage);
    for (uint32_t i = 0; i < stage_plan_count(stage); i++) {
        const Plan *plan = stage_plan(stage, i);
        const Occasion launch = {FORMAT(exporter, "%s launch %u", whole.suffix, i),
                                 FORMAT(exporter, " in launch %u%s", i, whole.words)};
        const Occasion occasion = plan == live ? whole : launch;
        PlanCode *code = plan_code(exporter, plan);
        code->restore = plan == live || !sets_nodes ? write_restore(exporter, plan, plan->build_order, occasion) : NULL;
        code->build = plan == live || !sets_nodes ? write_build(exporter, plan, &BUILD, occasion, code->restore) : NULL;
        code->set = sets_nodes ? write_set(exporter, plan, i ? stage_plan(stage, i - 1) : live,
                                           stage->launch_changes->pdata[i], launch)
                               : NULL;
        code->raise = write_raise(exporter, plan, occasion);
        code->warm_up = write_warm_up(exporter, plan, warm_ups->pdata[i], occasion);
    }
    if (!update || update->prediction->is_withheld)
        return NULL;
    return update->step->method == METHOD_GRAPH
               ? plan_code(exporter, live)->build
               : write_set(exporter, live, stage_live_plan(update->from), update->prediction, whole);
}

const char *write_setup_function(Exporter *exporter, const Plan *plan, const char *name) {
    if (plan->setup == NONE)
        return NULL;
    const Occasion whole = stage_occasion(exporter, name);
    const Occasion setup = {FORMAT(exporter, "setup %s", whole.suffix),
                            FORMAT(exporter, " of the setup%s", whole.words)};
    return write_build(exporter, plan, &SETUP, whole, write_restore(exporter, plan, plan->setup_order, setup));
}

static const char *end_of_string(const char *quote) {
    const char *end = quote + 1;
    while (*end != '"')
        end += *end == '\\' ? 2 : 1;
    return end + 1;
}

// Adds the identifiers of C source, but for fields and what is in comments and literals. One that is called is also
// added with its opening parenthesis.
static void note_identifiers(GHashTable *used, const char *source) {
    for (const char *at = source; *at;) {
        const char *end = at + 1;
        if (*at == '"') {
            end = end_of_string(at);
        } else if (at[0] == '/' && (at[1] == '/' || at[1] == '*')) {
            end = at[1] == '/' ? at + strcspn(at, "\n") : strstr(at, "*/");
        } else if (g_ascii_isalnum(*at) || *at == '_') {
            while (g_ascii_isalnum(*end) || *end == '_')
                end++;
            for (int more = *end == '('; more >= 0 && (at == source || (at[-1] != '.' && at[-1] != '>')); more--)
                g_hash_table_add(used, g_strndup(at, end - at + more));
        }
        at = end;
    }
}

// A paragraph that defines no one name is always needed. The names of the kinds of argument are those of fields too.
static bool is_needed(const char *paragraph, GHashTable *used) {
    static const char DEFINED[] =
        "^(?:static [^(]*?(\\w+)\\(|#define (\\w+)|DEFINE_ARGUMENT\\((\\w+)|\\} (\\w+);|typedef void (\\w+))";
    g_autoptr(GRegex) pattern = g_regex_new(DEFINED, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, paragraph, 0, &match))
        return true;
    g_autofree char *name = g_match_info_fetch(match, g_match_info_get_match_count(match) - 1);
    g_autofree char *use = g_strconcat(name, g_str_has_prefix(paragraph, "DEFINE_ARGUMENT") ? "(" : "", NULL);
    return g_hash_table_contains(used, use);
}

static const char *after_first_paragraph(const char *text) {
    return strstr(text, "\n\n") + 2;
}

// The paragraphs of program/builder* that `code` needs, itself or through others.
static char *helpers_for(const char *code) {
    g_autoptr(GHashTable) used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *all = g_strjoin("\n", after_first_paragraph(EMBEDDED_EXPORT_BUILDER_H),
                                     after_first_paragraph(EMBEDDED_EXPORT_BUILDER_ARGUMENTS_H),
                                     after_first_paragraph(EMBEDDED_EXPORT_BUILDER_NODES_C), NULL);
    g_auto(GStrv) paragraphs = g_strsplit(all, "\n\n", 0);
    GString *helpers = g_string_new(NULL);
    note_identifiers(used, code);
    for (uint32_t i = g_strv_length(paragraphs); i-- > 0;) {
        if (!is_needed(paragraphs[i], used))
            continue;
        note_identifiers(used, paragraphs[i]);
        g_string_prepend(g_string_prepend(helpers, "\n\n"), g_strchomp(paragraphs[i]));
    }
    return g_string_free(helpers, false);
}

// Replaces the template's lines of the form `// @name`.
static char *fill_in_header(const Exporter *exporter, const char *title) {
    static const char *const HEADINGS[] = {[INPUT_BUFFER] = "Buffers. Host memory is given by its address too.",
                                           [INPUT_KERNEL] =
                                               "Kernels. main.c says which file and symbol each is loaded from.",
                                           [INPUT_FUNCTION] = "Host functions and library calls.",
                                           [INPUT_OTHER] = "Other handles."};
    g_autoptr(GString) inputs = g_string_new(NULL);
    for (InputKind kind = 0; kind < INPUT_KIND_COUNT; kind++)
        if (exporter->inputs[kind]->len)
            g_string_append_printf(inputs, "\n    // %s\n%s", HEADINGS[kind], exporter->inputs[kind]->str);
    const char *const parts[][2] = {{"// @title", title},
                                    {"    // @inputs", inputs->str},
                                    {"    // @graphs", exporter->graph_ids->str},
                                    {"    // @nodes", exporter->node_ids->str},
                                    {"// @functions", exporter->declarations->str}};
    GString *header = g_string_new(NULL);
    const char *rest = EMBEDDED_EXPORT_GRAPH_H;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        const char *mark = strstr(rest, parts[i][0]);
        g_string_append(g_string_append_len(header, rest, mark - rest), parts[i][1]);
        rest = mark + strlen(parts[i][0]) + 1;
    }
    return g_string_free(g_string_append(header, rest), false);
}

bool write_graph_files(Exporter *exporter) {
    const Workload *workload = exporter->workload;
    const char *name = comment_text(exporter, exporter->title);
    g_string_append_printf(exporter->graph_code,
                           "void graph_destroy(Graph *graph) {\n%s    destroy_graphs(graph);\n}\n",
                           exporter->graph_has_textures ? "    destroy_textures(graph);\n" : "");
    g_autofree char *helpers = helpers_for(exporter->graph_code->str);
    g_autofree char *source =
        g_strconcat("// Builds the CUDA graph '", name, "'. The helpers come first, and the graph itself after them.\n",
                    "#ifndef _POSIX_C_SOURCE\n#define _POSIX_C_SOURCE 200809L\n#endif\n\n#include \"graph.h\"\n\n",
                    exporter->graph_has_formulas ? "#include \"harness/formula.h\"\n\n" : "", helpers,
                    "// The graph.\n\n", exporter->graph_code->str, NULL);
    g_autofree char *header = fill_in_header(
        exporter, FORMAT(exporter, "// The CUDA graph '%s'. The kernels in modules/ were compiled for %s.\n", name,
                         comment_text(exporter, workload->arch)));
    return draft_folder_write(exporter->draft, "graph.c", source, strlen(source)) &&
           draft_folder_write(exporter->draft, "graph.h", header, strlen(header));
}
