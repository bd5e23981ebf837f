// The conditional node, and the kernels that evaluate its condition.
#include "common.h"

#include "expr/formula.h"

// The first four are in the order of ConditionalForm.
enum { IF, WHILE, DO_WHILE, SWITCH, THEN, ELSE, BODY, CASES, KEY_COUNT };

static const Key KEYS[] = {
    [IF] = {"if", "Runs then, or else: a constant, or an expression that reads buffers.", FORM_SCALAR},
    [WHILE] = {"while", "Runs body as long as this holds.", FORM_SCALAR},
    [DO_WHILE] = {"do_while", "Runs body once, and again as long as this holds.", FORM_SCALAR},
    [SWITCH] = {"switch", "Runs the case of this number, from 0, or none.", FORM_SCALAR},
    [THEN] = {"then", "The nodes to run if the condition holds.", FORM_NODES},
    [ELSE] = {"else", "The nodes to run if it does not.", FORM_NODES},
    [BODY] = {"body", "The nodes of the loop.", FORM_NODES},
    [CASES] = {"cases", "The nodes of each case.", FORM_NODES | FORM_LIST},
    {0},
};

static const uint32_t FIRST_BODY_KEY[] = {[IF] = THEN, [WHILE] = BODY, [DO_WHILE] = BODY, [SWITCH] = CASES};

void conditional_declare(Plan *plan, uint32_t index) {
    ConditionalNode *conditional = plan_node(plan, index)->conditional = ARENA_NEW(plan->arena, ConditionalNode, 1);
    conditional->handle = plan->conditionals->len;
    g_array_append_val(plan->conditionals, index);
}

static bool declare(Reader *reader, Node *node, G_GNUC_UNUSED const Value *const *found) {
    conditional_declare(reader->plan, (uint32_t)(node - plan_node(reader->plan, 0)));
    return true;
}

// Conditions with the same source share a kernel. All are in the plan's last module, whose source plan_request makes.
static uint32_t condition_symbol(Plan *plan, const char *source) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->symbols->len; i++) {
        if (g_strcmp0(plan_symbol(plan, i)->source, source) == 0)
            return i;
        count += plan_symbol(plan, i)->source != NULL;
    }
    const PlanModule module = {{"conditions", MODULE_CUDA, .directory = "/", .options = FORMULA_CUDA_OPTIONS},
                               .is_internal = true};
    if (!count)
        g_array_append_val(plan->modules, module);
    const Symbol symbol = {SYMBOL_KERNEL, arena_printf(plan->arena, "condition_%u", count), plan->builtin_module + 1,
                           arena_strdup(plan->arena, source)};
    g_array_append_val(plan->symbols, symbol);
    return plan->symbols->len - 1;
}

static KernelNode *condition_kernel(Plan *plan, const ConditionalNode *conditional, const Expr *formula) {
    g_autoptr(GArray) slots = g_array_new(false, false, sizeof(FormulaSlot));
    g_autofree char *source = formula_to_cuda(formula, conditional->form == CONDITIONAL_SWITCH, slots);
    KernelNode kernel = {condition_symbol(plan, source), {1, 1, 1}, {1, 1, 1}};
    kernel.arguments.count = 3 + slots->len;
    Argument *next = kernel.arguments.items = ARENA_NEW(plan->arena, Argument, kernel.arguments.count);
    *next++ = (Argument){.kind = ARGUMENT_HANDLE, .handle = conditional->handle};
    *next++ = (Argument){.kind = ARGUMENT_FAULT_WORD};
    *next++ = (Argument){.kind = ARGUMENT_NUMBER, .dtype = DTYPE_U32, .number = number_integer(conditional->handle)};
    for (uint32_t i = 0; i < slots->len; i++) {
        const FormulaSlot *slot = &g_array_index(slots, FormulaSlot, i);
        if (slot->is_array)
            *next++ = (Argument){.kind = ARGUMENT_VIEW,
                                 .view = view_whole(slot->array, &plan_buffer(plan, slot->array)->shape)};
        else
            *next++ = (Argument){.kind = ARGUMENT_NUMBER, .dtype = slot->dtype, .number = slot->literal};
    }
    return ARENA_COPY(plan->arena, &kernel);
}

static KernelNode *constant_kernel(Plan *plan, const ConditionalNode *conditional, uint32_t value) {
    return condition_kernel(plan, conditional, &(Expr){EXPR_NUMBER, .number = number_integer(value)});
}

