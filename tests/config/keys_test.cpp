#include "config/keys.hpp"

#include "config/model_rules.hpp"
#include "tests/catch.hpp"

namespace verbena {
namespace {

DeviceSettings device_with(std::string_view key, std::string_view value) {
  DeviceSettings settings;
  const auto applied = apply_setting(settings, key, value);
  if (!applied) FAIL(applied.error().message);
  return settings;
}

std::string refusal_of(std::string_view key, std::string_view value) {
  DeviceSettings settings;
  const auto applied = apply_setting(settings, key, value);
  REQUIRE_FALSE(applied);
  CHECK(settings_in_force(device_keys(), settings) ==
        settings_in_force(device_keys(), DeviceSettings{}));
  return applied.error().message;
}

TEST_CASE("each limit has a key of its own") {
  CHECK(device_with("dev-caps-max-qp", "65535").limits.max_qp == 65'535);
  CHECK(device_with("dev-caps-max-qp-wr", "512").limits.max_qp_wr == 512);
  CHECK(device_with("dev-caps-max-sge", "64").limits.max_sge == 64);
  CHECK(device_with("dev-caps-max-cq", "7").limits.max_cq == 7);
  CHECK(device_with("dev-caps-max-cqe", "1024").limits.max_cqe == 1024);
  CHECK(device_with("dev-caps-max-mr", "0xffffff").limits.max_mr == 0xff'ffff);
  CHECK(device_with("dev-caps-max-mr-size", "134217728").limits.max_mr_size == 134'217'728);
  CHECK(device_with("dev-caps-max-pd", "7").limits.max_pd == 7);
  CHECK(device_with("dev-caps-max-ah", "7").limits.max_ah == 7);
  CHECK(device_with("dev-caps-max-srq", "0").limits.max_srq == 0);
  CHECK(device_with("dev-caps-max-srq-wr", "8").limits.max_srq_wr == 8);
  CHECK(device_with("dev-caps-max-srq-sge", "8").limits.max_srq_sge == 8);
  CHECK(device_with("dev-caps-qp-rd-atom", "7").limits.max_qp_rd_atom == 7);
  CHECK(device_with("dev-caps-max-qp-init-rd-atom", "7").limits.max_qp_init_rd_atom == 7);
  CHECK(device_with("dev-caps-max-uar", "8").limits.max_uar == 8);
  CHECK(device_with("dev-caps-max-gids", "255").limits.max_gids == 255);
  CHECK_FALSE(device_with("dev-caps-atomics", "off").limits.atomics);
  CHECK(device_with("dev-caps-fast-registration", "false").backend.fast_registration == false);
  CHECK(device_with("mtu", "2048").limits.mtu == Mtu::bytes_2048);
}

TEST_CASE("a size takes the usual suffixes") {
  const auto* text = GENERATE("536870912", "0x20000000", "512M", "512m", "512MB", "512 MiB",
                              " 524288k ", "536870912B");
  CHECK(device_with("max-host-memory", text).limits.max_host_memory == 512 << 20);
}

TEST_CASE("a GUID is written as ibv_devinfo, as bytes or as a number") {
  const auto* text = GENERATE("0002:C903:00ab:cdef", "00:02:c9:03:00:ab:cd:ef", "0x2c90300abcdef");
  CHECK(device_with("node-guid", text).node_guid == 0x0002'c903'00ab'cdef);
}

TEST_CASE("lists are read") {
  RuntimeSettings runtime;
  REQUIRE(apply_setting(runtime, "worker-cpus", "9, 2-4"));
  CHECK(runtime.worker_cpus == std::vector<std::uint32_t>{9, 2, 3, 4});
  CHECK_FALSE(apply_setting(runtime, "worker-cpus", "4-2"));
  CHECK_FALSE(apply_setting(runtime, "worker-cpus", "0-4294967295"));

  const auto networks =
      device_with("allowed-addresses", "10.1.0.0/16, fe80::/64").allowed_addresses;
  REQUIRE(networks.size() == 2);
  CHECK(networks[0].contains(*Gid::parse("10.1.2.3")));
  CHECK(networks[1].contains(*Gid::parse("fe80::1")));
}

TEST_CASE("a value that the guest could not live with is refused by name, and changes nothing") {
  const auto row = GENERATE(table<std::string, std::string>({
      {"dev-caps-max-qp", "65536"},
      {"dev-caps-max-qp", "-1"},
      {"dev-caps-max-qp", "1,024"},
      {"dev-caps-max-qp", ""},
      {"dev-caps-max-qp", "18446744073709551624"},
      {"dev-caps-max-qp-wr", "1000"},
      {"dev-caps-max-qp-wr", "256"},
      {"dev-caps-max-sge", "128"},
      {"dev-caps-max-sge", "1"},
      {"dev-caps-max-cqe", "512"},
      {"dev-caps-max-mr", "16777216"},
      {"dev-caps-max-mr-size", "1025M"},
      {"dev-caps-max-uar", "100"},
      {"dev-caps-max-gids", "256"},
      {"dev-caps-max-ah", "0"},
      {"max-host-memory", "1.5G"},
      {"max-host-memory", "G"},
      {"max-host-memory", "17179869185G"},
      {"mtu", "1500"},
      {"node-guid", "1122334455667788"},
      {"node-guid", "0000:0000:0000:0000"},
      {"allowed-addresses", "10.0.0.0/33"},
      {"allowed-addresses", ""},
      {"name", "two\nlines"},
      {"backend", "carrier-pigeon"},
      {"sanitize-suppress", "stale-key,stale-bread"},
  }));
  const std::string message = refusal_of(std::get<0>(row), std::get<1>(row));
  CHECK_THAT(message,
             Catch::StartsWith(std::get<0>(row) + " is " + quoted_excerpt(std::get<1>(row))));
  CHECK(message.find('\n') == std::string::npos);
}

TEST_CASE("the sanitizer traps doorbells, whichever key comes first") {
  const bool model_first = GENERATE(true, false);
  DeviceSettings settings =
      model_first ? device_with("model", "mlx5") : device_with("sanitize", "on");
  REQUIRE((model_first ? apply_setting(settings, "sanitize", "on")
                       : apply_setting(settings, "model", "mlx5")));
  CHECK(settings.doorbells == DoorbellMode::trap);
  CHECK(check_model(settings));
  SECTION("until it is turned off") {
    REQUIRE(apply_setting(settings, "sanitize", "off"));
    CHECK(settings.doorbells == DoorbellMode::poll);
  }
  SECTION("and refuses to poll") {
    REQUIRE(apply_setting(settings, "doorbells", "poll"));
    CHECK_THAT(check_model(settings).error().message, Catch::Contains("doorbells is poll"));
  }
}

TEST_CASE("a choice is taken in any letter case") {
  CHECK(device_with("backend", "RoCE").backend.kind == BackendKind::roce);
  CHECK(device_with("doorbells", " POLL ").doorbells == DoorbellMode::poll);
}

TEST_CASE("a refusal quotes no more than a line") {
  CHECK_THAT(refusal_of("mtu", "one\ntwo"), Catch::StartsWith(R"(mtu is "one...", but)"));
  std::string accents = "x";
  for (int count = 0; count < 1000; ++count) accents += "é";
  CHECK(refusal_of(accents, "1") == "unknown setting \"" + accents.substr(0, 71) + "...\"");
  CHECK(refusal_of("name", accents).size() < 160);
}

TEST_CASE("a refusal says what is allowed, or what may have been meant") {
  CHECK(refusal_of("mtu", "9000") ==
        R"(mtu is "9000", but must be one of 256, 512, 1024, 2048, 4096)");
  CHECK(refusal_of("max_qp", "8") == R"(unknown setting "max_qp"; did you mean dev-caps-max-qp?)");
  CHECK(refusal_of("colour", "red") == R"(unknown setting "colour")");
}

}  // namespace
}  // namespace verbena
