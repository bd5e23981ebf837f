// Reads, packs, renumbers and writes arguments. arguments_bind.c checks them against a signature.
#include "arguments.h"

#include "expr/formula.h"

#include <string.h>

const Key COMPOUND_KEYS[] = {
    [COMPOUND_STRUCT] = {"struct", "The fields: by name, or as a list in their order.", FORM_ANY},
    [COMPOUND_BYTES] = {"bytes", "Bytes in memory order, in hexadecimal: 01 00 ff.", FORM_SCALAR},
    [COMPOUND_FILE] = {"file", "A file that has the bytes.", FORM_SCALAR},
    [COMPOUND_TENSOR_MAP] = {"tensor_map", "The view that a CUtensorMap describes.", FORM_SCALAR},
    [COMPOUND_TEXTURE] = {"texture", "The view that a texture object reads.", FORM_SCALAR},
    [COMPOUND_SURFACE] = {"surface", "The CUDA array of a surface object.", FORM_SCALAR},
    [TENSOR_DTYPE] = VIEW_DTYPE_KEY,
    [TENSOR_SHAPE] = {"shape", "Extents to use in place of the view's own.", FORM_SCALAR | FORM_LIST},
    [TENSOR_STRIDES] = {"strides", "For that shape, in elements. The last is 1.", FORM_SCALAR | FORM_LIST},
    [MAP_BOX] = {"box", "The extents of one copy, in the order of the shape.", FORM_SCALAR | FORM_LIST},
    [MAP_IM2COL] = {"im2col", "In place of box, for a convolution.", FORM_TABLE, .table = IM2COL_KEYS},
    [MAP_ELEMENT_STRIDES] = {"element_strides", "The step in each dimension, up to 8. Default 1.",
                             FORM_SCALAR | FORM_LIST},
    [MAP_SWIZZLE] = {"swizzle", "How rows are shuffled across the banks of shared memory.", FORM_SCALAR,
                     .words = SWIZZLE_WORDS},
    [MAP_INTERLEAVE] = {"interleave", "The bytes of channels that lie together.", FORM_SCALAR,
                        .words = INTERLEAVE_WORDS},
    [MAP_L2_PROMOTION] = {"l2_promotion", "How much the L2 cache fetches at once.", FORM_SCALAR,
                          .words = PROMOTION_WORDS},
    [MAP_FILL] = {"fill", "What elements outside the tensor read as.", FORM_SCALAR, .words = FILL_WORDS},
    [MAP_CONVERT] = {"convert", "What a copy does to f32 elements.", FORM_SCALAR, .words = CONVERSION_WORDS},
    [TEXTURE_CHANNELS] = {"channels", "1, or 2 or 4 for the last dimension.", FORM_SCALAR},
    [TEXTURE_FILTER] = {"filter", "Default point.", FORM_SCALAR, .words = FILTER_WORDS},
    [TEXTURE_ADDRESS] = {"address", "What lies outside: one mode, or one for each dimension. Default clamp.",
                         FORM_SCALAR | FORM_LIST, .words = ADDRESS_WORDS},
    [TEXTURE_READ] = {"read", "Whether small integers are read as they are, or as fractions.", FORM_SCALAR,
                      .words = READ_WORDS},
    [TEXTURE_BORDER] = {"border", "The value of each channel for the address mode border. Default 0.",
                        FORM_SCALAR | FORM_LIST},
    [TEXTURE_NORMALIZED] = {"normalized", "Coordinates run from 0 to 1.", FORM_SCALAR},
    [TEXTURE_SRGB] = {"srgb", "Convert from sRGB to linear colour.", FORM_SCALAR},
    [TEXTURE_SEAMLESS] = {"seamless", "Filter across the faces of a cubemap.", FORM_SCALAR},
    [FILE_OFFSET] = {"offset", "Where the bytes start in the file. Default 0.", FORM_SCALAR},
    [FILE_SIZE] = {"size", "How many there are. Default: the rest of the file.", FORM_SCALAR},
    [FILE_AT] = {"at", "Values that replace some of them, by their offsets in the argument.", FORM_NAMED | FORM_ANY},
    {0},
};

