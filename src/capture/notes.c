#include "draft.h"

#include <string.h>

enum { SUBJECTS_SHOWN = 8 };

static void add_note(Draft *draft, const char *subject, const char *text, NoteKind kind) {
    Note *note = NULL;
    for (uint32_t i = 0; i < draft->notes->len && !note; i++)
        if (strcmp(((Note *)draft->notes->pdata[i])->text, text) == 0)
            note = draft->notes->pdata[i];
    if (!note) {
        note = ARENA_NEW(draft->arena, Note, 1);
        *note = (Note){arena_strdup(draft->arena, text), g_ptr_array_new(), kind};
        g_ptr_array_add(draft->notes, note);
    }
    const GPtrArray *subjects = note->subjects;
    if (subject && !(subjects->len && strcmp(subjects->pdata[subjects->len - 1], subject) == 0))
        g_ptr_array_add(note->subjects, arena_strdup(draft->arena, subject));
}

void draft_warn(Draft *draft, const char *subject, const char *text) {
    add_note(draft, subject, text, NOTE_WARNING);
}

void draft_remark(Draft *draft, const char *subject, const char *text) {
    add_note(draft, subject, text, NOTE_REMARK);
}

void draft_suspect(Draft *draft, const char *subject, const char *text) {
    add_note(draft, subject, text, NOTE_SUSPICION);
}

bool note_is_warning(const Draft *draft, const Note *note) {
    return note->kind == NOTE_WARNING || (note->kind == NOTE_SUSPICION && !draft->is_proven);
}

char *note_text(const Draft *draft, const Note *note) {
    GString *text = g_string_new(NULL);
    const uint32_t count = note->subjects->len;
    for (uint32_t i = 0; i < MIN(count, SUBJECTS_SHOWN); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)note->subjects->pdata[i]);
    if (count > SUBJECTS_SHOWN)
        g_string_append_printf(text, " and %u more", count - SUBJECTS_SHOWN);
    g_string_append_printf(text, "%s%s", count ? ": " : "", note->text);
    if (note->kind == NOTE_SUSPICION && draft->is_proven)
        g_string_append(text, "; the replay matched all the same");
    return g_string_free(text, false);
}
