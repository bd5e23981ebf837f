// Writes a picture of a plan as Graphviz source.
#include "dot_picture.h"

#include "nodes/nodes.h"

#include <inttypes.h>

#define RACE_COLOUR "#d1242f"

enum { LONGEST_LINE = 60 };

// For an HTML label, in which Graphviz still reads a backslash. A long text is cut short.
static void append_text(GString *out, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    const char *at = valid;
    for (int length = 0; *at && length < LONGEST_LINE; at = g_utf8_next_char(at), length++) {
        const gunichar character = g_utf8_get_char(at);
        if (character == '\\')
            g_string_append(out, "\\\\");
        else if (character == '<' || character == '>' || character == '&' || character == '"')
            g_string_append(out, character == '<'   ? "&lt;"
                                 : character == '>' ? "&gt;"
                                 : character == '&' ? "&amp;"
                                                    : "&quot;");
        else
            g_string_append_unichar(out, g_unichar_isprint(character) ? character : ' ');
    }
    g_string_append(out, *at ? "…" : "");
}

// How often a label repeats within the level above it.
static void append_repeats(GString *out, const Picture *picture, const char *folded) {
    const uint32_t levels = label_levels(folded);
    const uint32_t outer =
        levels > 1 ? label_repeats(picture->labels, label_start(picture->labels, folded, levels - 1)) : 1;
    const uint32_t own = label_repeats(picture->labels, folded);
    if (own > outer && own % outer == 0)
        g_string_append_printf(out, "  ×%s", format_count(own / outer).text);
}

static void append_run_label(GString *out, const Picture *picture, const Figure *figure) {
    const char *folded = label_folded(picture->labels, figure->grouping.label);
    const uint32_t repeats = label_repeats(picture->labels, folded);
    g_string_append(out, "label=<");
    if (folded != figure->grouping.frame) {
        append_text(g_string_append(out, "<b>"), label_last_level(folded));
        append_repeats(g_string_append(out, " </b>"), picture, folded);
        g_string_append(out, " ");
    }
    const uint32_t each = figure->count % repeats ? figure->count : figure->count / repeats;
    g_string_append(out, "<font point-size=\"9\">");
    if (each == 1)
        append_text(out, figure->node->name);
    else
        g_string_append_printf(out, "%s nodes%s", format_count(each).text,
                               each * repeats > figure->count ? " in all" : "");
    g_string_append_printf(out, "</font>%s%s>", figure->is_timed ? "  " : "",
                           figure->is_timed ? format_time(figure->total_us).text : "");
}

static void append_label(GString *out, const Figure *figure) {
    g_string_append_printf(out, "label=<<b>%s", figure->node->name);
    for (uint32_t level = 0; level < figure->node->rank; level++) {
        g_string_append_printf(out, "(%" PRId64, figure->low[level]);
        if (figure->high[level] > figure->low[level])
            g_string_append_printf(out, "..%" PRId64, figure->high[level] + 1);
        g_string_append_c(out, ')');
    }
    g_string_append(out, "</b>");
    if (figure->count > 1)
        g_string_append_printf(out, "  ×%s", format_count(figure->count).text);
    append_text(g_string_append(out, "<br/><font point-size=\"9\">"), figure->detail);
    if (figure->traits)
        append_text(g_string_append(out, "<br/>"), figure->traits);
    if (figure->disabled_count)
        g_string_append(out, figure->disabled_count == figure->count ? "<br/>disabled" : "<br/>partly disabled");
    g_string_append(out, "</font>");
    if (figure->is_timed)
        g_string_append_printf(out, "<br/>%s", format_time(figure->total_us).text);
    g_string_append_c(out, '>');
}

// From white to orange, by the share of the longest time.
static void append_fill(GString *out, const Picture *picture, const Figure *figure) {
    if (!picture->longest_us) {
        g_string_append(out, NODE_KINDS[figure->node->type]->look.colour);
        return;
    }
    const double heat = figure->frames ? 0 : figure->total_us / picture->longest_us;
    const double share = heat >= 0 && heat <= 1 ? heat : 1;
    g_string_append_printf(out, "#ff%02x%02x", 255 - (int)(135 * share), 255 - (int)(205 * share));
}