static bool read_bytes(Reader *reader, const Value *scalar, Argument *argument) {
    uint8_t *data = arena_alloc(reader->plan->arena, strlen(scalar->text) / 2);
    uint32_t size = 0;
    for (const char *at = scalar->text; *at; at++) {
        if (g_ascii_isspace(*at))
            continue;
        if (!g_ascii_isxdigit(at[0]) || !g_ascii_isxdigit(at[1])) {
            diag_help(diag_error(reader->diags, DIAG_BAD_VALUE,
                                 tree_place_within(scalar, (uint32_t)(at - scalar->text), 1),
                                 "each byte needs two hexadecimal digits"),
                      "write them in memory order: \"01 00 ff\"");
            return false;
        }
        data[size++] = (uint8_t)(g_ascii_xdigit_value(at[0]) << 4 | g_ascii_xdigit_value(at[1]));
        at++;
    }
    argument->kind = ARGUMENT_BYTES;
    argument->bytes = (__typeof__(argument->bytes)){data, size};
    return reader_spend(reader, size / sizeof(uint64_t), scalar->place);
}

static bool read_items(Reader *reader, const Value *value, bool are_fields, Arguments *arguments);

// Whether it gives the fields of a struct by name. A lone {struct: ...} or {bytes: ...} is a list of one value instead.
static bool has_field_names(const Value *value) {
    return value->kind == VALUE_MAP && !(value->count == 1 && (tree_get(value, "struct") || tree_get(value, "bytes")));
}

// Whether the value of a field is a descriptor, and not a struct of its own with such a name among its fields.
static bool is_descriptor(const Value *value) {
    for (CompoundKey key = COMPOUND_TENSOR_MAP; key <= COMPOUND_SURFACE && value->kind == VALUE_MAP; key++) {
        const Value *view = tree_get(value, COMPOUND_KEYS[key].name);
        if (view && view->kind == VALUE_SCALAR)
            return true;
    }
    return false;
}

// Named fields are sorted by name, so that the order of the keys changes nothing.
static bool read_fields(Reader *reader, const Value *value, Argument *argument) {
    argument->kind = ARGUMENT_STRUCT;
    argument->field_names = NULL;
    if (!has_field_names(value))
        return read_items(reader, value, true, &argument->fields);
    g_autofree const Pair **in_order = sorted_pairs(value);
    Pair *pairs = ARENA_NEW(reader->syntax, Pair, value->count);
    const char **names = ARENA_NEW(reader->plan->arena, const char *, value->count + 1);
    for (uint32_t i = 0; i < value->count; i++) {
        pairs[i] = *in_order[i];
        names[i] = pairs[i].key.text;
    }
    argument->field_names = names;
    Value sorted = *value;
    sorted.pairs = pairs;
    return reader_spend(reader, value->count, value->place) && read_items(reader, &sorted, true, &argument->fields);
}

static bool goes_with(CompoundKey key, CompoundKey kind) {
    if (key >= FILE_OFFSET)
        return kind == COMPOUND_FILE;
    return kind == COMPOUND_TENSOR_MAP ? key < TEXTURE_CHANNELS
                                       : kind == COMPOUND_TEXTURE && (key < MAP_BOX || key >= TEXTURE_CHANNELS);
}

static CompoundKey find_compound_key(const char *name) {
    CompoundKey key = COMPOUND_STRUCT;
    while (key < COMPOUND_KEY_COUNT && strcmp(COMPOUND_KEYS[key].name, name) != 0)
        key++;
    return key;
}

