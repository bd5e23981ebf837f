// An observation as JSON, and in a few lines for the terminal.
#include "forms.h"

#include "base/terminal.h"

#include <math.h>

enum { NAMED_NODES = 3, TIMED_NODES = 5, LONGEST_PATH = 44 };

static double bytes_per_second(const SeenNode *seen) {
    return seen->total_us > 0 ? (double)seen->moved_bytes / (seen->total_us * 1e-6) : NAN;
}

json_t *observed_json(const ObservedSummary *summary) {
    json_t *nodes = json_array();
    json_t *flows = json_array();
    for (uint32_t i = 0; i < summary->nodes->len; i++) {
        const SeenNode *seen = seen_node(summary, i);
        json_array_append_new(nodes,
                              json_pack("{so so si sI sI so so so sb sb so}", "node", json_text(seen->path), "label",
                                        json_text(seen->node->label), "count", (int)seen->count, "read_bytes",
                                        (json_int_t)seen->read_bytes, "written_bytes", (json_int_t)seen->written_bytes,
                                        "bytes_per_second", json_number(round(bytes_per_second(seen))), "reads",
                                        json_texts(seen->reads), "writes", json_texts(seen->writes), "exact",
                                        seen->is_exact, "opaque", seen->opacity != OPAQUE_NOT, "reason",
                                        json_text(OPAQUE_REASONS[seen->opacity])));
    }
    for (uint32_t i = 0; i < summary->flows->len; i++) {
        const DataFlow *flow = &g_array_index(summary->flows, DataFlow, i);
        json_array_append_new(flows, json_pack("{so so sI}", "from", json_text(seen_node(summary, flow->from)->path),
                                               "to", json_text(seen_node(summary, flow->to)->path), "bytes",
                                               (json_int_t)flow->bytes));
    }
    return json_pack("{so so si si so}", "nodes", nodes, "flows", flows, "opaque_nodes", (int)summary->opaque_count,
                     "races", (int)summary->race_count, "time_us", json_time(summary->time_us));
}

static void print_opaque(const ObservedSummary *summary, OpaqueReason reason) {
    g_autoptr(GString) names = g_string_new(NULL);
    uint32_t count = 0;
    for (uint32_t i = 0; i < summary->nodes->len; i++)
        if (seen_node(summary, i)->opacity == reason && count++ < NAMED_NODES)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", seen_node(summary, i)->path);
    if (count > NAMED_NODES)
        g_string_append_printf(names, " and %s more", format_count(count - NAMED_NODES).text);
    if (count)
        printf("    opaque: %s; %s %s\n", names->str, count > 1 ? "each" : "it", OPAQUE_REASONS[reason]);
}

DEFINE_ORDER(longest_first, const SeenNode *, -(*item)->total_us)

static void print_longest(const ObservedSummary *summary) {
    static const char *const HEADINGS[] = {"longest nodes", "time", "read and written", "rate"};
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    for (uint32_t i = 0; i < summary->nodes->len; i++)
        if (seen_node(summary, i)->total_us > 0)
            g_ptr_array_add(nodes, seen_node(summary, i));
    if (!nodes->len)
        return;
    g_ptr_array_sort(nodes, longest_first);
    g_autoptr(Table) table = table_new("lrrr");
    table_add_texts(table, HEADINGS, G_N_ELEMENTS(HEADINGS));
    for (uint32_t i = 0; i < MIN(nodes->len, TIMED_NODES); i++) {
        const SeenNode *seen = nodes->pdata[i];
        g_autofree char *path = shorten(seen->path, LONGEST_PATH);
        table_add(table, "%s", path);
        table_add(table, "%s", format_time(seen->total_us).text);
        table_add(table, "%s", format_bytes(seen->moved_bytes).text);
        table_add(table, "%s", format_rate(bytes_per_second(seen), "B").text);
    }
    table_print(table, "    ");
}

void print_observed(const ObservedSummary *summary) {
    const uint32_t opaque = summary->opaque_count;
    uint32_t idle = 0;
    uint32_t inexact = 0;
    for (uint32_t i = 0; i < summary->nodes->len; i++) {
        const SeenNode *seen = seen_node(summary, i);
        idle += !seen->opacity && !seen->count;
        inexact += !seen->opacity && !seen->is_exact;
    }
    printf("\n  %sobserved%s %s node%s in %s: they read %s and write %s\n", terminal_style(stdout, STYLE_BOLD),
           terminal_style(stdout, STYLE_PLAIN), format_count(summary->nodes->len).text, plural(summary->nodes->len),
           format_time(summary->time_us).text, format_bytes(summary->read_bytes).text,
           format_bytes(summary->written_bytes).text);
    printf("    %s proved, %s opaque", format_count(summary->nodes->len - opaque - idle).text,
           format_count(opaque).text);
    if (idle)
        printf(", %s never ran", format_count(idle).text);
    if (summary->race_count)
        printf("; %s race%s\n", format_count(summary->race_count).text, plural(summary->race_count));
    else
        printf("; no race among the proved ones, on this data\n");
    if (inexact)
        printf("    %s of them count%s as reading all of a tensor map, a texture or a constant\n",
               format_count(inexact).text, inexact == 1 ? "s" : "");
    for (OpaqueReason reason = OPAQUE_NOT + 1; reason < OPAQUE_REASON_COUNT; reason++)
        print_opaque(summary, reason);
    print_longest(summary);
}
