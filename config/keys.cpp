#include "config/keys.hpp"

#include "config/model_rules.hpp"
#include "config/values.hpp"

namespace verbena {
namespace {

using namespace values;

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20;
constexpr std::uint64_t most_workers = 1024;
// A doorbell and a key each hold a handle in 24 bits.
constexpr std::uint64_t most_handles = (1U << 24) - 1;
// The guest's driver keeps a pointer for each CQ and SRQ in one contiguous allocation.
constexpr std::uint64_t most_table_entries = 262'144;
// The guest's library sizes its table of QPs with 16 bits.
constexpr std::uint64_t most_qps = 65'535;

// The guest rounds each queue and list up to a power of two. The least sizes are those of QP1.
constexpr PowerOfTwo queue_depth{{512, 65'536}};
constexpr PowerOfTwo list_length{{2, 64}};
constexpr PowerOfTwo cq_depth{{1024, 4'194'304}};

template <auto field, class Kind>
Key<DeviceSettings> limit_key(std::string_view name, const Kind& kind, std::string_view help) {
  return key<&DeviceSettings::limits, field>(name, kind, help);
}

template <auto field, class Kind>
Key<DeviceSettings> backend_key(std::string_view name, const Kind& kind, std::string_view help,
                                FileForms forms = {}) {
  return key<&DeviceSettings::backend, field>(name, kind, help, forms);
}

template <auto field, class Kind>
Key<DeviceSettings> fault_key(std::string_view name, const Kind& kind, std::string_view help) {
  return key<&DeviceSettings::backend, &BackendSettings::faults, field>(name, kind, help);
}

template <auto field, class Kind>
Key<DeviceSettings> sanitizer_key(std::string_view name, const Kind& kind, std::string_view help,
                                  FileForms forms = {}) {
  return key<&DeviceSettings::sanitizer, field>(name, kind, help, forms);
}

const Choice<Fault>& injectable_faults() {
  static const Choice<Fault> faults{{{"general", Fault::injected},
                                     {"local-protection", Fault::access_denied},
                                     {"remote-access", Fault::peer_refused_access},
                                     {"remote-invalid-request", Fault::peer_refused_request},
                                     {"remote-operation", Fault::peer_failed},
                                     {"retry-exceeded", Fault::peer_silent},
                                     {"rnr-retry-exceeded", Fault::peer_has_no_receive}}};
  return faults;
}

}  // namespace

const KeyTable<RuntimeSettings>& runtime_keys() {
  static const Choice<LogLevel> levels{{{"debug", LogLevel::debug},
                                        {"info", LogLevel::info},
                                        {"warn", LogLevel::warning},
                                        {"warning", LogLevel::warning},
                                        {"error", LogLevel::error},
                                        {"off", LogLevel::off}}};
  static const KeyTable<RuntimeSettings> table{
      key<&RuntimeSettings::workers>("workers", Number{1, most_workers},
                                     "Threads that run the devices"),
      key<&RuntimeSettings::worker_cpus>(
          "worker-cpus", CpuList{}, "CPUs that the workers are pinned to, in turn", list_forms),
      key<&RuntimeSettings::spin>("spin-us", Microseconds{{0, 1'000'000}},
                                  "Microseconds that a worker looks for work before it sleeps"),
      key<&RuntimeSettings::log_level>("log-level", levels, "The least severe lines to log"),
      key<&RuntimeSettings::control_socket>("control-socket", SocketOrOff{socket_path},
                                            "Where `verbena inspect` can attach, or off",
                                            {.if_true = ""}),
      key<&RuntimeSettings::allow_capture>("allow-capture", Switch{},
                                           "Let `verbena capture` see the guests' packets"),
  };
  return table;
}

const KeyTable<DeviceSettings>& device_keys() {
  static const Choice<ModelKind> models{{{"pvrdma", ModelKind::pvrdma}, {"mlx5", ModelKind::mlx5}}};
  static const Choice<BackendKind> backends{{
      {"local", BackendKind::local},
      {"roce", BackendKind::roce},
      {"verbs", BackendKind::verbs},
  }};
  static const Choice<DoorbellMode> doorbell_modes{
      {{"trap", DoorbellMode::trap}, {"poll", DoorbellMode::poll}}};
  static const Choice<SanitizeMode> sanitize_modes{
      {{"off", SanitizeMode::off}, {"on", SanitizeMode::on}, {"provoke", SanitizeMode::provoke}}};
  static const Choice<Mtu> mtus{{{"256", Mtu::bytes_256},
                                 {"512", Mtu::bytes_512},
                                 {"1024", Mtu::bytes_1024},
                                 {"2048", Mtu::bytes_2048},
                                 {"4096", Mtu::bytes_4096}}};
  static const KeyTable<DeviceSettings> table{
      key<&DeviceSettings::name>("name", Text{1, 64}, "The device's name in logs and reports"),
      key<&DeviceSettings::model>("model", models, "The card that the guest sees"),
      key<&DeviceSettings::fabric>("fabric", Text{1, 64},
                                   "Only devices of one fabric reach each other within a process"),
      key<&DeviceSettings::worker>("worker", Number{0, most_workers - 1},
                                   "The worker that runs the device; taken in turn if not set"),
      key<&DeviceSettings::node_guid>("node-guid", Guid{}, "The node GUID; random if not set"),
      key<&DeviceSettings::allowed_addresses>("allowed-addresses", NetworkList{},
                                              "Addresses that the guest may claim; any if not set",
                                              list_forms),
      key<&DeviceSettings::doorbells>("doorbells", doorbell_modes,
                                      "Whether user doorbells are trapped, or polled in memory"),
      limit_key<&Limits::mtu>("mtu", mtus, "The port's MTU in bytes"),
      limit_key<&Limits::max_host_memory>("max-host-memory", Size{4 * mebibyte, mebibyte << 20},
                                          "Host memory that the guest's objects may take"),
      key<&DeviceSettings::log_keys>("log-keys", Switch{},
                                     "Show the guest's memory keys in the log and in events"),

      backend_key<&BackendSettings::kind>("backend", backends, "How traffic travels"),
      backend_key<&BackendSettings::netdev>("netdev", Text{0, 15},
                                            "The host's network interface for this device",
                                            {.if_false = "", .if_true = std::nullopt}),
      backend_key<&BackendSettings::mac>("mac", UnicastMac{},
                                         "roce, mlx5: the guest NIC's MAC address"),
      backend_key<&BackendSettings::ethernet_tap>("ethernet-tap", Text{0, 15},
                                                  "mlx5: the tap that carries the guest's Ethernet",
                                                  {.if_false = "", .if_true = std::nullopt}),
      backend_key<&BackendSettings::ethernet_socket>(
          "ethernet-socket", socket_path, "mlx5: where QEMU's -netdev stream can join its Ethernet",
          path_forms),
      backend_key<&BackendSettings::socket_buffer>(
          "socket-buffer", Size{4096, 512 * mebibyte},
          "roce: the size of each of the socket's buffers"),
      backend_key<&BackendSettings::segmentation_offload>(
          "segmentation-offload", Switch{}, "roce: hand the kernel many packets as one frame"),
      backend_key<&BackendSettings::ibdev>("ibdev", Text{0, 63},
                                           "verbs: the host's RDMA device; the first if not set",
                                           {.if_false = "", .if_true = std::nullopt}),
      backend_key<&BackendSettings::ibport>("ibport", Number{1, 255}, "verbs: its port"),
      backend_key<&BackendSettings::mux_socket>(
          "mad-chardev", socket_path, "verbs: the MAD multiplexer's socket, if not its default",
          {.if_false = std::nullopt, .if_true = ""}),
      backend_key<&BackendSettings::manage_addresses>(
          "manage-addresses", Switch{},
          "verbs: add the guest's addresses to netdev, and remove them"),

      fault_key<&FaultSettings::drop>("fault-drop", Share{}, "The share of tries to lose"),
      fault_key<&FaultSettings::delay>("fault-delay", Share{}, "The share of requests to delay"),
      fault_key<&FaultSettings::longest_delay>("fault-delay-us", Microseconds{{1, 60'000'000}},
                                               "The longest such delay, in microseconds"),
      fault_key<&FaultSettings::fail>("fault-fail", Share{}, "The share of requests to fail"),
      fault_key<&FaultSettings::error>("fault-error", injectable_faults(),
                                       "The status that they fail with"),
      fault_key<&FaultSettings::spared>("fault-after", Number{0, UINT32_MAX},
                                        "Requests at the start of each QP that suffer no fault"),
      fault_key<&FaultSettings::seed>("fault-seed", Number{0, UINT64_MAX},
                                      "Chooses the requests that suffer a fault"),

      sanitizer_key<&SanitizerSettings::mode>("sanitize", sanitize_modes,
                                              "Look for bugs in the guest's RDMA programs",
                                              {.if_false = "off", .if_true = "on"}),
      sanitizer_key<&SanitizerSettings::suppressed>("sanitize-suppress", BugList{},
                                                    "Findings to leave out", list_forms),
      sanitizer_key<&SanitizerSettings::hold>("sanitize-hold-us", Microseconds{{1, 60'000'000}},
                                              "Microseconds that the sanitizer holds each send"),
      sanitizer_key<&SanitizerSettings::seed>("sanitize-seed", Number{0, UINT64_MAX},
                                              "Chooses what provoke does to each request"),

      limit_key<&Limits::max_qp>("dev-caps-max-qp", Number{4, most_qps}, "QPs, with QP1"),
      limit_key<&Limits::max_qp_wr>("dev-caps-max-qp-wr", queue_depth, "Entries in a QP's queue"),
      limit_key<&Limits::max_sge>("dev-caps-max-sge", list_length, "SGEs in a work request"),
      limit_key<&Limits::max_cq>("dev-caps-max-cq", Number{2, most_table_entries}, "CQs"),
      limit_key<&Limits::max_cqe>("dev-caps-max-cqe", cq_depth, "Entries in a CQ"),
      limit_key<&Limits::max_mr>("dev-caps-max-mr", Number{2, most_handles}, "Memory regions"),
      limit_key<&Limits::max_mr_size>("dev-caps-max-mr-size", Size{4096, 1024 * mebibyte},
                                      "The largest memory region"),
      limit_key<&Limits::max_pd>("dev-caps-max-pd", Number{2, most_handles}, "Protection domains"),
      limit_key<&Limits::max_ah>("dev-caps-max-ah", Number{1, most_handles},
                                 "Address handles of the guest's kernel"),
      limit_key<&Limits::max_srq>("dev-caps-max-srq", Number{0, most_table_entries},
                                  "SRQs; 0 turns them off"),
      limit_key<&Limits::max_srq_wr>("dev-caps-max-srq-wr", PowerOfTwo{{1, queue_depth.most}},
                                     "Entries in an SRQ"),
      limit_key<&Limits::max_srq_sge>("dev-caps-max-srq-sge", PowerOfTwo{{1, list_length.most}},
                                      "SGEs in an SRQ's entry"),
      limit_key<&Limits::max_qp_rd_atom>("dev-caps-qp-rd-atom", Number{1, 255},
                                         "Reads and atomics that a QP serves at once"),
      limit_key<&Limits::max_qp_init_rd_atom>("dev-caps-max-qp-init-rd-atom", Number{1, 255},
                                              "Reads and atomics that a QP has under way"),
      limit_key<&Limits::max_uar>("dev-caps-max-uar", PowerOfTwo{{2, 16'384}},
                                  "Doorbell pages: the kernel's, and one for each user context"),
      limit_key<&Limits::max_gids>("dev-caps-max-gids", Number{2, 255}, "Entries in the GID table"),
      limit_key<&Limits::atomics>("dev-caps-atomics", Switch{},
                                  "Offer atomics, if the backend has them"),
      backend_key<&BackendSettings::fast_registration>(
          "dev-caps-fast-registration", Switch{},
          "Offer fast registration, if the backend has it; if not set, on all but Linux rxe"),
  };
  return table;
}

Result<> apply_setting(RuntimeSettings& settings, std::string_view key, std::string_view value) {
  return apply_key(runtime_keys(), settings, key, value);
}

Result<> apply_setting(DeviceSettings& settings, std::string_view key, std::string_view value) {
  VERBENA_TRY(apply_key(device_keys(), settings, key, value));
  settings.given.emplace(key);
  if (key != "model" && key != "sanitize") return {};
  for (const Setting& usual : defaults_of(settings.model)) {
    if (settings.given.contains(usual.key)) continue;
    VERBENA_TRY(apply_key(device_keys(), settings, usual.key, usual.value));
  }
  if (settings.sanitizer.mode != SanitizeMode::off && !settings.given.contains("doorbells")) {
    settings.doorbells = DoorbellMode::trap;
  }
  return {};
}

}  // namespace verbena
