/* Makes the VM, and runs its vCPU until the guest reboots. Linux describes the calls in
 * Documentation/virt/kvm/api.rst. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm.h"

void die(const char* what, const char* why) {
  fprintf(stderr, "kvm_vmm: %s: %s\n", what, why);
  exit(1);
}

long must(long result, const char* what) {
  if (result < 0) die(what, strerror(errno));
  return result;
}

void* map_shared(int fd, uint64_t offset, uint64_t size) {
  void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
  if (memory == MAP_FAILED) die("mmap", strerror(errno));
  return memory;
}

void set_slot(const struct vm* vm, uint32_t slot, uint64_t address, uint64_t size, void* host) {
  const struct kvm_userspace_memory_region region = {.slot = slot,
                                                     .guest_phys_addr = address,
                                                     .memory_size = size,
                                                     .userspace_addr = (uintptr_t)host};
  must(ioctl(vm->fd, KVM_SET_USER_MEMORY_REGION, &region), "KVM_SET_USER_MEMORY_REGION");
}

/* The guest gets all that KVM can offer. */
static void describe_cpu(int kvm, int vcpu) {
  enum { most_leaves = 256 };
  struct kvm_cpuid2* cpuid = calloc(1, sizeof *cpuid + most_leaves * sizeof cpuid->entries[0]);
  if (cpuid == NULL) die("calloc", strerror(errno));
  cpuid->nent = most_leaves;
  must(ioctl(kvm, KVM_GET_SUPPORTED_CPUID, cpuid), "KVM_GET_SUPPORTED_CPUID");
  for (struct kvm_cpuid_entry2* leaf = cpuid->entries; leaf < cpuid->entries + cpuid->nent;
       ++leaf) {
    if (leaf->function != 1) continue;
    leaf->ebx &= 0x00ffffff; /* APIC 0 */
    leaf->ecx |= 1U << 31;   /* there is a hypervisor, so Linux looks for KVM's clock */
  }
  must(ioctl(vcpu, KVM_SET_CPUID2, cpuid), "KVM_SET_CPUID2");
  free(cpuid);
}

static struct vm create_vm(int kvm) {
  struct vm vm = {.fd = (int)must(ioctl(kvm, KVM_CREATE_VM, 0), "KVM_CREATE_VM")};
  const struct kvm_pit_config timer = {.flags = KVM_PIT_SPEAKER_DUMMY};
  must(ioctl(vm.fd, KVM_SET_TSS_ADDR, 0xfffbd000UL), "KVM_SET_TSS_ADDR");
  must(ioctl(vm.fd, KVM_CREATE_IRQCHIP, 0), "KVM_CREATE_IRQCHIP");
  must(ioctl(vm.fd, KVM_CREATE_PIT2, &timer), "KVM_CREATE_PIT2");

  /* RAM is a file, so that a device in another process can map it too. */
  vm.ram_fd = (int)must(memfd_create("ram", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create");
  must(ftruncate(vm.ram_fd, ram_size), "ftruncate");
  must(fcntl(vm.ram_fd, F_ADD_SEALS, F_SEAL_SHRINK), "F_ADD_SEALS");
  vm.ram = map_shared(vm.ram_fd, 0, ram_size);
  set_slot(&vm, ram_slot, 0, ram_size, vm.ram);

  vm.vcpu = (int)must(ioctl(vm.fd, KVM_CREATE_VCPU, 0), "KVM_CREATE_VCPU");
  describe_cpu(kvm, vm.vcpu);
  return vm;
}

static struct access access_at(uint64_t address, uint32_t size, bool is_write, const void* data) {
  struct access access = {address, size, is_write, is_write ? 0 : UINT64_MAX};
  if (is_write) memcpy(&access.value, data, size);
  return access;
}

static void run_guest(const struct vm* vm, struct kvm_run* run, struct card* card) {
  struct console console = {0};
  for (;;) {
    const int result = ioctl(vm->vcpu, KVM_RUN, 0);
    if (result < 0 && errno == EINTR) continue;
    must(result, "KVM_RUN");

    if (run->exit_reason == KVM_EXIT_IO) {
      uint8_t* data = (uint8_t*)run + run->io.data_offset;
      for (uint32_t done = 0; done < run->io.count; ++done, data += run->io.size) {
        struct access access =
            access_at(run->io.port, run->io.size, run->io.direction == KVM_EXIT_IO_OUT, data);
        console_port(vm, &console, &access);
        card_port(card, &access);
        memcpy(data, &access.value, access.size);
      }
    } else if (run->exit_reason == KVM_EXIT_MMIO) {
      struct access access =
          access_at(run->mmio.phys_addr, run->mmio.len, run->mmio.is_write, run->mmio.data);
      card_memory(card, &access);
      memcpy(run->mmio.data, &access.value, access.size);
    } else if (run->exit_reason == KVM_EXIT_SHUTDOWN) {
      return;
    } else {
      fprintf(stderr, "kvm_vmm: the vCPU stopped with KVM's exit reason %u\n", run->exit_reason);
      exit(1);
    }
  }
}

int main(int argc, char** argv) {
  if (argc != 4 && argc != 5) die("usage", "kvm_vmm KERNEL INITRAMFS KERNEL_ARGUMENTS [SOCKET]");
  setvbuf(stdout, NULL, _IOLBF, 0);
  const int kvm = (int)must(open("/dev/kvm", O_RDWR | O_CLOEXEC), "/dev/kvm");
  struct vm vm = create_vm(kvm);
  const long run_size = must(ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0), "KVM_GET_VCPU_MMAP_SIZE");
  load_linux(&vm, argv[1], argv[2], argv[3]);

  struct card card;
  card_plug(&card, &vm, argv[4]);
  run_guest(&vm, map_shared(vm.vcpu, 0, (uint64_t)run_size), &card);
  card_unplug(&card);
  return 0;
}
