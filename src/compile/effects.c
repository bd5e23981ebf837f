// Finds in PTX what a kernel does that its signature does not show: which variables it reads or may write, whether it
// loads or stores through descriptors, and whether it waits for the kernel before it. The functions that it calls count
// too.
#include "inventory.h"

#include <string.h>

// The starts of the instructions that count.
#define GRID_WAIT "griddepcontrol.wait"
#define TENSOR_COPY "cp.async.bulk.tensor"
#define TENSOR_REDUCTION "cp.reduce.async.bulk.tensor"
#define SURFACE_LOAD "suld."
#define SURFACE_STORE "sust."
#define SURFACE_REDUCTION "sured."

// Follows the address of one variable through the registers of one function, without regard to control flow.
typedef struct {
    GHashTable *holders; // the variable's name, and the registers that may hold an address in it
    bool may_write;
} AddressTrace;

static bool is_one_of(const Token *token, const char *const *words) {
    while (*words && !token_is(token, *words))
        words++;
    return *words;
}

// Moves to the next opcode, past braces, labels, predicates and directives.
static bool find_instruction(Token *token) {
    while (token_exists(token)) {
        Token next = *token;
        token_advance(&next);
        if (token_is_name(token) && !token_is(&next, ":"))
            return true;
        const bool is_directive = token_is(token, ".");
        const bool is_predicate = token_is(token, "@");
        // A directive such as .loc ends with its line.
        while (is_directive && token_exists(&next) && !next.starts_line && !token_is(&next, ";"))
            token_advance(&next);
        if (is_predicate) {
            token_accept(&next, "!");
            token_accept(&next, "%");
            token_advance(&next);
        }
        *token = next;
    }
    return false;
}

static void add_destinations(AddressTrace *trace, Token token, const char *end) {
    for (char before = '.'; token.start < end; before = *token.start, token_advance(&token))
        if (token_is_name(&token) && before != '.')
            g_hash_table_add(trace->holders, token_text(&token));
}

// An address that is stored, or passed to a function, may be written through.
static void trace_instruction(AddressTrace *trace, Token *token) {
    static const char *const READING[] = {"ld", "ldu", "prefetch", "prefetchu", "setp", "isspacep", NULL};
    static const char *const COMPUTING[] = {"mov", "cvta", "cvt", "add", "sub", "mad", "selp", "and", "or", NULL};
    const Token opcode = *token;
    const bool is_computing = is_one_of(&opcode, COMPUTING);
    const char *sources = token->limit; // until the first comma is found
    bool uses_address = false;
    int braces = 0;
    for (char before = '.'; token_exists(token) && !token_is(token, ";");
         before = *token->start, token_advance(token)) {
        braces += token_is(token, "{") - token_is(token, "}");
        if (sources == token->limit && !braces && token_is(token, ","))
            sources = token->start;
        g_autofree char *name = token_is_name(token) && before != '.' ? token_text(token) : NULL;
        uses_address |=
            name && (token->start > sources || !is_computing) && g_hash_table_contains(trace->holders, name);
    }
    if (uses_address && is_computing)
        add_destinations(trace, opcode, sources);
    else if (uses_address && !is_one_of(&opcode, READING))
        trace->may_write = true;
}

static bool may_write(const Routine *routine, const char *variable) {
    g_autoptr(GHashTable) holders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(holders, g_strdup(variable));
    AddressTrace trace = {holders};
    for (uint32_t known = 0; known < g_hash_table_size(holders) && !trace.may_write;) {
        known = g_hash_table_size(holders);
        for (Token token = routine->body; find_instruction(&token) && !trace.may_write;)
            trace_instruction(&trace, &token);
    }
    return trace.may_write;
}

typedef struct {
    const Inventory *inventory; // of the image, whose variables the uses name
    GHashTable *writes;         // by VariableInfo: whether the kernel may write it
    bool waits;
    bool calls_through_pointers;
    uint32_t descriptor_uses;
} Effects;

static bool starts_with(const Token *token, const char *text) {
    return (size_t)(token->limit - token->start) >= strlen(text) && strncmp(token->start, text, strlen(text)) == 0;
}

// A tensor copy names its destination first: .global.shared::cta is a store.
static uint32_t descriptor_use(const Token *token) {
    if (starts_with(token, TENSOR_COPY)) {
        const char *end = token->start;
        while (end < token->limit && !g_ascii_isspace(*end))
            end++;
        return g_strstr_len(token->start, end - token->start, ".global.shared") ? USES_TENSOR_STORE : USES_TENSOR_LOAD;
    }
    if (starts_with(token, SURFACE_STORE) || starts_with(token, SURFACE_REDUCTION))
        return USES_SURFACE_STORE;
    return starts_with(token, TENSOR_REDUCTION) ? USES_TENSOR_STORE
           : starts_with(token, SURFACE_LOAD)   ? USES_SURFACE_LOAD
                                                : 0;
}

