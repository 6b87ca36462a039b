#include "backend/verbs/huge_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "messages/types/ids.hpp"

namespace verbena {
namespace {

/// A copy of one of this process's descriptors of that file, for writing if there is such a one.
UniqueFd copy_descriptor(std::pair<dev_t, ino_t> wanted) {
  const auto names_it = [&](int fd) {
    struct stat file {};
    return ::fstat(fd, &file) == 0 && std::pair(file.st_dev, file.st_ino) == wanted;
  };
  UniqueFd found;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", unreadable)) {
    const int fd = std::stoi(entry.path().filename());
    if (!names_it(fd)) continue;
    UniqueFd copy(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
    if (!names_it(copy.get())) continue;  // another thread has closed it
    found = std::move(copy);
    if ((::fcntl(found.get(), F_GETFL) & O_ACCMODE) == O_RDWR) break;
  }
  return found;
}

}  // namespace

HugeFiles::HugeFiles() {
  std::ifstream maps("/proc/self/smaps");
  Mapped mapped;
  std::string rights;
  for (std::string line; std::getline(maps, line);) {
    std::istringstream words(line);
    if (line.find('-') < line.find(' ')) {  // a mapping's first line
      char mark = 0;
      unsigned high = 0;
      unsigned low = 0;
      words >> std::hex >> mapped.start >> mark >> mapped.end >> rights >> mapped.offset >> high >>
          mark >> low >> std::dec >> mapped.file.second;
      mapped.file.first = makedev(high, low);
      mapped.protection = rights.starts_with("rw") ? PROT_READ | PROT_WRITE : PROT_READ;
    } else if (std::string label;
               words >> label >> mapped.page_size && label == "KernelPageSize:") {
      mapped.page_size *= 1024;
      if (mapped.page_size > page_size && rights.ends_with('s')) mappings_.push_back(mapped);
    }
  }
}

const HugeFiles::Mapped* HugeFiles::find(std::span<const std::byte> range) const {
  const auto start = reinterpret_cast<std::uintptr_t>(range.data());
  for (const Mapped& mapped : mappings_) {
    if (mapped.start <= start && start + range.size() <= mapped.end) return &mapped;
  }
  return nullptr;
}

Result<HugePlace> HugeFiles::locate(std::span<const std::byte> range) {
  const Mapped* mapped = find(range);
  if (mapped == nullptr) {
    return failure("only part of the region is on hugetlbfs: give the guest one kind of memory");
  }
  UniqueFd& file = files_[mapped->file];
  if (!file) file = copy_descriptor(mapped->file);
  if (!file) return failure("guest memory is on hugetlbfs, so the VMM must keep its file open");
  const std::uint64_t skipped = reinterpret_cast<std::uintptr_t>(range.data()) - mapped->start;
  return HugePlace{file.get(), mapped->offset + skipped, mapped->page_size, mapped->protection};
}

}  // namespace verbena
