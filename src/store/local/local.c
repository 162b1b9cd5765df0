/* The local disk. A file is written under a temporary name and synced before it gets its own. */
#include "store/internal/stores.h"

#include "base/interrupt.h"
#include "base/log.h"
#include "base/map.h"
#include "base/random.h"
#include "base/url.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DISCARDED ".tarn-discarded-"

enum { OPEN_FOLDERS = 16 }; // that a walk may hold

typedef int descriptor;
static void descriptor_release(const descriptor *fd) {
    if (*fd >= 0) close(*fd);
}

static bool is_missing(void) {
    return errno == ENOENT || errno == ENOTDIR;
}

static tarn_error *failure(const char *action, const char *path) {
    bool full = errno == ENOSPC || errno == EDQUOT;
    tarn_error *err = tarn_fail_errno("could not %s \"%s\"", action, path);
    return full ? tarn_error_hint(err, "Free some space on that disk, then try again.") : err;
}

static tarn_error *read_failure(const char *path) {
    if (!is_missing() && errno != EISDIR) return failure("read file", path);
    return tarn_fail(TARN_NOT_FOUND, "cannot read file \"%s\": it does not exist", path);
}

/* A failed write must not pass for a lost race or a missing object, whatever errno says. */
static tarn_error *write_failure(const char *action, const char *path) {
    tarn_error *err = failure(action, path);
    if (err->code != TARN_DENIED) err->code = TARN_IO;
    return err;
}

static const char *parent_of(tarn_arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash) return ".";
    return slash == path ? "/" : tarn_str_copy(arena, (tarn_str){path, (size_t)(slash - path)}).data;
}

static tarn_object describe(const char *path, const struct stat *status) {
    bool is_folder = S_ISDIR(status->st_mode);
    return (tarn_object){.url = path,
                         .size_bytes = is_folder ? 0 : status->st_size,
                         .modified_ms = status->st_mtim.tv_sec * 1000 + status->st_mtim.tv_nsec / 1000000,
                         .is_folder = is_folder};
}

static tarn_error *read_exactly(int fd, const char *path, int64_t offset, size_t size_bytes, char *out) {
    for (size_t done = 0; done < size_bytes;) {
        ssize_t count = TEMP_FAILURE_RETRY(pread(fd, out + done, size_bytes - done, offset + (off_t)done));
        if (count < 0) return read_failure(path);
        if (count == 0)
            return tarn_fail(TARN_DAMAGED,
                             "cannot read %zu bytes at offset %" PRId64 " of file \"%s\": it is too short", size_bytes,
                             offset, path);
        done += (size_t)count;
    }
    return NULL;
}

static tarn_error *local_get_at_most(tarn_store *store, tarn_arena *arena, const char *path, size_t limit_bytes,
                                     tarn_str *out) {
    (void)store;
    SCOPED(descriptor) fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) return read_failure(path);
    size_t size_bytes = (size_t)status.st_size;
    if (size_bytes > limit_bytes) return tarn_store_too_large("read", path, limit_bytes);
    char *bytes = malloc(size_bytes + 1); // an arena would end the process if there is no room
    if (!bytes) return failure("read file", path);
    tarn_arena_defer(arena, free, bytes);
    bytes[size_bytes] = '\0';
    *out = (tarn_str){bytes, size_bytes};
    return read_exactly(fd, path, 0, size_bytes, bytes);
}

static tarn_error *local_get(tarn_store *store, tarn_arena *arena, const char *path, tarn_str *out) {
    return local_get_at_most(store, arena, path, TARN_MAX_WHOLE_BYTES, out);
}

static tarn_error *local_read(tarn_store *store, const char *path, int64_t offset, size_t size_bytes, void *out) {
    (void)store;
    SCOPED(descriptor) fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? read_failure(path) : read_exactly(fd, path, offset, size_bytes, out);
}

static tarn_error *local_stat(tarn_store *store, const char *path, tarn_object *out) {
    (void)store;
    struct stat status;
    if (stat(path, &status) != 0) return read_failure(path);
    *out = describe(path, &status);
    return NULL;
}

