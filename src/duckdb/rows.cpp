#include "duckdb/internal/rows.hpp"
#include "duckdb/internal/extension.hpp"
#include "duckdb/internal/types.hpp"

#include <duckdb/planner/operator/logical_extension_operator.hpp>

namespace tarn {

namespace {

struct LogicalRows : LogicalExtensionOperator {
    LogicalRows(const LentRows &rows, TableIndex table_index) : rows(rows), table_index(table_index) {}

    PhysicalOperator &CreatePlan(ClientContext &, PhysicalPlanGenerator &planner) override {
        return rows.plan(planner);
    }
    vector<ColumnBinding> GetColumnBindings() override {
        return GenerateColumnBindings(table_index, rows.types.size());
    }
    vector<TableIndex> GetTableIndex() const override { return {table_index}; }
    idx_t EstimateCardinality(ClientContext &) override { return rows.estimated_count; }
    bool SupportSerialization() const override { return false; }
    void ResolveTypes() override { types = rows.types; }

    const LentRows &rows;
    TableIndex table_index;
};

unique_ptr<LogicalOperator> BindRows(ClientContext &, TableFunctionBindInput &input, TableIndex table_index,
                                     vector<Identifier> &names) {
    auto rows = static_cast<const LentRows *>(tarn_handle_find(TARN_HANDLE_ROWS, input.inputs[0].ToString().c_str()));
    if (!rows) throw BinderException("tarn_rows is only for Tarn's own queries");
    names = rows->names;
    return make_uniq<LogicalRows>(*rows, table_index);
}

} // namespace

LentRows::LentRows(const tarn_schema &schema) {
    EACH(field, schema.fields) {
        names.emplace_back(field->name);
        types.push_back(ToDuckDB(field->type));
    }
}

const char *LentRows::Sql(Arena &arena) const {
    return tarn_text_format(&arena, "tarn_rows('%s')", tarn_handle_register(&arena, TARN_HANDLE_ROWS, this));
}

void RegisterRows(ExtensionLoader &loader) {
    TableFunction function("tarn_rows", {LogicalType::VARCHAR}, nullptr);
    function.bind_operator = BindRows;
    loader.RegisterFunction(function);
}

} // namespace tarn