static void write_box(GString *out, const Picture *picture, const Figure *figure, int indent) {
    const NodeType type = figure->grouping.label ? NODE_KERNEL : figure->node->type;
    g_string_append_printf(out, "%*s\"%s\" [shape=%s, style=\"%sfilled%s\", fillcolor=\"", indent, "", figure->id,
                           NODE_KINDS[type]->look.shape, NODE_KINDS[type]->look.style,
                           figure->disabled_count == figure->count ? ",dashed" : "");
    append_fill(out, picture, figure);
    g_string_append_printf(out, "\", %s%s%s%s", NODE_KINDS[type]->look.is_sloped ? "margin=0, " : "",
                           figure->is_racing ? "color=\"" RACE_COLOUR "\", " : "",
                           figure->is_racing || figure->is_critical ? "penwidth=2.5, " : "",
                           figure->count > 1 && figure->node->rank ? "peripheries=2, " : "");
    if (figure->grouping.label)
        append_run_label(g_string_append(out, "height=0.25, "), picture, figure);
    else
        append_label(out, figure);
    g_string_append(out, "];\n");
}

static void open_cluster(GString *out, const char *id, const char *label, const char *colour, int indent) {
    g_string_append_printf(out, "%*ssubgraph \"cluster_%s\" {\n%*slabel=\"%s\"; bgcolor=\"%s\";\n", indent, "", id,
                           indent + 2, "", label, colour);
}

static void close_cluster(GString *out, int indent) {
    g_string_append_printf(out, "%*s}\n", indent, "");
}

static void write_frame(GString *out, const Picture *picture, const Frame *frame, int indent);

// A node with graphs in it is a cluster, with the node's own box at its head.
static void write_holder(GString *out, const Picture *picture, const Figure *figure, int indent) {
    open_cluster(out, figure->id, "", "#f6f8fa", indent);
    write_box(out, picture, figure, indent + 2);
    for (uint32_t i = 0; i < figure->frames->len; i++) {
        const Frame *frame = figure->frames->pdata[i];
        open_cluster(out, frame->id, frame->graph->name ? frame->graph->name : "", "#ffffff", indent + 2);
        write_frame(out, picture, frame, indent + 4);
        close_cluster(out, indent + 2);
        g_string_append_printf(
            out, "%*s\"%s\" -> \"%s\" [lhead=\"cluster_%s\", style=dotted, arrowhead=none];\n", indent + 2, "",
            figure->id, frame->figures->len ? ((const Figure *)frame->figures->pdata[0])->id : frame->id, frame->id);
    }
    close_cluster(out, indent);
}

// Takes over the figures, whose frames all start with the same `levels` of a label.
static void write_figures(GString *out, const Picture *picture, GPtrArray *figures, uint32_t levels, int indent) {
    g_autoptr(GPtrArray) own = figures;
    g_autoptr(GHashTable) by_label = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    for (uint32_t i = 0; i < own->len; i++) {
        const Figure *figure = own->pdata[i];
        const char *frame = figure->grouping.frame;
        if (!frame || label_levels(frame) == levels) {
            (figure->frames ? write_holder : write_box)(out, picture, figure, indent);
            continue;
        }
        gpointer label = (gpointer)label_start(picture->labels, frame, levels + 1);
        if (!g_hash_table_contains(by_label, label)) {
            g_hash_table_insert(by_label, label, g_ptr_array_new());
            g_ptr_array_add(labels, label);
        }
        g_ptr_array_add(g_hash_table_lookup(by_label, label), (gpointer)figure);
    }
    for (uint32_t i = 0; i < labels->len; i++) {
        GPtrArray *inner = g_hash_table_lookup(by_label, labels->pdata[i]);
        g_string_append_printf(out, "%*ssubgraph \"cluster_%s level %u\" {\n%*sbgcolor=\"%s\"; margin=6; label=<",
                               indent, "", ((const Figure *)inner->pdata[0])->id, levels, indent + 2, "",
                               levels % 2 ? "#ffffff" : "#f6f8fa");
        append_text(out, label_last_level(labels->pdata[i]));
        append_repeats(out, picture, labels->pdata[i]);
        g_string_append(out, " >;\n");
        write_figures(out, picture, inner, levels + 1, indent + 2);
        close_cluster(out, indent);
    }
}

static void write_frame(GString *out, const Picture *picture, const Frame *frame, int indent) {
    if (!frame->figures->len)
        g_string_append_printf(out, "%*s\"%s\" [shape=plaintext, label=\"no nodes\"];\n", indent, "", frame->id);
    write_figures(out, picture, g_ptr_array_ref(frame->figures), 0, indent);
}