// If the mapping looks like the fields of a struct without the key `struct`, its first unknown key. It is NULL for one
// that says what kind of argument it is, or whose only fault is to misspell that.
static const Value *first_bare_field(const Value *map) {
    const Value *first = NULL;
    uint32_t unknown_count = 0;
    for (const Pair *pair = map->pairs; pair < map->pairs + map->count; pair++) {
        const CompoundKey key = find_compound_key(pair->key.text);
        if (key <= COMPOUND_SURFACE || !text_is_identifier(pair->key.text))
            return NULL;
        if (key == COMPOUND_KEY_COUNT && !unknown_count++)
            first = &pair->key;
    }
    if (unknown_count != 1)
        return first;
    Suggestion suggestion = {.wanted = first->text};
    for (CompoundKey key = COMPOUND_STRUCT; key <= COMPOUND_SURFACE; key++)
        suggestion_offer(&suggestion, COMPOUND_KEYS[key].name);
    return suggestion.best ? NULL : first;
}

#define KIND_RULE "an argument in braces needs 'struct', 'bytes', 'file', 'tensor_map', 'texture' or 'surface'"
#define STRUCT_FORM "write the fields of a struct as {struct: {%s: ...}}"

static bool read_compound(Reader *reader, const Value *map, Argument *argument) {
    const Value *field = first_bare_field(map);
    if (field) {
        diag_help(
            diag_error(reader->diags, DIAG_UNKNOWN_KEY, field->place, "unknown key '%s': " KIND_RULE, field->text),
            STRUCT_FORM, field->text);
        return false;
    }
    const Value *found[COMPOUND_KEY_COUNT];
    bool ok = keys_read(map, &(KeyQuery){"an argument", map->place, COMPOUND_KEYS, found}, reader->diags);
    const CompoundKey kind = read_choice(reader, COMPOUND_KEYS, found, COMPOUND_STRUCT, TENSOR_DTYPE, &ok);
    if (ok && kind == TENSOR_DTYPE)
        diag_help(diag_error(reader->diags, DIAG_MISSING_KEY, map->place, KIND_RULE), STRUCT_FORM,
                  map->count && !tree_find(map, "struct") ? map->pairs[0].key.text : "NAME");
    if (!ok || kind == TENSOR_DTYPE)
        return false;
    for (CompoundKey key = TENSOR_DTYPE; key < COMPOUND_KEY_COUNT; key++) {
        if (found[key] && !goes_with(key, kind)) {
            diag_error(reader->diags, DIAG_BAD_VALUE, found[key]->place, "'%s' does not go with '%s'",
                       COMPOUND_KEYS[key].name, COMPOUND_KEYS[kind].name);
            return false;
        }
    }
    if (kind >= COMPOUND_TENSOR_MAP)
        return read_descriptor(reader, map, found, kind, argument);
    if (kind == COMPOUND_FILE)
        return read_argument_file(reader, found, argument);
    if (!(kind == COMPOUND_BYTES ? read_bytes : read_fields)(reader, found[kind], argument))
        return false;
    if (argument_size(argument) <= MOST_ARGUMENT_BYTES)
        return true;
    diag_error(reader->diags, DIAG_ARGUMENTS, map->place, "an argument takes at most %d bytes", MOST_ARGUMENT_BYTES);
    return false;
}

