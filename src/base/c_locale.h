/* Tarn's text is UTF-8, and its keywords and numbers are ASCII, whatever locale the host program has chosen. In a
 * Turkish locale "ID" is not "id" in upper case, and in a German one 0.5 is not a number. So these functions of the
 * C library always use the C locale. base/macros.h brings this into every C file. */
#pragma once

#include <ctype.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

extern locale_t tarn_c_locale;

static inline int tarn_tolower(int c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static inline int tarn_toupper(int c) {
    return c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c;
}

static inline int tarn_strncasecmp(const char *a, const char *b, size_t size) {
    return strncasecmp_l(a, b, size, tarn_c_locale);
}

#undef isalnum
#undef isalpha
#undef iscntrl
#undef isgraph
#undef islower
#undef isprint
#undef ispunct
#undef isspace
#undef isupper
#undef tolower
#undef toupper
#define isalnum(c) isalnum_l(c, tarn_c_locale)
#define isalpha(c) isalpha_l(c, tarn_c_locale)
#define iscntrl(c) iscntrl_l(c, tarn_c_locale)
#define isgraph(c) isgraph_l(c, tarn_c_locale)
#define islower(c) islower_l(c, tarn_c_locale)
#define isprint(c) isprint_l(c, tarn_c_locale)
#define ispunct(c) ispunct_l(c, tarn_c_locale)
#define isspace(c) isspace_l(c, tarn_c_locale)
#define isupper(c) isupper_l(c, tarn_c_locale)
#define tolower tarn_tolower
#define toupper tarn_toupper
#define strcasecmp(a, b) strcasecmp_l(a, b, tarn_c_locale)
#define strncasecmp tarn_strncasecmp
#define strtod(text, end) strtod_l(text, end, tarn_c_locale)
#define strtof(text, end) strtof_l(text, end, tarn_c_locale)
#define strptime(text, format, time) strptime_l(text, format, time, tarn_c_locale)
