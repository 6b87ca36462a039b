/* libverbena: a paravirtual RDMA device for a VMM to embed. The guest sees VMware's PVRDMA card,
 * version 20, or with the setting model=mlx5 a card for the mlx5 drivers.
 *
 * Threads
 *   The library runs its own worker threads, and every callback runs on one of them. A callback
 *   must not block, and must not take a lock that a thread may hold while it calls the library.
 *   Each call below is marked:
 *     [waits]   returns when the workers have answered. Any thread but a worker may call it, with
 *               the VMM's locks held, and several at once. From a callback it fails with
 *               VERBENA_WRONG_THREAD.
 *     [any]     never waits. Any thread may call it at any time, callbacks included.
 *   A call that ends an object must not overlap, or be followed by, another call on that object.
 *
 * Errors
 *   A call returns VERBENA_OK or the kind of failure, and verbena_last_error() names the cause.
 *   A guest's mistake is never an error here: the guest is told, and the log says why.
 *
 * Growth
 *   A struct that begins with `size` may gain fields at its end. Zero it, then set `size` to its
 *   sizeof.
 */
#ifndef VERBENA_H
#define VERBENA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define VERBENA_API __attribute__((visibility("default")))

typedef struct verbena_runtime verbena_runtime;
typedef struct verbena_device verbena_device;

typedef enum verbena_status {
  VERBENA_OK = 0,
  VERBENA_INVALID_ARGUMENT = 1,
  VERBENA_SYSTEM_ERROR = 2, /* the host refused: memory, a descriptor, a device */
  VERBENA_WRONG_THREAD = 3
} verbena_status;

/* [any] The library's version, such as "0.1.0". */
VERBENA_API const char* verbena_version(void);

/* [any] Why this thread's last failed call failed. Valid until its next failed call. */
VERBENA_API const char* verbena_last_error(void);

/* A setting under its name in the config file, such as {"mtu", "4096"}. The library copies it. */
typedef struct verbena_setting {
  const char* key;
  const char* value;
} verbena_setting;

/* ---- Runtime: the workers, and the fabrics that join its devices ---- */

typedef enum verbena_log_level {
  VERBENA_LOG_DEBUG = 0,
  VERBENA_LOG_INFO = 1,
  VERBENA_LOG_WARNING = 2,
  VERBENA_LOG_ERROR = 3
} verbena_log_level;

typedef struct verbena_runtime_config {
  size_t size;
  const verbena_setting* settings;
  size_t setting_count;
  void* opaque; /* passed to the callbacks below */
  /* One line of the log, without a newline; also called on threads that call the library, one
   * at a time. NULL sends the log to standard error. */
  void (*log)(void* opaque, verbena_log_level level, const char* line);
  /* Runs first on each thread that the library starts. May be NULL, and may block. */
  void (*thread_started)(void* opaque, const char* name);
} verbena_runtime_config;

/* [waits] `config` may be NULL for the defaults. */
VERBENA_API verbena_status verbena_runtime_create(const verbena_runtime_config* config,
                                                  verbena_runtime** runtime);

/* [waits] Ends the runtime and its threads. Fails while it still has devices. */
VERBENA_API verbena_status verbena_runtime_destroy(verbena_runtime* runtime);

/* ---- Device: one PCI function ---- */

/* The BARs and vectors are PVRDMA's. verbena_bar_describe and verbena_vector_count tell of any
 * model, and what is said below of VERBENA_BAR_DOORBELLS holds for any model's doorbells. */
enum {
  VERBENA_BAR_MSIX = 0,      /* table at 0, pending bits at 0x2000 */
  VERBENA_BAR_REGISTERS = 1, /* a write here must be finished before the vCPU goes on */
  VERBENA_BAR_DOORBELLS = 2,
  VERBENA_BAR_COUNT = 3,
  VERBENA_VECTOR_COUNT = 3, /* command response, async event, completion */
  VERBENA_CONFIG_SPACE_SIZE = 256
};

/* Who emulates the MSI-X table. */
typedef enum verbena_msix_owner {
  /* The VMM does, with its masks and pending bits, as it would for VFIO. The device raises vector
   * numbers and takes no notice of VERBENA_BAR_MSIX or of the capability's enable and mask bits. */
  VERBENA_MSIX_VMM = 0,
  /* The device does. The VMM forwards VERBENA_BAR_MSIX and config space, and gets each message's
   * address and data. A vector raised while masked is sent when it is unmasked. */
  VERBENA_MSIX_DEVICE = 1
} verbena_msix_owner;

