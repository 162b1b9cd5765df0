/* Decimals and floats as text. */
#include "table/internal/scalar.h"

#include <ctype.h>
#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__int128 tarn_power_of_ten(int exponent) {
    __int128 power = 1;
    while (exponent-- > 0) power *= 10;
    return power;
}

bool tarn_decimal_parse(const char *text, int precision, int scale, __int128 *out) {
    bool negative = *text == '-';
    text += negative || *text == '+';
    const char *end = text + strcspn(text, "eE"), *point = memchr(text, '.', (size_t)(end - text)) ?: end;
    int64_t exponent = 0;
    if (*end && (!tarn_str_to_i64(tarn_str_of(end + 1), &exponent) || exponent != (int32_t)exponent)) return false;
    if (end - text == (point != end)) return false; // no digits

    // `place` is the power of ten that a digit has in the unscaled value.
    int64_t place = (point - text) - 1 + exponent + scale;
    __int128 unscaled = 0;
    for (const char *at = text; at < end; at++) {
        if (at == point) continue;
        if (!isdigit((unsigned char)*at) || (*at != '0' && (place < 0 || place >= precision))) return false;
        if (place-- >= 0) unscaled = unscaled * 10 + (*at - '0');
    }
    if (unscaled && place >= 0) unscaled *= tarn_power_of_ten((int)place + 1);
    *out = negative ? -unscaled : unscaled;
    return true;
}

const char *tarn_decimal_format(tarn_arena *arena, __int128 unscaled, int scale) {
    size_t size = (size_t)scale + sizeof("-170141183460469231731687303715884105728.");
    char *at = NEW_ARRAY(arena, char, size) + size - 1;
    unsigned __int128 rest = unscaled < 0 ? -(unsigned __int128)unscaled : (unsigned __int128)unscaled;
    for (int place = 0; rest || place <= scale; place++, rest /= 10) {
        if (scale && place == scale) *--at = '.';
        *--at = (char)('0' + (int)(rest % 10));
    }
    if (unscaled < 0) *--at = '-';
    return at;
}

static double read_real(const char *text, tarn_kind kind, char **end) {
    return kind == TARN_FLOAT ? strtof(text, end) : strtod(text, end);
}

bool tarn_real_parse(const char *text, tarn_kind kind, double *out) {
    char *end;
    *out = read_real(text, kind, &end);
    bool overflows = isinf(*out) && strpbrk(text, "0123456789");
    return *text && !*end && !overflows && !strpbrk(text, " \t\nxX(");
}

const char *tarn_real_format(tarn_arena *arena, double real, tarn_kind kind) {
    if (isnan(real)) return "NaN";
    if (isinf(real)) return real < 0 ? "-Infinity" : "Infinity";
    locale_t hosts = uselocale(tarn_c_locale); // snprintf has no form that takes a locale
    char text[32];
    for (int digits = kind == TARN_FLOAT ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(text, sizeof(text), "%.*g", digits, real);
        if (read_real(text, kind, NULL) == real) break;
    }
    uselocale(hosts);
    return tarn_text_format(arena, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}
