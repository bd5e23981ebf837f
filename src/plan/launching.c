// Declares the named graphs, and reads their flags and `launch`.
#include "resolver.h"

#include <string.h>

enum { GRAPH_NODES, GRAPH_FLAGS, GRAPH_KEY_COUNT };
enum { LAUNCH_GRAPH, LAUNCH_STREAM, LAUNCH_KEY_COUNT };

const Key GRAPH_KEYS[] = {
    [GRAPH_NODES] = {"nodes", "Its nodes, by name.", FORM_NODES, true},
    [GRAPH_FLAGS] = {"flags", "How it is instantiated.", FORM_SCALAR | FORM_LIST, .words = FLAG_WORDS},
    {0},
};

const Key LAUNCH_KEYS[] = {
    [LAUNCH_GRAPH] = {"graph", "main, or a name from graphs.", FORM_SCALAR, true},
    [LAUNCH_STREAM] = {"stream", "The name of another stream to launch it on.", FORM_SCALAR},
    {0},
};

static void add_named_graph(Resolver *resolver, const Value *key, const Value *nodes, const Value *flags) {
    Plan *plan = resolver->reader.plan;
    const uint32_t index = plan->graphs->len;
    Binding *binding = index == MAIN_GRAPH ? NULL : declare_name(resolver, &resolver->file_scope, key, BINDING_GRAPH);
    if (binding) {
        binding->is_known = true;
        binding->term = (Term){TERM_GRAPH, .graph = index};
    }
    const Graph graph = {GRAPH_NAMED, key->text, key->place, .parent = NONE, .root = index};
    const NamedGraph named = {nodes, flags};
    g_array_append_val(plan->graphs, graph);
    g_array_append_val(resolver->named, named);
}

void declare_graphs(Resolver *resolver, const Value *const *file) {
    Reader *reader = &resolver->reader;
    add_named_graph(resolver, &(Value){.kind = VALUE_SCALAR, .text = "main"}, file[FILE_NODES], file[FILE_FLAGS]);
    const Pair *nodes = tree_find(resolver->root, "nodes");
    plan_graph(reader->plan, MAIN_GRAPH)->place = nodes ? nodes->key.place : resolver->root->place;
    g_autofree const Pair **pairs = sorted_pairs(file[FILE_GRAPHS]);
    for (uint32_t i = 0; pairs[i]; i++) {
        const Value *found[GRAPH_KEY_COUNT];
        if (!keys_read(&pairs[i]->value, &(KeyQuery){"a graph", pairs[i]->key.place, GRAPH_KEYS, found}, reader->diags))
            reader->plan->is_partial = true;
        if (strcmp(pairs[i]->key.text, "main") == 0)
            diag_error(reader->diags, DIAG_DUPLICATE_KEY, pairs[i]->key.place,
                       "'main' already names the file's 'nodes'");
        else if (read_name(reader, &pairs[i]->key, "graph"))
            add_named_graph(resolver, &pairs[i]->key, found[GRAPH_NODES], found[GRAPH_FLAGS]);
    }
}

static void read_flags(Reader *reader, const Value *flags, Graph *graph) {
    graph->flags_place = flags ? flags->place : graph->place;
    for (uint32_t i = 0; i < tree_item_count(flags); i++) {
        const char *text = NULL;
        if (!read_text(reader, tree_item(flags, i), &text) || g_ascii_strcasecmp(text, "none") == 0)
            continue;
        const int bit = word_read(FLAG_WORDS, text, "flag", tree_item(flags, i)->place, reader->diags);
        graph->flags |= bit < 0 ? 0 : 1U << bit;
    }
}

static uint32_t find_stream(Plan *plan, const char *name) {
    uint32_t stream = 1;
    while (stream < plan->streams->len && strcmp(plan->streams->pdata[stream], name) != 0)
        stream++;
    if (stream == plan->streams->len)
        g_ptr_array_add(plan->streams, (gpointer)name);
    return stream;
}

static bool read_launch(Reader *reader, const Value *item) {
    const Value *found[LAUNCH_KEY_COUNT] = {item};
    if (item->kind == VALUE_MAP &&
        !keys_read(item, &(KeyQuery){"a launch", item->place, LAUNCH_KEYS, found}, reader->diags))
        return false;
    if (found[LAUNCH_STREAM] && !read_name(reader, found[LAUNCH_STREAM], "stream"))
        return false;
    // Nothing else can be meant here, so a buffer or a param of that name does not hide it.
    const bool is_main = strcmp(found[LAUNCH_GRAPH]->text, "main") == 0;
    const Term term = is_main ? (Term){TERM_GRAPH, .graph = MAIN_GRAPH} : read_term(reader, found[LAUNCH_GRAPH], 0);
    if (term.kind != TERM_GRAPH) {
        if (term.kind != TERM_FAILED)
            diag_error(reader->diags, DIAG_BAD_VALUE, found[LAUNCH_GRAPH]->place, "'%s' is not a graph",
                       found[LAUNCH_GRAPH]->text);
        return false;
    }
    const Launch launch = {term.graph, found[LAUNCH_STREAM] ? find_stream(reader->plan, found[LAUNCH_STREAM]->text) : 0,
                           item->place};
    g_array_append_val(reader->plan->launch, launch);
    return true;
}

static void read_launch_list(Reader *reader, const Value *list) {
    Plan *plan = reader->plan;
    if (!list) {
        const Launch launch = {MAIN_GRAPH, 0, plan_graph(plan, MAIN_GRAPH)->place};
        g_array_append_val(plan->launch, launch);
    } else if (!tree_item_count(list)) {
        diag_error(reader->diags, DIAG_BAD_VALUE, list->place, "'launch' names no graph");
    }
    for (uint32_t i = 0; i < tree_item_count(list); i++)
        plan->is_partial |= !read_launch(reader, tree_item(list, i));
    for (uint32_t i = 0; i < plan->launch->len; i++)
        plan_graph(plan, plan_launch(plan, i)->graph)->is_launched = true;
}

void resolve_launches(Resolver *resolver, const Value *const *file) {
    Reader *reader = &resolver->reader;
    Plan *plan = reader->plan;
    read_launch_list(reader, file[FILE_LAUNCH]);
    for (uint32_t i = 0; i < resolver->named->len; i++)
        read_flags(reader, g_array_index(resolver->named, NamedGraph, i).flags, plan_graph(plan, i));
}