typedef struct verbena_gid_event {
  size_t size;
  uint8_t gid[16];    /* an IPv6 address, or IPv4 as ::ffff:a.b.c.d */
  uint32_t index;     /* in the guest's table */
  uint32_t added;     /* 1 added, 0 removed */
  const char* netdev; /* the device's `netdev` setting; may be empty */
} verbena_gid_event;

/* A bug that the sanitizer has found in a program of the guest. */
typedef struct verbena_finding {
  size_t size;
  const char* name;  /* stable, such as "buffer-changed" */
  uint32_t is_error; /* 1 an error, 0 a warning */
  uint32_t qp;       /* its number */
  const char* text;  /* for people: some lines, with a newline between each two */
} verbena_finding;

typedef struct verbena_device_config {
  size_t size;
  const verbena_setting* settings;
  size_t setting_count;
  void* opaque; /* passed to the callbacks below */
  /* Raises a vector that has no eventfd. `address` and `data` are 0 under VERBENA_MSIX_VMM. With
   * neither, the vector stays pending until an eventfd is set. May be NULL. */
  void (*interrupt)(void* opaque, uint32_t vector, uint64_t address, uint32_t data);
  /* The guest added or removed an address, or a reset removed it. May be NULL. */
  void (*gid_changed)(void* opaque, const verbena_gid_event* event);
  uint64_t msix_owner; /* a verbena_msix_owner */
  /* With model=mlx5, and neither ethernet-tap nor ethernet-socket: an Ethernet frame leaves the
   * fabric's switch, without its check sequence. It is valid during the call. May be NULL. */
  void (*frame_sent)(void* opaque, const void* frame, size_t size);
  /* With the setting `sanitize`: a new finding, which is valid during the call. Its repeats are
   * only counted. May be NULL. */
  void (*found)(void* opaque, const verbena_finding* finding);
} verbena_device_config;

/* [waits] `config` may be NULL for the defaults. */
VERBENA_API verbena_status verbena_device_create(verbena_runtime* runtime,
                                                 const verbena_device_config* config,
                                                 verbena_device** device);

/* [waits] Like verbena_device_create, for the device that `verbena serve` has at `socket`, so that
 * guests in different processes reach each other with one copy. It differs in these ways:
 *   - Its settings, log and GID events are the daemon's: `gid_changed`, `frame_sent` and `found`
 *     are never called. Other callbacks run on one more thread of the library.
 *   - The only setting that `config` may have is `model`. The call fails if the device is of
 *     another model than that, or than pvrdma if it is not set.
 *   - Memory is mapped by descriptor only.
 *   - A doorbell is a write to the socket, which waits if the daemon is far behind. One that arms
 *     a CQ takes a lock, and waits for the daemon's answer.
 *   - Once the daemon has ended, or kept silent for 30 s, calls fail with VERBENA_SYSTEM_ERROR. */
VERBENA_API verbena_status verbena_device_attach(verbena_runtime* runtime, const char* socket,
                                                 const verbena_device_config* config,
                                                 verbena_device** device);

/* [waits] Ends the device. Once it returns, guest memory is left alone and no callback runs. */
VERBENA_API verbena_status verbena_device_destroy(verbena_device* device);

/* [waits] A PCI function reset: frees all that the guest made. Mappings and eventfds stay. */
VERBENA_API verbena_status verbena_device_reset(verbena_device* device);

/* [waits] Causes a fault on purpose. `action` is what `verbena fault` takes after the device:
 *   link-down, link-up, partition DEVICE, partition ADDRESS, heal, qp-error NUMBER,
 *   cq-error NUMBER, device-fatal, fail-next COMMAND [COUNT], or set fault-KEY=VALUE...
 * An action that is refused changes nothing. An attached device refuses all. */
VERBENA_API verbena_status verbena_device_fault(verbena_device* device, const char* action);

/* [any] "pvrdma" or "mlx5". */
VERBENA_API const char* verbena_device_model(const verbena_device* device);

