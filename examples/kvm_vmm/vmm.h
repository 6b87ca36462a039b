/* A small VMM for KVM on x86-64: one vCPU, a console that only prints, and one mlx5 device. */
#ifndef VMM_H
#define VMM_H

#include <linux/kvm.h>
#include <stdbool.h>
#include <stdint.h>
#include <verbena.h>

enum { ram_size = 512 << 20 };

/* KVM's memory slots. */
enum { ram_slot, doorbell_slot };

struct vm {
  int fd;
  int vcpu;
  int ram_fd;
  uint8_t* ram;
};

/* One access of the guest, to a port or to memory that is no RAM. A read starts as all ones. */
struct access {
  uint64_t address;
  uint32_t size;
  bool is_write;
  uint64_t value;
};

/* main.c */

/* Passes on a system call's result, or ends the program if that is negative. */
long must(long result, const char* what);
_Noreturn void die(const char* what, const char* why);
void* map_shared(int fd, uint64_t offset, uint64_t size);
/* A size of 0 empties the slot. */
void set_slot(const struct vm* vm, uint32_t slot, uint64_t address, uint64_t size, void* host);

/* boot.c */

void load_linux(const struct vm* vm, const char* kernel, const char* initramfs, const char* words);

/* console.c */

struct console {
  uint8_t registers[8];
  bool is_interrupting;
};

void console_port(const struct vm* vm, struct console* console, struct access* access);

/* card.c: all that has to do with libverbena. */

enum { bar_count = 6 };

struct bar {
  verbena_bar_info info;
  uint64_t address; /* where the guest has put it; 0 while it is off the bus */
  void* doorbells;  /* the part that the guest writes with no exit, if any */
};

struct card {
  struct vm* vm;
  verbena_runtime* runtime;
  verbena_device* device;
  struct bar bars[bar_count];
  uint32_t config_address;
};

/* With a `socket` the device is that of a running `verbena serve`. */
void card_plug(struct card* card, struct vm* vm, const char* socket);
void card_port(struct card* card, struct access* access);
void card_memory(struct card* card, struct access* access);
void card_unplug(struct card* card);

#endif
