// DuckDB joins, sorts and spools 2,048 rows at a time, and can't spill the rows in hand: at 50 KB a row, they take
// 100 MB at each step. So long texts and blobs that such a step only carries are set aside before it, in blocks that
// spill, and a short token travels in their place. After the step they are put back, a few megabytes at a time.
#pragma once

#include "duckdb/internal/errors.hpp"

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/storage/buffer_manager.hpp>

namespace tarn {

// Safe to share between threads.
class LongValues {
public:
    // `columns` are those in which values may be set aside; each must pass `CanHold`.
    LongValues(ClientContext &context, vector<idx_t> columns);
    static bool CanHold(const LogicalType &type);

    // Replaces the chunk's long values with tokens.
    void SetAside(DataChunk &chunk);
    // Gives `output` rows of `input` from `first` on, with their values for the tokens in `token_columns`. Returns how
    // many: at least one, if there is one.
    idx_t PutBack(DataChunk &input, idx_t first, const vector<idx_t> &token_columns, DataChunk &output);
    void Clear();

    const vector<idx_t> columns;

private:
    struct Place {
        shared_ptr<BlockHandle> block;
        idx_t offset, size;
    };
    string_t Store(const string_t &value);
    Place Find(const string_t &token);

    BufferManager &buffers;
    mutex lock; // guards all below
    vector<Place> places;
    BufferHandle last_block;
    idx_t used_bytes = 0, capacity_bytes = 0; // of the last block
};

// Plans the operator that puts the values back into the rows of `input`.
PhysicalOperator &PlanPutBack(PhysicalPlanGenerator &planner, PhysicalOperator &input, shared_ptr<LongValues> values,
                              vector<idx_t> token_columns);

} // namespace tarn
