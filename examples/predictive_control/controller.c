/* Brings a cart to rest at 0. control.py defines STEP, DRAG, ITERATIONS and STEPS. */
#include <math.h>
#include <stdio.h>

#include "soc.h"
#define MPC_READ(core, offset) bus_read((core) + (offset))
#define MPC_WRITE(core, offset, word) bus_write((core) + (offset), word)
#include "mpc.h"

#define CORE 0

static bool replan(mpc_result *plan, float position, float speed) {
    return mpc_set_data_position(CORE, &position) && mpc_set_data_speed(CORE, &speed) &&
           mpc_solve(CORE, /* seed */ 0, ITERATIONS, plan);
}

int main(void) {
    float position = 1, speed = 0;
    mpc_result plan;
    /* Each solve goes on from the last one's swarm, with every plan moved a step forward. */
    if (!mpc_present(CORE) || !mpc_set_warm(CORE, true, /* shift */ 1)) return 1;
    for (uint32_t step = 0; step < STEPS; step++) {
        uint32_t began = bus_clocks();
        if (!replan(&plan, position, speed)) return 1;
        float force = plan.x[0];
        printf("%.9g %.9g %.9g %.9g %lu\n", position, speed, plan.value, force,
               (unsigned long)(bus_clocks() - began));
        speed += STEP * (force - DRAG * speed * fabsf(speed));
        position += STEP * speed;
    }
    return 0;
}
