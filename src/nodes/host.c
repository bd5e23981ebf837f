// The host node, which prints, sleeps or calls a function.
#include "common.h"

#include "base/clock.h"
#include "expr/formula.h"

#include <string.h>

enum { PRINT, SLEEP, FUNCTION, MODULE, ARGS, READS, WRITES };

static const Key KEYS[] = {
    [PRINT] = {"print", "A line for standard error, with expressions in braces.", FORM_SCALAR},
    [SLEEP] = {"sleep", "A duration, such as 50us.", FORM_SCALAR},
    [FUNCTION] = {"function", "A void f(void **args) in a host module.", FORM_SCALAR},
    [MODULE] = {"module", "The module, if several have the function.", FORM_SCALAR},
    [ARGS] = ARGUMENTS_KEY,
    [READS] = READS_KEY,
    [WRITES] = WRITES_KEY,
    {0},
};

static void accesses(const Plan *plan, const Node *node, GArray *out) {
    for (uint32_t i = 0; i < node->host->piece_count; i++)
        add_formula_accesses(plan, node->host->pieces[i].formula, out);
    const uint32_t first = out->len;
    add_argument_accesses(&node->host->arguments, out);
    apply_stated(plan, node->host->stated, out, first);
}

// `open` is at a brace in the scalar's text. Sets `close` to its partner.
static const Expr *read_placeholder(Reader *reader, const Value *scalar, const char *open, const char **close) {
    const uint32_t offset = (uint32_t)(open - scalar->text);
    *close = *open == '{' ? strchr(open, '}') : NULL;
    if (!*close) {
        diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, tree_place_within(scalar, offset, 1),
                             "this brace has no partner"),
                  "write {{ or }} to print one");
        return NULL;
    }
    const uint32_t length = (uint32_t)(*close - open - 1);
    const Value inner = {.place = tree_place_within(scalar, offset + 1, length),
                         .kind = VALUE_SCALAR,
                         .text = arena_strndup(reader->syntax, open + 1, length)};
    return read_formula(reader, &inner, READ_CONTENTS);
}

static bool read_print(Reader *reader, const Value *scalar, Node *node) {
    Arena *arena = reader->plan->arena;
    g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(PrintPiece));
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *at = scalar->text; *at; at++) {
        const bool is_brace = *at == '{' || *at == '}';
        if (!is_brace || at[1] == *at) {
            g_string_append_c(text, *at);
            at += is_brace;
            continue;
        }
        const PrintPiece piece = {arena_strdup(arena, text->str), read_placeholder(reader, scalar, at, &at)};
        if (!piece.formula)
            return false;
        g_array_append_val(pieces, piece);
        g_string_truncate(text, 0);
    }
    const PrintPiece last = {arena_strdup(arena, text->str)};
    g_array_append_val(pieces, last);
    node->host->pieces = arena_copy(arena, pieces->data, pieces->len * sizeof(PrintPiece));
    node->host->piece_count = pieces->len;

    g_autoptr(GArray) reads = g_array_new(false, false, sizeof(Access));
    accesses(reader->plan, node, reads);
    for (uint32_t i = 0; i < reads->len; i++)
        if (!require_host_visible(reader->plan, g_array_index(reads, Access, i).view.buffer, DIAG_BAD_VALUE,
                                  scalar->place, "'print'", reader->diags))
            return false;
    return reader_spend(reader, strlen(scalar->text) / sizeof(uint64_t), scalar->place);
}

static bool resolve(Reader *reader, Node *node, const Value *const *found) {
    HostNode *host = node->host = ARENA_NEW(reader->plan->arena, HostNode, 1);
    host->function = NONE;
    bool ok = true;
    const uint32_t chosen = read_choice(reader, KEYS, found, PRINT, MODULE, &ok);
    ok = ok && (found[FUNCTION] || refuse_keys_without(reader, node, KEYS, found, MODULE, WRITES, "function"));
    switch (chosen) {
    case PRINT:
        host->action = HOST_PRINT;
        return read_print(reader, found[PRINT], node) && ok;
    case SLEEP:
        host->action = HOST_SLEEP;
        return read_duration(reader, found[SLEEP], &host->sleep_us) && ok;
    case FUNCTION:
        host->action = HOST_FUNCTION;
        ok &= read_symbol(reader, SYMBOL_HOST_FUNCTION, found[FUNCTION], found[MODULE], &host->function);
        ok &= read_stated(reader, found[READS], found[WRITES], &host->stated);
        return read_arguments(reader, found[ARGS], host->function, &host->arguments) && ok;
    default:
        return ok;
    }
}

static bool bind(const Plan *plan, Node *node, Diagnostics *diags) {
    return node->host->action != HOST_FUNCTION || bind_arguments(plan, node, NULL, &node->host->arguments, diags);
}

typedef struct {
    const HostNode *host;
    Arrays arrays;
    const atomic_bool *prints_enabled;
    HostFunction *function;
    void **arguments;
} HostCall;

