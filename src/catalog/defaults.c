/* What a catalog does where it has no way of its own. */
#include "base/url.h"
#include "catalog/internal/shared.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

enum { FOLDER_NAME_BYTES = 40, FOLDER_ID_BYTES = 13 };

bool tarn_owns_files(const tarn_entry *entry) {
    return entry->is_external && !tarn_properties_get(&entry->properties, TARN_SYNC_SOURCE);
}

tarn_error *tarn_local_user(tarn_catalog *catalog, tarn_arena *arena, const char **out) {
    (void)catalog;
    struct passwd account;
    struct passwd *found = NULL;
    char strings[4096];
    getpwuid_r(geteuid(), &account, strings, sizeof strings, &found);
    *out = found ? tarn_text_copy(arena, found->pw_name) : tarn_text_format(arena, "uid %u", geteuid());
    return NULL;
}

tarn_error *tarn_nothing_to_forget(tarn_catalog *catalog, const tarn_entry *entry, int64_t number) {
    (void)catalog, (void)entry, (void)number;
    return NULL;
}

const char *tarn_table_folder_name(tarn_arena *arena, const char *table, const char *uuid) {
    tarn_buf name = {.arena = arena};
    for (const char *c = table; *c && name.size < FOLDER_NAME_BYTES; c++) {
        if (*c >= 'A' && *c <= 'Z')
            tarn_buf_char(&name, (char)(*c - 'A' + 'a'));
        else if ((*c >= 'a' && *c <= 'z') || (*c >= '0' && *c <= '9'))
            tarn_buf_char(&name, *c);
        else if (name.size && name.data[name.size - 1] != '_')
            tarn_buf_char(&name, '_'); // Spark hides a leading _
    }
    tarn_buf_format(&name, "%s-%.*s", name.size ? "" : "table", FOLDER_ID_BYTES, uuid);
    return tarn_buf_finish(&name);
}

int64_t tarn_metadata_file_number(const char *url) {
    const char *name = tarn_url_file_name(url);
    int64_t number = 0;
    return tarn_str_to_i64((tarn_str){name, strcspn(name, "-")}, &number) && number < INT32_MAX ? number : 0;
}
