// Works out which images of relocatable device code belong together, and whether they will link. The driver links them.
#include "module.h"

#include <string.h>

typedef struct {
    Module *view; // the module that the linked image goes to
    const Inventory *inventory;
    uint32_t group; // the number of a member that it is linked with, or its own
} LinkMember;

static Linkage linkage_in(const Inventory *inventory, const char *symbol) {
    return (Linkage)GPOINTER_TO_INT(g_hash_table_lookup(inventory->linkages, symbol));
}

static uint32_t group_of(const LinkMember *members, uint32_t member) {
    while (members[member].group != member)
        member = members[member].group;
    return member;
}

// As a linker does with an archive, each symbol that an image lacks brings in the first image that has it.
static void join_groups(LinkMember *members, uint32_t count) {
    for (uint32_t user = 0; user < count; user++) {
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, members[user].inventory->linkages);
        for (gpointer symbol, linkage; g_hash_table_iter_next(&iterator, &symbol, &linkage);) {
            uint32_t owner = GPOINTER_TO_INT(linkage) == LINKAGE_IMPORTED ? 0 : count;
            while (owner < count && linkage_in(members[owner].inventory, symbol) < LINKAGE_WEAK)
                owner++;
            if (owner < count)
                members[group_of(members, owner)].group = group_of(members, user);
        }
    }
}

// A user's symbol that has this linkage here, and in `also_in` unless that is NULL. It is the least by name, so that
// the message does not depend on the order of a hash table.
static const char *find_symbol(const Inventory *inventory, Linkage wanted, const Inventory *also_in) {
    const char *found = NULL;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, inventory->linkages);
    for (gpointer symbol, linkage; g_hash_table_iter_next(&iterator, &symbol, &linkage);)
        if ((Linkage)GPOINTER_TO_INT(linkage) == wanted && !symbol_is_provided(symbol) &&
            (!also_in || linkage_in(also_in, symbol) == wanted) && (!found || strcmp(symbol, found) < 0))
            found = symbol;
    return found;
}

// Does nothing if `symbol` is NULL.
static void set_misfit(Inventory *linked, const char *symbol, const char *before, const char *after) {
    g_autofree char *name = symbol ? demangle(symbol) : NULL;
    if (name && !linked->image.misfit)
        linked->image.misfit = arena_printf(linked->arena, "%s'%s'%s", before, name, after);
}

// `own` is the first member of its group.
static Inventory *link_group(const LinkMember *members, uint32_t count, uint32_t own, bool is_judged) {
    Inventory *linked = inventory_new();
    linked->index = FIRST_LINKED_IMAGE + own;
    g_autoptr(GString) ptx = g_string_new(NULL);
    bool has_all_ptx = true;
    for (uint32_t i = 0; i < count; i++) {
        const Inventory *part = members[i].inventory;
        if (group_of(members, i) != group_of(members, own))
            continue;
        GBytes *text = part->is_ptx ? part->image.codes->pdata[0] : part->ptx;
        has_all_ptx &= text != NULL;
        g_string_append(ptx, text ? g_bytes_get_data(text, NULL) : "");
        if (part->image.misfit && !linked->image.misfit)
            linked->image.misfit = arena_strdup(linked->arena, part->image.misfit);
        if (is_judged)
            set_misfit(linked, find_symbol(part, LINKAGE_EXPORTED, linked), "it is linked with code that also defines ",
                       "");
        inventory_read(linked, part->image.codes->pdata[0]);
    }
    if (is_judged)
        set_misfit(linked, find_symbol(linked, LINKAGE_IMPORTED, NULL), "it uses ",
                   ", which no module of relocatable device code defines");
    if (has_all_ptx)
        linked->ptx = g_bytes_new(ptx->str, ptx->len + 1);
    linked->image.needs_linking = true;
    return linked;
}

// A cubin that has been linked already has no linkages, and so joins no group.
static void link_views(Compiler *compiler, const GPtrArray *views) {
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(LinkMember));
    for (uint32_t i = 0; i < views->len; i++) {
        Module *view = views->pdata[i];
        g_ptr_array_set_size(view->images, 0);
        g_ptr_array_extend(view->images, view->unlinked->images, NULL, NULL);
        view->builds = view->unlinked->builds;
        for (uint32_t k = 0; k < view->images->len; k++)
            g_array_append_vals(list, &(LinkMember){view, view->images->pdata[k], list->len}, 1);
    }
    LinkMember *members = &g_array_index(list, LinkMember, 0);
    join_groups(members, list->len);
    g_autofree uint32_t *sizes = g_new0(uint32_t, list->len);
    for (uint32_t i = 0; i < list->len; i++)
        sizes[group_of(members, i)]++;
    g_autofree Inventory **linked = g_new0(Inventory *, list->len);
    for (uint32_t i = 0; i < list->len; i++) {
        const Inventory *own = members[i].inventory;
        const uint32_t group = group_of(members, i);
        if (!own->image.needs_linking && sizes[group] == 1)
            continue;
        if (!linked[group]) {
            linked[group] = link_group(members, list->len, i, compiler->target.is_judged);
            g_ptr_array_add(compiler->inventories, linked[group]);
        }
        members[i].view->images->pdata[own->index] = linked[group];
    }
}

static void view_free(gpointer view) {
    g_ptr_array_unref(((Module *)view)->images);
    g_free(view);
}

static bool has_image(const Module *module, bool (*is_so)(const Inventory *)) {
    for (uint32_t i = 0; module && !module->has_failed && i < module->images->len; i++)
        if (is_so(module->images->pdata[i]))
            return true;
    return false;
}

static bool needs_linking(const Inventory *inventory) {
    return inventory->image.needs_linking;
}

static bool can_be_linked(const Inventory *inventory) {
    return inventory->image.needs_linking || inventory->is_ptx;
}

// The same modules always give the same views, so that two plans can tell that they have the same kernel.
void modules_link(Module **modules, uint32_t count) {
    Compiler *compiler = NULL;
    for (uint32_t i = 0; i < count; i++) {
        if (!modules[i])
            continue;
        modules[i] = module_unlinked(modules[i]);
        compiler = has_image(modules[i], needs_linking) ? modules[i]->compiler : compiler;
    }
    if (!compiler)
        return;
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (uint32_t i = 0; i < count; i++)
        if (has_image(modules[i], can_be_linked) && !g_ptr_array_find(chosen, modules[i], NULL))
            g_ptr_array_add(chosen, modules[i]);
    g_autoptr(GBytes) key = g_bytes_new(chosen->pdata, chosen->len * sizeof(gpointer));
    GPtrArray *views = g_hash_table_lookup(compiler->links, key);
    if (!views) {
        views = g_ptr_array_new_with_free_func(view_free);
        for (uint32_t i = 0; i < chosen->len; i++)
            g_ptr_array_add(
                views, g_memdup2(&(Module){.unlinked = chosen->pdata[i], .images = g_ptr_array_new()}, sizeof(Module)));
        g_hash_table_insert(compiler->links, g_bytes_ref(key), views);
    }
    bool is_stale = false;
    for (uint32_t i = 0; i < views->len; i++)
        is_stale |= ((const Module *)views->pdata[i])->builds != ((const Module *)chosen->pdata[i])->builds;
    if (is_stale)
        link_views(compiler, views);
    for (uint32_t i = 0, at = 0; i < count; i++)
        if (g_ptr_array_find(chosen, modules[i], &at))
            modules[i] = views->pdata[at];
}
