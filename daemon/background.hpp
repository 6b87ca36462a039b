#pragma once

#include "base/result.hpp"

namespace verbena {

/// The daemon's side of `--background`.
class Background {
 public:
  /// Returns in a new process, which init has adopted. The command's own process waits, and exits
  /// with failure if that one ends before it calls `let_parent_go`.
  static Result<Background> enter();
  /// The command's process, if it waits, exits with success.
  void let_parent_go();

 private:
  /// A failure leaves it open until the exit, so that the command ends after the reason is printed.
  int to_parent_ = -1;
};

}  // namespace verbena
