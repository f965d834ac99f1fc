/* The operations of a model's formulas that differ from C's own, as model/formulas.py defines them. */
#include "library.h"

/* A real number lies on the upper side of every branch cut. */
static inline number plain(number z) { return cimag(z) == 0 ? creal(z) : z; }

static inline number add(number a, number b) { return cabs(a + b) <= CANCELLED * cabs(a) ? 0 : a + b; }

static inline number power(number base, number exponent) {
    double n = creal(exponent);
    bool is_whole = cimag(exponent) == 0 && n == floor(n);
    if (cimag(base) == 0 && cimag(exponent) == 0 && (is_whole || creal(base) >= 0)) return pow(creal(base), n);
    if (!is_whole || fabs(n) > 100) return cpow(plain(base), exponent);
    number product = 1;
    for (int i = 0; i < fabs(n); ++i) product *= base;
    return n < 0 ? 1 / product : product;
}

static inline bool is_finite(number z) { return isfinite(creal(z)) && isfinite(cimag(z)); }

/* Whether one part of z is more than a rounding error. */
static inline bool matters(double part, number z) { return fabs(part) > 1e-13 * cabs(z); }
