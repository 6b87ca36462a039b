/* Starts a bzImage with no firmware, by the 32-bit protocol in Linux's
 * Documentation/arch/x86/boot.rst. */
#define _GNU_SOURCE
#include <asm/bootparam.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "vmm.h"

/* Where things lie in RAM. The kernel unpacks itself below the initramfs. */
enum {
  gdt_at = 0x1000,
  params_at = 0x2000,
  words_at = 0x3000,
  words_size = 2048,
  low_ram_end = 0x9f000,
  kernel_at = 0x100000,
  initramfs_at = ram_size / 2,
};

/* The machine has PCI but no ACPI, keyboard or clock chip. To reboot, the guest faults thrice. */
static const char machine_words[] =
    "console=ttyS0 pci=conf1 acpi=off i8042.nokbd i8042.noaux reboot=triple panic=-1";

static uint32_t load_file(const char* path, uint8_t* place, size_t room) {
  const int file = (int)must(open(path, O_RDONLY | O_CLOEXEC), path);
  size_t size = 0;
  for (long got; (got = must(read(file, place + size, room - size), path)) > 0;)
    size += (size_t)got;
  if (size == room) die(path, "too large for the guest's RAM");
  close(file);
  return (uint32_t)size;
}

/* Fills in the kernel's header, and leaves its 32-bit part at kernel_at. */
static void load_kernel(const char* path, uint8_t* ram, struct setup_header* header) {
  uint8_t* image = ram + kernel_at;
  const uint32_t size = load_file(path, image, initramfs_at - kernel_at);
  *header = ((const struct boot_params*)image)->hdr;
  const uint32_t setup_size = (header->setup_sects + 1U) * 512;
  if (memcmp(&header->header, "HdrS", 4) != 0 || setup_size >= size) die(path, "not a bzImage");
  memmove(image, image + setup_size, size - setup_size);
}

static void enter_protected_mode(const struct vm* vm) {
  /* Selectors 0x10 and 0x18 are code and data, each over all 4 GiB. */
  const uint64_t gdt[] = {0, 0, 0x00cf9b000000ffff, 0x00cf93000000ffff};
  memcpy(vm->ram + gdt_at, gdt, sizeof gdt);
  struct kvm_segment flat = {.limit = UINT32_MAX, .present = 1, .db = 1, .s = 1, .g = 1};

  struct kvm_sregs system;
  must(ioctl(vm->vcpu, KVM_GET_SREGS, &system), "KVM_GET_SREGS");
  system.gdt = (struct kvm_dtable){.base = gdt_at, .limit = sizeof gdt - 1};
  flat.selector = 0x10;
  flat.type = 0xb;
  system.cs = flat;
  flat.selector = 0x18;
  flat.type = 0x3;
  system.ds = system.es = system.ss = flat;
  system.cr0 = 0x11; /* protection and the caches on, paging off */
  must(ioctl(vm->vcpu, KVM_SET_SREGS, &system), "KVM_SET_SREGS");

  const struct kvm_regs general = {.rip = kernel_at, .rsi = params_at, .rflags = 2};
  must(ioctl(vm->vcpu, KVM_SET_REGS, &general), "KVM_SET_REGS");
}

void load_linux(const struct vm* vm, const char* kernel, const char* initramfs, const char* words) {
  struct boot_params* params = (struct boot_params*)(vm->ram + params_at);
  load_kernel(kernel, vm->ram, &params->hdr);
  params->hdr.type_of_loader = 0xff;
  params->hdr.ramdisk_image = initramfs_at;
  params->hdr.ramdisk_size = load_file(initramfs, vm->ram + initramfs_at, ram_size - initramfs_at);

  params->hdr.cmd_line_ptr = words_at;
  if (snprintf((char*)vm->ram + words_at, words_size, "%s %s", machine_words, words) >=
      words_size) {
    die("the kernel's arguments", "too long");
  }

  enum { usable = 1 };
  params->e820_table[0] = (struct boot_e820_entry){0, low_ram_end, usable};
  params->e820_table[1] = (struct boot_e820_entry){kernel_at, ram_size - kernel_at, usable};
  params->e820_entries = 2;
  enter_protected_mode(vm);
}
