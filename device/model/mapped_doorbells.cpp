#include "device/model/mapped_doorbells.hpp"

#include <fcntl.h>

namespace verbena {
namespace {

Result<UniqueFd> create_doorbell_file(std::size_t size) {
  UniqueFd file(::memfd_create("verbena-doorbells", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  // Sealed, since the VMM gets the descriptor and must not be able to cut the pages away.
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return system_failure("the doorbell pages");
  }
  return file;
}

}  // namespace

Result<DoorbellFile> DoorbellFile::open(std::size_t size, Parcel& parcel) {
  Result<UniqueFd> file = parcel.take("doorbells");
  if (!*file) file = create_doorbell_file(size);
  VERBENA_TRY(file);
  auto pages = Mapping::of_file(file->get(), 0, size, true);
  VERBENA_TRY(pages);
  parcel.lend("doorbells", file->get());
  return DoorbellFile{std::move(*file), std::move(*pages)};
}

}  // namespace verbena
