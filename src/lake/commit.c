/* Committing a transaction: catch up with rivals, prepare each table's commit, and ask the catalog, until it agrees.
 * An attempt whose reply was lost is looked for, and sent again as it was. A new one is made only on top of a rival's
 * commit, which the lost one can no longer follow. */
#include "base/interrupt.h"
#include "base/log.h"
#include "base/url.h"
#include "lake/internal/difference.h"
#include "lake/internal/lineage.h"
#include "lake/internal/txn.h"
#include "lake/uniform.h"

enum { MOST_ATTEMPTS = 1000, MOST_LOST_REPLIES = 5, FIRST_PAUSE_MS = 4, LONGEST_PAUSE_MS = 500, LONG_BACKLOG = 5 };

/* One step, and how far it has got. */
typedef struct {
    tarn_step step;
    tarn_node *node;
    bool if_absent;
    bool writes;           // whether it has a commit, and all below
    tarn_change change;    // a copy, since a rebase changes it
    tarn_snapshot *newest; // NULL for a new table
    tarn_snapshot *result;
    int64_t version;
} move;

typedef struct {
    tarn_txn *txn;
    tarn_engine *engine;
    tarn_arena *arena;
    LIST(move) moves;
    tarn_arena *attempt; // holds the latest attempt's steps and results
    tarn_steps steps;
    bool advanced; // the last catch-up found something new
    bool in_doubt; // an attempt may have landed, or may yet
    bool landed;
    bool must_publish; // even a short backlog
} committer;

static tarn_error *find(const committer *c, tarn_strings name, tarn_entry_kind kind, tarn_entry **out) {
    tarn_catalog *catalog = c->txn->catalog;
    *out = NEW(c->arena, tarn_entry);
    tarn_error *err = catalog->ops->find(catalog, c->arena, name, kind == TARN_NAMESPACE, *out);
    if (tarn_error_catch(&err, TARN_NOT_FOUND)) *out = NULL;
    return err;
}

static tarn_error *open_newest(const committer *c, const move *m, const tarn_entry *entry, tarn_snapshot **out) {
    tarn_as_of as_of = {.kind = m->node->branch ? TARN_AT_REF : TARN_LATEST, .ref = m->node->branch};
    TRY(tarn_lake_open_snapshot(c->txn->lake, c->engine, entry, as_of, out));
    tarn_snapshot_keep(c->arena, *out);
    return NULL;
}

static tarn_error *table_is_gone(const move *m) {
    tarn_error *err = tarn_fail(TARN_CONFLICT, "conflict: another transaction dropped or renamed table \"%s\"",
                                m->step.entry.ref.name);
    return tarn_error_hint(err, "Run the transaction again.");
}

static bool is_same_state(const tarn_snapshot *a, const tarn_snapshot *b) {
    return a->version == b->version && a->snapshot_id == b->snapshot_id &&
           tarn_text_equal(a->metadata_url, b->metadata_url);
}

static bool moves_rows(const tarn_change *change) {
    return change->added.count || change->removed.count || change->deletions.count;
}

static tarn_error *catch_up_table(committer *c, move *m) {
    tarn_catalog *catalog = c->txn->catalog;
    tarn_entry *entry = NEW(c->arena, tarn_entry);
    if (!catalog->ops->guess || !catalog->ops->guess(catalog, c->arena, m->step.entry.name, false, entry))
        TRY(find(c, m->step.entry.name, TARN_TABLE, &entry));
    if (!entry || entry->format != m->step.entry.format || !tarn_text_equal(entry->id, m->step.entry.id))
        return table_is_gone(m);
    tarn_snapshot *newest = NULL;
    tarn_error *err = open_newest(c, m, entry, &newest);
    if (tarn_error_catch(&err, TARN_NOT_FOUND)) return table_is_gone(m);
    TRY(err);
    if (!tarn_text_equal(newest->table_id, m->newest->table_id)) return table_is_gone(m);

    tarn_snapshot *since = m->newest;
    m->step.entry = *entry;
    m->newest = newest;
    if (is_same_state(newest, since)) return NULL;
    c->advanced = true;
    tarn_effects rivals = {0};
    TRY(newest->format->effects(newest, c->engine, c->arena, since, &rivals));
    EACH(rival, rivals) {
        if (!tarn_text_equal(rival->change_id, m->change.id)) continue;
        c->landed = true;
        m->version = rival->version;
    }
    if (c->landed) return NULL;
    if (c->in_doubt && rivals.count && rivals.items[0].version > m->version)
        return tarn_fail(TARN_UNSURE, "table \"%s\" no longer has the version that it would have made",
                         m->step.entry.ref.name);
    // A rival has taken the lost attempt's place. But a commit that moves no rows may leave no trace of its id.
    if (rivals.count && moves_rows(&m->change)) c->in_doubt = false;
    return tarn_change_rebase(&m->change, rivals, tarn_inspector_new(c->arena, c->engine, &m->change, newest));
}

