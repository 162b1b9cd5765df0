#include "load/input/stream.h"
#include "load/parse/jsonl.h"
#include "support/check.h"
#include "support/database.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const load_dialect rfc_4180 = {',', '"', '"'};

static load_cursor cursor_over(tarn_str text) {
    char *copy = (char *)tarn_str_copy(test_arena, text).data;
    copy[text.size] = '\n';
    return (load_cursor){copy, copy + text.size, 1};
}

/* "LINE:cell|cell;" for each record. False at the first problem. */
static bool show_records(tarn_buf *out, load_cursor cursor, const load_dialect *dialect) {
    load_cell cells[64];
    load_record record = {cells, .capacity = COUNT(cells)};
    while (cursor.at < cursor.end) {
        const char *problem = tarn_load_split(&cursor, dialect, &record);
        tarn_buf_format(out, "%d:%s", (int)record.line, problem ? problem : "");
        if (problem) return false;
        for (size_t i = 0; i < record.count; i++) {
            tarn_buf_add(out, cells[i].text.data ? cells[i].text : STR("~"));
            tarn_buf_char(out, i + 1 < record.count ? '|' : ';');
        }
    }
    return true;
}

static void records_follow_rfc_4180_with_any_line_end(void **state) {
    static const struct {
        const char *text, *want;
        char escape;
        bool padded;
    } cases[] = {
        {"a,b\r\nc,d\ne,f\rg,", "1:a|b;2:c|d;3:e|f;4:g|~;"},
        {"\"Smith, \"\"Jo\"\"\",\"\"\n", "1:Smith, \"Jo\"|~;"},
        {"\"a\r\nb\",c\nd\n", "1:a\r\nb|c;3:d;"},
        {"26\" wheel, x \n", "1:26\" wheel| x ;"},
        {"a , \"b,c\" ,  \n", "1:a|b,c|~;", .padded = true},
        {"\"a\\\"b\\\\\",\"c\\n\"\n", "1:a\"b\\|c\\n;", '\\'},
        {"\"C:\\\",b\n", "1:C:\\|b;"},
        {"a\n\"b\n", "1:a;2:a quote is never closed"},
        {"\"a\"b\n", "1:text follows a closing quote"},
    };
    EACH_CASE(c, cases) {
        tarn_buf shown = {.arena = test_arena};
        load_dialect dialect = {',', '"', c->escape ? c->escape : '"', c->padded};
        show_records(&shown, cursor_over(tarn_str_of(c->text)), &dialect);
        assert_string_equal(tarn_buf_finish(&shown), c->want);
    }
}

static tarn_str random_text(const char *const *pieces, size_t count) {
    tarn_buf text = {.arena = test_arena};
    for (size_t left = seeded_below(40); left; left--) tarn_buf_text(&text, pieces[seeded_below(count)]);
    return tarn_str_of(tarn_buf_finish(&text));
}

static const char *read_in_blocks(duckdb_file_system files, tarn_str text, const load_dialect *dialect) {
    char path[] = "/tmp/tarn-test-XXXXXX";
    int file = mkstemp(path);
    assert_int_equal(write(file, text.data, text.size), text.size);
    close(file);
    OWNED(load_stream) stream = NULL;
    assert_succeeds(tarn_load_stream_open(files, (load_file){path, path}, NULL, &stream));
    unlink(path);
    tarn_buf shown = {.arena = test_arena};
    for (bool goes_on = true; goes_on;) {
        SCOPED(load_block) block = {0};
        assert_succeeds(tarn_load_stream_next(stream, dialect, 1 + seeded_below(8), &block));
        goes_on =
            block.text && show_records(&shown, (load_cursor){block.text, block.text + block.size, block.line}, dialect);
    }
    return tarn_buf_finish(&shown);
}

static void where_blocks_end_changes_no_record_and_no_line_number(void **state) {
    static const char *const pieces[] = {"a", "é", ",", ",", "\n", "\r\n", "\r", " ", "\\", ",\"x\n,\"\"\",", "b\""};
    duckdb_client_context context;
    duckdb_connection_get_client_context(test_engine()->connection, &context);
    duckdb_file_system files = duckdb_client_context_get_file_system(context);
    for (int i = 0; i < 3000; i++) {
        load_dialect dialect = {',', '"', i % 3 ? '"' : '\\', i % 2};
        tarn_str text = random_text(pieces, COUNT(pieces));
        tarn_buf whole = {.arena = test_arena};
        show_records(&whole, cursor_over(text), &dialect);
        assert_string_equal(read_in_blocks(files, text, &dialect), tarn_buf_finish(&whole));
    }
    duckdb_destroy_file_system(&files);
    duckdb_destroy_client_context(&context);
}

static tarn_error *find_layout(tarn_str text, const char *known, load_layout *out) {
    load_csv_options options = {{0, rfc_4180.quote, rfc_4180.escape}};
    return tarn_load_find_layout(test_arena, (load_file){"f.csv"}, text, true, &options,
                                 tarn_text_split(test_arena, known, ','), out);
}

