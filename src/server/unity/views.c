/* Views. Unity's API doesn't say in whose SQL one is written, so those in DuckDB's have the property TARN_VIEW_DETAILS.
 * Any other is kept for the engine that made it, and DuckDB refuses to read it. */
#include "base/random.h"
#include "catalog/name.h"
#include "catalog/view.h"
#include "server/internal/iceberg.h"
#include "server/internal/polaris.h"
#include "server/internal/unity.h"

#define FOREIGN_QUERY "SELECT error('this view is written in the SQL of another engine, which DuckDB cannot run')"

static json_t *parsed(tarn_call *call, const char *text) {
    return tarn_json_keep(call->arena, json_loads(text ?: "{}", 0, NULL) ?: json_object());
}

static tarn_error *define_for_duckdb(tarn_call *call, const char *sql, const char *details, tarn_record *record) {
    tarn_view view = {0};
    TRY_CTX(tarn_blame_request(tarn_view_parse(call->arena, details, &view)), "reading the property \"%s\"",
            TARN_VIEW_DETAILS);
    view.sql = sql;
    record->view_definition = tarn_view_text(call->arena, &view);
    return NULL;
}

static void define_for_another_engine(tarn_call *call, const char *sql, tarn_record *record) {
    json_t *columns = json_object_get(call->body, "columns");
    json_t *dependencies = json_object_get(call->body, "view_dependencies");
    json_auto_t *declared =
        json_pack("{s:s, s:O*, s:O*}", "view_definition", sql, "columns", json_is_array(columns) ? columns : NULL,
                  "view_dependencies", json_is_object(dependencies) ? dependencies : NULL);
    record->declared_columns = tarn_json_dump(call->arena, declared);
    record->view_definition = tarn_view_text(call->arena, &(tarn_view){.sql = FOREIGN_QUERY});
}

/* Gives the record the request's query, comment and properties. */
static tarn_error *define(tarn_call *call, tarn_record *record) {
    typedef struct {
        const char *sql, *comment;
    } definition;
    static const tarn_json_field fields[] = {
        FIELD(definition, sql, "view_definition", REQUIRED), FIELD(definition, comment, "comment", OPTIONAL), {0}};
    definition given = {0};
    json_t *properties = NULL;
    TRY(tarn_call_bind(call, call->body, fields, &given));
    TRY(tarn_polaris_read_properties(call, call->body, &properties));
    if (!*given.sql) return tarn_fail(TARN_INVALID, "a view's \"view_definition\" can't be empty");
    TRY(tarn_uc_check_columns(json_object_get(call->body, "columns")));

    json_auto_t *others = json_copy(properties);
    json_object_del(others, TARN_VIEW_DETAILS);
    record->properties = json_object_size(others) ? tarn_json_dump(call->arena, others) : NULL;
    record->comment = given.comment;
    record->declared_columns = NULL;
    const char *details = tarn_uc_text(properties, TARN_VIEW_DETAILS);
    if (details) return define_for_duckdb(call, given.sql, details, record);
    define_for_another_engine(call, given.sql, record);
    return NULL;
}

json_t *tarn_uc_view_definition(tarn_call *call, const tarn_record *view) {
    const char *sql = tarn_uc_text(parsed(call, view->view_definition), "sql");
    json_t *properties = parsed(call, view->properties);
    json_t *shown = json_pack("{s:s?, s:[], s:O}", "comment", view->comment, "columns", "properties", properties);
    // SQL on the lake may have replaced another engine's view since it was declared.
    if (view->declared_columns && tarn_text_equal(sql, FOREIGN_QUERY)) {
        json_object_update(shown, parsed(call, view->declared_columns));
        return shown;
    }
    json_object_set_new(shown, "view_definition", json_string(sql));
    json_object_set_new(properties, TARN_VIEW_DETAILS, json_string(view->view_definition));
    return shown;
}

static tarn_error *reply_with(tarn_call *call, tarn_record *view) {
    tarn_uc_table table;
    TRY(tarn_uc_table_find(call, view, call->targets.items->name, &table));
    return tarn_call_reply(call, tarn_uc_table_info(call, &table, VIEW_READ_PROPERTIES));
}

tarn_error *tarn_uc_create_view(tarn_call *call) {
    TRY(tarn_call_open_session(call, true));
    TRY(tarn_call_authorize(call));
    const tarn_target *target = call->targets.items;
    tarn_record view = {
        .id = tarn_random_uuid(call->arena),
        .parent_id = target->parent_id,
        .name = tarn_name_last(target->name),
        .kind = TARN_VIEW_RECORD,
    };
    TRY(tarn_uc_refuse_fields(call, PARAMETERS("storage_location")));
    TRY(tarn_uc_check_name("view", view.name));
    TRY(tarn_relation_check_free(call, target));
    TRY(define(call, &view));
    TRY(tarn_call_apply(call, &(tarn_catalog_change){TARN_CREATE_RECORD, view}));
    TRY(tarn_session_commit(call->session));
    return reply_with(call, &view);
}

static tarn_error *rename_view(tarn_call *call, tarn_record *view) {
    const tarn_target *destination = &call->targets.items[1];
    if (json_object_get(call->body, "view_definition"))
        return tarn_fail(TARN_INVALID, "a request may rename a view or replace it, and not both");
    view->name = tarn_name_last(destination->name);
    TRY(tarn_uc_check_name("view", view->name));
    if (destination->record && !tarn_text_equal(destination->record->id, view->id))
        return tarn_relation_check_free(call, destination);
    TRY(tarn_call_apply(call, &(tarn_catalog_change){TARN_RENAME_RECORD, *view}));
    return tarn_call_reply(call, json_object()); // who may rename a view needn't be allowed to read it
}

tarn_error *tarn_uc_update_view(tarn_call *call) {
    tarn_record *view = call->targets.items->record;
    const char *expected_id = tarn_uc_text(call->body, "table_id");
    TRY(tarn_uc_refuse_fields(call, PARAMETERS("owner")));
    if (expected_id && !tarn_text_equal(expected_id, view->id))
        return tarn_fail(TARN_CONFLICT, "view \"%s\" has been dropped and created again", view->name);
    if (call->targets.count > 1) return rename_view(call, view);
    // Iceberg REST would go on showing the old query, unless the new one is DuckDB's.
    if (view->location && !tarn_uc_text(json_object_get(call->body, "properties"), TARN_VIEW_DETAILS))
        return tarn_fail(TARN_INVALID, "cannot replace view \"%s\" here: it was made through Iceberg REST", view->name);
    TRY(define(call, view));
    TRY(tarn_call_apply(call, &(tarn_catalog_change){TARN_ALTER_RECORD, *view}));
    return reply_with(call, view);
}