/* Whether a step other than a stored table's commit is seen to have happened. */
static tarn_error *has_happened(committer *c, const move *m, bool *out) {
    const tarn_step *step = &m->step;
    tarn_entry *found = NULL;
    TRY(find(c, m->node->entry->name, step->entry.kind, &found));
    if (m->writes && found && found->format == step->entry.format) {
        tarn_snapshot *snapshot = NULL;
        TRY(open_newest(c, m, found, &snapshot));
        *out = tarn_text_equal(snapshot->table_id, m->change.draft->table_id);
        if (!*out) c->in_doubt = false; // a rival has the name
    } else if (m->node->is_dropped) {
        *out = m->node->stored && (!found || !tarn_text_equal(found->id, step->entry.id));
    } else if (found && step->kind == TARN_RENAME_ENTRY) {
        *out = tarn_text_equal(found->id, step->entry.id);
    } else if (found && step->kind == TARN_CREATE_ENTRY && !m->writes) {
        *out = found->kind == step->entry.kind && tarn_text_equal(found->view.sql, m->node->entry->view.sql);
    }
    return NULL;
}

/* Steps land together, so one witness is enough. A table is the surest, since no rival's can pass for it. */
static tarn_error *look_for_lost_attempt(committer *c) {
    const move *witness = &c->moves.items[c->moves.count - 1];
    EACH(m, c->moves)
        if (m->writes) witness = m;
    return witness->newest ? NULL : has_happened(c, witness, &c->landed);
}

/* Drops each CREATE ... IF NOT EXISTS that a rival has made needless. */
static tarn_error *yield_to_rival_creates(committer *c) {
    size_t kept = 0;
    EACH(m, c->moves) {
        tarn_entry *found = NULL;
        if (m->if_absent) TRY(find(c, m->step.entry.name, m->step.entry.kind, &found));
        if (found)
            m->node->is_dropped = c->advanced = true;
        else
            c->moves.items[kept++] = *m;
    }
    c->moves.count = kept;
    c->landed = kept == 0;
    return NULL;
}

static tarn_error *catch_up(committer *c, bool is_first) {
    c->advanced = false;
    if (c->in_doubt) TRY(look_for_lost_attempt(c));
    EACH(m, c->moves)
        if (m->newest && !c->landed) TRY(catch_up_table(c, m));
    return is_first || c->in_doubt || c->landed ? NULL : yield_to_rival_creates(c);
}

/* Publishes what the catalog has ratified, and tells it so. */
static tarn_error *publish(committer *c, const move *m, tarn_snapshot *snapshot) {
    int64_t published_number = TARN_UNKNOWN;
    tarn_error *err = snapshot->format->settle(snapshot, c->engine, &published_number);
    tarn_catalog *catalog = c->txn->catalog;
    if (published_number != TARN_UNKNOWN && snapshot->ref.arbiter == TARN_BY_CATALOG)
        tarn_warn_error(catalog->ops->published(catalog, &m->step.entry, published_number));
    return err;
}

/* An Iceberg table's one ratified file is its metadata, which has nowhere to be published. */
static size_t backlog_of(const move *m) {
    return m->newest && !m->newest->metadata_url ? m->newest->ref.ratified.count : 0;
}

/* A conflict that no rival explains may be the catalog's answer to a backlog. That is tried once. */
static void suspect_backlog(committer *c) {
    EACH(m, c->moves)
        if (backlog_of(m) && !c->must_publish) c->must_publish = c->advanced = true;
}

static tarn_error *prepare(committer *c) {
    EACH(m, c->moves) {
        // A catalog stops ratifying while too many commits wait for writers that never came back to publish them.
        if (backlog_of(m) >= (c->must_publish ? 1 : LONG_BACKLOG)) tarn_warn_error(publish(c, m, m->newest));
        tarn_step step = m->step;
        if (m->writes) {
            tarn_commit *commit = NEW(c->attempt, tarn_commit);
            TRY(step.entry.format->prepare(m->newest, c->engine, c->attempt, &m->change, commit));
            m->result = commit->result;
            m->version = m->result->version;
            step.commit = commit;
            step.table = m->result;
            step.before = m->newest;
        }
        PUSH(c->attempt, &c->steps, step);
    }
    return tarn_interrupt_check();
}