static ShortText format_value(const Expr *formula, Number value) {
    return formula->kind == EXPR_LOAD ? dtype_format(formula->load.dtype, value) : number_format(value);
}

static void print_line(const HostCall *call) {
    g_autoptr(GString) line = g_string_new(NULL);
    for (uint32_t i = 0; i < call->host->piece_count; i++) {
        const PrintPiece *piece = &call->host->pieces[i];
        g_string_append(line, piece->text);
        if (!piece->formula)
            continue;
        Number value;
        const ExprFault fault = formula_evaluate(piece->formula, 0, &call->arrays, &value);
        if (fault == FAULT_NONE)
            g_string_append(line, format_value(piece->formula, value).text);
        else
            g_string_append_printf(line, "<%s>", expr_fault_text(fault));
    }
    fprintf(stderr, "%s%s", printable_except(line->str, "\t\n"), g_str_has_suffix(line->str, "\n") ? "" : "\n");
}

// The scheduler wakes a sleeper some 50 µs late, so the last part is spent awake.
static void sleep_for(double microseconds) {
    const double awake_us = 200;
    const double end = monotonic_us() + microseconds;
    if (microseconds > awake_us)
        g_usleep((gulong)MIN(microseconds - awake_us, 1e18));
    while (monotonic_us() < end) {
    }
}

static void CUDA_CB call_host(void *data) {
    const HostCall *call = data;
    if (call->host->action == HOST_PRINT && *call->prints_enabled)
        print_line(call);
    else if (call->host->action == HOST_SLEEP)
        sleep_for(call->host->sleep_us);
    else if (call->host->action == HOST_FUNCTION)
        call->function(call->arguments);
}

static void lower(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    HostCall call = {node->host, {lowering->host_bytes}, lowering->prints_enabled};
    if (node->host->action == HOST_FUNCTION) {
        const Symbol *function = plan_symbol(lowering->plan, node->host->function);
        call.function = module_host_function(plan_module(lowering->plan, function->module)->module, function->name);
        call.arguments = pack_arguments(lowering, &node->host->arguments, lowering->lasting);
    }
    params->host = (CUDA_HOST_NODE_PARAMS_v2){call_host, ARENA_COPY(lowering->lasting, &call)};
}

static bool diff(const UpdateContext *update, const Node *old_node, const Node *new_node,
                 G_GNUC_UNUSED Refusal *refusal) {
    const HostNode *old = old_node->host;
    const HostNode *new = new_node->host;
    if (old->action != new->action || old->sleep_us != new->sleep_us || old->piece_count != new->piece_count)
        return true;
    for (uint32_t i = 0; i < new->piece_count; i++)
        if (strcmp(old->pieces[i].text, new->pieces[i].text) != 0 ||
            !same_formula(update, old->pieces[i].formula, new->pieces[i].formula))
            return true;
    return new->action == HOST_FUNCTION && !(same_function(update, old->function, new->function) &&
                                             same_arguments(update, &old->arguments, &new->arguments));
}

static void write_print(const NodeWriter *out, const HostNode *host) {
    g_autoptr(GString) line = g_string_new(NULL);
    for (uint32_t i = 0; i < host->piece_count; i++) {
        for (const char *at = host->pieces[i].text; *at; at++)
            g_string_append_len(line, (char[]){*at, *at}, *at == '{' || *at == '}' ? 2 : 1);
        if (host->pieces[i].formula) {
            g_string_append_c(line, '{');
            formula_write(line, host->pieces[i].formula, out->buffers);
            g_string_append_c(line, '}');
        }
    }
    writer_pair(out->writer, "print", "%s", line->str);
}

static void write_keys(const NodeWriter *out, const Node *node) {
    const HostNode *host = node->host;
    if (host->action == HOST_PRINT) {
        write_print(out, host);
    } else if (host->action == HOST_SLEEP) {
        writer_pair(out->writer, "sleep", "%.15gus", host->sleep_us);
    } else if (host->action == HOST_FUNCTION) {
        write_symbol(out, host->function);
        write_arguments(out, &host->arguments);
        write_stated(out, host->stated);
    }
}

static void renumber(Renumbering *map, Node *node) {
    HostNode *host = node->host = ARENA_COPY(map->plan->arena, node->host);
    PrintPiece *pieces = arena_copy(map->plan->arena, host->pieces, host->piece_count * sizeof *pieces);
    for (uint32_t i = 0; i < host->piece_count; i++)
        renumber_formula(map, &pieces[i].formula);
    host->pieces = pieces;
    renumber_arguments(map, &host->arguments);
    renumber_stated(map, &host->stated);
}

const NodeKind HOST_KIND = {
    .help = "Prints, sleeps or calls a function on the CPU.",
    .keys = NODE_KEY_TABLE(KEYS),
    .resolve = resolve,
    .bind = bind,
    .accesses = accesses,
    .lower = lower,
    .diff = diff,
    .write = write_keys,
    .renumber = renumber,
    .look = {"note", "", "#f5e6b0"},
};
