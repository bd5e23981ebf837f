// Reads `buffers`.
#include "resolver.h"

#include <inttypes.h>

enum { DTYPE, SHAPE, MEMORY, SYMBOL, MODULE, ADDRESS, ALIAS, CHANNELS, ARRAY_LAYOUT, INIT, KEY_COUNT };
enum { PATH, BYTES, RANDOM, SEED, LEAST, MOST, MEAN, DEVIATION, INIT_KEY_COUNT };
enum { UNIFORM, NORMAL };

static const Word RANDOM_WORDS[] = {{"uniform"}, {"normal"}, {0}};

static const Key INIT_KEYS[] = {
    [PATH] = {"file", "A .npy file, or raw bytes.", FORM_SCALAR},
    [BYTES] = {"bytes", "The ranges of bytes, FIRST..END, that a raw file holds in turn. The rest are zeros.",
               FORM_SCALAR | FORM_LIST},
    [RANDOM] = {"random", "The distribution.", FORM_SCALAR, .words = RANDOM_WORDS},
    [SEED] = {"seed", "With the buffer's name, it decides the data. Default 0.", FORM_SCALAR},
    [LEAST] = {"min", "Of uniform data. Default 0.", FORM_SCALAR},
    [MOST] = {"max", "Of uniform data: integers can equal it, reals stay below it. Default 1.", FORM_SCALAR},
    [MEAN] = {"mean", "Of normal data. Default 0.", FORM_SCALAR},
    [DEVIATION] = {"std", "Of normal data. Default 1.", FORM_SCALAR},
    {0},
};

const Key BUFFER_KEYS[] = {
    [DTYPE] = {"dtype", "The type of the elements. Default u8.", FORM_SCALAR, .words = DTYPE_WORDS},
    [SHAPE] = {"shape", "A count of elements, or a list of up to eight, row-major.", FORM_SCALAR | FORM_LIST},
    [MEMORY] = {"memory", "Where it lives. Default device.", FORM_SCALAR, .words = MEMORY_WORDS},
    [SYMBOL] = {"symbol", "The __device__ or __constant__ variable that it is.", FORM_SCALAR},
    [MODULE] = {"module", "The module, if several have the symbol.", FORM_SCALAR},
    [ADDRESS] = {"address", "A fixed virtual address, for data that holds pointers.", FORM_SCALAR},
    [ALIAS] = {"alias", "The buffer whose memory this shows at a second address.", FORM_SCALAR},
    [CHANNELS] = {"channels", "Of a CUDA array: 1, or 2 or 4 for the last extent.", FORM_SCALAR},
    [ARRAY_LAYOUT] = {"layout", "What the first extent of a CUDA array counts.", FORM_SCALAR,
                      .words = ARRAY_LAYOUT_WORDS},
    [INIT] = {"init", "An expression in i, a list, {file: PATH} or {random: uniform}. Default 0.", FORM_ANY,
              .table = INIT_KEYS},
    {0},
};

static bool refuse_keys(Reader *reader, const Value *const *found, uint32_t first, uint32_t end, const char *with) {
    for (uint32_t key = first; key < end; key++) {
        if (found[key]) {
            diag_error(reader->diags, DIAG_BAD_VALUE, found[key]->place, "'%s' does not go with '%s'",
                       INIT_KEYS[key].name, with);
            return false;
        }
    }
    return true;
}

static bool read_random(Reader *reader, const Value *const *found, Contents *init) {
    int distribution = UNIFORM;
    if (!read_word(reader, found[RANDOM], RANDOM_WORDS, "distribution", &distribution))
        return false;
    const bool is_uniform = distribution == UNIFORM;
    init->kind = is_uniform ? CONTENTS_UNIFORM : CONTENTS_NORMAL;
    init->random.low = number_integer(0);
    init->random.high = number_integer(1);
    bool ok = is_uniform ? refuse_keys(reader, found, MEAN, INIT_KEY_COUNT, "random: uniform")
                         : refuse_keys(reader, found, LEAST, MEAN, "random: normal");
    ok &= read_unsigned(reader, found[SEED], "seed", &init->random.seed);
    ok &= read_number(reader, found[is_uniform ? LEAST : MEAN], &init->random.low);
    ok &= read_number(reader, found[is_uniform ? MOST : DEVIATION], &init->random.high);
    return ok;
}

