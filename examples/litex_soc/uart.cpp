// Clocks the SoC, and keeps what its UART sends until an end-of-transmission. Returns the clocks.
extern "C" int transcript(char *text, int size, int most_clocks) {
    Vtop top;
    int clocks = 0;
    top.serial_source_ready = 1;
    for (int count = 0; count < size - 1 && clocks < most_clocks; ++clocks) {
        top.clk = 0;
        top.eval();
        if (top.serial_source_valid && top.serial_source_data == '\4') break;
        if (top.serial_source_valid) text[count++] = top.serial_source_data;
        top.clk = 1;
        top.eval();
    }
    return clocks;
}
