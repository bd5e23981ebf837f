#include "names.h"

#include <string.h>

char *name_normalize(const char *name) {
    GString *text = g_string_new(NULL);
    bool in_number = false;
    for (const char *at = name; *at; at++) {
        if (at == name || !is_name_character(at[-1]))
            in_number = g_ascii_isdigit(*at);
        if (!g_ascii_isspace(*at) && !(in_number && strchr("uUlL", *at)))
            g_string_append_c(text, *at);
    }
    g_string_replace(text, "unsignedint", "unsigned", 0);
    if (g_str_has_prefix(text->str, "::"))
        g_string_erase(text, 0, 2);
    return g_string_free(text, false);
}

char *name_identifier(const char *name) {
    g_autofree char *plain = g_strndup(name, strcspn(name, "<"));
    char *colon = strrchr(plain, ':');
    return g_strdup(g_strstrip(colon ? colon + 1 : plain));
}