bool read_argument(Reader *reader, const Value *value, bool is_field, Argument *argument) {
    *argument = (Argument){.place = value->place, .kind = ARGUMENT_NULL};
    if (value->kind == VALUE_NULL)
        return true;
    if (is_field && (value->kind == VALUE_LIST || (has_field_names(value) && !is_descriptor(value))))
        return reader_spend(reader, 1, value->place) && read_fields(reader, value, argument);
    if (value->kind == VALUE_MAP)
        return read_compound(reader, value, argument);
    const Term term = read_term(reader, value, 0);
    if (term.kind == TERM_NUMBER) {
        *argument =
            (Argument){value->place, ARGUMENT_NUMBER, term.dtype, .is_typed = term.is_typed, .number = term.number};
    } else if (term.kind == TERM_VIEW) {
        *argument = (Argument){value->place, ARGUMENT_VIEW, .view = term.view};
    } else if (term.kind == TERM_HANDLE) {
        *argument = (Argument){value->place, ARGUMENT_HANDLE, .handle = term.handle};
        plan_conditional(reader->plan, term.handle)->conditional->is_argument = true;
    } else if (term.kind == TERM_DEVICE_NODE) {
        *argument = (Argument){value->place, ARGUMENT_DEVICE_NODE, .handle = term.handle};
    } else if (term.kind == TERM_GRAPH) {
        *argument = (Argument){value->place, ARGUMENT_GRAPH, .graph = term.graph};
        plan_graph(reader->plan, term.graph)->is_argument = true;
    }
    return term.kind != TERM_FAILED;
}

static bool read_items(Reader *reader, const Value *value, bool are_fields, Arguments *arguments) {
    const bool has_names = are_fields && has_field_names(value);
    arguments->count = has_names ? value->count : tree_item_count(value);
    arguments->items = ARENA_NEW(reader->plan->arena, Argument, MIN(arguments->count, MOST_ARGUMENT_BYTES));
    // Each value takes a byte at least, and aliases can make a few lines stand for millions.
    const uint64_t steps = reader->steps;
    bool ok = true;
    for (uint32_t i = 0; i < arguments->count && !reader->is_exhausted; i++) {
        if (MAX(i, reader->steps - steps) >= MOST_ARGUMENT_BYTES) {
            diag_error(ok ? reader->diags : NULL, DIAG_ARGUMENTS, value->place, "arguments take at most %d bytes",
                       MOST_ARGUMENT_BYTES);
            return false;
        }
        ok &= read_argument(reader, has_names ? &value->pairs[i].value : tree_item(value, i), are_fields,
                            &arguments->items[i]);
    }
    return ok && !reader->is_exhausted;
}

bool read_arguments(Reader *reader, const Value *value, uint32_t function, Arguments *arguments) {
    const bool ok = read_items(reader, value, false, arguments);
    for (uint32_t i = 0; ok && function != NONE && i < arguments->count; i++)
        if (arguments->items[i].kind == ARGUMENT_STRUCT)
            plan_symbol(reader->plan, function)->takes_struct = true;
    return ok;
}

typedef struct {
    uint32_t size;
    uint32_t alignment;
} SizeAndAlignment;

static uint32_t round_up(uint32_t size, uint32_t alignment) {
    return (size + alignment - 1) / alignment * alignment;
}

static SizeAndAlignment footprint(const Argument *argument) {
    if (argument->kind == ARGUMENT_NUMBER)
        return (SizeAndAlignment){dtype_size(argument->dtype), dtype_size(argument->dtype)};
    if (argument->kind == ARGUMENT_BYTES)
        return (SizeAndAlignment){argument->bytes.size, 1};
    // Its type is aligned to 64 bytes up to CUDA 12, and to 128 since.
    if (argument->kind == ARGUMENT_TENSOR_MAP)
        return (SizeAndAlignment){sizeof(CUtensorMap), 64};
    if (argument->kind != ARGUMENT_STRUCT)
        return (SizeAndAlignment){sizeof(uint64_t), sizeof(uint64_t)};
    if (argument->fields.size)
        return (SizeAndAlignment){argument->fields.size, 1};
    SizeAndAlignment whole = {0, 1};
    for (uint32_t i = 0; i < argument->fields.count; i++) {
        const SizeAndAlignment field = footprint(&argument->fields.items[i]);
        whole.size = round_up(whole.size, field.alignment) + field.size;
        whole.alignment = MAX(whole.alignment, field.alignment);
    }
    // An empty struct takes a byte in C++.
    whole.size = round_up(MAX(whole.size, 1), whole.alignment);
    return whole;
}

