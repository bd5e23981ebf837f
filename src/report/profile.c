// A profile as JSON, and for the terminal with its timeline and its critical path.
#include "forms.h"

#include "base/terminal.h"

#include <math.h>
#include <string.h>

enum {
    TIMELINE_CELLS = 32,
    MOST_ROWS = 16,
    MOST_LINKS = 12,
    LONGEST_NAME = 32,
    LONGEST_FUNCTION = 14,
    LONGEST_LABEL = 40
};

json_t *profile_json(const Profile *profile) {
    json_t *nodes = json_array();
    json_t *conditions = json_array();
    for (uint32_t i = 0; i < profile->nodes->len; i++) {
        const NodeTime *time = profile_node(profile, i);
        json_array_append_new(time->node->is_internal ? conditions : nodes,
                              json_pack("{so so ss si so so}", "node", json_text(time->path), "label",
                                        json_text(time->node->label), "type", NODE_TYPE_WORDS[time->node->type].name,
                                        "count", (int)time->count, "total_us", json_time(time->total_us), "function",
                                        json_text(time->function)));
    }
    json_t *object = profile_sums_json(profile);
    json_object_update_new(object, json_pack("{so so so so so si}", "nodes", nodes, "conditions", conditions,
                                             "critical_path", json_texts(profile->critical_path), "critical_path_us",
                                             json_time(profile->critical_us), "span_us", json_time(profile->span_us),
                                             "unnamed", (int)profile->unnamed));
    return object;
}

// A row of the timeline: one node, or all the nodes of one `for`.
typedef struct {
    char *name;
    const NodeTime *first;
    const char *label; // if they all have the same
    uint32_t members;
    uint32_t count;
    double total_us;
    bool is_critical;
    double busy[TIMELINE_CELLS]; // the share of each cell in which one of them ran
} Row;

static void row_free(gpointer row) {
    g_free(((Row *)row)->name);
    g_free(row);
}

// Turns step(3) into step(*). The cases of a switch stay apart.
static char *fold_path(const char *path) {
    GString *folded = g_string_new(NULL);
    for (const char *at = path; *at; at++) {
        g_string_append_c(folded, *at);
        if (*at == '(' && !g_str_has_suffix(folded->str, "/cases(")) {
            g_string_append_c(folded, '*');
            at += strcspn(at, ")") - 1;
        }
    }
    return g_string_free(folded, false);
}

static void mark_busy(Row *row, const Activity *activity, double span_us) {
    const double start = activity->start_us / span_us * TIMELINE_CELLS;
    const double end = activity->end_us / span_us * TIMELINE_CELLS;
    for (int cell = (int)start; cell < end && cell < TIMELINE_CELLS; cell++)
        row->busy[cell] += fmin(end, cell + 1) - fmax(start, cell);
}

static GPtrArray *gather_rows(const Profile *profile) {
    GPtrArray *rows = g_ptr_array_new_with_free_func(row_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) row_of = g_ptr_array_new();
    for (uint32_t i = 0; i < profile->nodes->len; i++) {
        const NodeTime *time = profile_node(profile, i);
        g_autofree char *name = fold_path(time->path);
        Row *row = g_hash_table_lookup(by_name, name);
        if (!row) {
            row = g_memdup2(&(Row){g_steal_pointer(&name), time, time->node->label}, sizeof *row);
            g_hash_table_insert(by_name, row->name, row);
            g_ptr_array_add(rows, row);
        }
        row->label = g_strcmp0(row->label, time->node->label) == 0 ? row->label : NULL;
        row->members++;
        row->count += time->count;
        row->total_us += time->total_us;
        row->is_critical |= time->is_critical;
        g_ptr_array_add(row_of, row);
    }
    for (uint32_t i = 0; i < profile->activities->len && profile->span_us > 0; i++)
        mark_busy(row_of->pdata[profile_activity(profile, i)->node], profile_activity(profile, i), profile->span_us);
    return rows;
}

DEFINE_ORDER(longest_first, Row *, -(*item)->total_us)

DEFINE_ORDER(earliest_first, Row *, (*item)->first)

