// The scalar functions that Tarn's own SQL calls.
#include "duckdb/internal/catalog.hpp"
#include "duckdb/internal/extension.hpp"

#include <duckdb/common/types/date.hpp>
#include <duckdb/common/vector/list_vector.hpp>
#include <duckdb/common/vector_operations/unary_executor.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/transaction/meta_transaction.hpp>

namespace tarn {

namespace {

// tarn_refuse(message, hint), where the hint may be empty.
void Refuse(DataChunk &arguments, ExpressionState &, Vector &) {
    auto err = tarn_fail(TARN_CONSTRAINT, "%s", arguments.data[0].GetValue(0).ToString().c_str());
    auto hint = arguments.data[1].GetValue(0).ToString();
    Throw(hint.empty() ? err : tarn_error_hint(err, "%s", hint.c_str()));
}

void FromHybridCalendar(DataChunk &arguments, ExpressionState &, Vector &result) {
    UnaryExecutor::Execute<date_t, date_t>(arguments.data[0], result, arguments.size(), [](date_t date) {
        return date.IsFinite() ? date_t(static_cast<int32_t>(tarn_day_from_hybrid_calendar(date.days))) : date;
    });
}

// tarn_transform(value, kind, width)
struct TransformData : FunctionData {
    unique_ptr<FunctionData> Copy() const override { return make_uniq<TransformData>(*this); }
    bool Equals(const FunctionData &) const override { return true; } // all of it comes from the arguments

