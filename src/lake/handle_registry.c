#include "lake/handle_registry.h"

#include "base/random.h"
#include "base/str.h"

#include <pthread.h>
#include <sys/queue.h>

typedef struct loan {
    tarn_loan_kind kind;
    const char *token;
    const void *object;
    LIST_ENTRY(loan) link;
} loan;

static pthread_mutex_t loans_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, loan) loans = LIST_HEAD_INITIALIZER(loans);

static void end_loan(void *ended) {
    pthread_mutex_lock(&loans_lock);
    LIST_REMOVE((loan *)ended, link);
    pthread_mutex_unlock(&loans_lock);
}

const char *tarn_loan_make(tarn_arena *arena, tarn_loan_kind kind, const void *object) {
    loan *made = NEW(arena, loan);
    *made = (loan){.kind = kind, .token = tarn_random_uuid(arena), .object = object};
    pthread_mutex_lock(&loans_lock);
    LIST_INSERT_HEAD(&loans, made, link);
    pthread_mutex_unlock(&loans_lock);
    tarn_arena_defer(arena, end_loan, made);
    return made->token;
}

const void *tarn_loan_find(tarn_loan_kind kind, const char *token) {
    pthread_mutex_lock(&loans_lock);
    const loan *each = LIST_FIRST(&loans);
    while (each && !(each->kind == kind && tarn_text_equal(each->token, token))) each = LIST_NEXT(each, link);
    const void *object = each ? each->object : NULL;
    pthread_mutex_unlock(&loans_lock);
    return object;
}