uint32_t argument_size(const Argument *argument) {
    return footprint(argument).size;
}

uint32_t argument_alignment(const Argument *argument) {
    return footprint(argument).alignment;
}

void lay_out_list(Argument *argument, uint32_t offset) {
    argument->offset = offset;
    for (uint32_t i = 0, at = 0; argument->kind == ARGUMENT_STRUCT && i < argument->fields.count; i++) {
        const SizeAndAlignment field = footprint(&argument->fields.items[i]);
        at = round_up(at, field.alignment);
        lay_out_list(&argument->fields.items[i], offset + at);
        at += field.size;
    }
}

static uint64_t address_or_handle(const Lowering *lowering, const Argument *argument) {
    switch (argument->kind) {
    case ARGUMENT_VIEW:
        return view_address(lowering, argument->view);
    case ARGUMENT_HANDLE:
        return lowering->handles[argument->handle];
    case ARGUMENT_GRAPH:
        return (uintptr_t)lowering->execs[argument->graph];
    case ARGUMENT_DEVICE_NODE:
        return (uintptr_t)lowering->device_nodes[argument->handle];
    case ARGUMENT_FAULT_WORD:
        return lowering->fault_word;
    default:
        return 0;
    }
}

static void visit_at_offsets(const Arguments *fields, uint32_t start, ValueVisitor *visit, void *context) {
    for (const Argument *field = fields->items; field < fields->items + fields->count; field++) {
        if (field->kind == ARGUMENT_STRUCT)
            visit_at_offsets(&field->fields, start, visit, context);
        else
            visit(field, start + field->offset, context);
    }
}

void argument_visit_values(const Argument *argument, uint32_t offset, ValueVisitor *visit, void *context) {
    if (argument->kind != ARGUMENT_STRUCT) {
        visit(argument, offset, context);
    } else if (argument->fields.size) {
        visit_at_offsets(&argument->fields, offset, visit, context);
    } else {
        for (uint32_t i = 0, at = 0; i < argument->fields.count; i++) {
            const SizeAndAlignment field = footprint(&argument->fields.items[i]);
            at = round_up(at, field.alignment);
            argument_visit_values(&argument->fields.items[i], offset + at, visit, context);
            at += field.size;
        }
    }
}

typedef struct {
    const Lowering *lowering;
    uint8_t *start;
} Packing;

static void pack(const Argument *value, uint32_t offset, void *context) {
    const Packing *packing = context;
    uint8_t *to = packing->start + offset;
    if (value->kind == ARGUMENT_NUMBER) {
        dtype_store(value->dtype, value->number, to);
    } else if (value->kind == ARGUMENT_BYTES) {
        memcpy(to, value->bytes.data, value->bytes.size);
    } else if (has_descriptor(value)) {
        packing->lowering->encode(packing->lowering, value, to);
    } else {
        const uint64_t word = address_or_handle(packing->lowering, value);
        memcpy(to, &word, sizeof word);
    }
}

void **pack_arguments(const Lowering *lowering, const Arguments *arguments, Arena *arena) {
    void **values = ARENA_NEW(arena, void *, arguments->count);
    for (uint32_t i = 0; i < arguments->count; i++) {
        values[i] = arena_alloc(arena, argument_size(&arguments->items[i]));
        argument_visit_values(&arguments->items[i], 0, pack, &(Packing){lowering, values[i]});
    }
    return values;
}

uint32_t arguments_count(const Arguments *arguments, ArgumentKind kind) {
    uint32_t count = 0;
    for (const Argument *argument = arguments->items; argument < arguments->items + arguments->count; argument++)
        count += (argument->kind == kind) +
                 (argument->kind == ARGUMENT_STRUCT ? arguments_count(&argument->fields, kind) : 0);
    return count;
}

bool arguments_have(const Arguments *arguments, ArgumentKind kind) {
    return arguments_count(arguments, kind) > 0;
}