    tarn_transform transform{};
    tarn_type source{}, result{};
};

unique_ptr<FunctionData> BindTransform(BindScalarFunctionInput &input) {
    Arena scratch;
    auto data = make_uniq<TransformData>();
    auto field = NewField(scratch, "value", input.GetArguments()[0]->GetReturnType());
    int32_t kind = input.GetNonNullConstant(1).GetValue<int32_t>();
    int32_t width = input.GetNonNullConstant(2).GetValue<int32_t>();
    bool has_width = kind == tarn_transform::TARN_BUCKET || kind == tarn_transform::TARN_TRUNCATE;
    if (kind <= tarn_transform::TARN_IDENTITY || kind >= tarn_transform::TARN_OPAQUE || (has_width && width <= 0) ||
        ToDuckDB(field.type) != input.GetArguments()[0]->GetReturnType()) {
        throw BinderException("tarn_transform is only for Tarn's own queries");
    }
    data->transform = {static_cast<decltype(tarn_transform::kind)>(kind), width};
    Check(tarn_transform_validate(data->transform, &field));
    data->source = field.type;
    data->result = tarn_transform_type(data->transform, &field.type);
    input.GetBoundFunction().SetReturnType(ToDuckDB(data->result));
    return std::move(data);
}

void Transform(DataChunk &arguments, ExpressionState &state, Vector &result) {
    auto &data = state.expr.Cast<BoundFunctionExpression>().BindInfo()->Cast<TransformData>();
    UnifiedVectorFormat values;
    arguments.data[0].ToUnifiedFormat(values);
    bool is_int32 = result.GetType().InternalType() == PhysicalType::INT32;
    for (idx_t row = 0; row < arguments.size(); row++) {
        uint8_t uuid[16];
        auto value = ValueAt(arguments.data[0].GetType(), values, row, uuid);
        if (value.form != tarn_value::TARN_NULL) value = tarn_transform_apply(data.transform, &data.source, value);
        if (is_int32 && value.form == tarn_value::TARN_INTEGER) { // the common case, without a Value for each row
            FlatVector::GetDataMutable<int32_t>(result)[row] = static_cast<int32_t>(value.integer);
        } else {
            result.SetValue(row, ToDuckDB(data.result, value));
        }
    }
}

// tarn_not_null(value): COPY writes a column as REQUIRED just where statistics prove that it has no NULL.
unique_ptr<FunctionData> BindNotNull(BindScalarFunctionInput &input) {
    input.GetBoundFunction().SetReturnType(input.GetArguments()[0]->GetReturnType());
    return nullptr;
}

unique_ptr<BaseStatistics> NotNullStatistics(ClientContext &, FunctionStatisticsInput &input) {
    auto statistics = BaseStatistics::CreateUnknown(input.expr.GetReturnType());
    statistics.Set(StatsInfo::CANNOT_HAVE_NULL_VALUES);
    return statistics.ToUnique();
}

void NotNull(DataChunk &arguments, ExpressionState &, Vector &result) {
    UnifiedVectorFormat values;
    arguments.data[0].ToUnifiedFormat(values);
    for (idx_t row = 0; row < arguments.size(); row++) {
        if (!values.validity.RowIsValid(values.sel->get_index(row))) throw InvalidInputException("unexpected NULL");
    }
    result.Reference(arguments.data[0]);
}

// tarn_index_of(position, first, ascending_list): a row's place in the list, from 1, or else 0. It fails unless rows
// arrive in order from `first`, so a query may rely on that order without a sort.
struct RowsSeen : FunctionLocalState {
    int64_t count = 0;
};

unique_ptr<FunctionLocalState> InitIndexOf(ExpressionState &, const BoundFunctionExpression &, FunctionData *) {
    return make_uniq<RowsSeen>();
}

void IndexOf(DataChunk &arguments, ExpressionState &state, Vector &result) {
    auto &seen = ExecuteFunctionState::GetFunctionState(state)->Cast<RowsSeen>();
    UnifiedVectorFormat positions, lists, items;
    arguments.data[0].ToUnifiedFormat(positions);
    arguments.data[2].ToUnifiedFormat(lists);
    ListVector::GetChild(arguments.data[2]).ToUnifiedFormat(items);
    if (arguments.size() == 0) return;
    auto list = lists.validity.RowIsValid(lists.sel->get_index(0))
                    ? lists.GetData<list_entry_t>()[lists.sel->get_index(0)]
                    : list_entry_t(0, 0);
    auto item = [&](idx_t i) { return items.GetData<int64_t>()[items.sel->get_index(list.offset + i)]; };

    auto first = arguments.data[1].GetValue(0).GetValue<int64_t>();
    idx_t next = 0;
    for (idx_t end = list.length; next < end;) {
        idx_t middle = (next + end) / 2;
        if (item(middle) < first + seen.count)
            next = middle + 1;
        else
            end = middle;
    }
    auto indexes = FlatVector::GetDataMutable<int64_t>(result);
    for (idx_t row = 0; row < arguments.size(); row++) {
        auto position = positions.GetData<int64_t>()[positions.sel->get_index(row)];
        if (position != first + seen.count++) throw NotImplementedException("rows arrived out of order");
        indexes[row] = next < list.length && item(next) == position ? static_cast<int64_t>(++next) : 0;
    }
}

void LendConnection(DataChunk &arguments, ExpressionState &state, Vector &result) {
    auto &context = state.GetContext();
    auto &handle = ConnectionState::Of(context).handle;
    tarn_arena_release(&handle);
    result.Reference(Value(tarn_handle_register(&handle, TARN_HANDLE_CONNECTION, &context)), count_t(arguments.size()));
}

LogicalType OpenTableType() {
    return LogicalType::STRUCT(
        {{"name", LogicalType::VARCHAR}, {"is_changed", LogicalType::BOOLEAN}, {"has_policies", LogicalType::BOOLEAN}});
}

// tarn_open_tables(finds_policies): what the connection's transaction has touched, in all attached lakes.
void ListOpenTables(DataChunk &arguments, ExpressionState &state, Vector &result) {
    auto &context = state.GetContext();
    InterruptScope interrupt(context);
    bool finds_policies = arguments.data[0].GetValue(0) == Value::BOOLEAN(true);
    Arena arena;
    vector<Value> items;
    for (AttachedDatabase &database : MetaTransaction::Get(context).OpenedTransactions()) {
        auto &catalog = database.GetCatalog();
        if (catalog.GetCatalogType() != LakeCatalog::TYPE) continue;
        tarn_open_tables tables;
        Check(tarn_txn_open_tables(LakeTransaction::Of(context, catalog).txn.get(), &arena, finds_policies, &tables));
        EACH(table, tables) {
            Value name(database.GetName().GetIdentifierName() + "." + table->name);
            items.push_back(Value::STRUCT(
                OpenTableType(), {name, Value::BOOLEAN(table->is_changed), Value::BOOLEAN(table->has_policies)}));
        }
    }
    result.Reference(Value::LIST(OpenTableType(), std::move(items)), count_t(arguments.size()));
}

} // namespace

void RegisterScalars(ExtensionLoader &loader) {
    ScalarFunction refuse("tarn_refuse", {LogicalType::VARCHAR, LogicalType::VARCHAR}, LogicalType::BOOLEAN, Refuse);
    refuse.SetVolatile();
    refuse.SetFallible();
    loader.RegisterFunction(refuse);

    loader.RegisterFunction(
        ScalarFunction("tarn_from_hybrid_calendar", {LogicalType::DATE}, LogicalType::DATE, FromHybridCalendar));

    ScalarFunction transform("tarn_transform", {LogicalType::ANY, LogicalType::INTEGER, LogicalType::INTEGER},
                             LogicalType::ANY, Transform, BindTransform);
    transform.SetFallible();
    loader.RegisterFunction(transform);

    ScalarFunction not_null("tarn_not_null", {LogicalType::ANY}, LogicalType::ANY, NotNull, BindNotNull,
                            NotNullStatistics);
    not_null.SetNullHandling(FunctionNullHandling::SPECIAL_HANDLING);
    not_null.SetFallible();
    loader.RegisterFunction(not_null);

    ScalarFunction index_of("tarn_index_of",
                            {LogicalType::BIGINT, LogicalType::UINTEGER, LogicalType::LIST(LogicalType::BIGINT)},
                            LogicalType::BIGINT, IndexOf);
    index_of.SetInitStateCallback(InitIndexOf);
    index_of.SetVolatile();
    index_of.SetFallible();
    loader.RegisterFunction(index_of);

    ScalarFunction connection("tarn_connection", {}, LogicalType::VARCHAR, LendConnection);
    connection.SetVolatile();
    loader.RegisterFunction(connection);

    ScalarFunction open_tables("tarn_open_tables", {LogicalType::BOOLEAN}, LogicalType::LIST(OpenTableType()),
                               ListOpenTables);
    open_tables.SetVolatile();
    open_tables.SetFallible();
    loader.RegisterFunction(open_tables);
}

} // namespace tarn
