// Reads the declarations of PTX text. Whether its instructions are right is for the driver to say.
#include "inventory.h"

#include <string.h>

typedef struct {
    Token name;
    uint64_t size;
} PtxDeclaration;

static uint64_t read_number(Token *token) {
    g_autofree char *text = token_text(token);
    token_advance(token);
    return g_ascii_strtoull(text, NULL, 0);
}

// What a word such as "f32", "f16x2" or "v4" multiplies the size by.
static uint64_t size_factor(const Token *token) {
    g_autofree char *word = token_text(token);
    char *rest = NULL;
    const uint64_t number = g_ascii_strtoull(word + strspn(word, "bsufv"), &rest, 10);
    if (!number)
        return 1;
    return word[0] == 'v' ? number : number / 8 * (strcmp(rest, "x2") == 0 ? 2 : 1);
}

// Leaves the token after the bracket that closes the one at hand. False if the text ends first.
static bool skip_group(Token *token, const char *open, const char *close) {
    int depth = 0;
    do {
        if (!token_exists(token))
            return false;
        depth += token_is(token, open) - token_is(token, close);
        token_advance(token);
    } while (depth > 0);
    return true;
}

static uint64_t read_type(Token *token) {
    uint64_t size = 1;
    while (token_accept(token, ".")) {
        const bool has_operand = token_is(token, "align") || token_is(token, "attribute");
        size *= size_factor(token);
        token_advance(token);
        if (has_operand)
            skip_group(token, "(", ")");
    }
    return size;
}

// The size of an array with no bound is 0.
static PtxDeclaration read_declarator(Token *token, uint64_t element_size) {
    PtxDeclaration declaration = {*token, element_size};
    token_advance(token);
    while (token_accept(token, "[")) {
        declaration.size *= token_is(token, "]") ? 0 : read_number(token);
        token_accept(token, "]");
    }
    return declaration;
}

static bool read_variables(Inventory *inventory, Token *token, Linkage linkage, bool is_constant) {
    const uint64_t element_size = read_type(token);
    do {
        const PtxDeclaration declaration = read_declarator(token, element_size);
        g_autofree char *name = token_text(&declaration.name);
        inventory_set_linkage(inventory, name, linkage);
        if (linkage != LINKAGE_IMPORTED)
            inventory_add_variable(inventory, name, declaration.size, is_constant);
        while (!token_is(token, ",") && !token_is(token, ";")) {
            if (!skip_group(token, "{", "}"))
                return false;
        }
    } while (token_accept(token, ","));
    return true;
}

static void read_parameters(Inventory *inventory, Token *token, Routine *routine) {
    g_autoptr(GArray) sizes = g_array_new(false, false, sizeof(uint32_t));
    if (token_accept(token, "(")) {
        while (token_is(token, ".")) {
            const uint32_t size = (uint32_t)read_declarator(token, read_type(token)).size;
            g_array_append_val(sizes, size);
            token_accept(token, ",");
        }
    }
    inventory_set_parameters(inventory, routine, sizes);
}

static void read_dimensions(Token *token, uint32_t dimensions[3]) {
    for (int i = 0; i < 3; i++)
        dimensions[i] = i == 0 || token_accept(token, ",") ? (uint32_t)read_number(token) : 1;
}

static void read_directives(Token *token, KernelInfo *info) {
    while (token_exists(token) && !token_is(token, "{") && !token_is(token, ";")) {
        if (token_accept(token, "maxntid") || token_accept(token, "reqntid")) {
            uint32_t block[3];
            read_dimensions(token, block);
            info->most_threads = block[0] * block[1] * block[2];
        } else if (token_accept(token, "reqnctapercluster")) {
            read_dimensions(token, info->required_cluster);
        } else if (token_accept(token, "pragma")) {
            token_advance(token);
            token_accept(token, ";");
        } else {
            token_advance(token);
        }
    }
}

// PTX declares a function before its use, so a name that is known by now is a call, a launch or an address taken.
static bool read_body(Inventory *inventory, Token *token, Routine *routine) {
    Token inner = *token;
    if (!skip_group(token, "{", "}"))
        return false;
    routine->body = inner;
    routine->body.limit = token->start;
    g_autoptr(GString) name = g_string_new(NULL);
    for (char before = '{'; inner.start < token->start; before = *inner.start, token_advance(&inner)) {
        if (before == '.' || before == '%' || !token_is_name(&inner))
            continue;
        g_string_append_len(g_string_truncate(name, 0), inner.start, inner.end - inner.start);
        Routine *callee = g_hash_table_lookup(inventory->routines, name->str);
        if (callee)
            inventory_add_call(inventory, routine, callee);
    }
    return true;
}

static bool read_routine(Inventory *inventory, Token *token, Linkage linkage, bool is_kernel) {
    read_type(token);
    if (token_is(token, "("))
        skip_group(token, "(", ")");
    g_autofree char *name = token_text(token);
    Routine *routine = inventory_routine(inventory, name);
    inventory_set_linkage(inventory, name, linkage);
    token_advance(token);
    read_parameters(inventory, token, routine);
    read_directives(token, &routine->info);
    if (token_is(token, ";"))
        return true;
    routine->is_defined = true;
    routine->is_kernel = is_kernel;
    return read_body(inventory, token, routine);
}

static Linkage read_linkage(Token *token) {
    const Linkage linkage = token_accept(token, "extern")                                  ? LINKAGE_IMPORTED
                            : token_accept(token, "weak") || token_accept(token, "common") ? LINKAGE_WEAK
                            : token_accept(token, "visible")                               ? LINKAGE_EXPORTED
                                                                                           : LINKAGE_LOCAL;
    if (linkage != LINKAGE_LOCAL)
        token_accept(token, ".");
    return linkage;
}

static bool read_statement(Inventory *inventory, Token *token) {
    if (!token_accept(token, "."))
        return skip_group(token, "{", "}");
    const Linkage linkage = read_linkage(token);
    if (token_accept(token, "entry"))
        return read_routine(inventory, token, linkage, true);
    if (token_accept(token, "func"))
        return read_routine(inventory, token, linkage, false);
    if (token_accept(token, "global"))
        return read_variables(inventory, token, linkage, false);
    if (token_accept(token, "const"))
        return read_variables(inventory, token, linkage, true);
    if (token_accept(token, "target")) {
        g_autofree char *target = token_text(token);
        inventory->arch = arch_parse(target);
    }
    return true;
}

const char *ptx_read(Inventory *inventory, const char *text, size_t size) {
    Token token = token_first(text, strnlen(text, size));
    if (!token_accept(&token, ".") || !token_accept(&token, "version"))
        return "PTX starts with a .version directive, and this does not";
    inventory->is_ptx = true;
    while (token_exists(&token)) {
        if (!read_statement(inventory, &token))
            return "it is cut short: it ends within a declaration";
    }
    return NULL;
}
