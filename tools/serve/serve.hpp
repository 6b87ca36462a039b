#pragma once

#include <string>
#include <vector>

#include "config/key.hpp"

namespace verbena {

struct ServeOptions {
  std::string config_file;
  std::vector<Setting> flags;
  bool check = false;
  std::string print;  // "qemu", "libvirt" or empty
};

int run_serve(const ServeOptions& options);

}  // namespace verbena