/* [any] Gives the fabric's switch an Ethernet frame from outside; the library copies it. The device
 * must have `frame_sent`. Like a wire, it drops frames that come faster than they can be taken. */
VERBENA_API verbena_status verbena_frame_receive(verbena_device* device, const void* frame,
                                                 size_t size);

/* ---- Guest memory ---- */

enum { VERBENA_MEMORY_READ_ONLY = 1 };

/* [waits] Lends the device `size` bytes at `host` as guest addresses from `address`, until they
 * are unmapped. All three are multiples of 4096, and ranges do not overlap. */
VERBENA_API verbena_status verbena_memory_map(verbena_device* device, uint64_t address,
                                              uint64_t size, void* host, uint32_t flags);

/* [waits] The same for a file, which the library maps shared. `fd` stays the caller's, who may
 * close it at once. The file must not shrink while it is mapped. */
VERBENA_API verbena_status verbena_memory_map_fd(verbena_device* device, uint64_t address,
                                                 uint64_t size, int fd, uint64_t offset,
                                                 uint32_t flags);

/* [waits] Takes back each mapping inside the range, which may be empty but must not cut one.
 * Once it returns nothing touches that memory; queues and regions in it have failed. */
VERBENA_API verbena_status verbena_memory_unmap(verbena_device* device, uint64_t address,
                                                uint64_t size);

/* ---- PCI accesses: `size` is 1, 2, 4 or 8 bytes, and values are in host order ---- */

/* [waits] */
VERBENA_API verbena_status verbena_config_read(verbena_device* device, uint32_t offset,
                                               uint32_t size, uint64_t* value);
/* [waits] Two bits of the command register count as set until a write first sets them:
 *   Bus Master is obeyed from then on, and a reset clears it. Once a write that clears it has
 *   returned, the device leaves guest memory alone and raises no interrupt.
 *   Memory Space is obeyed until the next reset. Without it the BARs read as all ones, and take no
 *   write. */
VERBENA_API verbena_status verbena_config_write(verbena_device* device, uint32_t offset,
                                                uint32_t size, uint64_t value);

/* [any] The size of a BAR, a power of two; 0 if there is none. */
VERBENA_API uint64_t verbena_bar_size(const verbena_device* device, uint32_t bar);

enum {
  VERBENA_BAR_IS_64_BIT = 1, /* and so the next BAR is its upper half */
  VERBENA_BAR_IS_PREFETCHABLE = 2,
  VERBENA_BAR_HAS_MSIX = 4 /* the table at 0; config space tells where the pending bits are */
};

typedef struct verbena_bar_info {
  size_t size;
  uint64_t bar_size; /* 0 if there is none */
  uint64_t flags;    /* all are memory BARs */
  uint64_t doorbell_offset, doorbell_size;
  /* With doorbells=poll, the part of them to map from verbena_doorbell_fd, at the same offset. */
  uint64_t mappable_offset, mappable_size;
} verbena_bar_info;

/* [any] Fills the first `info->size` bytes, for a BAR from 0 to 5. */
VERBENA_API verbena_status verbena_bar_describe(const verbena_device* device, uint32_t bar,
                                                verbena_bar_info* info);

/* [any] on VERBENA_BAR_DOORBELLS, [waits] on the others. */
VERBENA_API verbena_status verbena_bar_read(verbena_device* device, uint32_t bar, uint64_t offset,
                                            uint32_t size, uint64_t* value);

/* [any] on VERBENA_BAR_DOORBELLS, where it takes no lock and allocates nothing: any vCPU thread
 * may ring a doorbell at any time. [waits] on the others. With backend=verbs, a doorbell for
 * receives is the exception: outside callbacks, it waits until the host's NIC has them. */
VERBENA_API verbena_status verbena_bar_write(verbena_device* device, uint32_t bar, uint64_t offset,
                                             uint32_t size, uint64_t value);

/* [any] With the setting doorbells=poll, a file that holds VERBENA_BAR_DOORBELLS; otherwise -1. It
 * stays the device's. Map it shared into the guest from offset 4096 to the BAR's end, and user
 * programs ring with no exit. The first page is the guest kernel's, and must stay trapped. */
VERBENA_API int verbena_doorbell_fd(const verbena_device* device);