static void add_row(Table *table, const Row *row, double all_us) {
    const char *function = row->first->function;
    const bool is_readable = function && !g_str_has_prefix(function, "_Z");
    g_autofree char *name = shorten(row->members > 1 ? row->name : row->first->path, LONGEST_NAME);
    g_autofree char *what =
        shorten(is_readable ? function : NODE_TYPE_WORDS[row->first->node->type].name, LONGEST_FUNCTION);
    table_add(table, "%s %s", row->is_critical ? "*" : " ", name);
    table_add(table, "%s", what);
    table_add(table, "%s", format_count(row->count).text);
    table_add(table, "%s", format_time(row->total_us).text);
    table_add(table, "%.0f%%", all_us > 0 ? 100 * row->total_us / all_us : 0);
    g_autoptr(GString) bar = g_string_new(NULL);
    for (int cell = 0; cell < TIMELINE_CELLS; cell++)
        g_string_append(bar, row->busy[cell] > 0.67   ? "█"
                             : row->busy[cell] > 0.33 ? "▒"
                             : row->busy[cell] > 0    ? "░"
                                                      : "·");
    table_add(table, "%s", bar->str);
    g_autofree char *label = shorten(row->label ? row->label : "", LONGEST_LABEL);
    table_add(table, "%s", label);
}

// A graph whose time is spread over many nodes gets no timeline.
static void print_rows(const Profile *profile, const char *indent) {
    static const char *const HEADINGS[] = {"  node", "what", "count", "total", "share", "when", "label"};
    g_autoptr(GPtrArray) rows = gather_rows(profile);
    const uint32_t count = rows->len;
    double all_us = 0;
    double rest_us = 0;
    g_ptr_array_sort(rows, longest_first);
    for (uint32_t i = 0; i < count; i++) {
        all_us += ((const Row *)rows->pdata[i])->total_us;
        rest_us += i < MOST_ROWS ? 0 : ((const Row *)rows->pdata[i])->total_us;
    }
    if (rest_us > (1 - SHOWN_SHARE) * all_us)
        return;
    g_ptr_array_set_size(rows, (int)MIN(count, MOST_ROWS));
    g_ptr_array_sort(rows, earliest_first);
    g_autoptr(Table) table = table_new("llrrrll");
    table_add_texts(table, HEADINGS, G_N_ELEMENTS(HEADINGS));
    for (uint32_t i = 0; i < rows->len; i++)
        add_row(table, rows->pdata[i], all_us);
    putchar('\n');
    table_print(table, indent);
    if (count > MOST_ROWS)
        printf("%s  and %s more, with %s in all\n", indent, format_count(count - MOST_ROWS).text,
               format_time(rest_us).text);
}

// The path also names nodes that take no time, such as empty ones, so its length alone does not tell.
static bool path_has_all_nodes(const Profile *profile) {
    bool has_all = profile->critical_path->len == profile->nodes->len;
    for (uint32_t i = 0; i < profile->nodes->len; i++)
        has_all &= profile_node(profile, i)->is_critical;
    return has_all;
}

// Neighbours of one `for` are named once.
static void print_critical_path(const Profile *profile) {
    const GPtrArray *path = profile->critical_path;
    Line line = {"* path"};
    uint32_t at = 0;
    if (path->len > MOST_LINKS && path_has_all_nodes(profile)) {
        line_add(&line, "all %s nodes, one after another", format_count(path->len).text);
        at = path->len;
    }
    for (uint32_t links = 0; at < path->len && links < MOST_LINKS; links++) {
        const uint32_t first = at;
        g_autofree char *name = fold_path(path->pdata[first]);
        for (at++; at < path->len; at++) {
            g_autofree char *next = fold_path(path->pdata[at]);
            if (strcmp(name, next) != 0)
                break;
        }
        if (at - first > 1)
            line_add(&line, "%s × %s", name, format_count(at - first).text);
        else
            line_add(&line, "%s", (const char *)path->pdata[first]);
    }
    if (at < path->len)
        line_add(&line, "and %s more", format_count(path->len - at).text);
    line_end(&line);
}

void print_profile(const Profile *profile, const char *indent) {
    printf("\n%s%sprofile%s of one run: ", indent, terminal_style(stdout, STYLE_BOLD),
           terminal_style(stdout, STYLE_PLAIN));
    if (profile->nodes->len) {
        printf("%s from first to last, %s of it in the nodes of the critical path (*)\n",
               format_time(profile->span_us).text, format_time(profile->critical_us).text);
        print_functions(profile, indent);
        printf("%sGaps between nodes take %s, %.0f%% of the run.\n", indent, format_time(profile->gaps_us).text,
               profile->span_us > 0 ? 100 * profile->gaps_us / profile->span_us : 0);
        if (profile->small_us > 0)
            printf("%sKernels with fewer blocks than the GPU has SMs take %s, %.0f%% of the nodes' time.\n", indent,
                   format_time(profile->small_us).text, 100 * profile->small_us / profile->nodes_us);
        print_labels(profile, indent);
        print_rows(profile, indent);
        print_critical_path(profile);
    } else {
        printf("no kernel, copy, memset or host node ran\n");
    }
    if (profile->unnamed)
        printf("%s  %s more ran that could not be traced to a node\n", indent, format_count(profile->unnamed).text);
}
