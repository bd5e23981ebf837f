// What an accepted update leaves as it was.
#include "pairing.h"

#include "nodes/diff.h"

static void warn_cluster(const Pairing *pairing, const Node *old, const Node *new, Diagnostics *diags) {
    if (new->type != NODE_KERNEL || !old->kernel->cluster[0] || new->kernel->cluster[0])
        return;
    g_autofree char *path = node_path(pairing->new, new);
    Diagnostic *warning = diag_warning(diags, DIAG_STALE_UPDATE, node_place(new),
                                       "'%s' no longer has a cluster size, but after the update it will still run in "
                                       "clusters of %s",
                                       path, format_dimensions(old->kernel->cluster).text);
    diag_node(diag_help(warning, "write 'cluster: 1', which the driver does apply"), path);
}

void warn_stale(const Pairing *pairing, Diagnostics *diags) {
    for (uint32_t i = 0; i < pairing->new->nodes->len; i++) {
        const Node *new = plan_node(pairing->new, i);
        if (pairing->partners[i] != NONE && !node_allows(new, DIAG_STALE_UPDATE))
            warn_cluster(pairing, plan_node(pairing->old, pairing->partners[i]), new, diags);
    }
}