/* Whether the commit's own file may be there. A new table's has a name that a rival's could have too. */
static bool may_have_left_file(tarn_arena *arena, const tarn_step *step) {
    if (step->kind == TARN_COMMIT_TABLE) return step->entry.ref.arbiter == TARN_BY_CATALOG;
    tarn_store *store = step->entry.ref.store;
    tarn_str found = {0};
    tarn_error *err = store->ops->get(store, arena, step->commit->file.url, &found);
    bool is_ours = !err && tarn_str_equal(found, step->commit->file.content);
    tarn_error_free(err);
    return is_ours;
}

/* Removes the files of an attempt that surely lost. */
static void withdraw(committer *c) {
    tarn_interrupt interrupt = tarn_interrupt_swap((tarn_interrupt){0});
    EACH(step, c->steps) {
        if (!step->commit) continue;
        tarn_strings urls = {0};
        if (may_have_left_file(c->attempt, step)) PUSH(c->attempt, &urls, step->commit->file.url);
        EACH(url, step->commit->scratch) PUSH(c->attempt, &urls, *url);
        tarn_store *store = step->entry.ref.store;
        if (urls.count) tarn_warn_error(store->ops->remove(store, urls));
    }
    tarn_interrupt_swap(interrupt);
}

static tarn_error *attempt(committer *c) {
    tarn_error *err = NULL;
    if (!c->in_doubt || c->advanced) {
        tarn_arena_release(c->attempt);
        c->steps = (tarn_steps){0};
        err = prepare(c);
        if (err && err->code == TARN_UNSURE) err->code = TARN_IO; // of a file that no commit names yet
    }
    if (!err) err = c->txn->catalog->ops->commit(c->txn->catalog, c->steps);
    c->landed = !err;
    if (err && err->code == TARN_UNSURE) c->in_doubt = true;
    if (err && !c->in_doubt) withdraw(c);
    return err;
}

