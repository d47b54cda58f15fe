/* Prints the packet of an instance, and the fields of the result whose words are RESULT. */
#include <stdio.h>

#include "fit.h"

int main(void) {
    static fit_instance instance;
    static uint32_t packet[FIT_MOST_PACKET_WORDS];
    const float t[] = {1, 2, 3, 5}, y[] = {1, 2.5f, 4.5f, 7};
    if (fit_pack(&instance, packet) || fit_put_y(&instance, y, 0)) return 1;
    if (!fit_put_t(&instance, t, 4) || !fit_put_y(&instance, y, 4)) return 2;
    uint32_t count = fit_pack(&instance, packet);
    for (uint32_t i = 0; i < count; i++) printf("%lu ", (unsigned long)packet[i]);

    const uint32_t words[FIT_RESULT_WORDS] = {RESULT};
    fit_result r;
    if (!fit_unpack(words, &r)) return 3;
    printf("\n%.9g %.9g %.9g %lu %lu %d\n", r.x[0], r.x[1], r.value, (unsigned long)r.iterations,
           (unsigned long)r.evaluations, r.reached);
    return 0;
}
