// What connections can share: transactions and settings. sharing.h is the way to it from C.
#pragma once

#include "duckdb/internal/errors.hpp"

#include <duckdb/catalog/catalog_search_path.hpp>
#include <duckdb/main/client_config.hpp>

namespace tarn {

// Tarn's side of one DuckDB transaction: a transaction for each lake that it has used. Safe to share between threads.
class TransactionSet {
public:
    struct Member {
        tarn_lake *lake = nullptr; // which `txn` keeps open
        shared_ptr<tarn_txn> txn;
        optional_ptr<Catalog> committer; // the attached database through which it is written
    };
    static Member Begin(tarn_lake &lake);

    // The member with this key, which `begin` makes on first use. A member has one committer at most, so a second
    // database with the same key gets a transaction of its own.
    Member Use(const string &key, optional_ptr<Catalog> committer, const std::function<Member()> &begin);
    // Makes the next Use see the newest commit, unless the member may hold writes.
    void Refresh(const string &key);
    void End();

private:
    mutex lock;
    unordered_map<string, Member> members;
    bool has_ended = false;
};

// A copy of what other connections may take from a connection, so that they never touch the connection itself.
struct PublishedSession {
    void Update(ClientContext &context);

    mutex lock;
    vector<CatalogSearchEntry> search_path;
    LocalUserSettings settings;
    identifier_map_t<Value> variables;
    shared_ptr<TransactionSet> transactions; // nullptr outside an explicit transaction
};

} // namespace tarn
