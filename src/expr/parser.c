// Parses an expression by precedence climbing. After an error the current token stays TOKEN_ERROR, which ends every
// loop.
#include "lexer.h"
#include "ops.h"

#include "base/limits.h"

#include <string.h>

// The middle of `a < b < c` is shared, and every walk visits it twice: nested, that would take exponential time.
enum { MOST_REPEATED_NODES = 1 << 16 };

static const char SPLIT_HELP[] = "inside [...] or {...}, YAML splits text at each comma: put the expression in quotes";

typedef struct {
    Lexer lexer;
    uint32_t depth;    // of parentheses, signs and exponents
    uint32_t links;    // the open `else` branches and arguments
    uint64_t nodes;    // as a walk would count them
    uint64_t repeated; // of those
} Parser;

typedef struct {
    Expr *expr;
    uint32_t height;
} Tree;

static const Tree NOTHING = {0};

static Tree parse_leaf(Parser *parser);
static Tree parse_range(Parser *parser);
static Tree parse_operators(Parser *parser, Precedence loosest);

static bool is_at(const Parser *parser, TokenKind kind) {
    return parser->lexer.token.kind == kind;
}

static bool accept(Parser *parser, TokenKind kind) {
    if (!is_at(parser, kind))
        return false;
    lexer_advance(&parser->lexer);
    return true;
}

static Tree refuse_length(Parser *parser) {
    lexer_fail(&parser->lexer, DIAG_LIMIT, "name a part of it under params or let",
               "the expression chains more than %d operations", EXPR_MOST_HEIGHT - 1);
    return NOTHING;
}

// The node's text runs from `start` to the end of the last token that was taken.
static Tree new_node(Parser *parser, ExprKind kind, uint32_t start, Tree first, Tree second, Tree third) {
    const uint32_t height = 1 + MAX(first.height, MAX(second.height, third.height));
    if (height > EXPR_MOST_HEIGHT)
        return refuse_length(parser);
    Expr *expr = ARENA_NEW(parser->lexer.arena, Expr, 1);
    *expr = (Expr){.kind = kind,
                   .offset = start,
                   .length = parser->lexer.previous_end - start,
                   .operand = {first.expr, second.expr, third.expr}};
    parser->nodes++;
    return (Tree){expr, height};
}

static Tree new_apply(Parser *parser, Op op, uint32_t start, Tree left, Tree right) {
    const Tree tree = new_node(parser, EXPR_APPLY, start, left, right, NOTHING);
    if (tree.expr)
        tree.expr->op = op;
    return tree;
}

static bool descend(Parser *parser) {
    if (++parser->depth <= LIMIT_DEPTH)
        return true;
    lexer_fail(&parser->lexer, DIAG_LIMIT, NULL, "the expression is nested more than %d deep", LIMIT_DEPTH);
    return false;
}

// Takes the operator, and parses what it applies to.
static Tree parse_nested(Parser *parser, Precedence loosest) {
    if (!descend(parser))
        return NOTHING;
    lexer_advance(&parser->lexer);
    const Tree tree = parse_operators(parser, loosest);
    parser->depth--;
    return tree;
}

// Parses the rest of a chain of `else` branches or of arguments. Those count against the height, and not as nesting.
static Tree parse_link(Parser *parser, Tree (*parse)(Parser *)) {
    if (++parser->links >= EXPR_MOST_HEIGHT)
        return refuse_length(parser);
    const Tree tree = parse(parser);
    parser->links--;
    return tree;
}

// Reports the current token, which cannot follow the complete expression before it.
static void refuse_leftover(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    if (is_at(parser, TOKEN_CLOSE))
        lexer_fail(lexer, DIAG_BAD_VALUE, SPLIT_HELP, "this ')' closes nothing");
    else if (is_at(parser, TOKEN_COMMA))
        lexer_fail(lexer, DIAG_BAD_VALUE, "a list is written [a, b], and a thousand 1_000",
                   "a comma belongs only between the arguments of a function");
    else if (is_at(parser, TOKEN_RANGE))
        lexer_fail(lexer, DIAG_BAD_VALUE, "a range has no step; multiply its index", "a range has only two ends");
    else if (is_at(parser, TOKEN_ELSE))
        lexer_fail(lexer, DIAG_BAD_VALUE, "write 'A if CONDITION else B'", "this 'else' has no 'if'");
    else
        lexer_fail(lexer, DIAG_BAD_VALUE, NULL, "expected an operator before '%s'", lexer_quote(lexer));
}

