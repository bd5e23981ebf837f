// A sketch as a graph file. The graphs are built and never launched, so they may race or wait for ever.
#pragma once

#include "sketch.h"

// `setup` has each event, each form of condition and the kernels that share a module, so that a module is compiled
// once for all files.
static const char SKETCH_HEAD[] =
    "partitions: {few: {sms: 16}, more: {sms: 32}}\n"
    "modules:\n"
    "  plain: |\n"
    "    __global__ void add(unsigned char *p, int v) { *p += v; }\n"
    "    __global__ void __cluster_dims__(2) paired(unsigned char *p, int v) { *p = v; }\n"
    "    __global__ void deep(unsigned char *p, int v) { volatile int a[999]; a[v] = 1; *p = a[*p]; }\n"
    "    __global__ void say(unsigned char *p, int v) { printf(\"%p %d\", p, v); }\n"
    "    __device__ unsigned char variable[1 << 20];\n"
    "    __global__ void look(unsigned long long t, int v) { variable[0] = tex3D<unsigned char>(t, v, 0, 0); }\n"
    "  setter: \"__global__ void set(unsigned char *p, int v) { cudaGraphSetConditional(*p, v); }\"\n"
    "  updater: |\n"
    "    __global__ void tweak(unsigned char *p, int v) { cudaGraphKernelNodeSetEnabled((cudaGraphDeviceNode_t)p, v); "
    "}\n"
    "  launcher: |\n"
    "    __global__ void again(unsigned char *p, int v) {\n"
    "      if (*p < v) cudaGraphLaunch(cudaGetCurrentGraphExec(), cudaStreamGraphTailLaunch);\n"
    "    }\n"
    "    __global__ void self(unsigned char *p, int v) { *p = v + !cudaGetCurrentGraphExec(); }\n"
    "    __global__ void beside(unsigned char *p, int v) { *p = v; }\n"
    "buffers:\n"
    "  device: {shape: [64, 64, 256]}\n"
    "  device2: {shape: [32, 64, 512]}\n"
    "  symbol: {shape: [64, 64, 256], symbol: variable, module: plain}\n"
    "  symbol2: {shape: [32, 64, 512], symbol: variable, module: plain}\n"
    "  placed: {shape: [64, 64, 256], address: 0x300000000000}\n"
    "  placed2: {shape: [32, 64, 512], address: 0x310000000000}\n"
    "  pinned: {shape: [64, 64, 256], memory: pinned}\n"
    "  pinned2: {shape: [32, 64, 512], memory: pinned}\n"
    "  managed: {shape: [64, 64, 256], memory: managed}\n"
    "  managed2: {shape: [32, 64, 512], memory: managed}\n"
    "  pageable: {shape: [64, 64, 256], memory: pageable}\n"
    "  pageable2: {shape: [32, 64, 512], memory: pageable}\n"
    "  array: {shape: [64, 64, 256], memory: array}\n"
    "  array2: {shape: [32, 64, 512], memory: array}\n"
    "setup:\n"
    "  add: &call {type: kernel, function: add, grid: 2, args: [device, 0]}\n"
    "  more: {type: graph, nodes: {\n"
    "    paired: {<<: *call, function: paired}, deep: {<<: *call, function: deep}, say: {<<: *call, function: say},\n"
    "    set: {<<: *call, function: set}, again: {<<: *call, function: again}, self: {<<: *call, function: self},\n"
    "    beside: {<<: *call, function: beside}, nop: {type: kernel, function: nop},\n"
    "    look: {<<: *call, function: look, args: [{texture: array}, 0]}}}\n"
    "  one: {type: event_record}\n"
    "  two: {type: event_record}\n"
    "  loop: {type: conditional, while: device(0) > 1, body: {\n"
    "    x: {type: conditional, if: 0, then: {}}, y: {type: conditional, switch: 0, cases: {}},\n"
    "    z: {type: conditional, switch: device(0) > 1, cases: {}}}}\n";

#define PICK(knob, ...)                                                                                                \
    ((const char *const[]){__VA_ARGS__}[(knob) % G_N_ELEMENTS(((const char *const[]){__VA_ARGS__}))])
#define PICK_NUMBER(knob, ...)                                                                                         \
    ((const uint32_t[]){__VA_ARGS__}[(knob) % G_N_ELEMENTS(((const uint32_t[]){__VA_ARGS__}))])

static inline ShortText sketch_name(const Sketch *sketch, uint32_t index) {
    ShortText name;
    snprintf(name.text, sizeof name.text, "%c%u", sketch->nodes[index].letter, index);
    return name;
}

