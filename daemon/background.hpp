#pragma once

#include "base/result.hpp"
#include "base/unique_fd.hpp"

namespace verbena {

/// The child's side of `--background`.
class Background {
 public:
  /// Forks, and returns in the child. The parent waits, and exits as the child does or says.
  static Result<Background> enter();
  /// The parent, if there is one, exits with success.
  void let_parent_go();

 private:
  UniqueFd to_parent_;
};

}  // namespace verbena
