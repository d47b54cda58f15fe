/* The objectives of loops.py as a C programmer would write them: in float, one point at a time.
 * `data` has the job's arrays in the order of its keywords, and `rows` is the first one's length. */

#include <math.h>

typedef float objective(const float *x, const float *const *data, int rows);

float pid(const float *x, const float *const *data, int rows) {
    const float dt = 0.05f, *lags = data[0];
    const float rates[3] = {dt / lags[0], dt / lags[1], dt / lags[2]};
    float first = 0, second = 0, output = 0, previous = 0, integral = 0, errors = 0, effort = 0;
    for (int step = 0; step < 200; step++) {
        float error = 1 - output;
        integral += x[1] * dt * error;
        float drive = x[0] * error + integral - x[2] / dt * (output - previous);
        previous = output;
        first += rates[0] * (drive - first);
        second += rates[1] * (first - second);
        output += rates[2] * (second - output);
        errors += (step + 1) * dt * fabsf(error);
        effort += drive * drive;
    }
    return dt * (errors + 0.002f * effort);
}

float battery(const float *x, const float *const *data, int rows) {
    const float *current = data[0], *drop = data[1], a1 = expf(-1 / x[2]), a2 = expf(-1 / x[4]);
    float v1 = 0, v2 = 0, total = 0;
    for (int row = 0; row < rows; row++) {
        v1 = a1 * v1 + x[1] * (1 - a1) * current[row];
        v2 = a2 * v2 + x[3] * (1 - a2) * current[row];
        float error = x[0] * current[row] + v1 + v2 - drop[row];
        total += error * error;
    }
    return total;
}

float pendulum(const float *x, const float *const *data, int rows) {
    float angle = *data[0], rate = *data[1], total = 0;
    for (int step = 0; step < 20; step++) {
        rate += 0.1f * (9.81f * sinf(angle) - 0.1f * rate + x[step]);
        angle += 0.1f * rate;
        total += angle * angle + 0.1f * rate * rate + 0.01f * x[step] * x[step];
    }
    return total;
}

/* The cart's slope at `state + dt * along`. */
static void slope(const float *state, const float *along, float dt, float force, float *out) {
    float angle = state[2] + dt * along[2], rate = state[3] + dt * along[3];
    float sine = sinf(angle), cosine = cosf(angle);
    float push = (force + 0.05f * rate * rate * sine) * (1 / 1.1f);
    float turn = (9.81f * sine - cosine * push) / (2.0f / 3 - 0.05f / 1.1f * cosine * cosine);
    out[0] = state[1] + dt * along[1];
    out[1] = push - 0.05f / 1.1f * turn * cosine;
    out[2] = rate;
    out[3] = turn;
}

float cart_pole(const float *x, const float *const *data, int rows) {
    const float dt = 0.05f, weights[4] = {1, 0.1f, 10, 0.1f};
    float state[4] = {data[0][0], data[0][1], data[0][2], data[0][3]}, k[4][4], total = 0;
    for (int step = 0; step < 25; step++) {
        slope(state, state, 0, x[step], k[0]);
        slope(state, k[0], dt / 2, x[step], k[1]);
        slope(state, k[1], dt / 2, x[step], k[2]);
        slope(state, k[2], dt, x[step], k[3]);
        for (int i = 0; i < 4; i++) {
            state[i] += dt / 6 * (k[0][i] + 2 * k[1][i] + 2 * k[2][i] + k[3][i]);
            total += weights[i] * state[i] * state[i];
        }
        total += 0.01f * x[step] * x[step];
    }
    return total;
}

static int cell(float metres) {
    int index = (int)(metres * 10);
    return index < 0 ? 0 : index > 63 ? 63 : index;
}

float scan_match(const float *x, const float *const *data, int rows) {
    const float *point = data[0], *grid = data[1], cosine = cosf(x[2]), sine = sinf(x[2]);
    float total = 0;
    for (int row = 0; row < rows; row++, point += 2) {
        int i = cell(point[0] * cosine - point[1] * sine + x[0]);
        int j = cell(point[0] * sine + point[1] * cosine + x[1]);
        total += grid[64 * i + j];
    }
    return total / rows;
}

void evaluate(objective *f, const float *points, int count, int variables,
              const float *const *data, int rows, float *values) {
    for (int i = 0; i < count; i++)
        values[i] = f(points + i * variables, data, rows);
}