// An earlier alloc node of the same graph, or NONE.
static inline uint32_t find_alloc(const Sketch *sketch, uint32_t index, uint32_t knob) {
    for (uint32_t i = 0; i < index; i++) {
        const uint32_t at = (knob % index + i) % index;
        if (sketch->nodes[at].type == NODE_ALLOC && are_siblings(&sketch->nodes[at], &sketch->nodes[index]))
            return at;
    }
    return NONE;
}

static inline bool is_freed_before(const Sketch *sketch, uint32_t index, uint32_t alloc) {
    for (uint32_t i = 0; i < index; i++)
        if (sketch->nodes[i].type == NODE_FREE && find_alloc(sketch, i, sketch->nodes[i].knobs[0]) == alloc)
            return true;
    return false;
}

static inline uint32_t find_live_alloc(const Sketch *sketch, uint32_t index, uint32_t knob) {
    const uint32_t alloc = find_alloc(sketch, index, knob);
    return is_freed_before(sketch, index, alloc) ? NONE : alloc;
}

static inline ShortText pick_buffer(const Sketch *sketch, uint32_t index, uint32_t knob, bool may_be_pageable) {
    const bool wants_alloc = (knob / 64 % 2 == 0) == (sketch->theme == THEME_MEMORY);
    const uint32_t alloc = wants_alloc ? find_live_alloc(sketch, index, knob / 128) : NONE;
    if (alloc != NONE)
        return sketch_name(sketch, alloc);
    const char *kind =
        PICK(knob / 2, "device", "device", "symbol", "placed", "pinned", "pinned", "managed", "pageable");
    if ((!may_be_pageable && strcmp(kind, "pageable") == 0) ||
        (sketch->flags & FLAG_DEVICE_LAUNCH && strcmp(kind, "pinned") != 0))
        kind = "device";
    ShortText name;
    snprintf(name.text, sizeof name.text, "%s%s", kind, knob % 2 ? "2" : "");
    return name;
}

// A depth without a height stands for whole slices of 32 KiB, which are contiguous.
static inline void write_box(GString *out, const char *buffer, uint32_t offset, uint32_t width, uint32_t height,
                             uint32_t depth) {
    const bool is_wide = g_str_has_suffix(buffer, "2") && g_ascii_isalpha(buffer[1]);
    if (height == 1 && depth > 1)
        g_string_append_printf(out, "%s(0..%u)", buffer, is_wide ? depth : 2 * depth);
    else
        g_string_append_printf(out, "%s(0..%u)(0..%u)(%u..%u)", buffer, depth, height, offset, offset + width);
}

// Two knobs each choose one, from lists that share no key.
static inline void write_hints(GString *out, const uint32_t *knob, bool is_clustered) {
    g_string_append(out, PICK(knob[10], "", ", carveout: 0", ", carveout: 50", ", sync_domain: remote",
                              ", sync_domain_map: {default: 1, remote: 0}", ", access_policy: {window: device}",
                              ", access_policy: {window: device2(0), hit_ratio: 0.5, hit: streaming}"));
    g_string_append(out, PICK(knob[11], "", ", cache: prefer_l1", ", cache: prefer_shared", ", nvlink_scheduling: yes",
                              ", device_updatable: yes", is_clustered ? ", cluster_scheduling: spread" : "",
                              is_clustered ? ", cluster_scheduling: load_balancing" : ""));
}

static inline void write_kernel(GString *out, const Sketch *sketch, uint32_t index) {
    const uint32_t *knob = sketch->nodes[index].knobs;
    const char *function = PICK(knob[0], "add", "nop", "paired", "deep", "say", "set", "again", "again", "self",
                                "beside", "tweak", "look");
    const char *cluster = strcmp(function, "paired") == 0 ? PICK(knob[1], "~", "2") : PICK(knob[1], "~", "1", "2", "4");
    const bool is_clustered = strcmp(function, "paired") == 0 || *cluster != '~';
    g_string_append_printf(out, ", function: %s, cluster: %s, grid: %s, block: %s, shared: %s", function, cluster,
                           is_clustered ? PICK(knob[2], "4", "8", "[4, 2]") : PICK(knob[2], "4", "8", "[4, 2]", "3"),
                           PICK(knob[3], "1", "64", "[8, 8, 4]"), PICK(knob[4], "0", "1Ki", "64Ki"));
    g_string_append_printf(out, ", cooperative: %s, priority: %s, enabled: %s", PICK(knob[5], "~", "no", "yes"),
                           PICK(knob[6], "~", "0", "-1", "-5", "-9", "1"), PICK(knob[7], "~", "no"));
    write_hints(out, knob, is_clustered);
    if (strcmp(function, "look") == 0)
        g_string_append_printf(out, ", args: [{texture: %s}, 0]", PICK(knob[8], "array", "array2"));
    else if (strcmp(function, "nop") != 0)
        g_string_append_printf(out, ", args: [%s, %u]", pick_buffer(sketch, index, knob[8], false).text, knob[9] % 8);
}

