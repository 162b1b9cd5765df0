#include "metastore/access/privileges.h"

#include "base/suggest.h"
#include "metastore/access/grantees.h"

#include <string.h>

enum {
    NAMESPACE_METADATA =
        NAMESPACE_CREATE | NAMESPACE_DROP | NAMESPACE_LIST | NAMESPACE_READ_PROPERTIES | NAMESPACE_WRITE_PROPERTIES,
    TABLE_METADATA = TABLE_CREATE | TABLE_DROP | TABLE_LIST | TABLE_READ_PROPERTIES | TABLE_WRITE_PROPERTIES,
    VIEW_METADATA = VIEW_CREATE | VIEW_DROP | VIEW_LIST | VIEW_READ_PROPERTIES | VIEW_WRITE_PROPERTIES,
    CATALOG_PROPERTIES = CATALOG_READ_PROPERTIES | CATALOG_WRITE_PROPERTIES,
    ALL_METADATA = NAMESPACE_METADATA | TABLE_METADATA | VIEW_METADATA | CATALOG_PROPERTIES,
    TABLE_DATA = TABLE_READ_DATA | TABLE_WRITE_DATA,
};

#define PRIVILEGE(name, implied) \
    { #name, name, implied }

/* What implies what is as in Polaris's authorizer. */
static const struct {
    const char *name;
    tarn_privileges own, implied;
} privileges[] = {
    PRIVILEGE(NAMESPACE_CREATE, NAMESPACE_LIST),
    PRIVILEGE(NAMESPACE_DROP, 0),
    PRIVILEGE(NAMESPACE_LIST, 0),
    PRIVILEGE(NAMESPACE_READ_PROPERTIES, NAMESPACE_LIST),
    PRIVILEGE(NAMESPACE_WRITE_PROPERTIES, NAMESPACE_LIST | NAMESPACE_READ_PROPERTIES),
    PRIVILEGE(TABLE_CREATE, TABLE_LIST),
    PRIVILEGE(TABLE_DROP, 0),
    PRIVILEGE(TABLE_LIST, 0),
    PRIVILEGE(TABLE_READ_PROPERTIES, TABLE_LIST),
    PRIVILEGE(TABLE_WRITE_PROPERTIES, TABLE_LIST | TABLE_READ_PROPERTIES),
    PRIVILEGE(TABLE_READ_DATA, TABLE_LIST | TABLE_READ_PROPERTIES),
    PRIVILEGE(TABLE_WRITE_DATA, TABLE_LIST | TABLE_READ_PROPERTIES | TABLE_WRITE_PROPERTIES | TABLE_READ_DATA),
    PRIVILEGE(VIEW_CREATE, VIEW_LIST),
    PRIVILEGE(VIEW_DROP, 0),
    PRIVILEGE(VIEW_LIST, 0),
    PRIVILEGE(VIEW_READ_PROPERTIES, VIEW_LIST),
    PRIVILEGE(VIEW_WRITE_PROPERTIES, VIEW_LIST | VIEW_READ_PROPERTIES),
    PRIVILEGE(CATALOG_READ_PROPERTIES, 0),
    PRIVILEGE(CATALOG_WRITE_PROPERTIES, CATALOG_READ_PROPERTIES),
    PRIVILEGE(CATALOG_MANAGE_ACCESS, 0),
    {"NAMESPACE_FULL_METADATA", NAMESPACE_METADATA},
    {"TABLE_FULL_METADATA", TABLE_METADATA},
    {"VIEW_FULL_METADATA", VIEW_METADATA},
    {"CATALOG_MANAGE_METADATA", ALL_METADATA},
    {"CATALOG_MANAGE_CONTENT", ALL_METADATA | TABLE_DATA},
    // Unity Catalog's. USE shows the object itself, and nothing in it.
    {"USE_CATALOG", .implied = TARN_BROWSE},
    {"USE_SCHEMA", .implied = TARN_BROWSE},
    {"BROWSE", .implied = NAMESPACE_LIST | TABLE_LIST | VIEW_LIST},
    {"SELECT", UNITY_SELECT, TABLE_LIST | TABLE_READ_PROPERTIES | VIEW_LIST | VIEW_READ_PROPERTIES},
    {"MODIFY", UNITY_MODIFY, TABLE_LIST},
    PRIVILEGE(EXTERNAL_USE_SCHEMA, 0),
    {"MANAGE", .implied = CATALOG_MANAGE_ACCESS | NAMESPACE_DROP | TABLE_DROP | VIEW_DROP},
    {"ALL_PRIVILEGES", .implied = UNITY_SELECT | UNITY_MODIFY | NAMESPACE_CREATE | NAMESPACE_LIST |
                                  NAMESPACE_READ_PROPERTIES | TABLE_CREATE | TABLE_LIST | TABLE_READ_PROPERTIES |
                                  VIEW_CREATE | VIEW_LIST | VIEW_READ_PROPERTIES},
};

tarn_privileges tarn_privileges_of(const char *name) {
    for (size_t i = 0; i < COUNT(privileges); i++)
        if (!strcmp(privileges[i].name, name)) return privileges[i].own | privileges[i].implied;
    return 0;
}

bool tarn_privilege_is_unitys(const char *name) {
    static const char *const polaris_kinds[] = {"CATALOG_", "NAMESPACE_", "TABLE_", "VIEW_"};
    for (size_t i = 0; i < COUNT(polaris_kinds); i++)
        if (tarn_text_starts(name, polaris_kinds[i])) return false;
    return true;
}

/* Every engine is an external one here. Keys that write also read, so MODIFY needs SELECT. */
tarn_privileges tarn_privileges_combine(tarn_privileges held) {
    if (!(held & EXTERNAL_USE_SCHEMA) || !(held & UNITY_SELECT)) return held;
    return held | tarn_privileges_of(held & UNITY_MODIFY ? "TABLE_WRITE_DATA" : "TABLE_READ_DATA");
}

const char *tarn_privileges_name(tarn_privileges wanted) {
    for (size_t i = 0; i < COUNT(privileges); i++)
        if (privileges[i].own & wanted) return privileges[i].name;
    return wanted & SERVICE_MANAGE_ACCESS ? "the role " TARN_ADMIN_ROLE : "any privilege";
}

bool tarn_privilege_bears_on(const char *name, const tarn_record *record) {
    tarn_privileges of_kind =
        record->kind == TARN_VIEW_RECORD ? VIEW_METADATA : TABLE_METADATA | TABLE_DATA | EXTERNAL_USE_SCHEMA;
    return tarn_privileges_of(name) & (of_kind | CATALOG_MANAGE_ACCESS);
}

static tarn_error *unknown_privilege(const char *name) {
    SCOPED(tarn_arena) scratch = {0};
    tarn_strings known = {0};
    for (size_t i = 0; i < COUNT(privileges); i++) PUSH(&scratch, &known, privileges[i].name);
    tarn_error *err = tarn_fail(TARN_INVALID, "unknown privilege \"%s\"", name);
    const char *meant = tarn_suggest(name, known);
    if (meant) return tarn_error_hint(err, "Did you mean \"%s\"?", meant);
    return tarn_error_hint(err, "The privileges are %s.", tarn_text_join(&scratch, known, ", "));
}

tarn_error *tarn_privilege_check(const char *name, const tarn_record *record) {
    static const struct {
        const char *noun;
        tarn_privileges usable;
    } kinds[] = {
        [TARN_NAMESPACE_RECORD] = {"namespace", NAMESPACE_METADATA | TABLE_METADATA | TABLE_DATA | VIEW_METADATA |
                                                    EXTERNAL_USE_SCHEMA | TARN_BROWSE},
        [TARN_TABLE_RECORD] = {"table", (TABLE_METADATA | TABLE_DATA)},
        [TARN_VIEW_RECORD] = {"view", VIEW_METADATA},
    };
    tarn_privileges given = tarn_privileges_of(name);
    if (!given) return unknown_privilege(name);
    if (given & kinds[record->kind].usable || !strcmp(record->parent_id, TARN_CATALOGS_ID)) return NULL;
    return tarn_fail(TARN_INVALID, "cannot grant %s on %s \"%s\": it would give nothing there", name,
                     kinds[record->kind].noun, record->name);
}
