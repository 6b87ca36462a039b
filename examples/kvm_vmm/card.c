/* The RDMA card, alone on the PCI bus. The steps are those of docs/embedding.md. */
#include <inttypes.h>
#include <linux/pci_regs.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "vmm.h"

enum { config_address_port = 0xcf8, config_data_port = 0xcfc };

static void check(verbena_status status) {
  if (status != VERBENA_OK) die("libverbena", verbena_last_error());
}

/* Step 4. The device keeps the MSI-X table, so each message comes ready to send. This runs on a
 * thread of the library. KVM refuses a message that is addressed to no vCPU, which then is lost. */
static void send_interrupt(void* opaque, uint32_t vector, uint64_t address, uint32_t data) {
  (void)vector;
  const struct vm* vm = opaque;
  const struct kvm_msi message = {
      .address_lo = (uint32_t)address, .address_hi = (uint32_t)(address >> 32), .data = data};
  ioctl(vm->fd, KVM_SIGNAL_MSI, &message);
}

void card_plug(struct card* card, struct vm* vm, const char* socket) {
  *card = (struct card){.vm = vm};
  /* Step 1. */
  check(verbena_runtime_create(NULL, &card->runtime));

  /* Step 2. */
  const verbena_setting model = {"model", "mlx5"};
  const verbena_device_config config = {.size = sizeof config,
                                        .settings = &model,
                                        .setting_count = 1,
                                        .opaque = vm,
                                        .interrupt = send_interrupt,
                                        .msix_owner = VERBENA_MSIX_DEVICE};
  check(socket ? verbena_device_attach(card->runtime, socket, &config, &card->device)
               : verbena_device_create(card->runtime, &config, &card->device));

  /* Step 3. */
  check(verbena_memory_map_fd(card->device, 0, ram_size, vm->ram_fd, 0, 0));

  for (uint32_t number = 0; number < bar_count; ++number) {
    struct bar* bar = &card->bars[number];
    bar->info.size = sizeof bar->info;
    check(verbena_bar_describe(card->device, number, &bar->info));
    if (bar->info.mappable_size == 0) continue;
    bar->doorbells = map_shared(verbena_doorbell_fd(card->device), bar->info.mappable_offset,
                                bar->info.mappable_size);
  }
}

static uint64_t read_config(const struct card* card, uint32_t offset, uint32_t size) {
  uint64_t value = 0;
  check(verbena_config_read(card->device, offset, size, &value));
  return value;
}

/* Step 7. The doorbell pages are a memory slot, which moves with their BAR. */
static void move_bar(const struct vm* vm, struct bar* bar, uint64_t address) {
  if (address == bar->address) return;
  if (bar->doorbells && bar->address) set_slot(vm, doorbell_slot, 0, 0, NULL);
  bar->address = address;
  if (bar->doorbells && bar->address) {
    set_slot(vm, doorbell_slot, address + bar->info.mappable_offset, bar->info.mappable_size,
             bar->doorbells);
  }
}

/* The guest places the BARs, and turns Memory Space off while it sizes or moves them. */
static void follow_bars(struct card* card) {
  const bool is_on = read_config(card, PCI_COMMAND, 2) & PCI_COMMAND_MEMORY;
  for (uint32_t number = 0; number < bar_count; ++number) {
    struct bar* bar = &card->bars[number];
    if (bar->info.bar_size == 0) continue;
    const uint32_t width = bar->info.flags & VERBENA_BAR_IS_64_BIT ? 8 : 4;
    const uint64_t value = is_on ? read_config(card, PCI_BASE_ADDRESS_0 + 4 * number, width) : 0;
    move_bar(card->vm, bar, value & PCI_BASE_ADDRESS_MEM_MASK);
  }
}

/* Step 5. The guest names a function and a register at one port, and reaches it at another. */
void card_port(struct card* card, struct access* access) {
  if (access->address == config_address_port && access->size == 4) {
    if (access->is_write) card->config_address = (uint32_t)access->value;
    access->value = card->config_address;
    return;
  }
  const uint64_t byte = access->address - config_data_port;
  const bool is_ours = card->config_address >> 8 == 0x800000; /* enabled, and 00:00.0 */
  if (!is_ours || byte >= 4 || byte + access->size > 4) return;

  const uint32_t offset = (card->config_address & 0xfc) + (uint32_t)byte;
  if (access->is_write) {
    check(verbena_config_write(card->device, offset, access->size, access->value));
    follow_bars(card);
  } else {
    access->value = read_config(card, offset, access->size);
  }
}

/* Step 6. */
void card_memory(struct card* card, struct access* access) {
  for (uint32_t number = 0; number < bar_count; ++number) {
    const struct bar* bar = &card->bars[number];
    const uint64_t offset = access->address - bar->address;
    if (bar->address == 0 || offset >= bar->info.bar_size) continue;
    const verbena_status status =
        access->is_write
            ? verbena_bar_write(card->device, number, offset, access->size, access->value)
            : verbena_bar_read(card->device, number, offset, access->size, &access->value);
    /* KVM splits an access at a page's end, so a guest can cause one of 3 bytes. Drop that. */
    if (status != VERBENA_INVALID_ARGUMENT) check(status);
    return;
  }
}

/* Step 9. */
void card_unplug(struct card* card) {
  verbena_stats stats = {.size = sizeof stats};
  check(verbena_device_stats(card->device, &stats));
  printf("kvm_vmm: %" PRIu64 " sends, %" PRIu64 " writes, %" PRIu64 " reads\n", stats.sends,
         stats.writes, stats.reads);
  check(verbena_device_destroy(card->device));
  check(verbena_runtime_destroy(card->runtime));
}