static tarn_error *decide(committer *c) {
    TRY(catch_up(c, true));
    int lost_replies = 0;
    for (int attempts = 0;; attempts++) {
        tarn_error *refusal = attempt(c);
        if (!refusal) return NULL;
        bool is_conflict = refusal->code == TARN_CONFLICT;
        if (!is_conflict && (refusal->code != TARN_UNSURE || ++lost_replies > MOST_LOST_REPLIES)) return refusal;
        tarn_debug("commit attempt %d: %s", attempts + 1, refusal->message);

        tarn_error *err = tarn_back_off(attempts, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
        if (!err) err = catch_up(c, false);
        if (is_conflict && !c->advanced) suspect_backlog(c);
        // If no table has moved, the conflict is over a name, and would only happen again.
        if (!err && !c->landed && is_conflict && (!c->advanced || attempts >= MOST_ATTEMPTS)) return refusal;
        tarn_error_free(refusal);
        if (err || c->landed) return err;
    }
}

/* On a local disk, doubt comes of a failed sync: a commit that is seen to be there might not outlive a power cut. */
static tarn_error *sync_again(committer *c) {
    const char *home = c->txn->catalog->local_folder;
    if (!home) return NULL;
    tarn_strings folders = {0};
    PUSH(c->arena, &folders, home);
    EACH(step, c->steps) {
        const char *url = step->commit ? step->commit->file.url : step->entry.ref.location;
        if (url && tarn_url_is_local(url))
            PUSH(c->arena, &folders, tarn_text_format(c->arena, "%.*s", (int)(tarn_url_file_name(url) - url), url));
    }
    OWNED(tarn_store) disk = NULL;
    TRY(tarn_store_open(home, NULL, &disk));
    return disk->ops->sync(disk, folders);
}

/* What follows a commit that has landed. A failure here loses nothing: the next commit does it again. */
static tarn_error *settle(committer *c, const move *m, tarn_snapshot *committed) {
    if (!m->node->branch) tarn_lake_remember(c->txn->lake, committed);
    tarn_error *err = publish(c, m, committed);
    tarn_warn_error(tarn_uniform_follow(committed, c->engine, m->change.added));
    return err;
}

static tarn_error *follow_up(committer *c, const move *m) {
    if (!c->in_doubt) return settle(c, m, m->result);
    // Which attempt landed is unknown, so the table is read again.
    tarn_entry *entry = NULL;
    tarn_snapshot *committed = NULL;
    TRY(find(c, m->node->entry->name, TARN_TABLE, &entry));
    if (!entry) return NULL;
    TRY(open_newest(c, m, entry, &committed));
    return settle(c, m, committed);
}

static move move_of(committer *c, const tarn_pending *item, const char *user) {
    move m = {.step = item->step, .node = item->node, .if_absent = item->if_absent};
    tarn_table *table = item->node->table;
    if (!table) return m;
    if (item->node->is_registered) m.step.table = table->change.base;
    bool creates = item->step.kind == TARN_CREATE_ENTRY && !item->node->is_registered;
    m.writes = creates || item->step.kind == TARN_COMMIT_TABLE;
    if (!m.writes) return m;
    LOCKED(&table->lock);
    const tarn_change *change = &table->change;
    m.change = *change;
    m.change.deletions = (__typeof__(change->deletions)){0};
    EACH(deletion, change->deletions) PUSH(c->arena, &m.change.deletions, *deletion);
    m.change.user = change->user ?: user;
    m.change.operation = change->operation ?: "WRITE";
    m.step.lineage = tarn_node_lineage(c->arena, item->node, &m.change);
    m.newest = change->base;
    m.if_absent &= tarn_text_equal(m.change.operation, "CREATE TABLE") && !moves_rows(change);
    return m;
}

static tarn_error *plan(committer *c) {
    tarn_txn *txn = c->txn;
    LOCKED(&txn->lock);
    if (txn->state != TARN_TXN_OPEN) return tarn_fail(TARN_INVALID, "cannot commit a transaction that has ended");
    txn->state = TARN_TXN_FAILED;
    EACH(node, txn->nodes) {
        if ((*node)->is_registered && !(*node)->is_dropped && tarn_table_is_changed((*node)->table))
            return tarn_txn_claim(txn, *node);
    }
    tarn_pendings items = tarn_txn_plan(txn, c->arena, txn->pending, NULL);
    if (!items.count) return NULL;
    TRY(tarn_txn_check_plan(txn, items));
    const char *user = NULL;
    tarn_warn_error(txn->catalog->ops->user(txn->catalog, c->arena, &user));
    EACH(item, items) PUSH(c->arena, &c->moves, move_of(c, item, user));
    return NULL;
}

/* No statement has counted the rows that a replacement removes. */
static tarn_error *count_replaced_rows(committer *c) {
    EACH(m, c->moves) {
        if (!m->change.replaces || !m->change.base) continue;
        tarn_row_counts replaced, *counts = &m->change.counts;
        TRY(tarn_count_difference(m->change.base, NULL, c->engine, &replaced));
        counts->deleted = replaced.deleted == TARN_UNKNOWN ? TARN_UNKNOWN : counts->deleted + replaced.deleted;
    }
    return NULL;
}

static tarn_error *unresolved(tarn_error *cause) {
    tarn_error *err =
        tarn_fail(TARN_UNSURE, "could not tell whether the transaction was committed: %s", cause->message);
    tarn_error_free(cause);
    return tarn_error_hint(err, "Look at the table's history before running it again. Its files have been kept.");
}

tarn_error *tarn_txn_commit(tarn_txn *txn, tarn_engine *engine, tarn_arena *arena, tarn_receipts *out) {
    TRY(tarn_lake_check_process(txn->lake));
    SCOPED(tarn_arena) scratch = {0};
    SCOPED(tarn_arena) latest = {0};
    committer c = {.txn = txn, .engine = engine, .arena = &scratch, .attempt = &latest};
    *out = (tarn_receipts){0};
    TRY(plan(&c));
    TRY(count_replaced_rows(&c));
    tarn_error *err = c.moves.count ? decide(&c) : NULL;
    if (!err && c.in_doubt) err = sync_again(&c);
    if (err && c.in_doubt) txn->state = TARN_TXN_IN_DOUBT;
    if (err) return c.in_doubt ? unresolved(err) : err;
    txn->state = TARN_TXN_COMMITTED;

    tarn_interrupt interrupt = tarn_interrupt_swap((tarn_interrupt){0}); // it is too late to stop
    EACH(m, c.moves) {
        if (!m->writes) continue;
        const char *name = tarn_name_text(arena, m->node->entry->name);
        PUSH(arena, out, (tarn_receipt){name, m->version, m->change.counts});
        err = follow_up(&c, m);
        if (err)
            tarn_warn_error(
                tarn_error_context(err, "tidying up after the commit to table \"%s\", which succeeded", name));
        if (m->step.lineage) tarn_txn_report(txn, m->step.lineage, m->version);
    }
    tarn_interrupt_swap(interrupt);
    return NULL;
}
