/* The numbers are byte offsets in the PVRDMA ABI; every address here fits in 32 bits. */
#include "guest.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

enum { page = 4096 };
enum { dsr_low = 0x04, dsr_high = 0x08, control = 0x0c, request = 0x10, error = 0x14, mask = 0x1c };
enum { create_pd = 2, create_mr = 4, create_cq = 6, create_qp = 9, modify_qp = 10, bind_gid = 15 };
enum { response_vector = 0, completion_vector = 2 };

struct field {
  uint32_t offset, value;
};
#define FIELDS(...) \
  (const struct field[]){__VA_ARGS__}, sizeof((struct field[]){__VA_ARGS__}) / sizeof(struct field)

_Noreturn void die(const char* cause) {
  fprintf(stderr, "%s\n", cause);
  exit(1);
}

static uint32_t load(const struct guest* guest, uint32_t address) {
  return __atomic_load_n((uint32_t*)(guest->ram + address), __ATOMIC_ACQUIRE);
}

static void store(struct guest* guest, uint32_t address, const struct field* fields, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    uint32_t* word = (uint32_t*)(guest->ram + address + fields[i].offset);
    __atomic_store_n(word, fields[i].value, __ATOMIC_RELEASE);
  }
}

static uint32_t allocate(struct guest* guest, uint32_t pages) {
  const uint32_t address = guest->driver.free_address + page;
  guest->driver.free_address += pages * page;
  return address;
}

/* A page directory with one table. */
static uint32_t describe(struct guest* guest, uint32_t address, uint32_t pages) {
  const uint32_t directory = allocate(guest, 2);
  store(guest, directory, FIELDS({0, directory + page}));
  for (uint32_t i = 0; i < pages; ++i) {
    store(guest, directory + page, FIELDS({8 * i, address + i * page}));
  }
  return directory;
}

static void await_interrupt(const struct guest* guest, int vector) {
  struct pollfd watch = {.fd = guest->interrupts[vector], .events = POLLIN};
  eventfd_t count = 0;
  if (poll(&watch, 1, 60000) != 1 || eventfd_read(watch.fd, &count) != 0) die("no interrupt came");
}

/* Returns the first word of the response. */
static uint32_t command(struct guest* guest, uint32_t code, const struct field* fields,
                        size_t count) {
  memset(guest->ram + guest->driver.command_slot, 0, page);
  store(guest, guest->driver.command_slot, FIELDS({8, code}));
  store(guest, guest->driver.command_slot, fields, count);
  mmio_write(guest, VERBENA_BAR_REGISTERS, request, 0);
  if (mmio_read(guest, VERBENA_BAR_REGISTERS, error) != 0) die("the device refused a command");
  if (code != bind_gid) await_interrupt(guest, response_vector);
  return load(guest, guest->driver.response_slot + 16);
}

/* The last two words of the GID ::ffff:10.0.0.N. */
static const uint32_t ipv4_marker = 0xffff0000;
static uint32_t ipv4_address(const struct guest* guest) {
  return 10 | (uint32_t)guest->host_number << 24;
}

static void probe(struct guest* guest) {
  const uint32_t shared = allocate(guest, 1);
  guest->driver.command_slot = allocate(guest, 1);
  guest->driver.response_slot = allocate(guest, 1);
  const uint32_t events = describe(guest, allocate(guest, 4), 4);
  const uint32_t notices = describe(guest, allocate(guest, 4), 4);
  store(guest, shared,
        FIELDS({0, 20 /* version */}, {16, guest->driver.command_slot},
               {24, guest->driver.response_slot}, {32, 4}, {40, events}, {48, 4}, {56, notices}));
  mmio_write(guest, VERBENA_BAR_REGISTERS, dsr_low, shared);
  mmio_write(guest, VERBENA_BAR_REGISTERS, dsr_high, 0);
  mmio_write(guest, VERBENA_BAR_REGISTERS, mask, 0);
  mmio_write(guest, VERBENA_BAR_REGISTERS, control, 0 /* activate */);
  if (mmio_read(guest, VERBENA_BAR_REGISTERS, error) != 0) die("the device would not start");
}

