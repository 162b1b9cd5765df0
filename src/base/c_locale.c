#include "base/c_locale.h"

locale_t tarn_c_locale;

__attribute__((constructor)) static void open_c_locale(void) {
    tarn_c_locale = newlocale(LC_ALL_MASK, "C", NULL);
}
