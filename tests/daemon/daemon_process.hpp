#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "base/unique_fd.hpp"

namespace verbena::test {

/// A folder that is removed with all in it.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ / name; }
  void write(const std::string& name, const std::string& text) const;

 private:
  std::filesystem::path path_;
};

/// The lines that come from a pipe.
class Lines {
 public:
  /// Returns the end for the writer.
  UniqueFd open();
  /// Waits for the next line that holds `text`. Throws if none comes.
  std::string next_with(std::string_view text);
  /// Waits for the end, and returns all that came since the start.
  const std::string& all();

 private:
  bool read_more();

  UniqueFd pipe_;
  std::string text_;
  std::size_t seen_ = 0;
};

/// How many mappings of memfds a process has.
std::size_t memory_file_mappings(pid_t pid);

/// The real program, running in a scratch folder.
class Verbena {
 public:
  /// `before_exec` runs in the child.
  Verbena(const Scratch& folder, std::vector<std::string> arguments,
          const std::function<void()>& before_exec = {});
  Verbena(const Verbena&) = delete;
  Verbena& operator=(const Verbena&) = delete;
  /// Stops it, and checks that it ends cleanly, which a sanitizer's report would prevent.
  ~Verbena();

  static std::string program();
  pid_t pid() const { return pid_; }
  void signal(int number) const;
  /// As a shell would give it.
  int exit_status();

  std::string next_event(std::string_view name, std::string_view device = {});
  /// Asks for the counts, and gives one of them.
  std::uint64_t count(std::string_view device, std::string_view name);
  /// How many descriptors it has open.
  std::size_t descriptors() const;
  /// Returns once it has stopped. SIGCONT lets it go on.
  void pause() const;

  Lines output, log;

 private:
  pid_t pid_;
};

/// A daemon that is ready, with the devices a and b.
struct TwoPorts {
  TwoPorts() { daemon.next_event("ready"); }

  Scratch folder;
  Verbena daemon{folder, {"serve", "--socket", "a", "--socket", "b"}};
};

}  // namespace verbena::test
