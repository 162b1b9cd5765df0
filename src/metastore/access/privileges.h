/* The privileges, and what each implies. */
#pragma once

#include "metastore/metastore.h"

/* A set of Apache Polaris's privileges. One held on a catalog or a namespace holds for all that is in it. */
typedef uint32_t tarn_privileges;
enum {
    TARN_BROWSE = 1 << 0, // not granted: it comes with any privilege on the object, above it or below it
    NAMESPACE_CREATE = 1 << 1,
    NAMESPACE_DROP = 1 << 2,
    NAMESPACE_LIST = 1 << 3,
    NAMESPACE_READ_PROPERTIES = 1 << 4,
    NAMESPACE_WRITE_PROPERTIES = 1 << 5,
    TABLE_CREATE = 1 << 6,
    TABLE_DROP = 1 << 7,
    TABLE_LIST = 1 << 8,
    TABLE_READ_PROPERTIES = 1 << 9,
    TABLE_WRITE_PROPERTIES = 1 << 10,
    TABLE_READ_DATA = 1 << 11,
    TABLE_WRITE_DATA = 1 << 12,
    VIEW_CREATE = 1 << 13,
    VIEW_DROP = 1 << 14,
    VIEW_LIST = 1 << 15,
    VIEW_READ_PROPERTIES = 1 << 16,
    VIEW_WRITE_PROPERTIES = 1 << 17,
    CATALOG_READ_PROPERTIES = 1 << 18,
    CATALOG_WRITE_PROPERTIES = 1 << 19,
    CATALOG_MANAGE_ACCESS = 1 << 20,
    SERVICE_MANAGE_ACCESS = 1 << 21, // not granted: it is membership of TARN_ADMIN_ROLE, which holds all the rest too
    UNITY_SELECT = 1 << 22,          // these three are Unity Catalog's, and reach rows only together
    UNITY_MODIFY = 1 << 23,
    EXTERNAL_USE_SCHEMA = 1 << 24,
};

/* All that a grant of this name gives. 0 for an unknown name. */
tarn_privileges tarn_privileges_of(const char *name);
/* Whether only Unity Catalog has a privilege of this name. */
bool tarn_privilege_is_unitys(const char *name);
/* Adds what some of them give only together. */
tarn_privileges tarn_privileges_combine(tarn_privileges held);
/* The name of one in a set that isn't empty. */
const char *tarn_privileges_name(tarn_privileges privileges);
/* Whether a grant of this name, on or above a table or view, gives anything on it. */
bool tarn_privilege_bears_on(const char *name, const tarn_record *record);
/* Refuses an unknown name, and one that would give nothing on such a record. */
tarn_error *tarn_privilege_check(const char *name, const tarn_record *record);
