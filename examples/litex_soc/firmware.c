/* Finds an arm's first pose, and then follows a moving target with warm starts. */
#include "arm.h"   /* from spso */
#include "litex.h" /* LiteX's addresses */

#define SEED 0
#define FIRST_ITERATIONS 100
#define LATER_ITERATIONS 20
#define STEPS 10

#define CSR(address) (*(volatile uint32_t *)(address))

static volatile bool solved;

static void print(const char *text) {
    for (; *text; text++) {
        while (CSR(CSR_UART_TXFULL_ADDR)) continue;
        CSR(CSR_UART_RXTX_ADDR) = *text;
    }
}

/* In hexadecimal, so that no bit is lost. */
static void print_floats(const float *values, unsigned count) {
    while (count--) {
        char text[10] = {[8] = ' '};
        uint32_t word = arm_to_word(*values++);
        for (int digit = 7; digit >= 0; digit--, word >>= 4) text[digit] = "0123456789abcdef"[word & 15];
        print(text);
    }
}

static void report(const float *target, const arm_result *result) {
    print_floats(target, 3);
    print_floats(result->x, ARM_VARIABLES);
    print_floats(&result->value, 1);
    print("\n");
}

__attribute__((interrupt("machine"), aligned(4))) static void on_interrupt(void) {
    arm_acknowledge(ARM_BASE);
    solved = true;
}

static void enable_interrupt(void) {
    CSR(CSR_ARM_EV_ENABLE_ADDR) = 1;
    __asm__ volatile("csrw mtvec, %0" ::"r"(on_interrupt));
    __asm__ volatile("csrw 0xbc0, %0" ::"r"(1u << ARM_INTERRUPT)); /* VexRiscv's mask */
    __asm__ volatile("csrs mie, %0" ::"r"(1u << 11));              /* external interrupts */
    __asm__ volatile("csrsi mstatus, 8");                          /* all interrupts */
}

static bool follow(void) {
    float target[] = {1.3f, 1.0f, 0.5f};
    arm_result result;
    if (!arm_present(ARM_BASE) || !arm_set_data_target(ARM_BASE, target)) return false;
    if (!arm_solve(ARM_BASE, SEED, FIRST_ITERATIONS, &result)) return false;

    if (!arm_set_warm(ARM_BASE, true, /* shift */ 0)) return false;
    enable_interrupt();
    for (int step = 0; step < STEPS; step++) {
        float next[] = {target[0] - 0.01f, target[1] + 0.005f, target[2]};
        solved = false;
        if (!arm_set_data_target(ARM_BASE, next)) return false;
        arm_start(ARM_BASE, SEED, LATER_ITERATIONS);
        report(target, &result); /* The CPU is free while the core works. */
        while (!solved) continue;
        if (!arm_read(ARM_BASE, &result)) return false;
        for (int i = 0; i < 3; i++) target[i] = next[i];
    }
    report(target, &result);
    return true;
}

int main(void) {
    print(follow() ? "end\n\4" : "failed\n\4");
    for (;;) continue;
}

__attribute__((naked, section(".text.start"))) void _start(void) {
    __asm__("la sp, stack_top; j main");
}
