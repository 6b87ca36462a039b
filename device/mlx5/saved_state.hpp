#pragma once

#include "device/model/saved_rings.hpp"

namespace verbena::mlx5 {

const RingLoader& ring_loader();

}  // namespace verbena::mlx5
