#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <duckdb/function/table/arrow.hpp>
#include <duckdb/main/capi/capi_internal.hpp>
#include <duckdb/main/query_result_stream.hpp>
#include <duckdb/parser/parser.hpp>

extern "C" {
#include "base/interrupt.h"
#include "duckdb/client.h"
}

namespace {

using namespace duckdb;

Connection &Unwrap(duckdb_connection connection) {
    return *reinterpret_cast<Connection *>(connection);
}

template <class Body> tarn_error *Guarded(Body &&body) noexcept {
    try {
        body();
        return nullptr;
    } catch (const std::exception &exception) {
        ErrorData error(exception);
        return tarn_engine_error(ErrorTypeToC(error.Type()), error.Message().c_str());
    }
}

class BorrowedStream : public ArrowScanFactory {
public:
    explicit BorrowedStream(ArrowArrayStream &rows) : stream(rows) {}

    void GetSchema(ArrowSchema &schema) override {
        if (stream.get_schema(&stream, &schema) == 0) return;
        const char *reason = stream.get_last_error(&stream);
        throw InvalidInputException("could not read the Arrow stream's schema: %s",
                                    reason ? reason : "no reason given");
    }

    unique_ptr<ArrowArrayStreamWrapper> ProduceStream(ArrowStreamParameters &) override {
        if (was_read.exchange(true)) throw InvalidInputException("cannot read an Arrow stream twice");
        auto wrapper = make_uniq<ArrowArrayStreamWrapper>();
        // The callbacks get the caller's own struct, which they may find their state by.
        auto &proxy = wrapper->arrow_array_stream;
        proxy.private_data = &stream;
        proxy.get_schema = [](ArrowArrayStream *self, ArrowSchema *out) { return Of(self)->get_schema(Of(self), out); };
        proxy.get_next = [](ArrowArrayStream *self, ArrowArray *out) { return Of(self)->get_next(Of(self), out); };
        proxy.get_last_error = [](ArrowArrayStream *self) {
            const char *reason = Of(self)->get_last_error(Of(self));
            return reason ? reason : "no reason given";
        };
        proxy.release = [](ArrowArrayStream *self) { self->release = nullptr; };
        return wrapper;
    }

private:
    static ArrowArrayStream *Of(ArrowArrayStream *proxy) {
        return static_cast<ArrowArrayStream *>(proxy->private_data);
    }

    ArrowArrayStream &stream;
    std::atomic<bool> was_read{false};
};

} // namespace

tarn_error *tarn_client_split(duckdb_connection connection, tarn_arena *arena, const char *script, tarn_strings *out) {
    return Guarded([&] {
        auto statements = Unwrap(connection).ExtractStatements(script);
        *out = {NEW_ARRAY(arena, const char *, statements.size()), 0, statements.size()};
        for (auto &statement : statements) out->items[out->count++] = tarn_text_copy(arena, statement->query.c_str());
    });
}

bool tarn_client_is_complete(const char *script) {
    bool is_complete = false;
    tarn_error *err = Guarded([&] {
        for (auto &token : Parser::Tokenize(script))
            if (token.type != SimplifiedTokenType::SIMPLIFIED_TOKEN_COMMENT) is_complete = script[token.start] == ';';
    });
    is_complete |= err != nullptr; // running it shows the error
    tarn_error_free(err);
    return is_complete;
}

bool tarn_client_in_transaction(duckdb_connection connection) {
    return !Unwrap(connection).IsAutoCommit();
}

tarn_error *tarn_client_execute(duckdb_connection connection, const char *sql, tarn_strings parameters,
                                duckdb_result *out) {
    return Guarded([&] {
        vector<Value> values;
        EACH(text, parameters) values.emplace_back(*text);
        auto statement = std::move(Unwrap(connection).ExtractStatements(sql).at(0));
        auto type = statement->type;
        auto result = Unwrap(connection).Submit(std::move(statement), values);
        result->ThrowIfError();
        // Submitting forgets an interrupt that came just before it. DuckDB knows whether it is too late for one.
        tarn_error *missed = tarn_interrupt_check();
        if (tarn_error_catch(&missed, TARN_INTERRUPTED)) Unwrap(connection).Interrupt();

        if (StreamsByDefault(type, *result, false)) {
            DuckDBTranslateStreamResult(make_uniq<QueryResultStream<>>(std::move(result)), out);
            return;
        }
        result->Complete();
        result->ThrowIfError();
        DuckDBTranslateResult(std::move(result), out);
    });
}

tarn_error *tarn_client_to_text(duckdb_connection connection, duckdb_vector values, idx_t count, bool as_json,
                                duckdb_vector *out) {
    return Guarded([&] {
        auto text = make_uniq<Vector>(as_json ? LogicalType::JSON() : LogicalType::VARCHAR, count);
        VectorOperations::Cast(*Unwrap(connection).context, *reinterpret_cast<Vector *>(values), *text, count);
        text->Flatten();
        *out = reinterpret_cast<duckdb_vector>(text.release());
    });
}

tarn_error *tarn_client_view_stream(duckdb_connection connection, const char *name, ArrowArrayStream *stream) {
    return Guarded([&] {
        // The "dumb" scan asks the stream for no projection or filter.
        auto scan =
            Unwrap(connection).TableFunction("arrow_scan_dumb", {}, {}, make_shared_ptr<BorrowedStream>(*stream));
        scan->CreateView(Identifier(name), true, true);
    });
}
