#include "metastore/internal/libpq.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

struct tarn_libpq tarn_pq;
static char problem[512];

static void load(void) {
    void *library = dlopen("libpq.so.5", RTLD_NOW);
    bool is_whole = library;
#define LOAD(result, name, parameters) is_whole = is_whole && (tarn_pq.name = dlsym(library, "PQ" #name));
    LIBPQ_FUNCTIONS(LOAD)
    if (!is_whole) (void)snprintf(problem, sizeof problem, "%s", dlerror());
}

tarn_error *tarn_libpq_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!*problem) return NULL;
    return tarn_error_hint(tarn_fail(TARN_UNSUPPORTED, "cannot load PostgreSQL's client library: %s", problem),
                           "Install it: libpq5 on Debian and Ubuntu, libpq on Fedora.");
}
