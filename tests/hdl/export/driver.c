/* Uses every function of the driver for `fit`, and prints four results. */
#include <math.h>
#include <stdio.h>

#include "soc.h"
#define FIT_READ(core, offset) bus_read((core) + (offset))
#define FIT_WRITE(core, offset, word) bus_write((core) + (offset), word)
#include "fit.h"

#define CHECK(condition) if (!(condition)) return printf("failed: %s\n", #condition), 1

static void print(const fit_result *r) {
    printf("%.9g %.9g %.9g %lu %lu %d\n", r->x[0], r->x[1], r->value, (unsigned long)r->iterations,
           (unsigned long)r->evaluations, r->reached);
}

int main(void) {
    const float t[] = {0, 1, 2, 3}, y[] = {1, 2.5f, 4.5f, 7}, offset = 0.5f;
    const float lower[] = {0, -2}, upper[] = {3, 2}, endless[] = {3, INFINITY};
    const float starts[] = {1, 1, 2, -1, 0.5f, 0, 3, 2, 0, 0.25f, 1, -2};
    fit_result result;
    CHECK(fit_present(0));
    CHECK(!fit_read(0, &result));
    CHECK(fit_solve(0, 3, 20, &result) && result.done);
    print(&result);

    CHECK(!fit_set_data_t(0, t, 0) && !fit_set_data_t(0, t, 1u << 20));
    CHECK(!fit_set_bounds(0, upper, lower) && !fit_set_bounds(0, lower, endless));
    CHECK(!fit_set_starts(0, starts, FIT_PARTICLES + 1));
    CHECK(fit_set_data_t(0, t, 4) && fit_set_data_y(0, y, 4) && fit_set_data_offset(0, t));
    CHECK(fit_set_bounds(0, lower, upper) && fit_set_starts(0, starts, FIT_PARTICLES));
    CHECK(fit_set_target(0, -1));

    fit_start(0, 1, 1000000);
    while (!fit_read(0, &result)) continue;
    CHECK(!result.done && !fit_set_target(0, 0) && !fit_set_warm(0, true, 0));
    CHECK(fit_set_data_offset(0, &offset));
    fit_stop(0);
    CHECK(fit_set_target(0, 0.5f) && fit_solve(0, 7, 200, &result));
    print(&result);

    CHECK(!fit_set_warm(0, true, FIT_VARIABLES) && fit_set_warm(0, true, 1));
    CHECK(fit_solve(0, 7, 3, &result));
    print(&result);

    CHECK(!result.converged && !fit_set_tol(0, 1) && !fit_set_tol(0, NAN));
    CHECK(fit_set_warm(0, false, 0) && fit_set_target(0, -1) && fit_set_tol(0, 0.01f));
    CHECK(fit_solve(0, 7, 400, &result) && result.converged);
    print(&result);
    return 0;
}