static void close_folder(DIR **folder) {
    if (*folder) closedir(*folder);
}

static bool is_real_folder(DIR *parent, const struct dirent *entry) {
    if (entry->d_type != DT_UNKNOWN) return entry->d_type == DT_DIR;
    struct stat status;
    return fstatat(dirfd(parent), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode);
}

/* `path` holds the subfolder to read, with a trailing slash; names are relative from `root_size` on. */
static tarn_error *list_below(tarn_arena *arena, tarn_listing listing, tarn_buf *path, size_t root_size,
                              tarn_objects *out) {
    TRY(tarn_interrupt_check());
    __attribute__((cleanup(close_folder))) DIR *folder = opendir(tarn_buf_finish(path));
    if (!folder) return is_missing() ? NULL : failure("list folder", path->data);
    size_t folder_size = path->size;
    for (struct dirent *entry; (errno = 0, entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        path->size = folder_size;
        tarn_buf_text(path, entry->d_name);
        if (listing.recursive && is_real_folder(folder, entry)) { // a link could lead out of the folder, or in a circle
            tarn_buf_char(path, '/');
            TRY(list_below(arena, listing, path, root_size, out));
            continue;
        }
        if (listing.after && strcmp(tarn_buf_finish(path) + root_size, listing.after) <= 0) continue;
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) != 0) {
            if (is_missing()) continue; // removed meanwhile
            return failure("inspect file", tarn_buf_finish(path));
        }
        if (listing.recursive && S_ISDIR(status.st_mode)) continue;
        PUSH(arena, out, describe(tarn_text_copy(arena, tarn_buf_finish(path)), &status));
    }
    path->size = folder_size;
    return errno && !is_missing() ? failure("list folder", tarn_buf_finish(path)) : NULL;
}

static tarn_error *local_list(tarn_store *store, tarn_arena *arena, tarn_listing listing, tarn_objects *out) {
    (void)store;
    SCOPED(tarn_arena) scratch = {0};
    tarn_buf path = {.arena = &scratch};
    tarn_buf_format(&path, "%s%s", listing.folder, tarn_text_ends(listing.folder, "/") ? "" : "/");
    *out = (tarn_objects){0};
    TRY(list_below(arena, listing, &path, path.size, out));
    tarn_objects_sort(out);
    return NULL;
}

static tarn_error *sync_path(const char *path) {
    SCOPED(descriptor) fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 || fsync(fd) != 0 ? write_failure("sync", path) : NULL;
}

/* For a folder whose change readers can already see. */
static tarn_error *sync_change(const char *folder) {
    tarn_error *err = sync_path(folder);
    if (err) err->code = TARN_UNSURE; // it might not outlive a power cut
    return err;
}

static tarn_error *local_make_folder(tarn_store *store, const char *path) {
    if (!tarn_url_is_local(path))
        return tarn_fail(TARN_UNSUPPORTED, "cannot write to \"%s\": the table is on the local disk", path);
    struct stat status;
    if (stat(path, &status) == 0) {
        if (S_ISDIR(status.st_mode)) return NULL;
        return tarn_fail(TARN_INVALID, "cannot create folder \"%s\": a file has that name", path);
    }
    SCOPED(tarn_arena) scratch = {0};
    const char *parent = parent_of(&scratch, path);
    if (is_missing() && strcmp(parent, path) != 0) TRY(local_make_folder(store, parent));
    if (mkdir(path, 0777) != 0 && errno != EEXIST) return write_failure("create folder", path);
    tarn_error *err = sync_path(parent);
    if (err) rmdir(path); // or the next writer would take it for durable
    return err;
}