static void add_routine(Effects *effects, const Routine *routine) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    char before = '.';
    for (Token token = routine->body; token_exists(&token); before = *token.start, token_advance(&token)) {
        effects->waits |= starts_with(&token, GRID_WAIT);
        effects->descriptor_uses |= descriptor_use(&token);
        effects->calls_through_pointers |= token_is(&token, "callprototype") || token_is(&token, "calltargets");
        g_autofree char *name = token_is_name(&token) && before != '.' && before != '%' ? token_text(&token) : NULL;
        VariableInfo *variable = name ? g_hash_table_lookup(effects->inventory->variables, name) : NULL;
        if (variable && g_hash_table_add(seen, variable) && !g_hash_table_lookup(effects->writes, variable))
            g_hash_table_insert(effects->writes, variable, GINT_TO_POINTER(may_write(routine, name)));
    }
}

static void add_call_tree(Effects *effects, Routine *kernel) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_ptr_array_add(pending, kernel);
    while (pending->len) {
        const Routine *routine = g_ptr_array_steal_index(pending, pending->len - 1);
        add_routine(effects, routine);
        for (const GSList *link = routine->callees; link; link = link->next)
            if (g_hash_table_add(seen, link->data))
                g_ptr_array_add(pending, link->data);
    }
}

// A kernel in the PTX that the image was made from, or NULL.
static Routine *find_in_ptx(Inventory *inventory, const char *symbol) {
    if (inventory->is_ptx && inventory->image.codes->len == 1)
        return g_hash_table_lookup(inventory->routines, symbol);
    if (inventory->ptx && !inventory->of_ptx) {
        inventory->of_ptx = inventory_new();
        ptx_read(inventory->of_ptx, g_bytes_get_data(inventory->ptx, NULL), g_bytes_get_size(inventory->ptx));
    }
    return inventory->ptx ? g_hash_table_lookup(inventory->of_ptx->routines, symbol) : NULL;
}

static bool has_telling_instruction(GBytes *ptx) {
    static const char *const TELLING[] = {GRID_WAIT,    TENSOR_COPY,   TENSOR_REDUCTION,
                                          SURFACE_LOAD, SURFACE_STORE, SURFACE_REDUCTION};
    for (size_t i = 0; i < G_N_ELEMENTS(TELLING); i++)
        if (memmem(g_bytes_get_data(ptx, NULL), g_bytes_get_size(ptx), TELLING[i], strlen(TELLING[i])))
            return true;
    return false;
}

void inventory_find_effects(Inventory *inventory, Routine *kernel) {
    const GPtrArray *variables = inventory->image.variables;
    KernelInfo *info = &kernel->info;
    // Most modules have neither variables nor such instructions, and their PTX need not be parsed.
    if (inventory->ptx && !variables->len && !has_telling_instruction(inventory->ptx)) {
        info->grid_wait = GRID_WAIT_NEVER;
        info->descriptor_uses = USES_KNOWN;
        return;
    }
    g_autoptr(GHashTable) writes = g_hash_table_new(NULL, NULL);
    Effects effects = {inventory, writes};
    Routine *in_ptx = find_in_ptx(inventory, info->symbol);
    if (in_ptx)
        add_call_tree(&effects, in_ptx);
    const bool is_known = in_ptx && !effects.calls_through_pointers;
    // The machine code may have shown a wait already.
    if (info->grid_wait != GRID_WAIT_CALLED)
        info->grid_wait = effects.waits ? GRID_WAIT_CALLED : is_known ? GRID_WAIT_NEVER : GRID_WAIT_UNKNOWN;

    info->descriptor_uses = effects.descriptor_uses | (is_known ? USES_KNOWN : 0);
    VariableUse *uses = ARENA_NEW(inventory->arena, VariableUse, is_known ? g_hash_table_size(writes) : variables->len);
    info->uses = uses;
    for (uint32_t i = 0; i < variables->len; i++) {
        const VariableInfo *variable = variables->pdata[i];
        if (!is_known || g_hash_table_contains(writes, variable))
            uses[info->use_count++] =
                (VariableUse){variable, !variable->is_constant && (!is_known || g_hash_table_lookup(writes, variable))};
    }
}