/* ---- The forms that call back ----
 * [any] Each does what its namesake does, in the order of the calls. If it returns VERBENA_OK,
 * `done` runs once, perhaps before it returns, with the outcome and the value that was read. */

typedef void (*verbena_done)(void* opaque, verbena_status status, uint64_t value);

VERBENA_API verbena_status verbena_bar_read_async(verbena_device* device, uint32_t bar,
                                                  uint64_t offset, uint32_t size, verbena_done done,
                                                  void* opaque);
VERBENA_API verbena_status verbena_bar_write_async(verbena_device* device, uint32_t bar,
                                                   uint64_t offset, uint32_t size, uint64_t value,
                                                   verbena_done done, void* opaque);
VERBENA_API verbena_status verbena_memory_unmap_async(verbena_device* device, uint64_t address,
                                                      uint64_t size, verbena_done done,
                                                      void* opaque);
VERBENA_API verbena_status verbena_device_reset_async(verbena_device* device, verbena_done done,
                                                      void* opaque);

/* ---- Interrupts ---- */

/* [any] How many MSI-X vectors the device has. */
VERBENA_API uint32_t verbena_vector_count(const verbena_device* device);

/* [waits] Raises `vector` by a write to a duplicate of the eventfd `fd`, which is made
 * non-blocking; -1 removes it. */
VERBENA_API verbena_status verbena_interrupt_set_eventfd(verbena_device* device, uint32_t vector,
                                                         int fd);

/* [waits] The same for an eventfd that came from a process which is not trusted, and which could
 * make a write to it wait for ever. The vector is raised by Linux AIO instead, which never waits.
 * Any other kind of descriptor is refused. */
VERBENA_API verbena_status verbena_interrupt_set_foreign_eventfd(verbena_device* device,
                                                                 uint32_t vector, int fd);

/* ---- Pause, save and restore ----
 * Stop the vCPUs first. A device with backend=verbs refuses these calls, and so does an attached
 * one. */

/* [waits] Once it returns, the device leaves guest memory alone and raises no interrupt, and its
 * peers in this runtime wait for it. Doorbells are remembered. Other writes to config space and
 * the BARs fail. Pausing or resuming twice is no error. */
VERBENA_API verbena_status verbena_device_pause(verbena_device* device);
/* [waits] */
VERBENA_API verbena_status verbena_device_resume(verbena_device* device);

/* [waits] Writes down the state of a paused device, which stays as it is. The state fits guest
 * memory as it is during this pause. Give `*state` to free(). */
VERBENA_API verbena_status verbena_device_save(verbena_device* device, void** state, size_t* size);

/* [waits] Makes the device the one that was saved, in any process and by this or an earlier
 * release, and leaves it paused. Create it with the same settings, and map the guest's memory at
 * the same guest addresses; its contents and the eventfds are needed only when it resumes.
 * State that is damaged or does not fit is refused, and the device stays as it was. */
VERBENA_API verbena_status verbena_device_restore(verbena_device* device, const void* state,
                                                  size_t size);

/* ---- Counts ---- */

typedef struct verbena_stats {
  size_t size;

  /* Alive now. */
  uint64_t contexts, pds, mrs, cqs, srqs, qps, gids;
  uint64_t pending_sends, pending_receives;
  uint64_t actors;            /* QPs, CQs, SRQs and the MAD channel that have not ended */
  uint64_t host_memory_bytes; /* charged against `max-host-memory` */

  /* Since the device was created; a reset keeps them. MADs count as MADs only. */
  uint64_t sends, writes, reads, atomics; /* work requests that succeeded */
  uint64_t receives;
  uint64_t bytes_sent, bytes_received; /* payload that left and entered this guest */
  uint64_t mads_sent, mads_received;
  uint64_t completions, error_completions;
  uint64_t missing_completions; /* that a full or broken CQ could not take */
  uint64_t retries, rnr_retries;
  uint64_t dropped; /* datagrams and packets that could not be delivered */
  uint64_t commands, failed_commands;
  uint64_t interrupts;
} verbena_stats;

/* [waits] Fills the first `stats->size` bytes. Traffic goes on meanwhile. */
VERBENA_API verbena_status verbena_device_stats(verbena_device* device, verbena_stats* stats);

#ifdef __cplusplus
}
#endif

#endif