/* Syncs the files and, once each, the folders from each file's own up to the one that holds them all. */
static tarn_error *local_sync(tarn_store *store, tarn_strings paths) {
    (void)store;
    if (!paths.count) return NULL;
    SCOPED(tarn_arena) scratch = {0};
    const char *top = parent_of(&scratch, paths.items[0]);
    EACH(path, paths) {
        TRY(tarn_interrupt_check());
        TRY(sync_path(*path));
        while (strlen(top) > 1 && !tarn_url_below(top, *path)) top = parent_of(&scratch, top);
    }
    // DuckDB makes partition folders without syncing their parents. Their names are COLUMN=VALUE.
    while (strchr(tarn_url_file_name(top), '=')) top = parent_of(&scratch, top);
    tarn_map synced = {.arena = &scratch};
    EACH(path, paths) {
        const char *folder = parent_of(&scratch, *path);
        for (; strlen(folder) >= strlen(top) && !tarn_map_get(&synced, tarn_str_of(folder));
             folder = parent_of(&scratch, folder)) {
            tarn_map_put(&synced, tarn_str_of(folder), folder);
            TRY(sync_path(folder));
        }
    }
    return NULL;
}

typedef struct {
    tarn_upload base;
    tarn_arena arena;
    const char *path, *folder, *temporary;
    int fd;
    bool failed;
} local_upload;

static tarn_error *upload_write(tarn_upload *base, tarn_str bytes) {
    local_upload *upload = (local_upload *)base;
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(upload->fd, bytes.data + done, bytes.size - done));
        upload->failed |= count < 0;
        if (count < 0) return write_failure("write file", upload->path);
        done += (size_t)count;
    }
    // Starts the disk on a large file now, which leaves less for the sync at its end to wait for.
    if (bytes.size >= 1 << 20) sync_file_range(upload->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return NULL;
}

static tarn_error *link_failure(const char *path) {
    if (errno == EEXIST) return tarn_fail(TARN_EXISTS, "cannot create file \"%s\": it already exists", path);
    bool no_links = errno == EPERM || errno == ENOTSUP || errno == ENOSYS;
    tarn_error *err = write_failure("create file", path);
    return no_links ? tarn_error_hint(err, "Commits need hard links. Keep the table on a file system that has them, "
                                           "or name it by its cloud URL.")
                    : err;
}

static tarn_error *publish(local_upload *upload, bool replace) {
    if (upload->failed) return tarn_fail(TARN_IO, "cannot finish file \"%s\": a write failed", upload->path);
    if (fsync(upload->fd) != 0) return write_failure("write file", upload->path);
    if (replace && rename(upload->temporary, upload->path) != 0) return write_failure("write file", upload->path);
    if (!replace && link(upload->temporary, upload->path) != 0) {
        // link(2), "BUGS": over NFS it can report a failure after it worked, which the link count shows.
        struct stat status;
        int cause = errno;
        bool worked = fstat(upload->fd, &status) == 0 && status.st_nlink == 2;
        errno = cause;
        if (!worked) return link_failure(upload->path);
    }
    return sync_change(upload->folder);
}

static tarn_error *upload_finish(tarn_upload *base) {
    return publish((local_upload *)base, true);
}

static void upload_close(tarn_upload *base) {
    local_upload *upload = (local_upload *)base;
    if (upload->fd >= 0) {
        close(upload->fd);
        unlink(upload->temporary);
    }
    tarn_arena arena = upload->arena;
    tarn_arena_release(&arena);
}

static const tarn_upload_ops upload_ops = {.write = upload_write, .finish = upload_finish, .close = upload_close};