static inline void write_memcpy(GString *out, const Sketch *sketch, uint32_t index) {
    const uint32_t *knob = sketch->nodes[index].knobs;
    const bool may_be_pageable = !is_within(sketch, &sketch->nodes[index], NODE_CONDITIONAL);
    for (uint32_t side = 0; side < 2; side++) {
        g_string_append(out, side ? ", to: " : ", from: ");
        const bool is_array = knob[10 + side] % 3 == 1;
        write_box(out,
                  is_array ? PICK(knob[side], "array", "array2")
                           : pick_buffer(sketch, index, knob[side], may_be_pageable).text,
                  PICK_NUMBER(knob[2 + side], 0, 1, 4, 64), PICK_NUMBER(knob[4], 16, 1, 7, 32, 128),
                  PICK_NUMBER(knob[5], 1, 2, 8), PICK_NUMBER(knob[6], 1, 2, 16));
    }
    g_string_append_printf(out, ", enabled: %s", PICK(knob[7], "~", "no"));
}

static inline void write_memset(GString *out, const Sketch *sketch, uint32_t index) {
    const uint32_t *knob = sketch->nodes[index].knobs;
    const uint32_t size = PICK_NUMBER(knob[1], 1, 2, 4);
    const uint32_t height = PICK_NUMBER(knob[5], 1, 2, 8);
    g_string_append(out, ", to: ");
    write_box(out, pick_buffer(sketch, index, knob[0], false).text, size * PICK_NUMBER(knob[2], 0, 1, 3, 16),
              size * PICK_NUMBER(knob[4], 16, 1, 7, 32, 45), height, height > 1 ? 1 : PICK_NUMBER(knob[6], 1, 2, 16));
    g_string_append_printf(out, ", dtype: u%u, value: %u, enabled: %s", 8 * size, knob[3] % 4,
                           PICK(knob[7], "~", "no"));
}

static inline void write_ops(GString *out, const Sketch *sketch, uint32_t index) {
    const uint32_t *knob = sketch->nodes[index].knobs;
    g_string_append(out, ", ops: [");
    for (uint32_t i = 0; i <= knob[0] % 3; i++) {
        const char *operand = PICK(knob[1 + i], "value", "geq", "eq", "and", "nor", "gpu", "sys");
        const uint32_t size = PICK_NUMBER(knob[4 + i], 4, 4, 8);
        g_string_append(out, i ? ", " : "");
        if (strcmp(operand, "gpu") == 0 || strcmp(operand, "sys") == 0)
            g_string_append_printf(out, "{barrier: %s}", operand);
        else
            g_string_append_printf(out, "{%s: %s(0)(%u)(0..%u), dtype: u%u, %s: %u}",
                                   *operand == 'v' ? "write" : "wait",
                                   PICK(knob[7], "device", "device2", "pinned", "symbol"), knob[8] % 4, size, 8 * size,
                                   operand, knob[9] % 4);
    }
    g_string_append_c(out, ']');
}

static inline void write_nodes(GString *out, const Sketch *sketch, uint32_t parent, uint32_t body, int indent);

static inline void write_conditional(GString *out, const Sketch *sketch, uint32_t index, int indent) {
    const uint32_t *knob = sketch->nodes[index].knobs;
    const char *form = PICK(knob[0], "if", "while", "do_while", "switch");
    g_string_append_printf(out, ", %s: %s", form, PICK(knob[1], "0", "1", "device(0) > 1", "device(8) > 2"));
    const uint32_t count = *form == 's' ? 1 + (knob[2] + 1) % MOST_BODIES : *form == 'i' ? 2 - knob[2] % 2 : 1;
    g_string_append(out, *form == 's' ? ", cases: [" : *form == 'i' ? ", then: " : ", body: ");
    for (uint32_t body = 0; body < count; body++) {
        g_string_append(out, !body ? "" : *form == 's' ? ", " : ", else: ");
        write_nodes(out, sketch, index, body, indent);
    }
    g_string_append(out, *form == 's' ? "]" : "");
}

