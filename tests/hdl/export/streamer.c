/* Pauses, stops and restarts a stream that never runs dry. Prints each result after its seed. */
#include <stdio.h>

#include "soc.h"
#define FIT_READ(core, offset) bus_read((core) + (offset))
#define FIT_WRITE(core, offset, word) bus_write((core) + (offset), word)
#include "fit.h"

#define CHECK(condition) if (!(condition)) return printf("failed: %s\n", #condition), 1

void dma_repeat(const uint32_t *words, uint32_t count);
uint32_t dma_words_sent(void);
bool dma_receive(uint32_t *words, uint32_t count);

static const float t[] = {1, 2, 3, 5}, y[] = {1, 2.5f, 4.5f, 7};
static uint32_t packet[FIT_MOST_PACKET_WORDS], packet_words, results;

static void idle(uint32_t clocks) {
    for (uint32_t began = bus_clocks(); bus_clocks() - began < clocks;) fit_busy(0);
}

static void print(uint32_t seed, const fit_result *r) {
    printf("%lu %lu %.9g %.9g %.9g\n", (unsigned long)seed, (unsigned long)r->iterations, r->x[0],
           r->x[1], r->value);
}

/* Whether the stream is at rest between packets, and each one that it took has its result. */
static bool drain(uint32_t seed) {
    const uint32_t sent = dma_words_sent();
    uint32_t words[FIT_RESULT_WORDS];
    fit_result result;
    idle(300);
    for (; dma_receive(words, FIT_RESULT_WORDS); results++) {
        fit_unpack(words, &result);
        print(seed, &result);
    }
    return dma_words_sent() == sent && sent == results * packet_words;
}

int main(int count, char **arguments) {
    static fit_instance instance;
    fit_result result;
    CHECK(fit_put_t(&instance, t, 4) && fit_put_y(&instance, y, 4));
    CHECK(fit_start_stream(0, 1, 5));
    dma_repeat(packet, packet_words = fit_pack(&instance, packet));
    idle(2000);

    if (count == 3) { /* The core must refuse this write, which is then a bus fault. */
        unsigned offset, word;
        CHECK(sscanf(arguments[1], "%u", &offset) && sscanf(arguments[2], "%u", &word));
        bus_write(offset, word);
        return 0;
    }
    CHECK(!fit_set_target(0, 0) && !fit_set_data_y(0, y, 4));
    fit_pause_stream(0);
    CHECK(drain(1) && fit_set_data_t(0, t, 4) && fit_set_data_y(0, y, 4));

    CHECK(fit_start_stream(0, 2, 3));
    idle(1000);
    CHECK(fit_solve(0, 2, 7, &result) && drain(2));
    print(2, &result);

    for (uint32_t clocks = 0; clocks < 400; clocks += 3) { /* A stop meets every stage. */
        CHECK(fit_start_stream(0, 3, 1000000));
        idle(clocks);
        fit_stop(0);
        CHECK(drain(3));
    }
    CHECK(fit_start_stream(0, 4, 2));
    idle(1000);
    fit_pause_stream(0);
    CHECK(drain(4));
    return 0;
}
