/* A stand-in for a guest and its vmw_pvrdma driver. A real VMM needs nothing like it. */
#ifndef GUEST_H
#define GUEST_H

#include <stdint.h>
#include <verbena.h>

struct guest {
  /* Set by the VMM. */
  verbena_device* device;
  uint8_t* ram; /* guest address 0 */
  int interrupts[VERBENA_VECTOR_COUNT];
  uint8_t host_number; /* its address is 10.0.0.N */

  struct {
    uint32_t free_address, command_slot, response_slot, buffer, lkey;
    uint32_t cq, cq_pages, qp, qp_number, qp_pages;
  } driver;
};

/* Supplied by the VMM. */
uint32_t mmio_read(struct guest* guest, uint32_t bar, uint64_t offset);
void mmio_write(struct guest* guest, uint32_t bar, uint64_t offset, uint32_t value);

/* Probes the device, and makes a reliable QP that is good for one work request. */
void guest_boot(struct guest* guest);
void guest_connect(struct guest* guest, const struct guest* peer);
void guest_post_receive(struct guest* guest);
void guest_post_send(struct guest* guest, const char* text);
/* Sleeps until the work request has completed, and returns the text in the guest's buffer. */
const char* guest_wait(struct guest* guest);

_Noreturn void die(const char* cause);

#endif