static inline void write_fields(GString *out, const Sketch *sketch, uint32_t index, int indent) {
    const uint32_t *knob = sketch->nodes[index].knobs;
    NodeType type = sketch->nodes[index].type;
    // A free with nothing to free.
    if (type == NODE_FREE && find_live_alloc(sketch, index, knob[0]) == NONE)
        type = NODE_EMPTY;
    g_string_append_printf(out, "type: %s", NODE_TYPE_WORDS[type].name);
    if (node_takes_partition(&(Node){.type = type}) && !is_within(sketch, &sketch->nodes[index], NODE_CONDITIONAL))
        g_string_append(out, PICK(knob[12], "", "", ", partition: few", ", partition: more"));
    g_string_append(out, PICK(knob[13], "", "", "", ", label: layer.0/a", ", label: \"$$: #\""));
    switch (type) {
    case NODE_KERNEL:
        write_kernel(out, sketch, index);
        break;
    case NODE_MEMCPY:
        write_memcpy(out, sketch, index);
        break;
    case NODE_MEMSET:
        write_memset(out, sketch, index);
        break;
    case NODE_HOST:
        g_string_append(out, PICK(knob[0], "", ", sleep: 1us", ", print: \"{pinned(0)}\""));
        break;
    case NODE_GRAPH:
        g_string_append_printf(out, ", ownership: %s, nodes: ", PICK(knob[0], "~", "move"));
        write_nodes(out, sketch, index, 0, indent);
        break;
    case NODE_EVENT_WAIT:
    case NODE_EVENT_RECORD:
        g_string_append_printf(out, ", event: %s", PICK(knob[0], "one", "two"));
        break;
    case NODE_SEMAPHORE_SIGNAL:
    case NODE_SEMAPHORE_WAIT:
        g_string_append_printf(out, ", values: {%s: %u}", PICK(knob[0], "s", "t", "s: 1, t"), 1 + knob[1] % 4);
        break;
    case NODE_ALLOC:
        g_string_append_printf(out, ", shape: [%s, 64, 256]", PICK(knob[0], "64", "32", "4096"));
        break;
    case NODE_FREE:
        g_string_append_printf(out, ", buffer: %s", sketch_name(sketch, find_live_alloc(sketch, index, knob[0])).text);
        break;
    case NODE_BATCH_MEM_OP:
        write_ops(out, sketch, index);
        break;
    case NODE_CONDITIONAL:
        write_conditional(out, sketch, index, indent);
        break;
    default:
        break;
    }
}

static inline void write_after(GString *out, const Sketch *sketch, const SketchNode *node) {
    const char *separator = ", after: [";
    for (uint32_t k = 0; k < node->after_count; k++) {
        const Edge edge = node->after[k];
        const SketchNode *from = &sketch->nodes[edge.from];
        if (from->is_removed)
            continue;
        g_string_append(out, separator);
        separator = ", ";
        if (edge.kind != EDGE_FULL && node->type == NODE_KERNEL && from->type == NODE_KERNEL)
            g_string_append_printf(out, "{node: %s, port: %s, type: %s}", sketch_name(sketch, edge.from).text,
                                   PORT_WORDS[edge_port(edge.kind)].name,
                                   edge_is_programmatic(edge.kind) ? "programmatic" : "default");
        else
            g_string_append(out, sketch_name(sketch, edge.from).text);
    }
    g_string_append(out, strcmp(separator, ", ") == 0 ? "]" : "");
}

static inline void write_nodes(GString *out, const Sketch *sketch, uint32_t parent, uint32_t body, int indent) {
    g_string_append_c(out, '{');
    for (uint32_t i = 0; i < sketch->count; i++) {
        const SketchNode *node = &sketch->nodes[i];
        if (node->is_removed || node->parent != parent || node->body != body)
            continue;
        g_string_append_printf(out, "\n%*s%s: {", indent + 2, "", sketch_name(sketch, i).text);
        write_fields(out, sketch, i, indent + 2);
        write_after(out, sketch, node);
        g_string_append(out, "},");
    }
    g_string_append_c(out, '}');
}

// What follows SKETCH_HEAD. The caller frees it.
static inline char *sketch_text(const Sketch *sketch) {
    GString *out = g_string_new(NULL);
    if (sketch->flags)
        g_string_append_printf(out, "flags: %s\n", FLAG_WORDS[g_bit_nth_lsf(sketch->flags, -1)].name);
    g_string_append(out, "nodes: ");
    write_nodes(out, sketch, TOP, 0, 0);
    g_string_append(out, strstr(out->str, "semaphore") ? "\nsemaphores: {s: {}, t: {}}\n" : "\n");
    return g_string_free(out, false);
}
