// Sends packets to a core as fast as it takes them, and takes every result at once.
#include <cstdint>

// A word's bit 32 is `last`. Returns the clocks from the first word in to the last one out.
extern "C" int64_t stream(const uint64_t* in, int in_words, uint64_t* out, int out_words) {
    Vtop top;
    int64_t clocks = 0;
    top.results___05Fready = 1;
    for (int sent = 0, received = 0; received < out_words; ++clocks) {
        top.packets___05Fvalid = sent < in_words;
        top.packets___05Fpayload = sent < in_words ? in[sent] : 0;
        top.clk = 0;
        top.eval();
        sent += top.packets___05Fvalid && top.packets___05Fready;
        if (top.results___05Fvalid) out[received++] = top.results___05Fpayload;
        top.clk = 1;
        top.eval();
    }
    return clocks;
}