// CUDA applies a default once a launch, so inside a loop a kernel must apply it again.
void conditional_plan_kernels(Plan *plan, const Node *node) {
    ConditionalNode *conditional = node->conditional;
    const bool is_in_loop = graph_is_in_loop(plan, node->graph);
    KernelNode *test = conditional->formula ? condition_kernel(plan, conditional, conditional->formula) : NULL;
    if (conditional->form == CONDITIONAL_DO_WHILE) {
        conditional->initial = 1;
        conditional->before = is_in_loop ? constant_kernel(plan, conditional, 1) : NULL;
        conditional->body_start = test || conditional->constant ? NULL : constant_kernel(plan, conditional, 0);
        conditional->body_end = test;
    } else if (test) {
        conditional->before = test;
        conditional->body_end = conditional->form == CONDITIONAL_WHILE ? test : NULL;
    } else {
        conditional->initial = conditional->constant;
        conditional->arm = is_in_loop ? constant_kernel(plan, conditional, conditional->constant) : NULL;
    }
}

static void accesses(const Plan *plan, const Node *node, GArray *out) {
    add_formula_accesses(plan, node->conditional->formula, out);
}

static bool read_condition(Reader *reader, const Value *scalar, Node *node) {
    ConditionalNode *conditional = node->conditional;
    const Expr *formula = read_formula(reader, scalar, READ_CONTENTS);
    if (!formula)
        return false;
    if (formula->kind != EXPR_NUMBER) {
        conditional->formula = formula;
        g_autoptr(GArray) reads = g_array_new(false, false, sizeof(Access));
        accesses(reader->plan, node, reads);
        for (uint32_t i = 0; i < reads->len; i++)
            if (!require_gpu_visible(reader->plan, g_array_index(reads, Access, i).view.buffer, DIAG_NOT_ALLOWED,
                                     scalar->place, "a condition", reader->diags))
                return false;
        return true;
    }
    Number value = formula->number;
    if (conditional->form != CONDITIONAL_SWITCH) {
        conditional->constant = number_is_true(value);
        return true;
    }
    if (!number_make_whole(&value)) {
        diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place, "'switch' is %s, which is not a whole number",
                   number_format(value).text);
        return false;
    }
    conditional->constant = (uint32_t)MIN(value.large, UINT32_MAX);
    return true;
}

static void nest(Reader *reader, Node *node, const char *name, const Value *nodes) {
    reader_nest(reader, node, name, (NestedGraph){.nodes = nodes, .used = NONE, .place = nodes->place});
}

static bool read_bodies(Reader *reader, Node *node, const Value *const *found, uint32_t form) {
    const uint32_t first = FIRST_BODY_KEY[form];
    bool ok = true;
    for (uint32_t key = THEN; key < KEY_COUNT; key++) {
        if (found[key] && key != first && (key != ELSE || form != IF)) {
            diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, found[key]->place, "'%s' does not go with '%s'",
                                 KEYS[key].name, KEYS[form].name),
                      "'%s' takes '%s'", KEYS[form].name, KEYS[first].name);
            ok = false;
        }
    }
    if (!tree_item_count(found[first])) {
        if (ok)
            diag_help(diag_error(missing_key_diags(reader), DIAG_MISSING_KEY, node_place(node), "'%s' needs '%s'",
                                 KEYS[form].name, KEYS[first].name),
                      "a body with no nodes is written {}");
        return false;
    }
    if (!reader_spend(reader, tree_item_count(found[first]), found[first]->place))
        return false;
    for (uint32_t i = 0; i < tree_item_count(found[first]); i++)
        nest(reader, node, form == SWITCH ? arena_printf(reader->plan->arena, "cases(%u)", i) : KEYS[first].name,
             tree_item(found[first], i));
    if (form == IF && found[ELSE])
        nest(reader, node, "else", found[ELSE]);
    return ok;
}

static bool resolve(Reader *reader, Node *node, const Value *const *found) {
    bool ok = true;
    const uint32_t form = read_choice(reader, KEYS, found, IF, THEN, &ok);
    if (form == THEN) {
        diag_error(missing_key_diags(reader), DIAG_MISSING_KEY, node_place(node),
                   "a conditional needs 'if', 'while', 'do_while' or 'switch'");
        return false;
    }
    node->conditional->form = (ConditionalForm)form;
    ok &= read_condition(reader, found[form], node);
    ok &= read_bodies(reader, node, found, form);
    if (ok)
        conditional_plan_kernels(reader->plan, node);
    const Expr *formula = node->conditional->formula;
    return ok && reader_spend(reader, formula ? formula_summarize(formula).nodes : 0, node_place(node));
}

