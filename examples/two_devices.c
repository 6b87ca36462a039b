/* The VMM's side of libverbena: two guests get a device each, and one sends the other a message.
 *
 *   two_devices                      the devices run in this process
 *   two_devices A.SOCK B.SOCK        they are those of a running `verbena serve`
 *   two_devices --save FILE          the guests are saved while the message is under way
 *   two_devices --restore FILE       they go on from there
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>
#include <verbena.h>

#include "guest.h"

enum { ram_size = 1 << 20 };

static void check(verbena_status status) {
  if (status == VERBENA_OK) return;
  fprintf(stderr, "%s\n", verbena_last_error());
  exit(1);
}

static void log_line(void* opaque, verbena_log_level level, const char* line) {
  (void)opaque;
  if (level >= VERBENA_LOG_WARNING) fprintf(stderr, "verbena: %s\n", line);
}

/* A real VMM makes these two calls when a vCPU exits on an access to one of the device's BARs. */

uint32_t mmio_read(struct guest* guest, uint32_t bar, uint64_t offset) {
  uint64_t value = 0;
  check(verbena_bar_read(guest->device, bar, offset, 4, &value));
  return (uint32_t)value;
}

void mmio_write(struct guest* guest, uint32_t bar, uint64_t offset, uint32_t value) {
  check(verbena_bar_write(guest->device, bar, offset, 4, value));
}

static void plug_in(struct guest* guest, verbena_runtime* runtime, const char* name,
                    const char* socket) {
  if (socket != NULL) {
    check(verbena_device_attach(runtime, socket, NULL, &guest->device));
  } else {
    const verbena_setting settings[] = {{"name", name}, {"mtu", "4096"}};
    const verbena_device_config config = {
        .size = sizeof config, .settings = settings, .setting_count = 2};
    check(verbena_device_create(runtime, &config, &guest->device));
  }

  const int ram = memfd_create(name, MFD_CLOEXEC);
  if (ram < 0 || ftruncate(ram, ram_size) != 0) die("cannot make the guest's RAM");
  guest->ram = mmap(NULL, ram_size, PROT_READ | PROT_WRITE, MAP_SHARED, ram, 0);
  if (guest->ram == MAP_FAILED) die("cannot map the guest's RAM");
  check(verbena_memory_map_fd(guest->device, 0, ram_size, ram, 0, 0));
  close(ram);

  /* Under KVM, each of these would also be an irqfd. */
  for (uint32_t vector = 0; vector < VERBENA_VECTOR_COUNT; ++vector) {
    guest->interrupts[vector] = eventfd(0, EFD_CLOEXEC);
    check(verbena_interrupt_set_eventfd(guest->device, vector, guest->interrupts[vector]));
  }

  /* The guest's firmware turns on memory decoding and bus mastering in the command register. */
  check(verbena_config_write(guest->device, 0x04, 2, 0x6));
}

static void unplug(struct guest* guest) {
  check(verbena_device_destroy(guest->device));
  munmap(guest->ram, ram_size);
  for (int vector = 0; vector < VERBENA_VECTOR_COUNT; ++vector) close(guest->interrupts[vector]);
}

/* A snapshot has, for each guest: what stands for its vCPU, its RAM, and its device's state. */

static void save(const struct guest* guest, FILE* file) {
  void* state = NULL;
  size_t size = 0;
  check(verbena_device_save(guest->device, &state, &size));
  if (!fwrite(&guest->driver, sizeof guest->driver, 1, file) ||
      !fwrite(guest->ram, ram_size, 1, file) || !fwrite(&size, sizeof size, 1, file) ||
      !fwrite(state, size, 1, file) || fflush(file) != 0) {
    die("cannot write the snapshot");
  }
  free(state);
}

static void restore(struct guest* guest, FILE* file) {
  void* state = NULL;
  size_t size = 0;
  if (!fread(&guest->driver, sizeof guest->driver, 1, file) ||
      !fread(guest->ram, ram_size, 1, file) || !fread(&size, sizeof size, 1, file) ||
      (state = malloc(size)) == NULL || !fread(state, size, 1, file)) {
    die("cannot read the snapshot");
  }
  check(verbena_device_restore(guest->device, state, size));
  free(state);
}

int main(int argc, char** argv) {
  if (argc != 1 && argc != 3)
    die("usage: two_devices [A.SOCK B.SOCK | --save FILE | --restore FILE]");
  const int saves = argc == 3 && strcmp(argv[1], "--save") == 0;
  const int restores = argc == 3 && strcmp(argv[1], "--restore") == 0;
  const int attaches = argc == 3 && !saves && !restores;
  FILE* snapshot = saves || restores ? fopen(argv[2], saves ? "wb" : "rb") : NULL;
  if ((saves || restores) && snapshot == NULL) die("cannot open the snapshot");

  const verbena_runtime_config config = {.size = sizeof config, .log = log_line};
  verbena_runtime* runtime = NULL;
  check(verbena_runtime_create(&config, &runtime));

  struct guest a = {.host_number = 1};
  struct guest b = {.host_number = 2};
  plug_in(&a, runtime, "a", attaches ? argv[1] : NULL);
  plug_in(&b, runtime, "b", attaches ? argv[2] : NULL);

  if (restores) {
    restore(&a, snapshot);
    restore(&b, snapshot);
    check(verbena_device_resume(a.device));
    check(verbena_device_resume(b.device));
  } else {
    guest_boot(&a);
    guest_boot(&b);
    guest_connect(&a, &b);
    guest_connect(&b, &a);
    guest_post_send(&a, "hello over RDMA");
  }

  if (saves) {
    check(verbena_device_pause(a.device));
    check(verbena_device_pause(b.device));
    save(&a, snapshot);
    save(&b, snapshot);
    puts("saved, while a's send waits for a receive");
  } else {
    guest_post_receive(&b);
    printf("b received: %s\n", guest_wait(&b));
    guest_wait(&a);
    verbena_stats stats = {.size = sizeof stats};
    check(verbena_device_stats(a.device, &stats));
    printf("a sent %llu bytes\n", (unsigned long long)stats.bytes_sent);
  }

  if (snapshot != NULL) fclose(snapshot);
  unplug(&a);
  unplug(&b);
  check(verbena_runtime_destroy(runtime));
  return 0;
}
