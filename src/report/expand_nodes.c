// The keys that every node takes, and the graphs in it. Each type writes its own keys.
#include "expand_private.h"

static void write_after(const Flat *flat, const Node *node) {
    Writer *writer = flat->out.writer;
    writer_text(writer, "after");
    writer_begin_list(writer, LAYOUT_FLOW);
    for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++) {
        const Edge *edge = plan_edge(flat->out.plan, at);
        if (edge->port == PORT_DEFAULT) {
            writer_text(writer, flat->nodes[edge->from]);
            continue;
        }
        writer_begin_map(writer, LAYOUT_FLOW);
        writer_pair(writer, "node", "%s", flat->nodes[edge->from]);
        writer_pair(writer, "port", "%s", PORT_WORDS[edge->port].name);
        writer_end_map(writer);
    }
    writer_end_list(writer);
}

static void write_allow(Writer *writer, const Node *node) {
    writer_text(writer, "allow");
    writer_begin_list(writer, LAYOUT_FLOW);
    for (DiagCode code = 0; code < DIAG_CODE_COUNT; code++)
        if (node_allows(node, code))
            writer_text(writer, diag_code_name(code));
    writer_end_list(writer);
}

static void write_nested(const Flat *flat, const Node *node) {
    Writer *writer = flat->out.writer;
    const bool is_switch = node->type == NODE_CONDITIONAL && node->conditional->form == CONDITIONAL_SWITCH;
    if (is_switch) {
        writer_text(writer, "cases");
        writer_begin_list(writer, LAYOUT_BLOCK);
    }
    for (uint32_t graph = node->first_nested; graph < node->first_nested + node->nested_count; graph++) {
        if (!is_switch)
            writer_text(writer, node->type == NODE_GRAPH ? "nodes" : plan_graph(flat->out.plan, graph)->name);
        flat_write_nodes(flat, graph);
    }
    if (is_switch)
        writer_end_list(writer);
}

static void write_node(const Flat *flat, const Node *node) {
    Writer *writer = flat->out.writer;
    writer_begin_map(writer, node->nested_count ? LAYOUT_BLOCK : LAYOUT_FLOW);
    writer_pair(writer, "type", "%s", NODE_TYPE_WORDS[node->type].name);
    if (NODE_KINDS[node->type]->write)
        NODE_KINDS[node->type]->write(&flat->out, node);
    if (node->is_disabled)
        writer_pair(writer, "enabled", "false");
    if (node->edge_count)
        write_after(flat, node);
    if (node->allowed)
        write_allow(writer, node);
    write_nested(flat, node);
    writer_end_map(writer);
}

void flat_write_nodes(const Flat *flat, uint32_t graph) {
    const Graph *own = plan_graph(flat->out.plan, graph);
    writer_begin_map(flat->out.writer, LAYOUT_BLOCK);
    for (uint32_t i = own->first_node; i < own->first_node + own->node_count; i++) {
        writer_text(flat->out.writer, flat->nodes[i]);
        write_node(flat, plan_node(flat->out.plan, i));
    }
    writer_end_map(flat->out.writer);
}
