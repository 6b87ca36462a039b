#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "tests/daemon/daemon_process.hpp"
#include "tests/daemon/raw_vmm.hpp"

namespace verbena::test {
namespace {

using Arguments = std::vector<std::string>;

std::string output_of(const Scratch& folder, const Arguments& arguments) {
  Verbena program(folder, arguments);
  std::string output = program.output.all();
  CHECK(program.exit_status() == 0);
  return output;
}

TEST_CASE("the program tells its version and its flags") {
  const Scratch folder;
  CHECK_THAT(output_of(folder, {"--version"}), Catch::Matches("verbena \\d+\\.\\d+\\.\\d+\n"));
  CHECK_THAT(output_of(folder, {"--help"}), Catch::Contains("serve"));
  CHECK_THAT(output_of(folder, {"serve", "--help"}), Catch::Contains("--dev-caps-max-qp"));
}

TEST_CASE("a bad flag or setting gets one line that names it") {
  const auto row = GENERATE(table<Arguments, std::string>({
      {{"serve"}, "--socket"},
      {{"srve"}, "srve"},
      {{"serve", "--socket", "a", "--colour"}, "--colour"},
      {{"serve", "--socket", "a", "--mtu", "1500"}, "mtu"},
      {{"serve", "--socket", "a", "--mtu", "512", "--socket", "b", "--mtu", "256"}, "--mtu"},
      {{"serve", "--socket", std::string(108, 'a')}, "socket"},
      {{"serve", "--socket", std::string(107, 'a'), "--name", "a", "--print", "qemu"}, "most 107"},
      {{"serve", "--socket", "\xff", "--print", "libvirt"}, "UTF-8"},
      {{"serve", "--socket", "a", "--print", "two\nlines"}, "--print"},
      {{"serve", "--socket", "a", "--print", std::string(9999, 'a')}, "--print"},
      {{"serve", "--socket", "a", "--backend", "roce", "--check"}, "a: the roce backend needs"},
      {{"serve", "--socket", "a", "--backend", "verbs", "--manage-addresses", "on", "--check"},
       "needs netdev"},
      {{"serve", "--config", "none.toml"}, "none.toml"},
      {{"serve", "--config", "bad.toml", "--check"}, "bad.toml:1: unknown setting \"wokers\""},
  }));
  const Scratch folder;
  folder.write("bad.toml", "wokers = 2\n");
  Verbena program(folder, std::get<0>(row));
  const std::string& log = program.log.all();
  CHECK_THAT(log, Catch::Contains(std::get<1>(row)));
  CHECK(log.find('\n') == log.size() - 1);
  CHECK(log.size() < 200);
  CHECK(program.exit_status() == 2);
}

TEST_CASE("--check prints the settings in force, and opens nothing") {
  const Scratch folder;
  folder.write("v.toml", "[[device]]\nsocket = 'a.sock'\nmtu = 1024\n");
  CHECK_THAT(output_of(folder, {"serve", "-c", "v.toml", "--workers", "3", "--check"}),
             Catch::StartsWith("workers = 3\n") && Catch::Contains("\nmtu = 1024\n") &&
                 Catch::Contains("\nname = \"a\"\n"));
  CHECK_FALSE(std::filesystem::exists(folder / "a.sock"));
}

TEST_CASE("a path stays text in QEMU's arguments and in libvirt's XML") {
  const Scratch folder;
  const auto printed = [&](const std::string& form) {
    return output_of(folder, {"serve", "--socket", "/it's \"<a>&", "--print", form});
  };
  CHECK_THAT(printed("qemu"), Catch::Contains(R"("path":"/it'\''s \"<a>&"})"));
  CHECK_THAT(printed("libvirt"), Catch::Contains(R"("path":"/it&apos;s \"&lt;a&gt;&amp;"})") &&
                                     Catch::Contains("<name>it&apos;s \"&lt;a&gt;&amp;</name>"));
}

TEST_CASE("the recipe of an mlx5 device has posted writes unless it is sanitized") {
  const Scratch folder;
  const std::string mode = GENERATE("off", "on");
  const std::string printed = output_of(
      folder, {"serve", "--socket", "a", "--model", "mlx5", "--sanitize", mode, "--print", "qemu"});
  CHECK((printed.find(R"("x-no-posted-writes":true)") != std::string::npos) == (mode == "on"));
}

TEST_CASE("a device on a real network is printed with a tap, and with its own MAC address") {
  const Scratch folder;
  const std::string printed =
      output_of(folder, {"serve", "--socket", "a", "--backend", "roce", "--netdev", "br0", "--mac",
                         "02:00:00:00:0a:01", "--print", GENERATE("qemu", "libvirt")});
  CHECK_THAT(printed, Catch::Contains("tap0") && Catch::Contains("02:00:00:00:0a:01") &&
                          !Catch::Contains("mcast") && !Catch::Contains("'default'"));
}

TEST_CASE("a socket is private unless its mode is set, and goes with the daemon") {
  const Scratch folder;
  folder.write("v.toml", "device = [{socket = 'a'}, {socket = 'b', socket-mode = '0660'}]");
  Verbena daemon(folder, {"serve", "--config", "v.toml"});
  daemon.next_event("ready");
  CHECK(std::filesystem::status(folder / "a").permissions() == std::filesystem::perms{0600});
  CHECK(std::filesystem::status(folder / "b").permissions() == std::filesystem::perms{0660});
  const RawVmm vmm(folder / "a");

  daemon.signal(GENERATE(SIGTERM, SIGINT));
  daemon.next_event("stats", "a");
  daemon.next_event("stats", "b");
  CHECK(daemon.exit_status() == 0);
  CHECK(vmm.is_dropped());
  CHECK_FALSE(std::filesystem::exists(folder / "a"));
}

TEST_CASE_METHOD(TwoPorts, "a daemon takes over a dead one's socket, and nothing else") {
  folder.write("file", "precious");
  for (const char* path : {"a", "file", "missing/a"}) {
    Verbena rival(folder, {"serve", "--socket", path});
    CHECK_THAT(rival.log.all(), Catch::Contains(std::string("cannot listen at ") + path));
    CHECK(rival.exit_status() == 1);
  }
  CHECK(std::filesystem::file_size(folder / "file") == 8);
  CHECK(std::filesystem::is_socket(folder / "a"));

  daemon.signal(SIGKILL);
  daemon.exit_status();
  Verbena successor(folder, {"serve", "--socket", "a"});
  successor.next_event("ready");
  const RawVmm vmm(folder / "a");
}

TEST_CASE("a choice is taken in any letter case") {
  const Scratch folder;
  CHECK(output_of(folder, {"serve", "--socket", "a", "--print", "QEMU", "--backend", "Local"}) ==
        output_of(folder, {"serve", "--socket", "a", "--print", "qemu"}));
}

TEST_CASE("output that cannot be written ends the program with 1, however long it is") {
  const Scratch folder;
  std::string many;
  for (int index = 0; index < 50; ++index) many += fmt::format("[[device]]\nsocket='{}'\n", index);
  folder.write("many.toml", many);
  const std::string arguments = GENERATE(
      "--version", "serve --help", "serve --socket a --check", "serve -c many.toml --check",
      "serve --socket a --print qemu", "serve -c many.toml --print libvirt");
  CAPTURE(arguments);
  const std::string command =
      fmt::format("cd {} && '{}' {} >/dev/full 2>log", folder / ".", Verbena::program(), arguments);
  const int status = std::system(command.c_str());
  CHECK((WIFEXITED(status) && WEXITSTATUS(status) == 1));
  std::string line;
  std::getline(std::ifstream(folder / "log"), line);
  CHECK(line == "verbena: cannot write the output: No space left on device");
}

TEST_CASE("systemd is told when the sockets listen, and of each reload") {
  const Scratch folder;
  const UniqueFd manager(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  (folder / "notify").copy(address.sun_path, sizeof address.sun_path - 1);
  REQUIRE(::bind(manager.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  const timeval patience{.tv_sec = 60};
  ::setsockopt(manager.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  const auto next_state = [&] {
    std::string state(4096, '\0');
    state.resize(std::max<ssize_t>(0, ::recv(manager.get(), state.data(), state.size(), 0)));
    return state;
  };
  folder.write("v.toml", "device = [{socket = 'a'}]");
  ::setenv("NOTIFY_SOCKET", address.sun_path, 1);
  Verbena daemon(folder, {"serve", "--config", "v.toml"});
  ::unsetenv("NOTIFY_SOCKET");
  REQUIRE(next_state() == "READY=1");
  CHECK(connect_unix(folder / "a"));

  folder.write("v.toml", "device = [{socket = 'missing/b'}]");
  daemon.signal(SIGHUP);
  CHECK_THAT(next_state(), Catch::Matches("RELOADING=1\nMONOTONIC_USEC=\\d+"));
  CHECK_THAT(next_state(), Catch::StartsWith("READY=1\nSTATUS=reload refused: b: cannot listen"));

  folder.write("v.toml", "device = [{socket = 'b'}]");
  daemon.signal(SIGHUP);
  CHECK_THAT(next_state(), Catch::StartsWith("RELOADING=1"));
  CHECK(next_state() == "READY=1\nSTATUS=");
  CHECK(connect_unix(folder / "b"));

  daemon.signal(SIGTERM);
  CHECK(next_state() == "STOPPING=1");
}

}  // namespace
}  // namespace verbena::test
