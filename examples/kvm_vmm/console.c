/* As much of a 16450 serial port as Linux needs to print. */
#include <linux/serial_reg.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "vmm.h"

enum { first_port = 0x3f8, irq = 4 };

/* A byte is sent at once, so the only interrupt says that there is room for the next. */
static void set_interrupt(const struct vm* vm, struct console* console, bool has_news) {
  const bool level = has_news && (console->registers[UART_IER] & UART_IER_THRI);
  if (level == console->is_interrupting) return;
  console->is_interrupting = level;
  const struct kvm_irq_level line = {.irq = irq, .level = level};
  must(ioctl(vm->fd, KVM_IRQ_LINE, &line), "KVM_IRQ_LINE");
}

void console_port(const struct vm* vm, struct console* console, struct access* access) {
  const uint64_t index = access->address - first_port;
  if (index >= sizeof console->registers) return;
  const bool is_divisor = index <= UART_DLM && (console->registers[UART_LCR] & UART_LCR_DLAB);
  if (is_divisor) return;

  if (access->is_write) {
    console->registers[index] = (uint8_t)access->value;
    if (index == UART_TX && access->value != '\r') putchar((int)access->value);
    if (index == UART_TX || index == UART_IER) set_interrupt(vm, console, true);
  } else if (index == UART_IIR) {
    access->value = console->is_interrupting ? UART_IIR_THRI : UART_IIR_NO_INT;
    set_interrupt(vm, console, false);
  } else {
    access->value = index == UART_LSR ? UART_LSR_THRE | UART_LSR_TEMT : console->registers[index];
  }
}