// `for` and `in` are words only where a name could not stand, so a buffer may still be called `in`.
static bool accept_word(Parser *parser, const char *word) {
    const ExprToken *token = &parser->lexer.token;
    return token->length == strlen(word) && memcmp(parser->lexer.text + token->offset, word, token->length) == 0 &&
           accept(parser, TOKEN_NAME);
}

// What follows the `for` after `body`: NAME in range(...), perhaps `if` and a condition, and perhaps another `for`.
static Tree parse_loop(Parser *parser, uint32_t start, Tree body) {
    const Tree name = is_at(parser, TOKEN_NAME) ? parse_leaf(parser) : NOTHING;
    if (!name.expr || !accept_word(parser, "in")) {
        lexer_fail(&parser->lexer, DIAG_BAD_VALUE, "write sum(x(j) for j in range(n))",
                   "'for' needs a name, and then 'in'");
        return NOTHING;
    }
    const Tree range = parse_operators(parser, BINDS_OR);
    const Tree condition = accept(parser, TOKEN_IF) ? parse_operators(parser, BINDS_OR) : NOTHING;
    if (accept_word(parser, "for") && descend(parser)) {
        body = parse_loop(parser, start, body);
        parser->depth--;
    }
    if (condition.expr)
        body = new_node(parser, EXPR_CHOICE, start, body, condition, NOTHING);
    return new_node(parser, EXPR_FOR, start, body, name, range);
}

static Tree parse_arguments(Parser *parser) {
    const uint32_t start = parser->lexer.token.offset;
    const Tree first = parse_range(parser);
    if (accept_word(parser, "for"))
        return parse_loop(parser, start, first);
    if (!accept(parser, TOKEN_COMMA))
        return first;
    return new_node(parser, EXPR_COMMA, start, first, parse_link(parser, parse_arguments), NOTHING);
}

static Tree parse_parentheses(Parser *parser, Tree (*parse)(Parser *)) {
    const uint32_t open = parser->lexer.token.offset;
    if (!descend(parser))
        return NOTHING;
    lexer_advance(&parser->lexer);
    const Tree inside = parse(parser);
    parser->depth--;
    if (is_at(parser, TOKEN_END)) {
        parser->lexer.token = (ExprToken){.offset = open, .length = 1};
        lexer_fail(&parser->lexer, DIAG_BAD_VALUE, SPLIT_HELP, "this '(' is never closed");
    } else if (!accept(parser, TOKEN_CLOSE)) {
        refuse_leftover(parser);
    }
    return inside;
}

static Tree parse_leaf(Parser *parser) {
    const ExprToken token = parser->lexer.token;
    lexer_advance(&parser->lexer);
    const Tree leaf =
        new_node(parser, token.kind == TOKEN_NAME ? EXPR_NAME : EXPR_NUMBER, token.offset, NOTHING, NOTHING, NOTHING);
    if (token.kind == TOKEN_NAME)
        leaf.expr->name = arena_strndup(parser->lexer.arena, parser->lexer.text + token.offset, token.length);
    else
        leaf.expr->number = token.number;
    return leaf;
}

static Tree parse_calls(Parser *parser) {
    const uint32_t start = parser->lexer.token.offset;
    Tree tree = parse_leaf(parser);
    while (is_at(parser, TOKEN_OPEN))
        tree = new_node(parser, EXPR_CALL, start, tree, parse_parentheses(parser, parse_arguments), NOTHING);
    return tree;
}

static Tree refuse_operand(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    const bool is_not = is_at(parser, TOKEN_OPERATOR) && lexer->token.op == OP_NOT;
    const char *help = is_not                    ? "put 'not' and what it applies to in parentheses"
                       : is_at(parser, TOKEN_IF) ? "write 'A if CONDITION else B'"
                                                 : NULL;
    if (!is_at(parser, TOKEN_END))
        lexer_fail(lexer, DIAG_BAD_VALUE, help, "expected a value before '%s'", lexer_quote(lexer));
    else if (lexer->previous_end)
        lexer_fail(lexer, DIAG_BAD_VALUE, NULL, "the expression ends where a value is expected");
    else
        lexer_fail(lexer, DIAG_BAD_VALUE, NULL, "the expression is empty");
    return NOTHING;
}