// An arrow from a cluster starts at a box low in it, so that what follows is drawn below.
static const char *exit_of(const Figure *figure) {
    if (!figure->frames)
        return figure->id;
    const Frame *fullest = figure->frames->pdata[0];
    for (uint32_t i = 1; i < figure->frames->len; i++)
        if (((const Frame *)figure->frames->pdata[i])->box_count > fullest->box_count)
            fullest = figure->frames->pdata[i];
    return fullest->figures->len ? exit_of(fullest->figures->pdata[fullest->figures->len - 1]) : fullest->id;
}

static void write_arrow(GString *out, const Arrow *arrow) {
    const bool is_chain = arrow->from == arrow->to;
    g_autoptr(GString) attributes = g_string_new(NULL);
    if (arrow->from->frames && !is_chain)
        g_string_append_printf(attributes, ", ltail=\"cluster_%s\"", arrow->from->id);
    if (arrow->to->frames && !is_chain)
        g_string_append_printf(attributes, ", lhead=\"cluster_%s\"", arrow->to->id);
    if (arrow->to->grouping.key && arrow->to->number < arrow->from->number)
        g_string_append(attributes, ", constraint=false");
    if (arrow->bytes)
        g_string_append_printf(attributes, ", color=\"#0969da\", label=\" %s\"", format_bytes(arrow->bytes).text);
    if (arrow->kind != EDGE_FULL)
        g_string_append_printf(attributes, ", style=dashed, label=\" %s\"", EDGE_NAMES[arrow->kind]);
    g_string_append_printf(out, "  \"%s\" -> \"%s\"", is_chain ? arrow->from->id : exit_of(arrow->from), arrow->to->id);
    if (attributes->len)
        g_string_append_printf(out, " [%s]", attributes->str + 2);
    g_string_append(out, ";\n");
}

static void write_race(GString *out, const Picture *picture, const Race *race) {
    g_string_append_printf(out,
                           "  \"%s\" -> \"%s\" [dir=none, constraint=false, style=dashed, penwidth=2, "
                           "color=\"" RACE_COLOUR "\", fontcolor=\"" RACE_COLOUR "\", label=\" race on %s \"];\n",
                           picture->figure_of[race->first]->id, picture->figure_of[race->second]->id,
                           plan_buffer(picture->plan, race->buffer)->name);
}

static void write_header(GString *out, const Picture *picture) {
    const Plan *plan = picture->plan;
    g_string_append(out, "digraph {\n"
                         "  graph [compound=true, newrank=true, fontname=Helvetica, fontsize=11, labeljust=l, "
                         "color=\"#afb8c1\", style=rounded, ranksep=0.45];\n"
                         "  node [fontname=Helvetica, fontsize=11, color=\"#424a53\"];\n"
                         "  edge [fontname=Helvetica, fontsize=9, color=\"#424a53\", arrowsize=0.7];\n");
    bool has_runs = false;
    for (uint32_t i = 0; i < picture->figures->len; i++)
        has_runs |= ((const Figure *)picture->figures->pdata[i])->grouping.label != NULL;
    if (has_runs)
        g_string_append(out, "  ranksep=0.15;\n");
    if (plan->name && *plan->name) {
        append_text(g_string_append(out, "  labelloc=t; label=<<b>"), plan->name);
        g_string_append(out, " </b>>;\n");
    }
}

GString *dot_source(const Plan *plan, const DotOptions *options) {
    g_auto(Picture) picture = picture_new(plan, options->is_unfolded);
    if ((options->profile && !picture_add_times(&picture, options->profile)) ||
        (options->observed && !picture_show_flows(&picture, options->observed)))
        return NULL;
    for (uint32_t i = 0; i < plan->races->len; i++) {
        const Race *race = &g_array_index(plan->races, Race, i);
        picture.figure_of[race->first]->is_racing = picture.figure_of[race->second]->is_racing = true;
    }

    GString *out = g_string_new(NULL);
    write_header(out, &picture);
    const bool has_several = picture.roots->len > 1;
    for (uint32_t i = 0; i < picture.roots->len; i++) {
        const Frame *frame = picture.roots->pdata[i];
        if (has_several)
            open_cluster(out, frame->id, frame->graph->name, "#ffffff", 2);
        write_frame(out, &picture, frame, has_several ? 4 : 2);
        if (has_several)
            close_cluster(out, 2);
    }
    for (uint32_t i = 0; i < picture.arrows->len; i++)
        write_arrow(out, &g_array_index(picture.arrows, Arrow, i));
    for (uint32_t i = 0; i < plan->races->len; i++)
        write_race(out, &picture, &g_array_index(plan->races, Race, i));
    return g_string_append(out, "}\n");
}
