// Reads the fields that hold expressions.
#include "evaluation.h"

#include <inttypes.h>

// The virtual address space of a GPU or a host holds no more.
static const uint64_t MOST_BUFFER_BYTES = UINT64_C(1) << 47;

const Expr *read_syntax(Reader *reader, const Value *scalar) {
    if (scalar->kind > VALUE_SCALAR) {
        diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place, "an expression is needed here, not %s",
                   tree_kind_name(scalar));
        return NULL;
    }
    const bool is_kept = reader->repeat_depth > 0;
    const Expr *syntax = is_kept ? g_hash_table_lookup(reader->parsed, scalar->text) : NULL;
    if (syntax)
        return syntax;
    ExprError error;
    syntax = expr_parse(is_kept ? reader->syntax : reader->scratch, scalar->text, &error);
    if (!syntax) {
        Diagnostic *diagnostic = diag_error(reader->diags, error.code,
                                            tree_place_within(scalar, error.offset, error.length), "%s", error.message);
        if (error.help)
            diag_help(diagnostic, "%s", error.help);
    } else if (is_kept) {
        g_hash_table_insert(reader->parsed, (gpointer)scalar->text, (gpointer)syntax);
    }
    return syntax;
}

static const Expr *start_field(Reader *reader, const Value *scalar) {
    arena_reset(reader->scratch);
    return reader_spend(reader, 1, scalar->place) ? read_syntax(reader, scalar) : NULL;
}

Term read_term(Reader *reader, const Value *scalar, uint32_t abilities) {
    const Expr *syntax = start_field(reader, scalar);
    return syntax ? reader_evaluate(reader, scalar, syntax, abilities) : FAILED;
}

bool read_number(Reader *reader, const Value *scalar, Number *number) {
    if (!scalar)
        return true;
    const Expr *syntax = start_field(reader, scalar);
    return syntax && reader_evaluate_number(reader, scalar, syntax, number);
}

bool read_real(Reader *reader, const Value *scalar, double *real) {
    Number number = number_real(*real);
    const bool ok = read_number(reader, scalar, &number);
    *real = number_to_real(number);
    return ok;
}

bool read_integer(Reader *reader, const Value *scalar, const char *what, int64_t least, int64_t most,
                  int64_t *integer) {
    if (!scalar)
        return true;
    const Expr *syntax = start_field(reader, scalar);
    int64_t value;
    if (!syntax || !reader_evaluate_integer(reader, scalar, syntax, &value))
        return false;
    if (value < least || value > most) {
        diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place, "'%s' is %" PRId64 ", and must be at %s %" PRId64,
                   what, value, value < least ? "least" : "most", value < least ? least : most);
        return false;
    }
    *integer = value;
    return true;
}

bool read_unsigned(Reader *reader, const Value *scalar, const char *what, uint64_t *integer) {
    Number number = number_unsigned(*integer);
    if (!read_number(reader, scalar, &number))
        return false;
    if (dtype_store(DTYPE_U64, number, integer))
        return true;
    diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place, "'%s' is %s, and must be a whole number, 0 or more", what,
               number_format(number).text);
    return false;
}

bool read_boolean(Reader *reader, const Value *scalar, bool *truth) {
    if (!scalar)
        return true;
    const int word = word_find(TRUTH_WORDS, scalar->text);
    const Binding *own = word >= 0 ? scope_find(reader->scope, scalar->text) : NULL;
    // A number of the user's that is named `on` or `no` shadows the word; a buffer of that name cannot be meant.
    const bool is_word = word >= 0 && !(own && own->kind <= BINDING_INDEX);
    Number number = number_integer(word);
    if (!is_word && !read_number(reader, scalar, &number))
        return false;
    *truth = number_is_true(number);
    return true;
}

bool read_view(Reader *reader, const Value *scalar, View *view) {
    if (!scalar)
        return true;
    const Term term = read_term(reader, scalar, 0);
    if (term.kind == TERM_VIEW)
        *view = term.view;
    else if (term.kind != TERM_FAILED)
        diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place, "'%s' is not a buffer", scalar->text),
                  "a view is x, x(3), x(lo..hi) or x(0..4)(8..16)");
    return term.kind == TERM_VIEW;
}

const Expr *read_formula(Reader *reader, const Value *scalar, uint32_t abilities) {
    const Term term = read_term(reader, scalar, abilities);
    return term.kind == TERM_FAILED ? NULL : term_formula(reader->plan->arena, term);
}

bool read_shape(Reader *reader, const Value *value, DType dtype, Shape *shape) {
    if (!value)
        return true;
    shape->rank = tree_item_count(value);
    if (shape->rank < 1 || shape->rank > MOST_RANK) {
        diag_error(reader->diags, DIAG_BAD_VALUE, value->place, "a shape has 1 to %d dimensions, not %u", MOST_RANK,
                   shape->rank);
        return false;
    }
    bool ok = true;
    double bytes = dtype_size(dtype);
    for (uint32_t d = 0; d < shape->rank; d++) {
        int64_t extent = 1;
        ok &= read_integer(reader, tree_item(value, d), "shape", 1, INT64_MAX, &extent);
        shape->extent[d] = (uint64_t)extent;
        bytes *= (double)extent;
    }
    if (ok && bytes > (double)MOST_BUFFER_BYTES) {
        diag_error(reader->diags, DIAG_LIMIT, value->place, "this shape takes %.3g bytes, and the limit is %s", bytes,
                   format_bytes(MOST_BUFFER_BYTES).text);
        return false;
    }
    return ok;
}