static const CUgraphConditionalNodeType TYPES[] = {
    [IF] = CU_GRAPH_COND_TYPE_IF,
    [WHILE] = CU_GRAPH_COND_TYPE_WHILE,
    [DO_WHILE] = CU_GRAPH_COND_TYPE_WHILE,
    [SWITCH] = CU_GRAPH_COND_TYPE_SWITCH,
};

static void lower(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    params->conditional = (CUDA_CONDITIONAL_NODE_PARAMS){.handle = lowering->handles[node->conditional->handle],
                                                         .type = TYPES[node->conditional->form],
                                                         .size = node->nested_count,
                                                         .ctx = node_context(lowering, node)};
}

static bool diff(const UpdateContext *update, const Node *old_node, const Node *new_node, Refusal *refusal) {
    static const char RULE[] = "only a conditional's default and the nodes in its bodies may change";
    const ConditionalNode *old = old_node->conditional;
    const ConditionalNode *new = new_node->conditional;
    if (TYPES[old->form] != TYPES[new->form])
        refuse(refusal, UPDATE_NOT_SUPPORTED, KEYS[new->form].name, "hold both nodes, and let their conditions choose",
               "changed from '%s' to '%s'; %s", KEYS[old->form].name, KEYS[new->form].name, RULE);
    else if (old_node->nested_count != new_node->nested_count && new->form == CONDITIONAL_IF)
        refuse(refusal, UPDATE_NOT_SUPPORTED, "else", "give it an 'else' in both graphs, and disable the nodes in it",
               "%s an 'else', so its count of bodies changed from %u to %u; %s",
               new_node->nested_count > 1 ? "gained" : "lost", old_node->nested_count, new_node->nested_count, RULE);
    else if (old_node->nested_count != new_node->nested_count)
        refuse(refusal, UPDATE_NOT_SUPPORTED, "cases", "give it all the cases from the start",
               "changed its count of cases from %u to %u; %s", old_node->nested_count, new_node->nested_count, RULE);
    else if (update->old_ranks[old->handle] != update->new_ranks[new->handle])
        refuse(refusal, UPDATE_NOT_SUPPORTED, NULL, "keep the conditionals in their order of creation",
               "changed from conditional number %u to number %u in the order of creation; its handle goes by that "
               "order, and cannot change",
               update->old_ranks[old->handle] + 1, update->new_ranks[new->handle] + 1);
    else if (old->initial != new->initial && update->method == METHOD_NODES)
        refuse(refusal, UPDATE_NOT_SUPPORTED, KEYS[new->form].name,
               "use 'method: graph', or let the condition read a buffer",
               "changed its condition's default from %u to %u; cuGraphExecNodeSetParams cannot set that", old->initial,
               new->initial);
    diff_partition(update, old_node, new_node, UPDATE_NOT_SUPPORTED, refusal);
    return old->initial != new->initial;
}

static void write_keys(const NodeWriter *out, const Node *node) {
    const ConditionalNode *conditional = node->conditional;
    g_autoptr(GString) text = g_string_new(NULL);
    if (conditional->formula)
        formula_write(text, conditional->formula, out->buffers);
    else
        g_string_printf(text, "%u", conditional->constant);
    writer_pair(out->writer, KEYS[conditional->form].name, "%s", text->str);
}

static Features features(const Node *node) {
    return feature_if(node->nested_count > 1 || node->conditional->form == CONDITIONAL_SWITCH, FEATURE_ELSE_AND_SWITCH);
}

static void renumber(Renumbering *map, Node *node) {
    node->conditional = ARENA_COPY(map->plan->arena, node->conditional);
    node->conditional->handle = map->handles[node->conditional->handle];
    renumber_formula(map, &node->conditional->formula);
    conditional_plan_kernels(map->plan, node);
}

const NodeKind CONDITIONAL_KIND = {
    .help = "An if, a loop or a switch that the GPU decides.",
    .keys = NODE_KEY_TABLE(KEYS),
    .traits = TRAIT_IN_BODY,
    .needs = {12040},
    .declare = declare,
    .resolve = resolve,
    .accesses = accesses,
    .lower = lower,
    .diff = diff,
    .write = write_keys,
    .features = features,
    .renumber = renumber,
    .look = {"hexagon", "", "#fad7a8", true},
};