void guest_boot(struct guest* guest) {
  probe(guest);
  command(guest, bind_gid, FIELDS({36, ipv4_marker}, {40, ipv4_address(guest)}, {44, 2 /* v2 */}));
  const uint32_t pd = command(guest, create_pd, NULL, 0);
  command(guest, create_mr, FIELDS({40, pd}, {44, 1 /* local write */}, {48, 1 /* all memory */}));
  guest->driver.lkey = load(guest, guest->driver.response_slot + 20);
  guest->driver.buffer = allocate(guest, 1);

  guest->driver.cq_pages = allocate(guest, 2);
  const uint32_t cq_directory = describe(guest, guest->driver.cq_pages, 2);
  guest->driver.cq = command(guest, create_cq, FIELDS({16, cq_directory}, {28, 64}, {32, 2}));
  mmio_write(guest, VERBENA_BAR_DOORBELLS, 4, 1U << 30 /* arm */ | guest->driver.cq);

  /* A page of indices, a page of sends and a page of receives. */
  guest->driver.qp_pages = allocate(guest, 3);
  const uint32_t qp_directory = describe(guest, guest->driver.qp_pages, 3);
  guest->driver.qp_number = command(
      guest, create_qp,
      FIELDS({16, qp_directory}, {24, pd}, {28, guest->driver.cq}, {32, guest->driver.cq}, {40, 32},
             {44, 32}, {48, 1}, {52, 1}, {68, 3 | 1 << 16 /* pages */}, {72, 2 << 24 /* RC */}));
  guest->driver.qp = load(guest, guest->driver.response_slot + 20);
}

void guest_connect(struct guest* guest, const struct guest* peer) {
  /* To INIT, RTR and RTS, each with the mask of the attributes that verbs requires. */
  command(guest, modify_qp,
          FIELDS({16, guest->driver.qp}, {20, 0x39}, {24, 1}, {68, 1 << 8 /* port */}));
  command(guest, modify_qp,
          FIELDS({16, guest->driver.qp}, {20, 0x129181}, {24, 2}, {32, 3 /* MTU 1024 */},
                 {52, peer->driver.qp_number}, {112, ipv4_marker}, {116, ipv4_address(peer)},
                 {124, 64 << 8 /* hop limit */}, {132, 1 << 24 /* GRH */}, {136, 1 /* port */}));
  command(guest, modify_qp,
          FIELDS({16, guest->driver.qp}, {20, 0x12e01}, {24, 3},
                 {68, 14 << 16 | 7 << 24 /* retries */}, {72, 7 /* RNR retries */}));
}

void guest_post_receive(struct guest* guest) {
  store(guest, guest->driver.qp_pages + 2 * page,
        FIELDS({8, 1 /* SGE */}, {16, guest->driver.buffer}, {24, page - 1},
               {28, guest->driver.lkey}));
  store(guest, guest->driver.qp_pages, FIELDS({8, 1 /* tail */}));
  mmio_write(guest, VERBENA_BAR_DOORBELLS, 0, 1U << 31 | guest->driver.qp);
}

void guest_post_send(struct guest* guest, const char* text) {
  const size_t length = strlen(text);
  if (length >= page) die("the text is too long");
  memcpy(guest->ram + guest->driver.buffer, text, length + 1);
  store(guest, guest->driver.qp_pages + page,
        FIELDS({8, 1 /* SGE */}, {16, 2 /* send */}, {20, 2 /* signalled */},
               {80, guest->driver.buffer}, {88, (uint32_t)length}, {92, guest->driver.lkey}));
  store(guest, guest->driver.qp_pages, FIELDS({0, 1 /* tail */}));
  mmio_write(guest, VERBENA_BAR_DOORBELLS, 0, 1U << 30 | guest->driver.qp);
}

const char* guest_wait(struct guest* guest) {
  await_interrupt(guest, completion_vector);
  const uint32_t tail = load(guest, guest->driver.cq_pages + 8);
  const uint32_t status = load(guest, guest->driver.cq_pages + page + 20);
  if (tail != 1 || status != 0) die("the work request failed");
  return (const char*)guest->ram + guest->driver.buffer;
}
