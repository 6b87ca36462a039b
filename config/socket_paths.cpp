#include "config/socket_paths.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <vector>

#include "base/unix_socket.hpp"

#include "config/values.hpp"

namespace verbena {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view socket_extension = ".control";
constexpr std::string_view service_folder = "/run/verbena";

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// This user's folders, the best first.
std::vector<fs::path> own_folders() {
  std::vector<fs::path> folders;
  if (environment("RUNTIME_DIRECTORY") == service_folder) folders.emplace_back(service_folder);
  const fs::path session = environment("XDG_RUNTIME_DIR");
  if (!session.empty()) folders.push_back(session / "verbena");
  const fs::path temporary = environment("TMPDIR");
  folders.push_back((temporary.empty() ? "/tmp" : temporary) /
                    fmt::format("verbena-{}", ::geteuid()));
  return folders;
}

/// Under /tmp, another user could have made it first.
bool is_own_folder(const fs::path& folder) {
  struct stat status {};
  return ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::vector<fs::path> sockets_in(const fs::path& folder) {
  std::vector<fs::path> sockets;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().extension() == socket_extension && entry->is_socket(error)) {
      sockets.push_back(entry->path());
    }
  }
  std::sort(sockets.begin(), sockets.end());
  return sockets;
}

bool is_abandoned(const fs::path& socket) {
  const auto probe = connect_unix(socket);
  return !probe && probe.error().system_code == ECONNREFUSED;
}

void clear_abandoned(const fs::path& folder) {
  std::error_code ignored;
  for (const fs::path& socket : sockets_in(folder)) {
    // A daemon that is just starting refuses connections too.
    const bool has_process = fs::exists("/proc" / socket.stem(), ignored);
    if (!has_process && is_abandoned(socket)) fs::remove(socket, ignored);
  }
}

}  // namespace

Result<std::string> default_control_socket() {
  const std::vector<fs::path> folders = own_folders();
  for (const fs::path& folder : folders) {
    std::string path = folder / fmt::format("{}{}", ::getpid(), socket_extension);
    if (!values::socket_path.parse(path)) continue;
    ::mkdir(folder.c_str(), 0700);
    if (!is_own_folder(folder) || ::access(folder.c_str(), W_OK) != 0) continue;
    clear_abandoned(folder);
    // Containers that share the folder can share a process id.
    if (std::error_code ignored; !fs::exists(path, ignored) || is_abandoned(path)) return path;
  }
  return failure("{} cannot hold a private socket", folders.back().string());
}

std::vector<std::string> live_control_sockets() {
  std::vector<fs::path> folders = own_folders();
  std::erase_if(folders,
                [](const fs::path& f) { return f == service_folder || !is_own_folder(f); });
  folders.emplace_back(service_folder);

  std::vector<std::string> live;
  for (const fs::path& folder : folders) {
    for (const fs::path& socket : sockets_in(folder)) {
      if (!is_abandoned(socket)) live.push_back(socket);
    }
  }
  return live;
}

Result<std::string> find_control_socket() {
  std::vector<std::string> live = live_control_sockets();
  // The service's socket is not for every user, and must not hide that user's own daemon.
  const auto is_open = [](const std::string& socket) {
    return ::access(socket.c_str(), W_OK) == 0;
  };
  if (std::any_of(live.begin(), live.end(), is_open)) std::erase_if(live, std::not_fn(is_open));
  if (live.size() == 1) return live.front();
  if (live.empty()) {
    return failure("found no running daemon; if it has a control-socket setting, give that path");
  }
  return failure("several daemons run; give one of these sockets:\n  {}", fmt::join(live, "\n  "));
}

}  // namespace verbena