static tarn_error *local_begin_upload(tarn_store *store, const char *path, tarn_upload **out) {
    SCOPED(tarn_arena) arena = {0};
    local_upload *upload = NEW(&arena, local_upload);
    upload->base.ops = &upload_ops;
    upload->path = tarn_text_copy(&arena, path);
    upload->folder = parent_of(&arena, path);
    upload->temporary = tarn_text_format(&arena, "%s/.tarn-%s.tmp", upload->folder, tarn_random_uuid(&arena));
    TRY(local_make_folder(store, upload->folder));
    upload->fd = open(upload->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (upload->fd < 0) return write_failure("write file", path);
    upload->arena = arena;
    arena = (tarn_arena){0};
    *out = &upload->base;
    return NULL;
}

static tarn_error *write_whole(tarn_store *store, const char *path, tarn_str bytes, bool replace) {
    tarn_upload *upload = NULL;
    TRY(tarn_store_check_writable_size(path, bytes));
    TRY(local_begin_upload(store, path, &upload));
    tarn_error *err = upload_write(upload, bytes);
    if (!err) err = publish((local_upload *)upload, replace);
    upload_close(upload);
    return err;
}

static tarn_error *local_put(tarn_store *store, const char *path, tarn_str bytes) {
    return write_whole(store, path, bytes, true);
}

static tarn_error *local_create(tarn_store *store, const char *path, tarn_str bytes) {
    return write_whole(store, path, bytes, false);
}

static tarn_error *local_remove(tarn_store *store, tarn_strings paths) {
    (void)store;
    EACH(path, paths)
        if (unlink(*path) != 0 && !is_missing()) return write_failure("remove file", *path);
    return NULL;
}

static tarn_error *local_rename(tarn_store *store, const char *from, const char *to) {
    SCOPED(tarn_arena) scratch = {0};
    const char *new_parent = parent_of(&scratch, to);
    TRY(local_make_folder(store, new_parent));
    if (rename(from, to) == 0) {
        TRY(sync_change(new_parent));
        return sync_change(parent_of(&scratch, from));
    }
    if (errno == ENOTEMPTY || errno == EEXIST)
        return tarn_fail(TARN_EXISTS, "cannot rename \"%s\": \"%s\" is not empty", from, to);
    if (errno == EXDEV) return tarn_fail(TARN_UNSUPPORTED, "cannot rename \"%s\": \"%s\" is on another disk", from, to);
    return write_failure("rename", from);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path) != 0 && !is_missing() ? -1 : 0;
}

static tarn_error *remove_tree(const char *folder) {
    if (nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0 || is_missing()) return NULL;
    return write_failure("remove folder", folder);
}

/* Takes what an earlier crash left, too. */
static void remove_discarded(tarn_arena *arena, const char *parent) {
    __attribute__((cleanup(close_folder))) DIR *folder = opendir(parent);
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (tarn_text_starts(entry->d_name, DISCARDED))
            tarn_warn_error(remove_tree(tarn_url_join(arena, parent, entry->d_name)));
}

/* The folder loses its name first, so that a crash leaves all of it or none. A disk that is too full for a new name
 * can still be emptied. */
static tarn_error *local_remove_folder(tarn_store *store, const char *folder) {
    (void)store;
    SCOPED(tarn_arena) scratch = {0};
    const char *parent = parent_of(&scratch, folder);
    if (rename(folder, tarn_text_format(&scratch, "%s/" DISCARDED "%s", parent, tarn_random_uuid(&scratch))) != 0) {
        if (is_missing()) return NULL;
        TRY(remove_tree(folder));
        remove_discarded(&scratch, parent);
        tarn_warn_error(sync_change(parent));
        return NULL;
    }
    tarn_error *err = sync_change(parent);
    remove_discarded(&scratch, parent);
    return err;
}

static int remove_if_empty(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)place;
    return kind != FTW_DP || rmdir(path) == 0 || errno == ENOTEMPTY || errno == EEXIST || is_missing() ? 0 : -1;
}

static tarn_error *local_remove_empty_folders(tarn_store *store, const char *folder) {
    (void)store;
    if (nftw(folder, remove_if_empty, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0 || is_missing()) return NULL;
    return write_failure("remove folder", folder);
}

static void local_destroy(tarn_store *store) {
    (void)store;
}

static const tarn_store_ops local_ops = {
    .get = local_get,
    .get_at_most = local_get_at_most,
    .read = local_read,
    .stat = local_stat,
    .list = local_list,
    .put = local_put,
    .create = local_create,
    .upload = local_begin_upload,
    .remove = local_remove,
    .rename = local_rename,
    .remove_folder = local_remove_folder,
    .remove_empty_folders = local_remove_empty_folders,
    .make_folder = local_make_folder,
    .sync = local_sync,
    .destroy = local_destroy,
};

tarn_store *tarn_local_store_open(void) {
    static tarn_store disk = {.ops = &local_ops, .references = 1};
    return tarn_store_retain(&disk);
}
