/* What programs already built against libverbena.so.0 rely on. Lines are added here and never
 * changed: if this stops compiling or linking, the change needs a new soname. */
#include <verbena.h>

#define FIELD(type, field, offset, size) \
  _Static_assert(offsetof(type, field) == (offset) && sizeof(((type*)0)->field) == (size), #field)
#define VALUE(name, value) _Static_assert((name) == (value), #name)
#define FUNCTION(result, name, ...) result (*const use_##name)(__VA_ARGS__) = name

typedef verbena_status status;
typedef verbena_device* device;
typedef uint32_t u32;
typedef uint64_t u64;

VALUE(VERBENA_OK, 0);
VALUE(VERBENA_INVALID_ARGUMENT, 1);
VALUE(VERBENA_SYSTEM_ERROR, 2);
VALUE(VERBENA_WRONG_THREAD, 3);
VALUE(VERBENA_LOG_DEBUG, 0);
VALUE(VERBENA_LOG_INFO, 1);
VALUE(VERBENA_LOG_WARNING, 2);
VALUE(VERBENA_LOG_ERROR, 3);
VALUE(VERBENA_BAR_MSIX, 0);
VALUE(VERBENA_BAR_REGISTERS, 1);
VALUE(VERBENA_BAR_DOORBELLS, 2);
VALUE(VERBENA_BAR_COUNT, 3);
VALUE(VERBENA_VECTOR_COUNT, 3);
VALUE(VERBENA_CONFIG_SPACE_SIZE, 256);
VALUE(VERBENA_MSIX_VMM, 0);
VALUE(VERBENA_MSIX_DEVICE, 1);
VALUE(VERBENA_MEMORY_READ_ONLY, 1);

/* Callers pass arrays of these, so this one cannot grow. */
VALUE(sizeof(verbena_setting), 16);
FIELD(verbena_setting, key, 0, 8);
FIELD(verbena_setting, value, 8, 8);

FIELD(verbena_runtime_config, size, 0, 8);
FIELD(verbena_runtime_config, settings, 8, 8);
FIELD(verbena_runtime_config, setting_count, 16, 8);
FIELD(verbena_runtime_config, opaque, 24, 8);
FIELD(verbena_runtime_config, log, 32, 8);
FIELD(verbena_runtime_config, thread_started, 40, 8);

FIELD(verbena_gid_event, size, 0, 8);
FIELD(verbena_gid_event, gid, 8, 16);
FIELD(verbena_gid_event, index, 24, 4);
FIELD(verbena_gid_event, added, 28, 4);
FIELD(verbena_gid_event, netdev, 32, 8);

FIELD(verbena_device_config, size, 0, 8);
FIELD(verbena_device_config, settings, 8, 8);
FIELD(verbena_device_config, setting_count, 16, 8);
FIELD(verbena_device_config, opaque, 24, 8);
FIELD(verbena_device_config, interrupt, 32, 8);
FIELD(verbena_device_config, gid_changed, 40, 8);
FIELD(verbena_device_config, msix_owner, 48, 8);

FIELD(verbena_stats, size, 0, 8);
FIELD(verbena_stats, contexts, 8, 8);
FIELD(verbena_stats, pds, 16, 8);
FIELD(verbena_stats, mrs, 24, 8);
FIELD(verbena_stats, cqs, 32, 8);
FIELD(verbena_stats, srqs, 40, 8);
FIELD(verbena_stats, qps, 48, 8);
FIELD(verbena_stats, gids, 56, 8);
FIELD(verbena_stats, pending_sends, 64, 8);
FIELD(verbena_stats, pending_receives, 72, 8);
FIELD(verbena_stats, actors, 80, 8);
FIELD(verbena_stats, host_memory_bytes, 88, 8);
FIELD(verbena_stats, sends, 96, 8);
FIELD(verbena_stats, writes, 104, 8);
FIELD(verbena_stats, reads, 112, 8);
FIELD(verbena_stats, atomics, 120, 8);
FIELD(verbena_stats, receives, 128, 8);
FIELD(verbena_stats, bytes_sent, 136, 8);
FIELD(verbena_stats, bytes_received, 144, 8);
FIELD(verbena_stats, mads_sent, 152, 8);
FIELD(verbena_stats, mads_received, 160, 8);
FIELD(verbena_stats, completions, 168, 8);
FIELD(verbena_stats, error_completions, 176, 8);
FIELD(verbena_stats, missing_completions, 184, 8);
FIELD(verbena_stats, retries, 192, 8);
FIELD(verbena_stats, rnr_retries, 200, 8);
FIELD(verbena_stats, dropped, 208, 8);
FIELD(verbena_stats, commands, 216, 8);
FIELD(verbena_stats, failed_commands, 224, 8);
FIELD(verbena_stats, interrupts, 232, 8);

typedef void (*done)(void*, status, u64);
const verbena_runtime_config runtime_callbacks = {
    .log = (void (*)(void*, verbena_log_level, const char*))0,
    .thread_started = (void (*)(void*, const char*))0};
const verbena_device_config device_callbacks = {
    .interrupt = (void (*)(void*, u32, u64, u32))0,
    .gid_changed = (void (*)(void*, const verbena_gid_event*))0};

FUNCTION(const char*, verbena_version, void);
FUNCTION(const char*, verbena_last_error, void);
FUNCTION(status, verbena_runtime_create, const verbena_runtime_config*, verbena_runtime**);
FUNCTION(status, verbena_runtime_destroy, verbena_runtime*);
FUNCTION(status, verbena_device_create, verbena_runtime*, const verbena_device_config*, device*);
FUNCTION(status, verbena_device_attach, verbena_runtime*, const char*, const verbena_device_config*,
         device*);
FUNCTION(status, verbena_device_destroy, device);
FUNCTION(status, verbena_device_reset, device);
FUNCTION(status, verbena_device_fault, device, const char*);
FUNCTION(status, verbena_memory_map, device, u64, u64, void*, u32);
FUNCTION(status, verbena_memory_map_fd, device, u64, u64, int, u64, u32);
FUNCTION(status, verbena_memory_unmap, device, u64, u64);
FUNCTION(status, verbena_config_read, device, u32, u32, u64*);
FUNCTION(status, verbena_config_write, device, u32, u32, u64);
FUNCTION(u64, verbena_bar_size, const verbena_device*, u32);
FUNCTION(int, verbena_doorbell_fd, const verbena_device*);
FUNCTION(status, verbena_bar_read, device, u32, u64, u32, u64*);
FUNCTION(status, verbena_bar_write, device, u32, u64, u32, u64);
FUNCTION(status, verbena_bar_read_async, device, u32, u64, u32, done, void*);
FUNCTION(status, verbena_bar_write_async, device, u32, u64, u32, u64, done, void*);
FUNCTION(status, verbena_memory_unmap_async, device, u64, u64, done, void*);
FUNCTION(status, verbena_device_reset_async, device, done, void*);
FUNCTION(status, verbena_interrupt_set_eventfd, device, u32, int);
FUNCTION(status, verbena_device_stats, device, verbena_stats*);

int main(void) { return use_verbena_version()[0] == '\0'; }
