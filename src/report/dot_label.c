// What a node does, in a few words.
#include "dot_picture.h"

#include "nodes/nodes.h"

#include <inttypes.h>

static void append_size(GString *out, const uint32_t size[3]) {
    const uint32_t count = size[2] > 1 ? 3 : size[1] > 1 ? 2 : 1;
    for (uint32_t d = 0; d < count; d++)
        g_string_append_printf(out, "%s%u", d ? "×" : "", size[d]);
}

static void describe_kernel(GString *out, const Plan *plan, const KernelNode *kernel, bool is_brief) {
    g_autofree char *function = demangle(plan_symbol(plan, kernel->function)->name);
    g_string_append(out, function);
    if (is_brief)
        return;
    append_size(g_string_append(out, " <<<"), kernel->grid);
    append_size(g_string_append(out, ", "), kernel->block);
    g_string_append(out, ">>>");
}

// The keys that say most of a node, as the file has them.
static void describe_as_written(GString *out, const Node *node) {
    static const struct {
        const char *key;
        const char *lead;
    } PARTS[] = {{"from", "from "},    {"to", "to "},    {"value", "= "},     {"print", "print "},
                 {"sleep", "sleep "},  {"function", ""}, {"use", ""},         {"buffer", ""},
                 {"event", ""},        {"if", "if "},    {"while", "while "}, {"do_while", "do while "},
                 {"switch", "switch "}};
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS) && node->source; i++) {
        const Value *value = tree_get(&node->source->value, PARTS[i].key);
        if (value)
            g_string_append_printf(out, " %s%s", PARTS[i].lead, value->text);
    }
}

static void describe_semaphores(GString *out, const Plan *plan, const SemaphoreNode *semaphores, bool is_brief) {
    for (uint32_t i = 0; i < semaphores->count; i++) {
        g_string_append_printf(out, "%s %s", i ? "," : "", plan_semaphore(plan, semaphores->values[i].semaphore)->name);
        if (!is_brief)
            g_string_append_printf(out, " %" PRIu64, semaphores->values[i].value);
    }
}

char *node_detail(const Plan *plan, const Node *node, bool is_brief) {
    const bool is_plain_from_keys = node->type == NODE_KERNEL || node->type == NODE_CONDITIONAL;
    GString *out = g_string_new(is_plain_from_keys ? "" : NODE_TYPE_WORDS[node->type].name);
    if (node->type == NODE_KERNEL)
        describe_kernel(out, plan, node->kernel, is_brief);
    else if (node->type == NODE_SEMAPHORE_SIGNAL || node->type == NODE_SEMAPHORE_WAIT)
        describe_semaphores(out, plan, node->semaphores, is_brief);
    else if (node->type == NODE_ALLOC && !is_brief)
        g_string_append_printf(out, " %s", format_bytes(buffer_bytes(plan_buffer(plan, node->buffer))).text);
    else if (node->type == NODE_BATCH_MEM_OP)
        g_string_append_printf(out, ", %u operation%s", node->batch->count, plural(node->batch->count));
    else
        describe_as_written(out, node);
    return g_strstrip(g_string_free(out, false));
}