static Tree parse_operand(Parser *parser, Precedence loosest) {
    const ExprToken *token = &parser->lexer.token;
    const uint32_t start = token->offset;
    if (token->kind == TOKEN_NUMBER)
        return parse_leaf(parser);
    if (token->kind == TOKEN_NAME)
        return parse_calls(parser);
    if (token->kind == TOKEN_OPEN)
        return parse_parentheses(parser, parse_range);
    if (token->kind != TOKEN_OPERATOR)
        return refuse_operand(parser);
    if (token->op == OP_ADD)
        return parse_nested(parser, BINDS_SIGN);
    const Op op = token->op == OP_SUBTRACT ? OP_NEGATE : token->op;
    if (!op_is_unary(op) || op_precedence(op) < loosest)
        return refuse_operand(parser);
    return new_apply(parser, op, start, parse_nested(parser, op_precedence(op)), NOTHING);
}

// How the current token binds as an operator between two operands. BINDS_CHOICE if it is none.
static Precedence infix_binding(const Parser *parser) {
    const ExprToken *token = &parser->lexer.token;
    if (token->kind == TOKEN_OPERATOR)
        return op_is_unary(token->op) ? BINDS_CHOICE : op_precedence(token->op);
    return token->kind == TOKEN_AND ? BINDS_AND : token->kind == TOKEN_OR ? BINDS_OR : BINDS_CHOICE;
}

static Tree parse_comparisons(Parser *parser, uint32_t start, Tree left) {
    Tree chain = NOTHING;
    for (uint32_t left_start = start;;) {
        const Op op = parser->lexer.token.op;
        lexer_advance(&parser->lexer);
        const uint32_t right_start = parser->lexer.token.offset;
        const uint64_t nodes_before = parser->nodes;
        const Tree right = parse_operators(parser, BINDS_COMPARISON + 1);
        const uint64_t right_nodes = parser->nodes - nodes_before;
        const Tree link = new_apply(parser, op, left_start, left, right);
        chain = chain.expr ? new_node(parser, EXPR_AND, start, chain, link, NOTHING) : link;
        if (infix_binding(parser) != BINDS_COMPARISON)
            return chain;
        parser->nodes += right_nodes;
        parser->repeated += right_nodes;
        if (parser->repeated > MOST_REPEATED_NODES) {
            lexer_fail(&parser->lexer, DIAG_LIMIT, "join the comparisons with 'and'",
                       "chained comparisons repeat more than %d operations", MOST_REPEATED_NODES);
            return NOTHING;
        }
        left = right;
        left_start = right_start;
    }
}

static Tree parse_operators(Parser *parser, Precedence loosest) {
    const uint32_t start = parser->lexer.token.offset;
    Tree tree = parse_operand(parser, loosest);
    for (Precedence binding; (binding = infix_binding(parser)) >= loosest;) {
        const Op op = parser->lexer.token.op;
        if (binding == BINDS_COMPARISON) {
            tree = parse_comparisons(parser, start, tree);
        } else if (binding == BINDS_POWER) {
            tree = new_apply(parser, op, start, tree, parse_nested(parser, BINDS_SIGN));
        } else {
            lexer_advance(&parser->lexer);
            const Tree right = parse_operators(parser, binding + 1);
            tree = binding > BINDS_AND
                       ? new_apply(parser, op, start, tree, right)
                       : new_node(parser, binding == BINDS_AND ? EXPR_AND : EXPR_OR, start, tree, right, NOTHING);
        }
    }
    return tree;
}

static Tree parse_choice(Parser *parser) {
    const uint32_t start = parser->lexer.token.offset;
    const Tree chosen = parse_operators(parser, BINDS_OR);
    if (!accept(parser, TOKEN_IF))
        return chosen;
    const Tree condition = parse_operators(parser, BINDS_OR);
    const Tree other = accept(parser, TOKEN_ELSE) ? parse_link(parser, parse_choice) : NOTHING;
    return new_node(parser, EXPR_CHOICE, start, chosen, condition, other);
}

static Tree parse_range(Parser *parser) {
    const uint32_t start = parser->lexer.token.offset;
    const Tree low = is_at(parser, TOKEN_RANGE) ? NOTHING : parse_choice(parser);
    if (!accept(parser, TOKEN_RANGE))
        return low;
    const bool is_open = is_at(parser, TOKEN_END) || is_at(parser, TOKEN_CLOSE) || is_at(parser, TOKEN_COMMA);
    return new_node(parser, EXPR_RANGE, start, low, is_open ? NOTHING : parse_choice(parser), NOTHING);
}

const Expr *expr_parse(Arena *arena, const char *text, ExprError *error) {
    Parser parser = {.lexer = {.text = text, .arena = arena, .error = error}};
    lexer_advance(&parser.lexer);
    const Tree tree = parse_range(&parser);
    if (is_at(&parser, TOKEN_END))
        return tree.expr;
    refuse_leftover(&parser);
    return NULL;
}