// `given` gets the shape that the data itself has, if any.
static bool read_init(Reader *reader, const Value *value, Buffer *buffer, Shape *given) {
    static const Expr ZERO = {EXPR_NUMBER};
    Contents *init = &buffer->init;
    *init = (Contents){CONTENTS_FORMULA, value ? value->place : buffer->place, .formula = &ZERO};
    if (!value)
        return true;
    if (value->kind == VALUE_SCALAR)
        return (init->formula = read_formula(reader, value, READ_INDEX));
    if (value->kind == VALUE_LIST)
        return read_list(reader, value, READ_INDEX, init, given);
    const Value *found[INIT_KEY_COUNT];
    if (!keys_read(value, &(KeyQuery){"an 'init' mapping", value->place, INIT_KEYS, found}, reader->diags))
        return false;
    if (found[PATH]) {
        if (!refuse_keys(reader, found, RANDOM, INIT_KEY_COUNT, "file") || !read_data_file(reader, found[PATH], init) ||
            (found[BYTES] && !read_file_ranges(reader, found[BYTES], init)))
            return false;
        *given = init->file->is_npy ? init->file->shape : (Shape){0};
        return true;
    }
    if (found[RANDOM])
        return refuse_keys(reader, found, BYTES, RANDOM, "random") && read_random(reader, found, init);
    diag_error(reader->diags, DIAG_MISSING_KEY, value->place, "an 'init' mapping needs 'file' or 'random'");
    return false;
}

static bool read_placement(Reader *reader, const Value *const *found, Buffer *buffer) {
    int memory = MEMORY_DEVICE;
    bool ok = read_word(reader, found[MEMORY], MEMORY_WORDS, "kind of memory", &memory);
    buffer->memory = (MemoryKind)memory;
    ok &= read_unsigned(reader, found[ADDRESS], "address", &buffer->address);
    if (found[SYMBOL])
        ok &= read_symbol(reader, SYMBOL_VARIABLE, found[SYMBOL], found[MODULE], &buffer->symbol);
    const char *problem = NULL;
    const Value *where = found[ADDRESS] ? found[ADDRESS] : found[SYMBOL];
    if (found[MODULE] && !found[SYMBOL]) {
        problem = "'module' goes with 'symbol'";
        where = found[MODULE];
    } else if (found[ADDRESS] && found[SYMBOL]) {
        problem = "'address' and 'symbol' exclude each other";
    } else if (where && memory != MEMORY_DEVICE && (found[SYMBOL] || memory != MEMORY_PINNED)) {
        problem = "only device memory takes a 'symbol', and only device and pinned memory an 'address'";
    } else if (ok && (found[CHANNELS] || found[ARRAY_LAYOUT]) && memory != MEMORY_ARRAY) {
        problem = "'channels' and 'layout' go with 'memory: array'";
        where = found[CHANNELS] ? found[CHANNELS] : found[ARRAY_LAYOUT];
    } else if (found[ALIAS] && (!found[ADDRESS] || found[INIT] || memory != MEMORY_DEVICE)) {
        problem = "an alias is device memory with an 'address', and has no 'init' of its own";
        where = found[ALIAS];
    } else if (ok && found[ADDRESS] && (!buffer->address || buffer->address >> 57)) {
        problem = "this is not a virtual address";
    } else if (found[ADDRESS] && buffer->address % dtype_size(buffer->dtype)) {
        problem = "this address is not aligned for the buffer's dtype";
    }
    if (problem)
        diag_error(reader->diags, DIAG_BAD_VALUE, where->place, "%s", problem);
    return ok && !problem;
}

