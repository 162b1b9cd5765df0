/* Finds out what each input is, and which fields it has. */
#include "load/input/records.h"

#include <string.h>

static const struct {
    tarn_str magic;
    const char *what, *hint;
} unreadable[] = {
    {{"\xD0\xCF\x11\xE0", 4}, "an Excel 97 workbook, or one with a password", "Save it as .xlsx without a password."},
    {{"\x28\xB5\x2F\xFD", 4}, "compressed with zstd", "Pipe it in: zstdcat FILE | tarn load TABLE -"},
    {{"\3757zXZ", 5}, "compressed with xz", "Pipe it in: xzcat FILE | tarn load TABLE -"},
    {{"BZh91AY", 7}, "compressed with bzip2", "Pipe it in: bzcat FILE | tarn load TABLE -"},
};

static bool starts_with(tarn_str text, tarn_str prefix) {
    return text.size >= prefix.size && !memcmp(text.data, prefix.data, prefix.size);
}

static tarn_error *describe_fields(load_job *job, load_input *input, const char *from) {
    OWNED(tarn_rows) rows = NULL;
    TRY_CTX(tarn_engine_query(job->engine, FORMAT(job, "DESCRIBE FROM %s", from), NO_PARAMETERS, &rows),
            "reading \"%s\"", input->file.path);
    while (tarn_rows_next(rows)) {
        load_field field = {tarn_cell_text(job->arena, tarn_rows_cell(rows, 0))};
        field.type = tarn_load_type(job->arena, tarn_cell_text(job->arena, tarn_rows_cell(rows, 1)));
        PUSH(job->arena, &input->fields, field);
    }
    return tarn_load_match_fields(job, input, 0);
}

static bool is_json(const load_job *job, const char *path, tarn_str head) {
    static const char *const endings[] = {".jsonl", ".ndjson", ".json"};
    for (size_t i = 0; i < COUNT(endings); i++)
        if (tarn_text_ends(path, endings[i]) || tarn_text_ends(path, FORMAT(job, "%s.gz", endings[i]))) return true;
    return starts_with(head, STR("{\"")) || starts_with(head, STR("{ \"")) || starts_with(head, STR("[{"));
}

static tarn_strings likely_names(const load_job *job) {
    tarn_strings names = {0};
    EACH(column, job->known) PUSH(job->arena, &names, (*column)->name);
    if (names.count) return names;
    EACH(key, job->settings->keys) PUSH(job->arena, &names, *key);
    EACH(option, job->settings->types) PUSH(job->arena, &names, option->key);
    return names;
}

static tarn_error *read_header(load_job *job, load_input *input, load_block head) {
    // The head may end inside a character.
    while (!head.is_last && head.size && head.text[head.size - 1] & 0x80) head.size--;
    TRY(tarn_load_check_text(input->file, &head));
    load_csv_options options = job->settings->csv;
    if (input->file.is_sheet) options.dialect = LOAD_SHEET_DIALECT;
    TRY(tarn_load_find_layout(job->arena, input->file, (tarn_str){head.text, head.size}, head.is_last, &options,
                              likely_names(job), &input->layout));
    EACH(name, input->layout.names) PUSH(job->arena, &input->fields, (load_field){*name});
    return tarn_load_match_fields(job, input, 0);
}

static tarn_error *open_text(load_job *job, load_input *input, load_stream *stream, load_block head) {
    tarn_str text = {head.text, head.size};
    for (size_t i = 0; i < COUNT(unreadable); i++)
        if (starts_with(text, unreadable[i].magic))
            return tarn_error_hint(tarn_load_fail(input->file, 0, "it is %s", unreadable[i].what), "%s",
                                   unreadable[i].hint);

    input->format = !input->file.is_sheet && is_json(job, input->file.path, text) ? LOAD_JSON_LINES : LOAD_CSV;
    input->layout.data_line = 1;
    if (input->format == LOAD_CSV) TRY(read_header(job, input, head));
    TRY(tarn_load_stream_skip(stream, input->layout.data_offset, input->layout.data_line));
    TRY(tarn_load_survey_input(job, input, stream, job->may_guess));
    job->is_guessing |= !input->is_surveyed;
    return NULL;
}

static tarn_error *open_file(load_job *job, load_file *file);

static tarn_error *open_workbook(load_job *job, load_file *file) {
    TRY(tarn_load_unpack(job->call, file));
    TRY(tarn_load_extract_sheet(job->call, file));
    return open_file(job, file);
}

static tarn_error *open_file(load_job *job, load_file *file) {
    const tarn_str parquet = STR("PAR1\x15"), zip = STR("PK\x03\x04"); // Parquet's with the first byte of Thrift
    OWNED(load_stream) stream = NULL;
    load_block head = {0};
    load_announce(job, FORMAT(job, "reading %s", file->path));
    TRY(tarn_load_stream_open(job->call->file_system, *file, job->settings->encoding, &stream));
    tarn_str start = tarn_load_stream_magic(stream);
    bool is_parquet = starts_with(start, parquet) || tarn_text_ends(file->path, ".parquet");
    if (!is_parquet && !starts_with(start, zip)) {
        TRY(tarn_load_stream_peek(stream, LOAD_BLOCK_BYTES, &head));
        start = (tarn_str){head.text, head.size};
    }
    if (!is_parquet && starts_with(start, zip)) return open_workbook(job, file);

    load_input *input =
        PUSH(job->arena, &job->inputs, (load_input){*file, .size_bytes = tarn_load_stream_size(stream)});
    if (!is_parquet) {
        if (!starts_with(start, parquet)) return open_text(job, input, stream, head);
        TRY(tarn_load_unpack(job->call, file));
        input->file = *file;
    }
    input->format = LOAD_PARQUET;
    TRY(describe_fields(job, input, tarn_load_parquet_scan(job, input, 1)));
    return tarn_load_inspect_parquet(job, input);
}

/* A column that has had no value so far will most likely get one, and prove any guess wrong. */
static bool is_guess_hopeless(const load_job *job) {
    EACH(input, job->inputs) {
        EACH(field, input->fields)
            if (load_is_text(input) && field->column && !field->column->declared && !field->profile.first.line)
                return true;
    }
    return false;
}

tarn_error *tarn_load_open_inputs(load_job *job) {
    const load_call *call = job->call;
    if (call->relation) {
        load_input *input = PUSH(job->arena, &job->inputs, (load_input){{"the frame"}, LOAD_RELATION});
        return describe_fields(job, input, call->relation);
    }
    EACH(file, call->files) TRY(open_file(job, file));
    if (!job->is_guessing || !is_guess_hopeless(job)) return NULL;
    job->is_guessing = false;
    return tarn_load_survey(job);
}
