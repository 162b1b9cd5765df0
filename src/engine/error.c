/* Errors on their way through DuckDB.
 *
 * DuckDB's C API and its Python package pass on only an error's kind and text, and a failed commit loses even its kind.
 * So an error of Tarn's is remembered whole as it goes in, and is found again by its text as it comes out. Its code
 * never depends on its wording, and a user's value inside a message can't pass for a code or a hint. */
#include "engine/engine.h"

#include "base/json.h"
#include "base/lock.h"

#include <stdlib.h>
#include <string.h>

/* Far more than can be on their way at once. One that is forgotten comes out as an error of DuckDB's own. */
enum { REMEMBERED_ERRORS = 512 };

#define FAILED_COMMIT "Failed to commit: " // which DuckDB puts before the cause

typedef struct {
    tarn_error *error;
    char *text;
} raised_error;

static pthread_mutex_t raised_lock = PTHREAD_MUTEX_INITIALIZER;
static raised_error raised[REMEMBERED_ERRORS];
static size_t raised_count;

const char *tarn_engine_raise(tarn_arena *arena, tarn_error *err) {
    raised_error newest = {err, tarn_error_text(err)};
    const char *text = tarn_text_copy(arena, newest.text);
    LOCKED(&raised_lock);
    raised_error *oldest = &raised[raised_count++ % REMEMBERED_ERRORS];
    tarn_error_free(oldest->error);
    free(oldest->text);
    *oldest = newest;
    return text;
}

static tarn_error *copy_of(const tarn_error *err) {
    tarn_error *copy = tarn_fail(err->code, "%s", err->message);
    copy->cause = err->cause;
    if (err->context) copy = tarn_error_context(copy, "%s", err->context);
    return err->hint ? tarn_error_hint(copy, "%s", err->hint) : copy;
}

/* DuckDB puts words of its own in front. An error that wraps another ends like it, so the longest match wins. */
static tarn_error *find_raised(const char *text) {
    LOCKED(&raised_lock);
    const raised_error *found = NULL;
    for (size_t age = 1; age <= raised_count && age <= REMEMBERED_ERRORS; age++) {
        const raised_error *candidate = &raised[(raised_count - age) % REMEMBERED_ERRORS];
        if (!tarn_text_ends(text, candidate->text)) continue;
        if (!found || strlen(candidate->text) > strlen(found->text)) found = candidate;
    }
    return found ? copy_of(found->error) : NULL;
}

/* DuckDB may end its text by pointing into the statement. */
static const char *without_statement(tarn_arena *arena, const char *text) {
    const char *last = NULL;
    for (const char *at = text; (at = strstr(at, "\n\nLINE ")); at++) last = at;
    return last ? tarn_text_format(arena, "%.*s", (int)(last - text), text) : text;
}

/* The usual text of an error that the setting errors_as_json has turned into JSON. */
static const char *plain_text(tarn_arena *arena, const char *text) {
    json_t *json = tarn_json_keep(arena, json_loads(text + strcspn(text, "{"), 0, NULL));
    const char *kind = json_string_value(json_object_get(json, "exception_type"));
    const char *message = json_string_value(json_object_get(json, "exception_message"));
    return kind && message ? tarn_text_format(arena, "%s Error: %s", kind, message) : text;
}

static tarn_error *duckdbs_own(duckdb_error_type type, const char *text) {
    // A statement that fails to prepare has no error type, so the text's prefix also tells.
    static const struct {
        duckdb_error_type type;
        const char *prefix;
        tarn_code code;
    } kinds[] = {
        {DUCKDB_ERROR_CATALOG, "Catalog Error: ", TARN_NOT_FOUND},
        {DUCKDB_ERROR_CONSTRAINT, "Constraint Error: ", TARN_CONSTRAINT},
        {DUCKDB_ERROR_TRANSACTION, "TransactionContext Error: ", TARN_ENGINE},
        {DUCKDB_ERROR_NOT_IMPLEMENTED, "Not implemented Error: ", TARN_UNSUPPORTED},
        {DUCKDB_ERROR_PERMISSION, "Permission Error: ", TARN_DENIED},
        {DUCKDB_ERROR_IO, "IO Error: ", TARN_IO},
        {DUCKDB_ERROR_SERIALIZATION, "Serialization Error: ", TARN_DAMAGED},
        {DUCKDB_ERROR_INVALID_INPUT, "Invalid Input Error: ", TARN_INVALID},
        {DUCKDB_ERROR_INTERRUPT, "INTERRUPT Error: ", TARN_INTERRUPTED},
    };
    for (size_t i = 0; i < COUNT(kinds); i++) {
        bool has_prefix = tarn_text_starts(text, kinds[i].prefix);
        if (type != kinds[i].type && !has_prefix) continue;
        tarn_code code = kinds[i].code;
        if (code == TARN_INTERRUPTED) return tarn_fail(code, "interrupted");
        // DuckDB has one kind for a name that is missing and for one that is taken.
        if (code == TARN_NOT_FOUND && strstr(text, " already exists")) code = TARN_EXISTS;
        const char *message = has_prefix ? text + strlen(kinds[i].prefix) : text;
        if (tarn_text_starts(message, FAILED_COMMIT))
            return duckdbs_own(DUCKDB_ERROR_INVALID, message + strlen(FAILED_COMMIT));
        return tarn_fail(code, "%s", message);
    }
    tarn_error *err = tarn_fail(TARN_ENGINE, "%s", text);
    if (type == DUCKDB_ERROR_OUT_OF_MEMORY || tarn_text_starts(text, "Out of Memory Error: "))
        err->cause = TARN_OUT_OF_MEMORY;
    return err;
}

tarn_error *tarn_engine_error(duckdb_error_type type, const char *text) {
    if (!text) return tarn_fail(TARN_ENGINE, "DuckDB failed without giving a reason");
    SCOPED(tarn_arena) scratch = {0};
    text = plain_text(&scratch, text);
    tarn_error *err = find_raised(text);
    if (!err) err = find_raised(without_statement(&scratch, text));
    return err ? err : duckdbs_own(type, text);
}