// For a buffer without `dtype`. False after a report.
static bool take_file_dtype(Reader *reader, Buffer *buffer) {
    if (buffer->init.kind != CONTENTS_FILE || !buffer->init.file->is_npy)
        return true;
    const DataFile *file = buffer->init.file;
    buffer->dtype = file->dtype;
    if (file->is_byte_real)
        diag_help(diag_error(reader->diags, DIAG_MISSING_KEY, buffer->place,
                             "%s holds untyped bytes, so '%s' needs a 'dtype'", file->path, buffer->name),
                  "NumPy stores both f8e4m3 and f8e5m2 in that way");
    return !file->is_byte_real;
}

// Returns whether its dtype and shape are known, so that views of it can be judged.
static bool read_buffer(Resolver *resolver, const Pair *pair, Buffer *buffer) {
    Reader *reader = &resolver->reader;
    const Value *found[KEY_COUNT];
    bool ok = keys_read(&pair->value, &(KeyQuery){"a buffer", pair->key.place, BUFFER_KEYS, found}, reader->diags);
    const bool has_dtype = read_dtype(reader, found[DTYPE], &buffer->dtype);
    if (!has_dtype)
        buffer->dtype = DTYPE_F64;
    Shape given = {0};
    const bool has_init = read_init(reader, found[INIT], buffer, &given);
    ok &= found[DTYPE] || take_file_dtype(reader, buffer);
    ok &= read_placement(reader, found, buffer) && has_dtype;
    buffer->alias = found[ALIAS] ? found[ALIAS]->text : NULL;
    if ((found[SYMBOL] || found[ALIAS]) && !found[INIT])
        buffer->init.kind = CONTENTS_NONE;
    buffer->shape = given;
    ok &= read_shape(reader, found[SHAPE], buffer->dtype, &buffer->shape);
    if (!has_init)
        return ok && found[SHAPE] && found[DTYPE] && buffer->memory != MEMORY_ARRAY;
    if (ok && (!buffer->shape.rank || !shape_count(&buffer->shape))) {
        diag_help(diag_error(reader->diags, buffer->shape.rank ? DIAG_FILE : DIAG_MISSING_KEY, pair->key.place,
                             buffer->shape.rank ? "'%s' has no elements" : "the buffer '%s' needs a 'shape'",
                             buffer->name),
                  "only a list or a .npy file as 'init' gives a shape of its own");
        return false;
    }
    ok = ok && (buffer->memory != MEMORY_ARRAY || read_array(reader, found[CHANNELS], found[ARRAY_LAYOUT], buffer));
    if (ok && resolver->purpose != PURPOSE_LAUNCH)
        check_contents(reader, &buffer->init, &given, buffer->dtype, &buffer->shape, buffer->name);
    return ok;
}

void resolve_buffers(Resolver *resolver, const Value *buffers) {
    Reader *reader = &resolver->reader;
    g_autofree const Pair **pairs = sorted_pairs(buffers);
    g_autofree Binding **bindings = g_new0(Binding *, pair_count(buffers) + 1);
    // All are named first, so that what an expression makes of a buffer's name does not depend on their order.
    for (uint32_t i = 0; pairs[i]; i++) {
        if (read_name(reader, &pairs[i]->key, "buffer"))
            bindings[i] = declare_name(resolver, &resolver->file_scope, &pairs[i]->key, BINDING_BUFFER);
        if (bindings[i]) {
            bindings[i]->is_known = true;
            bindings[i]->term.kind = TERM_VIEW;
            bindings[i]->term.view.buffer = NONE;
        }
    }
    for (uint32_t i = 0; pairs[i]; i++) {
        Buffer buffer = {pairs[i]->key.text, pairs[i]->key.place, DTYPE_U8, .symbol = NONE, .node = NONE};
        const bool ok = read_buffer(resolver, pairs[i], &buffer);
        if (bindings[i] && ok) {
            bindings[i]->term.view = view_whole(reader->plan->buffers->len, &buffer.shape);
            g_array_append_val(reader->plan->buffers, buffer);
        } else if (bindings[i]) {
            bindings[i]->kind = BINDING_FAILED;
        }
    }
    check_placed_buffers(reader);
}
