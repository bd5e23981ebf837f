// What several node types share, to read, check, renumber and write their views and symbols.
#include "common.h"

#include "base/path.h"

#include <string.h>

const Arguments *node_arguments(const Node *node) {
    return node->type == NODE_KERNEL ? &node->kernel->arguments
           : node->is_call           ? &node->call->arguments
                                     : &node->host->arguments;
}

bool read_enabled(Reader *reader, Node *node, const Value *scalar) {
    bool is_enabled = true;
    const bool ok = read_boolean(reader, scalar, &is_enabled);
    node->is_disabled = !is_enabled;
    return ok;
}

bool read_filled_view(Reader *reader, const Value *scalar, View *view) {
    if (!scalar || !read_view(reader, scalar, view))
        return false;
    if (view->first != view->end)
        return true;
    diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place, "'%s' is empty, which CUDA refuses here",
                         scalar->text),
              "leave the node out with 'when'");
    return false;
}

bool require_gpu_visible(const Plan *plan, uint32_t buffer, DiagCode code, Place place, const char *user,
                         Diagnostics *diags) {
    if (plan_buffer(plan, buffer)->memory == MEMORY_ARRAY) {
        diag_help(diag_error(diags, code, place, "'%s' is a CUDA array, which has no address for %s",
                             plan_buffer(plan, buffer)->name, user),
                  "a kernel takes it as {texture: ...} or {surface: ...}, and a memcpy node can copy it");
        return false;
    }
    if (plan_buffer(plan, buffer)->memory != MEMORY_PAGEABLE)
        return true;
    diag_help(diag_error(diags, code, place, "'%s' is pageable host memory, which %s cannot reach",
                         plan_buffer(plan, buffer)->name, user),
              "give it 'memory: pinned', or copy it with a memcpy node");
    return false;
}

bool require_host_visible(const Plan *plan, uint32_t buffer, DiagCode code, Place place, const char *user,
                          Diagnostics *diags) {
    const MemoryKind memory = plan_buffer(plan, buffer)->memory;
    if (memory != MEMORY_DEVICE && memory != MEMORY_ARRAY && memory != MEMORY_GRAPH)
        return true;
    diag_help(diag_error(diags, code, place, "'%s' is device memory, which %s cannot reach",
                         plan_buffer(plan, buffer)->name, user),
              "use a buffer with 'memory: pinned', or copy to one with a memcpy node");
    return false;
}

uint32_t read_choice(Reader *reader, const Key *keys, const Value *const *found, uint32_t first, uint32_t end,
                     bool *ok) {
    uint32_t chosen = end;
    for (uint32_t k = first; k < end; k++) {
        if (found[k] && chosen == end) {
            chosen = k;
        } else if (found[k]) {
            diag_error(reader->diags, DIAG_BAD_VALUE, found[k]->place, "'%s' and '%s' exclude each other",
                       keys[chosen].name, keys[k].name);
            *ok = false;
        }
    }
    return chosen;
}

bool refuse_keys_without(Reader *reader, const Node *node, const Key *keys, const Value *const *found, uint32_t first,
                         uint32_t last, const char *needed) {
    for (uint32_t k = first; k <= last; k++) {
        if (found[k]) {
            diag_error(missing_key_diags(reader), DIAG_MISSING_KEY, node_place(node), "'%s' needs a '%s'", keys[k].name,
                       needed);
            return false;
        }
    }
    return true;
}

void renumber_buffer(Renumbering *map, uint32_t *buffer) {
    if (map->uses)
        map->uses->buffers[*buffer] = true;
    *buffer = map->buffers[*buffer];
    map->is_dangling |= *buffer == NONE;
}

void renumber_formula(Renumbering *map, const Expr **formula) {
    if (!*formula || (*formula)->kind == EXPR_NUMBER || (*formula)->kind == EXPR_INDEX)
        return;
    Expr *copy = arena_copy(map->plan->arena, *formula, sizeof *copy);
    *formula = copy;
    if (copy->kind == EXPR_LOAD)
        renumber_buffer(map, &copy->load.array);
    for (size_t k = 0; k < (copy->kind == EXPR_LOAD ? 1 : G_N_ELEMENTS(copy->operand)); k++)
        renumber_formula(map, copy->kind == EXPR_LOAD ? &copy->load.index : &copy->operand[k]);
}

uint64_t view_byte_offset(const Plan *plan, View view) {
    return view.first * dtype_size(plan_buffer(plan, view.buffer)->dtype);
}

uint64_t view_byte_span(const Plan *plan, View view) {
    return (view.end - view.first) * dtype_size(plan_buffer(plan, view.buffer)->dtype);
}

CUdeviceptr view_address(const Lowering *lowering, View view) {
    return lowering->addresses[view.buffer] + view_byte_offset(lowering->plan, view);
}

uint64_t view_address_for_alignment(const Plan *plan, View view) {
    return plan_buffer(plan, view.buffer)->address + view_byte_offset(plan, view);
}

void write_view(const NodeWriter *out, const char *key, View view) {
    g_autofree char *text = view_text(out->plan, view, out->buffers[view.buffer]);
    if (key)
        writer_text(out->writer, key);
    writer_text(out->writer, text);
}

void write_view_dtype(const NodeWriter *out, View view, DType dtype) {
    if (dtype != plan_buffer(out->plan, view.buffer)->dtype)
        writer_pair(out->writer, "dtype", "%s", dtype_name(dtype));
}

void write_literal(Writer *writer, const char *text) {
    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "$", "$$", 0);
    writer_text(writer, escaped->str);
}

void write_path(const NodeWriter *out, const char *path) {
    g_autofree char *moved = path_from(out->folder, path);
    write_literal(out->writer, moved);
}

// A long name is written once, and has spaces at which its line can be broken.
static void write_long_name(Writer *writer, const char *name) {
    enum { PIECE = 64 };
    g_autoptr(GString) text = g_string_new(name);
    for (size_t at = PIECE; text_is_identifier(name) && strlen(name) > LONG_SYMBOL && at < text->len; at += PIECE + 1)
        g_string_insert_c(text, (gssize)at, ' ');
    g_string_replace(text, "$", "$$", 0);
    writer_shared_text(writer, text->str);
}

void write_symbol(const NodeWriter *out, uint32_t symbol) {
    const Symbol *own = plan_symbol(out->plan, symbol);
    writer_text(out->writer, own->kind == SYMBOL_VARIABLE ? "symbol" : own->kind == SYMBOL_CALL ? "call" : "function");
    if (out->is_raw && strlen(own->name) > LONG_SYMBOL / 2)
        write_long_name(out->writer, own->name);
    else
        write_literal(out->writer, own->name);
    const PlanModule *module = plan_module(out->plan, own->module);
    if (!module->is_internal)
        writer_pair(out->writer, "module", "%s", module->spec.name);
}
