// Goes before soc.cpp. It gives the core one packet after another, and queues the results' words.
#include <deque>
#include <vector>

static std::vector<uint32_t> packet;  // which is sent over and over
static std::deque<uint32_t> received;
static uint32_t sent;  // words

struct Streaming : Vtop {
    void eval() {
        const bool rising = clk && !rst;
        if (rising && m_axis_result_tvalid) received.push_back(m_axis_result_tdata);
        sent += rising && s_axis_data_tvalid && s_axis_data_tready;
        Vtop::eval();
        m_axis_result_tready = 1;
        s_axis_data_tvalid = !packet.empty();
        if (packet.empty()) return;
        s_axis_data_tdata = packet[sent % packet.size()];
        s_axis_data_tlast = (sent + 1) % packet.size() == 0;
    }
};
#define Vtop Streaming

extern "C" void dma_repeat(const uint32_t *words, uint32_t count) { packet.assign(words, words + count); }

extern "C" uint32_t dma_words_sent() { return sent; }

extern "C" bool dma_receive(uint32_t *words, uint32_t count) {
    if (received.size() < count) return false;
    for (; count--; received.pop_front()) *words++ = received.front();
    return true;
}