static void the_header_is_found_and_data_is_never_taken_for_a_title(void **state) {
    static const struct {
        const char *text, *known, *names;
        int header_line;
    } cases[] = {
        {"id;price\n1;2,5\n2;3,5\n", "", "id|price", 1},
        {"id;price, net\n1;2,5\n2;3,5\n", "", "id|price, net", 1},
        {"id\tnote\n1\ta,b\n", "", "id|note", 1},
        {"sep=|\nid|a,b\n1|2,5\n", "", "id|a,b", 2},
        {" id , \"a, b\"\n1, x\n", "", "id|a, b", 1},
        {"id,qty\n1,2,\n", "", "id|qty|", 1},
        {"id,qty,\n1,2\n", "", "id|qty", 1},
        {"name,2023,2024\na,1,2\n", "", "name|2023|2024", 1},
        {"Orders\n\nid,qty\n1,2\n", "", "id|qty", 3},
        {"Orders,,\n,,\nid,qty,note\n1,2,x\n", "", "id|qty|note", 3},
        {"Orders, March\nExported:;2024-03-01\nid;qty;note\n1;2;x\n", "", "id|qty|note", 3},
        {"Customers\nname,city\nAnn,Oslo\n", "name", "name|city", 2},
        {"name\nSmith, Ann\nDoe, Jo\n", "", "name", 1},
        {"note\na;b\nc;d\n", "", "note", 1},
        {"id,qty\n1,2\n3,4,5\n6,7,8\n9,1,2\n", "", "id|qty", 1},
        {"name,city\nAnn,Oslo\nBo,Rome,x\nCy,Bern,y\n", "", "name|city", 1},
        {"id,qty\na,b,c\n1,2,3\n", "id", "id|qty", 1},
        {"id,qty\na,b,c\n1,2,3\n", "", "id|qty", 1},
        {"id,qty\n1,2\n3,4\na,b,c\nd,e,5\n", "", "id|qty", 1},
        {"id,qty\n1,2\n\na,b,c\nd,e,5\n", "", "id|qty", 1},
        {"name, city\nAnn, Oslo\nBo, Rome, x\nCy, Bern, 5\n", "", "name|city", 1},
        {"id\n1\n2\na,b\nc,5\n", "", "id", 1},
        {"Orders, March\nid,qty,note\n1,2,x\n", "", "id|qty|note", 2},
        {"Shop:,North\nDay:,2024-03-01\nid,qty,note\n1,2,x\n", "", "id|qty|note", 3},
        {"Shop,North\nDay,2024-03-01\n\nid,qty,note\n1,2,x\n", "", "id|qty|note", 4},
    };
    EACH_CASE(c, cases) {
        load_layout layout;
        assert_succeeds(find_layout(tarn_str_of(c->text), c->known, &layout));
        assert_string_equal(tarn_text_join(test_arena, layout.names, "|"), c->names);
        assert_int_equal(layout.header_line, c->header_line);
    }
}

static void a_doubtful_start_names_the_option_that_settles_it(void **state) {
    static const struct {
        const char *text, *part;
    } cases[] = {
        {"1,Ann\n2,Bo\n", "--columns"},
        {"a,b;c\nd,e;f\n", "--delimiter"},
        {"id,weight\n,kg\n1,2\n2,3\n", "--skip-line 2"},
        {"\"id,qty\n1,2\n", "line 1: a quote is never closed"},
        {"\n  \n", "it is empty"},
    };
    load_layout layout;
    EACH_CASE(c, cases) assert_fails(find_layout(tarn_str_of(c->text), "", &layout), TARN_INVALID, c->part);
}

static void any_text_gives_a_layout_or_an_error(void **state) {
    static const char *const pieces[] = {"id", "kg", "1",  "2.5", ",", ",",  ";",
                                         "\t", "\n", "\n", "\r",  " ", "\"", "sep="};
    for (int i = 0; i < 1000; i++) {
        load_layout layout;
        tarn_str text = random_text(pieces, COUNT(pieces));
        tarn_error *err = find_layout(text, i % 2 ? "id" : "", &layout);
        assert_true(err ? tarn_error_catch(&err, TARN_INVALID) : layout.names.count && layout.data_offset <= text.size);
    }
}

static const char *show_members(const char *line) {
    load_cursor cursor = cursor_over(tarn_str_of(line));
    load_members members = {0};
    if (tarn_load_split_json(test_arena, &cursor, &members)) return "invalid";
    tarn_buf shown = {.arena = test_arena};
    EACH(member, members) {
        tarn_str text = member->cell.text.data ? member->cell.text : STR("~");
        tarn_buf_format(&shown, "%.*s=%.*s/%d%s;", STR_ARG(member->name), STR_ARG(text), member->cell.kind,
                        member->cell.has_inexact_number ? " inexact" : "");
    }
    return tarn_buf_finish(&shown);
}

static void json_numbers_keep_their_digits(void **state) {
    static const struct {
        const char *line, *want;
    } cases[] = {
        {"{\"a\": 19.90, \"b\":98765432109876543210}\r", "a=19.90/0;b=98765432109876543210/0 inexact;"},
        {"{\"\\u00e9\":\"x\\n\\ud83d\\ude00\",\"b\":\"\",\"c\":null}", "é=x\n😀/1;b=/1;c=~/0;"},
        {"{\"a\":[1,{\"b\":\"\\\"]\"}],\"c\":[98765432109876543210]}",
         "a=[1,{\"b\":\"\\\"]\"}]/2;c=[98765432109876543210]/2 inexact;"},
        {"{}", ""},
        {"{\"a\":1,}", "invalid"},
        {"{\"a\":[1}", "invalid"},
        {"{\"a\":\"\\x\"}", "invalid"},
        {"{\"a\":\"b\\", "invalid"},
        {"{\"a\":tru}", "invalid"},
        {"{\"a\":1}{\"a\":2}", "invalid"},
        {"[1]", "invalid"},
    };
    EACH_CASE(c, cases) assert_string_equal(show_members(c->line), c->want);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_follow_rfc_4180_with_any_line_end),
        cmocka_unit_test(where_blocks_end_changes_no_record_and_no_line_number),
        cmocka_unit_test(the_header_is_found_and_data_is_never_taken_for_a_title),
        cmocka_unit_test(a_doubtful_start_names_the_option_that_settles_it),
        cmocka_unit_test(any_text_gives_a_layout_or_an_error),
        cmocka_unit_test(json_numbers_keep_their_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
