#include "tests/daemon/daemon_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "tests/catch.hpp"
#include "tests/open_descriptors.hpp"

namespace verbena::test {

Scratch::Scratch() {
  std::string name = "/tmp/verbena-test-XXXXXX";  // short enough for a socket
  REQUIRE(::mkdtemp(name.data()) != nullptr);
  path_ = name;
}

void Scratch::write(const std::string& name, const std::string& text) const {
  std::ofstream(path_ / name) << text;
}

UniqueFd Lines::open() {
  std::array<int, 2> ends{};
  REQUIRE(::pipe2(ends.data(), O_CLOEXEC) == 0);
  pipe_ = UniqueFd(ends[0]);
  return UniqueFd(ends[1]);
}

bool Lines::read_more() {
  pollfd watch{.fd = pipe_.get(), .events = POLLIN};
  if (::poll(&watch, 1, 60'000) != 1) return false;
  std::array<char, 65'536> block{};
  const ssize_t count = ::read(pipe_.get(), block.data(), block.size());
  if (count > 0) text_.append(block.data(), count);
  return count > 0;
}

std::string Lines::next_with(std::string_view text) {
  for (;;) {
    const std::size_t end = text_.find('\n', seen_);
    if (end == std::string::npos) {
      if (read_more()) continue;
      throw std::runtime_error(fmt::format("no line with {} came after:\n{}", text, text_));
    }
    std::string line = text_.substr(seen_, end - seen_);
    seen_ = end + 1;
    if (line.find(text) != std::string::npos) return line;
  }
}

const std::string& Lines::all() {
  while (read_more()) {
  }
  return text_;
}

std::size_t memory_file_mappings(pid_t pid) {
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  std::size_t count = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/memfd:") != std::string::npos) ++count;
  }
  return count;
}

std::string Verbena::program() {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename("verbena");
}

Verbena::Verbena(const Scratch& folder, std::vector<std::string> arguments,
                 const std::function<void()>& before_exec) {
  arguments.insert(arguments.begin(), program());
  std::vector<char*> words(arguments.size() + 1);
  std::transform(arguments.begin(), arguments.end(), words.begin(),
                 [](std::string& word) { return word.data(); });
  const std::string place = folder / ".";
  const UniqueFd out = output.open();
  const UniqueFd errors = log.open();
  pid_ = ::fork();
  if (pid_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::setenv("XDG_RUNTIME_DIR", place.c_str(), 1);  // for its control socket
    ::dup2(out.get(), STDOUT_FILENO);
    ::dup2(errors.get(), STDERR_FILENO);
    if (before_exec) before_exec();
    if (::chdir(place.c_str()) == 0) ::execv(words[0], words.data());
    ::_exit(127);
  }
  REQUIRE(pid_ > 0);
}

Verbena::~Verbena() {
  if (pid_ == 0) return;
  signal(SIGTERM);
  INFO(log.all());
  CHECK(exit_status() == 0);
}

void Verbena::signal(int number) const {
  if (pid_ > 0) ::kill(pid_, number);
}

void Verbena::pause() const {
  signal(SIGSTOP);
  REQUIRE(::waitpid(pid_, nullptr, WUNTRACED) == pid_);
}

int Verbena::exit_status() {
  int status = 0;
  if (pid_ == 0 || ::waitpid(std::exchange(pid_, 0), &status, 0) < 0) return -1;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string Verbena::next_event(std::string_view name, std::string_view device) {
  return output.next_with(fmt::format(R"({{"event":"{}")", name) +
                          (device.empty() ? "" : fmt::format(R"(,"device":"{}")", device)));
}

std::uint64_t Verbena::count(std::string_view device, std::string_view name) {
  signal(SIGUSR1);
  const std::string line = next_event("stats", device);
  const std::string label = fmt::format(R"("{}":)", name);
  REQUIRE_THAT(line, Catch::Contains(label));
  // The other devices' lines must not pass for the answer to the next question.
  signal(SIGHUP);
  output.next_with(R"({"event":"reload)");
  return std::stoull(line.substr(line.find(label) + label.size()));
}

std::size_t Verbena::descriptors() const { return open_descriptors(pid_); }

}  // namespace verbena::test