void renumber_arguments(Renumbering *map, Arguments *arguments) {
    arguments->items = arena_copy(map->plan->arena, arguments->items, arguments->count * sizeof(Argument));
    for (Argument *argument = arguments->items; argument < arguments->items + arguments->count; argument++) {
        if (argument->kind == ARGUMENT_VIEW) {
            renumber_buffer(map, &argument->view.buffer);
        } else if (argument->kind == ARGUMENT_STRUCT) {
            renumber_arguments(map, &argument->fields);
        } else if (has_descriptor(argument)) {
            Descriptor *descriptor = ARENA_COPY(map->plan->arena, argument->descriptor);
            renumber_buffer(map, &descriptor->tensor.view.buffer);
            argument->descriptor = descriptor;
        } else if (argument->kind == ARGUMENT_HANDLE || argument->kind == ARGUMENT_DEVICE_NODE) {
            if (map->uses)
                (argument->kind == ARGUMENT_HANDLE ? map->uses->handles : map->uses->device_nodes)[argument->handle] =
                    true;
            argument->handle = (argument->kind == ARGUMENT_HANDLE ? map->handles : map->device_nodes)[argument->handle];
            map->is_dangling |= argument->handle == NONE;
        }
    }
}

static void write_items(const NodeWriter *out, const Arguments *arguments, const char *const *names);

static void write_compound(const NodeWriter *out, const Argument *argument) {
    writer_begin_map(out->writer, LAYOUT_FLOW);
    if (argument_file(argument)) {
        write_argument_file(out, argument);
    } else if (argument->kind == ARGUMENT_STRUCT) {
        writer_text(out->writer, "struct");
        write_items(out, &argument->fields, argument->field_names);
    } else if (has_descriptor(argument)) {
        write_descriptor(out, argument);
    } else {
        g_autoptr(GString) digits = g_string_new(NULL);
        for (uint32_t i = 0; i < argument->bytes.size; i++)
            g_string_append_printf(digits, "%s%02x", i && (!out->is_raw || i % 4 == 0) ? " " : "",
                                   argument->bytes.data[i]);
        writer_pair(out->writer, "bytes", "%s", digits->str);
    }
    writer_end_map(out->writer);
}

void write_argument(const NodeWriter *out, const Argument *argument) {
    if (argument->kind == ARGUMENT_NUMBER && argument->is_typed)
        writer_format(out->writer, "%s(%s)", dtype_name(argument->dtype), number_literal(argument->number).text);
    else if (argument->kind == ARGUMENT_NUMBER)
        writer_text(out->writer, number_literal(argument->number).text);
    else if (argument->kind == ARGUMENT_VIEW)
        write_view(out, NULL, argument->view);
    else if (argument->kind == ARGUMENT_HANDLE)
        writer_text(out->writer, out->handles[argument->handle]);
    else if (argument->kind == ARGUMENT_DEVICE_NODE)
        writer_text(out->writer, out->device_nodes[argument->handle]);
    else if (argument->kind == ARGUMENT_GRAPH)
        writer_text(out->writer, plan_graph(out->plan, argument->graph)->name);
    else if (argument->kind == ARGUMENT_NULL)
        writer_null(out->writer);
    else
        write_compound(out, argument);
}

static void write_items(const NodeWriter *out, const Arguments *arguments, const char *const *names) {
    (names ? writer_begin_map : writer_begin_list)(out->writer, LAYOUT_FLOW);
    for (uint32_t i = 0; i < arguments->count; i++) {
        if (names)
            writer_text(out->writer, names[i]);
        write_argument(out, &arguments->items[i]);
    }
    (names ? writer_end_map : writer_end_list)(out->writer);
}

void write_arguments(const NodeWriter *out, const Arguments *arguments) {
    if (!arguments->count)
        return;
    writer_text(out->writer, "args");
    write_items(out, arguments, NULL);
}
