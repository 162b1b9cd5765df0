/* The few macros that every folder uses. */
#pragma once

#ifndef __cplusplus
#include "base/c_locale.h"
#endif

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Calls TYPE_release(&variable) when the variable leaves scope, so that any line can return. */
#define SCOPED(type) __attribute__((cleanup(type##_release))) type

/* The same for a pointer: calls TYPE_close(pointer) unless it is NULL. A type opts in with TARN_OWNABLE. */
#define OWNED(type) __attribute__((cleanup(type##_close_at))) type *
#define TARN_OWNABLE(type) \
    static inline void type##_close_at(type **pointer) { \
        if (*pointer) type##_close(*pointer); \
    }

/* Takes the value out of an OWNED variable, to hand it to a new owner. */
#define STEAL(pointer) \
    ({ \
        __typeof__(pointer) stolen_ = (pointer); \
        (pointer) = NULL; \
        stolen_; \
    })

#define TARN_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define TARN_MUST_USE __attribute__((warn_unused_result))
