// Gathers what the reader of a captured file must be told.
#include "conversion.h"

#include <string.h>

enum { SUBJECTS_SHOWN = 3 };

static void add_note(Conversion *conversion, const char *subject, const char *text, NoteKind kind) {
    Note *note = NULL;
    for (uint32_t i = 0; i < conversion->notes->len && !note; i++)
        if (strcmp(((Note *)conversion->notes->pdata[i])->text, text) == 0)
            note = conversion->notes->pdata[i];
    if (!note) {
        note = ARENA_NEW(conversion->arena, Note, 1);
        *note = (Note){arena_strdup(conversion->arena, text), g_ptr_array_new(), kind};
        g_ptr_array_add(conversion->notes, note);
    }
    subject = subject && conversion->base ? arena_printf(conversion->arena, "%s in the update", subject) : subject;
    const GPtrArray *subjects = note->subjects;
    if (subject && !(subjects->len && strcmp(subjects->pdata[subjects->len - 1], subject) == 0))
        g_ptr_array_add(note->subjects, arena_strdup(conversion->arena, subject));
}

void note_warning(Conversion *conversion, const char *subject, const char *text) {
    add_note(conversion, subject, text, NOTE_WARNING);
}

void note_loss(Conversion *conversion, const char *subject, const char *text) {
    add_note(conversion, subject, text, NOTE_LOSS);
}

void note_remark(Conversion *conversion, const char *subject, const char *text) {
    add_note(conversion, subject, text, NOTE_REMARK);
}

void note_suspicion(Conversion *conversion, const char *subject, const char *text) {
    add_note(conversion, subject, text, NOTE_SUSPICION);
}

bool note_is_warning(const Conversion *conversion, const Note *note) {
    return note->kind >= NOTE_WARNING || (note->kind == NOTE_SUSPICION && !conversion->is_proven);
}

char *note_text(const Conversion *conversion, const Note *note) {
    GString *text = g_string_new(NULL);
    const uint32_t count = note->subjects->len;
    for (uint32_t i = 0; i < MIN(count, SUBJECTS_SHOWN); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)note->subjects->pdata[i]);
    if (count > SUBJECTS_SHOWN)
        g_string_append_printf(text, " and %u more", count - SUBJECTS_SHOWN);
    g_string_append_printf(text, "%s%s", count ? ": " : "", note->text);
    if (note->kind == NOTE_SUSPICION && conversion->is_proven)
        g_string_append(text, "; the replay matched all the same");
    return g_string_free(text, false);
}
